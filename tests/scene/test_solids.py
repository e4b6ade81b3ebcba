import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dae.scene.solids import Solid
from render.camera import placement
from render.shapes import box, join
from retrieval.fit.field import mesh_field

LEGS = [box((x, x + 0.05), (y, y + 0.05), (0, 0.7)) for x in (-0.8, 0.75) for y in (-0.5, 0.45)]
TABLE = join([box((-0.8, 0.8), (-0.5, 0.5), (0.7, 0.75)), *LEGS])
CRATE = box((-0.25, 0.25), (-0.25, 0.25), (0, 0.5))


def solid(mesh, *pose):
    return Solid(mesh, mesh_field(mesh.vertices, mesh.faces)["samples"], placement(*pose))


def test_a_crate_may_stand_under_a_table_or_on_it_but_not_in_a_chest():
    table, chest = solid(TABLE), solid(box((-0.8, 0.8), (-0.5, 0.5), (0, 0.75)))
    assert table.overlap(solid(CRATE)) == table.overlap(solid(CRATE, 0, 1, (0, 0, 0.75))) == 0
    assert chest.overlap(solid(CRATE)) > 0.7


@given(st.floats(-3, 3), st.floats(0.5, 3), st.integers(0, 99))
def test_a_turned_box_holds_the_points_that_lie_within_its_sides(yaw, scale, seed):
    pose = placement(yaw, scale, (4, -2, 0.3))
    own = np.random.default_rng(seed).uniform((-0.4, -0.4, -0.1), (0.4, 0.4, 0.6), (2000, 3))
    inside = (np.abs(own - (0, 0, 0.25)) < 0.25).all(axis=1)
    points = own @ pose[:3, :3].T + pose[:3, 3]
    assert Solid(CRATE, own, pose).holds(points, 0) == pytest.approx(inside.mean(), abs=0.015)
