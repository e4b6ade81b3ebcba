"""What several routes take from a request, and the kinds of file that they give."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response

from dae.index import Index
from dae.web.guards import Forgotten
from dae.web.store import Place
from render.mesh import Model

FARTHEST = 1e4  # metres: no entry of a sensible pose in a scene is larger


class Png(Response):
    media_type = "image/png"


class Glb(Response):
    media_type = "model/gltf-binary"


def _index(request: Request) -> Index:
    return request.app.state.index.get()


def _place(request: Request, frame_id: str) -> Place:
    if (place := request.app.state.places.get(frame_id)) is None:
        raise Forgotten("the server no longer holds this scan; open it again")
    return place


TheIndex = Annotated[Index, Depends(_index)]
ThePlace = Annotated[Place, Depends(_place)]


def named_model(index: TheIndex, name: str) -> Model:
    """A name is only ever a key of the catalogue, and never a path."""
    if name not in index.places:
        raise HTTPException(404, f"the catalogue has no model {name!r}")
    return index.model(name)


TheModel = Annotated[Model, Depends(named_model)]
