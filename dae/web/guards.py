"""What keeps other sites out, and turns bad input into a message.

Any page in the user's browser can send requests to loopback. Its Origin header gives it away, or,
if its name was pointed at loopback, its Host header does.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse

from dae.support.errors import advised

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 64 << 20
MAX_JSON_BYTES = 1 << 20
MAX_SCAN_BYTES, MAX_SCAN_FILES = 1 << 30, 20_000
HEADERS = {
    # Plotly writes its own style sheet into the page.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # another index or release may be served at this address next
}
# What the page adds to the library's errors and warnings, by what they are about.
ADVICE = {
    "camera": "Choose a “Camera”, or drop its camera.json, Open3D JSON, ROS YAML or 3x3 matrix",
    "intrinsics": "Drop this image's own camera file",
    "depth_scale": "“Depth scale” is the stored units per metre: 1000 for millimetres, "
    "1 for metres, tum (5000), or sunrgbd (rotated bits)",
    "damaged_model": "Index its meshes again to mend it",
    "cloud_units": "Choose its “Unit”",
    "finding": "Click each object, or serve a run that `dae train` has newly made",
}


class Forgotten(LookupError):
    """A scan that the server does not hold. The client may send it again."""

    about = "forgotten"


def add_guards(app: FastAPI) -> None:
    """Check Host and Origin, and answer bad input with `{"detail": message, "about": cause}`."""
    app.middleware("http")(_same_origin)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    app.exception_handler(RequestValidationError)(_malformed)
    for kind, status in (Forgotten, 404), (ValueError, 400), (OSError, 500):
        app.add_exception_handler(kind, partial(_failed, status))


async def _same_origin(
    request: Request, proceed: Callable[[Request], Awaitable[Response]]
) -> Response:
    own = f"http://{request.headers['host']}"
    if request.headers.get("origin", own) != own:
        return _refusal(403, "requests from other sites are refused")
    response = await proceed(request)
    response.headers.update(HEADERS)
    return response


def _malformed(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return _refusal(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")


def _failed(status: int, _: Request, error: Exception) -> Response:
    return _refusal(status, advised(error, ADVICE), getattr(error, "about", ""))


def _refusal(status: int, message: str, about: str = "") -> Response:
    return JSONResponse({"detail": message, "about": about}, status)
