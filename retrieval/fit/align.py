"""The coarse fit: from many starts to each model's best few poses, by distance fields alone.

Two things count against a pose: scanned points away from the model's surface, and model surface
in space that the camera saw to be empty. Each gives residuals (see `reference.py`).
"""

import math
from typing import NamedTuple

import numpy as np

from retrieval.fit.evidence import NO_SUPPORT, Evidence, tolerance_at
from retrieval.fit.field import EITHER_SIDE, SAMPLES, look_up
from retrieval.fit.handicap import handicap, oversize, turned_away
from retrieval.fit.pose import Placed, along_axes, arm_of, foot_of, in_model, unpacked
from retrieval.fit.reference import Scaling, free_unknowns
from retrieval.fit.shapes import Models
from retrieval.fit.solver import Equations, robust_weight, room_for, set_row, step
from retrieval.fit.starts import STARTS_AN_OUTLINE, add_last_resort, add_starts
from retrieval.fit.vectors import (
    Vector,
    dot,
    inlined,
    inner,
    kernel,
    minus,
    plus,
    product,
    put,
    row,
    times,
    unit,
)

SOFTNESS = 0.3  # of the cap; larger residuals pull no harder
FREE_WEIGHT = 1.5  # of the surface samples against the scanned points; most samples are not seen
HOLE_WEIGHT = 0.1  # of a sample where there is no reading, against one in empty space
BACKWARDS = 0.15  # added to the misfit of box furniture that faces the wall
SAME_PLACE, SAME_TURN = 0.05, 0.98  # a share of the scale, and a cosine
NOWHERE = 1e9  # the misfit in a place that holds no pose
FIXED, UNIFORM = int(Scaling.FIXED), int(Scaling.UNIFORM)


class Round(NamedTuple):
    """Each pose takes `steps` on that many `points`, and the best `survivors` go on.

    Models keep their proportions, except in a round that `stretches`.
    """

    points: int
    steps: int
    survivors: int
    stretches: bool = False


class Search(NamedTuple):
    """Where to start, and how hard to look."""

    outlines: np.ndarray  # (T, 5, 3)
    sides: np.ndarray  # (M, S, 3, 3), for each of the M models searched; zeros are skipped
    rounds: np.ndarray  # (R, 4): rows of `Round`
    support: float  # the height, in the outlines, at which starts may stand
    tilts: bool  # whether poses may turn about any axis, and not only about z


def search(
    evidence: Evidence, models: Models, chosen: np.ndarray, how: Search
) -> tuple[np.ndarray, np.ndarray]:
    """The poses (M, K, 4, 3) of the `chosen` (M,) models, best first, and their misfits (M, K).

    K is the last round's number of survivors.
    """
    most = STARTS_AN_OUTLINE * len(how.outlines) * how.sides.shape[1]
    kept = len(chosen), Round(*how.rounds[-1]).survivors
    found = np.zeros((*kept, 4, 3)), np.full(kept, NOWHERE)
    free = np.array([free_unknowns(scaling, how.tilts) for scaling in Scaling])
    scratch = room_for(2 * SAMPLES), np.empty((most, 4, 3)), np.empty(most)
    _search(evidence, models, chosen, how, free, *scratch, *found)
    return found


@kernel
def _search(
    evidence: Evidence,
    models: Models,
    chosen: np.ndarray,
    how: Search,
    free: np.ndarray,
    equations: Equations,
    poses: np.ndarray,
    misfits: np.ndarray,
    best_poses: np.ndarray,
    best_misfits: np.ndarray,
) -> None:
    for m in range(len(chosen)):
        model, alive = chosen[m], np.int64(0)
        hull, size, scaling = models.hulls[model], models.sizes[model], models.scalings[model]
        for side in how.sides[m]:
            if dot(row(side, 0), row(side, 0)) > 0:
                rigid = scaling == FIXED
                alive = add_starts(how.outlines, side, hull, size, rigid, how.support, poses, alive)
        if not alive and how.sides.shape[1] == 1:
            add_last_resort(how.outlines[0], size or evidence.setting.size, poses[0])
            alive += 1
        for r in range(len(how.rounds)):
            points, steps, survivors = how.rounds[r, 0], how.rounds[r, 1], how.rounds[r, 2]
            unknowns = free[scaling if how.rounds[r, 3] else min(scaling, UNIFORM)]
            for i in range(alive):
                misfits[i] = _descend(
                    evidence, models, model, points, steps, unknowns, equations, poses[i]
                )
            alive = _keep_best(poses, misfits, alive, survivors)
        for i in range(alive):
            _copy(poses[i], best_poses[m, i])
            best_misfits[m, i] = misfits[i]


@inlined
def _descend(
    evidence: Evidence,
    models: Models,
    model: int,
    points: int,
    steps: int,
    free: np.ndarray,
    equations: Equations,
    pose: np.ndarray,
) -> float:
    """Move `pose` by some steps, and return its misfit there, with its handicap."""
    setting, size = evidence.setting, models.sizes[model]
    field = models.cells[model], models.boxes[model], models.samples[model]
    while True:
        at = unpacked(pose)
        foot = foot_of(at, models.hulls[model]) if setting.support > NO_SUPPORT else EITHER_SIDE
        error, seen, count = _residuals(evidence, *field, at, points, steps > 0, equations.rows)
        if not steps:
            break
        step(equations, count, at, free, foot, setting.support, oversize(at, size), pose)
        steps -= 1
    backwards = BACKWARDS * turned_away(at, row(models.fronts, model), setting)
    return math.log(1 + error / setting.noise) + handicap(at, foot, size, seen, setting) + backwards


@inlined
def _copy(pose: np.ndarray, to: np.ndarray) -> None:
    for k in range(4):
        put(to, k, row(pose, k))


@inner
def _keep_best(poses: np.ndarray, misfits: np.ndarray, alive: int, wanted: int) -> int:
    """Move the best distinct poses to the front, in order, and return how many there are."""
    for kept in range(min(alive, wanted)):
        best = kept
        for i in range(kept, alive):
            best = i if misfits[i] < misfits[best] else best
        if misfits[best] >= NOWHERE:
            return kept
        misfits[kept], misfits[best] = misfits[best], misfits[kept]
        for k in range(4):
            first = row(poses[best], k)
            put(poses[best], k, row(poses[kept], k))
            put(poses[kept], k, first)
        at = unpacked(poses[kept])
        for i in range(kept + 1, alive):
            apart = minus(row(poses[i], 3), at.origin)
            if dot(apart, apart) < (SAME_PLACE * at.scale) ** 2:
                x, z = unit(row(poses[i], 0))[0], unit(row(poses[i], 2))[0]
                if min(dot(x, at.x), dot(z, at.z)) > SAME_TURN:
                    misfits[i] = NOWHERE
    return min(alive, wanted)


@inlined
def _distance(cells: np.ndarray, box: np.ndarray, p: Vector, side: Vector) -> tuple[Vector, float]:
    """A direction, and the signed distance along it from a field's surface to `p`."""
    offset, normal, inside = look_up(cells, box, p, side)
    return (normal, dot(offset, normal)) if inside else unit(offset)


@inlined
def _residuals(
    evidence: Evidence,
    cells: np.ndarray,
    box: np.ndarray,
    samples: np.ndarray,
    at: Placed,
    points: int,
    stepping: bool,
    rows: np.ndarray,
) -> tuple[float, float, int]:
    """Judge a pose on that many `points` of the scan and of the model. If `stepping`, fill `rows`.

    Returns the mean capped distance, the share of the model in sight, and the number of rows.
    """
    depth, (a, b, c) = evidence.depth, at.scales
    softness, cap = SOFTNESS * evidence.setting.cap, evidence.setting.cap

    error, count = 0.0, min(points, evidence.sure)
    weight = 1 / count
    for i in range(count):  # scanned points pull the model's surface towards them
        p, facing = row(evidence.points, i), along_axes(at, row(evidence.normals, i))
        n, distance = _distance(cells, box, in_model(at, p), facing)
        # Under a stretch, a plane's normal changes by the inverse of the scales.
        n, length = unit(arm_of(at, (n[0] * (1 / a**2), n[1] * (1 / b**2), n[2] * (1 / c**2))))
        distance /= max(length, 1 / max(a, max(b, c)) / 2)
        if stepping:
            arm = minus(minus(p, at.origin), times(n, distance))
            set_row(rows, i, at, arm, n, distance, weight * robust_weight(distance, softness, cap))
        error += weight * min(abs(distance), cap)

    used, unseen = min(points, len(samples)), 0
    for i in range(used):  # the scan pulls back what stands in empty space
        arm = arm_of(at, row(samples, i))
        p = plus(at.origin, arm)
        uz, vz, z = product(evidence.projection, p)
        u, v = uz / max(z, 1e-3) + 0.5, vz / max(z, 1e-3) + 0.5
        if not (z > 0 and 0 <= v < depth.shape[0] and 0 <= u < depth.shape[1]):
            unseen += 1
            continue
        reading, own = depth[np.uint32(v), np.uint32(u)], evidence.mask[np.uint32(v), np.uint32(u)]
        gap = reading - z - tolerance_at(evidence.tolerance, z) / 2 if reading > 0 else 2 * cap
        unseen += not own and (gap < -cap or reading == 0)
        if gap > 0:
            n, distance = _distance(evidence.cells, evidence.box, p, EITHER_SIDE)
            distance = min(max(distance, -gap), gap)
            weight = FREE_WEIGHT / used * (1.0 if reading > 0 else HOLE_WEIGHT)
            if stepping:
                pull = weight * robust_weight(distance, softness, cap)
                set_row(rows, count, at, arm, n, -distance, pull)
            error, count = error + weight * min(abs(distance), cap), count + 1
    return error, 1 - unseen / (used + 1), count
