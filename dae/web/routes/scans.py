"""The routes that open a scan, and show it."""

import io
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Form, HTTPException, Request, Response, UploadFile
from PIL import Image

from dae.data.formats.cameras import PRESETS, CameraSpec
from dae.data.formats.pixels import Source, source_name
from dae.data.frames import read_frame
from dae.data.scan import Frame
from dae.data.survey import Survey
from dae.data.surveys import read_survey
from dae.pictures import shaded_frame
from dae.scene import point_grid
from dae.support.errors import InputWarning, advised, listening
from dae.web import messages
from dae.web.guards import ADVICE, MAX_REQUEST_BYTES, MAX_SCAN_BYTES, MAX_SCAN_FILES
from dae.web.masks import png
from dae.web.routes.shared import Png, ThePlace
from dae.web.store import EXAMPLES, Place, example
from dae.web.uploads import find_camera, find_scan, unpacked
from render.collection import UP_AXES, named_axis

PICTURE_PIXELS = 1280 * 960

Preset = Annotated[str | None, Form(description="a preset, in place of camera_file")]
Scale = Annotated[str | None, Form(description="stored units per metre")]

router = APIRouter()


@router.post("/frames", response_model=messages.OpenFrame, max_body_size=MAX_REQUEST_BYTES)
def upload_frame(
    request: Request,
    depth: UploadFile,
    camera_file: UploadFile | None = None,
    camera: Preset = None,
    depth_scale: Scale = None,
    up: Annotated[list[float] | None, Form(description="given three times: x, y, z")] = None,
    camera_height: Annotated[float | None, Form(description="in metres")] = None,
) -> dict[str, Any]:
    """Open a depth image."""
    file, warnings = _in_memory(depth), list[InputWarning]()
    with listening(warnings.append):
        survey = _read_frame(file, _camera(camera, camera_file), depth_scale, up, camera_height)
    return _opened(request, survey, file.name, "frame", warnings)


@router.post(
    "/scans",
    response_model=messages.OpenFrame,
    max_body_size=MAX_SCAN_BYTES + MAX_REQUEST_BYTES,  # with room for the form around the files
    form_limits={"max_files": MAX_SCAN_FILES + 1},
)
def upload_scan(
    request: Request,
    files: list[UploadFile],
    camera_file: UploadFile | None = None,
    camera: Preset = None,
    depth_scale: Scale = None,
    units: Annotated[str | None, Form(description="a cloud's: m, cm, mm, in or ft")] = None,
    up_axis: Annotated[str | None, Form(description="a cloud's, such as z or -y")] = None,
) -> dict[str, Any]:
    """Open the depth image, cloud, room mesh or walk among files, named by their paths."""
    spec, warnings = _camera(camera, camera_file), list[InputWarning]()
    up = UP_AXES[axis][2] if (axis := named_axis(up_axis)) else None
    with listening(warnings.append), unpacked(files) as (root, paths):
        scan, kind = find_scan(root, paths)
        own = find_camera(scan, paths) if kind != "cloud" and spec is None else None
        if kind == "frame":
            survey = _read_frame(scan, own or spec, depth_scale)
        elif kind == "walk":
            survey = read_survey(scan, own or spec, depth_scale, up=up)
        else:
            survey = read_survey(scan, units=units, up=up)
    name = "walk" if scan == root else scan.name
    return _opened(request, survey, name, kind, warnings, own and own.relative_to(root))


@router.post("/examples/{name}", response_model=messages.OpenFrame)
def open_example(request: Request, name: str) -> dict[str, Any]:
    """Open a simulated room."""
    if name not in EXAMPLES:
        raise HTTPException(404, f"the examples are {', '.join(EXAMPLES)}")
    return _opened(request, Survey.of_frame(example(name)), f"{name} (simulated)", "example", [])


@router.get("/frames/{frame_id}/picture.png", response_class=Png)
def picture(place: ThePlace, view: int = 0) -> Response:
    """A view as a shaded relief. A large one is reduced."""
    frame = place.frame(view)
    grid = point_grid(frame, PICTURE_PIXELS)
    colours = shaded_frame(frame.depth[grid], frame.camera.window(*grid))
    return Png(png(Image.fromarray(colours.astype(np.uint8))))


@router.get("/frames/{frame_id}/points")
def points(place: ThePlace) -> messages.Cloud:
    """The scan's point cloud, thinned out."""
    places, greys = place.cloud
    return messages.Cloud(points=places.round(3).ravel().tolist(), greys=greys.tolist())


def _camera(preset: str | None, file: UploadFile | None) -> CameraSpec | None:
    if preset is not None and preset not in PRESETS:  # the readers would take it for a path
        raise ValueError(f"the camera must be an uploaded file or one of {', '.join(PRESETS)}")
    if preset and file:
        raise ValueError("give either a camera preset or a camera file")
    return _in_memory(file) if file else preset


def _read_frame(
    source: Source,
    camera: CameraSpec | None,
    depth_scale: str | None,
    up: list[float] | None = None,
    height: float | None = None,
) -> Survey:
    metres, lens = read_frame(source, camera, depth_scale)
    if min(metres.shape) < 2:
        raise ValueError(f"{source_name(source)}: is a single row or column, not a frame")
    return Survey.of_frame(Frame(metres, lens, None if up is None else np.array(up), height))


def _opened(
    request: Request,
    survey: Survey,
    name: str,
    kind: str,
    warnings: list[InputWarning],
    camera_file: Path | None = None,
) -> dict[str, Any]:
    place, first = Place(survey), survey.frames[0]
    return {
        "id": request.app.state.places.add(place),
        "name": name,
        "kind": kind,
        "camera_file": camera_file and camera_file.as_posix(),
        "viewpoints": place.cameras[:, :3, 3].tolist(),
        "width": first.camera.width,
        "height": first.camera.height,
        "up": first.ground.up.tolist(),
        "camera_height": first.ground.height,
        "warnings": [advised(warning, ADVICE) for warning in warnings],
    }


def _in_memory(upload: UploadFile) -> io.BytesIO:
    """An upload's content, under the name by which messages should call it."""
    file = io.BytesIO(upload.file.read())
    file.name = upload.filename or "the upload"
    return file
