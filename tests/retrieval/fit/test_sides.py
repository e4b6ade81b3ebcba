import numpy as np
import pytest

from render.mesh import normalise
from render.shapes import box, join
from retrieval.fit.field import mesh_field
from retrieval.fit.shapes import with_sides
from retrieval.fit.sides import every_side, hull_of, stable_sides


def shape_of(*parts):
    mesh = normalise(join(parts).vertices, join(parts).faces)[0]
    return with_sides(mesh_field(mesh.vertices, mesh.faces), mesh.vertices)


def ups_of(sides):
    return sides[sides.any(axis=(1, 2)), 2].round(3).tolist()


def test_a_brick_rests_on_its_five_other_faces_and_the_widest_come_first():
    ups = ups_of(shape_of(box((0, 3), (0, 1), (0, 2)))["sides"])
    assert sorted(ups) == [[-1, 0, 0], [0, -1, 0], [0, 0, -1], [0, 1, 0], [1, 0, 0]]
    assert np.abs(ups[:2]).tolist() == [[0, 1, 0]] * 2


def test_a_leaning_tower_does_not_rest_on_its_ends():
    corners = box((0, 1), (0, 1), (0, 4)).vertices @ [[1, 0, 0], [0, 1, 0], [1, 0, 1]]
    ups = ups_of(stable_sides(hull_of(corners), corners.mean(axis=0)))
    assert len(ups) == 4 and [0, 0, -1] not in ups


def test_every_side_is_a_rotation_and_no_direction_is_far_from_one():
    sides = every_side(60)
    assert sides @ sides.transpose(0, 2, 1) == pytest.approx(np.tile(np.eye(3), (60, 1, 1)))
    assert np.linalg.det(sides) == pytest.approx(1)
    probes = every_side(1000)[:, 2]
    assert (probes @ sides[:, 2].T).max(axis=1).min() > np.cos(np.radians(21))


def test_only_box_furniture_with_detail_has_a_front():
    body = box((0, 1), (0, 0.5), (0, 0.8))
    knobs = [box((0.48, 0.52), (-0.02, 0), (z, z + 0.04)) for z in (0.2, 0.4, 0.6)]
    assert shape_of(body, *knobs)["front"].tolist() == [0, -1, 0]
    assert not shape_of(body)["front"].any()
    seat, back = box((0, 1), (0, 1), (0, 0.1)), box((0, 1), (0.9, 1), (0, 1))
    assert not shape_of(seat, back, *knobs)["front"].any()
