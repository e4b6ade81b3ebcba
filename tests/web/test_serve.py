"""The JSON API, through a real server."""

import base64
import io
import json
import mimetypes
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import httpx
import numpy as np
import pytest
from PIL import Image

from dae import update_index
from dae.cli import main
from dae.data.frames import read_frame
from dae.data.scan import Frame, Scan
from dae.data.survey import Survey
from dae.index import Index
from dae.scene import furnish
from dae.segment import segment
from dae.web import store
from dae.web.guards import MAX_JSON_BYTES, MAX_REQUEST_BYTES
from render.camera import NYU, transform
from render.collection import Collection
from tests.commands import write_mesh
from tests.serving import FLOOR, MONITOR, SOFA, millimetres, png, serving

DEPTH = png(millimetres())


@pytest.fixture(scope="module")
def frame(client):
    return f"/api/frames/{upload(client, camera='nyu').json()['id']}"


def upload(client, content=DEPTH, camera_file=None, **fields):
    files = {"depth": ("mine.png", content)}
    if camera_file:
        files["camera_file"] = "lens.json", camera_file
    return client.post("/api/frames", files=files, data=fields)


def mask_of(answer):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(answer["mask"].partition(",")[2]))))


def test_a_query_gives_what_the_python_api_gives(client, frame, index):
    answer = client.post(f"{frame}/query", json={"clicks": [SOFA], "top": 3}).json()
    depth, camera = read_frame(io.BytesIO(DEPTH), "nyu")
    scan = Scan(depth, depth > 0, camera)
    mask = segment(scan, [SOFA], method=index.method)
    result = index.search(replace(scan, mask=mask), 3)
    assert answer["probabilities"] == result.probabilities
    for given, match in zip(answer["matches"], result.matches, strict=True):
        assert match.as_dict().items() <= given.items()
    assert np.array_equal(mask_of(answer), mask)

    cloud, best = client.get(f"{frame}/points").json(), answer["matches"][0]
    assert len(answer["object_points"]) == np.count_nonzero(mask[::4, ::4])
    points = np.reshape(cloud["points"], (len(cloud["greys"]), 3))[answer["object_points"]]
    assert np.linalg.norm(points.mean(axis=0) - best["position"]) < best["size"] / 3


def test_a_scene_is_the_one_that_the_command_writes(client, frame, builtin_run, tmp_path):
    matches = client.post(f"{frame}/query", json={"clicks": [SOFA]}).json()["matches"][:1]
    (tmp_path / "depth.png").write_bytes(DEPTH)
    options = [tmp_path / "depth.png", "--camera", "nyu", "--click", "{},{}".format(*SOFA)]
    assert main(list(map(str, ["scene", builtin_run, *options, "--out", tmp_path / "a.glb"]))) == 0
    [written] = json.loads((tmp_path / "a.json").read_text())
    [served] = client.post(f"{frame}/scene.json", json={"matches": matches}).json()
    assert served.keys() == written.keys() and served["node"] == written["node"]
    glb = client.post(f"{frame}/scene.glb", json={"matches": matches})
    (tmp_path / "b.glb").write_bytes(glb.content)
    a, b = (Collection(tmp_path).load(name) for name in ("a.glb", "b.glb"))
    assert np.allclose(a.from_file, b.from_file) and np.allclose(a.mesh.extents, b.mesh.extents)


def test_a_model_comes_as_picture_triangles_and_glb(client, index, tmp_path):
    model = index.model("chair/chair_0002")
    picture, shape, glb = (
        client.get(f"/api/model.{kind}", params={"name": model.name, "size": 1.5})
        for kind in ("png", "json", "glb")
    )
    assert np.asarray(Image.open(io.BytesIO(picture.content))).std() > 10
    y_up = model.mesh.vertices[:, [0, 2, 1]] * (1, 1, -1)
    assert np.allclose(shape.json()["vertices"], y_up.ravel(), atol=1e-5)
    (tmp_path / "a.glb").write_bytes(glb.content)
    read = Collection(tmp_path).load("a.glb")
    in_file = transform(np.linalg.inv(read.from_file), read.mesh.vertices)
    assert np.allclose(np.ptp(in_file, axis=0), 1.5 * np.ptp(y_up, axis=0), atol=1e-5)


def test_eight_clients_at_once_get_the_same_answers_as_one(client):
    rooms = [png(millimetres(seed)[::2, ::2]) for seed in range(2)]

    def visit(number):
        opened = upload(client, rooms[number % 2], camera="nyu").json()
        box = 20 + 15 * number, 70, 180 + 15 * number, 200
        answer = client.post(f"/api/frames/{opened['id']}/query", json={"box": box}).json()
        glb = client.post(f"/api/frames/{opened['id']}/scene.glb", json=answer)
        return opened, answer, glb.raise_for_status().content

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(visit, range(8)))
    assert together == list(map(visit, range(8)))
    assert len({glb for *_, glb in together}) == 8


def test_an_upload_takes_a_camera_file_a_scale_and_the_ground(client):
    fields = {"depth_scale": "tum", "up": [0, -2, 0], "camera_height": 1.1}
    opened = upload(client, png(5 * millimetres()[::2, ::2]), json.dumps(asdict(NYU)), **fields)
    [warning] = opened.json()["warnings"]
    assert warning.startswith("mine.png: the intrinsics are for 640x480")
    assert warning.endswith("Drop this image's own camera file")
    expected = {"width": 320, "height": 240, "up": [0, -1, 0], "camera_height": 1.1}
    assert expected.items() <= opened.json().items()


@pytest.mark.parametrize(("width", "height"), [(4, 3), (1600, 1200)])
def test_tiny_and_large_frames_can_be_shown(client, width, height):
    depth = np.zeros((height, width), np.uint16)
    depth[1, 1] = 2000
    frame = f"/api/frames/{upload(client, png(depth), camera='nyu').json()['id']}"
    assert Image.open(io.BytesIO(client.get(f"{frame}/picture.png").content)).width <= 1280
    assert len(client.get(f"{frame}/points").json()["points"]) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "mine.png: its intrinsics are not known"),
        ({"content": b"words", "camera": "nyu"}, "mine.png: is not a depth image"),
        ({"content": b"OFF 3 1 0"}, "mine.png: is not a depth image"),
        ({"content": png(np.arange(96, dtype=np.uint8).reshape(4, 8, 3))}, "is not a depth image"),
        ({"content": png(np.ones((48, 64), np.uint8)), "camera": "nyu"}, "8-bit"),
        ({"camera_file": "{"}, "lens.json: "),
        ({"camera_file": "{", "camera": "nyu"}, "either a camera preset or"),
        ({"camera": "nyu", "depth_scale": "m"}, "implausible"),
        ({"camera": "nyu", "up": [0, 0, 0]}, "up direction"),
        ({"camera": "nyu", "camera_height": "nan"}, "height"),
    ],
)
def test_a_bad_upload_gets_its_message(client, given, message):
    response = upload(client, **given)
    assert response.status_code == 400 and message in response.json()["detail"]
    assert "--" not in response.json()["detail"]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (json.dumps({"clicks": [FLOOR]}), 400, "on the floor"),
        ("{}", 400, "give a click"),
        ('{"clicks": [[NaN, 1]]}', 422, "clicks.0.0"),
        ('{"box": [200, 230, 200, 230]}', 400, "too small"),
        ('{"clicks": [[200, 230]], "view": -1}', 400, "the views are 0 to 0"),
        ('{"clicks": [[200, 230]], "mask": "AAAA"}', 400, "the mask: is not a mask"),
        ('{"clicks": [[200, 230]], "where": {"class": "harp"}}', 400, "no model's class is"),
        ('{"click": [1, 1]}', 422, "body.click"),
        ('{"box": [0, 0, 99, 99], "top": 51}', 422, "top"),
        ("{", 422, "JSON"),
    ],
)
def test_a_bad_prompt_gets_its_message(client, frame, body, status, message):
    headers = {"Content-Type": "application/json"}
    response = client.post(f"{frame}/query", content=body, headers=headers)
    assert response.status_code == status and message in response.json()["detail"]


def test_a_scene_refuses_what_is_no_match(client, frame):
    [match] = client.post(f"{frame}/query", json={"clicks": [MONITOR], "top": 1}).json()["matches"]
    for matches, status in [
        ([], 422),
        ([match] * 101, 422),
        ([match | {"model": "other"}], 404),
        ([match | {"transform": np.full((4, 4), 1e308).tolist()}], 400),
    ]:
        assert client.post(f"{frame}/scene.glb", json={"matches": matches}).status_code == status


def test_finding_gives_what_the_python_api_gives(client, frame, index):
    found = client.post(f"{frame}/objects", json={}).json()
    scene = furnish(index, Frame(*read_frame(io.BytesIO(DEPTH), "nyu")))
    assert len(scene.matches) >= 3 and len(found) == len(scene.matches) + len(scene.unexplained)
    for given, (number, match) in zip(found, scene.matches.items(), strict=False):
        assert match.as_dict().items() <= given["matches"][0].items()
        assert np.array_equal(mask_of(given["masks"][0]), scene.things[number].scan.mask)


def test_masks_that_come_back_give_the_same_matches_and_can_be_filtered(client, frame):
    answer = client.post(f"{frame}/query", json={"clicks": [SOFA], "top": 2}).json()
    outline = {"masks": answer["masks"], "top": 2}
    assert client.post(f"{frame}/matches", json=outline).json().items() <= answer.items()
    beds = client.post(f"{frame}/matches", json=outline | {"where": {"class": "bed"}}).json()
    assert [match["label"] for match in beds["matches"]] == ["bed", "bed"]
    assert "bed" in client.get("/api/columns").json()["class"]


def test_corrections_of_a_given_mask_only_take_or_only_add(client, frame):
    def corrected(**prompt):
        return mask_of(client.post(f"{frame}/query", json=prompt | {"top": 1}).json())

    start = client.post(f"{frame}/query", json={"clicks": [SOFA], "top": 1}).json()
    whole = mask_of(start)
    for y, x in np.random.default_rng(0).choice(np.argwhere(whole), 3).tolist():
        less = corrected(mask=start["mask"], excluded=[(x, y)])
        assert not less[y, x] and (less <= whole).all()
    more = corrected(mask=start["mask"], clicks=[MONITOR])
    assert more[MONITOR[::-1]] and (more >= whole).all()


def test_a_run_that_cannot_find_objects_gets_advice(client, frame, index, monkeypatch):
    monkeypatch.setattr(type(index.method), "finder", None, raising=False)
    monkeypatch.setitem(vars(index.method), "finder", None)
    response = client.post(f"{frame}/objects", json={})
    assert response.status_code == 400 and "Click each object" in response.json()["detail"]


def test_content_types_do_not_follow_the_system(client):
    mimetypes.init()
    for suffix in ".js", ".css", ".html":
        mimetypes.add_type("text/plain", suffix)
    try:
        paths = "/", "/style.css", "/app.js", "/plotly.min.js"
        types = [client.head(path).headers["content-type"].split(";")[0] for path in paths]
    finally:
        mimetypes.init()
    assert types == ["text/html", "text/css", "text/javascript", "text/javascript"]


def test_foreign_hosts_and_origins_are_refused(client):
    port = client.base_url.port
    for headers, status in [
        ({"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}, 200),
        ({"Host": f"other.example:{port}"}, 400),
        ({"Host": "localhost.other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": f"http://127.0.0.1:{port + 1}"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert client.get("/", headers=headers).status_code == status
        assert client.post("/api/examples/bedroom", headers=headers).status_code == status


def test_requests_are_limited(client, frame):
    assert upload(client, bytes(MAX_REQUEST_BYTES), camera="nyu").status_code == 413
    assert upload(client, bytes(2 * MAX_JSON_BYTES), camera="nyu").status_code == 400
    unannounced = (b" " * MAX_JSON_BYTES for _ in range(2))
    assert client.post(f"{frame}/query", content=unannounced).status_code == 413


def test_no_name_is_taken_for_a_path(client, builtin_run, tmp_path):
    (tmp_path / "camera.json").write_text(json.dumps(asdict(NYU) | {"depth_scale": 1000}))
    assert upload(client, camera=str(tmp_path / "camera.json")).status_code == 400
    beside = {"depth": (str(tmp_path / "depth.png"), DEPTH)}
    assert client.post("/api/frames", files=beside).status_code == 400
    for name in "run.json", str(builtin_run / "run.json"), "chair/../chair/chair_0001":
        assert client.get("/api/model.glb", params={"name": name}).status_code == 404
    for path in "/run.json", "/%2e%2e/routes.py", "/docs", "/api/frames/0/points":
        assert client.get(path).status_code == 404


def test_the_longest_unused_frames_are_forgotten(monkeypatch):
    def scan(side, z):
        depth = np.full((side, side), z, np.float32)
        frame = Frame(depth, NYU.resized(side, side), np.array([0, -1, 0]), 1.0)
        return store.Place(Survey.of_frame(frame))

    monkeypatch.setattr(store, "MOST_PLACES", 2)
    monkeypatch.setattr(store, "MOST_PIXELS", 100)
    kept = store.Places()
    first, second = kept.add(scan(2, 1)), kept.add(scan(2, 2))
    assert kept.add(scan(2, 1)) == first
    third = kept.add(scan(2, 3))
    assert kept.get(first) and kept.get(third) and not kept.get(second)
    assert kept.get(kept.add(scan(10, 1))) and not kept.get(third)


def test_the_manual_names_every_route(client):
    manual = (Path(__file__).parents[2] / "docs" / "page.md").read_text()
    paths = client.get("/api/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert set(re.findall(r"`((?:GET|POST) /api[^`?]*)", manual)) == routes


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_the_command_serves_on_loopback_until_interrupted(builtin_run, client, capsys):
    options = ["serve", str(builtin_run), "--no-browser", "--port"]
    assert main([*options, str(client.base_url.port)]) == 1
    assert "Give another --port" in capsys.readouterr().err
    command = [sys.executable, "-m", "dae", *options, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            [address] = re.findall(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())
            info = httpx.get(f"{address}api/info", timeout=60, trust_env=False).json()
            assert info["models"] == 60
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_the_server_picks_up_an_update(index, builtin_run, tmp_path):
    for name in "ab":
        write_mesh(tmp_path / "m" / f"{name}.off", index.model(index.names[ord(name) - 97]).mesh)
    update_index(builtin_run, tmp_path / "m", tmp_path / "index")
    with serving(Index.open(tmp_path / "index")) as address:
        (tmp_path / "m" / "a.off").unlink()
        write_mesh(tmp_path / "m" / "sofa.off", index.model("sofa/sofa_0001").mesh)
        update_index(builtin_run, tmp_path / "m", tmp_path / "index")
        with httpx.Client(base_url=f"{address}/api", timeout=60, trust_env=False) as client:
            frame = client.post("/examples/living room").json()["id"]
            answer = client.post(f"/frames/{frame}/query", json={"clicks": [SOFA]}).json()
    assert [match["model"] for match in answer["matches"]] == ["sofa.off", "b.off"]
