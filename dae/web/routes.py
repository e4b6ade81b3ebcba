"""The API's routes. Each is a plain function, which FastAPI runs on a thread of its pool."""

import base64
import io
import math
import threading
from typing import Annotated, Any

import numpy as np
from cachetools import LRUCache, cached
from fastapi import APIRouter, Depends, Form, HTTPException, Query, Request, Response, UploadFile
from PIL import Image

from dae.data.formats.cameras import PRESETS
from dae.data.frames import read_frame
from dae.data.scan import Frame
from dae.index import Index, Match
from dae.index.search import dimensions
from dae.pictures import shaded_frame
from dae.scene import Y_UP, Scene, describe, model_glb, point_cloud, point_grid
from dae.segment import segment
from dae.support.errors import InputWarning, advised, listening
from dae.web import messages
from dae.web.guards import ADVICE, MAX_JSON_BYTES, MAX_REQUEST_BYTES
from dae.web.store import EXAMPLES, example
from render.camera import transform
from render.mesh import Mesh, Model
from render.sheet import portrait

CLOUD_POINTS = 160 * 120
PICTURE_PIXELS = 1280 * 960
THUMBNAIL_SIDE = 160
FARTHEST = 1e4  # metres: no entry of a sensible pose is larger

router = APIRouter(prefix="/api", max_body_size=MAX_JSON_BYTES)


class Png(Response):
    media_type = "image/png"


class Glb(Response):
    media_type = "model/gltf-binary"


def _index(request: Request) -> Index:
    return request.app.state.index.get()


def _frame(request: Request, frame_id: str) -> Frame:
    if (frame := request.app.state.frames.get(frame_id)) is None:
        raise HTTPException(404, "the server no longer holds this frame; open it again")
    return frame


TheIndex = Annotated[Index, Depends(_index)]
TheFrame = Annotated[Frame, Depends(_frame)]


def _model(index: TheIndex, name: str) -> Model:
    """A name is only ever a key of the catalogue, and never a path."""
    if name not in index.places:
        raise HTTPException(404, f"the catalogue has no model {name!r}")
    return index.model(name)


def _scene(index: TheIndex, frame: TheFrame, furnishing: messages.Furnishing) -> Scene:
    matches = {}
    for number, choice in enumerate(furnishing.matches, 1):
        model, matrix = _model(index, choice.model), np.array(choice.transform)
        with np.errstate(all="ignore"):
            pose = matrix @ np.linalg.inv(model.from_file)
        if not (np.abs(pose) < FARTHEST).all() or matrix[3].tolist() != [0, 0, 0, 1]:
            raise ValueError(f"the transform of {model.name} is no pose in a room")
        sides = dimensions(model.mesh, pose)
        fit = choice.fit_error_cm, choice.poor_fit, choice.confidence, sides, index.row(model.name)
        matches[number] = Match(model.name, model.label, choice.score, matrix, pose, *fit)
    return Scene(index, frame, matches)


TheModel = Annotated[Model, Depends(_model)]
Length = Annotated[float, Query(gt=0, lt=FARTHEST)]
TheScene = Annotated[Scene, Depends(_scene)]


@router.get("/info")
def info(index: TheIndex) -> messages.Info:
    """The catalogue, the examples and the camera presets."""
    return messages.Info(
        name=index.folder.resolve().name,
        method=index.method.name,
        models=len(index),
        examples=list(EXAMPLES),
        cameras=list(PRESETS),
        max_request_bytes=MAX_REQUEST_BYTES,
    )


@router.post("/frames", response_model=messages.OpenFrame, max_body_size=MAX_REQUEST_BYTES)
def upload(
    request: Request,
    depth: UploadFile,
    camera_file: UploadFile | None = None,
    camera: Annotated[str | None, Form(description="a preset, in place of camera_file")] = None,
    depth_scale: Annotated[str | None, Form(description="stored units per metre")] = None,
    up: Annotated[list[float] | None, Form(description="given three times: x, y, z")] = None,
    camera_height: Annotated[float | None, Form(description="in metres")] = None,
) -> dict[str, Any]:
    """Open a depth image."""
    if camera is not None and camera not in PRESETS:  # the readers would take it for a path
        raise ValueError(f"the camera must be an uploaded file or one of {', '.join(PRESETS)}")
    if camera and camera_file:
        raise ValueError("give either a camera preset or a camera file")
    warnings: list[InputWarning] = []
    with listening(warnings.append):
        spec = _in_memory(camera_file) if camera_file else camera
        metres, lens = read_frame(_in_memory(depth), spec, depth_scale)
    if min(metres.shape) < 2:
        raise ValueError(f"{depth.filename}: is a single row or column, not a frame")
    frame = Frame(metres, lens, None if up is None else np.array(up), camera_height)
    return _opened(request, frame, [advised(warning, ADVICE) for warning in warnings])


@router.post("/examples/{name}", response_model=messages.OpenFrame)
def open_example(request: Request, name: str) -> dict[str, Any]:
    """Open a simulated room."""
    if name not in EXAMPLES:
        raise HTTPException(404, f"the examples are {', '.join(EXAMPLES)}")
    return _opened(request, example(name), [])


@router.get("/frames/{frame_id}/picture.png", response_class=Png)
def picture(frame: TheFrame) -> Response:
    """The frame as a shaded relief. A large one is reduced."""
    grid = point_grid(frame, PICTURE_PIXELS)
    colours = shaded_frame(frame.depth[grid], frame.camera.window(*grid))
    return Png(_png(Image.fromarray(colours.astype(np.uint8))))


@router.get("/frames/{frame_id}/points")
def points(frame: TheFrame) -> messages.Cloud:
    """The frame's point cloud, thinned out."""
    places, greys = point_cloud(frame, CLOUD_POINTS)
    return messages.Cloud(points=places.round(3).ravel().tolist(), greys=greys.tolist())


@router.post("/frames/{frame_id}/query", response_model=messages.Answer)
def query(index: TheIndex, frame: TheFrame, prompt: messages.Prompt) -> dict[str, Any]:
    """Cut an object out, and find and pose its models."""
    mask = segment(frame, prompt.clicks, prompt.excluded, prompt.box, index.method)
    result = index.search(frame.scan(mask), prompt.top)
    grid = point_grid(frame, CLOUD_POINTS)
    return {
        "matches": [describe(frame, match) for match in result.matches],
        "probabilities": result.probabilities,
        "mask": f"data:image/png;base64,{base64.b64encode(_png(Image.fromarray(mask))).decode()}",
        "object_points": np.flatnonzero(mask[grid][frame.depth[grid] > 0]).tolist(),
    }


@router.post("/frames/{frame_id}/scene.glb", response_class=Glb)
def scene_file(scene: TheScene, furnishing: messages.Furnishing) -> Response:
    """The scene that holds these matches, as `dae scene` writes it."""
    return Glb(scene.glb(furnishing.points))


@router.post("/frames/{frame_id}/scene.json", response_model=list[messages.Placement])
def placements(scene: TheScene) -> list[dict[str, Any]]:
    """That scene's placements."""
    return scene.placements()


@router.get("/model.png", response_class=Png)
def thumbnail(
    model: TheModel, yaw_degrees: Annotated[int, Query(ge=-360, le=360)] = 30
) -> Response:
    """A picture of a model."""
    return Png(_thumbnail(model.mesh, yaw_degrees))


@router.get("/model.json")
def shape(model: TheModel) -> messages.Shape:
    """A model's triangles."""
    vertices = transform(Y_UP, model.mesh.vertices).round(5).ravel()
    return messages.Shape(vertices=vertices.tolist(), faces=model.mesh.faces.ravel().tolist())


@router.get("/model.glb", response_class=Glb)
def model_file(
    index: TheIndex,
    model: TheModel,
    size: Length = 1.0,
    x: Length = 1.0,
    y: Length = 1.0,
    z: Length = 1.0,
) -> Response:
    """A model with a diagonal of `size` metres, and then stretched by `x`, `y` and `z`."""
    return Glb(model_glb(index, model.name, (size * x, size * y, size * z)))


def warm_up(index: Index) -> None:
    """Load or compile every kernel that a click needs, and read the likeliest models' shapes."""
    frame = example(EXAMPLES[0])
    picture(frame)
    query(index, frame, messages.Prompt(box=(200, 150, 600, 450)))
    _thumbnail(index.model(index.names[0]).mesh, 0)


def _opened(request: Request, frame: Frame, warnings: list[str]) -> dict[str, Any]:
    return {
        "id": request.app.state.frames.add(frame),
        "width": frame.camera.width,
        "height": frame.camera.height,
        "up": frame.ground.up.tolist(),
        "camera_height": frame.ground.height,
        "warnings": warnings,
    }


def _in_memory(upload: UploadFile) -> io.BytesIO:
    """An upload's content, under the name by which messages should call it."""
    file = io.BytesIO(upload.file.read())
    file.name = upload.filename or "the upload"
    return file


@cached(LRUCache(1024), key=lambda mesh, yaw: (mesh.digest, yaw), lock=threading.Lock())
def _thumbnail(mesh: Mesh, yaw_degrees: int) -> bytes:
    return _png(portrait(mesh, math.radians(yaw_degrees), THUMBNAIL_SIDE))


def _png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=1)
    return content.getvalue()
