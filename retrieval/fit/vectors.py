"""Three numbers in registers, for compiled code. So small an array would cost more than sums."""

import math

import numpy as np
from numba.extending import register_jitable

from retrieval.compiled import jit

Vector = tuple[float, float, float]

kernel, inner = jit.kernel(fastmath=True), jit.inner(fastmath=True)
inlined = jit.inner(fastmath=True, forceinline=True)  # for the innermost loops
# The same, but compiled once for all constant indices, and not once for each.
indexed = register_jitable(**jit.OPTIONS | {"fastmath": True, "forceinline": True})


@inlined
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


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


@indexed
def row(points: np.ndarray, i: int) -> Vector:
    return np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2])


@inlined
def product(m: np.ndarray, p: Vector) -> Vector:
    """The first three rows of `m`, times `p`."""
    return dot(row(m, 0), p), dot(row(m, 1), p), dot(row(m, 2), p)


@indexed
def put(points: np.ndarray, i: int, p: Vector) -> None:
    points[i, 0], points[i, 1], points[i, 2] = p
