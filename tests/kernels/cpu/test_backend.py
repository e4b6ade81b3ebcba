from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from dae.kernels.cpu import CpuBackend, backend, threads
from dae.nn import AdaDelta, Arch, Autoencoder, Design
from tests import backend_checks as checks

OPS = CpuBackend()
each_design = pytest.mark.parametrize("design", checks.DESIGNS.values(), ids=checks.DESIGNS)


@pytest.mark.parametrize("sizes", checks.SIZES, ids=str)
@pytest.mark.parametrize("check", checks.OPERATION_CHECKS)
def test_operation_matches_the_reference(check, sizes):
    check(OPS, *sizes, tolerance=3e-6)


@each_design
def test_training_follows_the_reference(design):
    checks.check_training(OPS, design, tolerance=1e-4)


@each_design
def test_training_resumes_exactly(design):
    checks.check_resume(OPS, design)


@each_design
def test_nan_reaches_the_loss(design):
    checks.check_nan_reaches_the_loss(OPS, design)


@pytest.mark.parametrize("count", [1, 133, 700])
def test_inference_in_batches(count):
    checks.check_infer(OPS, count, tolerance=3e-6)


@given(st.integers(1, 20), st.integers(1, 140), st.integers(1, 140))
def test_products_at_any_size(batch, inputs, outputs):
    for check in checks.check_forward, checks.check_backward, checks.check_update:
        check(OPS, batch, inputs, outputs, tolerance=1e-5)


def scattered(rng, share, *shape):
    """Gaussian numbers of which about `share` are not zero."""
    return checks.gaussian(rng, *shape) * (rng.random(shape) < share)


@pytest.mark.parametrize("batch", [7, 64, 150])
@pytest.mark.parametrize("shares", [(1, 1), (1, 0.3), (0.3, 1), (0.85, 0.02), (0, 0.5)], ids=str)
def test_products_at_any_density(batch, shares):
    """Densities choose among rows, tiles and samples, and between G and its transpose."""
    rng = np.random.default_rng(0)
    layer, solver = checks.used_layer(rng, 330, 270), AdaDelta(0.9, 0.01, 0.3)
    factors = scattered(rng, shares[0], batch, 330), scattered(rng, shares[1], batch, 270) / batch

    def results(ops, x, delta):
        loaded = ops.load_layer(layer)
        products = [ops.backward(delta, loaded, x, kind) for kind in ("linear", "relu")]
        products.append(ops.forward(x, loaded, "linear"))
        ops.update(x, delta, loaded, solver, 0.7)
        return products, list(vars(ops.read_layer(loaded)).values())

    products, state = results(OPS, *map(OPS.matrix, factors))
    expected = results(checks.REFERENCE, *factors)
    for got, wanted in zip([p.plain() for p in products] + state, chain(*expected), strict=True):
        checks.assert_close(got, wanted, 3e-6)


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    rng = np.random.default_rng(0)
    images, schedule = checks.depth_like(rng, 60, 1300), checks.random_schedule(rng, 3, 50, 60, 5)
    monkeypatch.setattr(threads, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(threads, "_helpers", ThreadPoolExecutor(4))
    results = []
    for cores in 1, 5:
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        monkeypatch.setattr(backend, "cores", lambda cores=cores: cores)
        network = Autoencoder(OPS, Design(Arch.parse("300-20/200")), 1300, 5)
        figures = checks.train(network, images, schedule)
        results.append([figures, *(layer.weights for layer in checks.read_layers(network))])
    assert all(map(np.array_equal, *results))


@pytest.mark.parametrize("dense", [0, 0.9])
def test_inference_from_many_threads_and_in_any_company(dense):
    """An image's code is the same, bit for bit, whatever else is in its batch."""
    rng = np.random.default_rng(0)
    images, layer = checks.depth_like(rng, 300, 2000), checks.used_layer(rng, 2000, 300)
    images[rng.random(300) < dense] |= 1
    frozen = OPS.load_frozen(layer.weights, layer.bias)

    def encode(images):
        return OPS.infer(lambda x: OPS.forward(x, frozen, "sigmoid"), images)

    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(encode, np.split(images, [1, 3, 50, 100, 107, 170, 200, 260])))
    assert np.array_equal(np.concatenate(parts), encode(images))


def test_an_error_in_any_batch_reaches_the_caller():
    frozen = OPS.load_frozen(np.ones((3, 4), np.float32), np.ones(4, np.float32))
    with pytest.raises(ValueError, match="expected a matrix of shape"):
        OPS.infer(lambda x: OPS.forward(x, frozen, "relu"), np.ones((1000, 5), np.uint8))


def test_images_may_be_read_only_and_strided():
    images = checks.depth_like(np.random.default_rng(0), 20, 30)[::2, ::-3]
    images.flags.writeable = False
    identity = OPS.load_frozen(np.eye(10), np.zeros(10))
    seen = OPS.infer(lambda x: OPS.forward(x, identity, "linear"), images)
    assert np.array_equal(seen, images / np.float32(255))


def test_sigmoid_and_its_loss_are_accurate_to_rounding():
    z = np.append(np.linspace(-34, 34, 20001), [-1e30, 1e30]).astype(np.float32)[:, None]
    loss, _, image = OPS.reconstruction_loss(OPS.matrix(z), OPS.matrix(0 * z), 1.0, "cross_entropy")
    z = z.astype(np.float64)
    np.testing.assert_allclose(image.plain(), special.expit(z), rtol=5e-7, equal_nan=False)
    np.testing.assert_allclose(loss, -special.log_expit(-z[:, 0]), rtol=5e-7, equal_nan=False)


def test_unused_weights_never_decay_into_denormals():
    layer = OPS.load_layer(checks.used_layer(np.random.default_rng(0), 3, 4))
    x, delta = OPS.matrix(np.zeros((2, 3))), OPS.matrix(np.zeros((2, 4)))
    for _ in range(400):
        OPS.update(x, delta, layer, AdaDelta(rho=0.5, epsilon=1.0, decay=0.5), 1.0)
        state = np.concatenate([array.ravel() for array in vars(OPS.read_layer(layer)).values()])
        assert np.all((state == 0) | (np.abs(state) >= np.finfo(np.float32).tiny))
    assert not OPS.read_layer(layer).weights_h.any()
    assert np.float32(1e-38) / np.float32(10) > 0  # the processor's mode is untouched


@pytest.mark.parametrize("number", [-1, 3])
def test_rows_and_labels_out_of_range_are_refused(number):
    square, numbers = np.ones((3, 3)), np.array([0, number, 2])
    with pytest.raises(IndexError, match="3 images"):
        OPS.gather(OPS.load_images(square), numbers)
    with pytest.raises(IndexError, match="3 classes"):
        OPS.softmax_loss(OPS.matrix(square), numbers, 1.0, 0.0)


def test_wrong_shapes_are_refused():
    layer = checks.used_layer(np.random.default_rng(0), 3, 4)
    x, delta, short = (OPS.matrix(np.ones(shape)) for shape in [(2, 3), (2, 4), (1, 4)])
    trainable = OPS.load_layer(layer)
    for call in (
        lambda: OPS.forward(delta, trainable, "relu"),
        lambda: OPS.backward(short, trainable, x, "relu"),
        lambda: OPS.backward(delta, trainable, x, "relu", add=delta),
        lambda: OPS.update(x, x, trainable, AdaDelta(), 1.0),
        lambda: OPS.reconstruction_loss(x, delta, 1.0, "cross_entropy"),
    ):
        with pytest.raises(ValueError, match="expected a matrix of shape"):
            call()
    with pytest.raises(ValueError, match="frozen"):
        OPS.update(x, delta, OPS.load_frozen(layer.weights, layer.bias), AdaDelta(), 1.0)
