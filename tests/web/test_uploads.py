"""Files as they are dropped, through a real server."""

import io
import tempfile
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from render.camera import NYU
from tests.serving import SOFA_PLACE, camera_json, millimetres, one_sofa, png, walk_files

SMALL = millimetres()[::4, ::4]
CAMERA = NYU.resized(160, 120)
DEPTH, LENS = png(SMALL), camera_json(CAMERA)
MASK = png((SMALL // 1000 * 1000).astype(np.uint16))  # of 16 bits, and plausible as depth
PHOTO = png(np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8))
OTHER_LENS = camera_json(replace(CAMERA, fx=100, fy=100))


def drop(client, files, **fields):
    return client.post("/api/scans", files=[("files", each) for each in files.items()], data=fields)


@pytest.fixture(scope="module")
def plain(client):
    files = {"depth": ("a.png", DEPTH), "camera_file": ("camera.json", LENS)}
    return client.post("/api/frames", files=files).json()["id"]


COMPANY = {
    "b.png": MASK,
    "a_mask.png": png(SMALL[::-1]),
    "photo.png": PHOTO,
    "notes.txt": b"taken on Monday",
    "b.json": OTHER_LENS,
    "chair.off": b"OFF 3 1 0",
}


@given(others=st.sets(st.sampled_from(sorted(COMPANY))), random=st.randoms())
def test_a_frame_opens_in_any_company_and_order(client, plain, others, random):
    files = [("a.png", DEPTH), ("camera.json", LENS), *((n, COMPANY[n]) for n in sorted(others))]
    random.shuffle(files)
    opened = drop(client, dict(files)).json()
    assert (opened["id"], opened["name"], opened["camera_file"]) == (plain, "a.png", "camera.json")


def test_a_camera_is_found_by_name_by_place_or_as_a_matrix(client, plain):
    matrix = np.array([[CAMERA.fx, 0, CAMERA.cx], [0, CAMERA.fy, CAMERA.cy], [0, 0, 1]])
    np.save(npy := io.BytesIO(), matrix)
    csv = "\r\n".join(",".join(map(str, row)) for row in matrix).encode()
    for files in (
        {"a.png": DEPTH, "a.json": LENS, "camera.json": OTHER_LENS},
        {"s/depth/a.png": DEPTH, "s/camera.json": LENS, "s/old/camera.json": OTHER_LENS},
        {"a.png": DEPTH, "K.npy": npy.getvalue()},
        {"a.png": DEPTH, "Intrinsics.CSV": csv, "pose.txt": b"1 0 0"},
    ):
        assert drop(client, files, depth_scale="mm").json()["id"] == plain


@pytest.mark.parametrize(
    ("files", "about", "message"),
    [
        ({"a.png": DEPTH}, "no_camera", "a.png: which camera took it?"),
        ({"camera.json": LENS}, "no_scan", "camera.json: comes without a scan"),
        ({"s/photo.png": PHOTO, "camera.json": LENS}, "", "photo.png: is not a depth image"),
        (
            {"a.png": DEPTH, "b.png": png(SMALL[::-1])},
            "",
            "2 depth images, such as a.png and b.png",
        ),
        ({f"{n}.png": b"" for n in range(1200)}, "", "1,200 images, and no walk's poses"),
        ({"a.png": DEPTH, "b.json": LENS, "c.json": LENS}, "camera", "such as b.json and c.json"),
        ({"a.png": DEPTH, "camera.json": b"{"}, "camera", "camera.json: holds no 3x3"),
        ({"pose/0.txt": b"1", "camera.json": LENS}, "", "the upload: has no depth/NAME.png"),
        ({"a.ply": b"words"}, "", "a.ply: "),
        ({"a": b"1", "a/b/c.png": DEPTH}, "", "a/b/c.png: cannot be stored"),
    ],
)
def test_a_bad_drop_gets_its_message(client, files, about, message):
    response = drop(client, files)
    assert (response.status_code, response.json()["about"]) == (400, about)
    assert message in response.json()["detail"] and tempfile.gettempdir() not in response.text


def test_uploads_stay_in_their_folder_and_leave_nothing(client, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    for name in "../a.png", "b/../../a.png", str(tmp_path / "a.png"):
        assert "is no name of a file" in drop(client, {name: DEPTH}, camera="nyu").json()["detail"]
    assert drop(client, {"a.png": DEPTH}, camera="nyu").status_code == 200
    assert list(tmp_path.rglob("*")) == [temporary]


def standing_at(client, index, frame, matches):
    """Where the scene of these matches puts them, in the scan's own coordinates."""
    placements = client.post(f"{frame}/scene.json", json={"matches": matches}).json()
    poses = [p["transform"] @ np.linalg.inv(index.model(p["model"]).from_file) for p in placements]
    return np.array(poses)[:, :3, 3]


def test_a_walk_is_furnished_in_its_own_coordinates(client, index):
    files = {f"mine/{name}": content for name, content in walk_files(one_sofa(index)).items()}
    opened = drop(client, files).json()
    assert (opened["kind"], opened["name"], len(opened["viewpoints"])) == ("walk", "mine", 3)
    frame = f"/api/frames/{opened['id']}"
    sofa = client.post(f"{frame}/objects", json={"where": {"class": "sofa"}}).json()[0]
    again = client.post(f"{frame}/matches", json={"masks": sofa["masks"], "top": 1}).json()
    clicked = client.post(f"{frame}/query", json={"clicks": [(160, 120)], "view": 2}).json()
    matches = [found["matches"][0] for found in (sofa, again, clicked)]
    assert np.allclose(standing_at(client, index, frame, matches), SOFA_PLACE, atol=0.15)
    cloud = np.reshape(client.get(f"{frame}/points").json()["points"], (-1, 3))
    middle = cloud[sofa["object_points"]].mean(axis=0)
    assert np.linalg.norm(middle - matches[0]["position"]) < matches[0]["size"] / 3


def test_a_cloud_may_be_in_centimetres_and_in_a_map_s_coordinates(client, index):
    room = one_sofa(index).apply_translation((4e5, 5e6, 100))
    np.save(npy := io.BytesIO(), 100 * trimesh.sample.sample_surface(room, 60_000, seed=0)[0])
    files = {"mine.npy": npy.getvalue()}
    assert drop(client, files).json()["about"] == "cloud_units"
    opened, again = (drop(client, files, units="cm", up_axis="z").json() for _ in range(2))
    assert opened == again and opened["kind"] == "cloud"
    frame, whole = f"/api/frames/{opened['id']}", (0, 0, opened["width"], opened["height"])
    matches = client.post(f"{frame}/query", json={"box": whole, "top": 1}).json()["matches"]
    [place] = standing_at(client, index, frame, matches)
    assert (room.bounds[0] - 1 < place).all() and (place < room.bounds[1] + 1).all()
