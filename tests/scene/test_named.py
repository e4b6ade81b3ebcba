"""`dae scene`. Its GLB files are read back by this file's own reader of the glTF specification."""

import json
import runpy
import struct
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dae.cli import main
from dae.data.builtin import builtin_room
from dae.data.scan import Scan
from dae.index import Index
from dae.scene import prompt_masks
from dae.segment import overlap
from render.camera import NYU, placement, tilted_up, transform, world_to_camera
from render.collection import Collection
from render.mesh import Mesh
from render.raster import draw, rasterise
from render.shapes import join
from render.simulate import floor, wall

# Catalogue models, each with its yaw, diagonal and place on the floor, whose z is up.
PIECES = {
    "sofa/sofa_0002": (0.3, 2.3, (-0.8, 3.9, 0)),
    "chair/chair_0001": (-0.7, 1.2, (1.0, 2.9, 0)),
}
UP, HEIGHT = tilted_up(0.3, 0.04), 1.4


def read_glb(content):
    """The document, and each node by name: its matrix, its positions and its triangles."""
    magic, version, total, length = struct.unpack_from("<4sIII", content)
    assert (magic, version, total) == (b"glTF", 2, len(content))
    document, binary = json.loads(content[20 : 20 + length]), content[28 + length :]

    def rows(number, dtype):
        view = document["bufferViews"][document["accessors"][number]["bufferView"]]
        data = binary[view["byteOffset"] :][: view["byteLength"]]
        return np.frombuffer(data, dtype).reshape(-1, 3)

    nodes = {}
    for number in document["scenes"][0]["nodes"]:
        node, positions, faces = document["nodes"][number], None, None
        if "mesh" in node:
            [primitive] = document["meshes"][node["mesh"]]["primitives"]
            positions = rows(primitive["attributes"]["POSITION"], "<f4")
            faces = rows(primitive["indices"], "<u4") if "indices" in primitive else None
        nodes[node["name"]] = np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T, positions, faces
    return document, nodes


@pytest.fixture(scope="module")
def index(builtin_run):
    return Index.open(builtin_run)


@pytest.fixture(scope="module")
def room(index, tmp_path_factory):
    """A folder with a frame of `PIECES`, and its depth and instances."""
    folder, view = tmp_path_factory.mktemp("room"), world_to_camera(UP, HEIGHT)
    depth = rasterise(join([floor(), wall(5.0)]), view[None], NYU)[0]
    instances = np.zeros(depth.shape, np.uint8)
    for number, (name, pose) in zip((3, 7), PIECES.items(), strict=True):
        instances[draw(depth, index.model(name).mesh, view @ placement(*pose), NYU)] = number
    Image.fromarray((1000 * depth).round().astype(np.uint16)).save(folder / "depth.png")
    Image.fromarray(instances).save(folder / "instances.png")
    (folder / "camera.json").write_text(json.dumps(asdict(NYU) | {"depth_scale": 1000}))
    return folder, depth, instances


@pytest.fixture
def scene(builtin_run, room, tmp_path, monkeypatch):
    """Run the command in the room's folder, and return its exit status."""
    monkeypatch.chdir(room[0])
    start = ["scene", str(builtin_run), "depth.png", "--out", str(tmp_path / "scene.glb")]
    return lambda *options: main([*start, *map(str, options)])


def test_rendering_the_glb_from_the_scans_camera_reproduces_the_placements(
    scene, index, room, tmp_path
):
    assert scene("--instances", "instances.png") == 0
    placements = json.loads((tmp_path / "scene.json").read_text())
    document, nodes = read_glb((tmp_path / "scene.glb").read_bytes())
    assert [(p["object"], p["model"]) for p in placements] == list(zip((3, 7), PIECES, strict=True))
    assert set(nodes) == {"camera", *(p["node"] for p in placements)}
    assert document["scenes"][0]["extras"]["camera"] == asdict(NYU)
    lens = document["cameras"][0]["perspective"]
    assert lens["yfov"] == pytest.approx(2 * np.arctan(240 / NYU.fy))
    assert lens["aspectRatio"] == pytest.approx((640 / NYU.fx) / (480 / NYU.fy))

    to_camera = np.diag([1, -1, -1, 1]) @ np.linalg.inv(nodes["camera"][0])
    _, depth, instances = room
    for placed in placements:
        matrix, positions, faces = nodes[placed["node"]]
        drawn = rasterise(Mesh(positions, faces), [to_camera @ matrix], NYU)[0]
        model = index.model(placed["model"])
        in_file = transform(np.linalg.inv(model.from_file), model.mesh.vertices)
        listed = rasterise(Mesh(in_file, model.mesh.faces), [placed["transform"]], NYU)[0]
        assert np.count_nonzero(np.abs(drawn - listed) > 1e-4) < 10
        mask = instances == placed["object"]
        assert overlap(drawn > 0, mask) > 0.85
        assert np.median(np.abs(drawn - depth)[mask]) < 0.01
        in_scene = transform(np.array(placed["scene_transform"]), in_file)
        assert np.allclose(in_scene, transform(matrix, positions), atol=1e-5)


def test_the_scene_is_in_metres_with_y_up(scene, index, room, tmp_path, capsys):
    assert scene("--instances", "instances.png", "--points", "--json") == 0
    placements = json.loads(capsys.readouterr().out)
    document, nodes = read_glb((tmp_path / "scene.glb").read_bytes())
    assert nodes["camera"][0][:3, 3] == pytest.approx([0, HEIGHT, 0], abs=0.02)
    for placed, (name, (yaw, size, (x, y, _))) in zip(placements, PIECES.items(), strict=True):
        width, depth, height = size * index.model(name).mesh.extents
        assert placed["position"] == pytest.approx([x, 0, -y], abs=0.03)
        assert placed["yaw_degrees"] == pytest.approx(np.degrees(yaw), abs=2)
        assert placed["dimensions"] == pytest.approx([width, height, depth], abs=0.03)
        heights = transform(*nodes[placed["node"]][:2])[:, 1]
        assert (heights.min(), heights.max()) == pytest.approx((0, height), abs=0.03)
    points = transform(*nodes["scan"][:2])
    assert len(points) == np.count_nonzero(room[1])
    assert points.min(axis=0)[1:] == pytest.approx([0, -5], abs=0.03)
    for material in document["materials"]:  # a black or clear one would hide the points
        assert min(material["pbrMetallicRoughness"].get("baseColorFactor", [1])) > 0

    read = Collection(tmp_path).load("scene.glb")
    top = transform(np.linalg.inv(read.from_file), read.mesh.vertices)[:, 1].max()
    assert top == pytest.approx(max(p["dimensions"][1] for p in placements), abs=0.03)


def test_each_click_and_box_is_one_object(scene, room, tmp_path, capsys):
    (ys, xs), (rows, columns) = (np.nonzero(room[2] == number) for number in (3, 7))
    box = f"{columns.min()},{rows.min()},{columns.max()},{rows.max()}"
    assert scene("--click", f"{np.median(xs)},{np.median(ys)}", "--box", box) == 0
    placements = json.loads((tmp_path / "scene.json").read_text())
    assert [(p["object"], p["label"]) for p in placements] == [(1, "sofa"), (2, "chair")]
    assert placements[0]["model"] in capsys.readouterr().out


def test_clicks_part_a_monitor_from_its_desk():
    depth, instances, camera = builtin_room(1)
    masks = prompt_masks(Scan(depth, depth > 0, camera), [(405, 250), (475, 155)])
    assert overlap(masks[1], instances == 2) > 0.6 and overlap(masks[2], instances == 3) > 0.6


def test_existing_files_are_kept_unless_forced(scene, tmp_path, capsys):
    (tmp_path / "scene.json").write_text("mine")
    options = "--instances", "instances.png", "--instance", 7
    assert scene(*options) == 1 and "--force" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert scene(*options, "--force") == 0
    assert [p["object"] for p in json.loads((tmp_path / "scene.json").read_text())] == [7]


def test_a_speck_is_placed_and_an_object_without_readings_is_named(
    builtin_run, room, tmp_path, capsys
):
    depth, instances = room[1].copy(), np.zeros_like(room[2])
    depth[:9, :9], instances[:5, :5], instances[300, 300] = 0, 1, 2
    np.save(tmp_path / "depth.npy", depth)
    np.save(tmp_path / "objects.npy", instances)
    files = [tmp_path / "depth.npy", "--instances", tmp_path / "objects.npy"]
    options = ["--camera", "nyu", "--out", tmp_path / "a.glb", "--json"]
    assert main(list(map(str, ["scene", builtin_run, *files, *options]))) == 0
    out, err = capsys.readouterr()
    assert "leaving out instance 1" in err
    assert [p["object"] for p in json.loads(out, parse_constant=pytest.fail)] == [2]


def test_the_example_makes_a_picture_and_a_scene(builtin_run, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", str(builtin_run), str(tmp_path)])
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "find_and_pose.py"))
    assert names["result"].matches[0].label == "chair"
    assert Image.open(tmp_path / "query.png").width > 1000
    assert {"sofa", "chair"} <= {match.label for match in names["scene"].matches.values()}
    assert (
        len(read_glb((tmp_path / "scene.glb").read_bytes())[1]) == len(names["scene"].matches) + 2
    )
    assert Image.open(tmp_path / "scene.png").width > 1000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--instances", "instances.png", "--click", "1,1"], "name the objects"),
        (["--click", "1,1", "--instance", 3], "--instance needs"),
        (["--instances", "instances.png", "--instance", 4], "png: there is no instance 4"),
        (["--instances", "depth.png"], "depth.png: a scene takes from 1 to 100 objects"),
        (["--click", "320,470"], "on the floor"),
        (["--click", "1,1", "--out", "scene.obj"], "must end in .glb"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(scene, tmp_path, capsys, options, message):
    assert scene(*options) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
