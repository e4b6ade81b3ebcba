"""The objects in a frame, found with no prompt."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dae.data.scan import Frame, Scan
from dae.data.survey import Survey
from dae.segment.finder import Finder, every_cut, mask_of, overlaps, scans_of
from dae.segment.graph import Graph
from render.camera import transform

FAINT = 0.01  # cuts of less chance are not worth a thought
RIVALS = 0.2  # the IoU above which two cuts are taken for one object
TAKEN = 0.4  # the share of a cut that better ones may have claimed
SEALED = 0.03  # an outline that conducts this much a cell halves the chance of standing free


@dataclass(frozen=True, eq=False)
class Thing:
    """One object: its `scans` by the number of their frame, the best view first.

    `chance` is that of a whole object of the class `label`, where "" is any other kind.
    """

    scans: dict[int, Scan]
    chance: float = 1.0
    label: str = ""

    @property
    def scan(self) -> Scan:
        """The best view."""
        return next(iter(self.scans.values()))

    def points(self, survey: Survey) -> np.ndarray:
        """A sample (N, 3) of its points, in its survey's room."""
        in_room = survey.to_room @ survey.poses
        return np.vstack([transform(in_room[i], s.solid.points) for i, s in self.scans.items()])


class Sightings(NamedTuple):
    """K different objects of one frame: their patches (K, P), and `Finder.chances` (K, C + 1)."""

    patches: np.ndarray
    chances: np.ndarray


def find_in_frame(frame: Frame, finder: Finder) -> list[Thing]:
    """All that may be an object, likeliest first, however unlikely."""
    return [
        Thing({0: frame.scan(mask_of(cut, frame.patches.labels))}, *likeliest(chances, finder))
        for cut, chances in zip(*sightings(frame, finder), strict=True)
    ]


def likeliest(chances: np.ndarray, finder: Finder) -> tuple[float, str]:
    """The largest of chances (C + 1,), and its label."""
    return float(chances.max()), [*finder.classes, ""][chances.argmax()]


def sightings(frame: Frame, finder: Finder) -> Sightings:
    """Judge every cut, and keep the best of those that overlap."""
    none = Sightings(np.zeros((0, 0), bool), np.zeros((0, len(finder.classes) + 1)))
    if not frame.depth.any():
        return none
    graph, (cuts, on_object) = every_cut(frame, finder.ties)
    if not len(cuts):
        return none
    chances = finder.chances(scans_of(frame, cuts)) * on_object[:, None]
    chances[:, -1] = np.maximum(chances[:, -1], _standing_free(graph, cuts))
    kept = distinct(cuts, chances.max(axis=1), frame.patches.pixel_counts())
    return Sightings(cuts[kept], chances[kept])


def distinct(sets: np.ndarray, scores: np.ndarray, sizes: np.ndarray) -> list[int]:
    """Non-maximum suppression among sets (K, P) of parts that have these sizes (P,)."""
    rivals, kept = overlaps(sets, sets, sizes) > RIVALS, list[int]()
    taken = np.zeros(len(sizes), bool)
    for i in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > FAINT)].tolist():
        if not rivals[i, kept].any() and (sets[i] & taken) @ sizes <= TAKEN * (sets[i] @ sizes):
            kept.append(i)
            taken |= sets[i]
    return kept


def _standing_free(graph: Graph, cuts: np.ndarray) -> np.ndarray:
    """A faint chance (K,) for cuts with a closed outline, whatever they look like.

    Labelled scans teach that every unlabelled kind is no object, so this lets a fit decide.
    """
    patches = graph.patches
    severed = cuts[:, patches.pairs[:, 0]] != cuts[:, patches.pairs[:, 1]]
    leaks = severed @ graph.conductances[: len(patches.pairs)] / (severed @ patches.lengths + 1)
    weights = cuts * patches.cells / (cuts @ patches.cells)[:, None]
    bent = 1 - np.linalg.norm(weights @ patches.normals, axis=1) ** 4
    return 10 * FAINT * bent * (1 - weights @ graph.wall) / (1 + leaks / SEALED)
