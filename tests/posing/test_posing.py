from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from dae import posing
from dae.data.scan import Scan
from dae.simulated import pose_is_right, same_geometry, scan_of, simulated_test
from dae.support.parallel import thread_map
from render.camera import NYU, placement, tilted_up, transform, world_to_camera
from render.furniture import TYPICAL, make_furniture
from render.mesh import Mesh, Model, normalise
from render.raster import draw
from render.shapes import box, join
from render.simulate import floor, simulate_scan, wall

UP, HEIGHT = tilted_up(0.3), 1.3
VIEW = world_to_camera(UP, HEIGHT)


def unit(mesh):
    return normalise(mesh.vertices, mesh.faces)[0]


@pytest.fixture(scope="module")
def models():
    """More than the shortlist holds, so that every stage runs."""
    rng = np.random.default_rng(0)
    return [
        Model(f"{label}/{style}", label, unit(make_furniture(label, style, rng)), np.eye(4))
        for label in TYPICAL
        for style in range(7)
    ]


@pytest.fixture(scope="module")
def rank(models):
    shapes = [posing.shape_of(model.mesh) for model in models]

    def rank(scan, top=1, priors=None):
        priors = np.zeros(len(models)) if priors is None else priors
        return posing.rerank(scan, priors, shapes.__getitem__, lambda i: models[i].mesh, top)

    return rank


def fit_all(scan, meshes, priors=None, **options):
    shapes = [posing.shape_of(mesh) for mesh in meshes]
    priors = np.zeros(len(meshes)) if priors is None else np.array(priors)
    return posing.rerank(
        scan, priors, shapes.__getitem__, meshes.__getitem__, len(meshes), **options
    )


def as_scan(truth):
    return Scan(truth.depth, truth.mask, truth.camera, truth.up, truth.height)


def room_with(thing, *others):
    """A scan without noise of meshes in world coordinates; the mask is the first one's."""
    depth = np.zeros((NYU.height, NYU.width), np.float32)
    mask = draw(depth, thing, VIEW, NYU)
    mask &= ~draw(depth, join([floor(), wall(5), *others]), VIEW, NYU)
    return Scan(depth, mask, NYU, UP, HEIGHT)


@pytest.mark.parametrize("hidden", [0.0, 0.3])
def test_the_scanned_model_comes_first_and_is_posed(models, rank, hidden):
    def query(scan):
        assert scan.up is None and scan.height is None
        [fit] = rank(scan)
        return models[fit.candidate].name, fit.pose

    result = simulated_test(models, query, hidden=hidden, seed=1, count=20, clean=True)
    assert result["first"] >= 17 and result["posed"] >= result["first"] - 1


@pytest.mark.parametrize("label", ["chair", "monitor", "toilet"])
@pytest.mark.parametrize("rough", [False, True])
def test_the_pose_is_an_upright_similarity_that_matches_the_truth(models, label, rough):
    mesh = next(model.mesh for model in models if model.label == label)
    size, elevation = TYPICAL[label]
    truth = simulate_scan(mesh, size, np.random.default_rng(5), elevation=elevation, rough=rough)
    [fit] = fit_all(as_scan(truth), [mesh])
    apart = transform(fit.pose, mesh.vertices) - transform(truth.pose, mesh.vertices)
    assert np.linalg.norm(apart, axis=1).max() < 0.03
    assert fit.error < 0.012 and not fit.poor
    rotation = fit.pose[:3, :3] / np.linalg.norm(fit.pose[:3, 0])
    assert rotation.T @ rotation == pytest.approx(np.eye(3))
    assert rotation[:, 2] == pytest.approx(truth.up) and np.linalg.det(rotation) > 0


@pytest.mark.parametrize(("lower", "tilt"), [(0.1, 0), (-0.5, 0), (0.5, 0), (0, 0.03)])
def test_a_wrong_floor_does_not_spoil_the_pose(models, lower, tilt):
    model = next(model for model in models if model.label == "toilet")
    truth = scan_of(model, np.random.default_rng(6), clean=True)
    up = tilted_up(np.arcsin(-truth.up[2]) + tilt)
    [fit] = fit_all(replace(as_scan(truth), up=up, height=truth.height + lower), [model.mesh])
    assert pose_is_right(model.mesh, fit.pose, model.mesh, truth.pose)


def test_surface_in_empty_space_costs_and_hidden_surface_does_not():
    body = box((-0.5, 0.5), (2.5, 3.0), (0, 0.6))
    winged = join([body, box((0.5, 1.0), (2.5, 2.52), (0.3, 0.6))])
    meshes = [unit(winged), unit(body)]
    plain, other = fit_all(room_with(body), meshes)
    assert plain.candidate == 1 and plain.error < 0.002
    assert other.error > 2 * plain.error

    # The same with both wings, so that no turn can hide them, and with boards before them.
    both = unit(join([winged, box((-1.0, -0.5), (2.5, 2.52), (0.3, 0.6))]))
    boards = [box(x, (2.3, 2.32), (0, 1)) for x in ((0.45, 1.2), (-1.2, -0.45))]
    assert fit_all(room_with(body), [both])[0].error > 0.01
    assert fit_all(room_with(body, *boards), [both])[0].error < 0.003


def test_surface_outside_the_frame_costs_nothing():
    bench = box((0.8, 3.0), (2.5, 3.0), (0, 0.5))
    scan = room_with(bench)
    assert scan.mask[:, -1].any()
    [fit] = fit_all(scan, [unit(bench)])
    assert fit.error < 0.003
    assert np.linalg.norm(fit.pose[:3, 0]) == pytest.approx(np.linalg.norm(bench.extents), rel=0.02)


def test_the_error_is_a_distance_in_metres():
    """A panel with ridges 2 cm high on half of it lies 1 cm from any plane between, on average."""
    panel = box((-0.6, 0.6), (3.0, 3.05), (0, 1.6))
    ridges = [box((x, x + 0.15), (2.98, 3.0), (0, 1.6)) for x in np.arange(-0.6, 0.5, 0.3)]
    [fit] = fit_all(room_with(join([panel, *ridges])), [unit(panel)])
    assert fit.error == pytest.approx(0.01, abs=0.002)


def test_doubt_costs_a_mediocre_fit_its_place_and_an_exact_one_nothing(models):
    sofas = [model for model in models if model.label == "sofa"]
    scan = as_scan(scan_of(sofas[0], np.random.default_rng(2), clean=True))
    meshes = [sofas[0].mesh, unit(box((0, 2), (0, 1), (0, 0.9))), unit(box((0, 1), (0, 1), (0, 1)))]
    exact, better, worse = fit_all(scan, meshes)
    doubts = np.where(np.arange(3) == worse.candidate, 0, 5.0)
    fits = fit_all(scan, meshes, doubts=doubts)
    assert [fit.candidate for fit in fits] == [0, worse.candidate, better.candidate]
    assert [fit.score for fit in fits] == pytest.approx(
        [exact.score, worse.score, better.score - 5]
    )


def test_a_wrong_shape_is_a_poor_fit():
    ball = trimesh.creation.icosphere(3, radius=0.6)
    scan = room_with(Mesh(np.add(ball.vertices, (0, 3, 0.6)), ball.faces))
    [fit] = fit_all(scan, [unit(box((0, 0.05), (0, 0.05), (0, 1)))])
    assert fit.poor and 0.05 < fit.error <= 0.1


def test_a_perfect_fit_overrules_the_prior_and_a_mediocre_one_does_not(models):
    chairs = [model for model in models if model.label == "chair"]
    table = next(model.mesh for model in models if model.label == "table")
    scan = as_scan(scan_of(chairs[0], np.random.default_rng(7), clean=True))
    assert fit_all(scan, [table, chairs[0].mesh], [0, -5])[0].candidate == 1
    first, second = fit_all(scan, [table, chairs[3].mesh], [0, -8])
    assert first.candidate == 0 and first.error > second.error


def test_a_likely_size_settles_what_a_partial_scan_leaves_open():
    cube = box((-0.5, 0.5), (3, 4), (0, 1))
    scan = room_with(cube)
    patch = np.zeros_like(scan.mask)
    patch[215:255, 300:340] = True  # on the front face; nothing else has a reading
    scan = replace(scan, depth=scan.depth * patch, mask=patch)
    [fit] = fit_all(scan, [unit(cube)], sizes=np.array([2.5]))
    assert np.linalg.norm(fit.pose[:3, 0]) == pytest.approx(2.5, rel=0.3)


def test_results_are_sorted_and_the_same_for_any_top_and_on_threads(models, rank):
    scan = as_scan(scan_of(models[17], np.random.default_rng(8), clean=True))
    one, five, twelve, everything = thread_map(lambda top: rank(scan, top), [1, 5, 12, 1000])
    assert sorted(fit.candidate for fit in everything) == list(range(len(models)))
    assert (np.diff([fit.score for fit in everything]) <= 0).all()
    assert (len(one), len(five), len(twelve)) == (1, 5, 12)
    for a, b in [*zip(one, five, strict=False), *zip(five, twelve, strict=False)]:
        assert (a.candidate, a.score) == (b.candidate, b.score) and (a.pose == b.pose).all()


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 7, 60]), st.sampled_from([0.02, 2.0, 80.0]))
def test_any_scan_and_flat_models_give_finite_fits(seed, side, distance):
    rng = np.random.default_rng(seed)
    depth = (distance * rng.uniform(0.5, 1.5, (side, side))).astype(np.float32)
    mask = rng.random(depth.shape) < rng.random()
    mask[-1, -1] = True
    up = tilted_up(rng.uniform(-1.5, 1.5))
    scan = Scan(depth, mask, NYU.resized(side, side), up, rng.uniform(0, 3))
    fits = fit_all(scan, [unit(floor()), unit(wall(0)), unit(box((0, 1), (0, 1), (0, 1)))])
    assert len(fits) == 3
    assert all(
        np.isfinite([*f.pose.ravel(), f.score]).all() and 0 <= f.error < 0.1001 for f in fits
    )


def test_bad_input_is_refused(models, rank):
    scan = room_with(box((0, 1), (3, 4), (0, 1)))
    assert rank(scan, priors=np.zeros(0)) == []
    with pytest.raises(ValueError, match="no pixel"):
        rank(replace(scan, depth=scan.depth * ~scan.mask))
    with pytest.raises(ValueError, match="at least 1"):
        rank(scan, top=0)
    with pytest.raises(ValueError, match="prior"):
        rank(scan, priors=np.full(3, np.nan))
    with pytest.raises(ValueError, match="not among the models"):
        simulated_test(models, lambda _: ("stranger", np.eye(4)), count=1)
    with pytest.raises(ValueError, match="at least one"):
        simulated_test(models, lambda _: ("", np.eye(4)), count=0)


def test_same_geometry_ignores_triangulation_but_not_a_small_knob():
    chest = box((0, 1), (0, 0.5), (0, 0.8))
    finer = Mesh(*trimesh.remesh.subdivide(chest.vertices, chest.faces))
    turned = Mesh(transform(placement(np.pi / 2), chest.vertices), chest.faces)
    assert same_geometry(unit(chest), unit(finer)) and same_geometry(unit(turned), unit(chest))
    knob = box((0.5, 0.51), (0, 0.01), (0.4, 0.41))
    assert not same_geometry(unit(chest), unit(join([chest, knob])))
    assert not same_geometry(unit(chest), unit(box((0, 1.01), (0, 0.5), (0, 0.8))))


def test_a_pose_is_right_within_five_centimetres_and_up_to_symmetry():
    sheet, same = Mesh(wall(0).vertices / 12, wall(0).faces), np.eye(4)
    assert pose_is_right(sheet, placement(np.pi, 1, (0, 0.049, 0)), sheet, same)
    assert not pose_is_right(sheet, placement(0, 1, (0, 0.051, 0)), sheet, same)
    assert not pose_is_right(sheet, placement(0, 0.5), sheet, same)  # near in one direction only
    assert not pose_is_right(sheet, same * np.nan, sheet, same)


def test_the_simulated_test_counts_twins_and_judges_poses_apart(models):
    chair, table = (next(m for m in models if m.label == label) for label in ("chair", "table"))
    catalogue = [chair, replace(chair, name="twin", label="stool"), table]
    result = simulated_test(catalogue, lambda _: (chair.name, np.eye(4)))
    assert (result["scans"], result["first"], result["posed"]) == (3, 2, 0)
    assert result["first_share"] == 2 / 3 and result["posed_share"] == 0
    assert result["per_class"]["stool"]["first"] == 1
    assert result["per_class"]["table"]["posed_share"] is None
