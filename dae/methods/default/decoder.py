"""The decoder that a run keeps, for seeing what the codes hold.

In training the decoder only regularises. Its loss is so light beside the weight decay that it
restores little more than the mean input. So one of the same shape is fitted to the finished codes.
"""

import numpy as np

from dae.methods.trainer import make_schedule, shuffled
from dae.nn import AdaDelta, Backend, Design, Layer, Stack, Tick
from dae.nn.backend import Matrix
from dae.nn.layers import scaled_gaussian

IMAGES, BATCH = 8192, 64
STEP_SHARE = 0.5  # of the network's own steps
SOLVER = AdaDelta(epsilon=1e-6, decay=0.0)


def fit_decoder(
    ops: Backend, design: Design, codes: np.ndarray, targets: np.ndarray, steps: int, seed: int
) -> Stack:
    """From `codes` (N, C) to uint8 `targets` (N, I), for a network that took `steps`."""
    rng, count = np.random.default_rng([seed, 3]), int(np.ceil(STEP_SHARE * steps))
    shapes = design.shapes(targets.shape[1], 2)["decoder"]
    layers = (ops.load_layer(Layer.fresh(scaled_gaussian(i, o, rng))) for i, o in shapes)
    decoder = Stack(ops, layers, design.activation)
    inputs, wanted = ops.load_images(codes), ops.load_images(targets)

    def step(tick: Tick) -> list[Matrix]:
        values, target = (
            decoder.forward(ops.gather(inputs, tick.rows)),
            ops.gather(wanted, tick.rows),
        )
        loss, delta, _ = ops.reconstruction_loss(values[-1], target, 1.0, design.loss)
        decoder.learn(values, delta, SOLVER, tick.rate)
        return [loss]

    rows = shuffled(len(codes), count * BATCH, rng).reshape(count, BATCH)
    rates = np.linspace(1, 0, count, endpoint=False)
    ops.train(step, make_schedule(rows, np.zeros(len(codes)), rates, rng))
    return decoder
