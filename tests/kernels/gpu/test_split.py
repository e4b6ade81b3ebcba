"""The blocks of a split sum give the same bits however they are scheduled, launch after launch."""

import numpy as np
import pytest

from dae.nn import Backend
from tests import backend_checks as checks
from tests import cuda_emulator
from tests.cuda_emulator import faults

SCHEDULES = {
    "all wait": {},
    "all wait, last to first": {"descending": True},
    "all but the last give up": {"resident": 1},
    "some give up": {"resident": 2},
    "the last arrives as they give up": {"impatient": True},
}


def losses(ops, inputs=1600, batch=5):
    """Of two steps, each through a layer whose sum is split."""
    rng = np.random.default_rng(0)
    layer = ops.load_layer(checks.used_layer(rng, inputs, 9))
    images, zeros = map(ops.load_images, (checks.gaussian(rng, 20, inputs), np.zeros((20, 9))))

    def step(tick):
        y = ops.forward(ops.gather(images, tick.rows), layer, "linear")
        return [ops.squared_error(y, ops.gather(zeros, tick.rows), 1.0)[0]]

    return ops.train(step, checks.random_schedule(rng, 2, batch, 20, 1))


def under_each_schedule(ops, **sizes):
    for schedule in SCHEDULES.values():
        with pytest.MonkeyPatch.context() as patch:
            for name, value in schedule.items():
                patch.setattr(cuda_emulator.settings, name, value)
            result = losses(ops, **sizes)
        yield result


@pytest.mark.parametrize(
    ("precision", "sizes"),
    [("bf16-state", {"batch": 37}), ("fp32", {"inputs": 4500})],
    ids=["two tiles", "the most splits"],
)
def test_every_schedule_gives_the_same_bits(precision, sizes):
    with cuda_emulator.installed() as gpu:
        first, *others = under_each_schedule(gpu.GpuBackend(precision), **sizes)
    checks.assert_close(first, losses(Backend(), **sizes), 0.01)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("fault", [None, *faults.IN_MEETINGS])
def test_the_emulator_shows_a_mistake_in_the_meeting(fault):
    expected = losses(Backend())
    with faults.planted(fault) as gpu:
        results = under_each_schedule(gpu.GpuBackend("bf16-state"))
        right = all(np.allclose(result, expected, rtol=0.02) for result in results)
    assert right == (fault is None)
