"""Activations and AdaDelta, on vectors in registers.

Each follows its namesake in `dae.nn`. The C library's exp and log take one number at a time, so
polynomials that are accurate to float32's rounding stand in for them.

Denormal numbers, those under 1e-38, slow some processors a hundredfold. They arise when saturated
sigmoids meet small deltas, and as H and S decay for pixels that stay zero. So whatever will be
multiplied is rounded to zero below TINY, which needs no change to the processor's mode.
"""

from typing import Any, NamedTuple

import numpy as np

from dae.kernels.cpu.options import inline
from retrieval.compiled.lanes import shift_bits, sqrt, where

F = np.float32
Vector = Any  # see `retrieval.compiled.lanes`

TINY = F(1e-15)
LANES = 32  # several registers, so that no step of a formula waits for the one before
LINEAR, SIGMOID, RELU = range(3)
ACTIVATIONS = {"linear": LINEAR, "sigmoid": SIGMOID, "relu": RELU}

# Adding this rounds to a whole number n, and leaves n + 127, the exponent of 2ⁿ, in the low bits.
ROUNDER, MANTISSA_BITS = F(1.5 * 2**23 + 127), 23
LN2 = float(np.log(2))
LN2_HIGH, LN2_LOW = F(0.693359375), F(LN2 - 0.693359375)  # n·LN2_HIGH is exact
EXP_SERIES = tuple(F(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
ATANH_SERIES = tuple(F(1 / odd) for odd in (13, 11, 9, 7, 5, 3, 1))


class Solver(NamedTuple):
    """AdaDelta's constants at one step."""

    rho: F
    rest: F  # 1 - ρ
    epsilon: F
    decay: F
    rate: F


@inline
def flush(x: Vector) -> Vector:
    """x, or zero if it is smaller than TINY."""
    return where(abs(x) < TINY, 0, x)


@inline
def flush_square(x: Vector) -> Vector:
    """The same for a mean of squares."""
    return where(x < TINY * TINY, 0, x)


@inline
def polynomial(x: Vector, c: tuple[F, ...]) -> Vector:
    """Horner's rule for seven coefficients, the highest power's first."""
    return (((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]) * x + c[6]


@inline
def small_exp(z: Vector) -> Vector:
    """exp(-|z|), as 2ⁿ·exp(r) with n whole and |r| ≤ ½·ln 2."""
    x = where(abs(z) > 40, -40, 0 - abs(z))
    rounded = x * (1 / LN2) + ROUNDER
    n, power = rounded - ROUNDER, shift_bits(rounded, MANTISSA_BITS)
    return flush(power * polynomial(x - n * LN2_HIGH - n * LN2_LOW, EXP_SERIES))


@inline
def log1p(x: Vector) -> Vector:
    """log(1 + x) for 0 ≤ x ≤ 1, as 2·atanh(s) with s = x / (2 + x)."""
    s = x / (2 + x)
    return 2 * s * polynomial(s * s, ATANH_SERIES)


@inline
def sigmoid(z: Vector) -> Vector:
    """σ(z)."""
    small = small_exp(z)
    return where(z < 0, small, 1) / (1 + small)


@inline
def activate(z: Vector, activation: int) -> Vector:
    """y = f(z). A number that has no formula here gives NaN."""
    if activation == SIGMOID:
        return sigmoid(z)
    if activation == RELU:
        return where(z < 0, 0, z)
    return z if activation == LINEAR else z * np.nan


@inline
def activation_gradient(gradient: Vector, y: Vector, activation: int) -> Vector:
    """∂L/∂z = ∂L/∂y · f'(z), where y = f(z)."""
    if activation == SIGMOID:
        return flush(gradient * (y * (1 - y)))
    if activation == RELU:
        return flush(gradient * where(y > 0, 1, 0))
    return flush(gradient) if activation == LINEAR else gradient * np.nan


@inline
def adadelta_step(g: Vector, h: Vector, s: Vector, solver: Solver) -> tuple[Vector, Vector]:
    """The first half of AdaDelta: the step u, and the new H."""
    h = solver.rho * h + solver.rest * g * g
    return g * sqrt((s + solver.epsilon) / (h + solver.epsilon)), flush_square(h)


@inline
def adadelta_move(u: Vector, w: Vector, s: Vector, solver: Solver) -> tuple[Vector, Vector]:
    """The second half: the new w and S."""
    return w - solver.rate * u, flush_square(solver.rho * s + solver.rest * u * u)
