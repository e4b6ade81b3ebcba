"""Every hand-derived gradient against finite differences, through one checker."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from dae.nn import Arch, Autoencoder, Backend, Contrast, Design, Tick, layers, losses

WEIGHT = 0.37  # an odd loss weight shows a missing scale
STEP = 1e-6


def check_gradient(objective, array, gradient):
    """`gradient` must be the slope of `objective()`, a scalar, as each entry of `array` moves."""
    slopes = np.empty_like(array)
    for index in np.ndindex(array.shape):
        middle = array[index]
        array[index] = middle + STEP
        above = objective()
        array[index] = middle - STEP
        below = objective()
        array[index] = middle
        slopes[index] = (above - below) / (2 * STEP)
    assert np.abs(slopes).max() > 1e-4, "the objective hardly depends on this array"
    np.testing.assert_allclose(gradient, slopes, rtol=1e-5, atol=1e-8, equal_nan=False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_checker_notices_a_wrong_scale(rng):
    x = rng.normal(size=4)
    check_gradient(lambda: WEIGHT * (x**2).sum(), x, WEIGHT * 2 * x)
    with pytest.raises(AssertionError):
        check_gradient(lambda: WEIGHT * (x**2).sum(), x, 2 * x)


def test_inner_product(rng):
    x, weights, bias, delta = (rng.normal(size=shape) for shape in [(4, 5), (5, 3), 3, (4, 3)])

    def objective():
        return (layers.inner_product(x, weights, bias) * delta).sum()

    to_weights, to_bias = layers.parameter_gradients(x, delta)
    check_gradient(objective, x, layers.input_gradient(delta, weights))
    check_gradient(objective, weights, to_weights)
    check_gradient(objective, bias, to_bias)


@pytest.mark.parametrize("activation", layers.ACTIVATIONS)
def test_activation(rng, activation):
    z, gradient = 3 * rng.normal(size=(2, 4, 5))
    delta = layers.activation_gradient(gradient, layers.activate(z, activation), activation)
    check_gradient(lambda: (layers.activate(z, activation) * gradient).sum(), z, delta)


def test_dropout(rng):
    x, gradient = rng.normal(size=(2, 4, 5))
    to_x = layers.dropout(gradient, 0.3, seed=7)
    check_gradient(lambda: (layers.dropout(x, 0.3, seed=7) * gradient).sum(), x, to_x)


LOSSES = {
    **{name: partial(loss, weight=WEIGHT) for name, loss in losses.RECONSTRUCTION_LOSSES.items()},
    "softmax": lambda z, t: losses.softmax_loss(z, t.argmax(axis=1), WEIGHT),
    "smoothed softmax": lambda z, t: losses.softmax_loss(z, t.argmax(axis=1), WEIGHT, 0.1),
    "squared error": lambda z, t: losses.squared_error(layers.sigmoid(z), t, WEIGHT),
    "contrastive": lambda z, t: losses.contrastive_loss(z, 2, WEIGHT, 0.3),
}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_loss(rng, loss):
    z, target = 3 * rng.normal(size=(5, 6)), rng.random((5, 6))
    check_gradient(lambda: WEIGHT * loss(z, target)[0].mean(), z, loss(z, target)[1])


class GradientRecorder(Backend):
    """Notes each layer's gradients where the reference would step it."""

    def __init__(self):
        super().__init__(np.float64)
        self.gradients = {}

    def update(self, x, delta, layer, solver, rate):
        self.gradients[id(layer)] = layers.parameter_gradients(x, delta)


@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize(
    ("arch", "reads", "head"),
    [
        ("5-3/4", "reconstruction", {}),
        ("5-3/4", "code", {}),
        ("5-3/4", "none", {}),
        ("3/", "reconstruction", {}),
        ("5-3", "code", {}),
        ("5-3/4", "code", {"classifier": ()}),
        ("5-3/4", "reconstruction", {"classifier": (4, 2), "second_code": True}),
    ],
)
@pytest.mark.parametrize("paired", [False, True])
def test_whole_network(rng, monkeypatch, arch, reads, head, activation, paired):
    monkeypatch.setattr("dae.nn.arch.CLASSIFIER_WIDTH", 4)
    design = Design(Arch.parse(arch), reads, activation, "scaled", **head)
    design = replace(design, alpha=WEIGHT, beta=1.9, dropout=0.25, smoothing=0.1)
    if paired:
        design = replace(design, denoises=True, contrast=Contrast(3, 2, 0.7, 0.4))
    ops = GradientRecorder()
    network = Autoencoder(ops, design, inputs=6, classes=3)
    every_layer = [layer for stack in network.stacks.values() for layer in stack.layers]
    for layer in every_layer:  # with zero biases, a ReLU can sit exactly on its kink
        layer.bias[:] = rng.uniform(0.1, 0.5, layer.bias.shape)
    images, tick = (
        rng.random((5, 6)),
        Tick(np.array([4, 0, 2, 1]), np.array([0, 2, 1, 2]), 1.0, 3, np.array([3, 3, 0, 1])),
    )
    weights = {"reconstruction": design.alpha, "classification": design.beta, "accuracy": 0}
    weights["contrast"] = 0.7

    def objective():
        figures = zip(network.figures, network.step(images, tick), strict=True)
        return sum(weights[name] * figure.mean() for name, figure in figures)

    objective()
    gradients = dict(ops.gradients)
    for layer in every_layer:
        check_gradient(objective, layer.weights, gradients[id(layer)][0])
        check_gradient(objective, layer.bias, gradients[id(layer)][1])
