"""A training step on rendered depth images, against PyTorch and JAX."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pytest

from bench import workloads
from bench.ceilings import floor
from bench.peer_steps import Jax, Job, TorchCompiled, TorchEager
from bench.workloads import CLASSES, CPU, GPU_BF16, GPU_BF16_STATE, GPU_FP32, Device
from dae.methods.trainer import make_schedule
from dae.nn import Autoencoder, Schedule

CHECKED_STEPS = 2
GPU_STEPS = 128  # a call, so that waiting for the device counts for little

# H and S of an unused weight take 1,500 steps to decay into denormals. That depends on the number
# of steps and not on the batch, so a CPU gets there with small batches.
LATE_STEPS, LATE_CPU_BATCH = 2000, 6


class Case(NamedTuple):
    device: Device
    method: str
    batch: int = 0  # 0 is the method's own
    late: bool = False

    def __str__(self):
        name = "Default method's" if self.method == "dae" else self.method.upper()
        notes = [f"batch {self.batch}"] * bool(self.batch) + ["late"] * self.late
        return ", ".join([f"{name} step", *notes, str(self.device)])


def others(device):
    """The other architectures and batch sizes."""
    cases = [Case(device, name) for name in ("sda", "ssda1", "ssda2")]
    return cases + [Case(device, "ssdaa", batch) for batch in (32, 512)]


def each_race():
    """Case, peer and target. The CPU's compiler is slow, so it runs for the main cases alone."""
    for late in False, True:
        for peer, target in (TorchEager, 2), (TorchCompiled, 1), (Jax, None):
            yield Case(CPU, "ssdaa", late=late), peer, target
    yield from ((Case(CPU, "dae"), peer, None) for peer in (TorchEager, TorchCompiled, Jax))
    yield from ((case, TorchEager, None) for case in others(CPU))

    yield Case(GPU_FP32, "ssdaa"), TorchCompiled, None
    for device in GPU_BF16, GPU_BF16_STATE:
        yield Case(device, "ssdaa"), TorchEager, 8
        for peer in TorchCompiled, Jax:
            yield from ((Case(device, "ssdaa", late=late), peer, 2) for late in (False, True))
            yield from ((case, peer, 1.5) for case in [Case(device, "dae"), *others(device)])


def draw_schedule(labels, steps, batch, rate):
    rng = np.random.default_rng(steps)
    return make_schedule(rng.integers(len(labels), size=(steps, batch)), labels, rate, rng)


def read_layers(network):
    read = network.ops.read_layer
    return {part: list(map(read, stack.layers)) for part, stack in network.stacks.items()}


@lru_cache(1)
def prepare(case):
    """Our network, its step, and the job that every side starts from."""
    ops, method = case.device.backend(), workloads.method(case.method)
    images, labels = workloads.grids() if case.method == "dae" else workloads.crops()
    batch, rate = case.batch or method.settings["batch"], method.settings["rate"]
    network = Autoencoder(ops, method.design, method.inputs, CLASSES)
    step = partial(network.step, ops.load_images(images))
    if case.late:
        earlier = batch if case.device.is_gpu else LATE_CPU_BATCH
        ops.train(step, draw_schedule(labels, LATE_STEPS, earlier, rate))
    steps = GPU_STEPS if case.device.is_gpu else CHECKED_STEPS
    schedule = draw_schedule(labels, steps, batch, rate)
    return network, step, Job(method.design, read_layers(network), images, schedule)


def step_floor(job, device):
    """Three products a layer, but two for the first, in which a CPU needs only non-zero inputs.

    W is read by each product. The update also reads H and S, and writes all three.
    """
    first, *rest = (layer.weights.size for stack in job.layers.values() for layer in stack)
    used = 1 if device.is_gpu else np.count_nonzero(job.images) / job.images.size
    flops = 2 * job.schedule.rows.shape[1] * (2 * used * first + 3 * sum(rest))
    operand, update = workloads.BYTES_A_WEIGHT[device.precision]
    return floor(
        flops, operand * (used * first + 2 * sum(rest)) + update * (first + sum(rest)), *device
    )


@pytest.mark.parametrize(
    ("case", "peer", "target"),
    [pytest.param(*race, id=f"{race[0]}-{race[1].__name__}") for race in each_race()],
)
def test_step(race, case, peer, target):
    network, step, job = prepare(case)
    ops, design, theirs = network.ops, job.design, peer(job, case.device)
    for part, stack in network.stacks.items():
        stack.layers = list(map(ops.load_layer, job.layers[part]))

    # The first layer's movement depends on every other layer's backward pass. Early steps go by
    # the gradient's sign alone, so rounding to bf16 or TF32 shows more there than in the loss.
    start = Schedule(*(field[:CHECKED_STEPS] for field in job.schedule))
    figures = dict(zip(network.figures, ops.train(step, start)[-1].mean(axis=1), strict=True))
    loss = design.alpha * figures["reconstruction"] + design.beta * figures.get("classification", 0)
    loss_tolerance, movement_tolerance = (2e-2, 0.3) if case.device.is_gpu else (1e-4, 0.02)
    assert theirs.run(CHECKED_STEPS) == pytest.approx(loss, rel=loss_tolerance)
    moved = ops.read_layer(network.stacks["encoder"].layers[0]).weights
    distance = np.linalg.norm(moved - job.layers["encoder"][0].weights)
    assert np.linalg.norm(theirs.first_weights() - moved) < movement_tolerance * distance

    steps = len(job.schedule.rows)
    race(
        str(case),
        lambda: ops.train(step, job.schedule),
        {peer.name: lambda: theirs.run(steps)},
        target=target,
        per=steps,
        floor=step_floor(job, case.device),
    )
