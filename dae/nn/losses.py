"""Losses. Each returns one loss for each of the B samples, and the gradient of `weight` times
their mean.
"""

import numpy as np

from dae.nn.layers import activation_gradient, sigmoid

SHORTEST = 1e-6  # a length that keeps the direction of a zero vector finite


def sigmoid_cross_entropy(
    logits: np.ndarray, target: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """-Σ t·log σ(z) + (1 - t)·log(1 - σ(z)), summed over the O pixels of (B, O).

    Returns the losses, the gradient with respect to z, and the reconstruction σ(z).
    """
    losses = np.maximum(logits, 0) - logits * target + np.log1p(np.exp(-np.abs(logits)))
    reconstruction = sigmoid(logits)
    delta = (reconstruction - target) * (weight / len(logits))
    return losses.sum(axis=1), delta, reconstruction


# What a decoder may be trained by. Each takes and returns what `sigmoid_cross_entropy` does.
RECONSTRUCTION_LOSSES = {
    "cross_entropy": sigmoid_cross_entropy,
}


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """log(eᶻ / Σ eᶻ) along the last axis, shifted so that the exponential cannot overflow."""
    shifted = logits - logits.max(axis=-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def softmax_loss(
    logits: np.ndarray, labels: np.ndarray, weight: float, smoothing: float = 0.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """-Σ t·log softmax(z), where t spreads `smoothing` over all O classes and the rest on one.

    Returns the losses, the gradient with respect to z, and 1 where the first largest logit is the
    label's, else 0.
    """
    batch, classes = logits.shape
    target = np.full_like(logits, smoothing / classes)
    target[np.arange(batch), labels] += 1 - smoothing
    log_p = log_softmax(logits)
    losses = -(target * log_p).sum(axis=1)
    delta = (np.exp(log_p) - target) * (weight / batch)
    return losses, delta, (logits.argmax(axis=1) == labels).astype(logits.dtype)


def squared_error(
    y: np.ndarray, target: np.ndarray, weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """½·Σ (y - t)² for the output y = σ(z) of a sigmoid layer, (B, O).

    Returns the losses and the gradient with respect to z.
    """
    error = y - target
    delta = activation_gradient(error * (weight / len(y)), y, "sigmoid")
    return 0.5 * (error * error).sum(axis=1), delta


def contrastive_loss(
    z: np.ndarray, pairs: int, weight: float, temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    """-log softmax(cos / temperature) of each sample's partner, among all other paired samples.

    In z (B, O), samples 2i and 2i + 1 are partners for i below `pairs`, and the rest take no part.
    Returns the losses and the gradient with respect to z.
    """
    paired, each = z[: 2 * pairs], np.arange(2 * pairs)
    lengths = np.sqrt((paired * paired).sum(axis=1, keepdims=True) + SHORTEST**2)
    u = paired / lengths
    logits = u @ u.T / temperature
    logits[each, each] = -np.inf
    log_p = log_softmax(logits)

    to_logits = np.exp(log_p)
    to_logits[each, each ^ 1] -= 1
    to_u = (to_logits + to_logits.T) @ u * (weight / len(z) / temperature)
    losses, delta = np.zeros(len(z), z.dtype), np.zeros_like(z)
    losses[each] = -log_p[each, each ^ 1]
    delta[each] = (to_u - u * (u * to_u).sum(axis=1, keepdims=True)) / lengths
    return losses, delta
