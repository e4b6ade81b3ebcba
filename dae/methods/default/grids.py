"""The default method's input: an object's surface, upright and in metres, poured into grids.

Every point gets a row of traits, each in [0, 1]. A grid is a histogram of three traits in which a
fourth is the weight. Weights are areas or shares, so no grid depends on the sensor's resolution.
"""

from typing import Any

import numpy as np

from dae.geometry.axes import aligned, trimmed_box
from dae.methods.default.surface import (
    AROUND,
    CONTACT,
    CUT_OFF,
    INSIDE,
    OCCLUDED,
    SILHOUETTE,
    STRAY,
    Surface,
)
from retrieval.compiled.jit import kernel

EDGE_KINDS = ("silhouette", "contact", "occluded", "cut_off")

# For each group of grids: the weights, and the number of cells along each trait.
GRIDS: dict[str, list[tuple[tuple[str, ...], dict[str, int]]]] = {
    "metres": [
        (("area_x", "area_y", "area_z"), {"x": 7, "y": 7, "z": 9}),
        (("share",), {"radius": 6, "z": 16, "slope": 4}),
        (("share",), {"z": 48, "slope": 6}),
    ],
    "shape": [
        (("share_x", "share_y", "share_z"), {"box_x": 5, "box_y": 5, "box_z": 5}),
        (("share",), {"facing": 12, "slope": 6, "box_z": 3}),
        (("share_across",), {"bend_across": 9, "box_z": 4, "slope": 3}),
        (("share_down",), {"bend_down": 9, "box_z": 4, "slope": 3}),
    ],
    "pairs": [
        (("pair",), {"span": 10, "agreement": 6, "convexity": 5}),
        (("pair",), {"level_span": 7, "z": 9, "other_z": 9}),
    ],
    "edges": [
        (EDGE_KINDS, {"box_x": 4, "box_y": 2, "box_z": 4}),
        (EDGE_KINDS, {"z": 14, "slope": 3}),
        (("edge",), {"box_x": 4, "box_z": 4, "outward": 9}),
        (("stray",), {"box_y": 7, "z": 10, "slope": 3}),
    ],
    "surroundings": [
        (("around_x", "around_y", "around_z"), {"box_x": 6, "box_y": 6, "z": 6}),
        (("around",), {"gap": 5, "z": 18, "slope": 4}),
        (("around",), {"gap": 5, "above": 13, "slope": 4}),
    ],
}
_FLAT = [(w, axes) for group in GRIDS.values() for weights, axes in group for w in weights]
_NAMES = sorted({"none"} | {name for weight, axes in _FLAT for name in (weight, *axes)})
TRAITS = np.dtype([(name, np.float32) for name in _NAMES])
# One row a grid: the weight's column, then a column and a number of cells for each of three axes.
_LAYOUT = np.array(
    [
        [_NAMES.index(weight)]
        + [k for name, n in [("none", 1), *axes.items()][-3:] for k in (_NAMES.index(name), n)]
        for weight, axes in _FLAT
    ]
)

MEASURES, BAR = 19, 16  # single figures, and the cells of the bar that shows each
_SIZES = {
    group: sum(len(weights) * int(np.prod(list(axes.values()))) for weights, axes in grids)
    for group, grids in GRIDS.items()
} | {"measures": MEASURES * BAR}
SIZE = sum(_SIZES.values())
GROUPS = {
    group: slice(int(end) - size, int(end))
    for (group, size), end in zip(_SIZES.items(), np.cumsum(list(_SIZES.values())), strict=True)
}

CEILING = 1.7  # metres: anything higher counts as this high
REACH = 0.8  # metres from the object's box within which other surfaces count
PAIRS = 768
GOLDEN = 0.6180339887498949


def encode(surface: Surface) -> np.ndarray:
    """The uint8 vector (SIZE,) of a surface: the groups of grids, then the measures."""
    surface, aside = aligned(surface)
    own = np.flatnonzero(surface.kinds < AROUND)
    box = trimmed_box(surface.points, surface.kinds < AROUND)
    rows = np.zeros(len(surface.points) + PAIRS, TRAITS)
    _point_traits(rows[PAIRS:], surface, own, box)
    _pair_traits(rows[:PAIRS], surface, own)
    image = np.empty(SIZE, np.uint8)
    _pour(rows.view(np.float32).reshape(len(rows), -1), _LAYOUT, image)
    _draw_measures(surface, box, aside, image[GROUPS["measures"]])
    return image


@kernel
def _squeeze(length: float, half: float) -> float:
    """Map any length into (0, 1), with 0 at the middle and ±`half` halfway to the ends."""
    return 0.5 + 0.5 * length / (abs(length) + half)


@kernel
def _point_traits(rows: Any, surface: Surface, own: np.ndarray, box: np.ndarray) -> None:
    """Weights are scaled so that a cell that holds 1 is half full."""
    total = 1e-9
    for i in own:
        total += surface.areas[i]
    width, length, bottom, top = box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[0, 2], box[1, 2]
    for i in range(len(rows)):
        t, kind, area = rows[i], surface.kinds[i], surface.areas[i]
        x = surface.points[i, 0] - box[0, 0] - width / 2
        y = surface.points[i, 1] - box[0, 1] - length / 2
        z = surface.points[i, 2]
        nx, ny, nz = surface.normals[i, 0], surface.normals[i, 1], surface.normals[i, 2]
        t.z, t.slope = z / CEILING, (nz + 0.25) / 1.25
        if kind == STRAY:
            t.stray, t.box_y = 100 / (len(own) + 20), _squeeze(y, 0.7)
            continue
        if kind == AROUND:
            gap = np.sqrt(max(abs(x) - width / 2, 0.0) ** 2 + max(abs(y) - length / 2, 0.0) ** 2)
            if gap < REACH:
                t.gap, t.above = np.sqrt(gap / REACH), 0.5 + (z - top) / 1.2
                t.box_x, t.box_y = 0.5 + x / (width + 2 * REACH), 0.5 + y / (length + 2 * REACH)
                t.around = a = area / 0.05
                t.around_x, t.around_y, t.around_z = a * nx * nx, a * ny * ny, a * nz * nz
            continue
        t.x, t.y = 1.4 * _squeeze(x, 0.5) - 0.2, 1.4 * _squeeze(y, 0.5) - 0.2
        t.radius, t.facing = np.sqrt(np.sqrt(x * x + y * y) / 1.3), 0.5 + nx / 2
        t.box_x, t.box_y = 0.5 + x / (width + 0.1), 0.5 + y / (length + 0.1)
        t.box_z = (z - bottom) / (top - bottom + 0.02)
        a = area / 0.02
        t.area_x, t.area_y, t.area_z = a * nx * nx, a * ny * ny, a * nz * nz
        t.share = a = 60 * area / total
        t.share_x, t.share_y, t.share_z = a * nx * nx, a * ny * ny, a * nz * nz
        if not np.isnan(surface.bends[i, 0]):
            t.share_across, t.bend_across = a, _squeeze(surface.bends[i, 0], 0.02)
        if not np.isnan(surface.bends[i, 1]):
            t.share_down, t.bend_down = a, _squeeze(surface.bends[i, 1], 0.02)
        if kind != INSIDE:
            t.edge = a = 6 / np.sqrt(len(own))  # an outline's length grows as the root of its area
            t.outward = 0.5 + np.arctan2(surface.outward[i, 0], surface.outward[i, 1]) / (2 * np.pi)
            t.silhouette, t.contact = a * (kind == SILHOUETTE), a * (kind == CONTACT)
            t.occluded, t.cut_off = a * (kind == OCCLUDED), a * (kind == CUT_OFF) / 2


@kernel
def _pair_traits(rows: Any, surface: Surface, own: np.ndarray) -> None:
    """Pairs of points from a Fibonacci lattice, which is more even than a random draw."""
    points, normals = surface.points, surface.normals
    for k in range(len(rows) if len(own) else 0):
        i, j = own[k * len(own) // len(rows)], own[int(k * GOLDEN % 1 * len(own))]
        square, agreement, bulge = 1e-12, 0.0, 0.0
        for axis in range(3):
            step = points[i, axis] - points[j, axis]
            square += step * step
            agreement += normals[i, axis] * normals[j, axis]
            bulge += (normals[i, axis] - normals[j, axis]) * step
        t, span = rows[k], np.sqrt(square)
        t.pair, t.z, t.other_z = 120 / len(rows), points[i, 2] / CEILING, points[j, 2] / CEILING
        t.span, t.agreement, t.convexity = (
            np.sqrt(span / 2),
            0.5 + agreement / 2,
            0.5 + bulge / span / 3,
        )
        t.level_span = np.sqrt(np.sqrt(max(square - step * step, 0.0)) / 2)


@kernel(fastmath=True)
def _pour(rows: np.ndarray, layout: np.ndarray, image: np.ndarray) -> None:
    """Share each row's weight among the eight cells around it, and store a cell's c as c/(1+c)."""
    one, start = np.float32(1), 0
    for g in range(len(layout)):
        weight, along_x, nx, along_y, ny, along_z, nz = layout[g]
        cells = np.zeros((nx + 1, ny + 1, nz + 1), np.float32)
        for r in range(len(rows)):
            if rows[r, weight] > 0:
                i, x = _cell(rows[r, along_x], nx)
                j, y = _cell(rows[r, along_y], ny)
                k, z = _cell(rows[r, along_z], nz)
                for di in range(2):
                    for dj in range(2):
                        amount = rows[r, weight] * (x if di else one - x) * (y if dj else one - y)
                        cells[i + di, j + dj, k] += amount * (one - z)
                        cells[i + di, j + dj, k + 1] += amount * z
        for i in range(nx):
            for j in range(ny):
                for k in range(nz):
                    image[start] = int(255 * cells[i, j, k] / (1 + cells[i, j, k]) + 0.5)
                    start += 1


@kernel(fastmath=True)
def _cell(trait: float, cells: int) -> tuple[Any, Any]:
    """The cell at or before a trait, and the fraction of the way to the next."""
    at = np.float32(min(max(trait, 0.0), 1.0)) * np.float32(cells - 1)
    return np.uint32(at), at - np.float32(np.uint32(at))


@kernel
def _draw_measures(surface: Surface, box: np.ndarray, aside: float, bars: np.ndarray) -> None:
    """The sizes of the object, of its level part and of its plumb part, each as a filling bar."""
    level, plumb = np.zeros(len(surface.kinds), np.bool_), np.zeros(len(surface.kinds), np.bool_)
    total, level_area = 1e-9, 0.0
    for i in range(len(surface.kinds)):
        if surface.kinds[i] < AROUND:
            level[i], plumb[i] = surface.normals[i, 2] > 0.8, abs(surface.normals[i, 2]) < 0.4
            total += surface.areas[i]
            level_area += surface.areas[i] * level[i]
    values = [aside / (np.pi / 4), np.sqrt(total / 4), np.sqrt(level_area / 2), level_area / total]
    for low, high in (box, trimmed_box(surface.points, level), trimmed_box(surface.points, plumb)):
        for axis in range(3):
            values.append(np.sqrt((high[axis] - low[axis]) / 2.5))
        values.append(low[2] / CEILING)
        values.append(high[2] / CEILING)
    for cell in range(len(bars)):
        bars[cell] = int(255 * min(max(values[cell // BAR] * BAR - cell % BAR, 0.0), 1.0))
