"""What a depth frame says about one object: where its surface is, and where space is empty."""

import math
from typing import NamedTuple

import numpy as np

from retrieval.fit.field import Vector, cross, inlined, kernel, minus, point_field, scattered, unit

PIXELS = 3000  # about this many of the object's pixels are kept
FIELD_MARGIN = 0.1  # metres
GRAZING = 6.0  # at the mask's edge, depth that climbs this many pixel widths a pixel is smear
STRAYS, SLACK = 0.1, 0.15  # the share of ranges cut at each end, and the metres given back
ANGLES = 45  # directions tried in a quarter turn, to find the one that the object's sides follow


class Evidence(NamedTuple):
    """A thinned window of the frame, and the object's points in the world."""

    depth: np.ndarray  # (H, W) float32 metres, 0 where there is no reading
    mask: np.ndarray  # (H, W) bool
    projection: np.ndarray  # (3, 4): a world point to (column · depth, row · depth, depth)
    inverse: np.ndarray  # (3, 4): the way back
    points: np.ndarray  # (N, 3); every prefix is spread over the mask
    normals: np.ndarray  # (N, 3), facing the camera
    cells: np.ndarray  # the points' distance field
    box: np.ndarray


def window(seen: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns to keep, given the object's pixels (H, W) that have a reading.

    The window reaches as far again as the object on each side, to catch models that stick out.
    """
    rows, columns = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
    if not len(rows):
        raise ValueError("the mask covers no pixel that has a depth reading")
    step = math.ceil(math.sqrt(np.count_nonzero(seen) / PIXELS))
    margin = int(max(np.ptp(rows), np.ptp(columns))) + 1

    # Of all the ways to lay the thinned grid, take the fullest: it cannot miss a sparse mask.
    part = seen[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    phase = max(np.ndindex(step, step), key=lambda p: part[p[0] :: step, p[1] :: step].sum())

    def span(used: np.ndarray, shift: int) -> slice:
        anchor = int(used[0]) + shift
        return slice(anchor - min(margin, anchor) // step * step, int(used[-1]) + margin, step)

    return span(rows, phase[0]), span(columns, phase[1])


def gather(
    depth: np.ndarray, mask: np.ndarray, rows: slice, columns: slice, projection: np.ndarray
) -> Evidence:
    """The evidence in a `window` of a frame (H, W). `projection` (3, 4) is the window's own."""
    inverse = np.linalg.inv(np.vstack([projection, (0, 0, 0, 1)]))[:3]
    climb = GRAZING * float(np.linalg.norm(inverse[:, 0])) / rows.step
    small, smeared = _thin(
        np.ascontiguousarray(depth, np.float32),
        np.ascontiguousarray(mask, bool),
        np.arange(*rows.indices(depth.shape[0])),
        np.arange(*columns.indices(depth.shape[1])),
        min(rows.step // 2 + 1, 2),
        climb,
    )
    seen = mask[rows, columns] & (small > 0)
    if 2 * np.count_nonzero(smeared) < np.count_nonzero(seen):  # or else it is all edge
        seen &= ~smeared
    pixels = np.argwhere(seen)
    points, normals = _oriented(small, inverse, np.ascontiguousarray(pixels[scattered(pixels)]))
    field = point_field(points, FIELD_MARGIN)
    return Evidence(small, seen, projection, inverse, points, normals, *field)


def outlines(points: np.ndarray, turns: int) -> np.ndarray:
    """The boxes (turns, 7) around points (N, 3), at even yaws that start along the object's sides.

    Each row holds the yaw, then the low and high ends along the turned x, the turned y, and z.
    A mask catches some of what lies before and behind, so points at a stray range are left out.
    """
    ranges = np.hypot(points[:, 0], points[:, 1])  # the camera is above the origin
    near, far = np.quantile(ranges, [STRAYS, 1 - STRAYS])
    points = points[(near - SLACK < ranges) & (ranges < far + SLACK)]
    yaws = _main_direction(points[:1000]) + np.arange(turns) * 2 * np.pi / turns
    x, y, z = points[:1000].T
    cos, sin = np.cos(yaws)[:, None], np.sin(yaws)[:, None]
    along, across = np.quantile(
        [cos * x + sin * y, cos * y - sin * x], [0.01, 0.99], axis=2
    ).T.swapaxes(0, 1)
    heights = np.tile(np.quantile(z, [0.003, 0.995]), (turns, 1))
    return np.ascontiguousarray(np.column_stack([yaws, along, across, heights]))


def _main_direction(points: np.ndarray) -> float:
    """The yaw, within a quarter turn, at which the points seen from above line up best.

    Sides, edges and rows of legs pile up in a few bins when they are projected along themselves.
    """
    bins = 96
    x, y = (points[:, :2] - np.median(points[:, :2], axis=0)).T
    radius = max(float(np.quantile(np.hypot(x, y), 0.95)), 1e-3)
    angles = np.arange(2 * ANGLES)[:, None] * np.pi / (2 * ANGLES)
    places = ((np.cos(angles) * x + np.sin(angles) * y) / radius * bins / 2.5 // 1).astype(int)
    counts = np.array([np.bincount(line % bins, minlength=bins) for line in places])
    sharpness = ((counts + np.roll(counts, 1, axis=1)) ** 2).sum(axis=1)
    return float(angles[np.argmax(sharpness[:ANGLES] + sharpness[ANGLES:]), 0])


@inlined
def noise(depth: float) -> float:
    """The most, in metres, by which a Kinect's readings of one surface differ: about 3σ."""
    return 0.005 + 0.0045 * depth * depth


@kernel
def _thin(
    depth: np.ndarray,
    mask: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    radius: int,
    climb: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Smoothed depth at the given rows and columns, and which of those pixels are smeared.

    Neighbours are averaged in opposite pairs, which leaves a plane at any slope where it is.
    """
    height, width = depth.shape
    small = np.zeros((len(rows), len(columns)), np.float32)
    smeared = np.zeros((len(rows), len(columns)), np.bool_)
    for i in range(len(rows)):
        for j in range(len(columns)):
            v, u = rows[i], columns[j]
            z = total = depth[v, u]
            count = 1
            if mask[v, u] and z > 0:
                reach = min(radius, v, u, height - 1 - v, width - 1 - u)
                edge = steep = False
                for dv in range(reach + 1):
                    for du in range(-reach if dv else 1, reach + 1):
                        a, b = depth[v + dv, u + du], depth[v - dv, u - du]
                        if not (mask[v + dv, u + du] and mask[v - dv, u - du]):
                            edge = True
                        elif min(a, b) > 0 and abs((a + b) / 2 - z) < 1.3 * noise(z):
                            total, count = total + a + b, count + 2
                        if dv + abs(du) == 1 and min(a, b) > 0:
                            steep |= min(max(a, b) - z, z - min(a, b)) > climb * z
                smeared[i, j] = edge and steep
            small[i, j] = total / count
    return small, smeared


@kernel
def _oriented(
    depth: np.ndarray, inverse: np.ndarray, pixels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The world points (N, 3) and normals (N, 3) at pixels (N, 2), given as row and column."""
    points, normals = np.empty((len(pixels), 3)), np.empty((len(pixels), 3))
    for i in range(len(pixels)):
        v, u = pixels[i, 0], pixels[i, 1]
        points[i, 0], points[i, 1], points[i, 2] = point_at(inverse, v, u, np.float64(depth[v, u]))
        normals[i, 0], normals[i, 1], normals[i, 2] = normal_at(inverse, depth, v, u)
    return points, normals


@inlined
def affine(m: np.ndarray, p: Vector) -> Vector:
    """An affine map (3, 4) of a point."""
    return (
        m[0, 0] * p[0] + m[0, 1] * p[1] + m[0, 2] * p[2] + m[0, 3],
        m[1, 0] * p[0] + m[1, 1] * p[1] + m[1, 2] * p[2] + m[1, 3],
        m[2, 0] * p[0] + m[2, 1] * p[1] + m[2, 2] * p[2] + m[2, 3],
    )


@inlined
def point_at(inverse: np.ndarray, v: int, u: int, z: float) -> Vector:
    """The world point at a pixel and depth."""
    return affine(inverse, (u * z, v * z, z))


@inlined
def _slope(z: float, before: float, after: float) -> float:
    """The change in depth over one pixel, on the smoother side; 0 where both sides jump."""
    slope = z - before if abs(z - before) < abs(after - z) else after - z
    return slope if abs(slope) < 0.05 * z else 0.0


@inlined
def normal_at(inverse: np.ndarray, depth: np.ndarray, v: int, u: int) -> Vector:
    """The unit normal at a pixel of a depth image, facing the camera."""
    height, width = depth.shape
    z = np.float64(depth[v, u])
    right = _slope(z, depth[v, u - 1] if u else 0.0, depth[v, u + 1] if u + 1 < width else 0.0)
    down = _slope(z, depth[v - 1, u] if v else 0.0, depth[v + 1, u] if v + 1 < height else 0.0)
    q = point_at(inverse, v, u, z)
    along = minus(point_at(inverse, v, u + 1, z + right), q)
    return unit(cross(minus(point_at(inverse, v + 1, u, z + down), q), along))[0]
