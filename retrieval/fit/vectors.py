"""Three numbers in registers, for compiled code. So small an array would cost more than sums."""

import math

import numpy as np

from retrieval.compiled import jit

Vector = tuple[float, float, float]

kernel, inner = jit.kernel(fastmath=True), jit.inner(fastmath=True)
inlined = jit.inner(fastmath=True, forceinline=True)  # for the innermost loops


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def unit(v: Vector) -> tuple[Vector, float]:
    """A vector's direction and its length."""
    length = math.sqrt(dot(v, v))
    return times(v, 1 / max(length, 1e-30)), length


@inlined
def row(points: np.ndarray, i: int) -> Vector:
    return np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2])


@inlined
def affine(m: np.ndarray, p: Vector) -> Vector:
    """An affine map (3, 4) of a point."""
    return (
        m[0, 0] * p[0] + m[0, 1] * p[1] + m[0, 2] * p[2] + m[0, 3],
        m[1, 0] * p[0] + m[1, 1] * p[1] + m[1, 2] * p[2] + m[1, 3],
        m[2, 0] * p[0] + m[2, 1] * p[1] + m[2, 2] * p[2] + m[2, 3],
    )


@inlined
def turn(p: Vector, cos: float, sin: float) -> Vector:
    """`p` turned about z."""
    return cos * p[0] - sin * p[1], sin * p[0] + cos * p[1], p[2]
