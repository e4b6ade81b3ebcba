"""Choose a scene as a whole: each object once, no model inside another, and each on its support."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from dae.data.formats.clouds import Cloud
from dae.data.scan import Frame, Scan
from dae.data.survey import Survey, survey_of
from dae.data.surveys import object_surveys
from dae.index import Index, Match, Result
from dae.posing.joint import View
from dae.scene.placed import Scene
from dae.scene.solids import Solid
from dae.segment.fusion import MOST_VIEWS, find_things
from dae.segment.things import Thing
from dae.support.parallel import thread_map
from render.camera import placement, transform

# FOUND, EXPLAINS and EMPTY were compared on validation rooms. The others are judgements.
FOUND = 0.35  # the chance from which a thing of a known class is fitted
STRANGE, STRANGERS = 0.03, 3  # the same for other kinds, and how many of those for each ten frames
EXPLAINS = 0.05  # the largest fit error, as a share of the thing's size...
ROUGH = 0.03  # ...though this many metres are always allowed
STRANGER_FITS = 0.012  # that share for another kind, whose match must not be poor either
PLAUSIBLE = 0.5  # of the likeliest class's probability, for another class to be allowed
RUNNERS_UP = 4  # matches of a thing that may take its place
EMPTY, EMPTY_COST = 0.35, 3.0  # the most of a model in seen-empty space, and that share's price
INSIDE = 0.25  # the most of a model's surface that may lie inside another
PART_OF, NEAR = 0.6, 0.05  # a thing with this share of its points that near a model is part of it
SETTLES = 0.12  # metres by which a model may be moved onto its support


def furnish(
    index: Index,
    seen: Survey | Frame | Scan,
    masks: Mapping[int, np.ndarray] | None = None,
    scale: str | None = None,
) -> Scene:
    """The scene with a model for each object that is found, or for each numbered mask (H, W).

    Masks belong to a single frame, and always get a model. `scale` is `Index.search`'s.
    """
    survey = survey_of(seen)
    if masks is not None and not survey.only_frame:
        raise ValueError("masks name the objects of one frame; in a whole room they are found")
    if masks is None:
        things = dict(enumerate(_worth_fitting(index, survey)))
    else:
        things = {number: Thing({0: survey.frames[0].scan(mask)}) for number, mask in masks.items()}
    results = thread_map(
        lambda t: matches_for(index, survey, t, RUNNERS_UP, scale), things.values()
    )

    matches, solids, unexplained = dict[int, Match](), list[Solid](), []
    for (number, thing), result in zip(things.items(), results, strict=True):
        offered = result.matches
        if masks is None:
            points = thing.points(survey)
            if any(solid.holds(points, NEAR) > PART_OF for solid in solids):
                continue
            offered = _explaining(index, survey, thing, result)
        free = (m for m in offered if _is_free(_solid(index, survey, m), solids))
        if match := next(free, None if masks is None else result.matches[0]):
            matches[number] = match
            solids.append(_solid(index, survey, match))
        elif thing.label:
            unexplained.append(thing)

    settled = _settled(index, survey, matches)
    numbers = {old: new if masks is None else old for new, old in enumerate(matches, 1)}
    chosen = {new: settled[old] for old, new in numbers.items()}
    return Scene(index, survey, chosen, {n: things[old] for old, n in numbers.items()}, unexplained)


def matches_for(
    index: Index, survey: Survey, thing: Thing, top: int = 8, scale: str | None = None
) -> Result:
    """`Index.search` with all of a thing's views. The matches lead to the survey's world."""
    (first, scan), *rest = thing.scans.items()
    to_world = survey.poses[first]
    views = [View(other, np.linalg.inv(survey.poses[i]) @ to_world) for i, other in rest]
    return index.search(scan, top, scale=scale, views=views).moved(to_world)


def search_points(
    index: Index,
    points: Cloud | ArrayLike,
    units: str | None = None,
    up: ArrayLike | None = None,
    top: int = 10,
    scale: str | None = None,
    name: str = "the points",
) -> Result:
    """The `top` models for one object's points (N, 3), posed in their coordinates, in metres.

    Without `up`, the usual ones are tried, and the one with the best fit is taken.
    """

    def attempt(survey: Survey) -> Result:
        scans = {i: f.scan(f.depth > 0) for i, f in enumerate(survey.frames) if f.depth.any()}
        fullest = sorted(scans, key=lambda i: -np.count_nonzero(scans[i].mask))[:MOST_VIEWS]
        thing = Thing({i: scans[i] for i in fullest})
        return matches_for(index, survey, thing, top, scale)

    attempts = map(attempt, object_surveys(points, units, up, name))
    return min(attempts, key=lambda result: result.matches[0].fit_error_cm)


def _worth_fitting(index: Index, survey: Survey) -> list[Thing]:
    things = find_things(survey, index.finder)
    strangers = [t for t in things if not t.label and t.chance >= STRANGE]
    known = [t for t in things if t.label and t.chance >= FOUND]
    return known + strangers[: STRANGERS * (1 + len(survey.frames) // 10)]


def _explaining(index: Index, survey: Survey, thing: Thing, result: Result) -> list[Match]:
    """Those that fit a thing and are of no unlikely class, best first by all the cameras."""
    chances = result.probabilities
    least = PLAUSIBLE * max(chances.values()) if thing.label else np.inf
    matches = [
        m for m in result.matches if m.label == thing.label or chances.get(m.label, np.inf) >= least
    ]
    size = float(np.linalg.norm(np.ptp(thing.points(survey), axis=0)))
    limit = 100 * (max(EXPLAINS * size, ROUGH) if thing.label else STRANGER_FITS * size)
    matches = [match for match in matches if thing.label or not match.poor_fit]
    empty = {m: survey.empty_share(transform(m.pose, index.samples(m.model))) for m in matches}
    kept = [match for match in matches if match.fit_error_cm < limit and empty[match] < EMPTY]
    return sorted(kept, key=lambda match: EMPTY_COST * empty[match] - match.score)


def _solid(index: Index, survey: Survey, match: Match) -> Solid:
    mesh, samples = index.model(match.model).mesh, index.samples(match.model)
    return Solid(mesh, samples, survey.to_room @ match.pose)


def _is_free(solid: Solid, others: list[Solid]) -> bool:
    return all(solid.overlap(other) <= INSIDE for other in others)


def _settled(index: Index, survey: Survey, matches: dict[int, Match]) -> dict[int, Match]:
    """Each model moved onto a model that lies just under it, or above its foot. Lowest first."""
    solids = {number: _solid(index, survey, match) for number, match in matches.items()}
    settled, below = {}, list[Solid]()
    for number in sorted(solids, key=lambda number: solids[number].low[2]):
        solid, match = solids[number], matches[number]
        foot, reach = solid.low[2], min(SETTLES, (solid.high[2] - solid.low[2]) / 3)
        tops = np.array([other.span(solid.samples)[1] for other in below])
        near = np.abs(tops - foot) < reach
        if foot > SETTLES and near.sum() > len(solid.samples) / 2:
            lift = placement(position=(0, 0, np.median(tops[near]) - foot))
            match = match.moved(np.linalg.inv(survey.to_room) @ lift @ survey.to_room)
        settled[number] = match
        below.append(_solid(index, survey, match))
    return settled
