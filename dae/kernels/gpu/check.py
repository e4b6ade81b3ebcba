"""A short trial that a GPU must pass before it is trusted with a run."""

import numpy as np

from dae.nn.arch import Arch
from dae.nn.backend import Backend, Schedule
from dae.nn.network import Autoencoder, Design

TOLERANCE = 0.03  # of the largest number; bf16 stays within a fifth of this


def check(ops: Backend) -> None:
    """Raise RuntimeError unless `ops` agrees with NumPy on a large product and on training."""
    for trial in (_large_product, _training):
        for got, expected in zip(trial(ops), trial(Backend()), strict=True):
            if not np.abs(got - expected).max() <= TOLERANCE * np.abs(expected).max():
                raise RuntimeError("a test kernel gave a wrong answer")


def _large_product(ops: Backend) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    weights = rng.random((1024, 512), np.float32) - 0.5
    layer = ops.load_frozen(weights, weights[0])
    images = rng.integers(256, size=(256, 1024), dtype=np.uint8)
    return [ops.infer(lambda x: ops.forward(x, layer, "linear"), images)]


def _training(ops: Backend) -> list[np.ndarray]:
    """Each sample's losses over three steps, and H of the first layer, where all gradients meet."""
    rng = np.random.default_rng(0)
    network = Autoencoder(ops, Design(Arch((24, 6), (24,)), initial="scaled"), 70, 3)
    pool = ops.load_images(rng.random((30, 70), np.float32))
    rows = np.arange(30, dtype=np.int32).reshape(3, 10)
    schedule = Schedule(rows, rows % 3, np.ones(3, np.float32), np.arange(3, dtype=np.uint32))
    figures = ops.train(lambda tick: network.step(pool, tick), schedule)
    first = ops.read_layer(network.stacks["encoder"].layers[0])
    return [figures[:, 0], figures[:, 1], first.weights_h]
