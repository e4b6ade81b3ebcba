"""The whole flow in headless Chromium."""

import io
import json
import shutil
from dataclasses import asdict
from unittest.mock import patch

import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from dae.index import Index
from dae.index.update import update_index
from render.camera import NYU, transform
from tests.serving import FLOOR, MONITOR, SOFA, millimetres, png, serving

MARKUP = "<img src=x onerror=alert(1)> & é#?%20"  # in the name of every file
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no `chromium` on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def index(builtin_run, tmp_path_factory):
    run, meshes = Index.open(builtin_run), tmp_path_factory.mktemp("meshes")
    for number, name in enumerate(["sofa/sofa_0002", "sofa/sofa_0004", "monitor/monitor_0001"]):
        mesh = run.model(name).mesh
        millimetre_mesh = trimesh.Trimesh(2000 * mesh.vertices + 500, mesh.faces)
        millimetre_mesh.export(str(meshes / f"{number} {MARKUP}.stl"))
    update_index(builtin_run, meshes, out := tmp_path_factory.mktemp("index") / "index")
    return Index.open(out)


@pytest.fixture(scope="module")
def browser(index):
    fewer_points = patch("dae.web.routes.CLOUD_POINTS", 2000)  # WebGL runs in software here
    with fewer_points, serving(index) as address, sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM), address


@pytest.fixture
def visit(browser):
    """Opens the page. Afterwards, it must have raised no error and asked no other server."""
    (chromium, address), faults, pages = browser, [], []

    def visit(width=1280, height=720, **options):
        pages.append(
            page := chromium.new_page(viewport={"width": width, "height": height}, **options)
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        page.on("request", lambda r: address in r.url or faults.append(r))
        page.goto(address)
        settle(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


def settle(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def place(page, pixel):
    """Where a pixel of the 640x480 frame is in the canvas's box."""
    box = page.locator("#picker").bounding_box()
    zoom = min(box["width"] / 640, box["height"] / 480)
    x, y = (np.add(pixel, 0.5) - (320, 240)) * zoom + (box["width"] / 2, box["height"] / 2)
    return {"x": x, "y": y}


def is_tinted(page, pixel):
    script = "(canvas, at) => [...canvas.getContext('2d').getImageData(...at, 1, 1).data]"
    red, _, blue, _ = page.locator("#picker").evaluate(script, [2 * at for at in pixel])
    return blue > red + 30


def asked(page, action):
    """The prompt that an action sends, and its answer."""
    with page.expect_response("**/query") as response:
        action()
    settle(page)
    return response.value.request.post_data_json, response.value.json()


def downloaded(page, action):
    with page.expect_download() as download:
        action()
    return download.value.path()


def plotted(page, expression):
    return page.locator("#viewer").evaluate(f"view => view.{expression}")


def eye(page):
    return plotted(page, "_fullLayout.scene._scene.getCamera().eye")


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_from_a_dropped_frame_to_a_downloaded_scene(visit, index):
    page = visit()
    expect(page.get_by_text("Drop a depth image here")).to_be_visible()
    expect(page.get_by_role("button", name="Add to scene")).to_be_disabled()
    files = {
        f"{MARKUP}.png": list(png(millimetres()[::2, ::2])),
        "camera.json": list(json.dumps(asdict(NYU) | {"depth_scale": 1000}).encode()),
    }
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, bytes] of Object.entries(files))
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(script, files)
    expect(page.locator("#warnings")).to_contain_text(f"{MARKUP}.png: the intrinsics are for")
    expect(page.locator("#frame-name")).to_have_text(f"{MARKUP}.png")

    picker = page.locator("#picker")
    prompt, answer = asked(page, lambda: picker.click(position=place(page, SOFA)))
    assert np.allclose(prompt["clicks"], [np.divide(SOFA, 2)], atol=1)
    assert is_tinted(page, (120, 250)) and not is_tinted(page, FLOOR)
    expect(page.locator("#classes li").first).to_contain_text("sofa")
    cards = page.locator(".match")
    expect(cards.locator(".name")).to_have_text([m["model"][:-4] for m in answer["matches"]])
    expect(cards.first).to_contain_text(f"{answer['matches'][0]['fit_error_cm']:.1f} cm")
    expect(cards.last.locator("img")).to_have_js_property("naturalWidth", 160)

    cards.nth(1).click()
    settle(page)
    second = answer["matches"][1]
    model = index.model(second["model"])
    pose = second["scene_transform"] @ np.linalg.inv(model.from_file)
    x, y, z = (np.array(plotted(page, f"data.at(-1).{axis}")) for axis in "xyz")
    assert np.allclose(np.c_[x, z, -y], transform(pose, model.mesh.vertices), atol=1e-3)
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("#viewer").screenshot())), int)
    assert (pixels[..., 0] > pixels[..., 2] + 60).mean() > 0.02  # the orange model is in view

    page.wait_for_timeout(600)  # after each drawing, Plotly's turntable holds still for 0.5 s
    before, box = eye(page), page.locator("#viewer").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 160, box["y"] + 100, steps=2)
    page.mouse.up()
    page.wait_for_timeout(300)  # it glides on a little
    turned = pytest.approx(eye(page), abs=0.2)
    assert before != turned
    page.set_viewport_size({"width": 1400, "height": 720})
    width = plotted(page, "clientWidth")
    assert width > box["width"] + 10
    expect(page.locator("#viewer canvas").first).to_have_js_property("clientWidth", width)
    assert eye(page) == turned  # resizing keeps the view

    alone = downloaded(page, page.get_by_role("button", name="Download model").click)
    assert trimesh.load(alone, "glb").extents == pytest.approx(second["dimensions"], abs=1e-4)
    page.get_by_role("button", name="Add to scene").click()
    settle(page)
    assert eye(page) == turned  # drawing again keeps the view
    corners = {
        "source_position": place(page, (435, 125)),
        "target_position": place(page, (515, 192)),
    }
    prompt, answer = asked(page, lambda: picker.drag_to(picker, **corners))
    assert np.allclose(prompt["box"], (217, 62, 257, 96), atol=1)
    page.get_by_role("button", name="Add to scene").click()
    page.get_by_label("With the scan’s points").check()
    scene = downloaded(page, page.get_by_role("button", name="Download scene").click)
    names = {f"1 {second['model']}", f"2 {answer['matches'][0]['model']}", "scan"}
    assert set(trimesh.load(scene, "glb").graph.nodes_geometry) == names
    assert fits_the_window(page) and not page.locator("img[src=x]").count()


def test_the_keyboard_alone_furnishes_a_scene(visit):
    page = visit()

    def press_on(selector, key):
        for _ in range(30):
            if page.locator(f"{selector}:focus").count():
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {selector}")

    press_on("button:text('living room')", "Enter")
    settle(page)
    for _ in range(7):
        press_on("#picker", "ArrowLeft")
    prompt, _ = asked(page, lambda: page.keyboard.press("Enter"))
    assert prompt["clicks"] == [[208, 240]]
    page.keyboard.press("Shift+ArrowUp")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    prompt, answer = asked(page, lambda: page.keyboard.press("Alt+Enter"))
    assert (prompt["clicks"], prompt["excluded"]) == ([[208, 240]], [[288, 239]])
    press_on(".match input", "ArrowRight")
    press_on("#add", "Enter")
    settle(page)
    before = eye(page)["z"]
    press_on("#viewer", "ArrowUp")
    assert eye(page)["z"] > before
    listing = downloaded(page, lambda: press_on("#download-placements", "Enter"))
    [placed] = json.loads(listing.read_text())
    assert placed["transform"] == answer["matches"][1]["transform"]
    page.keyboard.press("Shift+Tab")
    press_on("#placed button", "Enter")
    expect(page.get_by_text("Nothing added yet")).to_be_visible()


def test_loading_and_error_states_on_a_phone(visit):
    page = visit(390, 844, has_touch=True)
    alert, picker = page.get_by_role("alert"), page.locator("#picker")

    def offer(content):
        file = {"name": f"{MARKUP}.png", "mimeType": "image/png", "buffer": content}
        page.locator("#files").set_input_files(file)

    offer(b"words")
    expect(alert).to_contain_text("which camera took it?")
    page.locator("#camera").select_option("nyu")
    expect(alert).to_contain_text(f"{MARKUP}.png: is no PNG")
    offer(png(millimetres()))
    expect(picker).to_be_visible()
    expect(alert).to_be_hidden()
    picker.tap(position=place(page, FLOOR))
    expect(alert).to_contain_text("is on the floor")

    held = []
    page.route("**/query", lambda route: held.append(route))
    for pixel in SOFA, MONITOR:
        with page.expect_request("**/query"):
            picker.tap(position=place(page, pixel))
    expect(page.locator("#results[aria-busy=true]")).to_contain_text("Searching")
    for route in held[1], held[0]:  # an answer that comes late is dropped
        asked(page, route.continue_)
    assert is_tinted(page, (460, 145)) and not is_tinted(page, (120, 250))
    assert fits_the_window(page)

    page.route("**/query", lambda route: route.abort())
    picker.tap(position=place(page, SOFA))
    expect(alert).to_contain_text("The server does not answer")
    expect(page.locator(".match")).to_have_count(3)
