"""The CPU's emulation of each precision rounds as the CUDA sources do."""

import numpy as np
import pytest

from bench import precision
from dae.methods import make_method
from dae.nn import AdaDelta
from tests import backend_checks as checks
from tests import cuda_emulator


def after_three_steps(ops):
    """With one sample and one output a layer, no sum has an order, so every bit must agree."""
    rng, solver = np.random.default_rng(0), AdaDelta(0.9, 0.01, 0.3)
    wide, tall = (ops.load_layer(checks.used_layer(rng, *s)) for s in [(1, 90), (90, 1)])
    one, many = (ops.load_images(checks.gaussian(rng, 5, width)) for width in (1, 90))

    def step(tick):
        x = ops.gather(one, tick.rows)
        ops.update(x, ops.forward(x, wide, "linear"), wide, solver, tick.rate)
        below = ops.backward(x, tall, ops.gather(many, tick.rows), "relu")
        ops.update(below, x, tall, solver, tick.rate)
        return [ops.squared_error(x, x, 1.0)[0]]

    ops.train(step, checks.random_schedule(rng, 3, 1, 5, 1))
    return [vars(ops.read_layer(layer)) for layer in (wide, tall)]


@pytest.mark.parametrize("name", precision.PRECISIONS)
def test_every_bit_is_the_kernels(name):
    with cuda_emulator.installed() as gpu:
        expected = after_three_steps(gpu.GpuBackend(name))
    np.testing.assert_equal(after_three_steps(precision.Emulated(name)), expected)


@pytest.mark.parametrize("name", precision.PRECISIONS)
def test_rounding_is_not_taken_for_a_wrong_formula(name):
    make_method("ssdaa", precision.Emulated(name)).check_kernels()  # raises an error if it is
