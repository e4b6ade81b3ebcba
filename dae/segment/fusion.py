"""The objects of a survey: what its frames see in the same voxels is one thing.

A sighting gathers its best partner from every other frame. A voxel is the thing's if most of the
partners that show it include it. Every frame then votes on the thing by how much of it the frame
shows, so a frame that has it in plain view and sees no object there counts against it. Last,
the network judges the fused thing in its best views. Its chance is the geometric mean of the two.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dae.data.survey import Survey
from dae.geometry.voxels import voxel_numbers
from dae.segment.finder import Finder, mask_of
from dae.segment.things import Thing, distinct, find_in_frame, likeliest, sightings
from dae.support.parallel import thread_map
from dae.support.progress import track

VOXEL = 0.06  # metres
PARTNERS = 0.3  # the IoU of two sightings of one thing, in the voxels that both frames show
GLIMPSE = 0.1  # a smaller share of a thing, or of the votes, says nothing
MAJORITY = 0.4  # of the votes on a voxel; sightings miss parts more often than they add any
ROUNDS = 2  # of gathering partners and voting
SCEPTIC = 1.0  # the weight of a vote for "no object", so that one view alone proves less
CLEAR = 3.0  # metres, beyond which a sighting counts for less
FOCUS = 3  # a frame's vote is this power of the share of the thing that it shows
HOPELESS = 0.05  # of the votes
FEWEST_PIXELS = 200  # of a view
MOST_VIEWS = 5


class _Seen(NamedTuple):
    """A frame's `voxels` (H, W), or -1; those of each sighting; and their chances."""

    voxels: np.ndarray
    sighted: list[np.ndarray]
    chances: np.ndarray


def find_things(survey: Survey, finder: Finder) -> list[Thing]:
    """All that may be an object, each once, likeliest first."""
    if len(survey.frames) == 1:
        return find_in_frame(survey.frames[0], finder)

    def look(number: int) -> _Seen:
        frame, (near, points) = survey.frames[number], survey.readings(number)
        voxels = np.full(near.shape, -1)
        voxels[near] = voxel_numbers(points, VOXEL)
        cuts, chances = sightings(frame, finder)
        masks = [mask_of(cut, frame.patches.labels) for cut in cuts]
        distances = np.array([frame.depth[mask].mean() for mask in masks])
        trust = np.minimum(CLEAR / distances, 1)[:, None] ** 2  # noise grows with the square
        return _Seen(voxels, [np.unique(voxels[mask & near]) for mask in masks], trust * chances)

    count = len(survey.frames)
    seen = list(track(thread_map(look, range(count)), "finding objects", count))
    if not (sighted := [voxels for each in seen for voxels in each.sighted]):
        return []
    known = np.unique(np.concatenate(sighted))  # the voxels that matter
    shown = _rows([np.intersect1d(each.voxels, known) for each in seen], known)
    frames = np.repeat(np.arange(count), [len(each.sighted) for each in seen])
    groups = _groups(_rows(sighted, known), shown, frames, np.vstack([s.chances for s in seen]))
    if not groups:
        return []

    members, votes = map(np.array, zip(*groups, strict=True))

    def judge(i: int) -> Thing | None:
        views = _best_views(shown[:, members[i]].toarray() > 0)
        masks = {view: np.isin(seen[view].voxels, known[members[i]]) for view in views}
        scans = {v: survey.frames[v].scan(m) for v, m in masks.items() if m.sum() >= FEWEST_PIXELS}
        if not scans:
            return None
        chances = np.sqrt(votes[i, :-1].sum() * finder.chances(list(scans.values())).mean(axis=0))
        chances[-1] = max(chances[-1], votes[i, -1])
        return Thing(scans, *likeliest(chances, finder))

    judged = list(thread_map(judge, range(len(members))))
    scores = np.array([thing.chance if thing else 0 for thing in judged])
    kept = distinct(members, scores, np.ones(len(known), np.float32))
    return [thing for i in kept if (thing := judged[i])]


def _rows(sets: list[np.ndarray], known: np.ndarray) -> csr_array:
    """Sets of voxels as the rows of a matrix of ones."""
    columns, starts = np.searchsorted(known, np.concatenate(sets)), np.cumsum([0, *map(len, sets)])
    return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(sets), len(known)))


def _groups(
    sighted: csr_array, shown: csr_array, frames: np.ndarray, chances: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Things' voxels (V,) and chances, from sightings (D, V) in `frames` that show (N, V)."""
    best, used, groups = chances.max(axis=1), np.zeros(len(frames), bool), []
    sizes = sighted.sum(axis=1)
    for head in np.argsort(-best * np.sqrt(sizes), kind="stable"):
        if used[head]:
            continue
        member, known = sighted[[head]].toarray()[0] > 0, shown[[frames[head]]].toarray()[0] > 0
        for _ in range(ROUNDS):
            shared, in_view = sighted @ member, (shown @ member)[frames]
            ious = shared / np.maximum(in_view + sighted @ known - shared, 1)
            ious *= (ious > PARTNERS) & (shared > GLIMPSE * np.count_nonzero(member))
            order = np.argsort(-ious, kind="stable")[: np.count_nonzero(ious)]
            partners = order[np.unique(frames[order], return_index=True)[1]]
            weights = best[partners] * ious[partners]
            votes, voters = weights @ sighted[partners], weights @ shown[frames[partners]]
            known = voters > GLIMPSE * weights.sum()
            member = known & (votes > MAJORITY * voters)
        used[partners] = True
        if member.any():
            says = (shown @ member / np.count_nonzero(member)) ** FOCUS
            total = says[frames[partners]] @ chances[partners]
            groups.append((member, total / (says.sum() + SCEPTIC)))
    return [group for group in groups if group[1].sum() > HOPELESS]


def _best_views(shows: np.ndarray) -> list[int]:
    """Of frames that show (N, K) a thing's voxels: the fullest view, then those that add most."""
    worths, views = np.ones(shows.shape[1]), list[int]()
    while len(views) < MOST_VIEWS and (gains := shows @ worths).max() > 0.03 * len(worths):
        views.append(int(gains.argmax()))
        worths[shows[views[-1]]] *= 0.3
        shows[views[-1]] = False
    return views
