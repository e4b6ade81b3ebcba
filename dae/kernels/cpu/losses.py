"""The losses of a network's two heads. Each follows its namesake in `dae.nn.losses`."""

import numpy as np

from dae.kernels.cpu.elementwise import LANES, F, Vector, flush, log1p, sigmoid, small_exp
from dae.kernels.cpu.matrix import PANEL, Matrix, finish
from dae.kernels.cpu.options import inline, kernel
from dae.kernels.cpu.threads import claim
from retrieval.compiled.lanes import element, load, splat, store, sum_lanes, where

LANE_NUMBERS = np.arange(LANES, dtype=F)
CROSS_ENTROPY = 0
LOSSES = {"cross_entropy": CROSS_ENTROPY}


@inline
def first_lanes(vector: Vector, count: int) -> Vector:
    """`vector`, with zeros after its first `count` lanes."""
    return where(load(LANE_NUMBERS, 0, LANES) < count, vector, 0)


@inline
def position(matrix: Matrix, b: int, column: int) -> int:
    """Where a row's column lies in `matrix.values`."""
    return column // PANEL * matrix.values.shape[1] + b * PANEL + column % PANEL


@inline
def pixel_loss(z: Vector, y: Vector, t: Vector, kind: int) -> tuple[Vector, Vector]:
    """The loss of y = σ(z) against t, and its slope in z. A kind with no formula gives NaN."""
    if kind == CROSS_ENTROPY:
        return where(z < 0, 0, z) - z * t + log1p(small_exp(z)), y - t
    return z * np.nan, z * np.nan


@kernel
def reconstruction_loss(
    tasks: np.ndarray,
    logits: Matrix,
    target: Matrix,
    kind: int,
    scale: F,
    losses: np.ndarray,
    delta: Matrix,
    image: Matrix,
) -> None:
    """Fill `delta`, `image` (B, O) and each panel's `losses` (P, B). A task is a panel."""
    for p in claim(tasks):
        for b in range(losses.shape[1]):
            total = splat(0, LANES)
            for column in range(p * PANEL, (p + 1) * PANEL, LANES):
                at = position(logits, b, column)
                z, t = load(logits.values, at, LANES), load(target.values, at, LANES)
                y = sigmoid(z)
                loss, slope = pixel_loss(z, y, t, kind)
                total = total + first_lanes(loss, logits.width - column)
                store(delta.values, at, flush(slope * scale))
                store(image.values, at, y)
            losses[p, b] = sum_lanes(total)
        finish(delta, p)
        finish(image, p)


@kernel
def softmax_loss(
    logits: Matrix,
    labels: np.ndarray,
    scale: F,
    smoothing: F,
    losses: np.ndarray,
    delta: Matrix,
    hits: np.ndarray,
) -> None:
    """Fill `losses`, `hits` (B,) and `delta` (B, O)."""
    values, classes = logits.values, logits.width
    even, extra = F(smoothing / classes), F(1 - smoothing)  # the target: of all, and of the label
    for b in range(len(labels)):
        best, largest = 0, element(values, position(logits, b, 0))
        for column in range(1, classes):
            if element(values, position(logits, b, column)) > largest:
                best, largest = column, element(values, position(logits, b, column))
        powers = shifts = splat(0, LANES)
        for column in range(0, classes, LANES):
            at = position(logits, b, column)
            shifted = load(values, at, LANES) - largest
            power = first_lanes(small_exp(shifted), classes - column)
            powers, shifts = powers + power, shifts + first_lanes(shifted, classes - column)
            store(delta.values, at, power)
        total = sum_lanes(powers)
        for column in range(0, classes, LANES):
            at, own = position(logits, b, column), labels[b] - column
            target = where(load(LANE_NUMBERS, 0, LANES) != own, even, even + extra)
            store(delta.values, at, flush((load(delta.values, at, LANES) / total - target) * scale))
        chosen = element(values, position(logits, b, labels[b])) - largest
        losses[b] = np.log(total) - extra * chosen - even * sum_lanes(shifts)
        hits[b] = best == labels[b]
    for p in range(len(delta.masks)):
        finish(delta, p)
