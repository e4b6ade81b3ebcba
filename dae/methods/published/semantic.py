"""Semantic modelling: multinomial logistic regression, trained as a network of one layer."""

import numpy as np

from dae.nn import AdaDelta, Backend, Layer, Stack, Tick
from dae.nn.backend import Matrix
from retrieval.spaces import Projection

STEPS, BATCH = 2000, 256
SOLVER = AdaDelta(epsilon=1e-3, decay=1e-4)  # the loss is convex, so the first steps can be long
FLAT = 1e-10  # of the largest variance: along such an axis, codes differ only by rounding


def fit_semantics(
    ops: Backend, codes: np.ndarray, labels: np.ndarray, classes: int, seed: int = 0
) -> Projection:
    """The class logits of `codes` (N, D), learned from `labels` (N,) in range(classes).

    It minimises the mean softmax loss plus decay/2 · |W|², where W acts on whitened codes.
    The steps go straight to the back end, so a run's history and checkpoint stay the network's.
    """
    from dae.methods.trainer import make_schedule, shuffled

    white = whitening(codes)
    pool = ops.load_images(white.apply(codes).astype(np.float32))
    start = Layer.fresh(np.zeros((codes.shape[1], classes), np.float32))
    stack = Stack(ops, [ops.load_layer(start)], "linear")

    def step(tick: Tick) -> list[Matrix]:
        values = stack.forward(ops.gather(pool, tick.rows))
        loss, delta, _ = ops.softmax_loss(values[-1], tick.labels, 1.0, 0.0)
        stack.learn(values, delta, SOLVER, tick.rate)
        return [loss]

    rng = np.random.default_rng([seed, 2])
    rows = shuffled(len(codes), STEPS * BATCH, rng).reshape(STEPS, BATCH)
    rates = np.linspace(1, 0, STEPS, endpoint=False) ** 2  # so that the batches' noise dies away
    ops.train(step, make_schedule(rows, labels, rates, rng))
    layer = ops.read_layer(stack.layers[0])
    return white.then(Projection(layer.weights, layer.bias))


def whitening(x: np.ndarray) -> Projection:
    """Takes `x` (N, D) to its principal axes, widest first, with mean 0 and variance 1 on each."""
    mean = x.mean(axis=0, dtype=np.float64)
    centred = x - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(x))
    varies = variances > FLAT * variances[-1]
    weights = (axes * varies / np.sqrt(np.where(varies, variances, 1)))[:, ::-1]
    return Projection(weights, -mean @ weights)
