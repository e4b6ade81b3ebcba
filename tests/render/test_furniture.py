"""The built-in furniture, the things of no class, and the rooms that they stand in."""

import numpy as np
import pytest

from render.furniture import STYLES, make_furniture, make_other, others
from render.rooms.arrangements import KINDS, furnish
from render.rooms.handheld import in_painted
from render.shapes import rod


def test_a_rod_joins_its_ends():
    start, end = np.array([1.0, 2, 3]), np.array([-1.0, 0.5, 2])
    near, far = rod(start, end, 0.1, taper=0.5).vertices.reshape(2, -1, 3)
    assert np.allclose(np.linalg.norm(near - start, axis=1), 0.1)
    assert np.allclose(np.linalg.norm(far - end, axis=1), 0.05)
    assert np.allclose((near - start) @ (end - start), 0)


def test_other_things_are_distinct_light_and_of_all_sizes():
    things = [make_other(np.random.default_rng(seed)) for seed in range(400)]
    diagonals = np.array([np.linalg.norm(thing.extents) for thing in things])
    assert len({thing.digest for thing in things}) == 400
    assert things[7].digest == make_other(np.random.default_rng(7)).digest
    assert 0.0299 < diagonals.min() < 0.06 and 3.5 < diagonals.max() < others.DIAGONALS[1] + 1e-9
    for thing in things:
        assert thing.vertices[:, 2].min() == pytest.approx(0) and len(thing.faces) < 1500


@pytest.mark.parametrize("label", STYLES)
def test_a_style_has_a_name_and_a_number(label):
    for number, name in enumerate(STYLES[label]):
        named, numbered = (
            make_furniture(label, style, np.random.default_rng(0))
            for style in (name, number + len(STYLES[label]))
        )
        assert named.digest == numbered.digest and named.vertices[:, 2].min() == 0
    with pytest.raises(ValueError, match="has no style 'gothic'"):
        make_furniture(label, "gothic", np.random.default_rng(0))


@pytest.mark.parametrize("kind", KINDS)
def test_furniture_stands_within_the_walls_and_monitors_stand_on_desks(kind):
    for seed in range(10):
        room = furnish(kind, np.random.default_rng(seed))
        for item in (item for item in room.items if item.label):
            assert room.sides[0] - 1e-9 <= item.low[0] < item.high[0] <= room.sides[1] + 1e-9
            assert item.centre[1] < 0
            assert 0.69 < item.low[2] < 0.8 if item.label == "monitor" else item.low[2] == 0


def test_in_painting_fills_holes_and_smears_edges():
    depth = np.full((20, 20), 2, np.float32)
    depth[:, 10:], depth[5:9, 2:5] = 3, 0
    filled = in_painted(depth)
    assert np.allclose(filled[:, :8], 2) and 2 < filled[0, 9] < filled[0, 10] < 3
