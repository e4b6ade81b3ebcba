"""Each kernel at the size it has in an SSDAA step, against the same operation in eager PyTorch."""

import numpy as np
import pytest

from bench import workloads
from bench.ceilings import floor
from bench.workloads import BYTES_A_WEIGHT, CLASSES, CPU, GPU_BF16, GPU_BF16_STATE
from dae.nn import AdaDelta, Schedule
from tests.backend_checks import assert_close, gaussian, observe, one_step, used_layer

BATCH, PIXELS, HIDDEN, CODE = 100, 19_200, 500, 30
IMAGE_BYTES = 4 * BATCH * PIXELS
SOLVER = AdaDelta(epsilon=1e-3)

pytestmark = pytest.mark.parametrize("device", [CPU, GPU_BF16, GPU_BF16_STATE], ids=str)
first_and_dense = pytest.mark.parametrize("outputs", [1000, HIDDEN], ids=["first", "dense"])


class Bench:
    """Our back end and PyTorch on one device."""

    def __init__(self, race, device):
        self.race, self.device = race, device
        self.ops, self.torch = device.backend(), device.torch()
        self.functional, self.rng = self.torch.nn.functional, np.random.default_rng(0)

    def tensor(self, array):
        return self.torch.tensor(np.ascontiguousarray(array), device=self.device.kind)

    def layer_and_input(self, outputs):
        """The first layer reads depth images, and the classifier's reads a dense reconstruction."""
        layer, name = used_layer(self.rng, PIXELS, outputs), f"{PIXELS:,} x {outputs:,}"
        if outputs == HIDDEN:
            return layer, self.rng.random((BATCH, PIXELS), np.float32), name
        images = self.rng.choice(workloads.crops()[0], BATCH) / np.float32(255)
        return layer, images, f"{name} on images"

    def share_used(self, x):
        """Of the multiply-adds: a CPU can skip zeros."""
        return 1 if self.device.is_gpu else np.count_nonzero(x) / x.size

    def see(self, ours, matrices, width):
        """The matrix that `ours` returns."""
        return observe(self.ops, lambda *given: (ours(*given), []), matrices, width)[0]

    def check(self, actual, tensor):
        assert_close(actual, tensor.cpu().numpy(), 0.02 if self.device.is_gpu else 1e-4)

    def time(self, name, ours, matrices, theirs, flops, traffic):
        """A back end runs kernels only within a step, so one step gathers once and repeats."""
        ops, repeats = self.ops, 8 if flops and not self.device.is_gpu else 32
        steps = 32 if self.device.is_gpu else 1
        pools = [ops.load_images(m) for m in (np.zeros((BATCH, 1), np.float32), *matrices)]
        rows = np.tile(np.arange(BATCH, dtype=np.int32), (steps, 1))
        schedule = Schedule(rows, 0 * rows, np.ones(steps, np.float32), np.ones(steps, np.uint32))

        def step(tick):
            zero, *given = (ops.gather(pool, tick.rows) for pool in pools)
            for _ in range(repeats):
                ours(tick, *given)
            return [ops.squared_error(zero, zero, 1.0)[0]]

        def peer():
            for _ in range(steps * repeats):
                theirs()
            if self.device.is_gpu:
                self.torch.cuda.synchronize()

        self.race(
            f"{name}, {self.device}",
            lambda: ops.train(step, schedule),
            {"PyTorch, eager": peer},
            per=steps * repeats,
            floor=floor(flops, traffic, *self.device),
        )


@pytest.fixture
def bench(race, device, monkeypatch):
    bench = Bench(race, device)
    if device.is_gpu:  # it would not write the results, since nothing here reads them
        monkeypatch.setattr("dae.kernels.gpu.IfNeeded", lambda buffer: buffer)
    return bench


@first_and_dense
def test_forward(bench, outputs):
    layer, x, name = bench.layer_and_input(outputs)
    loaded, tensors = (
        bench.ops.load_layer(layer),
        map(bench.tensor, (x, layer.weights.T, layer.bias)),
    )
    arguments = list(tensors)

    def ours(tick, x):
        return bench.ops.forward(x, loaded, "sigmoid")

    def theirs():
        return bench.functional.linear(*arguments).sigmoid_()

    bench.check(bench.see(ours, [x], outputs), theirs())
    used = bench.share_used(x) * layer.weights.size
    traffic = BYTES_A_WEIGHT[bench.device.precision][0] * (used + x.size)
    bench.time(f"Forward, {name}", ours, [x], theirs, 2 * BATCH * used, traffic)


def test_input_gradient(bench):
    layer, x, name = bench.layer_and_input(HIDDEN)
    loaded, delta = bench.ops.load_layer(layer), gaussian(bench.rng, BATCH, HIDDEN)
    their_delta, their_weights, their_x = map(bench.tensor, (delta, layer.weights.T, x))

    def ours(tick, delta, x):
        return bench.ops.backward(delta, loaded, x, "sigmoid")

    def theirs():
        return bench.torch.ops.aten.sigmoid_backward(their_delta @ their_weights, their_x)

    bench.check(bench.see(ours, [delta, x], PIXELS), theirs())
    size = layer.weights.size
    traffic = BYTES_A_WEIGHT[bench.device.precision][0] * size + 2 * IMAGE_BYTES
    bench.time(f"Input gradient, {name}", ours, [delta, x], theirs, 2 * BATCH * size, traffic)


@first_and_dense
def test_weight_gradient_with_adadelta(bench, outputs):
    layer, x, name = bench.layer_and_input(outputs)
    ops, delta = bench.ops, gaussian(bench.rng, BATCH, outputs)
    loaded, their_x, their_delta = ops.load_layer(layer), bench.tensor(x), bench.tensor(delta)
    weights, h, s = map(bench.tensor, (layer.weights, layer.weights_h, layer.weights_s))
    optimiser = bench.torch.optim.Adadelta([weights], 1, SOLVER.rho, SOLVER.epsilon, SOLVER.decay)
    optimiser.state[weights] = {"step": bench.torch.zeros(()), "square_avg": h, "acc_delta": s}

    def ours(tick, x, delta):
        ops.update(x, delta, loaded, SOLVER, tick.rate)

    def theirs():
        weights.grad = their_x.T @ their_delta
        optimiser.step()

    def once(tick, x, delta):
        ours(tick, x, delta)
        return [ops.squared_error(delta, delta, 1.0)[0]]

    one_step(ops, once, [x, delta])
    theirs()
    bench.check(ops.read_layer(loaded).weights_s, s)  # S sums up the step, whatever the rate
    size = layer.weights.size
    work = 2 * BATCH * bench.share_used(x) * size, BYTES_A_WEIGHT[bench.device.precision][1] * size
    bench.time(f"Weight gradient and AdaDelta, {name}", ours, [x, delta], theirs, *work)


def test_dropout(bench):
    x = np.ones((BATCH, CODE), np.float32)
    their_x = bench.tensor(x)

    def ours(tick, x):
        return bench.ops.dropout(x, 0.5, tick.key)

    def theirs():
        return bench.functional.dropout(their_x, 0.5)

    for y in bench.see(ours, [x], CODE), theirs().cpu().numpy():  # the masks differ
        assert set(y.round(1).ravel().tolist()) == {0, 2}
        assert y.mean() == pytest.approx(1, abs=0.1)
    bench.time(f"Dropout, {CODE}", ours, [x], theirs, 0, 2 * x.nbytes)


def test_sigmoid_cross_entropy(bench):
    matrices = [gaussian(bench.rng, BATCH, PIXELS), bench.rng.random((BATCH, PIXELS), np.float32)]
    logits, target = map(bench.tensor, matrices)

    def ours(tick, logits, target):
        return bench.ops.sigmoid_cross_entropy(logits, target, 1.0)[1]

    def theirs():
        bench.functional.binary_cross_entropy_with_logits(logits, target, reduction="sum")
        return (logits.sigmoid() - target).div_(BATCH)

    bench.check(bench.see(ours, matrices, PIXELS), theirs())
    bench.time(f"Sigmoid cross-entropy, {PIXELS:,}", ours, matrices, theirs, 0, 4 * IMAGE_BYTES)


def test_softmax_loss(bench):
    scores = gaussian(bench.rng, BATCH, CLASSES)
    logits, labels = bench.tensor(scores).requires_grad_(), bench.tensor(np.zeros(BATCH, np.int64))

    def ours(tick, logits):
        return bench.ops.softmax_loss(logits, tick.labels, 1.0, 0.0)[1]

    def theirs():
        return bench.torch.autograd.grad(bench.functional.cross_entropy(logits, labels), logits)[0]

    bench.check(bench.see(ours, [scores], CLASSES), theirs())
    bench.time(f"Softmax loss, {CLASSES}", ours, [scores], theirs, 0, 2 * scores.nbytes)
