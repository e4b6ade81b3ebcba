"""`reference.py`, compiled. The Jacobian is never stored: each row goes straight into the sums.

`system` (5, 6) holds the upper triangle of Jᵀ·W·J, and Jᵀ·W·r as its last column.
"""

import numpy as np

from retrieval.fit.reference import (
    CAP,
    DAMPING,
    FLOOR_PULL,
    FLOOR_SLACK,
    MOST_GROWTH,
    SCALES,
    USUAL_ARM,
    UprightPose,
)
from retrieval.fit.vectors import Vector, dot, inlined, inner

UNKNOWNS = 5
RIGHT = UNKNOWNS  # the column of the right side


def new_system() -> np.ndarray:
    """Normal equations with no residual in them."""
    return np.zeros((UNKNOWNS, UNKNOWNS + 1))


@inlined
def add_residual(
    system: np.ndarray, arm: Vector, n: Vector, residual: float, weight: float, softness: float
) -> float:
    """Add one residual to the normal equations, and return its weighted, capped size."""
    turning, growing = arm[0] * n[1] - arm[1] * n[0], dot(arm, n)
    equation = (
        n[0],
        n[1],
        n[2],
        turning,
        growing,
        residual,
    )  # a row of J, and its right side
    size, of_cap = abs(residual), residual / CAP
    robust = weight * softness / ((softness + size) * (1 + of_cap * of_cap))
    for i in range(UNKNOWNS):
        for j in range(i, UNKNOWNS + 1):
            system[i, j] += robust * equation[i] * equation[j]
    return weight * min(size, CAP)


@inner
def step(system: np.ndarray, pose: UprightPose, oversize: float) -> UprightPose:
    """See `reference.step`. It uses `system` up."""
    pull = system[0, 0] + system[1, 1] + system[2, 2] + 1e-9
    floor = FLOOR_PULL * pull / (1 + (2 * pose.z / FLOOR_SLACK) ** 4)
    system[2, 2] += floor
    system[2, RIGHT] -= floor * pose.z
    of_shifts = DAMPING * pull
    of_others = of_shifts * (USUAL_ARM * pose.scale) ** 2
    for i in range(UNKNOWNS):
        system[i, i] += of_shifts if i < 3 else of_others
    system[4, RIGHT] -= of_others * oversize

    for i in range(UNKNOWNS):  # Gaussian elimination, which needs no pivots on a definite matrix
        for j in range(i + 1, UNKNOWNS):
            factor = system[i, j] / system[i, i]
            for k in range(j, UNKNOWNS + 1):
                system[j, k] -= factor * system[i, k]
    for i in range(UNKNOWNS - 1, -1, -1):
        for j in range(i + 1, UNKNOWNS):
            system[i, RIGHT] -= system[i, j] * system[j, RIGHT]
        system[i, RIGHT] /= system[i, i]

    x, y, z = pose.x + system[0, RIGHT], pose.y + system[1, RIGHT], pose.z + system[2, RIGHT]
    growth = min(max(system[4, RIGHT], -MOST_GROWTH), MOST_GROWTH)
    scale = min(max(pose.scale * (1 + growth), SCALES[0]), SCALES[1])
    return UprightPose(x, y, z, pose.yaw + system[3, RIGHT], scale)
