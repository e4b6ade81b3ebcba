"""The page in headless browsers, apart from its 3-D view."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from playwright.sync_api import Locator, expect

from render.camera import NYU
from tests.serving import (
    FLOOR,
    MONITOR,
    SOFA,
    SOFA_PLACE,
    TABLE,
    camera_json,
    millimetres,
    one_sofa,
    png,
    serving,
    walk_files,
)
from tests.web.pages import LONG, MARKUP, SHOP, Visit

DEPTH = png(millimetres())
PHOTO = png(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
WIDE = replace(NYU, fx=NYU.fx / 1.3, fy=NYU.fy / 1.3)
SOFAS, TABLE_NAME, MONITOR_NAME = set(list(SHOP)[:2]), f"{LONG}_1.stl", f"{MARKUP}.stl"
ARM = 120, 250  # of the sofa


def test_from_a_dropped_frame_to_a_downloaded_scene(visit):
    tab = visit()
    expect(tab["#add"]).to_be_disabled()
    small = millimetres()[::2, ::2]
    mask = png((small > 3000).astype(np.uint16))
    tab.drop(
        {f"{MARKUP}.png": png(small), "camera.json": camera_json(), "a.png": mask, "b.png": PHOTO}
    )
    tab.says("#frame-name", f"{MARKUP}.png")
    tab.says("#warnings", f"{MARKUP}.png: the intrinsics are for")
    frame = tab["#picker"].bounding_box()
    assert tab["#notices"].bounding_box()["y"] >= frame["y"] + frame["height"]
    tab.press("Close the warnings")
    assert tab["#warnings"].is_hidden() and tab["#picker"].bounding_box() == frame

    tab.click(SOFA)
    assert tab.tint(ARM) == "selected" and not tab.tint(FLOOR)
    tab.says("#classes li >> nth=0", "sofa")
    names = tab[".match .name"]
    assert set(names.all_text_contents()) == set(SHOP)
    assert names.evaluate_all("all => all.every((name) => name.scrollWidth <= name.clientWidth)")
    expect(tab[".match img"].last).to_have_js_property("naturalWidth", 160)
    tab[".match:has-text('panton')"].click()
    name, alone = tab.settle().download("Download model")
    assert name == "sofa_panton_model.stl.glb"

    tab.press("Add to scene").box((435, 125), (515, 192)).press("Add to scene")
    sofa, monitor = tab.placements()
    assert trimesh.load(io.BytesIO(alone), "glb").extents == pytest.approx(
        sofa["dimensions"], abs=1e-4
    )
    assert (sofa["columns"], monitor["columns"]) == ({"colour": "blue"}, {"colour": MARKUP})
    assert tab.facts[1:] == [f"{monitor['confidence']:.0%}", MARKUP]
    assert tab.width == pytest.approx(monitor["dimensions"][0], abs=0.005)
    tab["#with-points"].check()
    scene = trimesh.load(io.BytesIO(tab.download("Download scene")[1]), "glb")
    nodes = set(scene.graph.nodes_geometry)
    assert nodes == {"1 sofa/panton/model.stl", f"2 {MONITOR_NAME}", "scan"}
    assert tab.fits_the_window() and not tab["img[src=x]"].count()


def test_an_object_is_swapped_removed_and_brought_back(visit):
    tab = visit().press("living room").add(SOFA, TABLE)
    first, _ = before = tab.names
    [other] = SOFAS - {first}
    assert (tab.tint(ARM), tab["#status"].text_content()) == ("placed", f"Added {TABLE_NAME}.")
    tab.click(ARM)[f".match:has-text('{other}')"].click()
    tab.settle().press("Swap in scene").says("#status", f"Swapped in {other}")
    assert tab.names == [each["model"] for each in tab.placements()] == [other, TABLE_NAME]
    tab.click(MONITOR).box((60, 160), (345, 310)).press("Swap in scene")  # the sofa, cut anew
    assert len(tab.names) == 2
    for _ in range(4):
        tab.press("Undo")
    assert tab.names == before

    tab[".remove"].first.dblclick(delay=60)
    tab.settle().says("#status", f"Removed {first}")
    assert tab.names == [TABLE_NAME]
    tab.page.keyboard.press("Control+z")
    assert tab.settle().names == before and tab.press("Redo").names == [TABLE_NAME]


def test_everything_is_found_and_then_filtered_and_corrected(visit):
    tab = visit().press("living room").add(TABLE).press("Find everything")
    found = tab.names
    assert found[0] == TABLE_NAME and tab.tint(ARM) == "placed"
    assert tab.press("Find everything").names == found
    tab.says("#status", "Found 0 more objects")

    tab[".select:has-text('sofa/')"].first.click()
    assert tab.settle().tint(ARM) == "selected" and tab[".match"].count() == len(SHOP)
    placed = tab[".select[aria-pressed=true] .name"].text_content()
    [other] = SOFAS - {placed}
    tab.choose("#column", "colour")
    for colour in "green", SHOP[other][1]:
        assert tab.type("#value", colour, "Enter")["#error"].is_visible() == (colour == "green")
    meeting = {name for name, (_, own) in SHOP.items() if own == colour}
    assert set(tab[".match .name"].all_text_contents()) == meeting | {placed}
    assert tab.press(f"colour: {colour} ×")[".match"].count() == len(SHOP)

    tab.click((ARM[0], ARM[1] + 12), "Alt")
    assert tab.tint((ARM[0] + 3, ARM[1] + 25)) != "selected" == tab.tint((280, 215))
    assert len(tab.press("Swap in scene").names) == len(found)
    assert tab.press("Undo").press("Undo").press("Undo").names == [TABLE_NAME]


def test_what_is_done_during_a_search_waits_its_turn(visit):
    tab = visit().press("living room").add(SOFA)
    [sofa] = tab.names
    tab.hold("/query")
    for pixel in TABLE, MONITOR:
        tab["#picker"].click(position=tab.place(pixel))
        tab["#add"].click()
    tab.says("#status", "Searching")
    assert tab.names == [sofa] and tab.release().names == [sofa, TABLE_NAME, MONITOR_NAME]

    tab.click(SOFA)[".match"].last.click()
    tab.settle().hold("/query")
    tab["#picker"].click(position=tab.place(FLOOR))
    tab["#add"].click()  # was meant for the floor, which is refused
    tab.release().says("#error", "is on the floor")
    assert tab.names[0] == sofa and tab.press("Close the error")["#error"].is_hidden()


def test_marks_are_taken_back_and_tools_end_with_their_object(visit):
    tab = visit().press("living room").click(SOFA).use("add").click(MONITOR)
    screen = 460, 140
    assert tab.tint(screen) == "selected"
    tab.use("exclude").click(MONITOR)
    assert not tab.tint(screen) and tab["#error"].is_hidden()
    assert tab.press("Undo").tint(screen) == "selected"
    expect(tab.press("Add to scene")["[value=pick]"]).to_be_checked()
    expect(tab.use("add").press("bedroom")["[value=pick]"]).to_be_checked()
    tab.use("box")["#picker"].dblclick(position=tab.place(SOFA))
    tab.settle().says("#error", "too small")
    assert not tab[".match"].count()


def test_a_scene_outlives_its_tab(visit, shop, monkeypatch):
    tab = visit().drop({"room.png": DEPTH, "camera.json": camera_json()}).add(SOFA, TABLE)
    before = tab.placements()
    monkeypatch.setattr("dae.web.store.MOST_PLACES", 1)
    tab.press("bedroom").page.reload()  # the server has forgotten the frame
    assert not tab.settle().names
    tab["#rooms"].select_option(label="room.png, camera.json (2)")
    assert tab.settle().placements() == before
    tab.page.goto("about:blank")
    tab.page.go_back()
    expect(tab["#placed li"]).to_have_count(2)

    second = Visit(tab.page.context, tab.address).add(MONITOR)
    expect(tab["#placed li"]).to_have_count(3)
    tab.page.close()
    third = Visit(tab.page.context, tab.address)
    assert third.names == second.names and third.press("Empty").names == []
    expect(second["#placed li"]).to_have_count(0)
    assert Visit(tab.page.context, tab.address)["#picker"].is_hidden()
    assert not second.faults + third.faults


def test_a_page_that_cannot_store_its_scene_asks_before_leaving(visit):
    tab = visit().press("living room")
    asks = "() => !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    tab.add(SOFA).page.wait_for_function(f"() => !({asks})()")
    tab.page.evaluate("() => { IDBObjectStore.prototype.put = () => { throw new Error() } }")
    tab.add(TABLE).says("#warnings", "cannot store this scene")
    assert tab.page.evaluate(asks)


def test_the_settings_that_are_shown_are_those_in_use(visit):
    tab = visit().drop({"photo.png": PHOTO})
    tab.says("#error", "photo.png: is not a depth image")
    tab.drop({"room.png": DEPTH}).says("#question", "room.png: which camera took it?")
    width = tab.choose("#camera", "nyu").click(SOFA).width
    tab.drop({"photo.png": PHOTO}).says("#error", "is not a depth image")
    assert tab.drop({"wide.json": camera_json(WIDE)}).click(SOFA).width > 1.15 * width
    tab.says("#camera", "wide.json")

    tab.press("Add to scene").page.once("dialog", lambda dialog: dialog.dismiss())
    assert tab.choose("#camera", "nyu")["#camera"].input_value() == "file" and tab.names
    tab.page.once("dialog", lambda dialog: dialog.accept())
    assert not tab.choose("#camera", "nyu").names and tab["#rooms"].is_visible()

    tab.choose("#camera", "realsense").type("#scale", "m", "Enter").says("#question", "implausible")
    assert tab["#picker"].is_hidden() and not tab.press("Cancel")["#scale"].input_value()

    tab.type("#scale", "tum")
    assert tab.click(SOFA).width < 0.7 * width  # the click that leaves the field counts
    tab.type("#scale", "5001")
    tab.drop({"next.png": DEPTH, "camera.json": camera_json()})
    assert tab.click(SOFA).width == width and not tab["#scale"].input_value()


def test_a_camera_file_may_change_on_disk(visit, tmp_path):
    depth, camera = tmp_path / "room.png", tmp_path / "camera.json"
    depth.write_bytes(DEPTH)
    camera.write_bytes(camera_json())
    tab = visit()

    def width_with(*files):
        tab["#files"].set_input_files(files)
        return tab.settle().click(SOFA).width

    width = width_with(depth, camera)
    camera.write_bytes(camera_json(WIDE))
    assert width_with(depth) == width
    tab.says("#warnings", "camera.json serves, as it was when opened")
    assert width_with(depth, camera) > 1.15 * width


def test_a_walk_and_a_cloud_are_furnished(visit, index, tmp_path):
    room = one_sofa(index)
    for name, content in (walk_files(room) | {"color/0.png": PHOTO}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    tab = visit()
    if tab.is_chromium:  # only there can Playwright drop a real folder
        drag = {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1}
        session = tab.page.context.new_cdp_session(tab.page)
        for step in "dragEnter", "dragOver", "drop":
            session.send("Input.dispatchDragEvent", {"type": step, "x": 99, "y": 300, "data": drag})
    else:
        tab.drop(walk_files(room))
    tab.says("#frame-number", "Frame 1 of 3")
    tab.press("Find everything")["#frame"].fill("2")
    tab.settle().says("#frame-number", "Frame 3 of 3")
    assert tab.tint((320, 240)) == "placed" and tab.click((320, 240))[".match"].count() == len(SHOP)
    [sofa] = tab.placements()
    middle = np.array(sofa["transform"]) @ (500, 500, 500, 1)  # the model's origin in its file
    assert sofa["model"] in SOFAS and np.allclose(middle[:3], SOFA_PLACE, atol=0.2)

    tab.drop({"room.stl": room.apply_scale(1000).export(file_type="stl")})
    tab.says("#question", "Choose its “Unit”")
    tab.choose("#units", "mm").says("#frame-name", "room.stl")
    assert tab["#camera"].is_hidden()


def test_the_keyboard_alone_furnishes_a_scene(visit):
    tab = visit()
    keyboard = tab.page.keyboard

    def press_on(selector, key, step="Tab"):
        for _ in range(40):
            if tab[f"{selector}:focus"].count():
                keyboard.press(key)
                return tab.settle()
            keyboard.press(step)
        pytest.fail(f"{step} never reaches {selector}")

    press_on("button:text('living room')", "Enter")
    for key in ["ArrowLeft"] * 7 + ["Enter"]:
        press_on("#picker", key)
    assert tab.tint(ARM) == "selected"
    press_on(".match input", "ArrowRight")
    press_on("#add", "Enter")
    _, listing = tab.download(lambda: press_on("#download-placements", "Enter"))
    [placed] = json.loads(listing)
    assert placed["model"] == tab[".match .name"].nth(1).text_content()
    press_on(".remove", "Enter", "Shift+Tab").says("#scene-empty", "Nothing added yet")


def test_a_phone_works_by_touch_and_goes_on_after_a_restart(visit, shop):
    with serving(shop) as address:
        tab = visit(390, 844, address, has_touch=True)
        tap = Locator.tap if tab.is_chromium else Locator.click  # Playwright cannot tap in Firefox
        tab.drop({"room.png": DEPTH, "camera.json": camera_json()})
        tap(tab["#picker"], position=tab.place(MONITOR))
        tap(tab.settle()["#add"])
        assert tab.settle().names == [MONITOR_NAME] and tab.fits_the_window()
    tap(tab["#picker"], position=tab.place(SOFA))
    tab.says("#error", "The server does not answer")
    with serving(shop, int(address.rpartition(":")[2])):
        tap(tab["#picker"], position=tab.place(TABLE))
        assert tab.settle().press("Add to scene").names == [MONITOR_NAME, TABLE_NAME]
