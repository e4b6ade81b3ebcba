"""The page as a user meets it."""

import base64
import json
from functools import partial

import numpy as np
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)> & é#?%20"  # in names and cells
LONG = "a_name_that_goes_on_and_on_and_differs_only_at_its_very_end"
SHOP = {  # each file's model and colour
    "sofa/eames/model.stl": ("sofa/sofa_0002", "red"),
    "sofa/panton/model.stl": ("sofa/sofa_0004", "blue"),
    f"{LONG}_1.stl": ("table/table_0003", "red"),
    f"{MARKUP}.stl": ("monitor/monitor_0001", MARKUP),
}
# Playwright hears of no download in Firefox, so there the file is taken on its way out.
NOTE_DOWNLOAD = """() => {
    window.saved = {};
    URL.createObjectURL = (blob) => ((saved.blob = blob), "");
    HTMLAnchorElement.prototype.click = function () { saved.name = this.download };
}"""


class Visit:
    """One tab. Each step waits until the page has done what it asks."""

    def __init__(self, context, address):
        self.page, self.address, self.faults = context.new_page(), address, []
        page, faults = self.page, self.faults
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security" in said.text and faults.append(said))
        page.on("request", self._note)
        self.is_chromium = context.browser.browser_type.name == "chromium"
        page.goto(address)
        self.settle()

    def _note(self, request):
        if not request.url.removeprefix("blob:").startswith((self.address, "data:")):
            self.faults.append(request)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def settle(self):
        self.page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
        return self

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        return self.settle()

    def use(self, tool):
        self[f"#tools label:has([value={tool}])"].click()
        return self

    def place(self, pixel):
        """Where a pixel of a 640x480 frame is in the canvas's box."""
        box = self["#picker"].bounding_box()
        zoom = min(box["width"] / 640, box["height"] / 480)
        x, y = (np.add(pixel, 0.5) - (320, 240)) * zoom + (box["width"] / 2, box["height"] / 2)
        return {"x": x, "y": y}

    def click(self, pixel, *modifiers):
        self["#picker"].click(position=self.place(pixel), modifiers=modifiers)
        return self.settle()

    def box(self, start, end):
        picker = self["#picker"]
        picker.drag_to(picker, source_position=self.place(start), target_position=self.place(end))
        return self.settle()

    def add(self, *pixels):
        for pixel in pixels:
            self.click(pixel).press("Add to scene")
        return self

    def drop(self, files):
        script = """files => {
            const dataTransfer = new DataTransfer();
            for (const [name, text] of Object.entries(files)) {
                const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt());
                dataTransfer.items.add(new File([bytes], name));
            }
            document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        }"""
        self.page.evaluate(script, {k: base64.b64encode(v).decode() for k, v in files.items()})
        return self.settle()

    def choose(self, selector, option):
        self[selector].select_option(option)
        return self.settle()

    def type(self, selector, text, *keys):
        self[selector].select_text()
        self[selector].press_sequentially(text)
        for key in keys:
            self.page.keyboard.press(key)
        return self.settle()

    def hold(self, route):
        """Keep the page's requests to a route waiting, until `release`."""
        script = """route => {
            const own = window.fetch, gate = new Promise((open) => (window.release = open));
            window.fetch = (url, options) =>
                url.endsWith(route) ? gate.then(() => own(url, options)) : own(url, options);
        }"""
        self.page.evaluate(script, route)

    def release(self):
        self.page.evaluate("() => window.release()")
        return self.settle()

    def tint(self, pixel):
        """Where the frame is blue it is "selected", and where it is green "placed"."""
        script = "(canvas, at) => [...canvas.getContext('2d').getImageData(...at, 1, 1).data]"
        red, green, blue, _ = self["#picker"].evaluate(script, [2 * at for at in pixel])
        return "selected" if blue > 1.5 * red else "placed" if green > 1.15 * blue else None

    def download(self, action):
        """The name and the content of the file that a button, or a function, saves."""
        start = partial(self.press, action) if isinstance(action, str) else action
        if self.is_chromium:
            with self.page.expect_download() as download:
                start()
            return download.value.suggested_filename, download.value.path().read_bytes()
        self.page.evaluate(NOTE_DOWNLOAD)
        start()
        name, content = self.page.evaluate(
            "async () => [saved.name, (await saved.blob.bytes()).toBase64()]"
        )
        return name, base64.b64decode(content)

    def placements(self):
        return json.loads(self.download("Download placements")[1])

    @property
    def names(self):
        """The models in the scene's list."""
        return self["#placed .name"].all_text_contents()

    @property
    def facts(self):
        """The chosen model's size, confidence and cells."""
        return self["#chosen dd"].all_text_contents()

    @property
    def width(self):
        """Of the chosen model, in metres."""
        return float(self.facts[0].split()[0]) / 100

    def says(self, selector, text):
        expect(self[selector]).to_be_visible()
        expect(self[selector]).to_contain_text(text)

    def fits_the_window(self):
        width = self.page.evaluate("() => document.documentElement.scrollWidth")
        return width <= self.page.viewport_size["width"]
