"""The local page and its JSON API, as a thin layer over the Python API. See docs/scenes.md."""

import socket
from importlib.resources import files
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from dae.index import Index
from dae.support.errors import InputError
from dae.web import routes
from dae.web.guards import LOOPBACK, MAX_REQUEST_BYTES, add_guards
from dae.web.store import Frames, LiveIndex

STATIC = Path(__file__).parent / "static"
PLOTLY = str(files("plotly") / "package_data" / "plotly.min.js")


def create_app(index: Index) -> FastAPI:
    """The application, warmed up so that the first click is as fast as any other."""
    app = FastAPI(
        title="depth-dae",
        description="Find and pose CAD models from a depth frame.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # both of FastAPI's documentation pages load from a CDN
        redoc_url=None,
        max_body_size=MAX_REQUEST_BYTES,
    )
    app.state.index, app.state.frames = LiveIndex(index), Frames()
    add_guards(app)
    app.include_router(routes.router)
    app.add_api_route("/plotly.min.js", lambda: FileResponse(PLOTLY), include_in_schema=False)
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    routes.warm_up(index)
    return app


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
