"""Checks of any back end against the reference in float64, through the public interface alone.

    @pytest.mark.parametrize("sizes", SIZES, ids=str)
    @pytest.mark.parametrize("check", OPERATION_CHECKS)
    def test_operation(check, sizes):
        check(ops, *sizes, tolerance=1e-5)

A tolerance is the error allowed, as a share of the largest expected value.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from dae.nn import AdaDelta, Arch, Autoencoder, Backend, Contrast, Design, Layer, Schedule, Stack

REFERENCE = Backend(np.float64)
WEIGHT = 0.37  # an odd loss weight shows a missing scale

# (B, I, O): below, at and just past the usual tile sizes, and large enough for several threads
SIZES = [(1, 1, 1), (5, 3, 7), (6, 64, 128), (33, 129, 65), (100, 30, 1100), (131, 701, 190)]

_SMOOTH = Design(Arch.parse("70-33-9/21"), initial="scaled", alpha=0.3, beta=1.7)
DESIGNS = {
    "reconstruction": _SMOOTH,
    "code": replace(_SMOOTH, reads="code", activation="relu", dropout=0.1, smoothing=0.1),
    "unsupervised": replace(_SMOOTH, arch=Arch.parse("40-9/"), reads="none"),
    "no decoder": replace(_SMOOTH, arch=Arch.parse("40-9"), dropout=0.0),
    "second code": replace(_SMOOTH, classifier=(12, 3), second_code=True),
    "contrast": replace(_SMOOTH, reads="code", denoises=True, contrast=Contrast(6, 2, 0.8, 0.2)),
}


def assert_close(actual, expected, tolerance, what=""):
    assert actual.shape == expected.shape, what
    error, allowed = np.abs(actual - expected).max(), tolerance * np.abs(expected).max()
    assert error <= allowed, f"{what}: error {error:.3g}, allowed {allowed:.3g}"  # NaN fails


def gaussian(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def depth_like(rng, count, width):
    """uint8 images with scattered zeros, and columns that are zero in all of them."""
    used = (rng.random((count, width)) < 0.4) & (np.arange(width) % 150 < 80)
    used[0, 0] = True
    return (rng.integers(1, 256, (count, width)) * used).astype(np.uint8)


def used_layer(rng, inputs, outputs):
    """A layer as it might be in the middle of training."""
    weights = gaussian(rng, inputs, outputs) / np.float32(np.sqrt(inputs))
    shapes = [(inputs, outputs)] * 2 + [(outputs,)] * 2
    state = [rng.uniform(0.5, 1, shape).astype(np.float32) for shape in shapes]
    return Layer(weights, gaussian(rng, outputs), *state)


def random_schedule(rng, steps, batch, images, classes):
    return Schedule(
        rng.integers(0, images, (steps, batch), np.int32),
        rng.integers(0, classes, (steps, batch), np.int32),
        rng.uniform(0.5, 1, steps).astype(np.float32),
        rng.integers(0, 2**32, steps, np.uint32),
        rng.integers(0, images, (steps, batch), np.int32),
    )


def one_step(ops, function, matrices, classes=1):
    """The figures (K, B) of `function(tick, *matrices)`, run as a training step."""
    batch = len(matrices[0])
    schedule = random_schedule(np.random.default_rng(0), 1, batch, batch, classes)
    schedule.rows[0] = np.arange(batch)
    pools = [ops.load_images(matrix) for matrix in matrices]
    return ops.train(
        lambda tick: function(tick, *(ops.gather(pool, tick.rows) for pool in pools)), schedule
    )[0]


def observe(ops, function, matrices, width, classes=1):
    """Run `function(tick, *matrices)`, which gives a matrix (B, width) and a list of figures.

    A back end's matrices are private, so this one is read from what it does to a layer. With
    x = the identity its gradient is the matrix, and with ρ = 1 and H = S the step is the gradient.
    """
    batch = len(matrices[0])
    probe = ops.load_layer(Layer.fresh(np.zeros((batch, width), np.float32)))
    rate = random_schedule(np.random.default_rng(0), 1, batch, batch, classes).rates[0]

    def step(tick, identity, *given):
        matrix, figures = function(tick, *given)
        ops.update(identity, matrix, probe, AdaDelta(rho=1.0, epsilon=1.0, decay=0.0), tick.rate)
        return figures or [ops.squared_error(identity, identity, 1.0)[0]]

    figures = one_step(ops, step, [np.eye(batch, dtype=np.float32), *matrices], classes)
    return ops.read_layer(probe).weights / -rate, figures


def compare(ops, build, matrices, width, tolerance, classes=1):
    """`build(ops)` gives a function for `observe`, whose results must be the reference's."""
    actual, figures = observe(ops, build(ops), matrices, width, classes)
    expected, expected_figures = observe(REFERENCE, build(REFERENCE), matrices, width, classes)
    assert_close(actual, expected, tolerance, "matrix")
    for k, (figure, expected_figure) in enumerate(zip(figures, expected_figures, strict=True)):
        assert_close(figure, expected_figure, tolerance, f"figure {k}")


def check_gather(ops, batch, inputs, outputs, tolerance):
    rng = np.random.default_rng(1)
    for pool in depth_like(rng, batch, inputs), gaussian(rng, batch, inputs):
        seen, _ = observe(ops, lambda tick, x: (x, []), [pool], inputs)
        assert_close(seen, pool / 255 if pool.dtype == np.uint8 else pool, tolerance)


def check_forward(ops, batch, inputs, outputs, tolerance):
    rng = np.random.default_rng(2)
    layer = used_layer(rng, inputs, outputs)

    def infer(ops, images, activation):
        frozen = ops.load_frozen(layer.weights, layer.bias)
        return ops.infer(lambda x: ops.forward(x, frozen, activation), images)

    for images in depth_like(rng, batch, inputs), 3 * gaussian(rng, batch, inputs):
        for activation in ops.activations:
            expected = infer(REFERENCE, images, activation)
            assert_close(infer(ops, images, activation), expected, tolerance, activation)


def check_backward(ops, batch, inputs, outputs, tolerance):
    rng = np.random.default_rng(3)
    layer, x = used_layer(rng, inputs, outputs), depth_like(rng, batch, inputs)
    matrices = [gaussian(rng, batch, outputs), x, gaussian(rng, batch, inputs)]
    for activation in ops.activations:
        for adds in False, True:

            def build(ops, activation=activation, adds=adds):
                loaded = ops.load_layer(layer)
                return lambda tick, delta, x, add: (
                    ops.backward(delta, loaded, x, activation, add if adds else None),
                    [],
                )

            compare(ops, build, matrices, inputs, tolerance)


def check_update(ops, batch, inputs, outputs, tolerance):
    rng = np.random.default_rng(4)
    before, solver = used_layer(rng, inputs, outputs), AdaDelta(0.9, 0.01, 0.3)
    delta = gaussian(rng, batch, outputs) / np.float32(np.sqrt(batch))
    matrices = [depth_like(rng, batch, inputs), delta]

    def updated(ops):
        layer = ops.load_layer(before)

        def step(tick, x, delta):
            ops.update(x, delta, layer, solver, tick.rate)
            return [ops.squared_error(x, x, 1.0)[0]]

        one_step(ops, step, matrices)
        return vars(ops.read_layer(layer))

    actual = updated(ops)
    for name, expected in updated(REFERENCE).items():
        assert_close(actual[name], expected, tolerance, name)


def check_dropout(ops, batch, inputs, outputs, tolerance):
    x = np.random.default_rng(5).uniform(1, 2, (batch, outputs)).astype(np.float32)
    for ratio in 0.0, 0.1, 0.5:

        def build(ops, ratio=ratio):
            return lambda tick, x: (ops.dropout(x, ratio, tick.seed), [])

        compare(ops, build, [x], outputs, tolerance)


def check_reconstruction_loss(ops, batch, inputs, outputs, tolerance):
    rng = np.random.default_rng(6)
    logits = 4 * gaussian(rng, batch, outputs)
    logits.flat[1:5] = [-200, 200, 0, -88]  # where a plain exponential overflows or underflows
    for loss, which in product(ops.reconstruction_losses, (1, 2)):

        def build(ops, loss=loss, which=which):
            def function(tick, logits, target):
                results = ops.reconstruction_loss(logits, target, WEIGHT, loss)
                return results[which], [results[0]]

            return function

        compare(ops, build, [logits, depth_like(rng, batch, outputs)], outputs, tolerance)


def check_softmax_loss(ops, batch, inputs, outputs, tolerance):
    # Whole numbers: they tie often, and tie alike in any precision.
    logits = np.random.default_rng(7).integers(-3, 4, (batch, outputs)).astype(np.float32)
    logits[::3] += 100
    for smoothing in 0.0, 0.1:

        def build(ops, smoothing=smoothing):
            def function(tick, logits):
                loss, delta, hit = ops.softmax_loss(logits, tick.labels, WEIGHT, smoothing)
                return delta, [loss, hit]

            return function

        compare(ops, build, [logits], outputs, tolerance, classes=outputs)


def check_squared_error(ops, batch, inputs, outputs, tolerance):
    def build(ops):
        def function(tick, y, target):
            loss, delta = ops.squared_error(y, target, WEIGHT)
            return delta, [loss]

        return function

    matrices = list(np.random.default_rng(8).random((2, batch, outputs), np.float32))
    compare(ops, build, matrices, outputs, tolerance)


def check_contrastive_loss(ops, batch, inputs, outputs, tolerance):
    width = max(outputs, 2)  # along one axis, a direction has no gradient
    z = gaussian(np.random.default_rng(13), batch, width)
    for pairs, temperature in (batch // 2, 0.5), (batch // 5 * 2, 0.07):

        def build(ops, how=(pairs, WEIGHT, temperature)):
            def function(tick, z):
                loss, delta = ops.contrastive_loss(z, *how)
                return delta, [loss]

            return function

        compare(ops, build, [z], width, tolerance)


OPERATION_CHECKS = [
    check_gather,
    check_forward,
    check_backward,
    check_update,
    check_dropout,
    check_reconstruction_loss,
    check_softmax_loss,
    check_squared_error,
    check_contrastive_loss,
]


def train(network, images, schedule):
    pool = network.ops.load_images(images)
    return network.ops.train(lambda tick: network.step(pool, tick), schedule)


def read_layers(network):
    stacks = network.stacks.values()
    return [network.ops.read_layer(layer) for stack in stacks for layer in stack.layers]


def check_training(ops, design, tolerance, batch=37, inputs=203, steps=5):
    """Losses, and the distance that each layer has moved, follow the reference's."""
    rng = np.random.default_rng(9)
    images, schedule = depth_like(rng, 50, inputs), random_schedule(rng, steps, batch, 50, 7)
    # With a tiny ε, the first step is ±constant by the gradient's sign, which rounding may flip.
    design = replace(design, solver=AdaDelta(epsilon=1e-4))
    ours, reference = (Autoencoder(backend, design, inputs, 7) for backend in (ops, REFERENCE))
    start = read_layers(reference)
    actual, expected = train(ours, images, schedule), train(reference, images, schedule)
    for k, name in enumerate(ours.figures):
        if name != "accuracy":
            assert_close(actual[:, k], expected[:, k], tolerance, name)
    for first, got, wanted in zip(start, read_layers(ours), read_layers(reference), strict=True):
        for name in "weights", "bias":
            error = np.linalg.norm(getattr(got, name) - getattr(wanted, name))
            assert error <= tolerance * np.linalg.norm(getattr(wanted, name) - getattr(first, name))


def check_resume(ops, design, batch=37, inputs=203):
    """Layers that are read and loaded again continue, bit for bit, as an unbroken run does."""
    rng = np.random.default_rng(10)
    images, schedule = depth_like(rng, 50, inputs), random_schedule(rng, 6, batch, 50, 7)
    whole, first, second = (Autoencoder(ops, design, inputs, 7, seed) for seed in (0, 0, 1))
    expected = train(whole, images, schedule)
    train(first, images, Schedule(*(field[:2] for field in schedule)))
    for part, stack in first.stacks.items():
        second.stacks[part].layers = [ops.load_layer(ops.read_layer(old)) for old in stack.layers]
    actual = train(second, images, Schedule(*(field[2:] for field in schedule)))
    assert np.array_equal(actual, expected[2:])
    for got, wanted in zip(read_layers(second), read_layers(whole), strict=True):
        assert all(map(np.array_equal, vars(got).values(), vars(wanted).values()))


def check_nan_reaches_the_loss(ops, design, inputs=203):
    """A NaN in one pixel or in one weight is not hidden by a ReLU, a clamp or a skipped zero."""
    rng = np.random.default_rng(11)
    images, schedule = rng.random((5, inputs), np.float32), random_schedule(rng, 1, 5, 5, 7)
    network = Autoencoder(ops, design, inputs, 7)
    layer = ops.read_layer(network.stacks["encoder"].layers[0])
    layer.weights[3, 2] = np.nan
    network.stacks["encoder"].layers[0] = ops.load_layer(layer)
    assert np.isnan(train(network, images, schedule)[0, 0]).all()
    images[:, 3] = np.nan
    assert np.isnan(train(Autoencoder(ops, design, inputs, 7), images, schedule)[0, 0]).all()


def check_infer(ops, count, tolerance, inputs=203):
    """A stack of layers gives each of `count` images the reference's code."""
    rng = np.random.default_rng(12)
    layers = [used_layer(rng, inputs, 70), used_layer(rng, 70, 9)]
    images = depth_like(rng, count, inputs)

    def encode(ops):
        stack = Stack(ops, (ops.load_frozen(each.weights, each.bias) for each in layers), "relu")
        return ops.infer(lambda x: stack.forward(x)[-1], images)

    assert_close(encode(ops), encode(REFERENCE), tolerance)
