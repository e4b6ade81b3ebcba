"""The fine fit: a model's rendered depth against the scan's, pixel by pixel."""

from typing import NamedTuple

import numpy as np

from retrieval.fit.evidence import Evidence, tolerance_at
from retrieval.fit.field import EITHER_SIDE, look_up
from retrieval.fit.handicap import handicap, oversize, turned_away
from retrieval.fit.pose import Placed, arm_of, foot_of, in_model, unpacked
from retrieval.fit.shapes import Models
from retrieval.fit.solver import Equations, robust_weight, room_for, set_row, step
from retrieval.fit.vectors import (
    Vector,
    dot,
    inlined,
    inner,
    kernel,
    minus,
    product,
    row,
    unit,
)

ERROR_CAP = 0.1  # metres: in the fit error, a larger distance counts as this large
NEIGHBOURS = 2  # pixels searched on each side for a nearest point
IN_DOUBT = 0.2  # the weight of a pixel that may show the background
SOFTNESS = 2.0  # times the noise; larger residuals pull no harder


class Comparison(NamedTuple):
    """How a model at one pose agrees with the scan."""

    error: float  # the mean capped distance, in metres
    misfit: float  # the mean surprise of a pixel, in nats: about 0.3 for the true model
    handicap: float  # see `handicap.py`
    seen: float  # the share of the model's image that the scan can confirm or deny
    turned_away: float
    proposal: np.ndarray  # a better pose to try


def compare(
    evidence: Evidence,
    drawn: np.ndarray,
    normals: np.ndarray,
    models: Models,
    model: int,
    pose: np.ndarray,
    free: np.ndarray,
) -> tuple[Comparison, np.ndarray]:
    """Judge a model at `pose`, and take one step in the `free` unknowns.

    Also returns that step's `rows`, as `solver.py` lays them out.

    `drawn` (H, W) is its depth there, and `normals` (N, 3) are its own at the evidence's pixels.

    The pixels that count are the object's, and the others where the model hides what the camera
    saw. Each has the larger of two distances d: from its scanned point to the model, and from its
    model point, if that is in empty space, to the scan. The misfit is the mean of

        log(1 + (d / noise)²) / 2

    which is, up to a factor, the negated log-likelihood under a Student's t distribution. Its
    heavy tail allows for a sensor's stray readings.
    """
    covered, proposal, setting = drawn > 0, np.empty((4, 3)), evidence.setting
    most = 2 * len(evidence.pixels) + int(np.count_nonzero(covered))
    distances, scene = np.empty(most, np.float32), (evidence, drawn, covered, normals)
    equations = room_for(most)
    count, used, judged = _compare(
        *scene, models, model, pose, free, equations, distances, proposal
    )
    error = np.minimum(distances[:count], ERROR_CAP).mean()
    relative = np.minimum(distances[:count], setting.cap) / np.float32(setting.noise)
    weights = np.ones(count, np.float32)
    weights[evidence.sure : len(evidence.pixels)] = IN_DOUBT
    misfit = weights @ np.log(1 + relative * relative) / (2 * weights.sum())
    found = Comparison(float(error), float(misfit), judged[0], judged[1], judged[2], proposal)
    return found, equations.rows[:, :used]


@kernel
def _compare(
    evidence: Evidence,
    drawn: np.ndarray,
    covered: np.ndarray,
    normals: np.ndarray,
    models: Models,
    model: int,
    pose: np.ndarray,
    free: np.ndarray,
    equations: Equations,
    distances: np.ndarray,
    proposal: np.ndarray,
) -> tuple[int, int, tuple[float, float, float]]:
    depth, inverse, setting = evidence.depth, evidence.inverse, evidence.setting
    at, rows, cells, box = unpacked(pose), equations.rows, models.cells[model], models.boxes[model]
    softness, cap = SOFTNESS * setting.noise, setting.cap
    pixel = unit((inverse[0, 0], inverse[1, 0], inverse[2, 0]))[1]  # its width at depth 1
    count = used = len(evidence.pixels)
    for i in range(count):
        v, u, p = evidence.pixels[i, 0], evidence.pixels[i, 1], row(evidence.points, i)
        seen, z = np.float64(depth[v, u]), np.float64(drawn[v, u])
        if z > 0 and abs(seen - z) < tolerance_at(evidence.tolerance, z) + 2 * pixel * z:
            q, n = _point_at(inverse, v, u, z), row(normals, i)
            residual, intrusion = dot(minus(p, q), n), 0.0
        else:  # The two disagree. Nearby pixels give short distances, and the fields long ones.
            offset = arm_of(at, look_up(cells, box, in_model(at, p), EITHER_SIDE)[0])
            offset = _nearest(inverse, drawn, covered, v, u, p, offset)
            q, (n, residual), intrusion = minus(p, offset), unit(offset), 0.0
            residual = max(residual - pixel * seen / 2, residual / 2)
            if 0 < z < seen:
                intrusion = _intrusion(evidence, v, u, z, pixel, at, rows, used)
                used += 1
        weight = robust_weight(residual, softness, cap) * (1.0 if i < evidence.sure else IN_DOUBT)
        set_row(rows, i, at, minus(q, at.origin), n, residual, weight)
        distances[i] = max(abs(residual), intrusion)

    unseen = 0
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            if covered[v, u] and not evidence.mask[v, u]:
                z = np.float64(drawn[v, u])
                tolerance = tolerance_at(evidence.tolerance, z)
                if z < depth[v, u] - tolerance:
                    distances[count] = _intrusion(evidence, v, u, z, pixel, at, rows, used)
                    count, used = count + 1, used + 1
                elif z > depth[v, u] + tolerance:  # it is hidden, or there is no reading
                    unseen += 1

    foot, size = foot_of(at, models.hulls[model]), models.sizes[model]
    step(equations, used, at, free, foot, setting.support, oversize(at, size), proposal)
    share, away = count / (count + unseen), turned_away(at, row(models.fronts, model), setting)
    return count, used, (handicap(at, foot, size, share, setting), share, away)


@inner
def _intrusion(
    evidence: Evidence, v: int, u: int, z: float, pixel: float, at: Placed, rows: np.ndarray, i: int
) -> float:
    """Write row i for a model point at depth z that hides what the camera saw; give its size."""
    q, setting = _point_at(evidence.inverse, v, u, z), evidence.setting
    offset = look_up(evidence.cells, evidence.box, q, EITHER_SIDE)[0]
    n, distance = unit(_nearest(evidence.inverse, evidence.depth, evidence.mask, v, u, q, offset))
    distance = min(max(distance - pixel * z / 2, distance / 2), evidence.depth[v, u] - z)
    weight = robust_weight(distance, SOFTNESS * setting.noise, setting.cap)
    set_row(rows, i, at, minus(q, at.origin), n, -distance, weight)
    return distance


@inlined
def _point_at(inverse: np.ndarray, v: int, u: int, z: float) -> Vector:
    return product(inverse, (u * z, v * z, z))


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
