"""The operations that a network is made of, and their plain NumPy form.

`Backend` is both the interface and the reference. The fast back ends in `dae.kernels` override its
operations and are tested against it. What they pass from one operation to the next (matrices,
layers, the fields of a `Tick`) is their own affair: the network only hands it on.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from dae.nn import layers, losses
from dae.nn.adadelta import AdaDelta
from dae.nn.layers import Activation, Layer

Matrix = Any  # (B, width), held as the back end likes


class Schedule(NamedTuple):
    """All that differs between T steps, decided beforehand so that a device can run them alone."""

    rows: np.ndarray  # (T, B) int32: the images of each batch
    labels: np.ndarray  # (T, B) int32: their classes
    rates: np.ndarray  # (T,) float32: AdaDelta's rate
    seeds: np.ndarray  # (T,) uint32: dropout's seed
    partners: np.ndarray  # (T, B) int32: an image to go with each, such as its clean original


class Tick(NamedTuple):
    """One step's entry of each field of a `Schedule`."""

    rows: Any
    labels: Any
    rate: Any
    seed: Any
    partners: Any


class Backend:
    """Runs everything through `dae.nn`'s formulas, in the given precision."""

    name = "numpy"
    activations: Collection[str] = layers.ACTIVATIONS  # the names that it can compute
    reconstruction_losses: Collection[str] = losses.RECONSTRUCTION_LOSSES

    def __init__(self, dtype: type = np.float32) -> None:
        self.dtype = dtype

    def exact(self) -> "Backend":
        """These operations with nothing rounded below float32."""
        return self

    # Moving data

    def load_layer(self, layer: Layer) -> Any:
        """A trainable copy of `layer`."""
        return Layer(**{name: array.astype(self.dtype) for name, array in vars(layer).items()})

    def load_frozen(self, weights: np.ndarray, bias: np.ndarray) -> Any:
        """A layer for `forward` alone, without the solver's state."""
        return self.load_layer(Layer.fresh(weights, bias))

    def read_layer(self, layer: Any) -> Layer:
        """A copy of a trainable layer, from which `load_layer` continues exactly."""
        return Layer(**{name: array.copy() for name, array in vars(layer).items()})

    def load_images(self, images: np.ndarray) -> Any:
        """A pool (N, I) to gather from: float32, or uint8 in which 255 stands for 1."""
        return images

    # Running

    def train(self, step: Callable[[Tick], Sequence[Matrix]], schedule: Schedule) -> np.ndarray:
        """Take T steps. Each returns K figures for every sample, and the result is (T, K, B).

        `step` must make the same calls each time: a back end may record it once and replay that.
        """
        return np.array([step(Tick(*entry)) for entry in zip(*schedule, strict=True)])

    def infer(self, function: Callable[[Matrix], Matrix], images: np.ndarray) -> np.ndarray:
        """Apply a chain of `forward` calls to N ≥ 1 images (see `load_images`), giving (N, O)."""
        batches = np.array_split(np.arange(len(images), dtype=np.int32), -(-len(images) // 512))
        return np.concatenate([function(self.gather(images, rows)) for rows in batches])

    # Operations

    def gather(self, images: Any, rows: Any) -> Matrix:
        """The batch (B, I) that `rows`, a tick's rows or partners, picks from a pool."""
        batch = images[rows].astype(self.dtype)
        return batch / 255 if images.dtype == np.uint8 else batch

    def forward(self, x: Matrix, layer: Any, activation: Activation) -> Matrix:
        """f(x·W + b)."""
        return layers.activate(layers.inner_product(x, layer.weights, layer.bias), activation)

    def backward(
        self, delta: Matrix, layer: Any, x: Matrix, activation: Activation, add: Matrix = None
    ) -> Matrix:
        """The delta of the layer below, whose `activation` gave x: (Δ·Wᵀ)·f' + `add`."""
        gradient = layers.input_gradient(delta, layer.weights)
        below = layers.activation_gradient(gradient, x, activation)
        return below if add is None else below + add

    def update(self, x: Matrix, delta: Matrix, layer: Any, solver: AdaDelta, rate: Any) -> None:
        """One AdaDelta step on the layer that read x."""
        to_weights, to_bias = layers.parameter_gradients(x, delta)
        to_weights += solver.decay * layer.weights
        solver.step(layer.weights, to_weights, layer.weights_h, layer.weights_s, rate)
        solver.step(layer.bias, to_bias, layer.bias_h, layer.bias_s, rate)

    def dropout(self, x: Matrix, ratio: float, seed: Any) -> Matrix:
        """See `layers.dropout`."""
        return layers.dropout(x, ratio, seed)

    def reconstruction_loss(
        self, logits: Matrix, target: Matrix, weight: float, loss: str
    ) -> tuple[Matrix, Matrix, Matrix]:
        """One of `losses.RECONSTRUCTION_LOSSES`."""
        return losses.RECONSTRUCTION_LOSSES[loss](logits, target, weight)

    def softmax_loss(
        self, logits: Matrix, labels: Any, weight: float, smoothing: float
    ) -> tuple[Matrix, Matrix, Matrix]:
        """See `losses.softmax_loss`."""
        return losses.softmax_loss(logits, labels, weight, smoothing)

    def squared_error(self, y: Matrix, target: Matrix, weight: float) -> tuple[Matrix, Matrix]:
        """See `losses.squared_error`."""
        return losses.squared_error(y, target, weight)

    def contrastive_loss(
        self, z: Matrix, pairs: int, weight: float, temperature: float
    ) -> tuple[Matrix, Matrix]:
        """See `losses.contrastive_loss`."""
        return losses.contrastive_loss(z, pairs, weight, temperature)
