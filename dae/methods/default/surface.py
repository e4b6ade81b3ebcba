"""From a depth frame to upright, oriented points, whatever the resolution and intrinsics."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.geometry.ground import grounded
from render.camera import world_to_camera
from retrieval.compiled.jit import kernel

SPACING = 0.025  # metres between the pixels of a focused scan, at the object's distance
MARGIN = 0.5  # metres of surroundings that a focused scan keeps on each side
BORDER = 3  # an object this many focused pixels from the frame's edge is taken to be cut off
GRAZING = 0.12  # surfaces seen at a smaller cosine than this are smears between two depths
STRAYS, SLACK = 0.04, 0.15  # the share of depths cut at each end, and the metres given back
FARTHEST = 12.0  # metres

# The kinds of point. The first five are the object's, by what lies beside them in the image.
# AROUND is outside the mask, and STRAY is inside it but at a depth that cannot be the object's.
INSIDE, SILHOUETTE, CONTACT, OCCLUDED, CUT_OFF, AROUND, STRAY = range(7)


class Surface(NamedTuple):
    """Oriented points in metres. The floor is z = 0, and the camera is above the origin."""

    points: np.ndarray  # (N, 3) float32
    normals: np.ndarray  # (N, 3) float32, facing the camera
    areas: np.ndarray  # (N,) float32: square metres that each point stands for
    kinds: np.ndarray  # (N,) uint8: INSIDE to STRAY
    outward: np.ndarray  # (N, 2) float32: the way out of the mask, right and up; 0 inside it
    bends: np.ndarray  # (N, 2) float32: depth's second difference along the row and the column


def focused(scan: Scan) -> Scan:
    """The grounded object with its surroundings, averaged down to about `SPACING` a pixel."""
    scan = grounded(scan)
    top, bottom, left, right, distance = mask_bounds(scan.depth, scan.mask)
    if not distance:
        raise ValueError("the mask covers no pixel that has a depth reading")
    camera = scan.camera
    focal = (camera.fx * camera.fy) ** 0.5
    step = max(1, min(round(SPACING * focal / distance), camera.height, camera.width))
    margin = max(round(MARGIN * focal / distance), (BORDER + 2) * step)

    def span(low: int, high: int, limit: int) -> slice:
        start = max(0, low - margin)
        return slice(start, start + (min(limit, high + margin) - start) // step * step)

    window = span(top, bottom, camera.height), span(left, right, camera.width)
    depth, mask = _shrink(
        np.ascontiguousarray(scan.depth[window]), np.ascontiguousarray(scan.mask[window]), step
    )
    camera = camera.window(*window).resized(depth.shape[1], depth.shape[0])
    return replace(scan, depth=depth, mask=mask, camera=camera)


def surface(scan: Scan) -> Surface:
    """The points of a focused scan: all of the object's, and a quarter of those around it."""
    assert scan.up is not None and scan.height is not None
    c = scan.camera
    to_world = np.ascontiguousarray(world_to_camera(scan.up, scan.height)[:3, :3].T)
    intrinsics = float(c.fx), float(c.fy), float(c.cx), float(c.cy)
    return Surface(*_oriented(scan.depth, scan.mask, intrinsics, to_world, float(scan.height)))


@kernel
def mask_bounds(depth: np.ndarray, mask: np.ndarray) -> tuple[int, int, int, int, float]:
    """The half-open box of the masked readings, and their harmonic mean depth (0 if none)."""
    top, bottom, left, right, count, total = mask.shape[0], 0, mask.shape[1], 0, 0, 0.0
    for v in range(mask.shape[0]):
        for u in range(mask.shape[1]):
            if mask[v, u] and depth[v, u] > 0:
                top, bottom, left, right = min(top, v), v + 1, min(left, u), max(right, u + 1)
                count += 1
                total += 1 / depth[v, u]
    return top, bottom, left, right, count / total if count else 0.0


@kernel
def _jump(z: float) -> float:
    """The largest step in depth between neighbours on one surface."""
    return 0.05 + 0.02 * z


@kernel
def _shrink(depth: np.ndarray, mask: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Average blocks of step x step pixels, each over the surface that its centre belongs to."""
    shape = depth.shape[0] // step, depth.shape[1] // step
    small, member = np.zeros(shape, np.float32), np.zeros(shape, np.bool_)
    for row in range(shape[0]):
        for column in range(shape[1]):
            v0, u0 = row * step, column * step
            z, inside = depth[v0 + step // 2, u0 + step // 2], mask[v0 + step // 2, u0 + step // 2]
            count, total = 0, 0.0
            for v in range(v0, v0 + step):
                for u in range(u0, u0 + step):
                    if depth[v, u] > 0 and mask[v, u] == inside:
                        z = z if z > 0 else depth[v, u]  # the centre is a hole
                        if abs(depth[v, u] - z) < _jump(z):
                            count += 1
                            total += depth[v, u]
            small[row, column], member[row, column] = total / max(count, 1), inside
    return small, member


@kernel(fastmath=True)
def _slopes(depth: np.ndarray, mask: np.ndarray, v: int, u: int) -> tuple[float, float]:
    """∂z/∂u and ∂z/∂v, by least squares over the eight neighbours that share the surface."""
    z = depth[v, u]
    uu, uv, vv, uz, vz = 1e-3, 0.0, 1e-3, 0.0, 0.0
    for dv in range(-min(v, 1), min(depth.shape[0] - v, 2)):
        for du in range(-min(u, 1), min(depth.shape[1] - u, 2)):
            dz = depth[v + dv, u + du] - z
            if mask[v + dv, u + du] == mask[v, u] and abs(dz) < min(z, 2 * _jump(z)):
                uu, uv, vv = uu + du * du, uv + du * dv, vv + dv * dv
                uz, vz = uz + du * dz, vz + dv * dz
    determinant = uu * vv - uv * uv
    return (vv * uz - uv * vz) / determinant, (uu * vz - uv * uz) / determinant


@kernel
def _kind(depth: np.ndarray, mask: np.ndarray, v: int, u: int) -> int:
    """What an object's pixel borders on. Depth is read a pixel further out, past any smear."""
    rows, columns = depth.shape
    if min(v, u, rows - 1 - v, columns - 1 - u) < BORDER:
        return CUT_OFF
    kind, z = INSIDE, depth[v, u]
    for dv, du in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        if not mask[v + dv, u + du]:
            beyond = depth[v + 2 * dv, u + 2 * du]
            if beyond == 0 or beyond > z + _jump(z):
                kind = max(kind, SILHOUETTE)
            else:
                kind = max(kind, OCCLUDED if beyond < z - _jump(z) else CONTACT)
    return kind


@kernel
def _inside(mask: np.ndarray, v: int, u: int) -> bool:
    return 0 <= v < mask.shape[0] and 0 <= u < mask.shape[1] and mask[v, u]


@kernel
def _bend(depth: np.ndarray, mask: np.ndarray, v: int, u: int, dv: int, du: int) -> float:
    """Positive where the object bulges towards the camera. NaN where a neighbour is missing."""
    if _inside(mask, v - dv, u - du) and _inside(mask, v + dv, u + du):
        before, after = depth[v - dv, u - du], depth[v + dv, u + du]
        if min(before, after) > 0:
            return before + after - 2 * depth[v, u]
    return np.nan


@kernel
def _solid_range(depth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    """The depths that the object can have. An outline always catches some of what lies before
    and behind, so they are judged from pixels amid a surface, and barely from the rest.
    """
    histogram, total = np.zeros(int(FARTHEST / SPACING) + 1), 0.0
    for v in range(1, depth.shape[0] - 1):
        for u in range(1, depth.shape[1] - 1):
            z = depth[v, u]
            if mask[v, u] and z > 0:
                weight = 1.0
                for dv, du in ((0, 1), (0, -1), (1, 0), (-1, 0)):
                    if not mask[v + dv, u + du] or abs(depth[v + dv, u + du] - z) > _jump(z):
                        weight *= 0.15
                histogram[int(min(z, FARTHEST) / SPACING)] += weight
                total += weight
    near, far, below = 0.0, np.inf, 0.0
    for b in range(len(histogram) - 1):
        if below < STRAYS * total:
            near = b * SPACING
        below += histogram[b]
        if below > (1 - STRAYS) * total:
            far = min(far, b * SPACING)
    return near - SLACK, far + SLACK


@kernel
def _oriented(
    depth: np.ndarray,
    mask: np.ndarray,
    intrinsics: tuple[float, float, float, float],
    to_world: np.ndarray,
    height: float,
) -> tuple[np.ndarray, ...]:
    fx, fy, cx, cy = intrinsics
    points, normals = np.empty((depth.size, 3), np.float32), np.empty((depth.size, 3), np.float32)
    areas, kinds = np.empty(depth.size, np.float32), np.empty(depth.size, np.uint8)
    outward, bends = np.zeros((depth.size, 2), np.float32), np.zeros((depth.size, 2), np.float32)
    near, far = _solid_range(depth, mask)
    n = 0
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            z = depth[v, u]
            if z <= 0 or (not mask[v, u] and (u | v) & 1):
                continue
            x, y = (u - cx) / fx, (v - cy) / fy
            along_u, along_v = _slopes(depth, mask, v, u)
            nx, ny = fx * along_u, fy * along_v
            nz = -z - x * nx - y * ny  # so that the normal's product with the ray (x, y, 1) is -z
            length = np.sqrt(nx * nx + ny * ny + nz * nz)
            facing = z / length
            if facing < GRAZING and not mask[v, u]:
                continue
            for i in range(3):
                a, b, c = to_world[i, 0], to_world[i, 1], to_world[i, 2]
                points[n, i] = z * (a * x + b * y + c)
                normals[n, i] = (a * nx + b * ny + c * nz) / length
            points[n, 2] += height
            areas[n] = z * z / (fx * fy * max(facing, 2 * GRAZING)) * (1 if mask[v, u] else 4)
            kinds[n] = AROUND
            if mask[v, u] and (facing < GRAZING or not near < z < far):
                kinds[n] = STRAY
            elif mask[v, u]:
                kinds[n] = _kind(depth, mask, v, u)
                bends[n, 0] = _bend(depth, mask, v, u, 0, 2)
                bends[n, 1] = _bend(depth, mask, v, u, 2, 0)
                for k in range(-1, 2 if kinds[n] != INSIDE else -1):
                    outward[n, 0] += _inside(mask, v + k, u - 1) - _inside(mask, v + k, u + 1)
                    outward[n, 1] += _inside(mask, v + 1, u + k) - _inside(mask, v - 1, u + k)
            n += 1
    return points[:n], normals[:n], areas[:n], kinds[:n], outward[:n], bends[:n]
