"""Polygons to triangles. A fan would cover the notch of an L-shaped desk top, so clip ears."""

import numpy as np
from numba import njit

from render.formats.limits import check_face_count
from render.jit import cached

MAX_CORNERS = 10_000  # of one polygon, since clipping a concave one takes quadratic time
STRAIGHT = 1e-11  # a smaller turn is rounding, whose sign would differ from test to test


def check_corners(corners: np.ndarray, count: int) -> np.ndarray:
    """The same as integers, if each is one of `count` vertices."""
    if not ((corners >= 0) & (corners < count) & (corners == np.rint(corners))).all():
        raise ValueError(f"a face refers to a vertex that is not among its {count:,}")
    return corners.astype(np.int64)


def strip_triangles(strip: np.ndarray) -> np.ndarray:
    """The triangles (N - 2, 3) of a strip (N,), all wound alike."""
    triangles = np.column_stack([strip[:-2], strip[1:-1], strip[2:]])
    triangles[1::2] = triangles[1::2, ::-1]
    return triangles


def corner_triangles(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`triangulate` in terms of places in `corners`, for values that a corner has of its own."""
    points = vertices[check_corners(corners, len(vertices))]
    return triangulate(points, np.arange(len(corners)), sizes)


def triangulate(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Triangles (F, 3) that cover the polygons.

    `corners` lists their 0-based vertices, polygon after polygon, and `sizes` how many each has.
    Points and lines, which have under three, are dropped.
    """
    corners, sizes = check_corners(corners, len(vertices)), sizes.astype(np.int64)
    if sizes.sum() != len(corners) or (sizes < 0).any():
        raise ValueError("its faces have other numbers of corners than are announced")
    if (sizes == 3).all():
        check_face_count(len(sizes))
        return corners.reshape(-1, 3)
    if sizes.max() > MAX_CORNERS:
        raise ValueError(f"a face has {sizes.max():,} corners, and the limit is {MAX_CORNERS:,}")
    count = np.maximum(sizes - 2, 0).sum()
    check_face_count(count)
    triangles = np.empty((count, 3), np.int64)
    flat, links = np.empty((sizes.max(), 2)), np.empty((2, sizes.max()), np.int64)
    _clip_all(np.ascontiguousarray(vertices, np.float64), corners, sizes, flat, links, triangles)
    return triangles


@cached
@njit(nogil=True)
def _clip_all(
    vertices: np.ndarray,
    corners: np.ndarray,
    sizes: np.ndarray,
    flat: np.ndarray,
    links: np.ndarray,
    triangles: np.ndarray,
) -> None:
    """Fill `triangles`. `flat` and `links` are scratch space for the largest polygon."""
    before, after = links[0], links[1]  # each remaining corner's neighbours
    first, done = 0, 0
    for size in sizes:
        polygon = corners[first : first + size]
        first += size
        if size < 3:
            continue
        _flatten(vertices, polygon, flat)
        fan = True  # serves a convex polygon, and what is left of one that crosses itself
        for i in range(size):
            before[i], after[i] = (i - 1) % size, (i + 1) % size
            fan &= _turn(flat, before[i], i, after[i]) >= 0
        b, left, tried = 1, size, 0
        while left > 2:
            a, c = before[b], after[b]
            fan |= tried > left
            if fan or _is_ear(flat, before, after, b):
                triangles[done, 0], triangles[done, 1] = polygon[a], polygon[b]
                triangles[done, 2] = polygon[c]
                after[a], before[c] = c, a
                done, left, tried = done + 1, left - 1, 0
                b = c if fan else a  # the next ear is most likely beside this one
            else:
                b, tried = c, tried + 1


@cached
@njit(nogil=True)
def _flatten(vertices: np.ndarray, polygon: np.ndarray, flat: np.ndarray) -> None:
    """Project onto the coordinate plane where the polygon is largest, running anticlockwise."""
    origin, best, axis = polygon[0], 0.0, 0
    for u in range(3):
        v, area = (u + 1) % 3, 0.0
        for i in range(1, len(polygon) - 1):
            p, q = polygon[i], polygon[i + 1]
            area += (vertices[p, u] - vertices[origin, u]) * (vertices[q, v] - vertices[origin, v])
            area -= (vertices[p, v] - vertices[origin, v]) * (vertices[q, u] - vertices[origin, u])
        if abs(area) > abs(best):
            best, axis = area, u
    for i in range(len(polygon)):
        flat[i, 0] = vertices[polygon[i], axis] * (1.0 if best > 0 else -1.0)
        flat[i, 1] = vertices[polygon[i], (axis + 1) % 3]


@cached
@njit(nogil=True)
def _is_ear(flat: np.ndarray, before: np.ndarray, after: np.ndarray, b: int) -> bool:
    """Whether the corner at b is convex, and the rest of the outline stays out of its triangle."""
    a, c = before[b], after[b]
    turn = _turn(flat, a, b, c)
    if turn <= 0:
        return turn == 0  # a triangle without area can always go
    p = after[c]
    while p != a:
        ab, bc, ca = _turn(flat, a, b, p), _turn(flat, b, c, p), _turn(flat, c, a, p)
        if ab >= 0 and bc >= 0 and ca >= 0:
            at_corner = (ab == 0) + (bc == 0) + (ca == 0) >= 2  # as at a bridge to a hole
            if not at_corner and _turn(flat, before[p], p, after[p]) <= 0:
                return False
        p = after[p]
    return True


@cached
@njit(nogil=True)
def _turn(flat: np.ndarray, a: int, b: int, c: int) -> float:
    """Twice the signed area of a triangle: positive if it runs anticlockwise."""
    left = (flat[b, 0] - flat[a, 0]) * (flat[c, 1] - flat[a, 1])
    right = (flat[b, 1] - flat[a, 1]) * (flat[c, 0] - flat[a, 0])
    return left - right if abs(left - right) > STRAIGHT * abs(left) else 0.0
