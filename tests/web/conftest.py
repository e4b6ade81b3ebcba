import shutil
from unittest.mock import patch

import httpx
import pytest
import trimesh
from playwright.sync_api import Error, expect, sync_playwright

from dae.index import Index
from dae.index.update import update_index
from tests.serving import serving
from tests.web.pages import SHOP, Visit

TIMEOUT = 30_000  # milliseconds
expect.set_options(timeout=TIMEOUT)


@pytest.fixture(scope="session")
def index(builtin_run):
    return Index.open(builtin_run)


@pytest.fixture(scope="module")
def client(index):
    with (
        serving(index) as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def shop(index, builtin_run, tmp_path_factory):
    """A small catalogue with awkward names and a table."""
    folder = tmp_path_factory.mktemp("shop")
    for name, (model, _) in SHOP.items():
        mesh, path = index.model(model).mesh, folder / "meshes" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        trimesh.Trimesh(2000 * mesh.vertices + 500, mesh.faces).export(str(path))
    rows = [f"{name},{model.split('/')[0]},{colour}" for name, (model, colour) in SHOP.items()]
    (table := folder / "table.csv").write_text("\n".join(["file,class,colour", *rows]), "utf-8")
    update_index(builtin_run, folder / "meshes", folder / "index", up="z", table=table)
    return Index.open(folder / "index")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    """WebGL runs in software here, so it is off unless a module says WEBGL = True."""
    has_webgl = getattr(request.module, "WEBGL", False)
    names = {"chromium": ["chromium"], "firefox": ["firefox-esr", "firefox"]}[request.param]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"there is no `{request.param}` on PATH")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            options = [] if has_webgl else ["--disable-3d-apis"]
            yield playwright.chromium.launch(executable_path=path, args=options)
            return
        # Playwright loses track of a page that Firefox keeps alive for its Back button.
        prefs = {"webgl.disabled": not has_webgl, "browser.sessionhistory.max_total_viewers": 0}
        firefox = playwright.firefox.launch(
            executable_path=path, channel="moz-firefox", firefox_user_prefs=prefs
        )
        try:
            firefox.new_context().close()
        except Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip("this Playwright needs a newer Firefox; see docs/page.md")
        yield firefox


@pytest.fixture(scope="module")
def address(shop):
    with patch("dae.web.store.CLOUD_POINTS", 2000), serving(shop) as address:
        yield address


@pytest.fixture
def visit(browser, address):
    """Opens the page. Afterwards, it must have raised no error and asked no other server."""
    visits = []

    def visit(width=1280, height=720, address=address, **options):
        context = browser.new_context(viewport={"width": width, "height": height}, **options)
        context.set_default_timeout(TIMEOUT)
        visits.append(Visit(context, address))
        return visits[-1]

    yield visit
    for each in visits:
        each.page.context.close()
    assert not [fault for each in visits for fault in each.faults]
