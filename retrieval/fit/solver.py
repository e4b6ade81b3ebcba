"""`reference.py`, compiled.

`rows` (UNKNOWNS + 2, N) holds the Jacobian's columns, then the residuals and the weights, so each
entry of the normal equations is one vectorised sum. Only those of free unknowns are computed.
"""

import math
from typing import NamedTuple

import numpy as np

from retrieval.fit.pose import Placed, along_axes
from retrieval.fit.reference import (
    DAMPING,
    GROWTH,
    MOST_GROWTH,
    MOST_STRETCH,
    STIFFNESS,
    STRETCH,
    SUPPORT_PULL,
    SUPPORT_REACH,
    TURN,
    UNKNOWNS,
    USUAL_ARM,
)
from retrieval.fit.vectors import Vector, cross, dot, inlined, inner, plus, put, times

RESIDUAL, WEIGHT = UNKNOWNS, UNKNOWNS + 1  # in `rows`
CHANGE, LIFT = UNKNOWNS, UNKNOWNS + 1  # the two right sides in `system`, and then their solutions


class Equations(NamedTuple):
    """Room for a step's work. `system` gets the upper triangle of Jᵀ·W·J, and its right sides."""

    rows: np.ndarray
    system: np.ndarray


def room_for(residuals: int) -> Equations:
    """Equations for that many residuals, and for the support's."""
    return Equations(np.empty((UNKNOWNS + 2, residuals + 1)), np.empty((UNKNOWNS, UNKNOWNS + 2)))


@inlined
def robust_weight(residual: float, softness: float, cap: float) -> float:
    """See `reference.robust_weights`."""
    return softness * cap * cap / ((softness + abs(residual)) * (cap * cap + residual * residual))


@inlined
def set_row(
    rows: np.ndarray, i: int, at: Placed, arm: Vector, n: Vector, residual: float, weight: float
) -> None:
    """Write residual number i. See `reference.jacobian`."""
    a, b, k = along_axes(at, arm), along_axes(at, n), np.uint64(i)
    rows[0, k], rows[1, k], rows[2, k] = n
    rows[TURN, k], rows[TURN + 1, k], rows[TURN + 2, k] = cross(arm, n)
    rows[GROWTH, k], rows[STRETCH, k] = dot(a, b), a[0] * b[0]
    rows[STRETCH + 1, k], rows[STRETCH + 2, k] = a[1] * b[1], a[2] * b[2]
    rows[RESIDUAL, k], rows[WEIGHT, k] = residual, weight


@inner
def step(
    equations: Equations,
    count: int,
    at: Placed,
    free: np.ndarray,
    foot: Vector,
    support: float,
    oversize: float,
    pose: np.ndarray,
) -> None:
    """Write to `pose` where the first `count` residuals lead from `at`. See `reference.step`."""
    rows, system = equations
    pull = 1e-9
    for k in range(count):
        pull += rows[WEIGHT, k]
    leverage = pull * (USUAL_ARM * at.scale) ** 2
    gap = at.origin[2] + foot[2] - support
    settling = SUPPORT_PULL * pull / (1 + (2 * gap / (SUPPORT_REACH * at.scale)) ** 4)
    set_row(rows, count, at, foot, (0.0, 0.0, 1.0), -gap, settling)

    for i in range(UNKNOWNS):
        for j in range(i, UNKNOWNS + 1):
            total = 0.0
            if free[i] and (j == RESIDUAL or free[j]):
                for k in range(count + 1):
                    total += rows[WEIGHT, k] * rows[i, k] * rows[j, k]
            system[i, j] = total
        system[i, i] += (DAMPING if i < STRETCH else STIFFNESS) * (pull if i < TURN else leverage)
        system[i, LIFT] = rows[i, count] * free[i]
    system[GROWTH, CHANGE] -= DAMPING * leverage * oversize * free[GROWTH]
    for i in range(3):
        system[STRETCH + i, CHANGE] -= STIFFNESS * leverage * at.stretch[i] * free[STRETCH + i]
    _solve(system, free)

    sunk, lifted = -gap, 0.0
    for i in range(UNKNOWNS):
        sunk -= rows[i, count] * system[i, CHANGE]
        lifted += rows[i, count] * system[i, LIFT]
    for i in range(UNKNOWNS):
        system[i, CHANGE] += system[i, LIFT] * max(sunk, 0.0) / lifted
    _move(at, system, pose)


@inlined
def _solve(system: np.ndarray, free: np.ndarray) -> None:
    """Gaussian elimination, which needs no pivots on a definite matrix."""
    for i in range(UNKNOWNS):
        for j in range(i + 1, UNKNOWNS):
            if free[i] and free[j]:
                factor = system[i, j] / system[i, i]
                for k in range(j, UNKNOWNS + 2):
                    system[j, k] -= factor * system[i, k]
    for i in range(UNKNOWNS - 1, -1, -1):
        for side in range(CHANGE, LIFT + 1):
            rest = system[i, side]
            for j in range(i + 1, UNKNOWNS):
                rest -= system[i, j] * system[j, side]
            system[i, side] = rest / system[i, i]


@inlined
def _move(at: Placed, system: np.ndarray, pose: np.ndarray) -> None:
    """See `reference.moved`."""
    change = system[:, CHANGE]
    half = change[TURN] / 2, change[TURN + 1] / 2, change[TURN + 2] / 2
    growth = min(max(change[GROWTH], -MOST_GROWTH), MOST_GROWTH)
    axes = at.x, at.y, at.z
    for i in range(3):
        across = cross(half, axes[i])
        turned = plus(axes[i], times(plus(across, cross(half, across)), 2 / (1 + dot(half, half))))
        stretch = min(max(at.stretch[i] + change[STRETCH + i], -MOST_STRETCH), MOST_STRETCH)
        put(pose, i, times(turned, at.scale * math.exp(growth + stretch)))
    put(pose, 3, plus(at.origin, (change[0], change[1], change[2])))
