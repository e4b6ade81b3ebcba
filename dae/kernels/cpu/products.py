"""A layer's three matrix products, which share one inner loop, `multiply_tile`.

    forward    y = f(x·W + b)
    backward   Δ' = (Δ·Wᵀ)·f'(x) + add
    update     G = xᵀ·Δ, which AdaDelta uses up tile by tile, so that G never reaches memory

A tile is ROWS × PANEL of the result, summed in registers. Its right operand is a panel: rows of
PANEL floats, one after another, that stay in the first-level cache. Its left operand is packed:
for each group of ROWS rows, a list of the columns in which any of them is non-zero. So a depth
image's empty pixels cost nothing.

W, H and S are stored in panels for good, as (O / PANEL, I, PANEL) with I and O padded by zeros to
whole blocks of PANEL × PANEL. All other matrices are row-major.

Every thread runs the same kernel and claims tasks from the counter `tasks`. A sum never spans
two tasks, so results do not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from dae.kernels.cpu.elementwise import ZERO, F, activate, activation_gradient, adadelta
from dae.kernels.cpu.simd import (
    LANES,
    LINE,
    SQUARE,
    claim,
    inline,
    kernel,
    load,
    multiply_add,
    prefetch,
    store,
    transpose,
)

ROWS = 6
PANEL = 64
TILE = ROWS * PANEL
BLOCK = PANEL * PANEL
VALUES_AHEAD = 32 * LINE  # how far ahead the left operand is prefetched

# One task of `update` covers this many groups of inputs. Packed, they fit the second-level cache.
TASK_GROUPS = 88


class Packed(NamedTuple):
    """The left operand of a product, in N parts that each hold G groups of K columns."""

    values: np.ndarray  # (N, G·K·ROWS) float32: for each entry, its column of the group
    offsets: np.ndarray  # (N, G·K) uint32: for each entry, where its row starts in a panel
    starts: np.ndarray  # (N, G + 1) int64: each group's first entry


@inline
def pieces(size: int, piece: int) -> int:
    """size / piece, rounded up."""
    return (size + piece - 1) // piece


@inline
def multiply_tile(
    left: Packed,
    part: int,
    group: int,
    panel: np.ndarray,
    sums: np.ndarray,
    ahead: np.ndarray,
    gap: int,
) -> None:
    """sums (ROWS, PANEL) += a group of `left` (ROWS, K) · panel (K, PANEL).

    Memory would stand idle meanwhile, so each turn of the loop also prefetches a line of what is
    needed next: in rotation, from three runs that start `gap` apart in `ahead`.
    """
    first, second, third = 0, gap, 2 * gap
    values, offsets = left.values[part], left.offsets[part]
    for j in range(0, PANEL, LANES):
        s0, s1, s2 = load(sums, j), load(sums, j + PANEL), load(sums, j + 2 * PANEL)
        s3, s4 = load(sums, j + 3 * PANEL), load(sums, j + 4 * PANEL)
        s5 = load(sums, j + 5 * PANEL)
        for n in range(left.starts[part, group], left.starts[part, group + 1]):
            prefetch(values, ROWS * n + VALUES_AHEAD)
            prefetch(ahead, first)
            first, second, third = second, third, first + LINE
            row = load(panel, offsets[np.uintp(n)] + j)  # unsigned: no test for a negative index
            s0 = multiply_add(values, ROWS * n, row, s0)
            s1 = multiply_add(values, ROWS * n + 1, row, s1)
            s2 = multiply_add(values, ROWS * n + 2, row, s2)
            s3 = multiply_add(values, ROWS * n + 3, row, s3)
            s4 = multiply_add(values, ROWS * n + 4, row, s4)
            s5 = multiply_add(values, ROWS * n + 5, row, s5)
        for r, total in enumerate((s0, s1, s2, s3, s4, s5)):
            store(sums, j + r * PANEL, total)


@inline
def pack(matrix: np.ndarray, left: Packed, part: int) -> None:
    """Make `matrix` (at most G·ROWS, K), with any strides, one part of `left`."""
    values, offsets, starts = left.values[part], left.offsets[part], left.starts[part]
    height, depth = matrix.shape
    n = starts[0] = 0
    for group in range(pieces(height, ROWS)):
        rows = matrix[group * ROWS :]
        for k in range(depth):
            # Always written, but kept only by moving on: a branch would be mispredicted.
            size = ZERO
            for r in range(ROWS):
                value = rows[np.uintp(min(r, len(rows) - 1)), k]  # a short group repeats a row
                values[np.uintp(ROWS * n + r)] = value
                size += abs(value)
            offsets[np.uintp(n)] = k * PANEL
            n += size != ZERO
        starts[group + 1] = n


@kernel
def pack_batch(tasks: np.ndarray, block: np.ndarray, x: np.ndarray, full: F, left: Packed) -> None:
    """Pack x / `full` (B, width) for `forward` or `backward`. A task, and a part, is PANEL columns.

    x is float32 or uint8, and `block` (B, PANEL) is the thread's own.
    """
    while True:
        part = claim(tasks)
        if part >= len(left.starts):
            return
        start = part * PANEL
        width = min(PANEL, x.shape[1] - start)
        for b in range(len(x)):
            row = x[b, start:]
            for j in range(0, PANEL, LINE):  # rows are too far apart for the processor to foresee
                prefetch(row, PANEL + j)
            for j in range(width):
                block[b, j] = F(row[j]) / full
            for j in range(width, PANEL):
                block[b, j] = ZERO
        pack(block, left, part)


@inline
def multiply_block(
    left: Packed, part: int, block: np.ndarray, sums: np.ndarray, following: np.ndarray
) -> None:
    """sums (G·ROWS, PANEL) += a part of `left` · block, while the following block is fetched."""
    groups = len(sums) // ROWS
    gap = BLOCK // 3
    share = gap // groups
    for group in range(groups):
        if left.starts[part, group] < left.starts[part, group + 1]:
            ahead = following[group * share :]
            multiply_tile(left, part, group, block, sums[group * ROWS :], ahead, gap)


@kernel
def forward(
    tasks: np.ndarray,
    sums: np.ndarray,
    x: Packed,
    weights: np.ndarray,
    bias: np.ndarray,
    activation: int,
    y: np.ndarray,
) -> None:
    """Fill y (B, O). A task is PANEL outputs, and `sums` (G·ROWS, PANEL) is the thread's own."""
    while True:
        p = claim(tasks)
        if p >= len(weights):
            return
        for b in range(len(sums)):
            for j in range(PANEL):
                sums[b, j] = bias[p, j]
        for part in range(len(x.starts)):
            block = weights[p, part * BLOCK :]
            multiply_block(x, part, block, sums, block[BLOCK:])
        for b in range(len(y)):
            activate(sums[b], activation, y[b, p * PANEL : (p + 1) * PANEL])


@kernel
def backward(
    tasks: np.ndarray,
    sums: np.ndarray,
    turned: np.ndarray,
    delta: Packed,
    weights: np.ndarray,
    x: np.ndarray,
    activation: int,
    add: np.ndarray,
    below: np.ndarray,
) -> None:
    """Fill `below` (B, I). `add` is (B, I), or has no rows. A task is PANEL inputs.

    `sums` (G·ROWS, PANEL) and `turned` (BLOCK,), for a block of Wᵀ, are the thread's own.
    """
    while True:
        q = claim(tasks)
        if q >= weights.shape[1] // BLOCK:
            return
        for b in range(len(sums)):
            for j in range(PANEL):
                sums[b, j] = ZERO
        for p in range(len(weights)):
            block = weights[p, q * BLOCK :]
            for i in range(0, PANEL, SQUARE):
                for j in range(0, PANEL, SQUARE):
                    transpose(block, i * PANEL + j, turned, j * PANEL + i, PANEL)
            following = weights[min(p + 1, len(weights) - 1), q * BLOCK :]
            multiply_block(delta, p, turned, sums, following)
        start = q * PANEL
        for b in range(len(below)):
            row = below[b, start : start + PANEL]
            activation_gradient(sums[b], x[b, start:], activation, row)
            if len(add):
                extra = add[b, start:]
                for j in range(len(row)):
                    row[j] += extra[j]


@kernel
def update(
    tasks: np.ndarray,
    left: Packed,
    panel: np.ndarray,
    gradient: np.ndarray,
    x: np.ndarray,
    delta: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    span: int,
    constants: tuple[F, F, F, F],
    decay: F,
) -> None:
    """Step `weights` and `bias`, each of which stacks its values, H and S.

    A task is TASK_GROUPS groups of inputs by `span` panels.
    `left` (one part of TASK_GROUPS groups of B columns), `panel` (B, PANEL) and `gradient` (TILE,)
    are the thread's own.
    """
    inputs, panels = x.shape[1], weights.shape[1]
    across = pieces(panels, span)
    while True:
        task = claim(tasks)
        if task >= across * pieces(inputs, TASK_GROUPS * ROWS):
            return
        top, first = task // across * TASK_GROUPS * ROWS, task % across * span
        height = min(TASK_GROUPS * ROWS, inputs - top)
        pack(x[:, top : top + height].T, left, 0)
        for p in range(first, min(first + span, panels)):
            copy_panel(delta, p, panel)
            w, h, s = weights[0, p], weights[1, p], weights[2, p]
            for group in range(pieces(height, ROWS)):
                at = (top + group * ROWS) * PANEL
                for j in range(TILE):
                    gradient[j] = ZERO
                multiply_tile(left, 0, group, panel, gradient, w[at:], weights[0].size)
                real = gradient[: (height - group * ROWS) * PANEL]
                adadelta(w[at:], real, h[at:], s[at:], constants, decay)
            if top == 0:
                sum_rows(panel, gradient)
                adadelta(bias[0, p], gradient[:PANEL], bias[1, p], bias[2, p], constants, ZERO)


@inline
def copy_panel(matrix: np.ndarray, p: int, panel: np.ndarray) -> None:
    """Copy the p-th PANEL columns of `matrix`, padded with zeros, into `panel` (B, PANEL)."""
    width = matrix.shape[1]
    for b in range(len(matrix)):
        if (p + 1) * PANEL <= width:
            for j in range(0, PANEL, LANES):
                store(panel, b * PANEL + j, load(matrix, b * width + p * PANEL + j))
        else:
            for j in range(PANEL):
                panel[b, j] = matrix[b, p * PANEL + j] if p * PANEL + j < width else ZERO


@inline
def sum_rows(panel: np.ndarray, total: np.ndarray) -> None:
    """total[:PANEL] = the sum of the rows of `panel` (B, PANEL)."""
    for j in range(PANEL):
        total[j] = ZERO
    for b in range(len(panel)):
        for j in range(PANEL):
            total[j] += panel[b, j]
