"""Scenes with no prompt, from a frame, a walk and a cloud of one room whose truth is known."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from dae.cli import main
from dae.data.scan import Frame
from dae.data.standpoints import standing
from dae.data.surveys import cloud_survey
from dae.index import Index
from dae.scene import choice, furnish, search_points
from dae.segment.things import Thing
from render import sensor
from render.camera import NYU, placement, transform
from render.raster import draw, rasterise
from render.shapes import box, join, moved
from tests.commands import dae, write_mesh

CAMERA = NYU.resized(320, 240)
PIECES = {
    "sofa/sofa_0002": placement(0.1, 2.3, (-0.7, 1.6, 0)),
    "chair/chair_0001": placement(-0.7, 1.2, (1.1, 0.6, 0)),
}
SHELL = join([box((-3, 3), (-2.5, 2.3), (-0.01, 0)), box((-3, 3), (2.3, 2.31), (0, 2.4))])
POSES = [standing(x, -1.6, 0.25 * x, 1.4, 0.3) for x in (0, -1.2, -0.6, 0.6, 1.2)]
WORLD = np.eye(4)  # nothing in it says which way is up
WORLD[:3, :3], WORLD[:3, 3] = Rotation.from_rotvec((2, 0.4, -0.7)).as_matrix(), (5, -2, 1)


@pytest.fixture(scope="module")
def index(builtin_run):
    return Index.open(builtin_run)


@pytest.fixture(scope="module")
def room(index):
    return join([SHELL, *(moved(index.model(name).mesh, pose) for name, pose in PIECES.items())])


def write_frames(folder, mesh, poses):
    (folder / "depth").mkdir(parents=True)
    (folder / "camera.json").write_text(json.dumps(asdict(CAMERA) | {"depth_scale": 1000}))
    for number, depth in enumerate(rasterise(mesh, np.linalg.inv(poses), CAMERA)):
        noisy = sensor.add_noise(depth, np.random.default_rng(number), 0.5)
        Image.fromarray((1000 * noisy).astype(np.uint16)).save(folder / "depth" / f"{number}.png")
    return folder


def samples(mesh, count):
    return trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces), count, seed=0)[
        0
    ]


def check(placements, index, to_world):
    """Each piece is there once, with its class and at its place, and on the scene's floor."""
    assert sorted(placed["label"] for placed in placements) == ["chair", "sofa"]
    for placed in placements:
        [(name, pose)] = [(n, p) for n, p in PIECES.items() if n.startswith(placed["label"])]
        model = index.model(placed["model"])
        found = np.array(placed["transform"]) @ np.linalg.inv(model.from_file)
        assert np.linalg.norm((found - to_world @ pose)[:3, 3]) < 0.15, name
        assert abs(placed["position"][1]) < 0.06
        assert placed["axes"][1][1] > 0.99 * np.linalg.norm(placed["axes"][1])


def test_a_folder_gives_each_frame_its_scene_and_a_bare_wall_none(
    builtin_run, index, room, tmp_path
):
    frames = write_frames(tmp_path / "frames", room, POSES[:1])
    bare = write_frames(tmp_path / "bare", SHELL, POSES[:1])
    (bare / "depth" / "0.png").rename(frames / "depth" / "wall.png")
    (frames / "depth" / "broken.png").write_bytes(b"no picture")
    out = tmp_path / "scenes"
    outcome = dae("scene", builtin_run, frames, "--out", out, "--picture", out, "--json")
    assert outcome.status == 3 and "broken.png" in outcome.err
    listed = json.loads(outcome.out)
    assert listed["wall"] == [] == json.loads((out / "wall.json").read_text())
    check(listed["0"], index, np.linalg.inv(POSES[0]))
    assert len(trimesh.load(out / "0.glb").geometry) == 2
    plain, painted = np.split(np.asarray(Image.open(out / "0.png"), int), 2, axis=1)
    assert 0.05 < (plain != painted).any(axis=2).mean() < 0.4


def test_a_bare_wall_is_of_no_class(index):
    [depth] = rasterise(SHELL, np.linalg.inv(POSES[:1]), CAMERA)
    mask = np.zeros(depth.shape, bool)
    mask[10:70, 100:200] = True
    assert max(index.search(Frame(depth, CAMERA).scan(mask), 1).probabilities.values()) < 0.3


def test_a_walk_places_each_object_once_in_its_own_world(builtin_run, index, room, tmp_path):
    walk = write_frames(tmp_path / "walk", room, POSES)
    (walk / "pose").mkdir()
    for number, pose in enumerate(POSES):
        np.savetxt(walk / "pose" / f"{number}.txt", WORLD @ pose)
    out = ["--out", tmp_path / "room.glb", "--picture", tmp_path / "room.png", "--points"]
    check(json.loads(dae("scene", builtin_run, walk, *out, "--json").out), index, WORLD)
    assert "takes no --click" in dae("scene", builtin_run, walk, *out, "--click", "1,1").err


def test_a_walk_of_one_frame_may_keep_its_scene_beside_it(builtin_run, index, room, tmp_path):
    walk = write_frames(tmp_path, room, POSES[:1])
    (walk / "pose").mkdir()
    np.savetxt(walk / "pose" / "0.txt", WORLD @ POSES[0])
    for _ in range(2):
        outcome = dae("scene", builtin_run, walk, "--out", walk / "room.glb", "--points", "--json")
        check(outcome.json, index, WORLD)
    heights = trimesh.load(walk / "room.glb").geometry["scan"].vertices[:, 1]
    assert abs(np.quantile(heights, 0.05)) < 0.03
    assert "is an input" in dae("scene", builtin_run, walk, "--out", walk / "camera.glb").err


def test_a_cloud_needs_its_unit_unless_it_is_the_metre(builtin_run, index, room, tmp_path):
    np.save(tmp_path / "room.npy", 100 * transform(WORLD, samples(room, 60_000)))
    start = ["scene", builtin_run, tmp_path / "room.npy", "--out", tmp_path / "room.glb", "--json"]
    refused = dae(*start)
    assert refused.status == 1 and "room.npy" in refused.err and "--scan-units" in refused.err
    check(json.loads(dae(*start, "--scan-units", "cm").out), index, WORLD)


def test_a_rooms_mesh_with_a_filter(builtin_run, room, tmp_path, capsys):
    write_mesh(tmp_path / "room.obj", room)
    start = ["scene", builtin_run, tmp_path / "room.obj", "--out", tmp_path / "room.glb", "--json"]
    assert main([*map(str, start), "--where", "class=chair"]) == 0
    printed = capsys.readouterr()
    assert [placed["label"] for placed in json.loads(printed.out)] == ["chair"]
    assert "No model explains the sofa" in printed.err


def test_a_bare_floor_is_an_empty_scene(index):
    floor = np.random.default_rng(0).uniform((0, 0, 0), (3, 3, 0.01), (5000, 3))
    scene = furnish(index, cloud_survey(floor))
    assert scene.placements() == [] and scene.glb(points=True).startswith(b"glTF")


@pytest.mark.parametrize("turn", [0, -90])
def test_one_objects_points_find_its_model_whichever_axis_is_up(index, turn):
    model, pose = index.model("chair/chair_0001"), placement(0.8, 1.2, (3, 4, 0))
    pose[:3] = Rotation.from_euler("x", turn, degrees=True).as_matrix() @ pose[:3]
    result = search_points(index, transform(pose, samples(model.mesh, 20_000)), top=2)
    assert result.matches[0].model == model.name
    assert np.abs(result.matches[0].pose - pose).max() < 0.08


def test_an_object_that_is_found_twice_is_placed_once(index, room, monkeypatch):
    view = np.linalg.inv(POSES[0])
    frame = Frame(rasterise(room, view[None], CAMERA)[0], CAMERA)
    depth, (name, pose) = rasterise(SHELL, view[None], CAMERA)[0], next(iter(PIECES.items()))
    sofa = draw(depth, index.model(name).mesh, view @ pose, CAMERA) & (depth == frame.depth)
    half = sofa & (np.arange(CAMERA.width) < np.nonzero(sofa)[1].mean())
    things = [Thing({0: frame.scan(mask)}, 0.9, "sofa") for mask in (sofa, half)]
    monkeypatch.setattr(choice, "find_things", lambda *_: things)
    scene = furnish(index, frame)
    assert list(scene.things.values()) == things[:1] and not scene.unexplained


def test_a_kind_that_the_network_has_not_learnt_is_found_by_its_fit(builtin_run, tmp_path):
    lamp = join(
        [box((-0.2, 0.2), (-0.2, 0.2), (0, 0.05)), box((-0.04, 0.04), (-0.04, 0.04), (0, 1.1))]
    )
    lamp = join([lamp, box((-0.22, 0.22), (-0.22, 0.22), (1.1, 1.45))])
    write_mesh(tmp_path / "meshes" / "lamp.off", lamp)
    write_mesh(tmp_path / "meshes" / "crate.off", box((0, 0.5), (0, 0.5), (0, 0.5)))
    dae("index", builtin_run, tmp_path / "meshes", "--out", tmp_path / "index", "--units", "m")
    room = join([SHELL, moved(lamp, placement(0.4, position=(0.2, 1.0, 0)))])
    frame = Frame(rasterise(room, np.linalg.inv(POSES[:1]), CAMERA)[0], CAMERA)
    assert [m.model for m in furnish(Index.open(tmp_path / "index"), frame).matches.values()] == [
        "lamp.off"
    ]
