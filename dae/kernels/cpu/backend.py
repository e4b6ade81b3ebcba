"""`Backend`'s operations, as calls to the kernels."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dae.kernels.cpu import contrast, dropout, losses, matrix, products
from dae.kernels.cpu.blocks import BLOCK, ROWS
from dae.kernels.cpu.elementwise import ACTIVATIONS, F, Solver
from dae.kernels.cpu.matrix import PANEL, Matrix
from dae.kernels.cpu.products import TASK_PANELS
from dae.kernels.cpu.threads import spread, spread_map
from dae.kernels.cpu.workspace import workspace
from dae.nn import AdaDelta, Backend, Layer, Schedule, Tick
from dae.nn.layers import Activation
from retrieval.compiled.lanes import SQUARE, aligned_zeros
from retrieval.compiled.threads import cores

INFER_BATCH = 32 * ROWS  # enough to hide the reading of the weights
ELEMENT_WORK = 32  # one pass over a number in memory takes as long as this many multiply-adds
TASKS_PER_CORE = 12
TURNING_COST = 0.05  # of transposing a block of G, as a share of computing it from dense factors
NOTHING = Matrix(np.empty((0, 0), F), np.empty((0, 0), np.int64), 0)


class BlockLayer(NamedTuple):
    """A layer in the kernels' layout. N is 3 for the values, H and S, or 1 if it is frozen."""

    inputs: int
    outputs: int
    weights: np.ndarray  # (output panels, input panels, N·BLOCK)
    bias: np.ndarray  # (output panels, N·PANEL)

    @property
    def blocks(self) -> int:
        """The number of blocks in W."""
        return self.weights.shape[0] * self.weights.shape[1]

    def work(self, batch: int) -> int:
        """The cost of one product, in multiply-adds."""
        return self.blocks * BLOCK * max(batch, ELEMENT_WORK)


class CpuBackend(Backend):
    """Float32 on all cores. The squared error is the reference's: it sees too few numbers."""

    name = "cpu"
    activations, reconstruction_losses = ACTIVATIONS, losses.LOSSES

    def __init__(self) -> None:
        super().__init__(np.float32)

    def load_layer(self, layer: Layer) -> BlockLayer:
        return _to_blocks(
            [layer.weights, layer.weights_h, layer.weights_s],
            [layer.bias, layer.bias_h, layer.bias_s],
        )

    def load_frozen(self, weights: np.ndarray, bias: np.ndarray) -> BlockLayer:
        return _to_blocks([weights], [bias])

    def read_layer(self, layer: BlockLayer) -> Layer:
        count = layer.bias.shape[1] // PANEL
        weights = [np.empty((layer.inputs, layer.outputs), F) for _ in range(count)]
        biases = [np.empty(layer.outputs, F) for _ in range(count)]
        for plain, stored in _matching_parts(layer, weights, biases):
            plain[...] = stored
        return Layer(weights[0], biases[0], *weights[1:], *biases[1:])

    def load_images(self, images: np.ndarray) -> np.ndarray:
        dtype = np.uint8 if images.dtype == np.uint8 else F
        pool = np.require(images, dtype, ["C", "A", "E"]).view()
        pool.flags.writeable = False  # as some are, and each kind of array is compiled for anew
        return pool

    def train(self, step: Callable[[Tick], Sequence[np.ndarray]], schedule: Schedule) -> np.ndarray:
        def take(*entry: Any) -> np.ndarray:
            with workspace.step():
                return np.array(step(Tick(*entry)))

        return np.array([take(*entry) for entry in zip(*schedule, strict=True)])

    def infer(self, function: Callable[[Matrix], Matrix], images: np.ndarray) -> np.ndarray:
        def apply(start: int) -> np.ndarray:
            with workspace.step():
                return function(self.matrix(images[start : start + INFER_BATCH])).plain()

        return np.concatenate(spread_map(apply, range(0, len(images), INFER_BATCH)))

    def matrix(self, array: np.ndarray) -> Matrix:
        """A whole array (B, width) as the operations take it. See `load_images`."""
        return _gather(self.load_images(array), np.arange(len(array)))

    def gather(self, images: np.ndarray, rows: Any) -> Matrix:
        return _gather(images, _checked_numbers(rows, len(images), "images"))

    def forward(self, x: Matrix, layer: BlockLayer, activation: Activation) -> Matrix:
        batch, kind = x.shape[0], ACTIVATIONS[activation]
        _check(x, batch, layer.inputs)
        y = workspace.result(batch, layer.outputs)
        spread(
            lambda tasks: products.forward(tasks, x, layer.weights, layer.bias, kind, y),
            len(y.masks),
            layer.work(batch),
        )
        return y

    def backward(
        self,
        delta: Matrix,
        layer: BlockLayer,
        x: Matrix,
        activation: Activation,
        add: Matrix | None = None,
    ) -> Matrix:
        batch, kind = x.shape[0], ACTIVATIONS[activation]
        _check(x, batch, layer.inputs)
        _check(delta, batch, layer.outputs)
        if add is not None:
            _check(add, *x.shape)
        below = workspace.result(*x.shape)

        def run(tasks: np.ndarray) -> None:
            spare = workspace.scratch("partial", max(BLOCK, batch * PANEL * SQUARE))
            products.backward(tasks, spare, delta, layer.weights, x, kind, add or NOTHING, below)

        spread(run, len(below.masks), layer.work(batch))
        return below

    def update(
        self, x: Matrix, delta: Matrix, layer: BlockLayer, solver: AdaDelta, rate: Any
    ) -> None:
        if layer.bias.shape[1] == PANEL:
            raise ValueError("a frozen layer cannot be trained")
        batch = x.shape[0]
        _check(x, batch, layer.inputs)
        _check(delta, batch, layer.outputs)
        constants = Solver(
            F(solver.rho), F(1 - solver.rho), F(solver.epsilon), F(solver.decay), F(rate)
        )
        # Each task transposes its panels, so make it as wide as still leaves every core several.
        span = max(_pieces(layer.blocks, TASK_PANELS * TASKS_PER_CORE * cores()), TASK_PANELS)
        swapped = matrix.density(delta) + TURNING_COST < matrix.density(x)
        left, right = (delta, x) if swapped else (x, delta)
        count = _pieces(len(left.masks), TASK_PANELS) * _pieces(len(right.masks), span)
        chunks = _pieces(batch, PANEL)

        def run(tasks: np.ndarray) -> None:
            turned = workspace.scratch("turned", TASK_PANELS, chunks, BLOCK)
            masks = workspace.scratch("masks", TASK_PANELS, chunks, PANEL, dtype=np.int64)
            own = turned, masks, workspace.scratch("spare", 2, BLOCK)
            state = layer.weights, layer.bias, swapped, span
            products.update(tasks, *own, x, delta, *state, constants)

        spread(run, count, layer.work(batch))

    def dropout(self, x: Matrix, ratio: float, seed: Any) -> Matrix:
        y = workspace.result(*x.shape)
        dropout.dropout(x, np.uint32(ratio * 2**32), F(1 - ratio), np.uint32(seed), y)
        return y

    def reconstruction_loss(
        self, logits: Matrix, target: Matrix, weight: float, loss: str
    ) -> tuple[np.ndarray, Matrix, Matrix]:
        batch, width = logits.shape
        _check(target, batch, width)
        parts = workspace.scratch("losses", *logits.masks.shape)
        delta, image = workspace.result(batch, width), workspace.result(batch, width)
        arguments = logits, target, losses.LOSSES[loss], F(weight / batch), parts, delta, image
        spread(
            lambda tasks: losses.reconstruction_loss(tasks, *arguments),
            len(parts),
            ELEMENT_WORK * batch * width,
        )
        return parts.sum(axis=0, dtype=np.float64).astype(F), delta, image

    def softmax_loss(
        self, logits: Matrix, labels: Any, weight: float, smoothing: float
    ) -> tuple[np.ndarray, Matrix, np.ndarray]:
        batch, classes = logits.shape
        labels = _checked_numbers(labels, classes, "classes")
        if len(labels) != batch:
            raise ValueError(f"expected {batch} labels, but got {len(labels)}")
        results = np.empty(batch, F), workspace.result(batch, classes), np.empty(batch, F)
        losses.softmax_loss(logits, labels, F(weight / batch), F(smoothing), *results)
        return results

    def squared_error(self, y: Matrix, target: Matrix, weight: float) -> tuple[np.ndarray, Matrix]:
        loss, delta = super().squared_error(y.plain(), target.plain(), weight)
        return loss, self.matrix(delta)

    def contrastive_loss(
        self, z: Matrix, pairs: int, weight: float, temperature: float
    ) -> tuple[np.ndarray, Matrix]:
        batch, paired = z.shape[0], z.plain()[: 2 * pairs]
        if len(paired) != 2 * pairs:
            raise ValueError(f"a batch of {batch} cannot hold {pairs} pairs")
        loss, delta = np.zeros(batch, F), np.zeros(z.shape, F)
        spare = workspace.scratch("contrast", len(paired), len(paired) + 1)
        scale = F(weight / batch / temperature)
        contrast.contrastive_loss(paired, scale, F(temperature), spare, loss, delta)
        return loss, self.matrix(delta)


def _check(x: Matrix, *shape: int) -> None:
    """The kernels check no bounds, so shapes are checked here."""
    if x.shape != shape:
        raise ValueError(f"expected a matrix of shape {shape}, but got {x.shape}")


def _checked_numbers(numbers: np.ndarray, count: int, things: str) -> np.ndarray:
    """Indices as the kernels take them."""
    if numbers.min() < 0 or numbers.max() >= count:
        raise IndexError(f"there are {count} {things}, but a batch names one outside them")
    return numbers.astype(np.intp)


def _pieces(size: int, piece: int) -> int:
    return -(-size // piece)


def _gather(pool: np.ndarray, rows: np.ndarray) -> Matrix:
    x, full = workspace.result(len(rows), pool.shape[1]), F(255 if pool.dtype == np.uint8 else 1)
    spread(
        lambda tasks: matrix.gather(tasks, pool, rows, full, x),
        len(x.masks),
        ELEMENT_WORK * x.values.size,
    )
    return x


def _to_blocks(weights: list[np.ndarray], biases: list[np.ndarray]) -> BlockLayer:
    inputs, outputs = weights[0].shape
    panels = _pieces(outputs, PANEL)
    layer = BlockLayer(
        inputs,
        outputs,
        aligned_zeros((panels, _pieces(inputs, PANEL), len(weights) * BLOCK)),
        aligned_zeros((panels, len(biases) * PANEL)),
    )
    for plain, stored in _matching_parts(layer, weights, biases):
        stored[...] = plain
    return layer


def _matching_parts(
    layer: BlockLayer, weights: list[np.ndarray], biases: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views of the same numbers in N matrices (I, O) and N biases (O,), and in the layer."""
    whole, rest = divmod(layer.inputs, PANEL)
    for p, start in enumerate(range(0, layer.outputs, PANEL)):
        width = min(PANEL, layer.outputs - start)
        for n, (plain, bias) in enumerate(zip(weights, biases, strict=True)):
            columns = plain[:, start : start + width]
            blocks = layer.weights[p].reshape(-1, len(weights), PANEL, PANEL)[:, n, :, :width]
            yield columns[: whole * PANEL].reshape(whole, PANEL, width), blocks[:whole]
            yield columns[whole * PANEL :], blocks[-1, :rest]
            yield bias[start : start + width], layer.bias[p, n * PANEL :][:width]
