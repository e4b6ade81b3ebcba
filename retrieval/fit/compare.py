"""The fine fit: a model's rendered depth against the scan's, pixel by pixel."""

import math
from collections.abc import Mapping

import numpy as np

from retrieval.fit.evidence import Evidence, noise_at
from retrieval.fit.field import EITHER_SIDE, look_up
from retrieval.fit.reference import UprightPose
from retrieval.fit.solver import add_residual, new_system, step
from retrieval.fit.vectors import (
    Vector,
    affine,
    dot,
    inlined,
    kernel,
    minus,
    row,
    times,
    turn,
    unit,
)

SOFTNESS = 0.005  # metres; larger residuals pull no harder
NEIGHBOURS = 2  # pixels searched on each side for a nearest point


def compare(
    evidence: Evidence,
    drawn: np.ndarray,
    normals: np.ndarray,
    shape: Mapping[str, np.ndarray],
    pose: UprightPose,
) -> tuple[float, UprightPose]:
    """The fit error of a model at `pose`, and a better pose to try.

    `drawn` (H, W) is its depth there, `normals` (N, 3) are its normals at the evidence's pixels,
    and `shape` is its `mesh_field`.

    The error is the mean capped distance over the object's pixels and the other pixels where the
    model hides what the camera saw. Each pixel counts the larger of two distances: from its
    scanned point to the model, and from its model point, if that is in empty space, to the scan.
    """
    field = shape["cells"], shape["box"]
    return _compare(evidence, drawn, drawn > 0, normals, *field, pose, new_system())


@kernel
def _compare(
    evidence: Evidence,
    drawn: np.ndarray,
    covered: np.ndarray,
    normals: np.ndarray,
    cells: np.ndarray,
    box: np.ndarray,
    pose: UprightPose,
    system: np.ndarray,
) -> tuple[float, UprightPose]:
    depth, inverse = evidence.depth, evidence.inverse
    origin, cos, sin = (pose.x, pose.y, pose.z), math.cos(pose.yaw), math.sin(pose.yaw)
    pixel = unit((inverse[0, 0], inverse[1, 0], inverse[2, 0]))[1]  # its width at depth 1
    total, count = 0.0, len(evidence.pixels)
    for i in range(count):
        v, u, p = evidence.pixels[i, 0], evidence.pixels[i, 1], row(evidence.points, i)
        seen, z = np.float64(depth[v, u]), np.float64(drawn[v, u])
        if z > 0 and abs(seen - z) < noise_at(evidence.noise, z) + 2 * pixel * z:
            q, n = _point_at(inverse, v, u, z), row(normals, i)
            total += add_residual(system, minus(q, origin), n, dot(minus(p, q), n), 1.0, SOFTNESS)
            continue

        # The two disagree. Nearby pixels give short distances, and the fields give long ones.
        local = times(turn(minus(p, origin), cos, -sin), 1 / pose.scale)
        offset = times(turn(look_up(cells, box, local, EITHER_SIDE)[0], cos, sin), pose.scale)
        offset = _nearest(inverse, drawn, covered, v, u, p, offset)
        n, distance = unit(offset)
        distance = max(distance - pixel * seen / 2, distance / 2)
        cost = add_residual(system, minus(minus(p, offset), origin), n, distance, 1.0, SOFTNESS)
        if 0 < z < seen:
            cost = max(cost, _intrusion(evidence, v, u, z, pixel, origin, system))
        total += cost

    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            z = np.float64(drawn[v, u])
            if not evidence.mask[v, u] and 0 < z < depth[v, u] - noise_at(evidence.noise, z):
                total += _intrusion(evidence, v, u, z, pixel, origin, system)
                count += 1
    return total / count, step(system, pose, 0.0)


@inlined
def _intrusion(
    evidence: Evidence, v: int, u: int, z: float, pixel: float, origin: Vector, system: np.ndarray
) -> float:
    """Add the residual of a model point at depth z that hides what the camera saw."""
    q = _point_at(evidence.inverse, v, u, z)
    offset = look_up(evidence.cells, evidence.box, q, EITHER_SIDE)[0]
    n, distance = unit(_nearest(evidence.inverse, evidence.depth, evidence.mask, v, u, q, offset))
    distance = min(max(distance - pixel * z / 2, distance / 2), evidence.depth[v, u] - z)
    return add_residual(system, minus(q, origin), n, -distance, 1.0, SOFTNESS)


@inlined
def _point_at(inverse: np.ndarray, v: int, u: int, z: float) -> Vector:
    return affine(inverse, (u * z, v * z, z))


@inlined
def _nearest(
    inverse: np.ndarray,
    depth: np.ndarray,
    mask: np.ndarray,
    v: int,
    u: int,
    p: Vector,
    best: Vector,
) -> Vector:
    """The shortest offset to `p` from the masked points around a pixel, or `best` if shorter."""
    for i in range(max(v - NEIGHBOURS, 0), min(v + NEIGHBOURS + 1, depth.shape[0])):
        for j in range(max(u - NEIGHBOURS, 0), min(u + NEIGHBOURS + 1, depth.shape[1])):
            if mask[i, j]:
                offset = minus(p, _point_at(inverse, i, j, np.float64(depth[i, j])))
                best = offset if dot(offset, offset) < dot(best, best) else best
    return best
