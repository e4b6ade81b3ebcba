"""The default method's input: an object's surface, upright and in metres, poured into grids.

Every point gets a row of traits, each in [0, 1] (see `traits.py`). A grid is a histogram of up to
three traits, in which another is the weight. Weights are areas or shares, so no grid depends on the
sensor's resolution.
"""

import math
from itertools import accumulate

import numpy as np

from dae.methods.default import traits
from dae.methods.default.surface import Surface, aligned
from retrieval.compiled.jit import inner, kernel

EDGE_KINDS = ("silhouette", "contact", "occluded", "cut_off")

# For each group of grids: the weights, which make a grid each, and the cells along each trait.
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
BAR = 16  # cells of the bar that shows each single measure of the object

_EACH_GRID = [(w, axes) for group in GRIDS.values() for weights, axes in group for w in weights]
_TRAITS = sorted({"none"} | {name for weight, axes in _EACH_GRID for name in (weight, *axes)})
_ROW = np.dtype([(name, np.float32) for name in _TRAITS])


def _layout(weight: str, axes: dict[str, int]) -> list[int]:
    """A grid as numbers: the weight's column, then three axes' columns, then their cells."""
    padded = {"none": 1} | axes if len(axes) == 2 else axes
    return [_TRAITS.index(weight), *map(_TRAITS.index, padded), *padded.values()]


_LAYOUTS = np.array([_layout(weight, axes) for weight, axes in _EACH_GRID])
_MOST_CELLS = (_LAYOUTS[:, 4:] + 1).prod(axis=1).max()  # with a spare one along each axis
_SIZES = {
    group: sum(len(weights) * math.prod(axes.values()) for weights, axes in grids)
    for group, grids in GRIDS.items()
} | {"measures": traits.MEASURES * BAR}

SIZE = sum(_SIZES.values())
GROUPS = {  # where each lies in an image
    group: slice(end - size, end)
    for (group, size), end in zip(_SIZES.items(), accumulate(_SIZES.values()), strict=True)
}


def encode(surface: Surface) -> np.ndarray:
    """The uint8 vector (SIZE,) of a surface: the groups of grids, then the measures."""
    surface, aside = aligned(surface)
    box = surface.box(surface.own)
    rows = np.zeros(traits.PAIRS + len(surface.points), _ROW)
    traits.fill(rows, surface, box)
    image, table = np.empty(SIZE, np.uint8), rows.view(np.float32).reshape(len(rows), -1)
    _pour(table, _LAYOUTS, np.zeros((len(_LAYOUTS), _MOST_CELLS), np.float32), image)
    bars = traits.measures(surface, box, aside)[:, None] * BAR - np.arange(BAR)
    image[GROUPS["measures"]] = 255 * bars.clip(0, 1).ravel()
    return image


@kernel(fastmath=True)
def _pour(table: np.ndarray, layouts: np.ndarray, sums: np.ndarray, image: np.ndarray) -> None:
    """Share each row's weight among the eight cells around it, and store a cell's c as c/(1+c)."""
    one, start = np.float32(1), 0
    for g in range(len(layouts)):
        weight, along_x, along_y, along_z = (
            layouts[g, 0],
            layouts[g, 1],
            layouts[g, 2],
            layouts[g, 3],
        )
        nx, ny, nz = layouts[g, 4], layouts[g, 5], layouts[g, 6]
        for r in range(len(table)):
            if table[r, weight] > 0:
                i, x = _cell(table[r, along_x], nx)
                j, y = _cell(table[r, along_y], ny)
                k, z = _cell(table[r, along_z], nz)
                for di in range(2):
                    for dj in range(2):
                        amount = table[r, weight] * (x if di else one - x) * (y if dj else one - y)
                        at = np.uintp(((i + di) * (ny + 1) + j + dj) * (nz + 1) + k)
                        sums[g, at] += amount * (one - z)
                        sums[g, at + np.uintp(1)] += amount * z
        for i in range(nx):
            for j in range(ny):
                for k in range(nz):
                    total = sums[g, (i * (ny + 1) + j) * (nz + 1) + k]
                    image[start] = int(255 * total / (1 + total) + 0.5)
                    start += 1


@inner(fastmath=True)
def _cell(trait: float, cells: int) -> tuple[int, np.float32]:
    """The cell at or before a trait, and the fraction of the way to the next."""
    at = np.float32(min(max(np.float64(trait), 0.0), 1.0)) * np.float32(cells - 1)
    return int(at), at - np.float32(int(at))
