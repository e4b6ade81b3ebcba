"""The routes about the catalogue and its models."""

import hashlib
import math
import threading
from typing import Annotated

from cachetools import LRUCache, cached
from fastapi import APIRouter, Query, Response

from dae.data.formats.cameras import PRESETS
from dae.scene import MOST_OBJECTS, Y_UP, model_glb
from dae.web import messages
from dae.web.guards import MAX_REQUEST_BYTES, MAX_SCAN_BYTES, MAX_SCAN_FILES
from dae.web.masks import png
from dae.web.routes.shared import FARTHEST, Glb, Png, TheIndex, TheModel
from dae.web.store import EXAMPLES
from render.camera import transform
from render.mesh import Mesh
from render.sheet import portrait

THUMBNAIL_SIDE = 160
VALUES_LISTED = 1000  # of each column

Length = Annotated[float, Query(gt=0, lt=FARTHEST)]

router = APIRouter()


@router.get("/info")
def info(index: TheIndex) -> messages.Info:
    """The catalogue, the examples and the camera presets."""
    return messages.Info(
        id=hashlib.sha256(bytes(index.folder.resolve())).hexdigest()[:32],
        name=index.folder.resolve().name,
        method=index.method.name,
        models=len(index),
        examples=list(EXAMPLES),
        cameras=list(PRESETS),
        max_request_bytes=MAX_REQUEST_BYTES,
        max_scan_bytes=MAX_SCAN_BYTES,
        max_scan_files=MAX_SCAN_FILES,
        max_objects=MOST_OBJECTS,
    )


@router.get("/columns")
def columns(index: TheIndex) -> dict[str, list[str]]:
    """The columns that `where` takes, each with its first values."""
    return {name: values[:VALUES_LISTED] for name, values in index.columns.items()}


@router.post("/filter", status_code=204)
def check_filter(index: TheIndex, wanted: messages.Filter) -> None:
    """Refuse conditions that no model meets."""
    index.where(wanted.where)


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


@cached(LRUCache(1024), key=lambda mesh, yaw: (mesh.digest, yaw), lock=threading.Lock())
def _thumbnail(mesh: Mesh, yaw_degrees: int) -> bytes:
    return png(portrait(mesh, math.radians(yaw_degrees), THUMBNAIL_SIDE))
