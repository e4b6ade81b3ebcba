"""Turn a surface so that the object's main faces lie along the axes, and find its box."""

import numpy as np

from dae.methods.default.surface import AROUND, INSIDE, Surface
from retrieval.compiled.jit import kernel

TRIM = 0.02  # share of points on each side that a box leaves out


def aligned(surface: Surface) -> tuple[Surface, float]:
    """The turned surface, and the angle from which the camera then sees it, in [0, π/4].

    Furniture is mostly symmetric, so a view from the other side is mirrored. The camera then
    always looks along +y, from the right.
    """
    sight, aside = _view_angles(surface.points, surface.normals, surface.kinds)
    cos, sin, mirror = np.cos(sight + aside), np.sin(sight + aside), np.copysign(1, -aside)
    turn = np.array([[mirror * cos, -sin, 0], [mirror * sin, cos, 0], [0, 0, 1]], np.float32)
    turned = surface._replace(
        points=surface.points @ turn,
        normals=surface.normals @ turn,
        outward=surface.outward * np.array([mirror, 1], np.float32),
    )
    return turned, abs(aside)


@kernel
def _view_angles(points: np.ndarray, normals: np.ndarray, kinds: np.ndarray) -> tuple[float, float]:
    """The yaw of the line of sight, and the smallest turn from there to the object's axes.

    Faces at right angles agree once their azimuths are multiplied by four, so the mean of those
    gives the axes up to a quarter turn. Walls vote too, faintly: they settle flat table tops.
    """
    votes, x, y = 0j, 0.0, 0.0
    for i in range(len(points)):
        level = complex(normals[i, 0], normals[i, 1])
        level *= level
        votes += level * level * (1.0 if kinds[i] == INSIDE else 0.1)
        if kinds[i] < AROUND:
            x, y = x + points[i, 0], y + points[i, 1]
    sight, axes = np.arctan2(-x, y), np.arctan2(votes.imag, votes.real) / 4
    return sight, (axes - sight + np.pi / 4) % (np.pi / 2) - np.pi / 4


@kernel
def trimmed_box(points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Low and high corners (2, 3) of the chosen points, without the strays of smeared edges.

    The quantiles come from a histogram, which needs no sort. With no points the box is zero.
    """
    bins = 256
    box = np.zeros((2, 3))
    for axis in range(3):
        low, high, count = np.inf, -np.inf, 0
        for i in range(len(points)):
            if chosen[i]:
                low, high, count = min(low, points[i, axis]), max(high, points[i, axis]), count + 1
        width = (high - low) / (bins - 1) + 1e-9
        histogram = np.zeros(bins)
        for i in range(len(points)):
            if chosen[i]:
                histogram[int((points[i, axis] - low) / width + 0.5)] += 1
        below = 0.0
        for b in range(bins if count else 0):
            if below <= TRIM * count:
                box[0, axis] = low + b * width
            if below < (1 - TRIM) * count:
                box[1, axis] = low + b * width
            below += histogram[b]
    return box
