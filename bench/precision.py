"""Does a lower precision retrieve as well as fp32? Judged on validation rooms, over several seeds.

    python -m bench.precision --meshes ModelNet10.zip --scans nyu --method ssdaa --width 32

It prints a table of docs/kernels.md. Without a GPU, the kernels' rounding is emulated on the CPU.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numba import njit, vectorize

import retrieval
from dae.data.dataset import load_dataset
from dae.kernels import choose_backend
from dae.methods import make_method
from dae.methods.trainer import Trainer
from dae.nn import Backend, Layer, layers
from dae.support.progress import say
from dae.support.tables import table

PRECISIONS = ("fp32", "bf16", "bf16-state")
GALLERY_VIEWS = 12_000  # at most, of the training pool's

F, U = np.float32, np.uint32
HALF, UPPER, LOWER = U(0x8000), U(0xFFFF0000), U(0xFFFF)  # as in cuda/update.cu
SMALLEST = np.finfo(F).smallest_normal  # the kernels are compiled to flush what is below it


@vectorize(["uint32(uint32)"])
def _nearest_even(bits):
    return (bits + HALF - 1 + (bits >> 16 & 1)) & UPPER


@njit(inline="always")
def _upper_half(number, offset):
    return U((F(number).view(U) + offset) & UPPER).view(F)


@njit(inline="always")
def _scramble(h):
    h = U((h ^ (h >> 16)) * 0x85EBCA6B)
    h = U((h ^ (h >> 13)) * 0xC2B2AE35)
    return U(h ^ (h >> 16))


@njit(error_model="numpy")
def _update_weights(weights, operand, hs, ss, gradient, constants, bf16, bf16_state):
    """`UpdateWeights` of cuda/update.cu, operation for operation, on flat arrays."""
    rho, rest, epsilon, decay, rate = constants
    for i in range(len(weights)):
        g = gradient[i] + decay * weights[i]
        h = rho * hs[i] + rest * g * g
        u = g * np.sqrt((ss[i] + epsilon) / (h + epsilon))
        s = rho * ss[i] + rest * u * u
        w = weights[i] - rate * u
        h, s = (F(0) if h < SMALLEST else h), (F(0) if s < SMALLEST else s)
        random = _scramble(U(F(w).view(U) + F(gradient[i]).view(U)))
        hs[i] = _upper_half(h, random >> 16) if bf16_state else h
        ss[i] = _upper_half(s, random & LOWER) if bf16_state else s
        weights[i], operand[i] = w, _upper_half(w, HALF) if bf16 else w


@dataclass
class RoundedLayer:
    """A layer, and the copy of it that products read."""

    exact: Layer
    operand: Layer


class Emulated(Backend):
    """The reference, rounding exactly where the GPU's kernels do in a precision."""

    def __init__(self, precision):
        super().__init__(F)
        self.bf16, self.bf16_state = precision != "fp32", precision == "bf16-state"

    def exact(self):
        return Emulated("fp32")

    def load_layer(self, layer):
        def rounded(array, to_bf16):
            return ((array.view(U) + HALF) & UPPER).view(F) if to_bf16 else array.copy()

        exact = super().load_layer(layer)
        exact.weights_h = rounded(exact.weights_h, self.bf16_state)
        exact.weights_s = rounded(exact.weights_s, self.bf16_state)
        return RoundedLayer(exact, Layer.fresh(rounded(exact.weights, self.bf16), exact.bias))

    def read_layer(self, layer):
        return super().read_layer(layer.exact)

    def forward(self, x, layer, activation):
        return super().forward(self._operand(x), layer.operand, activation)

    def backward(self, delta, layer, x, activation, add=None):
        return super().backward(self._operand(delta), layer.operand, x, activation, add)

    def update(self, x, delta, layer, solver, rate):
        exact = layer.exact
        to_weights, to_bias = layers.parameter_gradients(self._operand(x), self._operand(delta))
        arrays = exact.weights, layer.operand.weights, exact.weights_h, exact.weights_s, to_weights
        constants = tuple(map(F, (solver.rho, 1 - solver.rho, solver.epsilon, solver.decay, rate)))
        _update_weights(*map(np.ravel, arrays), constants, self.bf16, self.bf16_state)
        solver.step(exact.bias, to_bias, exact.bias_h, exact.bias_s, rate)

    def _operand(self, matrix):
        return _nearest_even(matrix.view(U)).view(F) if self.bf16 else matrix


def compare(data, name, overrides, backends, seeds):
    """A row for each of `backends` and each seed. All train on one pool of images.

    The validation scans are ranked against the pool's rendered views of real classes.
    """
    plain = make_method(name, Backend(), overrides)
    pool, *extras = plain.pool(data, 0) if name == "dae" else [plain.pool(data)]
    views = np.flatnonzero(pool.labels[: pool.rendered] < len(data.classes))
    views = views[:: -(-len(views) // GALLERY_VIEWS)]
    queries = plain.images(data.validation)
    labels = data.class_numbers([record.label for record in data.validation.records])
    say(f"{len(queries)} validation scans, against {len(views):,} views")

    for seed in range(seeds):
        for precision, ops in backends.items():
            method, trainer = make_method(name, ops, overrides), Trainer(seed)
            method.fit_network(data, trainer, pool, *extras)
            asked, offered = (
                method.descriptors(method.outputs(images))
                for images in (queries, pool.images[views])
            )
            found = retrieval.evaluate(
                asked, labels, offered, pool.labels[views], metric=method.metric
            )
            row = [precision, seed, found.nn, found.map, trainer.history[-1]["reconstruction"]]
            say(str(row))
            yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--meshes", type=Path, required=True)
    parser.add_argument("--scans", type=Path, required=True)
    parser.add_argument("--method", choices=("dae", "ssdaa"), default="dae")
    parser.add_argument("--width", type=int, help="of ssdaa's images (default: 160)")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()

    on_gpu = choose_backend()[0].name == "cuda"
    backends = {
        precision: choose_backend("cuda", precision)[0] if on_gpu else Emulated(precision)
        for precision in given.precisions
    }
    data = load_dataset(given.meshes, given.scans).training(validate=True)
    overrides = {"width": given.width} if given.width else {}
    rows = list(compare(data, given.method, overrides, backends, given.seeds))
    print("On the GPU" if on_gpu else "Emulated on the CPU")
    print(table(["Precision", "Seed", "NN", "mAP", "Last reconstruction loss"], rows))


if __name__ == "__main__":
    main()
