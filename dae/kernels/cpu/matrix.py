"""How a batch is held between operations: in panels, with a note of where its zeros are."""

from typing import NamedTuple

import numpy as np

from dae.kernels.cpu.elementwise import F
from dae.kernels.cpu.options import inner, kernel
from dae.kernels.cpu.threads import claim
from retrieval.compiled.lanes import SQUARE, aligned_zeros, count_lanes, load, mask_of, prefetch

PANEL = 64  # columns: one for each bit of a mask


class Matrix(NamedTuple):
    """(B, width), cut into P panels of PANEL columns. The last panel is padded with zeros."""

    values: np.ndarray  # (P, B·PANEL) float32: each panel's rows
    masks: np.ndarray  # (P, B) int64: bit j tells whether a row's column j is non-zero
    width: int

    @classmethod
    def empty(cls, batch: int, width: int) -> "Matrix":
        """Room for a result. Spare rows follow it, as a transposition reads whole squares."""
        panels = -(-width // PANEL)
        rows = aligned_zeros((panels * batch + SQUARE, PANEL))[:-SQUARE]
        return cls(rows.reshape(panels, -1), np.empty((panels, batch), np.int64), width)

    @property
    def shape(self) -> tuple[int, int]:
        """(B, width)."""
        return self.masks.shape[1], self.width

    def plain(self) -> np.ndarray:
        """A copy as an ordinary array."""
        panels, batch = self.masks.shape
        rows = self.values.reshape(panels, batch, PANEL).swapaxes(0, 1)
        return rows.reshape(batch, -1)[:, : self.width].copy()


@inner
def finish(matrix: Matrix, p: int) -> None:
    """Clear the padding of a panel that has been written, and note its masks."""
    values, columns = matrix.values[p], matrix.width - p * PANEL
    for b in range(matrix.masks.shape[1]):
        for j in range(columns, PANEL):
            values[np.uintp(b * PANEL + j)] = 0  # unsigned: no test for a negative index
        matrix.masks[p, b] = mask_of(load(values, b * PANEL, PANEL) != 0)


@kernel
def density(matrix: Matrix) -> float:
    """The share of the values that are not zero."""
    count = 0
    for mask in matrix.masks.flat:
        count += count_lanes(mask)
    return count / (matrix.masks.size * PANEL)


@kernel
def gather(tasks: np.ndarray, images: np.ndarray, rows: np.ndarray, full: F, x: Matrix) -> None:
    """x = images[rows] / `full`, from float32 or uint8. A task is a panel."""
    for p in claim(tasks):
        values, start = x.values[p], p * PANEL
        columns = min(PANEL, x.width - start)
        for b in range(len(rows)):
            image = images[rows[b]]
            prefetch(image, start + 2 * PANEL)  # the processor cannot follow so many rows
            for j in range(columns):
                values[np.uintp(b * PANEL + j)] = F(image[np.uintp(start + j)]) / full
        finish(x, p)
