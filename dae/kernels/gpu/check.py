"""A short trial that a GPU must pass before it is trusted with a run. It launches every kernel."""

import sys
from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from dae.nn import AdaDelta, Backend, Layer, Schedule, Tick
from dae.nn.backend import Matrix

if TYPE_CHECKING:
    from dae.kernels.gpu.backend import GpuBackend

TOLERANCE = 0.03  # of an array's largest number; every precision stays within half of this
BATCH = 70  # more than one slice of an update's sum
WIDE = 1030  # enough to split a sum in any tile, and to share a sample's loss between two blocks
NARROW = 21
STEPS = 2  # the second replays the graph, and reads the H and S that the first wrote

# With these, every term of the update shows in its result.
SOLVER = AdaDelta(rho=0.6, epsilon=0.1, decay=2.0)
RATE, LOSS_WEIGHT = 0.01, 3.0

Results = dict[str, np.ndarray]


def check(ops: "GpuBackend") -> None:
    """Raise RuntimeError unless `ops` agrees with NumPy in both sizes of tile, split or not."""
    expected = _train(Backend()) | _infer(Backend())
    for large_product in 0, sys.maxsize:
        splitting, whole = copy(ops), copy(ops)
        splitting.large_product = whole.large_product = large_product
        splitting.processors, whole.processors = 16, 1
        for name, got in (_train(splitting) | _infer(whole)).items():
            if not np.abs(got - expected[name]).max() <= TOLERANCE * np.abs(expected[name]).max():
                raise RuntimeError(f"a test kernel gave a wrong answer for {name}")


def _train(ops: Backend) -> Results:
    """The figures of a step that uses every operation, and the change that it makes in each layer.

    It has no ReLU, in which a rounding error could switch a unit on or off.
    """
    rng = np.random.default_rng(0)
    before = _layer(rng, WIDE, NARROW), _layer(rng, NARROW, WIDE), _layer(rng, NARROW, NARROW)
    first, second, third = loaded = [ops.load_layer(layer) for layer in before]
    pixels = ops.load_images(rng.integers(256, size=(BATCH, WIDE), dtype=np.uint8))
    noise = ops.load_images(rng.standard_normal((BATCH, NARROW), np.float32))

    def step(tick: Tick) -> list[Matrix]:
        x = ops.gather(pixels, tick.rows)
        scores = ops.dropout(ops.gather(noise, tick.partners), 0.2, tick.seed)
        hidden = ops.forward(x, first, "sigmoid")
        code = ops.dropout(hidden, 0.3, tick.seed)
        logits = ops.forward(code, second, "linear")
        entropy, to_logits, image = ops.reconstruction_loss(logits, x, LOSS_WEIGHT, "cross_entropy")
        squares, to_image = ops.squared_error(image, x, LOSS_WEIGHT)
        softmax, to_scores, hits = ops.softmax_loss(scores, tick.labels, LOSS_WEIGHT, 0.1)
        contrast, to_pairs = ops.contrastive_loss(scores, BATCH // 2 - 1, LOSS_WEIGHT, 0.5)
        to_hidden = ops.backward(to_logits, second, hidden, "sigmoid", to_scores)
        to_x = ops.backward(to_hidden, first, x, "linear", to_image)
        ops.update(x, ops.dropout(to_hidden, 0.3, tick.seed), first, SOLVER, tick.rate)
        ops.update(code, to_x, second, SOLVER, tick.rate)
        ops.update(code, to_pairs, third, SOLVER, tick.rate)
        return [entropy, squares, softmax, hits, contrast]

    rows = rng.integers(BATCH, size=(STEPS, BATCH), dtype=np.int32)
    rates, seeds = np.full(STEPS, RATE, np.float32), np.arange(STEPS, dtype=np.uint32)
    figures = ops.train(step, Schedule(rows, rows % NARROW, rates, seeds, rows[::-1]))
    names = "the cross-entropy", "the squared error", "the softmax loss", "the hits", "the contrast"
    results = dict(zip(names, figures.swapaxes(0, 1), strict=True))
    for number, (old, new) in enumerate(zip(before, loaded, strict=True), 1):
        for name, array in vars(ops.read_layer(new)).items():
            results[f"the change in layer {number}'s {name}"] = array - getattr(old, name)
    return results


def _infer(ops: Backend) -> Results:
    rng = np.random.default_rng(1)
    layer = _layer(rng, WIDE, NARROW)
    frozen = ops.load_frozen(layer.weights, layer.bias)
    images = rng.standard_normal((BATCH, WIDE), np.float32)
    return {"a frozen layer": ops.infer(lambda x: ops.forward(x, frozen, "relu"), images)}


def _layer(rng: np.random.Generator, inputs: int, outputs: int) -> Layer:
    weights = rng.standard_normal((inputs, outputs), np.float32) / inputs**0.5
    return Layer.fresh(weights, rng.standard_normal(outputs, np.float32))
