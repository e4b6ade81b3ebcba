"""One step of the fit in plain NumPy: what to read first, and what `solver.py` is tested against.

A *pose* (4, 3) holds where a unit mesh's three axes lead, and then its origin. The axes stay at
right angles, and their lengths are the model's scales.

Each of N *residuals* r asks that a point of the posed model move by r along a unit direction n.
The point's *arm* a leads to it from the model's origin. A small change of pose

    δ = (shift (3), turn (3), growth, stretch (3))

moves it along n by J·δ, where J is a row of the Jacobian. Gauss-Newton finds the δ that minimises
Σ w·(J·δ - r)², from the normal equations  Jᵀ·W·J·δ = Jᵀ·W·r. Unknowns that are not free stay 0:
an upright model turns about z alone, and a rigid one neither grows nor stretches.
"""

from enum import IntEnum

import numpy as np

SHIFT, TURN, GROWTH, STRETCH, UNKNOWNS = 0, 3, 6, 7, 10  # where each part of δ starts
YAW = TURN + 2

# As shares of the residuals' own pull:
DAMPING = 0.003
SUPPORT_PULL = 0.05  # on the model's lowest point
STIFFNESS = 0.01  # against stretching

USUAL_ARM = 1 / 3  # of the scale: it turns an angle or a growth into metres
SUPPORT_REACH = 0.11  # of the scale: a model this far above its support no longer stands on it
MOST_GROWTH = 0.3  # in one step, as a logarithm
MOST_STRETCH = 0.4  # in all, as the logarithm of an axis's scale over the mean


class Scaling(IntEnum):
    """How a model's size may change: not at all, in proportion, or along each axis."""

    FIXED = 0
    UNIFORM = 1
    AXES = 2


def free_unknowns(scaling: Scaling, tilts: bool) -> np.ndarray:
    """Which of δ's parts (UNKNOWNS,) may change."""
    grows, stretches = scaling >= Scaling.UNIFORM, scaling == Scaling.AXES
    return np.array([True] * 3 + [tilts, tilts, True] + [grows] + [stretches] * 3)


def jacobian(pose: np.ndarray, arms: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """J (N, UNKNOWNS), from arms (N, 3) and directions (N, 3).

    A shift moves every point alike, a turn ω moves it by ω × a, growth by a, and a stretch along
    the unit axis e by (a·e)·e.
    """
    axes = pose[:3] / np.linalg.norm(pose[:3], axis=1, keepdims=True)
    stretching = (arms @ axes.T) * (directions @ axes.T)
    growing = stretching.sum(axis=1)  # which is a·n
    return np.column_stack([directions, np.cross(arms, directions), growing, stretching])


def robust_weights(residuals: np.ndarray, softness: float, cap: float) -> np.ndarray:
    """w (N,). The pull w·r stops growing past `softness` metres, and fades past `cap`."""
    return softness / (softness + np.abs(residuals)) / (1 + (residuals / cap) ** 2)


def moved(pose: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The pose after the change δ. The turn is by Cayley's formula, which needs no sine."""
    half = np.cross(np.eye(3), change[TURN:GROWTH] / 2)
    rotation = np.linalg.solve(np.eye(3) - half, np.eye(3) + half)
    logs = np.log(np.linalg.norm(pose[:3], axis=1))
    stretch = logs - logs.mean()
    stretched = np.clip(stretch + change[STRETCH:], -MOST_STRETCH, MOST_STRETCH)
    growth = np.clip(change[GROWTH], -MOST_GROWTH, MOST_GROWTH) + stretched - stretch
    return np.vstack([pose[:3] @ rotation.T * np.exp(growth)[:, None], pose[3] + change[:TURN]])


def step(
    pose: np.ndarray,
    j: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    free: np.ndarray,
    foot: np.ndarray,
    support: float,
    oversize: float,
) -> np.ndarray:
    """The pose after one damped Gauss-Newton step.

    Three weak wishes settle what the scan leaves open: that the model's lowest point, whose arm is
    `foot`, go to the height `support`; that it keep its proportions; and that its scale shed
    `oversize`, the logarithm of how much too large it looks. The foot never ends below the support.
    """
    left, right = j.T @ (weights[:, None] * j), j.T @ (weights * residuals)
    pull = weights.sum() + 1e-9
    logs = np.log(np.linalg.norm(pose[:3], axis=1))
    scale = np.exp(logs.mean())
    leverage = pull * (USUAL_ARM * scale) ** 2

    [rising] = jacobian(pose, foot[None], np.array([[0.0, 0, 1]]))
    gap = pose[3, 2] + foot[2] - support
    settling = SUPPORT_PULL * pull / (1 + (2 * gap / (SUPPORT_REACH * scale)) ** 4)
    left += settling * np.outer(rising, rising)
    right -= settling * gap * rising

    left += np.diag([DAMPING * pull] * 3 + [DAMPING * leverage] * 4 + [STIFFNESS * leverage] * 3)
    right[GROWTH] -= DAMPING * leverage * oversize
    right[STRETCH:] -= STIFFNESS * leverage * (logs - logs.mean())

    # `lift` is the cheapest way to raise the foot. Its share is a Lagrange multiplier.
    change, lift = np.zeros((2, UNKNOWNS))
    sides = np.column_stack([right, rising])[free]
    change[free], lift[free] = np.linalg.solve(left[np.ix_(free, free)], sides).T
    sunk = max(-gap - rising @ change, 0)
    return moved(pose, change + lift * sunk / (rising @ lift))
