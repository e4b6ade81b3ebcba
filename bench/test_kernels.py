"""Each kernel at the size it has in an SSDAA step, against the same operation in PyTorch."""

import numpy as np
import pytest

from bench import workloads
from bench.ceilings import floor
from bench.peers.apart import Apart
from bench.workloads import BYTES_A_WEIGHT, CLASSES, CPU, GPU_BF16, GPU_BF16_STATE
from dae.nn import AdaDelta, Schedule
from tests.backend_checks import assert_close, gaussian, observe, one_step, used_layer

BATCH, PIXELS, HIDDEN, CODE = 100, 19_200, 500, 30
IMAGE_BYTES = 4 * BATCH * PIXELS
PEER = "bench.peers.torch_kernels:Repeated"
SOLVER = AdaDelta(epsilon=1e-3)

pytestmark = pytest.mark.parametrize("device", [CPU, GPU_BF16, GPU_BF16_STATE], ids=str)
first_and_dense = pytest.mark.parametrize("outputs", [1000, HIDDEN], ids=["first", "dense"])


class Bench:
    """Our back end and PyTorch on one device."""

    def __init__(self, race, device):
        self.race, self.device = race, device
        self.ops, self.rng = device.backend(), np.random.default_rng(0)
        self.steps = 32 if device.is_gpu else 1
        device.torch()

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

    def meet(self, operation, factors=(), rest=(), fusible=True):
        """Start the peers, and return their results. See `torch_kernels.Repeated`."""
        self.repeats = 8 if factors and not self.device.is_gpu else 32
        forms = {"PyTorch, eager": False} | ({"PyTorch, compiled": True} if fusible else {})
        self.peers = {
            name: Apart(
                PEER, self.device, operation, compiled, (self.steps, self.repeats), factors, rest
            )
            for name, compiled in forms.items()
        }
        return [peer.call("result") for peer in self.peers.values()]

    def check(self, actual, results):
        for result in results:
            assert_close(actual, result, 0.02 if self.device.is_gpu else 1e-4)

    def time(self, name, ours, matrices, flops, traffic):
        """A back end runs kernels only within a step, so one step gathers once and repeats."""
        ops, steps = self.ops, self.steps
        pools = [ops.load_images(m) for m in (np.zeros((BATCH, 1), np.float32), *matrices)]
        rows = np.tile(np.arange(BATCH, dtype=np.int32), (steps, 1))
        schedule = Schedule(
            rows, 0 * rows, np.ones(steps, np.float32), np.ones(steps, np.uint32), rows
        )

        def step(tick):
            zero, *given = (ops.gather(pool, tick.rows) for pool in pools)
            for _ in range(self.repeats):
                ours(tick, *given)
            return [ops.squared_error(zero, zero, 1.0)[0]]

        self.race(
            f"{name}, {self.device}",
            lambda: ops.train(step, schedule),
            self.peers,
            target=1.5 if self.device.is_gpu else None,
            per=steps * self.repeats,
            floor=floor(flops, traffic, *self.device),
        )


@pytest.fixture
def bench(race, device, monkeypatch):
    bench = Bench(race, device)
    if device.is_gpu:  # it would not write the results, since nothing here reads them
        monkeypatch.setattr("dae.kernels.gpu.backend.IfNeeded", lambda buffer: buffer)
    return bench


@first_and_dense
def test_forward(bench, outputs):
    layer, x, name = bench.layer_and_input(outputs)
    loaded = bench.ops.load_layer(layer)
    theirs = bench.meet("forward", [x, layer.weights.T, layer.bias], fusible=False)

    def ours(tick, x):
        return bench.ops.forward(x, loaded, "sigmoid")

    bench.check(bench.see(ours, [x], outputs), theirs)
    used = bench.share_used(x) * layer.weights.size
    traffic = BYTES_A_WEIGHT[bench.device.precision][0] * (used + x.size)
    bench.time(f"Forward, {name}", ours, [x], 2 * BATCH * used, traffic)


def test_input_gradient(bench):
    layer, x, name = bench.layer_and_input(HIDDEN)
    loaded, delta = bench.ops.load_layer(layer), gaussian(bench.rng, BATCH, HIDDEN)
    theirs = bench.meet("input_gradient", [delta, layer.weights.T, x], fusible=False)

    def ours(tick, delta, x):
        return bench.ops.backward(delta, loaded, x, "sigmoid")

    bench.check(bench.see(ours, [delta, x], PIXELS), theirs)
    size = layer.weights.size
    traffic = BYTES_A_WEIGHT[bench.device.precision][0] * size + 2 * IMAGE_BYTES
    bench.time(f"Input gradient, {name}", ours, [delta, x], 2 * BATCH * size, traffic)


@first_and_dense
def test_weight_gradient_with_adadelta(bench, outputs):
    layer, x, name = bench.layer_and_input(outputs)
    ops, delta = bench.ops, gaussian(bench.rng, BATCH, outputs)
    loaded, state = ops.load_layer(layer), [layer.weights, layer.weights_h, layer.weights_s]
    theirs = bench.meet("update", [x, delta], [*state, SOLVER])

    def ours(tick, x, delta):
        ops.update(x, delta, loaded, SOLVER, tick.rate)

    def once(tick, x, delta):
        ours(tick, x, delta)
        return [ops.squared_error(delta, delta, 1.0)[0]]

    one_step(ops, once, [x, delta])
    bench.check(ops.read_layer(loaded).weights_s, theirs)
    size = layer.weights.size
    work = 2 * BATCH * bench.share_used(x) * size, BYTES_A_WEIGHT[bench.device.precision][1] * size
    bench.time(f"Weight gradient and AdaDelta, {name}", ours, [x, delta], *work)


def test_dropout(bench):
    x = np.ones((BATCH, CODE), np.float32)
    theirs = bench.meet("dropout", rest=[x])

    def ours(tick, x):
        return bench.ops.dropout(x, 0.5, tick.seed)

    for y in bench.see(ours, [x], CODE), *theirs:  # the masks differ
        assert set(y.round(1).ravel().tolist()) == {0, 2}
        assert y.mean() == pytest.approx(1, abs=0.1)
    bench.time(f"Dropout, {CODE}", ours, [x], 0, 2 * x.nbytes)


def test_sigmoid_cross_entropy(bench):
    matrices = [gaussian(bench.rng, BATCH, PIXELS), bench.rng.random((BATCH, PIXELS), np.float32)]
    theirs = bench.meet("sigmoid_cross_entropy", rest=[*matrices, np.zeros(BATCH, np.float32)])

    def ours(tick, logits, target):
        return bench.ops.reconstruction_loss(logits, target, 1.0, "cross_entropy")[1]

    bench.check(bench.see(ours, matrices, PIXELS), theirs)
    bench.time(f"Sigmoid cross-entropy, {PIXELS:,}", ours, matrices, 0, 4 * IMAGE_BYTES)


def test_softmax_loss(bench):
    scores = gaussian(bench.rng, BATCH, CLASSES)
    target = np.eye(CLASSES, dtype=np.float32)[[0] * BATCH]
    theirs = bench.meet("softmax_loss", rest=[scores, target, np.zeros(BATCH, np.float32)])

    def ours(tick, logits):
        return bench.ops.softmax_loss(logits, tick.labels, 1.0, 0.0)[1]

    bench.check(bench.see(ours, [scores], CLASSES), theirs)
    bench.time(f"Softmax loss, {CLASSES}", ours, [scores], 0, 2 * scores.nbytes)
