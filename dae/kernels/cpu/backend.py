"""`Backend`'s operations, as calls to the kernels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dae.kernels.cpu import elementwise, products
from dae.kernels.cpu.elementwise import ACTIVATIONS, F
from dae.kernels.cpu.products import BLOCK, PANEL, ROWS, TASK_GROUPS, TILE, Packed
from dae.kernels.cpu.threads import aligned_zeros, spread, spread_map, workspace
from dae.nn import AdaDelta, Backend, Layer, Schedule, Tick
from dae.nn.layers import Activation
from retrieval.compiled.threads import cores

INFER_BATCH = 17 * ROWS  # hides the reading of the weights, yet its sums fit the fastest cache
ELEMENT_WORK = 32  # one pass over a number in memory takes as long as this many multiply-adds
TASKS_PER_CORE = 12
NOTHING = np.empty((0, 0), F)


class PanelLayer(NamedTuple):
    """A layer in the kernels' layout. N is 3 for the values, H and S, or 1 if it is frozen."""

    inputs: int
    outputs: int
    weights: np.ndarray  # (N, panels, padded inputs · PANEL)
    bias: np.ndarray  # (N, panels, PANEL)

    def work(self, batch: int) -> int:
        """The cost of one product, in multiply-adds."""
        return self.weights[0].size * max(batch, ELEMENT_WORK)


class CpuBackend(Backend):
    """Float32 on all cores. Matrices are plain arrays (B, width).

    The softmax loss and the squared error are the reference's: they see too few numbers to matter.
    """

    name = "cpu"

    def __init__(self) -> None:
        super().__init__(np.float32)

    def load_layer(self, layer: Layer) -> PanelLayer:
        return _to_panels(
            [layer.weights, layer.weights_h, layer.weights_s],
            [layer.bias, layer.bias_h, layer.bias_s],
        )

    def load_frozen(self, weights: np.ndarray, bias: np.ndarray) -> PanelLayer:
        return _to_panels([weights], [bias])

    def read_layer(self, layer: PanelLayer) -> Layer:
        weights = [np.empty((layer.inputs, layer.outputs), F) for _ in layer.weights]
        for matrix, panels in zip(weights, layer.weights, strict=True):
            for plain, stored in _matching_parts(matrix, panels):
                plain[...] = stored
        bias = [panels.ravel()[: layer.outputs].copy() for panels in layer.bias]
        return Layer(weights[0], bias[0], *weights[1:], *bias[1:])

    def train(self, step: Callable[[Tick], Sequence[np.ndarray]], schedule: Schedule) -> np.ndarray:
        ticks = (Tick(*entry) for entry in zip(*schedule, strict=True))
        return np.array([workspace.step(step, tick) for tick in ticks])

    def infer(self, function: Callable[[np.ndarray], np.ndarray], images: np.ndarray) -> np.ndarray:
        def apply(start: int) -> np.ndarray:
            return function(images[start : start + INFER_BATCH])  # `forward` reads uint8 itself

        starts = range(0, len(images), INFER_BATCH)
        return np.concatenate(spread_map(partial(workspace.step, apply), starts))

    def gather(self, images: np.ndarray, rows: Any) -> np.ndarray:
        batch = images[rows]
        return np.divide(batch, _full(batch), out=workspace.result(*batch.shape))

    def forward(self, x: np.ndarray, layer: PanelLayer, activation: Activation) -> np.ndarray:
        left = _pack(x, len(x), layer.inputs)
        y = workspace.result(len(x), layer.outputs)
        arguments = left, layer.weights[0], layer.bias[0], ACTIVATIONS[activation], y
        spread(lambda tasks: products.forward(tasks, _sums(len(x)), *arguments), layer.work(len(x)))
        return y

    def backward(
        self,
        delta: np.ndarray,
        layer: PanelLayer,
        x: np.ndarray,
        activation: Activation,
        add: np.ndarray | None = None,
    ) -> np.ndarray:
        x = _checked(x, len(x), layer.inputs)
        add = NOTHING if add is None else _checked(add, *x.shape)
        left = _pack(delta, len(x), layer.outputs)
        below = workspace.result(*x.shape)

        def run(tasks: np.ndarray) -> None:
            own = _sums(len(x)), workspace.scratch("turned", BLOCK)
            kind = ACTIVATIONS[activation]
            products.backward(tasks, *own, left, layer.weights[0], x, kind, add, below)

        spread(run, layer.work(len(x)))
        return below

    def update(
        self, x: np.ndarray, delta: np.ndarray, layer: PanelLayer, solver: AdaDelta, rate: Any
    ) -> None:
        if len(layer.weights) == 1:
            raise ValueError("a frozen layer cannot be trained")
        x, delta = _checked(x, len(x), layer.inputs), _checked(delta, len(x), layer.outputs)
        constants = F(solver.rho), F(1 - solver.rho), F(solver.epsilon), F(rate)
        # Each task packs its share of x, so make them as wide as still leaves every core several.
        narrowest = _pieces(layer.inputs, TASK_GROUPS * ROWS) * _pieces(layer.outputs, PANEL)
        span = _pieces(narrowest, TASKS_PER_CORE * cores())

        def run(tasks: np.ndarray) -> None:
            left = _packed(1, TASK_GROUPS, len(x))
            own = left, workspace.scratch("panel", len(x), PANEL), workspace.scratch("tile", TILE)
            state = layer.weights, layer.bias, span
            products.update(tasks, *own, x, delta, *state, constants, F(solver.decay))

        spread(run, layer.work(len(x)))

    def dropout(self, x: np.ndarray, ratio: float, key: Any) -> np.ndarray:
        x, y = _checked(x, *x.shape), workspace.result(*x.shape)
        threshold = np.uint32(ratio * 2**32)
        elementwise.dropout(x.ravel(), threshold, F(1 - ratio), np.uint32(key), y.ravel())
        return y

    def sigmoid_cross_entropy(
        self, logits: np.ndarray, target: np.ndarray, weight: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape = logits.shape
        arguments = _checked(logits, *shape), _checked(target, *shape), F(weight / len(logits))
        results = workspace.result(len(logits)), workspace.result(*shape), workspace.result(*shape)
        spread(
            lambda tasks: elementwise.sigmoid_cross_entropy(tasks, *arguments, *results),
            ELEMENT_WORK * logits.size,
        )
        return results


def _checked(matrix: np.ndarray, *shape: int, dtype: type = F) -> np.ndarray:
    """The matrix as the kernels need it. They check no bounds, so its shape is checked here."""
    if matrix.shape != shape:
        raise ValueError(f"expected a matrix of shape {shape}, but got {matrix.shape}")
    return np.require(matrix, dtype, ["C", "A", "W"])  # any other kind would be compiled for anew


def _full(images: np.ndarray) -> F:
    """The value that stands for 1."""
    return F(255 if images.dtype == np.uint8 else 1)


def _pieces(size: int, piece: int) -> int:
    return -(-size // piece)


def _sums(batch: int) -> np.ndarray:
    return workspace.scratch("sums", _pieces(batch, ROWS) * ROWS, PANEL)


def _packed(parts: int, groups: int, depth: int) -> Packed:
    return Packed(
        workspace.scratch("values", parts, groups * depth * ROWS),
        workspace.scratch("offsets", parts, groups * depth, dtype=np.uint32),
        workspace.scratch("starts", parts, groups + 1, dtype=np.int64),
    )


def _pack(x: np.ndarray, batch: int, width: int) -> Packed:
    x = _checked(x, batch, width, dtype=np.uint8 if x.dtype == np.uint8 else F)
    left = _packed(_pieces(width, PANEL), _pieces(batch, ROWS), PANEL)

    def run(tasks: np.ndarray) -> None:
        products.pack_batch(tasks, workspace.scratch("panel", batch, PANEL), x, _full(x), left)

    spread(run, ELEMENT_WORK * x.size)
    return left


def _to_panels(weights: list[np.ndarray], biases: list[np.ndarray]) -> PanelLayer:
    inputs, outputs = weights[0].shape
    shape = len(weights), _pieces(outputs, PANEL)
    stored_weights = aligned_zeros((*shape, _pieces(inputs, PANEL) * BLOCK))
    stored_bias = aligned_zeros((*shape, PANEL))
    for n, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        stored_bias[n].ravel()[:outputs] = bias
        for plain, stored in _matching_parts(matrix, stored_weights[n]):
            stored[...] = plain
    return PanelLayer(inputs, outputs, stored_weights, stored_bias)


def _matching_parts(matrix: np.ndarray, panels: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Views of each panel's weights in a matrix (I, O) and in the kernels' layout."""
    columns = np.split(matrix, range(PANEL, matrix.shape[1], PANEL), axis=1)
    return [
        (plain, panel.reshape(-1, PANEL)[: len(plain), : plain.shape[1]])
        for plain, panel in zip(columns, panels, strict=True)
    ]
