"""Grids: histograms of up to three traits of a surface's points, in which another is the weight.

Every point gets a row of traits, each in [0, 1]. Weights are areas or shares, so no grid depends on
the sensor's resolution. Single measures of the whole object are shown as bars that fill up.
"""

import math
from itertools import accumulate

import numpy as np

from retrieval.compiled.jit import inner, kernel

# For each group of grids: the weights, which make a grid each, and the cells along each trait.
Layout = dict[str, list[tuple[tuple[str, ...], dict[str, int]]]]


class Grids:
    """A layout, followed by bars of `bar` cells. `measures` counts the bars of each further group.

    An image has `size` bytes, `groups` says where each lies, and `row` is a point's record.
    """

    def __init__(self, layout: Layout, measures: dict[str, int], bar: int) -> None:
        each = [(w, axes) for group in layout.values() for weights, axes in group for w in weights]
        traits = sorted({"none"} | {name for weight, axes in each for name in (weight, *axes)})
        self.row, self._bar = np.dtype([(name, np.float32) for name in traits]), bar

        # A grid as numbers: the weight's column, then three axes' columns, then their cells.
        padded = [(weight, {"none": 1} | axes if len(axes) == 2 else axes) for weight, axes in each]
        self._numbers = np.array(
            [[*map(traits.index, (weight, *axes)), *axes.values()] for weight, axes in padded]
        )
        self._sums = len(each), (self._numbers[:, 4:] + 1).prod(axis=1).max()  # with spare cells
        sizes = {
            group: sum(len(weights) * math.prod(axes.values()) for weights, axes in grids)
            for group, grids in layout.items()
        } | {group: count * bar for group, count in measures.items()}
        ends = zip(sizes.items(), accumulate(sizes.values()), strict=True)
        self.groups = {group: slice(end - size, end) for (group, size), end in ends}
        self.size = sum(sizes.values())

    def image(self, rows: np.ndarray, measures: np.ndarray) -> np.ndarray:
        """The uint8 vector (size,) of records (N,) and of measures in [0, 1]."""
        image, table = np.empty(self.size, np.uint8), rows.view(np.float32).reshape(len(rows), -1)
        _pour(table, self._numbers, np.zeros(self._sums, np.float32), image)
        bars = (measures[:, None] * self._bar - np.arange(self._bar)).clip(0, 1).ravel()
        image[-len(bars) :] = 255 * bars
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
