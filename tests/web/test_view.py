"""The page's 3-D view."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy.ndimage import distance_transform_edt

from render.camera import transform
from tests.serving import SOFA, TABLE

WEBGL = True


@pytest.fixture
def tab(visit):
    tab = visit(has_touch=True)
    if not tab.page.evaluate("() => Boolean(document.createElement('canvas').getContext('webgl'))"):
        pytest.skip("this browser has no WebGL without a display")
    return tab.press("living room")


def plotted(tab, expression):
    return tab.settle()["#viewer > div"].evaluate(f"view => {expression}")


def camera(tab):
    """The eye and the centre from which Plotly really draws, whatever its layout says."""
    used = plotted(tab, "view._fullLayout.scene._scene.getCamera()")
    return np.array([[used[part][axis] for axis in "xyz"] for part in ("eye", "center")])


def distance(tab):
    return np.linalg.norm(np.subtract(*camera(tab)))


def test_models_stand_where_they_are_placed_and_a_click_selects_one(tab, shop):
    tab.add(SOFA, TABLE).press("Reset view")
    sofa, table = tab.placements()
    model = shop.model(table["model"])
    pose = table["scene_transform"] @ np.linalg.inv(model.from_file)
    x, y, z = (np.array(plotted(tab, f"[...view.data.at(-1).{axis}]")) for axis in "xyz")
    assert np.allclose(np.c_[x, z, -y], transform(pose, model.mesh.vertices), atol=1e-3)

    for placed in sofa, table:  # the one that is not selected is green
        pixels = np.asarray(Image.open(io.BytesIO(tab["#viewer"].screenshot())), int)
        inwards = distance_transform_edt(pixels[..., 1] > pixels[..., [0, 2]].max(axis=2) + 15)
        assert inwards.max() > 2  # the model is in view
        y, x = np.unravel_index(inwards.argmax(), inwards.shape)
        tab["#viewer"].click(position={"x": int(x), "y": int(y)})
        tab.settle().says(".select[aria-pressed=true]", placed["model"])


def test_the_camera_follows_the_user_and_nothing_else(tab):
    home, mouse, box = camera(tab), tab.page.mouse, tab["#viewer"].bounding_box()
    facing = camera(tab.click(SOFA))
    mouse.move(box["x"] + 100, box["y"] + 100)  # at once after a drawing
    mouse.down()
    mouse.move(box["x"] + 160, box["y"] + 100)
    mouse.up()
    turned = camera(tab)
    before, after = (np.arctan2(*(eye - centre)[:2]) for eye, centre in (facing, turned))
    assert (after - before) % (2 * np.pi) == pytest.approx(60 * np.pi / box["height"], abs=2e-3)

    tab.page.set_viewport_size({"width": 1400, "height": 720})
    width = plotted(tab, "view.clientWidth")
    assert width > box["width"] + 10
    expect(tab["#viewer canvas"].first).to_have_js_property("clientWidth", width)
    assert np.allclose(camera(tab), turned, atol=1e-6)
    tab.press("Add to scene").click(SOFA)[".match"].last.click()
    assert np.allclose(camera(tab), turned, atol=1e-6)

    tab["#viewer"].press("ArrowUp")
    assert camera(tab)[0, 2] > turned[0, 2]
    assert np.allclose(camera(tab.press("Reset view")), home, atol=1e-6)

    far, box = distance(tab), tab["#viewer"].bounding_box()
    session = tab.page.context.new_cdp_session(tab.page)
    for step, gap in ("touchStart", 40), ("touchMove", 80), ("touchEnd", None):
        sides = [] if gap is None else [-gap, gap]
        fingers = [{"x": box["x"] + 200 + side, "y": box["y"] + 150} for side in sides]
        session.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": fingers})
    assert distance(tab) == pytest.approx(far / 2, rel=1e-3)
