import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial import KDTree

from render.furniture import make_furniture
from render.mesh import normalise
from retrieval.fit.evidence import gather, outlines, window
from retrieval.fit.field import EITHER_SIDE, look_up, mesh_field, point_field, surface_distances


def field_distances(cells, box, points):
    found = [look_up(cells, box, tuple(p), EITHER_SIDE) for p in points]
    return np.array([abs(np.dot(o, n)) if inside else np.linalg.norm(o) for o, n, inside in found])


def chair():
    piece = make_furniture("chair", 0, np.random.default_rng(0))
    return normalise(piece.vertices, piece.faces)[0]


@given(st.integers(0, 10**6))
def test_surface_distances_match_constrained_least_squares(seed):
    rng = np.random.default_rng(seed)
    triangles, points = rng.normal(size=(4, 3, 3)), rng.normal(size=(5, 3))

    def distance(p, corners):  # weights that are not negative, and held to a sum of 1
        weights, _ = nnls(np.vstack([corners.T, [1e5] * 3]), np.append(p, 1e5))
        return np.linalg.norm(weights @ corners - p)

    expected = [min(distance(p, corners) for corners in triangles) for p in points]
    assert surface_distances(points, triangles) == pytest.approx(expected, abs=1e-5)


def test_a_spheres_field_gives_the_distance_to_it():
    sphere = trimesh.creation.icosphere(4, radius=0.3)
    shape = mesh_field(sphere.vertices, sphere.faces)
    points = np.random.default_rng(0).uniform(-0.34, 0.34, (1000, 3))
    expected = np.abs(np.linalg.norm(points, axis=1) - 0.3)
    errors = np.abs(field_distances(shape["cells"], shape["box"], points) - expected)
    assert np.median(errors) < 0.003 and errors[expected < 0.05].max() < 0.03
    assert np.linalg.norm(shape["samples"], axis=1) == pytest.approx(0.3, abs=1e-3)
    assert len(np.unique(shape["samples"][:24] > 0, axis=0)) >= 7  # octants that a prefix reaches


def test_a_point_field_gives_the_distance_to_the_nearest_point():
    rng = np.random.default_rng(1)
    points = rng.uniform(0, 1, (4000, 3)) * (1, 1, 0)
    probes = rng.uniform((-0.12, -0.12, -0.15), (1.12, 1.12, 0.15), (300, 3))
    found = field_distances(*point_field(points, 0.1), probes)
    assert found == pytest.approx(KDTree(points).query(probes)[0], abs=0.03)


def test_a_shape_does_not_depend_on_face_order_winding_or_rounding():
    mesh, rng = chair(), np.random.default_rng(2)
    shape = mesh_field(mesh.vertices, mesh.faces)
    other = mesh_field(np.round(mesh.vertices, 6), rng.permutation(mesh.faces)[:, ::-1])
    assert sum(array.nbytes for array in shape.values()) < 100_000
    assert np.abs(shape["cells"][..., 3].astype(int) - other["cells"][..., 3]).mean() < 0.1
    assert (np.abs(shape["samples"] - other["samples"]).max(axis=1) < 1e-4).mean() > 0.95
    assert surface_distances(shape["samples"], mesh.vertices[mesh.faces]).max() < 1e-6


def evidence_of(depth, mask):
    """With a focal length of 500 pixels, in a world that is the camera's own."""
    rows, columns = window(mask & (depth > 0))
    step = rows.step
    projection = np.array(
        [
            [500 / step, 0, (160 - columns.start) / step, 0],
            [0, 500 / step, (120 - rows.start) / step, 0],
            [0, 0, 1, 0],
        ]
    )
    return gather(depth, mask, rows, columns, projection)


def test_evidence_averages_noise_and_leaves_a_slope_in_place():
    x = (np.arange(320) - 160) / 500
    depth = 3 / (1 - x) + np.random.default_rng(3).normal(0, 0.01, (240, 320))  # z = 3 + x
    mask = np.zeros(depth.shape, bool)
    mask[40:200, 80:240] = True
    evidence = evidence_of(depth, mask)
    off = evidence.points[:, 2] - 3 - evidence.points[:, 0]
    assert abs(off.mean()) < 0.001 and off.std() < 0.004
    assert evidence.normals.mean(axis=0) == pytest.approx([0.707, 0, -0.707], abs=0.05)


def test_evidence_drops_depth_smeared_along_the_masks_edge():
    depth, mask = np.full((240, 320), 4.0), np.zeros((240, 320), bool)
    depth[99:141, 99:141], mask[99:141, 99:141] = 3.0, True
    depth[100:140, 100:140] = 2.0
    points = evidence_of(depth, mask).points
    assert (points[:, 2] < 2.01).sum() == 1600 and (points[:, 2] > 2.01).sum() <= 4  # the corners


def test_a_striped_mask_is_not_lost_between_the_kept_pixels():
    mask = np.zeros((240, 320), bool)
    mask[1::4], mask[0, 0] = True, True
    assert len(evidence_of(np.full(mask.shape, 2.0), mask & (np.arange(320) < 180)).points) > 2500


@given(st.floats(0, 1.5))
def test_outlines_follow_the_sides_of_a_box_and_ignore_strays(yaw):
    rng = np.random.default_rng(4)
    sides = rng.uniform(0, 1, (1000, 3)) * np.tile([(1.2, 0, 1), (0, 0.7, 1)], (500, 1))
    c, s = np.cos(yaw), np.sin(yaw)
    points = sides @ [[c, s, 0], [-s, c, 0], [0, 0, 1]] + (0, 3, 0)
    points[:30, 1] += 2  # strays from the wall behind
    first = outlines(points, 4)[0]
    assert np.cos(4 * (first[0] - yaw)) > np.cos(4 * np.radians(2.5))
    assert sorted(first[2:5:2] - first[1:5:2]) == pytest.approx([0.7, 1.2], abs=0.1)
