from itertools import product

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from dae.methods.pairwise import ldsift
from dae.methods.pairwise.coding import learn_words, nearest_words
from render.furniture import make_furniture
from render.mesh import Mesh

BOX = trimesh.creation.box((2, 3, 4))


def rotated(mesh):
    return Mesh(Rotation.random(random_state=0).apply(mesh.vertices) + 5, mesh.faces)


def scaled(mesh):
    return Mesh(mesh.vertices * 254, mesh.faces)


def remeshed(mesh):
    """The same surface with other, more uneven triangles, in another order and winding."""
    rng, vertices, faces = np.random.default_rng(0), mesh.vertices, mesh.faces
    for _ in range(3):
        chosen = rng.permutation(len(faces))[: len(faces) // 3]
        vertices, faces = trimesh.remesh.subdivide(vertices, faces, chosen)
    return Mesh(vertices, rng.permuted(rng.permutation(faces), axis=1))


@pytest.fixture(scope="module")
def catalogue():
    labels = "chair", "table", "sofa", "toilet", "desk"
    meshes = [make_furniture(label, 0, np.random.default_rng(0)) for label in labels]
    return meshes, [ldsift.ld_sift(mesh) for mesh in meshes]


@pytest.mark.parametrize("change", [rotated, scaled, remeshed])
def test_ld_sift_is_stable(catalogue, change):
    meshes, descriptors = catalogue
    words = learn_words(np.concatenate(descriptors), 80, 8)

    def histograms(sets):
        return np.sqrt([np.bincount(nearest_words(x, words), minlength=80) / len(x) for x in sets])

    changed = [ldsift.ld_sift(change(mesh)) for mesh in meshes]
    similarity = histograms(changed) @ histograms(descriptors).T
    assert (similarity.diagonal() > 0.85).all()
    assert (similarity.diagonal() > np.sort(similarity)[:, -2] + 0.1).all()
    for before, after in zip(descriptors, changed, strict=True):
        assert np.median((after @ before.T).max(axis=1)) > 0.95


def test_resampling_is_even_on_huge_triangles():
    points = ldsift.resample(Mesh(BOX.vertices, BOX.faces))
    points = points / np.abs(points).max(axis=0) * [1, 1.5, 2]
    top = points[points[:, 2] > 1.999]
    counts = np.histogram2d(*top.T[:2], bins=6, range=[(-1.01, 1.01), (-1.51, 1.51)])[0]
    expected = ldsift.SAMPLES * 6 / BOX.area / 36
    assert counts == pytest.approx(np.full((6, 6), expected), rel=0.1)  # random points: ±25%


def test_interest_points_lie_on_corners_and_edges():
    points = ldsift.resample(Mesh(BOX.vertices, BOX.faces))
    half = np.abs(points).max(axis=0)
    centres, scales = ldsift.interest_points(*ldsift._merge(points))
    corners = half * list(product((-1, 1), repeat=3))
    assert (KDTree(centres).query(corners)[0] < ldsift.SPACING * 1.5).all()
    to_edge = np.sort(half - np.abs(centres), axis=1)[:, 1]
    assert np.mean(to_edge < 2 * scales) > 0.9


def test_the_depth_map_of_a_sphere_is_a_dome():
    ball = trimesh.creation.icosphere(4)
    points = ldsift.resample(Mesh(ball.vertices, ball.faces))
    centres, radii = np.float32([[0.6, 0, 0.8]]), np.float32([0.9])
    frames = ldsift._frames(*ldsift._merge(points), centres, radii)
    assert frames[0, 2] == pytest.approx(centres[0], abs=0.01)
    across = np.linspace(-0.9, 0.9, 16)[4:12]
    height = np.sqrt(1 - across**2 - across[:, None] ** 2) - 1
    found = ldsift._depth_maps(points, centres, frames, radii)[0]
    assert found[4:12, 4:12] == pytest.approx(0.5 + height / 1.8, abs=0.01)


@pytest.mark.parametrize("width", [1, 1e-7])
def test_a_lone_triangle_has_descriptors(width):
    mesh = Mesh(np.array([[0, 0, 0], [1, 0, 0], [0, width, 0]]), np.array([[0, 1, 2]]))
    lengths = np.linalg.norm(ldsift.ld_sift(mesh), axis=1)
    assert len(lengths) and lengths == pytest.approx(1, abs=1e-5)
