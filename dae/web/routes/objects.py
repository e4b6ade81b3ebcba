"""The routes that find a scan's objects and their models, and make a scene of them."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Response

from dae.index import Index, Match
from dae.index.search import dimensions
from dae.scene import Scene, describe, furnish, matches_for, to_scene
from dae.segment.things import Thing
from dae.web import messages
from dae.web.masks import decoded, encoded, prompted_mask
from dae.web.routes.shared import FARTHEST, Glb, TheIndex, ThePlace, named_model
from dae.web.store import Place

router = APIRouter(prefix="/frames/{frame_id}")


def _scene(index: TheIndex, place: ThePlace, furnishing: messages.Furnishing) -> Scene:
    matches = {}
    for number, choice in enumerate(furnishing.matches, 1):
        model, matrix = named_model(index, choice.model), np.array(choice.transform)
        with np.errstate(all="ignore"):
            pose = matrix @ np.linalg.inv(model.from_file)
            is_near = (np.abs(to_scene(place.survey) @ pose) < FARTHEST).all()
        if not is_near or matrix[3].tolist() != [0, 0, 0, 1]:
            raise ValueError(f"the transform of {model.name} is no pose in a room")
        sides = dimensions(model.mesh, pose)
        fit = choice.fit_error_cm, choice.poor_fit, choice.confidence, sides, index.row(model.name)
        matches[number] = Match(model.name, model.label, choice.score, matrix, pose, *fit)
    return Scene(index, place.survey, matches)


TheScene = Annotated[Scene, Depends(_scene)]


@router.post("/query", response_model=messages.Answer)
def query(index: TheIndex, place: ThePlace, prompt: messages.Prompt) -> dict[str, Any]:
    """Cut an object out, and find and pose its models."""
    frame = place.frame(prompt.view)
    thing = Thing({prompt.view: frame.scan(prompted_mask(frame, prompt, index.method))})
    found = _searched(index, place, thing, prompt)
    return found | {"mask": found["masks"][0]["mask"]}


@router.post("/objects", response_model=list[messages.Found])
def find_objects(index: TheIndex, place: ThePlace, wanted: messages.Filter) -> list[dict[str, Any]]:
    """Find everything, each with its best model. What no model explains comes last, with none."""
    scene = furnish(index.where(wanted.where), place.survey)
    explained = [_found(place, scene.things[n], [match]) for n, match in scene.matches.items()]
    return explained + [_found(place, thing, []) for thing in scene.unexplained]


@router.post("/matches", response_model=messages.Found)
def find_matches(index: TheIndex, place: ThePlace, outline: messages.Outline) -> dict[str, Any]:
    """Find and pose models for an object that is already cut out."""
    scans = {}
    for sighting in {each.view: each for each in outline.masks}.values():
        frame = place.frame(sighting.view)
        scans[sighting.view] = frame.scan(decoded(sighting.mask, frame))
    return _searched(index, place, Thing(scans), outline)


@router.post("/scene.glb", response_class=Glb)
def scene_file(scene: TheScene, furnishing: messages.Furnishing) -> Response:
    """The scene that holds these matches, as `dae scene` writes it."""
    return Glb(scene.glb(furnishing.points))


@router.post("/scene.json", response_model=list[messages.Placement])
def placements(scene: TheScene) -> list[dict[str, Any]]:
    """That scene's placements."""
    return scene.placements()


def _searched(index: Index, place: Place, thing: Thing, search: messages.Search) -> dict[str, Any]:
    result = matches_for(index.where(search.where), place.survey, thing, search.top)
    return _found(place, thing, result.matches) | {"probabilities": result.probabilities}


def _found(place: Place, thing: Thing, matches: Sequence[Match]) -> dict[str, Any]:
    return {
        "matches": [describe(place.survey, match) for match in matches],
        "probabilities": {},
        "masks": [{"view": view, "mask": encoded(scan.mask)} for view, scan in thing.scans.items()],
        "object_points": place.points_on(thing),
    }
