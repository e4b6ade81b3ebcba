"""A scene: the chosen matches, as a list of placements and as a GLB file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dae.data.scan import Frame
from dae.data.survey import Survey, survey_of
from dae.index import Index, Match
from dae.scene.coordinates import Y_UP, to_scene
from dae.scene.gltf import scene_glb
from dae.segment.things import Thing
from render.camera import transform


@dataclass(frozen=True, eq=False)
class Scene:
    """What was `seen`, and the match and the thing of each numbered object.

    `unexplained` things are likely objects that no model of the catalogue fits.
    """

    index: Index
    seen: Frame | Survey
    matches: Mapping[int, Match]
    things: Mapping[int, Thing] = field(default_factory=dict)
    unexplained: Sequence[Thing] = ()

    @property
    def survey(self) -> Survey:
        """What was seen, as posed frames."""
        return survey_of(self.seen)

    def placements(self) -> list[dict[str, Any]]:
        """Each object's `describe`, with its number and the name of its node in the GLB file."""
        return [
            {"object": number, "node": _node_name(number, match)} | describe(self.seen, match)
            for number, match in self.matches.items()
        ]

    def left_out(self) -> list[dict[str, Any]]:
        """Each unexplained thing's `label` and `chance`, and its box's `position` and `sides`."""
        listed = []
        for thing in self.unexplained:
            points = transform(Y_UP, thing.points(self.survey))
            low, high = points.min(axis=0), points.max(axis=0)
            box = {"position": ((low + high) / 2).tolist(), "sides": (high - low).tolist()}
            listed.append({"label": thing.label, "chance": thing.chance} | box)
        return listed

    def glb(self, points: bool = False) -> bytes:
        """The scene as a GLB file, with the scan's points if asked."""
        nodes = {_node_name(number, match): match for number, match in self.matches.items()}
        return scene_glb(self.index, self.survey, nodes, points)


def describe(seen: Frame | Survey, match: Match) -> dict[str, Any]:
    """A match as plain JSON values, with where it stands in the scene."""
    matrix = to_scene(seen)
    pose = matrix @ match.pose
    return match.as_dict() | {
        "scene_transform": (matrix @ match.transform).tolist(),
        "position": pose[:3, 3].tolist(),
        "yaw_degrees": math.degrees(math.atan2(-pose[2, 0], pose[0, 0])),
        "axes": (pose @ Y_UP.T)[:3, :3].T.tolist(),
        "size": math.hypot(*match.dimensions),
    }


def _node_name(number: int, match: Match) -> str:
    return f"{number} {match.model}"
