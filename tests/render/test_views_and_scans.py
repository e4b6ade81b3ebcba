"""Standard views, simulated scans, the built-in data and `dae render`."""

import json
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dae.cli import main
from dae.data.builtin import builtin_models, builtin_room, builtin_scans
from dae.simulated import scan_of, simulated_test
from render import sensor
from render.camera import NYU, Camera, transform, world_to_camera
from render.furniture import TYPICAL, make_furniture
from render.mesh import Mesh, normalise
from render.raster import rasterise
from render.shapes import box
from render.simulate import simulate_scan
from render.views import VIEW_CAMERA, ground_of, standard_views

SMALL = NYU.resized(320, 240)
MODELS = {model.label: model.mesh for model in builtin_models(1)}
side = st.floats(-3, 0).map(lambda power: 10**power)


@given(side, side, side)
def test_every_view_shows_the_whole_object_large(x, y, z):
    solid = box((0, x), (0, y), (0, z))
    mesh = normalise(solid.vertices, solid.faces)[0]
    pixels = np.array(
        [VIEW_CAMERA.project(transform(pose, mesh.vertices)) for pose in standard_views(mesh)]
    )
    assert (pixels > -1e-6).all() and (pixels < (159.001, 119.001)).all()
    assert np.ptp(pixels, axis=1).max(axis=1).min() > 14


def test_views_are_upright_and_span_the_published_ranges():
    poses = standard_views(MODELS["chair"])
    ups, heights = map(np.array, zip(*map(ground_of, poses), strict=True))
    tilts = np.degrees(np.arcsin(-ups[:, 2]))
    yaws = np.sort(np.arctan2(-poses[:, 0, 1], poses[:, 0, 0]))
    assert poses.shape == (95, 4, 4) and (np.linalg.det(poses) > 0).all()
    assert np.allclose(ups[:, 0], 0) and np.allclose(np.diff(yaws), 2 * np.pi / 95)
    assert 0 <= tilts.min() < 4 and 19 < tilts.max() <= 20
    assert 1 <= heights.min() < 1.02 and 1.33 < heights.max() <= 1.35


@pytest.mark.parametrize("label", ["bed", "chair", "monitor"])
def test_a_simulated_scan_follows_its_specification(label):
    mesh, (size, elevation) = MODELS[label], TYPICAL[label]
    scan = simulate_scan(mesh, size, np.random.default_rng(3), elevation=elevation)
    to_world = np.linalg.inv(world_to_camera(scan.up, scan.height))
    placed = to_world @ scan.pose
    assert scan.depth.shape == (480, 640) and scan.depth.dtype == np.float32
    assert 1.1 <= scan.height <= 1.5 and 10 <= np.degrees(np.arcsin(-scan.up[2])) <= 25
    assert 2 <= placed[1, 3] <= 3.5 and np.allclose(placed[2], (0, 0, size, elevation))
    clean = rasterise(mesh, scan.pose[None], NYU)[0]
    assert np.array_equal(scan.mask, clean > 0) and (scan.depth > 0).all()
    errors = (scan.depth - clean)[scan.mask] / clean[scan.mask] ** 2
    assert errors.std() == pytest.approx(0.0015, rel=0.05)
    heights = transform(to_world, NYU.back_project(scan.depth))[~scan.mask, 2]
    assert (np.abs(heights - elevation) < 0.01).sum() > 2000


@given(st.integers(0, 999), st.floats(0.05, 0.9))
def test_the_board_hides_the_given_share_from_one_side(seed, share):
    whole, part = (
        simulate_scan(MODELS["sofa"], 2.4, np.random.default_rng(seed), hidden=h, camera=SMALL)
        for h in (0, share)
    )
    assert part.mask.sum() / whole.mask.sum() == pytest.approx(1 - share, abs=0.01)
    for seen, row in zip(part.mask, whole.mask, strict=True):
        assert np.count_nonzero(np.diff(seen[row])) <= 1


def test_impossible_scans_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="hidden < 1"):
        simulate_scan(MODELS["bed"], 2, rng, hidden=1)
    with pytest.raises(ValueError, match="covers no pixel"):
        simulate_scan(MODELS["bed"], 1e-7, rng, camera=VIEW_CAMERA)


def test_a_shadow_is_as_wide_as_the_step_in_disparity(monkeypatch):
    monkeypatch.setattr(sensor, "DROPOUT_LEVEL", np.inf)
    depth = np.full((480, 640), 4, np.float32)
    depth[:, 300:400] = 1
    lost = np.flatnonzero(sensor.add_holes(depth, NYU, np.random.default_rng(0))[0] == 0)
    assert lost.max() == 299 and len(lost) == pytest.approx(NYU.fx * 0.075 * (1 - 1 / 4), abs=1.5)


def test_furniture_is_distinct_and_of_everyday_size():
    models = builtin_models(8)
    assert len({model.mesh.digest for model in models}) == 80
    assert models[16].name == "chair/chair_0001"
    assert [m.mesh.digest for m in builtin_models(2)[:2]] == [m.mesh.digest for m in models[:2]]
    for model in models:
        assert 0.65 < 1 / model.from_file[0, 0] / TYPICAL[model.label][0] < 1.5, model.name
        assert model.from_file[2, 3] == pytest.approx(0), model.name


def test_builtin_scans_are_repeatable_and_split_by_room(monkeypatch, tmp_path):
    scans = builtin_scans(2, 1)
    list(scans)  # so that `first` comes from the cache, and `again` does not
    first = list(scans)
    monkeypatch.setenv("DAE_CACHE", str(tmp_path))
    again = list(builtin_scans(2, 1))
    assert len(first) == 30 and len({s.depth.tobytes() + s.mask.tobytes() for s in first}) == 30
    for a, b in zip(first, again, strict=True):
        assert np.array_equal(a.depth, b.depth) and np.array_equal(a.mask, b.mask)
        assert a.depth.shape == (240, 320) and (a.mask & (a.depth > 0)).sum() >= 500
    train, test = ({r.scene for r in scans.records if r.split == s} for s in ("train", "test"))
    assert len(train) == 2 and not train & test
    assert (
        len({scan.depth.tobytes() for scan in first}) == len({r.frame for r in scans.records}) < 30
    )
    assert {bool(scan.depth.all()) for scan in first} == {True, False}  # in-painted, and raw


def test_builtin_scans_have_each_class_equally_often_and_go_frame_by_frame():
    records = builtin_scans(7, 3).records
    counts = Counter((record.split, record.label) for record in records)
    assert counts == {(s, label): n for s, n in (("train", 7), ("test", 3)) for label in TYPICAL}
    frames = [frame for frame, _ in groupby(record.frame for record in records)]
    assert len(frames) == len(set(frames)) and builtin_scans(2, 0).records == records[:20]


@pytest.mark.parametrize("size", [0.03, 0.2, 1.0, 5.0])
def test_a_model_is_staged_at_its_true_size(size):
    model = builtin_models(1)[4]
    scan = scan_of(model, np.random.default_rng(0), 0.3, size=size, clean=True)
    placed = np.linalg.inv(world_to_camera(scan.up, scan.height)) @ scan.pose
    assert np.allclose(placed[2], (0, 0, size, 0.74 if size < 0.7 else 0))
    whole = rasterise(model.mesh, scan.pose[None], NYU)[0] > 0
    assert whole.sum() > 500 and scan.mask.sum() / whole.sum() == pytest.approx(0.7, abs=0.02)


def test_at_true_sizes_a_small_thing_must_be_posed_more_closely():
    model = builtin_models(1)[4]

    def posed(shift):
        pose = scan_of(model, np.random.default_rng([1, 0]), size=0.1).pose
        pose[2, 3] += shift
        return simulated_test([model], lambda _: (model.name, pose), seed=1, sizes=[0.1])["posed"]

    assert posed(0.002) and not posed(0.04)
    with pytest.raises(ValueError, match="2 sizes for 1 models"):
        simulated_test([model], lambda _: (model.name, np.eye(4)), sizes=[1, 2])


@pytest.mark.parametrize("seed", range(3))
def test_every_object_in_a_room_shows(seed):
    room = builtin_room(seed)
    areas = np.bincount(room.instances.ravel())[1:]
    assert room.depth.shape == (480, 640) and len(areas) >= 3 and areas.min() > 1500


def test_dae_render_writes_views_that_its_poses_reproduce(tmp_path, capsys):
    chair = make_furniture("chair", 0, np.random.default_rng(0))
    in_file = Mesh(chair.vertices[:, [1, 2, 0]] * 1000 + 5000, chair.faces)  # y up, millimetres
    trimesh.Trimesh(in_file.vertices, in_file.faces).export(tmp_path / "chair.off")
    out = tmp_path / "views"
    command = ["render", str(tmp_path / "chair.off"), "--up", "y", "--renderer", "cpu", "--out"]
    assert main([*command, str(out)]) == 0

    fields = json.loads((out / "camera.json").read_text())
    poses = json.loads((out / "poses.json").read_text())
    stored = np.array([Image.open(out / name) for name in poses]) / fields.pop("depth_scale")
    expected = rasterise(in_file, np.array(list(poses.values())), Camera(**fields))
    assert stored.shape == (95, 120, 160) and (np.abs(stored - expected) < 6e-4).mean() > 0.9999
    assert all(pose[1][1] < 0 for pose in poses.values())  # the file's y points up the image
    with Image.open(out / "sheet.png") as sheet:
        assert sheet.width == 1600

    assert main([*command, str(tmp_path)]) == 1
    assert "holds other files" in capsys.readouterr().err
