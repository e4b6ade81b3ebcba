"""What the grids count: the traits of each point and of pairs of points, and the whole's measures.

A trait runs from 0 to 1 along a grid's axis. A weight is scaled so that a cell that holds 1 is half
full. The surface is aligned, and x and y are counted from the middle of the object's box.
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
from dae.methods.default.traits import squeeze
from retrieval.compiled.jit import kernel

# Metres at which an axis ends:
CEILING = 1.7  # of height
RADIUS = 1.3  # from the middle
REACH = 0.8  # from the object's box to other surfaces
ABOVE = 0.6  # of those above or below its top
SPAN = 2.0  # between a pair
SIDE = 2.5  # of a box, among the measures
# Metres that lie halfway along an axis that has no end:
HALF_PLACE, HALF_STRAY, HALF_BEND = 0.5, 0.7, 0.02
PLACE_ZOOM = 1.4  # enlarges the middle of the first, where furniture is
OVERHANG = 0.25  # the most that a seen normal points down
BOX_SLACK, BOX_SLACK_UP = 0.1, 0.02  # metres added to a box, which may be flat

# Weights:
AREA, AROUND_AREA = 0.02, 0.05  # square metres that weigh 1
OWN_WEIGHT, PAIR_WEIGHT, STRAY_WEIGHT, EDGE_WEIGHT = 60, 120, 100, 6  # in all
FEW_POINTS = 20  # strays weigh no more for an object with fewer

PAIRS = 768
GOLDEN = 0.6180339887498949
LEVEL, PLUMB = 0.8, 0.4  # the least and the most upward part of such a normal
WHOLE_AREA, LEVEL_AREA = 4.0, 2.0  # square metres that fill a measure
MEASURES = 19


def fill(rows: np.ndarray, surface: Surface, box: np.ndarray) -> None:
    """Write the traits of PAIRS pairs, and then of each point, into zeroed records."""
    own = np.flatnonzero(surface.own)
    if len(own):
        _pair_traits(rows[:PAIRS], surface.points, surface.normals, own)
    area = surface.areas[own].sum(dtype=float) + 1e-9
    _point_traits(rows[PAIRS:], surface, len(own), area, box)


def measures(surface: Surface, box: np.ndarray, aside: float) -> np.ndarray:
    """The angle of view, the areas, and the boxes of the object, its level and its plumb part."""
    own, upward = surface.own, surface.normals[:, 2].astype(float)
    level, plumb = own & (upward > LEVEL), own & (np.abs(upward) < PLUMB)
    area, level_area = (surface.areas[part].sum(dtype=float) for part in (own, level))
    low, high = np.stack([box, surface.box(level), surface.box(plumb)], axis=1)
    boxes = np.column_stack(
        [np.sqrt((high - low) / SIDE), low[:, 2] / CEILING, high[:, 2] / CEILING]
    )
    areas = (area / WHOLE_AREA) ** 0.5, (level_area / LEVEL_AREA) ** 0.5, level_area / (area + 1e-9)
    return np.array([aside / (np.pi / 4), *areas, *boxes.ravel()])


@kernel
def _point_traits(rows: Any, surface: Surface, count: int, total: float, box: np.ndarray) -> None:
    """`count` and `total` are the number and the area of the object's own points."""
    points, normals, areas, kinds, outward, bends = surface
    width, length, bottom, top = box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[0, 2], box[1, 2]
    for i in range(len(rows)):
        t, kind = rows[i], kinds[i]
        x, y = points[i, 0] - box[0, 0] - width / 2, points[i, 1] - box[0, 1] - length / 2
        z, nx, ny, nz = points[i, 2], normals[i, 0], normals[i, 1], normals[i, 2]
        t.z, t.slope = z / CEILING, (nz + OVERHANG) / (1 + OVERHANG)

        if kind == STRAY:
            t.stray, t.box_y = STRAY_WEIGHT / (count + FEW_POINTS), squeeze(y, HALF_STRAY)
            continue

        if kind == AROUND:
            past_x, past_y = max(abs(x) - width / 2, 0.0), max(abs(y) - length / 2, 0.0)
            gap = np.sqrt(past_x * past_x + past_y * past_y)
            if gap < REACH:
                t.gap, t.above = np.sqrt(gap / REACH), 0.5 + (z - top) / (2 * ABOVE)
                t.box_x, t.box_y = 0.5 + x / (width + 2 * REACH), 0.5 + y / (length + 2 * REACH)
                t.around = w = areas[i] / AROUND_AREA
                t.around_x, t.around_y, t.around_z = w * nx * nx, w * ny * ny, w * nz * nz
            continue

        # Where the point lies: in metres, and within the box.
        t.x = 0.5 + PLACE_ZOOM * (squeeze(x, HALF_PLACE) - 0.5)
        t.y = 0.5 + PLACE_ZOOM * (squeeze(y, HALF_PLACE) - 0.5)
        t.radius, t.facing = np.sqrt(np.sqrt(x * x + y * y) / RADIUS), 0.5 + nx / 2
        t.box_x, t.box_y = 0.5 + x / (width + BOX_SLACK), 0.5 + y / (length + BOX_SLACK)
        t.box_z = (z - bottom) / (top - bottom + BOX_SLACK_UP)

        # Its area, and its share of the object's, each split by the axis that it faces.
        w = areas[i] / AREA
        t.area_x, t.area_y, t.area_z = w * nx * nx, w * ny * ny, w * nz * nz
        t.share = w = OWN_WEIGHT * areas[i] / total
        t.share_x, t.share_y, t.share_z = w * nx * nx, w * ny * ny, w * nz * nz
        if not np.isnan(bends[i, 0]):
            t.share_across, t.bend_across = w, squeeze(np.float64(bends[i, 0]), HALF_BEND)
        if not np.isnan(bends[i, 1]):
            t.share_down, t.bend_down = w, squeeze(np.float64(bends[i, 1]), HALF_BEND)

        if kind != INSIDE:
            t.edge = w = EDGE_WEIGHT / np.sqrt(count)  # an outline grows as the root of its area
            t.outward = 0.5 + np.arctan2(outward[i, 0], outward[i, 1]) / (2 * np.pi)
            t.silhouette, t.contact = w * (kind == SILHOUETTE), w * (kind == CONTACT)
            t.occluded, t.cut_off = w * (kind == OCCLUDED), w * (kind == CUT_OFF) / 2


@kernel
def _pair_traits(rows: Any, points: np.ndarray, normals: np.ndarray, own: np.ndarray) -> None:
    """Pairs of points from a Fibonacci lattice, which is more even than a random draw."""
    for k in range(len(rows)):
        i, j = own[k * len(own) // len(rows)], own[int(k * GOLDEN % 1 * len(own))]
        square, agreement, bulge = 1e-12, 0.0, 0.0
        for axis in range(3):
            step = points[i, axis] - points[j, axis]
            square += step * step
            agreement += normals[i, axis] * normals[j, axis]
            bulge += (normals[i, axis] - normals[j, axis]) * step
        t, span, rise = rows[k], np.sqrt(square), points[i, 2] - points[j, 2]
        t.pair = PAIR_WEIGHT / len(rows)
        t.z, t.other_z = points[i, 2] / CEILING, points[j, 2] / CEILING
        t.span = np.sqrt(span / SPAN)
        t.level_span = np.sqrt(np.sqrt(max(square - rise * rise, 0.0)) / SPAN)
        t.agreement = 0.5 + agreement / 2  # 1 for parallel normals
        t.convexity = 0.5 + bulge / span / 3  # above ½ where the normals lean apart
