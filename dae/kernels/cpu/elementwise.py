"""Activations, dropout, the reconstruction loss and AdaDelta, as loops that LLVM vectorises.

Each follows its namesake in `dae.nn`. The C library's exp and log take one number at a time, so
polynomials that are accurate to float32's rounding stand in for them.

Denormal numbers, those under 1e-38, slow some processors a hundredfold. They arise when saturated
sigmoids meet small deltas, and as H and S decay for pixels that stay zero. So whatever will be
multiplied is rounded to zero below TINY, which needs no change to the processor's mode.
"""

import numpy as np
from numba import njit

from dae.kernels.cpu.simd import OPTIONS, claim, inline, kernel

F = np.float32  # a bare Python constant would turn a whole formula into float64
ZERO, ONE = F(0), F(1)
TINY = F(1e-15)
LINEAR, SIGMOID, RELU = range(3)
ACTIVATIONS = {"linear": LINEAR, "sigmoid": SIGMOID, "relu": RELU}

ROUNDER = F(1.5 * 2**23)  # adding this leaves the nearest whole number in a float's low bits
LN2_HIGH, LN2_LOW = F(0.693359375), F(np.log(2) - 0.693359375)  # n·LN2_HIGH is exact
EXP_SERIES = tuple(F(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
ATANH_SERIES = tuple(F(1 / odd) for odd in (13, 11, 9, 7, 5, 3, 1))


@inline
def flush(x: F, below: F) -> F:
    """x, or zero if it is smaller than `below`."""
    return ZERO if abs(x) < below else x


@inline
def polynomial(x: F, c: tuple[F, ...]) -> F:
    """Horner's rule for seven coefficients, the highest power's first."""
    return (((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]) * x + c[6]


@inline
def small_exp(z: F) -> F:
    """exp(-|z|), as 2ⁿ·exp(r) with n whole and |r| ≤ ½·ln 2."""
    x = F(-40) if abs(z) > F(40) else -abs(z)
    rounded = F(x * F(1 / np.log(2)) + ROUNDER)
    n = rounded - ROUNDER
    power = np.int32((rounded.view(np.int32) + 127) << 23).view(np.float32)
    return flush(power * polynomial(x - n * LN2_HIGH - n * LN2_LOW, EXP_SERIES), TINY)


@inline
def log1p(x: F) -> F:
    """log(1 + x) for 0 ≤ x ≤ 1, as 2·atanh(s) with s = x / (2 + x)."""
    s = x / (F(2) + x)
    return F(2) * s * polynomial(s * s, ATANH_SERIES)


@inline
def sigmoid(z: F) -> F:
    """σ(z)."""
    small = small_exp(z)
    return (ONE if z >= ZERO else small) / (ONE + small)


@inline
def activate(z: np.ndarray, activation: int, y: np.ndarray) -> None:
    """y = f(z) along a row."""
    if activation == SIGMOID:
        for j in range(len(y)):
            y[j] = sigmoid(z[j])
    else:
        floor = ZERO if activation == RELU else F(-np.inf)
        for j in range(len(y)):
            y[j] = floor if z[j] < floor else z[j]


@inline
def activation_gradient(
    gradient: np.ndarray, y: np.ndarray, activation: int, delta: np.ndarray
) -> None:
    """delta = gradient·f'(z) along a row, where y = f(z)."""
    for j in range(len(delta)):
        slope = ZERO if activation == RELU and not y[j] > ZERO else ONE
        slope = y[j] * (ONE - y[j]) if activation == SIGMOID else slope
        delta[j] = flush(gradient[j] * slope, TINY)


@inline
def adadelta(
    w: np.ndarray,
    gradient: np.ndarray,
    h: np.ndarray,
    s: np.ndarray,
    constants: tuple[F, F, F, F],
    decay: F,
) -> None:
    """Step len(gradient) weights. `constants` are ρ, 1 - ρ, ε and the rate."""
    rho, rest, epsilon, rate = constants
    for j in range(len(gradient)):
        weight, old_s = w[j], s[j]
        g = flush(gradient[j] + decay * weight, TINY)
        new_h = rho * h[j] + rest * g * g
        u = flush(g * np.sqrt((old_s + epsilon) / (new_h + epsilon)), TINY)
        h[j] = flush(new_h, TINY * TINY)
        s[j] = flush(rho * old_s + rest * u * u, TINY * TINY)
        w[j] = weight - rate * u


@njit(forceinline=True, **(OPTIONS | {"fastmath": {"reassoc"}}))
def add_in_any_order(total: F, term: F) -> F:
    """A sum that LLVM may split over a vector's lanes."""
    return total + term


@kernel
def sigmoid_cross_entropy(
    tasks: np.ndarray,
    logits: np.ndarray,
    target: np.ndarray,
    scale: F,
    losses: np.ndarray,
    delta: np.ndarray,
    image: np.ndarray,
) -> None:
    """Fill `losses` (B,), `delta` and `image` (B, O) in one pass. A task is a sample."""
    while True:
        b = claim(tasks)
        if b >= len(logits):
            return
        total = ZERO
        for j in range(logits.shape[1]):
            z, t = logits[b, j], target[b, j]
            y, loss = sigmoid(z), (ZERO if z < ZERO else z) - z * t + log1p(small_exp(z))
            total = add_in_any_order(total, loss)
            delta[b, j] = flush((y - t) * scale, TINY)
            image[b, j] = y
        losses[b] = total


@inline
def scramble(h: np.uint32) -> np.uint32:
    """MurmurHash3's final mix."""
    h = np.uint32((h ^ (h >> 16)) * 0x85EBCA6B)
    h = np.uint32((h ^ (h >> 13)) * 0xC2B2AE35)
    return np.uint32(h ^ (h >> 16))


@kernel
def dropout(x: np.ndarray, threshold: np.uint32, kept: F, key: np.uint32, y: np.ndarray) -> None:
    """y = x / `kept` where the element's hash reaches `threshold`, else 0. Both are flat."""
    for i in range(len(x)):
        keep = scramble(np.uint32(scramble(np.uint32(i)) ^ key)) >= threshold
        y[i] = x[i] * F(keep) / kept
