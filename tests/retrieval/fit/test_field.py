import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.spatial import KDTree

from render.furniture import make_furniture
from render.mesh import normalise
from retrieval.compiled.jit import kernel
from retrieval.fit.field import EITHER_SIDE, look_up, mesh_field, point_field, surface_distances


@kernel
def look(cells, box, p):
    return look_up(cells, box, p, EITHER_SIDE)


def field_distances(cells, box, points):
    found = [look(cells, box, tuple(p)) for p in points]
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
