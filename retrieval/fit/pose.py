"""A pose (4, 3), as `reference.py` defines it, unpacked for compiled code."""

import math
from typing import NamedTuple

import numpy as np

from retrieval.fit.vectors import Vector, dot, inlined, inner, minus, plus, row, times, unit

UPRIGHT = 1 - 1e-12  # a cosine


class Placed(NamedTuple):
    """The model's unit axes in the world, its scale along each, and its origin."""

    x: Vector
    y: Vector
    z: Vector
    scales: Vector
    origin: Vector
    scale: float  # the geometric mean of the scales
    stretch: Vector  # the logarithm of each over that mean


@inner
def unpacked(pose: np.ndarray) -> Placed:
    (x, a), (y, b), (z, c) = unit(row(pose, 0)), unit(row(pose, 1)), unit(row(pose, 2))
    scale, stretch = a, (0.0, 0.0, 0.0)
    if abs(a - b) + abs(a - c) > 1e-9 * a:
        scale = (a * b * c) ** (1 / 3)
        stretch = math.log(a / scale), math.log(b / scale), math.log(c / scale)
    return Placed(x, y, z, (a, b, c), row(pose, 3), scale, stretch)


@inlined
def along_axes(at: Placed, v: Vector) -> Vector:
    """A world vector's parts along the model's axes."""
    return dot(at.x, v), dot(at.y, v), dot(at.z, v)


@inlined
def arm_of(at: Placed, p: Vector) -> Vector:
    """A vector of the unit mesh, in the world."""
    a, b, c = at.scales
    return plus(plus(times(at.x, a * p[0]), times(at.y, b * p[1])), times(at.z, c * p[2]))


@inlined
def in_model(at: Placed, p: Vector) -> Vector:
    """A world point in the unit mesh's coordinates."""
    (x, y, z), (a, b, c) = along_axes(at, minus(p, at.origin)), at.scales
    return x * (1 / a), y * (1 / b), z * (1 / c)


@inner
def foot_of(at: Placed, hull: np.ndarray) -> Vector:
    """The arm of the lowest of a model's outermost points (H, 3)."""
    if at.z[2] > UPRIGHT:
        return 0.0, 0.0, 0.0  # a unit mesh stands on its origin's level
    a, b, c = at.scales
    up, lowest, least = (a * at.x[2], b * at.y[2], c * at.z[2]), 0, 1e30
    for i in range(len(hull)):
        if dot(row(hull, i), up) < least:
            lowest, least = i, dot(row(hull, i), up)
    return arm_of(at, row(hull, lowest))
