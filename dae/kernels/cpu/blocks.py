"""The inner loops of all matrix products: some rows times a block of PANEL × PANEL.

The block stays in the first-level cache, and the sums in registers. The main loops are:

    multiply_row    one row's non-zero columns, with a load for every multiply-add
    multiply_tile   the columns that any of ROWS rows uses, with each load shared by them all

The first skips every empty pixel and every silent ReLU, and the second is quicker where there are
few. They add the same terms in the same order, so the choice changes no result.
`multiply_sampled` skips entries of the result instead, for the gradient that a ReLU will stop.

Arrays are flat, with rows of PANEL floats one after another.
"""

from typing import Any

import numpy as np

from dae.kernels.cpu.matrix import PANEL
from dae.kernels.cpu.options import inline, inner
from retrieval.compiled.lanes import (
    AVX512,
    LINE_BYTES,
    SQUARE,
    count_lanes,
    element,
    first_lane,
    fold,
    keep_order,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    sum_lanes,
    transpose,
)

BLOCK = PANEL * PANEL
LINE = LINE_BYTES // 4  # floats

# A tile's sums and one operand must fit in the registers. That is 28 of AVX-512's 32, 14 of AVX2's
# 16, and 28 of NEON's 32.
ROWS = 6
STRIP = 64 if AVX512 else 16

# The time of a multiply-add in a row, over that in a tile. With AVX-512 a row is four registers,
# which is too few sums to keep two multipliers busy.
ROW_COST = 2.0 if AVX512 else 1.25

LEFT_AHEAD = 2 * ROWS * PANEL  # how far ahead the rows are prefetched
MOST_AHEAD = 12 * LINE  # prefetches beside one row: with more, the processor would stop and wait


@inline
def add_product(left: np.ndarray, at: int, vector: Any, total: Any) -> Any:
    """total + left[at]·vector."""
    keep_order()  # loading a tile's six numbers at once would need more registers than AVX2 has
    return multiply_add(element(left, at), vector, total)


@inline
def multiply_row(left: np.ndarray, at: int, mask: int, block: np.ndarray, sums: np.ndarray) -> None:
    """sums += left · block, for the row that starts at `at` and its columns in `mask`."""
    if not mask:
        return
    total = load(sums, at, PANEL)
    while mask:
        k = first_lane(mask)
        mask &= mask - 1
        total = multiply_add(element(left, at + k), load(block, k * PANEL, PANEL), total)
    store(sums, at, total)


@inline
def multiply_tile(
    left: np.ndarray, at: int, mask: int, block: np.ndarray, j: int, sums: np.ndarray
) -> None:
    """The same for ROWS rows, and for STRIP columns of the block from the j-th on."""
    to = at + j
    s0, s1 = load(sums, to, STRIP), load(sums, to + PANEL, STRIP)
    s2, s3 = load(sums, to + 2 * PANEL, STRIP), load(sums, to + 3 * PANEL, STRIP)
    s4, s5 = load(sums, to + 4 * PANEL, STRIP), load(sums, to + 5 * PANEL, STRIP)
    while mask:
        k = first_lane(mask)
        mask &= mask - 1
        strip = load(block, k * PANEL + j, STRIP)
        s0 = add_product(left, at + k, strip, s0)
        s1 = add_product(left, at + k + PANEL, strip, s1)
        s2 = add_product(left, at + k + 2 * PANEL, strip, s2)
        s3 = add_product(left, at + k + 3 * PANEL, strip, s3)
        s4 = add_product(left, at + k + 4 * PANEL, strip, s4)
        s5 = add_product(left, at + k + 5 * PANEL, strip, s5)
    store(sums, to, s0)
    store(sums, to + PANEL, s1)
    store(sums, to + 2 * PANEL, s2)
    store(sums, to + 3 * PANEL, s3)
    store(sums, to + 4 * PANEL, s4)
    store(sums, to + 5 * PANEL, s5)


@inline
def fetch(array: np.ndarray, start: int, count: int) -> None:
    """Prefetch array[start : start + count]."""
    for at in range(start, start + count, LINE):
        prefetch(array, at)


@inner
def multiply_block(
    left: np.ndarray, masks: np.ndarray, block: np.ndarray, sums: np.ndarray, ahead: np.ndarray
) -> None:
    """sums (R, PANEL) += left (R, PANEL) · block, where `masks` (R,) are the rows' own.

    Memory would stand idle meanwhile, so `ahead` is prefetched, a share beside each row.
    """
    rows = len(masks)
    share = min(len(ahead) // rows + 1, MOST_AHEAD)
    strip_share = share * ROWS * STRIP // PANEL
    for top in range(0, rows, ROWS):
        union = entries = np.int64(0)  # for a plain 0, Numba would compile the tile twice
        if top + ROWS <= rows:
            for r in range(ROWS):
                union |= element(masks, top + r)
                entries += count_lanes(element(masks, top + r))
        if entries > ROWS / ROW_COST * count_lanes(union):
            for j in range(0, PANEL, STRIP):
                fetch(ahead, top * share + j // STRIP * strip_share, strip_share)
                fetch(left, top * PANEL + j * ROWS + LEFT_AHEAD, STRIP * ROWS)
                multiply_tile(left, top * PANEL, union, block, j, sums)
        else:
            for r in range(top, min(top + ROWS, rows)):
                fetch(ahead, r * share, share)
                fetch(left, r * PANEL + LEFT_AHEAD, PANEL)
                multiply_row(left, r * PANEL, element(masks, r), block, sums)


@inner
def multiply_sampled(
    left: np.ndarray, wanted: np.ndarray, block: np.ndarray, partial: np.ndarray, ahead: np.ndarray
) -> None:
    """Add to the entries of left (R, PANEL) · blockᵀ that the masks `wanted` (R,) name.

    Each is a dot product of two rows. Adding up a register's lanes is slow, so `partial` keeps
    SQUARE sums for one entry after another, until `sum_sampled`.
    """
    share, to = min(len(ahead) // len(wanted) + 1, MOST_AHEAD), 0
    for r in range(len(wanted)):
        fetch(ahead, r * share, share)
        fetch(left, r * PANEL + LEFT_AHEAD, PANEL)
        row, mask = load(left, r * PANEL, PANEL), element(wanted, r)
        while mask:
            k = first_lane(mask)
            mask &= mask - 1
            terms = fold(row * load(block, k * PANEL, PANEL), SQUARE)
            store(partial, to, load(partial, to, SQUARE) + terms)
            to += SQUARE


@inner
def sum_sampled(partial: np.ndarray, wanted: np.ndarray, sums: np.ndarray) -> None:
    """Put the entries that `multiply_sampled` computed in `sums` (R, PANEL), among zeros."""
    at = 0
    for r in range(len(wanted)):
        store(sums, r * PANEL, splat(0, PANEL))
        mask = element(wanted, r)
        while mask:
            sums[r * PANEL + first_lane(mask)] = sum_lanes(load(partial, at, SQUARE))
            mask &= mask - 1
            at += SQUARE


@inner
def transpose_block(block: np.ndarray, rows: int, turned: np.ndarray) -> None:
    """Make the first `rows` rows of `block`, rounded up to SQUARE, the columns of `turned`."""
    for i in range(0, rows, SQUARE):
        for j in range(0, PANEL, SQUARE):
            transpose(block, i * PANEL + j, turned, j * PANEL + i, PANEL)
