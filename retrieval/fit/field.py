"""Distance fields: grids that say, in one look-up, how far a surface is and in which direction.

`cells` (n, n, n, 4) is uint8. Each cell holds the unit vector from the nearest surface point to
the cell's centre, and that distance, so it gives a plane that touches the surface. `box` (7,) holds
the grid's low corner, the sides of a cell, and the length that one step of the distance stands for.
"""

import math

import numpy as np

from retrieval.fit.vectors import (
    Vector,
    cross,
    dot,
    inlined,
    inner,
    kernel,
    minus,
    row,
    times,
    unit,
)

MESH_CELLS = 24  # along each side of a mesh's field: 55 kB
POINT_CELLS = 40
SAMPLES = 256  # surface points kept for each mesh
MESH_MARGIN = 0.02  # around a unit mesh, besides one cell
DISTANCE_STEPS = 768  # in a grid's diagonal; a byte reaches a third of it
LEAN = 0.5  # cells; see `look_up`
EITHER_SIDE = 0.0, 0.0, 0.0
FAR = 1e30  # the squared distance of a cell that knows no surface point yet


def mesh_field(vertices: np.ndarray, faces: np.ndarray) -> dict[str, np.ndarray]:
    """`cells`, `box`, `extents` (3,) and surface `samples` (SAMPLES, 3) of a unit mesh.

    All of them follow from the surface alone, not from the order of vertices or faces. The first
    few samples, however few, are spread over the whole surface.
    """
    vertices = np.ascontiguousarray(vertices, np.float64)
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    box, nearest, squares = _grid(low, high, MESH_MARGIN + (high - low) / MESH_CELLS, MESH_CELLS)
    _seed_triangles(vertices, np.ascontiguousarray(faces, np.int64), box, nearest, squares)
    seeded = np.argwhere(squares < FAR)
    points = nearest[tuple(seeded.T)]
    off_centre = np.abs((points - box[:3]) / box[3:6] - seeded - 0.5).max(axis=1)
    own = off_centre <= max(off_centre.min(), 0.5)  # points that lie in their cell
    samples = points[own][scattered(seeded[own])]
    return {
        "cells": _finish(box, nearest, squares),
        "box": box,
        "extents": high - low,
        "samples": np.resize(samples, (SAMPLES, 3)).astype(np.float32),
    }


def point_field(points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The `cells` and `box` of points (N, 3). The few farthest strays may be left out."""
    low, high = np.quantile(points, [0.005, 0.995], axis=0, method="nearest")
    box, nearest, squares = _grid(low, high, margin, POINT_CELLS)
    _seed_points(points, box, nearest, squares)
    return _finish(box, nearest, squares), box


def surface_distances(
    points: np.ndarray, corners: np.ndarray, within: np.ndarray | float = np.inf
) -> np.ndarray:
    """The exact distances (N,) from points (N, 3) to the nearest of the triangles (F, 3, 3), or
    `within` where that is less.
    """
    flat = np.ascontiguousarray(corners, np.float64).reshape(-1, 3)
    squares = np.minimum(np.square(within), np.full(len(points), FAR))
    _surface_squares(np.ascontiguousarray(points.T, np.float64), flat, squares)
    return np.sqrt(squares)


def scattered(places: np.ndarray) -> np.ndarray:
    """An order (N,) of whole grid coordinates (N, 2 or 3) in which every prefix is evenly spread.

    It sorts by a low-discrepancy dither, whose steps are powers of the root of x^(d+1) = x + 1.
    """
    dimensions = places.shape[1]
    root = {2: 1.324717957244746, 3: 1.220744084605760}[dimensions]
    return np.argsort((places / root ** np.arange(1, dimensions + 1)).sum(axis=1) % 1)


def _grid(
    low: np.ndarray, high: np.ndarray, margin: float | np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A box, and room for each cell's nearest point (n, n, n, 3) and its squared distance."""
    sides = high - low + 2 * margin
    box = np.array([*(low - margin), *(sides / n), np.linalg.norm(sides) / DISTANCE_STEPS], float)
    return box, np.full((n, n, n, 3), 1e16), np.full((n, n, n), FAR)


def _finish(box: np.ndarray, nearest: np.ndarray, squares: np.ndarray) -> np.ndarray:
    cells = np.empty((*squares.shape, 4), np.uint8)
    _spread(box, nearest, squares, cells)
    return cells


@inlined
def look_up(
    cells: np.ndarray, box: np.ndarray, p: Vector, side: Vector
) -> tuple[Vector, Vector, bool]:
    """The offset to `p` from a surface point near it, the normal there, and if `p` is in the grid.

    Inside the grid, the offset's product with the normal is the better measure of distance.
    Where `p` is known to face a `side`, a unit vector, the cell is taken a little that way: the two
    faces of a thin board may share a cell, and the one that was seen is wanted.
    """
    n = len(cells)
    x, y, z = (p[0] - box[0]) / box[3], (p[1] - box[1]) / box[4], (p[2] - box[2]) / box[5]
    x, y, z = x + LEAN * side[0], y + LEAN * side[1], z + LEAN * side[2]
    i, j, k = _clamp(x, n), _clamp(y, n), _clamp(z, n)
    normal = cells[i, j, k, 0] / 127 - 1, cells[i, j, k, 1] / 127 - 1, cells[i, j, k, 2] / 127 - 1
    offset = minus(minus(p, _centre(box, i, j, k)), times(normal, -box[6] * cells[i, j, k, 3]))
    return offset, normal, (0 <= x < n) & (0 <= y < n) & (0 <= z < n)


@inlined
def _clamp(position: float, n: int) -> int:
    """The cell at a position along one axis. It is unsigned, which makes indexing cheaper."""
    return np.uint32(min(max(position, 0.0), n - 1.0))  # type: ignore[return-value]


@inlined
def _centre(box: np.ndarray, i: float, j: float, k: float) -> Vector:
    return box[0] + (i + 0.5) * box[3], box[1] + (j + 0.5) * box[4], box[2] + (k + 0.5) * box[5]


@inlined
def _offer(
    box: np.ndarray, nearest: np.ndarray, squares: np.ndarray, i: int, j: int, k: int, p: Vector
) -> None:
    """Make `p` the cell's nearest point, unless it knows a nearer one."""
    offset = minus(_centre(box, i, j, k), p)
    if dot(offset, offset) < squares[i, j, k]:
        squares[i, j, k] = dot(offset, offset)
        nearest[i, j, k, 0], nearest[i, j, k, 1], nearest[i, j, k, 2] = p


@kernel
def _seed_points(
    points: np.ndarray, box: np.ndarray, nearest: np.ndarray, squares: np.ndarray
) -> None:
    """Offer each point to the cell that holds it."""
    for index in range(len(points)):
        p = row(points, index)
        x, y, z = (p[0] - box[0]) / box[3], (p[1] - box[1]) / box[4], (p[2] - box[2]) / box[5]
        if 0 <= x < len(squares) and 0 <= y < len(squares) and 0 <= z < len(squares):
            _offer(box, nearest, squares, int(x), int(y), int(z), p)


@inlined
def _on_segment(p: Vector, a: Vector, b: Vector) -> tuple[float, Vector]:
    """The squared distance from `p` to the segment ab, and the nearest point of it."""
    along = minus(a, b)
    share = min(max(dot(minus(a, p), along) / max(dot(along, along), 1e-30), 0.0), 1.0)
    q = minus(a, times(along, share))
    return dot(minus(p, q), minus(p, q)), q


@inner
def _on_triangle(p: Vector, a: Vector, b: Vector, c: Vector, normal: Vector) -> Vector:
    """The point of a triangle nearest to `p`: straight below it, or else on an edge."""
    pa, pb, pc = minus(a, p), minus(b, p), minus(c, p)
    if min(dot(cross(pa, pb), normal), dot(cross(pb, pc), normal), dot(cross(pc, pa), normal)) > 0:
        return minus(p, times(normal, -dot(pa, normal)))
    best = _on_segment(p, a, b)
    for other in (_on_segment(p, b, c), _on_segment(p, c, a)):
        best = other if other[0] < best[0] else best
    return best[1]


@kernel
def _surface_squares(xyz: np.ndarray, corners: np.ndarray, squares: np.ndarray) -> None:
    """Lower `squares` to those from points (3, N) to triangles, as rows of `corners` in threes."""
    for first in range(0, len(corners), 3):
        a, b, c = row(corners, first), row(corners, first + 1), row(corners, first + 2)
        normal = unit(cross(minus(b, a), minus(c, a)))[0]
        reach = max(unit(minus(b, a))[1], unit(minus(c, a))[1])
        for i in range(len(squares)):
            p = xyz[0, i], xyz[1, i], xyz[2, i]
            least = max(abs(dot(minus(p, a), normal)), unit(minus(p, a))[1] - reach)
            if least * least < squares[i]:
                offset = minus(p, _on_triangle(p, a, b, c, normal))
                squares[i] = min(squares[i], dot(offset, offset))


@inlined
def _span(low: float, side: float, a: float, b: float, c: float) -> tuple[int, int]:
    """The half-open range of cells that three coordinates span, and that `look_up` leans into."""
    first, last = (min(a, b, c) - low) / side - LEAN, (max(a, b, c) - low) / side + LEAN
    return int(first), int(last) + 1


@kernel
def _seed_triangles(
    vertices: np.ndarray,
    faces: np.ndarray,
    box: np.ndarray,
    nearest: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Offer each triangle's nearest point to the cells that it may pass through or beside."""
    for face in range(len(faces)):
        a, b = row(vertices, faces[face, 0]), row(vertices, faces[face, 1])
        c = row(vertices, faces[face, 2])
        normal = unit(cross(minus(b, a), minus(c, a)))[0]
        reach = (abs(normal[0]) * box[3] + abs(normal[1]) * box[4] + abs(normal[2]) * box[5]) * (
            0.5 + LEAN
        )
        i0, i1 = _span(box[0], box[3], a[0], b[0], c[0])
        j0, j1 = _span(box[1], box[4], a[1], b[1], c[1])
        k0, k1 = _span(box[2], box[5], a[2], b[2], c[2])
        for i in range(i0, i1):
            for j in range(j0, j1):
                for k in range(k0, k1):
                    centre = _centre(box, i, j, k)
                    above = abs(dot(minus(centre, a), normal))
                    if above <= reach + 1e-9 and above * above < squares[i, j, k]:
                        p = _on_triangle(centre, a, b, c, normal)
                        _offer(box, nearest, squares, i, j, k, p)


@inlined
def _onwards(step: int, n: int) -> range:
    """The cells along an axis that have a neighbour `step` behind them, in that direction."""
    return range(n - 2, -1, -1) if step < 0 else range(step, n)


@kernel
def _spread(box: np.ndarray, nearest: np.ndarray, squares: np.ndarray, cells: np.ndarray) -> None:
    """Pass nearest points from cell to cell, both ways along each axis, and pack the result."""
    n = len(squares)
    for di, dj, dk in ((0, 0, 1), (0, 0, -1), (0, 1, 0), (0, -1, 0), (1, 0, 0), (-1, 0, 0)):
        for i in _onwards(di, n):
            for j in _onwards(dj, n):
                for k in _onwards(dk, n):
                    a, b, c = i - di, j - dj, k - dk
                    p = nearest[a, b, c, 0], nearest[a, b, c, 1], nearest[a, b, c, 2]
                    _offer(box, nearest, squares, i, j, k, p)
    for i in range(n):
        for j in range(n):
            for k in range(n):
                centre, distance = _centre(box, i, j, k), math.sqrt(squares[i, j, k])
                for axis in range(3):
                    normal = (centre[axis] - nearest[i, j, k, axis]) / max(distance, 1e-12)
                    cells[i, j, k, axis] = int(127.5 + 127 * normal)
                cells[i, j, k, 3] = int(min(distance / box[6] + 0.5, 255.0))
