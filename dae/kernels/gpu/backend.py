"""The GPU back end. Each operation writes down launches of the kernels in cuda/, and `train` and
`infer` run what was written, so operations may be called only from within those two.

All work, from any thread, goes to CuPy's default stream, which keeps it in order.
"""

import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cupy
import numpy as np

from dae.kernels.gpu.layer import GpuLayer
from dae.kernels.gpu.program import (
    Buffer,
    IfNeeded,
    Program,
    Recording,
    compile_kernels,
    device_errors,
    upload,
)
from dae.kernels.gpu.source import MAX_SPLITS, THREADS, WARP, pitch, tiles
from dae.nn.adadelta import AdaDelta
from dae.nn.backend import Backend, Schedule, Tick
from dae.nn.layers import Activation, Layer
from dae.support.errors import InputError

ACTIVATIONS = {"linear": 0, "sigmoid": 1, "relu": 2}  # as in cuda/matrix.cuh
LOSSES = {"cross_entropy": 0}  # as in cuda/losses.cu
SCHEDULE_STEPS = 128  # on the device at a time
INFER_BATCH = 1024
SLICES_A_SPLIT = 4  # a shorter share of a sum does not repay the adding of the shares
NO_DROPOUT = np.uint32(0), 1.0, None, None, None, None  # a product's last arguments


class Matrix(NamedTuple):
    """(B, width), with padded rows. Of its two copies, only those that are read get written."""

    batch: int
    width: int
    values: Buffer  # floats
    rounded: Buffer | None  # bf16, if there are tensor cores to read it

    @property
    def operand(self) -> Buffer:
        """The copy that matrix products read."""
        return self.rounded or self.values

    @property
    def copies(self) -> tuple[IfNeeded, IfNeeded]:
        """Where a kernel writes this matrix."""
        return IfNeeded(self.values), IfNeeded(self.rounded)

    @property
    def output(self) -> tuple[IfNeeded, IfNeeded, int, int]:
        """The same, followed by its shape."""
        return *self.copies, self.batch, self.width

    @property
    def quad_grid(self) -> tuple[int]:
        """The grid of a kernel with one thread for every four numbers."""
        return (_parts(self.batch * _parts(self.width, 4), THREADS),)


@dataclass
class Trace(Recording):
    """The recording of a step, or of one batch of `infer`."""

    step: Buffer = field(init=False)  # the number of the current step
    updating: list[GpuLayer] = field(default_factory=list, compare=False)  # on the second stream
    limits: list[tuple[Buffer, int]] = field(default_factory=list)  # indices, and their bound
    products: dict[Matrix, int] = field(default_factory=dict)  # launches that may yet drop out

    def __post_init__(self) -> None:
        self.step = self.buffer((1,), np.int32)

    def join(self) -> bool:
        """Whether there are updates to wait for. The caller's launch must do so."""
        waits, self.updating = bool(self.updating), []
        return waits


_trace: ContextVar[Trace] = ContextVar("the trace being recorded")


class GpuBackend(Backend):
    """Runs everything on the current CUDA device, in one of `dae.kernels.PRECISIONS`."""

    name = "cuda"
    activations, reconstruction_losses = ACTIVATIONS, LOSSES
    large_product = 1 << 27  # multiply-adds from which large tiles are used

    def __init__(self, precision: str = "auto") -> None:
        super().__init__()
        device = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
        self.card = device["name"].decode()
        self.processors = device["multiProcessorCount"]
        has_bf16 = device["major"] >= 8
        if precision == "auto":
            precision = "bf16-state" if has_bf16 else "fp32"
        if precision != "fp32" and not has_bf16:
            message = f"{precision} needs Ampere or newer, not {self.card}"
            raise InputError(message, about="precision")
        self.precision, self.tiles = precision, tiles(precision)
        self._kernels = compile_kernels(precision, max(t.shared_bytes for t in self.tiles.values()))
        self._training = threading.Lock()
        self._program: Program | None = None  # of the latest step

    @device_errors()
    def exact(self) -> "GpuBackend":
        return self if self.precision == "fp32" else GpuBackend("fp32")

    # Moving data

    @device_errors()
    def load_layer(self, layer: Layer) -> GpuLayer:
        return GpuLayer.trainable(layer, self.precision)

    @device_errors()
    def load_frozen(self, weights: np.ndarray, bias: np.ndarray) -> GpuLayer:
        return GpuLayer.frozen(weights, bias, self.precision)

    @device_errors()
    def read_layer(self, layer: GpuLayer) -> Layer:
        return layer.read()

    @device_errors()
    def load_images(self, images: np.ndarray) -> Any:
        return upload(images.astype(_pixel(images), copy=False))

    # Running

    @device_errors()
    def train(self, step: Callable[[Tick], Sequence[Buffer]], schedule: Schedule) -> np.ndarray:
        """Record `step`, and replay it. Its graph is kept for as long as it records the same."""
        steps, batch = schedule.rows.shape
        trace = Trace()
        tick = Tick(
            trace.buffer((SCHEDULE_STEPS, batch), np.int32),
            trace.buffer((SCHEDULE_STEPS, batch), np.int32),
            trace.buffer((SCHEDULE_STEPS,), np.float32),
            trace.buffer((SCHEDULE_STEPS,), np.uint32),
            trace.buffer((SCHEDULE_STEPS, batch), np.int32),
        )
        figures = _record(trace, step, tick)
        trace.launch("advance", (1,), 1, trace.step, joins=trace.join())
        planned = dict(zip(tick, schedule, strict=True))
        for indices, bound in trace.limits:  # a kernel would read whatever lies there
            if np.any((planned[indices] < 0) | (planned[indices] >= bound)):
                raise IndexError(f"the schedule has a row or label outside 0 to {bound - 1}")

        results = np.empty((steps, len(figures), batch), np.float32)
        with self._training:
            if self._program is None or self._program.recording != trace:
                self._program = Program(trace, self._kernels, *tick)
            program = self._program
            for start in range(0, steps, SCHEDULE_STEPS):
                count = min(SCHEDULE_STEPS, steps - start)
                program[trace.step].set(np.zeros(1, np.int32))
                for buffer, entries in planned.items():
                    part = np.ascontiguousarray(entries[start : start + count], buffer.dtype)
                    program[buffer][:count].set(part)
                for _ in range(count):
                    program.replay()
                for k, figure in enumerate(figures):
                    results[start : start + count, k] = program[figure][:count].get().sum(axis=1)
        return results

    @device_errors()
    def infer(self, function: Callable[[Matrix], Matrix], images: np.ndarray) -> np.ndarray:
        """Stream the images through the device. Each call has its own memory there."""
        batch = _parts(len(images), _parts(len(images), INFER_BATCH))
        pool = cupy.zeros((batch, images.shape[1]), _pixel(images))
        trace = Trace()
        rows = trace.buffer((1, batch), np.int32)
        y = _record(trace, lambda rows: function(self.gather(pool, rows)), rows)
        program = Program(trace, self._kernels, y.values)
        program[rows].set(np.arange(batch, dtype=np.int32)[None])

        results = np.empty((len(images), y.width), np.float32)
        for start in range(0, len(images), batch):
            part = np.ascontiguousarray(images[start : start + batch], pool.dtype)
            pool[: len(part)].set(part)
            program.run()
            results[start : start + batch] = program[y.values].get()[: len(part), : y.width]
        return results

    # Operations

    def gather(self, images: Any, rows: Buffer) -> Matrix:
        trace, x = _trace.get(), self._matrix(rows.shape[1], images.shape[1])
        trace.limits.append((rows, len(images)))
        kernel = "gather<unsigned char>" if images.dtype == np.uint8 else "gather<float>"
        trace.launch(kernel, x.quad_grid, THREADS, images, rows, trace.step, *x.output)
        return x

    def forward(self, x: Matrix, layer: GpuLayer, activation: Activation) -> Matrix:
        _expect(layer.inputs, x)
        y = self._matrix(x.batch, layer.outputs)
        return self._product("forward", x, layer, y, layer.bias, ACTIVATIONS[activation])

    def backward(
        self,
        delta: Matrix,
        layer: GpuLayer,
        x: Matrix,
        activation: Activation,
        add: Matrix | None = None,
    ) -> Matrix:
        _expect(layer.outputs, delta)
        _expect(layer.inputs, x, add or x)
        below = self._matrix(x.batch, x.width)
        reads = None if activation == "linear" else x.values, add.values if add else None
        return self._product("backward", delta, layer, below, *reads, ACTIVATIONS[activation])

    def update(
        self, x: Matrix, delta: Matrix, layer: GpuLayer, solver: AdaDelta, rate: Buffer
    ) -> None:
        """Nothing else in a step waits for an update, so it runs beside the rest of the pass."""
        _expect(layer.inputs, x)
        _expect(layer.outputs, delta)
        if layer.h is None:
            raise ValueError("a frozen layer cannot be updated")
        trace, tile = _trace.get(), self.tiles["Update"]
        grid = _parts(layer.outputs, tile.columns), _parts(layer.inputs, tile.rows) + 1
        trace.launch(
            "update",
            grid,
            THREADS,
            *(x.operand, delta.operand, x.batch, layer.inputs, layer.outputs),
            *(layer.weights, layer.lower, layer.h, layer.s, layer.bias),
            *map(float, (solver.rho, 1 - solver.rho, solver.epsilon, solver.decay)),
            *(rate, trace.step),
            shared_bytes=tile.shared_bytes,
            aside=True,
        )
        trace.updating.append(layer)

    def dropout(self, x: Matrix, ratio: float, seed: Buffer) -> Matrix:
        """If a product makes x, its launch takes this on."""
        if ratio == 0:
            return x
        trace, y = _trace.get(), self._matrix(x.batch, x.width)
        args = np.uint32(ratio * 2**32), 1 / (1 - ratio), seed, trace.step, *y.copies
        if x in trace.products:
            trace.amend(trace.products.pop(x), *args)
        else:
            trace.launch("dropout", y.quad_grid, THREADS, x.values, x.batch, x.width, *args)
        return y

    def reconstruction_loss(
        self, logits: Matrix, target: Matrix, weight: float, loss: str
    ) -> tuple[Buffer, Matrix, Matrix]:
        image = self._matrix(logits.batch, logits.width)
        more = LOSSES[loss], *image.copies
        return *self._summed_loss("reconstruction_loss", logits, target, weight, *more), image

    def squared_error(self, y: Matrix, target: Matrix, weight: float) -> tuple[Buffer, Matrix]:
        return self._summed_loss("squared_error", y, target, weight)

    def softmax_loss(
        self, logits: Matrix, labels: Buffer, weight: float, smoothing: float
    ) -> tuple[Buffer, Matrix, Buffer]:
        trace, delta = _trace.get(), self._matrix(logits.batch, logits.width)
        losses, hits = _figure(logits.batch), _figure(logits.batch)
        trace.limits.append((labels, logits.width))
        inputs = logits.values, labels, weight / logits.batch, float(smoothing)
        outputs = losses, hits, trace.step, *delta.output
        trace.launch("softmax_loss", (logits.batch,), WARP, *inputs, *outputs)
        return losses, delta, hits

    def contrastive_loss(
        self, z: Matrix, pairs: int, weight: float, temperature: float
    ) -> tuple[Buffer, Matrix]:
        trace, count, samples = _trace.get(), 2 * pairs, (z.batch,)
        if count > z.batch:
            raise ValueError(f"a batch of {z.batch} cannot hold {pairs} pairs")
        losses, delta = _figure(z.batch), self._matrix(z.batch, z.width)
        between = (trace.buffer((max(size, 1),), np.float32) for size in (count**2, count, count))
        both = z.values, count, 1 / temperature, *between
        trace.launch("contrastive_loss", samples, WARP, *both, losses, trace.step, z.batch, z.width)
        args = *both, weight / z.batch / temperature, *delta.output
        trace.launch("contrastive_gradient", samples, WARP, *args, shared_bytes=4 * count)
        return losses, delta

    def _matrix(self, batch: int, width: int) -> Matrix:
        trace, shape = _trace.get(), (batch, pitch(width))
        rounded = None if self.precision == "fp32" else trace.buffer(shape, np.uint16)
        return Matrix(batch, width, trace.buffer(shape, np.float32), rounded)

    def _product(self, kernel: str, a: Matrix, layer: GpuLayer, out: Matrix, *rest: Any) -> Matrix:
        """Launch `forward` or `backward`, split until each multiprocessor has a block."""
        trace = _trace.get()
        size = "Large" if out.batch * out.width * a.width >= self.large_product else "Small"
        tile = self.tiles[size]
        across, down = _parts(out.width, tile.columns), _parts(out.batch, tile.rows)
        most = min(a.width // (SLICES_A_SPLIT * tile.depth), MAX_SPLITS)
        splits = max(1, min(most, self.processors // (across * down)))
        partials = meetings = None
        if splits > 1:
            partials = trace.buffer((splits, *out.values.shape), np.float32)
            meetings = trace.buffer((down, across, 2), np.uint64)  # 16 bytes each
        trace.products[out] = len(trace.launches)
        trace.launch(
            f"{kernel}<{size}>",
            (across, down, splits),
            THREADS,
            *(a.operand, layer.weights, a.width, partials, meetings, *rest, *out.output),
            *NO_DROPOUT,
            shared_bytes=tile.shared_bytes,
            joins=layer in trace.updating and trace.join(),
        )
        return out

    def _summed_loss(
        self, kernel: str, y: Matrix, target: Matrix, weight: float, *more: int | IfNeeded
    ) -> tuple[Buffer, Matrix]:
        _expect(y.width, target)
        warps = min(_parts(y.width, 4 * WARP), THREADS // WARP)
        parts = _parts(y.width, 4 * WARP * warps)
        trace, losses, delta = _trace.get(), _figure(y.batch, parts), self._matrix(y.batch, y.width)
        args = y.values, target.values, weight / y.batch, losses, trace.step, *more, *delta.output
        trace.launch(kernel, (y.batch, parts), warps * WARP, *args, shared_bytes=4 * warps)
        return losses, delta


def _record(trace: Trace, function: Callable[[Any], Any], argument: Any) -> Any:
    token = _trace.set(trace)
    try:
        return function(argument)
    finally:
        _trace.reset(token)


def _figure(batch: int, parts: int = 1) -> Buffer:
    """A number for each step and sample, in parts that the host adds up."""
    return _trace.get().buffer((SCHEDULE_STEPS, parts, batch), np.float32)


def _expect(width: int, *matrices: Matrix) -> None:
    for matrix in matrices:
        if matrix.width != width:
            raise ValueError(f"expected {width} numbers a sample, not {matrix.width}")


def _pixel(images: np.ndarray) -> type:
    return np.uint8 if images.dtype == np.uint8 else np.float32


def _parts(total: int, size: int) -> int:
    return -(-total // size)
