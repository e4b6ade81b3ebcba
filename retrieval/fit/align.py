"""The coarse fit: from many starts to a model's best few poses, by distance fields alone.

Two things count against a pose: scanned points away from the model's surface, and model surface
in space that the camera saw to be empty. Each gives residuals (see `reference.py`).
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from retrieval.fit.evidence import Evidence, noise_at
from retrieval.fit.field import EITHER_SIDE, look_up
from retrieval.fit.reference import FLOOR_SLACK, SCALES, UprightPose
from retrieval.fit.solver import add_residual, new_system, step
from retrieval.fit.vectors import (
    Vector,
    affine,
    dot,
    inlined,
    inner,
    kernel,
    minus,
    row,
    times,
    turn,
    unit,
)

SOFTNESS = 0.03  # metres; larger residuals pull no harder
FREE_WEIGHT = 1.5  # of the surface samples against the scanned points; most samples are not seen
ERROR_FLOOR = 0.002  # metres added to every error, since no sensor tells smaller ones apart
FLOATING_COST = 0.15  # the share by which not standing on the floor raises the cost
SUNK_COST = 1.0  # and by which each further metre below the floor does
SIZE_SLACK = 0.25  # in the logarithm of the scale, around the likely size
SIZE_COST = 1.0
SHORT = 0.1  # a scan this much shorter than the model, as a share, may lie at either end of it
STARTS_AN_OUTLINE = 16  # at most: four scales, each at two ends of two axes


class Round(NamedTuple):
    """Each pose takes `steps` on that many `points`, and the best `survivors` go on."""

    points: int
    steps: int
    survivors: int


def search(
    evidence: Evidence,
    outlines: np.ndarray,
    shape: Mapping[str, np.ndarray],
    size: float,
    rounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows (K, 5) of `UprightPose` for one model, and their costs (K,), best first.

    `shape` is its `mesh_field`, `size` its likely scale or 0, and `rounds` (R, 3) rows of `Round`.
    """
    most = STARTS_AN_OUTLINE * len(outlines)
    poses, costs = np.empty((most, len(UprightPose._fields))), np.empty(most)
    model = shape["cells"], shape["box"], shape["samples"], shape["extents"]
    count = _search(evidence, outlines, *model, size, rounds, new_system(), poses, costs)
    return poses[:count], costs[:count]


@register_jitable
def cost_of(error: float, pose: UprightPose, size: float) -> float:
    """A fit's error, raised for not standing on the floor and for a scale far from `size`."""
    floating = min((pose.z / FLOOR_SLACK) ** 2, 1.0)
    sunk = max(-pose.z - FLOOR_SLACK, 0.0)
    handicap = FLOATING_COST * floating + SUNK_COST * sunk + SIZE_COST * _oversize(pose, size) ** 2
    return (error + ERROR_FLOOR) * (1 + handicap)


@register_jitable
def _oversize(pose: UprightPose, size: float) -> float:
    """The logarithm of how far a pose's scale lies above the likely range; negative below it."""
    ratio = math.log(pose.scale / size) if size > 0 else 0.0
    return ratio - min(max(ratio, -SIZE_SLACK), SIZE_SLACK)


@kernel
def _search(
    evidence: Evidence,
    outlines: np.ndarray,
    cells: np.ndarray,
    box: np.ndarray,
    samples: np.ndarray,
    extents: np.ndarray,
    size: float,
    rounds: np.ndarray,
    system: np.ndarray,
    poses: np.ndarray,
    costs: np.ndarray,
) -> int:
    alive = _starts(outlines, extents, size, poses)
    for r in range(len(rounds)):
        points, steps, survivors = rounds[r, 0], rounds[r, 1], rounds[r, 2]
        for i in range(alive):
            pose = UprightPose(poses[i, 0], poses[i, 1], poses[i, 2], poses[i, 3], poses[i, 4])
            for taken in range(steps + 1):
                error = _residuals(evidence, cells, box, samples, pose, points, system)
                if taken < steps:
                    pose = step(system, pose, _oversize(pose, size))
            costs[i] = cost_of(error, pose, size)
            poses[i, 0], poses[i, 1], poses[i, 2], poses[i, 3], poses[i, 4] = pose
        alive = _keep_best(poses, costs, alive, survivors)
    return alive


@inner
def _starts(outlines: np.ndarray, extents: np.ndarray, size: float, poses: np.ndarray) -> int:
    """Write poses that lay the model's box against each of the scan's `outlines`; count them."""
    count = 0
    length, width, height = max(extents[0], 1e-3), max(extents[1], 1e-3), max(extents[2], 1e-3)
    for i in range(len(outlines)):
        yaw, x0, x1, y0 = outlines[i, 0], outlines[i, 1], outlines[i, 2], outlines[i, 3]
        y1, bottom, top = outlines[i, 4], outlines[i, 5], outlines[i, 6]
        standing = top / height
        spanning = max((x1 - x0) / length, (y1 - y0) / width)
        raised = max((top - bottom) / height, spanning)
        lift = max(top - raised * height, min(bottom, 0.0))
        for scale, base, worthwhile in (
            (standing, 0.0, standing >= 0.7 * spanning),
            (spanning, 0.0, spanning > 1.1 * standing),  # the top is out of sight
            (raised, lift, abs(lift) > FLOOR_SLACK),  # it is on a desk, or the floor is wrong
            (size, 0.0, size > 1.3 * max(standing, spanning)),
        ):
            if not worthwhile:
                continue
            scale = min(max(scale, SCALES[0]), SCALES[1])
            spare_x, spare_y = scale * length - (x1 - x0), scale * width - (y1 - y0)
            for end_x in _ends(x0, x1, spare_x > SHORT * scale):
                for end_y in _ends(y0, y1, spare_y > SHORT * scale):
                    x, y = (x0 + x1 + end_x * spare_x) / 2, (y0 + y1 + end_y * spare_y) / 2
                    x, y, _ = turn((x, y, 0.0), math.cos(yaw), math.sin(yaw))
                    poses[count, 0], poses[count, 1], poses[count, 2] = x, y, base
                    poses[count, 3], poses[count, 4] = yaw, scale
                    count += 1
    return count


@inlined
def _ends(low: float, high: float, short: bool) -> range:
    """Where to match a model to a scan along one axis: at the low end (1), high end (-1) or middle.

    The side that faces the camera is sure to be the object's own. A model that stuck out there
    would let the scan settle on its inner surfaces.
    """
    near = int(low > 0) - int(high < 0)
    return range(-1, 2, 2) if short else range(near, near + 1)


@inner
def _keep_best(poses: np.ndarray, costs: np.ndarray, alive: int, wanted: int) -> int:
    """Move the cheapest distinct poses to the front, in order, and return how many there are."""
    for kept in range(min(alive, wanted)):
        best = kept
        for i in range(kept, alive):
            best = i if costs[i] < costs[best] else best
        if costs[best] > 1e9:
            return kept
        costs[kept], costs[best] = costs[best], costs[kept]
        for k in range(5):
            poses[kept, k], poses[best, k] = poses[best, k], poses[kept, k]
        for i in range(kept + 1, alive):
            apart = minus(row(poses, i), row(poses, kept))
            near = dot(apart, apart) < (0.05 * poses[kept, 4]) ** 2
            if near and math.cos(poses[i, 3] - poses[kept, 3]) > 0.98:
                costs[i] = 1e10
    return min(alive, wanted)


@inlined
def _distance(cells: np.ndarray, box: np.ndarray, p: Vector, side: Vector) -> tuple[Vector, float]:
    """A direction, and the signed distance along it from a field's surface to `p`."""
    offset, normal, inside = look_up(cells, box, p, side)
    return (normal, dot(offset, normal)) if inside else unit(offset)


@inner
def _residuals(
    evidence: Evidence,
    cells: np.ndarray,
    box: np.ndarray,
    samples: np.ndarray,
    pose: UprightPose,
    count: int,
    system: np.ndarray,
) -> float:
    """The error of a pose on `count` points of the scan and of the model. It fills `system`."""
    origin, cos, sin = (pose.x, pose.y, pose.z), math.cos(pose.yaw), math.sin(pose.yaw)
    depth, scale = evidence.depth, pose.scale
    for i in range(system.shape[0]):
        for j in range(system.shape[1]):
            system[i, j] = 0

    error, used = 0.0, min(count, len(evidence.points))
    for i in range(used):  # scanned points pull the model's surface towards them
        offset = minus(row(evidence.points, i), origin)
        local = times(turn(offset, cos, -sin), 1 / scale)
        n, distance = _distance(cells, box, local, turn(row(evidence.normals, i), cos, -sin))
        n, distance = turn(n, cos, sin), distance * scale
        arm = minus(offset, times(n, distance))
        error += add_residual(system, arm, n, distance, 1 / used, SOFTNESS)

    used = min(count, len(samples))
    for i in range(used):  # the scan pulls back what stands in empty space
        arm = times(turn(row(samples, i), cos, sin), scale)
        p = origin[0] + arm[0], origin[1] + arm[1], origin[2] + arm[2]
        uz, vz, z = affine(evidence.projection, p)
        u, v = uz / max(z, 1e-3) + 0.5, vz / max(z, 1e-3) + 0.5
        if z > 0 and 0 <= v < depth.shape[0] and 0 <= u < depth.shape[1]:
            gap = depth[int(v), int(u)] - z - noise_at(evidence.noise, z) / 2
            if gap > 0:
                n, distance = _distance(evidence.cells, evidence.box, p, EITHER_SIDE)
                distance = min(max(distance, -gap), gap)
                error += add_residual(system, arm, n, -distance, FREE_WEIGHT / used, SOFTNESS)
    return error
