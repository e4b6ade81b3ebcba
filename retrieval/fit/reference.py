"""One step of the fit in plain NumPy: what to read first, and what `solver.py` is tested against.

Each of N *residuals* r asks that a point of the posed model move by r along a unit direction n.
The point's *arm* a leads to it from the model's origin. A small change of pose

    δ = (Δx, Δy, Δz, Δyaw, Δscale / scale)

moves it along n by J·δ, where J is a row of the Jacobian. Gauss-Newton finds the δ that minimises
Σ w·(J·δ - r)², from the normal equations  Jᵀ·W·J·δ = Jᵀ·W·r.
"""

from typing import NamedTuple

import numpy as np

CAP = 0.1  # metres: a larger residual counts as this large, so clutter cannot outweigh the rest
FLOOR_PULL = 0.05  # of the floor on the model's base, as a share of the residuals' pull
FLOOR_SLACK = 0.15  # metres above or below the floor at which a model no longer stands on it
DAMPING = 0.003  # also as a share of that pull
USUAL_ARM = 1 / 3  # of the scale: it turns a change of yaw or scale into metres, for damping
MOST_GROWTH = 0.3  # in one step
SCALES = 0.02, 20.0  # metres


class UprightPose(NamedTuple):
    """A unit mesh is scaled, turned by `yaw` radians about z, and moved to (x, y, z)."""

    x: float
    y: float
    z: float
    yaw: float
    scale: float


def jacobian(arms: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """J (N, 5), from arms (N, 3) and directions (N, 3).

    A shift moves every point alike, a turn moves it by ẑ × a, and growth moves it by a.
    """
    turning = (np.cross((0, 0, 1), arms) * directions).sum(axis=1)
    growing = (arms * directions).sum(axis=1)
    return np.column_stack([directions, turning, growing])


def robust_weights(residuals: np.ndarray, softness: float) -> np.ndarray:
    """w (N,). The pull w·r stops growing past `softness` metres, and fades past CAP."""
    return softness / (softness + np.abs(residuals)) / (1 + (residuals / CAP) ** 2)


def step(
    pose: UprightPose, j: np.ndarray, residuals: np.ndarray, weights: np.ndarray, oversize: float
) -> UprightPose:
    """The pose after one damped Gauss-Newton step.

    Two weak wishes settle what the scan leaves open: that the base go to the floor, and that the
    scale shed `oversize`, the logarithm of how much too large it looks.
    """
    left, right = j.T @ (weights[:, None] * j), j.T @ (weights * residuals)
    pull = np.trace(left[:3, :3]) + 1e-9
    floor = FLOOR_PULL * pull / (1 + (2 * pose.z / FLOOR_SLACK) ** 4)
    left[2, 2] += floor
    right[2] -= floor * pose.z
    damping = DAMPING * pull * np.array([1, 1, 1, *[(USUAL_ARM * pose.scale) ** 2] * 2])
    right[4] -= damping[4] * oversize
    *shift, growth = np.linalg.solve(left + np.diag(damping), right)
    scale = np.clip(pose.scale * (1 + np.clip(growth, -MOST_GROWTH, MOST_GROWTH)), *SCALES)
    return UprightPose(*np.add(pose[:4], shift).tolist(), float(scale))  # type: ignore[call-arg]
