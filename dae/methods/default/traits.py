"""What the grids count: the traits of each point and of pairs of points, and the whole's measures.

A trait runs from 0 to 1 along a grid's axis. A weight is scaled so that a cell that holds 1 is half
full. The surface is aligned. Lengths are shares of the object's box or its diagonal, unless they
are said to be in metres.
"""

from typing import Any

import numpy as np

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
from retrieval.compiled.jit import inner, kernel

CEILING = 1.7  # metres at which the axis of height ends...
RADIUS = 1.3  # ...that of the distance from the middle...
SPAN = 3.0  # ...that of the distance within a pair...
SIDE = 2.5  # ...and the measure of a side
DIAGONALS = 0.02, 6.0  # metres, at the ends of the logarithmic measure of size
OVERHANG = 0.25  # the most that a seen normal points down
BOX_SLACK = 0.04  # of the diagonal, added to each side of a box, which may be flat
REACH = 0.4  # of the diagonal: how far from the box other surfaces count
HALF_STRAY, HALF_BEND = 0.5, 0.013  # of the diagonal: halfway along axes that have no end

OWN_WEIGHT, PAIR_WEIGHT, STRAY_WEIGHT, EDGE_WEIGHT = 100, 120, 100, 8  # in all
FEW_POINTS = 20  # strays weigh no more for an object with fewer
AROUND_AREA = 0.02  # of the diagonal squared, which weighs 1

PAIRS = 768
GOLDEN = 0.6180339887498949
LEVEL, PLUMB = 0.8, 0.4  # the least and the most upward part of such a normal
PROPORTIONS, SIZES = 7, 18  # measures without a unit, and in metres


def fill(rows: np.ndarray, surface: Surface, box: np.ndarray, unit: float) -> None:
    """Write the traits of PAIRS pairs, and then of each point, into zeroed records."""
    own, diagonal = np.flatnonzero(surface.own), _diagonal(box)
    if len(own):
        _pair_traits(rows[:PAIRS], surface.points, surface.normals, own, diagonal, unit)
    area = surface.areas[own].sum(dtype=float) + 1e-9
    _point_traits(rows[PAIRS:], surface, len(own), area, box, diagonal, unit)


def measures(
    surface: Surface, box: np.ndarray, unit: float, aside: float, camera_height: float
) -> np.ndarray:
    """The PROPORTIONS: the angles of view, the areas and the sides. Then the SIZES: the diagonal,
    the areas, and the boxes of the object, its level part and its plumb part.
    """
    own, upward, diagonal = surface.own, surface.normals[:, 2], _diagonal(box)
    level, plumb = own & (upward > LEVEL), own & (np.abs(upward) < PLUMB)
    area, level_area = float(surface.areas @ own), float(surface.areas @ level)
    x, y, z = box.mean(axis=0)
    downward = np.arctan2(camera_height - z, np.hypot(x, y))
    angles = aside / (np.pi / 4), 0.2 + downward / 2
    areas = area**0.5 / diagonal, level_area / (area + 1e-9)

    low, high = unit * np.stack([box, surface.box(level), surface.box(plumb)], axis=1)
    size = np.log(unit * diagonal / DIAGONALS[0]) / np.log(DIAGONALS[1] / DIAGONALS[0])
    squares = unit * np.sqrt([area, 2 * level_area]) / SIDE
    boxes = np.sqrt((high - low) / SIDE).ravel(), low[:, 2] / CEILING, high[:, 2] / CEILING
    return np.concatenate([angles, areas, (box[1] - box[0]) / diagonal, [size], squares, *boxes])


def _diagonal(box: np.ndarray) -> float:
    return float(np.sqrt(np.square(box[1] - box[0]).sum())) + 1e-3


@inner
def squeeze(length: float, half: float) -> float:
    """Map any length into (0, 1), with 0 at the middle and ±`half` halfway to the ends."""
    return 0.5 + 0.5 * length / (abs(length) + half)


@kernel
def _point_traits(
    rows: Any,
    surface: Surface,
    count: int,
    total: float,
    box: np.ndarray,
    diagonal: float,
    unit: float,
) -> None:
    """`count` and `total` are the number and the area of the object's own points."""
    points, normals, areas, kinds, outward, bends = surface
    width, length, tall = box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[1, 2] - box[0, 2]
    slack, reach = BOX_SLACK * diagonal, REACH * diagonal
    for i in range(len(rows)):
        t, kind = rows[i], kinds[i]
        x, y = points[i, 0] - box[0, 0] - width / 2, points[i, 1] - box[0, 1] - length / 2
        z, nx, ny, nz = points[i, 2], normals[i, 0], normals[i, 1], normals[i, 2]
        t.height, t.slope = unit * z / CEILING, (nz + OVERHANG) / (1 + OVERHANG)
        below_top = (box[1, 2] - z) / diagonal

        if kind == STRAY:
            t.stray, t.y = STRAY_WEIGHT / (count + FEW_POINTS), squeeze(y / diagonal, HALF_STRAY)
            continue

        if kind == AROUND:
            past_x, past_y = max(abs(x) - width / 2, 0.0), max(abs(y) - length / 2, 0.0)
            gap = np.sqrt(past_x * past_x + past_y * past_y)
            if gap < reach:
                t.gap, t.drop = np.sqrt(gap / reach), 0.5 + below_top
                t.x, t.y = 0.5 + x / (width + 2 * reach), 0.5 + y / (length + 2 * reach)
                t.around = w = areas[i] / (AROUND_AREA * diagonal * diagonal)
                t.around_x, t.around_y, t.around_z = w * nx * nx, w * ny * ny, w * nz * nz
            continue

        # Where the point lies: within the box, and from the middle of its top.
        t.x, t.y = 0.5 + x / (width + slack), 0.5 + y / (length + slack)
        t.z = 0.5 + (z - box[0, 2] - tall / 2) / (tall + slack)
        radius = np.sqrt(x * x + y * y)
        t.radius, t.drop = 2 * radius / diagonal, below_top
        t.reach = np.sqrt(unit * radius / RADIUS)

        # Its share of the object's area, also split by the axis that it faces.
        t.share = w = OWN_WEIGHT * areas[i] / total
        t.share_x, t.share_y, t.share_z = w * nx * nx, w * ny * ny, w * nz * nz
        t.facing = 0.5 + nx / 2
        if not np.isnan(bends[i, 0]):
            t.share_across, t.bend_across = w, squeeze(bends[i, 0] / diagonal, HALF_BEND)
        if not np.isnan(bends[i, 1]):
            t.share_down, t.bend_down = w, squeeze(bends[i, 1] / diagonal, HALF_BEND)

        # The object ends at its outline, and goes on where something covers it.
        if kind != INSIDE:
            w = EDGE_WEIGHT / np.sqrt(count)  # an outline grows as the root of its area
            t.silhouette, t.contact = w * (kind == SILHOUETTE), w * (kind == CONTACT)
            t.occluded, t.cut_off = w * (kind == OCCLUDED), w * (kind == CUT_OFF) / 2
            t.outline = t.silhouette + t.contact
            t.outward = 0.5 + np.arctan2(outward[i, 0], outward[i, 1]) / (2 * np.pi)


@kernel(fastmath=True)
def _pair_traits(
    rows: Any,
    points: np.ndarray,
    normals: np.ndarray,
    own: np.ndarray,
    diagonal: float,
    unit: float,
) -> None:
    """Pairs of points from a Fibonacci lattice, which is more even than a random draw."""
    for k in range(len(rows)):
        i, j = own[k * len(own) // len(rows)], own[int(k * GOLDEN % 1 * len(own))]
        square, agreement, bulge = 1e-12, 0.0, 0.0
        for axis in range(3):
            step = points[i, axis] - points[j, axis]
            square += step * step
            agreement += normals[i, axis] * normals[j, axis]
            bulge += (normals[i, axis] - normals[j, axis]) * step
        t, span = rows[k], np.sqrt(square)
        t.pair, t.span = PAIR_WEIGHT / len(rows), span / diagonal
        rise = points[i, 2] - points[j, 2]
        t.height, t.other_height = unit * points[i, 2] / CEILING, unit * points[j, 2] / CEILING
        t.level_span = np.sqrt(unit * np.sqrt(max(square - rise * rise, 0.0)) / SPAN)
        t.agreement = 0.5 + agreement / 2  # 1 for parallel normals
        t.convexity = 0.5 + bulge / span / 3  # above ½ where the normals lean apart
