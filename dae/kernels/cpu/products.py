"""A layer's three matrix products, each a loop over blocks of W.

    forward    y = f(x·W + b)
    backward   Δ' = (Δ·Wᵀ)·f'(x) + add
    update     G = xᵀ·Δ, which AdaDelta uses up block by block, so that G never reaches memory

x has Q panels and y has P. `weights` (P, Q, N·BLOCK) holds W in blocks of PANEL × PANEL, padded
with zeros, each followed by its H and its S if the layer is trained. So does `bias` (P, N·PANEL).

Every thread runs the same kernel and claims from `tasks`. A sum never spans two tasks, so results
do not depend on the number of threads.
"""

import numpy as np

from dae.kernels.cpu.blocks import (
    BLOCK,
    ROW_COST,
    fetch,
    multiply_block,
    multiply_sampled,
    sum_sampled,
    transpose_block,
)
from dae.kernels.cpu.elementwise import (
    LANES,
    RELU,
    F,
    Solver,
    activate,
    activation_gradient,
    adadelta_move,
    adadelta_step,
    flush,
)
from dae.kernels.cpu.matrix import PANEL, Matrix, density, finish
from dae.kernels.cpu.options import inline, inner, kernel
from dae.kernels.cpu.threads import claim
from retrieval.compiled.lanes import SQUARE, load, mask_of, splat, store

# A task of `update` transposes this many panels, which then stay in the second-level cache.
TASK_PANELS = 4
PAIR = 2 * SQUARE  # lanes: AdaDelta's operands for any more would not fit the registers


@kernel
def forward(
    tasks: np.ndarray, x: Matrix, weights: np.ndarray, bias: np.ndarray, activation: int, y: Matrix
) -> None:
    """Fill y (B, O). A task is one of its panels."""
    for p in claim(tasks):
        sums, last = y.values[p], len(x.masks) - 1
        for at in range(0, len(sums), PANEL):
            store(sums, at, load(bias[p], 0, PANEL))
        for q in range(last + 1):
            following = weights[p, min(q + 1, last)][:BLOCK]
            multiply_block(x.values[q], x.masks[q], weights[p, q], sums, following)
        for at in range(0, len(sums), LANES):
            store(sums, at, activate(load(sums, at, LANES), activation))
        finish(y, p)


@kernel
def backward(
    tasks: np.ndarray,
    spare: np.ndarray,
    delta: Matrix,
    weights: np.ndarray,
    x: Matrix,
    activation: int,
    add: Matrix,
    below: Matrix,
) -> None:
    """Fill `below` (B, I). `add` is (B, I), or has no columns. A task is a panel of `below`.

    A ReLU lets no gradient through where x is zero. If that spares more than the zeros of Δ do,
    only the rest is computed. `spare` (max(BLOCK, B·PANEL·SQUARE),) is the thread's own.
    """
    sampled = activation == RELU and density(x) < min(density(delta), 1 / ROW_COST)
    for q in claim(tasks):
        sums, last = below.values[q], len(weights) - 1
        clear(spare[: len(sums) * SQUARE] if sampled else sums)
        for p in range(last + 1):
            block, following = weights[p, q], weights[min(p + 1, last), q][:BLOCK]
            if sampled:
                multiply_sampled(delta.values[p], x.masks[q], block, spare, following)
            else:
                transpose_block(block, PANEL, spare)
                multiply_block(delta.values[p], delta.masks[p], spare, sums, following)
        if sampled:
            sum_sampled(spare, x.masks[q], sums)
        for at in range(0, len(sums), LANES):
            y = load(x.values[q], at, LANES)
            result = activation_gradient(load(sums, at, LANES), y, activation)
            store(sums, at, result + load(add.values[q], at, LANES) if add.width else result)
        finish(below, q)


@kernel
def update(
    tasks: np.ndarray,
    turned: np.ndarray,
    masks: np.ndarray,
    spare: np.ndarray,
    x: Matrix,
    delta: Matrix,
    weights: np.ndarray,
    bias: np.ndarray,
    swapped: bool,
    span: int,
    solver: Solver,
) -> None:
    """Step `weights` and `bias`.

    Only the left factor's zeros are skipped, so if Δ has more of them than x, `swapped` asks for
    Gᵀ = Δᵀ·x. A task is TASK_PANELS panels of the left factor by `span` of the right.

    The batch is cut into C chunks of PANEL samples. `turned` (TASK_PANELS, C, BLOCK), its `masks`
    (TASK_PANELS, C, PANEL) and `spare` (2, BLOCK) are the thread's own.
    """
    left, right = (delta, x) if swapped else (x, delta)
    gradient, sums = spare[0], spare[1 if swapped else 0]
    across, chunks = -(-len(right.masks) // span), turned.shape[1]
    share = 2 * BLOCK // chunks  # of H and S, which are fetched while G is computed
    for task in claim(tasks):
        top, first = task // across * TASK_PANELS, task % across * span
        height = min(TASK_PANELS, len(left.masks) - top)
        for i in range(height):
            transpose_panel(left, top + i, turned[i], masks[i])
        for n in range(height * min(span, len(right.masks) - first)):
            i, j = n % height, first + n // height
            p, q = (top + i, j) if swapped else (j, top + i)
            state = weights[p, q]
            clear(sums)
            for c in range(chunks):
                block, ahead = right.values[j][c * BLOCK :], state[BLOCK + c * share :][:share]
                multiply_block(turned[i, c], masks[i, c], block, sums, ahead)
            if swapped:
                transpose_block(sums, PANEL, gradient)
            # The next turn's block, to be prefetched
            i, j = (n + 1) % height, min(first + (n + 1) // height, len(right.masks) - 1)
            following = weights[top + i, j] if swapped else weights[j, top + i]
            adadelta(state, gradient, solver, solver.decay, following)
            if q == 0:
                sum_rows(delta.values[p], gradient)
                adadelta(bias[p], gradient, solver, F(0), following)


@inline
def clear(values: np.ndarray) -> None:
    """Set all to zero."""
    for at in range(0, len(values), PANEL):
        store(values, at, splat(0, PANEL))


@inner
def adadelta(
    state: np.ndarray, gradient: np.ndarray, solver: Solver, decay: F, ahead: np.ndarray
) -> None:
    """Step `state`, which is w, H and S, and prefetch the w of `ahead`.

    Each step is applied one turn late, so that nothing waits for the division and the root.
    """
    size = len(state) // 3
    ws, hs, ss = state[:size], state[size:], state[2 * size :]
    u = splat(0, PAIR)
    for at in range(0, size + PAIR, PAIR):
        waiting, before = flush(u), at - PAIR
        if at < size:
            fetch(ahead, at, PAIR)
            g = flush(load(gradient, at, PAIR) + decay * load(ws, at, PAIR))
            u, h = adadelta_step(g, load(hs, at, PAIR), load(ss, at, PAIR), solver)
            store(hs, at, h)
        if at > 0:
            w, s = adadelta_move(waiting, load(ws, before, PAIR), load(ss, before, PAIR), solver)
            store(ws, before, w)
            store(ss, before, s)


@inner
def transpose_panel(matrix: Matrix, p: int, turned: np.ndarray, masks: np.ndarray) -> None:
    """Fill `turned` (C, BLOCK) and `masks` (C, PANEL), whose rows are the panel's columns."""
    for c in range(len(turned)):
        samples = min(PANEL, matrix.masks.shape[1] - c * PANEL)
        transpose_block(matrix.values[p][c * BLOCK :], samples, turned[c])
        real = -1 if samples == PANEL else (1 << samples) - 1
        for i in range(PANEL):
            masks[c, i] = mask_of(load(turned[c], i * PANEL, PANEL) != 0) & real


@inner
def sum_rows(rows: np.ndarray, total: np.ndarray) -> None:
    """total[:PANEL] = the sum of `rows` (B, PANEL)."""
    running = splat(0, PANEL)
    for at in range(0, len(rows), PANEL):
        running = running + load(rows, at, PANEL)
    store(total, 0, running)
