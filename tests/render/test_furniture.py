"""The built-in furniture, and the things of no class."""

import numpy as np
import pytest

from render.furniture import make_other, others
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
