"""Layers, each with its derivative directly below it.

Shapes use the same letters everywhere: B samples in a batch, I inputs and O outputs of a layer.
`delta` is always the loss's gradient with respect to a layer's output before its activation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Activation = str  # a name in ACTIVATIONS


@dataclass
class Layer:
    """An inner product's weights (I, O) and bias (O,), with AdaDelta's H and S for each."""

    weights: np.ndarray
    bias: np.ndarray
    weights_h: np.ndarray
    weights_s: np.ndarray
    bias_h: np.ndarray
    bias_s: np.ndarray

    @classmethod
    def fresh(cls, weights: np.ndarray, bias: np.ndarray | None = None) -> "Layer":
        """A layer that has taken no step. The bias is zero unless given."""
        bias = np.zeros(weights.shape[1], weights.dtype) if bias is None else bias
        shapes = (weights.shape, weights.shape, bias.shape, bias.shape)
        return cls(weights, bias, *(np.zeros(shape, weights.dtype) for shape in shapes))


def sparse_gaussian(inputs: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
    """Weights (I, O) as in Caffe's autoencoder: standard Gaussian, about 15 non-zero a unit."""
    weights = np.zeros(inputs * outputs, np.float32)
    chosen = rng.choice(weights.size, min(15, inputs) * outputs, replace=False)
    weights[chosen] = rng.standard_normal(len(chosen))
    return weights.reshape(inputs, outputs)


def scaled_gaussian(inputs: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
    """Weights (I, O) of variance 2 / I, which keeps the signal's size through ReLUs."""
    return rng.standard_normal((inputs, outputs), np.float32) * np.float32(np.sqrt(2 / inputs))


def inner_product(x: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """z = x·W + b, from (B, I) to (B, O)."""
    return x @ weights + bias


def input_gradient(delta: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """∂L/∂x = Δ·Wᵀ, (B, I)."""
    return delta @ weights.T


def parameter_gradients(x: np.ndarray, delta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """∂L/∂W = xᵀ·Δ, (I, O), and ∂L/∂b = the sum of Δ over the batch, (O,)."""
    return x.T @ delta, delta.sum(axis=0)


def sigmoid(z: np.ndarray) -> np.ndarray:
    """σ(z) = 1 / (1 + e⁻ᶻ), arranged so that the exponential cannot overflow."""
    small = np.exp(-np.abs(z))
    return np.where(z >= 0, 1, small) / (1 + small)


class Formulas(NamedTuple):
    """y = f(z), and f'(z) written in the output y, so that z need not be kept."""

    value: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]


ACTIVATIONS = {
    "linear": Formulas(lambda z: z, np.ones_like),
    "sigmoid": Formulas(sigmoid, lambda y: y * (1 - y)),
    "relu": Formulas(lambda z: np.maximum(z, 0), lambda y: y > 0),
}


def activate(z: np.ndarray, activation: Activation) -> np.ndarray:
    """y = f(z)."""
    return ACTIVATIONS[activation].value(z)


def activation_gradient(gradient: np.ndarray, y: np.ndarray, activation: Activation) -> np.ndarray:
    """∂L/∂z = ∂L/∂y · f'(z), where y = f(z)."""
    return gradient * ACTIVATIONS[activation].slope(y)


def dropout(x: np.ndarray, ratio: float, seed: int) -> np.ndarray:
    """Zero a share `ratio` of x, and scale the survivors by 1 / (1 - ratio).

    This multiplies by a mask that depends on `seed` alone, so the backward pass is the same
    function applied to the gradient.
    """
    counters = np.arange(x.size, dtype=np.uint32).reshape(x.shape)
    keep = scramble(scramble(counters) ^ np.uint32(seed)) >= np.uint32(ratio * 2**32)
    return x * keep / (1 - ratio)


def scramble(h: np.ndarray) -> np.ndarray:
    """MurmurHash3's final mix of uint32s: random bits from a counter, the same on any device."""
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return h ^ (h >> 16)
