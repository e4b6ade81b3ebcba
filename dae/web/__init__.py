"""The local page and its JSON API, as a thin layer over the Python API. See docs/page.md."""

import socket
from importlib.resources import files
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse

from dae.index import Index
from dae.support.errors import InputError
from dae.web import routes
from dae.web.guards import LOOPBACK, MAX_JSON_BYTES, add_guards
from dae.web.store import LiveIndex, Places

STATIC = Path(__file__).parent / "static"
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
# Python's `mimetypes` follows Windows' registry, where .js may be text/plain.
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def create_app(index: Index) -> FastAPI:
    """The application, warmed up so that the first click is as fast as any other."""
    app = FastAPI(
        title="depth-dae",
        description="Find and pose CAD models from a depth frame.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # both of FastAPI's documentation pages load from a CDN
        redoc_url=None,
        max_body_size=MAX_JSON_BYTES,
    )
    app.state.index, app.state.places = LiveIndex(index), Places()
    add_guards(app)
    app.include_router(routes.router)
    _add_file(app, "/", STATIC / "index.html")
    for file in PLOTLY, *STATIC.iterdir():
        if file.suffix in CONTENT_TYPES:
            _add_file(app, f"/{file.name}", file)
    routes.warm_up(index)
    return app


def _add_file(app: FastAPI, path: str, file: Path) -> None:
    app.add_route(path, lambda _: FileResponse(file, media_type=CONTENT_TYPES[file.suffix]))


def listen(port: int) -> socket.socket:
    """A socket on loopback. Port 0 takes a free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on port {port} ({error})", "port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or answers wait 40 ms
    return listener


def make_server(app: FastAPI) -> uvicorn.Server:
    """A quiet server, to be `run` on a list of sockets."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", proxy_headers=False, ws="none"))
