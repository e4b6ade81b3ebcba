"""A back end must have what a design names, and compute it as `dae.nn` does.

Kernels restate the formulas, so an edit of a formula alone would otherwise go unnoticed.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from dae.nn import AdaDelta, Arch, Autoencoder, Backend, Design, Schedule
from dae.nn.layers import activate
from dae.support.errors import InputError

ARCH = Arch((6, 4), (5,))
INPUTS, CLASSES, BATCH, STEPS = 7, 3, 8, 2
SOLVER = AdaDelta(rho=0.6, epsilon=0.1, decay=0.01)  # with these, every term shows in the result
TOLERANCE = 1e-3  # of the largest number compared
PROBES = np.arange(-8, 8, 0.5, dtype=np.float32)[:, None]  # all exact in bf16...
ROUNDING = 2**-7  # ...in which a result may be held


def check_activation(ops: Backend, name: str) -> None:
    """Refuse a back end on which a trained network would answer otherwise than in NumPy."""
    _require(ops, "activation", name, ops.activations)
    layer = ops.load_frozen(np.ones((1, 1), np.float32), np.zeros(1, np.float32))
    found = ops.infer(lambda x: ops.forward(x, layer, name), PROBES)
    if not np.allclose(found, activate(PROBES, name), ROUNDING, TOLERANCE):
        raise InputError(
            f"the {ops.name} back end does not compute {name} as dae.nn does", "kernel"
        )


def check_training(ops: Backend, design: Design) -> None:
    """Refuse a back end on which a small network of this design learns otherwise than in NumPy."""
    _require(ops, "activation", design.activation, ops.activations)
    _require(ops, "loss", design.loss, ops.reconstruction_losses)
    small = _shrunk(design)
    found, expected = _trained(ops.exact(), small), _trained(Backend(), small)
    for name, values in expected.items():
        if not np.abs(found[name] - values).max() <= TOLERANCE * np.abs(values).max():
            raise InputError(
                f"with the activation {design.activation} and the loss {design.loss}, the "
                f"{ops.name} back end does not compute {name} as dae.nn does",
                "kernel",
            )


def _require(ops: Backend, kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"the {ops.name} back end has no kernel for the {kind} {name}", "kernel")


def _shrunk(design: Design) -> Design:
    return replace(
        design,
        arch=ARCH if design.arch.decoder is not None else replace(ARCH, decoder=None),
        initial="scaled",
        alpha=0.7,
        beta=1.3,
        dropout=min(design.dropout, 0.25),
        solver=SOLVER,
        contrast=design.contrast and replace(design.contrast, pairs=2, weight=1, temperature=0.5),
        classifier=(5, 3)[: 1 if design.classifier is None else len(design.classifier)],
    )


def _trained(ops: Backend, design: Design) -> dict[str, np.ndarray]:
    """The figures of the first steps, and how far they move each layer."""
    rng, network = np.random.default_rng(0), Autoencoder(ops, design, INPUTS, CLASSES)
    images = ops.load_images(rng.integers(256, size=(BATCH, INPUTS), dtype=np.uint8))
    rows = rng.integers(BATCH, size=(STEPS, BATCH), dtype=np.int32)
    rates, seeds = np.full(STEPS, 0.1, np.float32), np.arange(STEPS, dtype=np.uint32)
    layers = {
        f"the step of the {part}'s layer {i}": layer
        for part, stack in network.stacks.items()
        for i, layer in enumerate(stack.layers, 1)
    }
    before = {name: ops.read_layer(layer).weights for name, layer in layers.items()}
    schedule = Schedule(rows, rows % CLASSES, rates, seeds, rows[::-1])
    figures = ops.train(lambda tick: network.step(images, tick), schedule).swapaxes(0, 1)
    results = {
        f"the {n} loss": f for n, f in zip(network.figures, figures, strict=True) if n != "accuracy"
    }
    return results | {n: ops.read_layer(layer).weights - before[n] for n, layer in layers.items()}
