"""Gauss-Newton alignment of a model to the evidence, coarse and fine.

Two things count against a pose: scanned points away from the model's surface, and model surface
in space that the camera saw to be empty. Each gives a distance along a direction, which is linear
in a small change of pose. Distances are capped at `CAP`, so that clutter cannot outweigh the rest.
"""

import math

import numpy as np

from retrieval.fit.evidence import Evidence, affine, noise, normal_at, point_at
from retrieval.fit.field import (
    EITHER_SIDE,
    Vector,
    dot,
    inlined,
    kernel,
    look_up,
    minus,
    row,
    times,
    unit,
)

CAP = 0.1  # metres
COARSE_SOFTNESS, FINE_SOFTNESS = 0.03, 0.005  # metres; larger distances pull no harder
FREE_WEIGHT = 1.5  # of the surface samples against the scanned points; most samples are hidden
ERROR_FLOOR = 0.002  # metres added to every error, since no sensor tells smaller ones apart
FLOOR_PULL = 0.05  # of the floor on the model's base, as a share of the scanned points' pull
FLOOR_SLACK = 0.15  # metres above or below the floor at which a model no longer stands on it
FLOATING_COST = 0.15  # the share by which that raises the cost
SUNK_COST = 1.0  # and by which each further metre below the floor does
SIZE_SLACK = 0.25  # in the logarithm of the scale, around the likely size
SIZE_COST = 1.0
SCALES = 0.02, 20.0  # metres
DAMPING = 0.003
SHORT = 0.1  # a scan this much shorter than the model, as a share, may lie at either end of it
NEIGHBOURS = 2  # pixels searched on each side for a nearest point

Pose = tuple[float, float, float, float, float]


@kernel
def cost_of(error: float, pose: Pose, size: float) -> float:
    """A fit's error, raised for not standing on the floor and for an unlikely scale.

    `size` is the likely scale, or 0 if none is known.
    """
    floating = min((pose[2] / FLOOR_SLACK) ** 2, 1.0)
    sunk = max(-pose[2] - FLOOR_SLACK, 0.0)
    handicap = FLOATING_COST * floating + SUNK_COST * sunk + SIZE_COST * _oversize(pose, size) ** 2
    return (error + ERROR_FLOOR) * (1 + handicap)


@inlined
def _oversize(pose: Pose, size: float) -> float:
    """The logarithm of how far a pose's scale lies above the likely range; negative below it."""
    ratio = math.log(pose[4] / size) if size > 0 else 0.0
    return ratio - min(max(ratio, -SIZE_SLACK), SIZE_SLACK)


@kernel
def search(
    evidence: Evidence,
    outlines: np.ndarray,
    cells: np.ndarray,
    box: np.ndarray,
    samples: np.ndarray,
    extents: np.ndarray,
    size: float,
    rounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Poses (K, 5) of one model and their costs (K,), best first, from its distance field alone.

    Every start enters the first round. Each row of `rounds` gives the number of points to use,
    the number of steps to take, and how many poses go on.
    """
    poses = _starts(outlines, extents, size)
    costs, system = np.empty(len(poses)), np.empty((6, 6))
    alive = len(poses)
    for r in range(len(rounds)):
        for i in range(alive):
            pose = poses[i, 0], poses[i, 1], poses[i, 2], poses[i, 3], poses[i, 4]
            for step in range(rounds[r, 1] + 1):
                costs[i] = _coarse(evidence, cells, box, samples, pose, rounds[r, 0], system)
                if step < rounds[r, 1]:
                    pose = _step(system, pose, _oversize(pose, size))
            costs[i] = cost_of(costs[i], pose, size)
            poses[i, 0], poses[i, 1], poses[i, 2], poses[i, 3], poses[i, 4] = pose
        alive = _keep_best(poses, costs, alive, rounds[r, 2])
    return poses[:alive], costs[:alive]


@kernel
def _starts(outlines: np.ndarray, extents: np.ndarray, size: float) -> np.ndarray:
    """Poses (S, 5) that lay the model's box against each of the scan's `outlines`."""
    poses, count = np.empty((len(outlines) * 16, 5)), 0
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
                    x, y, _ = _turn((x, y, 0.0), math.cos(yaw), math.sin(yaw))
                    poses[count, 0], poses[count, 1], poses[count, 2] = x, y, base
                    poses[count, 3], poses[count, 4] = yaw, scale
                    count += 1
    return poses[:count]


@inlined
def _ends(low: float, high: float, short: bool) -> range:
    """Where to match a model to a scan along one axis: at the low end (1), high end (-1) or middle.

    The side that faces the camera is sure to be the object's own. A model that stuck out there
    would let the scan settle on its inner surfaces.
    """
    near = int(low > 0) - int(high < 0)
    return range(-1, 2, 2) if short else range(near, near + 1)


@kernel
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
def _turn(p: Vector, cos: float, sin: float) -> Vector:
    return cos * p[0] - sin * p[1], sin * p[0] + cos * p[1], p[2]


@inlined
def _distance(cells: np.ndarray, box: np.ndarray, p: Vector, side: Vector) -> tuple[Vector, float]:
    """A direction, and the signed distance along it from a field's surface to `p`."""
    offset, normal, inside = look_up(cells, box, p, side)
    return (normal, dot(offset, normal)) if inside else unit(offset)


@inlined
def _pull(
    system: np.ndarray, arm: Vector, n: Vector, distance: float, weight: float, softness: float
) -> float:
    """Ask that the model's point at `arm` from its origin move by `distance` along `n`.

    This adds to the normal equations in the upper triangle of `system` (6, 6), whose last column
    is their right side, and returns the weighted, capped distance.
    """
    terms = n[0], n[1], n[2], arm[0] * n[1] - arm[1] * n[0], dot(arm, n), distance
    robust = weight * softness / ((softness + abs(distance)) * (1 + (distance / CAP) ** 2))
    for i in range(5):
        for j in range(i, 6):
            system[i, j] += robust * terms[i] * terms[j]
    return weight * min(abs(distance), CAP)


@kernel
def _step(system: np.ndarray, pose: Pose, oversize: float) -> Pose:
    """The pose after one damped Gauss-Newton step. It uses `system` up.

    Where the scan leaves them open, the base drifts to the floor and the scale sheds `oversize`.
    """
    x, y, z, yaw, scale = pose
    pull = system[0, 0] + system[1, 1] + system[2, 2] + 1e-9
    floor = FLOOR_PULL * pull / (1 + (2 * z / FLOOR_SLACK) ** 4)
    system[2, 2] += floor
    system[2, 5] -= floor * z
    for i in range(5):
        system[i, i] += DAMPING * pull * (1.0 if i < 3 else (scale / 3) ** 2)
    system[4, 5] -= DAMPING * pull * (scale / 3) ** 2 * oversize
    for i in range(5):  # Gaussian elimination, which needs no pivots on a definite matrix
        for j in range(i + 1, 5):
            factor = system[i, j] / system[i, i]
            for k in range(j, 6):
                system[j, k] -= factor * system[i, k]
    for i in range(4, -1, -1):
        for j in range(i + 1, 5):
            system[i, 5] -= system[i, j] * system[j, 5]
        system[i, 5] /= system[i, i]
    scale = min(max(scale * (1 + min(max(system[4, 5], -0.3), 0.3)), SCALES[0]), SCALES[1])
    return x + system[0, 5], y + system[1, 5], z + system[2, 5], yaw + system[3, 5], scale


@kernel
def _coarse(
    evidence: Evidence,
    cells: np.ndarray,
    box: np.ndarray,
    samples: np.ndarray,
    pose: Pose,
    count: int,
    system: np.ndarray,
) -> float:
    """The error of a pose on `count` points of the scan and of the model. It fills `system`."""
    depth, _, projection, _, points, normals, scan_cells, scan_box = evidence
    origin, cos, sin, scale = pose[:3], math.cos(pose[3]), math.sin(pose[3]), pose[4]
    system.fill(0)
    cost, used = 0.0, min(count, len(points))
    for i in range(used):
        arm = minus(row(points, i), origin)
        local, side = times(_turn(arm, cos, -sin), 1 / scale), _turn(row(normals, i), cos, -sin)
        n, distance = _distance(cells, box, local, side)
        n, distance = _turn(n, cos, sin), distance * scale
        cost += _pull(
            system, minus(arm, times(n, distance)), n, distance, 1 / used, COARSE_SOFTNESS
        )
    used = min(count, len(samples))
    for i in range(used):
        arm = times(_turn(row(samples, i), cos, sin), scale)
        p = origin[0] + arm[0], origin[1] + arm[1], origin[2] + arm[2]
        uz, vz, z = affine(projection, p)
        u, v = uz / max(z, 1e-3) + 0.5, vz / max(z, 1e-3) + 0.5
        if z > 0 and 0 <= v < depth.shape[0] and 0 <= u < depth.shape[1]:
            gap = depth[int(v), int(u)] - z - noise(z) / 2
            if gap > 0:
                n, distance = _distance(scan_cells, scan_box, p, EITHER_SIDE)
                distance = min(max(distance, -gap), gap)
                cost += _pull(system, arm, n, -distance, FREE_WEIGHT / used, COARSE_SOFTNESS)
    return cost


@kernel
def compare(
    evidence: Evidence, drawn: np.ndarray, cells: np.ndarray, box: np.ndarray, pose: Pose
) -> tuple[float, Pose]:
    """The fit error of a model whose depth at `pose` is `drawn` (H, W), and a better pose to try.

    The error is the mean capped distance over the object's pixels and the other pixels where the
    model hides what the camera saw. Each pixel counts the larger of two distances: from its
    scanned point to the model, and from its model point, if that is in empty space, to the scan.
    """
    depth, mask, _, inverse, _, _, scan_cells, scan_box = evidence
    origin, cos, sin, scale = pose[:3], math.cos(pose[3]), math.sin(pose[3]), pose[4]
    pixel = unit((inverse[0, 0], inverse[1, 0], inverse[2, 0]))[1]  # its width at depth 1
    system, total, count = np.zeros((6, 6)), 0.0, 0
    covered = drawn > 0
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            seen, z = np.float64(depth[v, u]), np.float64(drawn[v, u])
            intrudes = 0 < z < seen - (0 if mask[v, u] else noise(z))
            if not (mask[v, u] or intrudes):
                continue
            p, q = point_at(inverse, v, u, seen), point_at(inverse, v, u, z)
            count += 1
            if mask[v, u] and z > 0 and abs(seen - z) < noise(z) + 2 * pixel * z:
                n = normal_at(inverse, drawn, v, u)
                total += _pull(system, minus(q, origin), n, dot(minus(p, q), n), 1.0, FINE_SOFTNESS)
                continue

            # The two disagree. Nearby pixels give short distances, and the fields give long ones.
            cost = 0.0
            if mask[v, u]:
                local = times(_turn(minus(p, origin), cos, -sin), 1 / scale)
                offset = times(_turn(look_up(cells, box, local, EITHER_SIDE)[0], cos, sin), scale)
                offset = _nearest(inverse, drawn, covered, v, u, p, offset)
                n, distance = unit(offset)
                distance = max(distance - pixel * seen / 2, distance / 2)
                cost = _pull(
                    system, minus(minus(p, offset), origin), n, distance, 1.0, FINE_SOFTNESS
                )
            if intrudes:
                offset = _nearest(
                    inverse, depth, mask, v, u, q, look_up(scan_cells, scan_box, q, EITHER_SIDE)[0]
                )
                n, distance = unit(offset)
                distance = min(max(distance - pixel * z / 2, distance / 2), seen - z)
                cost = max(cost, _pull(system, minus(q, origin), n, -distance, 1.0, FINE_SOFTNESS))
            total += cost
    return total / count, _step(system, pose, 0.0)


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
                offset = minus(p, point_at(inverse, i, j, np.float64(depth[i, j])))
                best = offset if dot(offset, offset) < dot(best, best) else best
    return best
