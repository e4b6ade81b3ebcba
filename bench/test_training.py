"""A training step on rendered depth images, against PyTorch and JAX."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from bench import workloads
from bench.peers.apart import Apart
from bench.peers.job import Job
from bench.step_floor import step_floor
from bench.workloads import CLASSES, CPU, GPU_BF16, GPU_BF16_STATE, GPU_FP32, Device
from dae.methods.trainer import make_schedule
from dae.nn import Autoencoder, Schedule

CHECKED_STEPS = 2

# Steps a call: enough that waiting for a GPU counts for little, and that a small network does not
# learn its batches by heart.
GPU_STEPS, CPU_STEPS, SMALL_CPU_STEPS = 128, 2, 32

MAKERS = {
    "PyTorch, eager": "bench.peers.torch_steps:Eager",
    "PyTorch, compiled": "bench.peers.torch_steps:Compiled",
    "PyTorch, compiled, bf16": "bench.peers.torch_steps:CompiledBf16",
    "JAX": "bench.peers.jax_steps:Jitted",
    "JAX, bf16": "bench.peers.jax_steps:JittedBf16",
}

# H and S of an unused weight take 1,500 steps to decay into denormals. That depends on the number
# of steps and not on the batch, so a CPU gets there with small batches.
LATE_STEPS, LATE_CPU_BATCH = 2000, 6


class Case(NamedTuple):
    device: Device
    method: str
    batch: int = 0  # 0 is the method's own
    late: bool = False
    sigmoid: bool = False  # in place of ReLUs, which leaves no zeros to skip but the images'

    def __str__(self):
        name = "Default method's" if self.method == "dae" else self.method.upper()
        notes = [f"batch {self.batch}"] * bool(self.batch) + ["late"] * self.late
        notes += ["sigmoid units"] * self.sigmoid
        return ", ".join([f"{name} step", *notes, str(self.device)])


def each_race():
    """Cases, with their targets."""
    for device in CPU, GPU_BF16_STATE, GPU_BF16:
        minor = 1.5 if device.is_gpu else None
        yield from ((Case(device, "ssdaa", late=late), 2) for late in (False, True))
        yield Case(device, "dae"), minor or 2
        yield from ((Case(device, name), minor) for name in ("sda", "ssda1", "ssda2"))
        yield from ((Case(device, "ssdaa", batch), minor) for batch in (32, 512))
    yield Case(CPU, "ssdaa", sigmoid=True), None
    yield Case(GPU_FP32, "ssdaa"), None


def meet_peers(case, target, job):
    """Those that are installed. Eager PyTorch is never the fastest, so few cases time it."""
    names = [name for name in MAKERS if case.device.precision != "fp32" or "bf16" not in name]
    names = [name for name in names if "eager" not in name or (target == 2 and not case.late)]
    peers, reasons = {}, set()
    for name in names:
        try:
            case.device.jax() if name.startswith("JAX") else case.device.torch()
        except pytest.skip.Exception as skipped:
            reasons.add(skipped.msg)
        else:
            peers[name] = Apart(MAKERS[name], job, case.device)
    return peers or pytest.skip("; ".join(sorted(reasons)))


def draw_schedule(labels, steps, batch, rate):
    rng = np.random.default_rng(steps)
    rows, partners = rng.integers(len(labels), size=(2, steps, batch))
    return make_schedule(rows, labels, rate, rng, partners)


def read_layers(network):
    read = network.ops.read_layer
    return {part: list(map(read, stack.layers)) for part, stack in network.stacks.items()}


def prepare(case):
    """Our network, its step, and the job that every side starts from."""
    ops, method = case.device.backend(), workloads.method(case.method)
    images, labels = workloads.grids() if case.method == "dae" else workloads.crops()
    batch, rate = case.batch or method.settings.batch, method.settings.rate
    design = replace(method.design, activation="sigmoid") if case.sigmoid else method.design
    network = Autoencoder(ops, design, method.inputs, CLASSES)
    step = partial(network.step, ops.load_images(images))
    if case.late:
        earlier = batch if case.device.is_gpu else LATE_CPU_BATCH
        ops.train(step, draw_schedule(labels, LATE_STEPS, earlier, rate))
    cpu_steps = SMALL_CPU_STEPS if case.method == "dae" else CPU_STEPS
    steps = GPU_STEPS if case.device.is_gpu else cpu_steps
    schedule = draw_schedule(labels, steps, batch, rate)
    return network, step, Job(design, read_layers(network), images, schedule)


@pytest.mark.parametrize(
    ("case", "target"), [pytest.param(*race, id=str(race[0])) for race in each_race()]
)
def test_step(race, case, target):
    network, step, job = prepare(case)
    ops, design, peers = network.ops, job.design, meet_peers(case, target, job)

    # The first layer's movement depends on every other layer's backward pass. Early steps go by
    # the gradient's sign alone, so rounding to bf16 or TF32 shows more there than in the loss.
    start = Schedule(*(field[:CHECKED_STEPS] for field in job.schedule))
    figures = dict(zip(network.figures, ops.train(step, start)[-1].mean(axis=1), strict=True))
    loss = design.alpha * figures["reconstruction"] + design.beta * figures.get("classification", 0)
    loss += design.contrast.weight * figures["contrast"] if design.contrast else 0
    loss_tolerance, movement_tolerance = (2e-2, 0.3) if case.device.is_gpu else (1e-4, 0.02)
    moved = ops.read_layer(network.stacks["encoder"].layers[0]).weights
    distance = np.linalg.norm(moved - job.layers["encoder"][0].weights)
    for name, peer in peers.items():
        assert peer.call("run", CHECKED_STEPS) == pytest.approx(loss, rel=loss_tolerance), name
        error = np.linalg.norm(peer.call("first_weights") - moved)
        assert error < movement_tolerance * distance, name

    race(
        str(case),
        lambda: ops.train(step, job.schedule),
        peers,
        target=target,
        per=len(job.schedule.rows),
        floor=step_floor(network, job, case.device),
    )
