"""Where an object lies in its image."""

from typing import NamedTuple

import numpy as np

from retrieval.compiled.jit import kernel


class Bounds(NamedTuple):
    """The half-open box of an object's readings, and the harmonic mean of their depths."""

    top: int
    bottom: int
    left: int
    right: int
    distance: float


def mask_bounds(depth: np.ndarray, mask: np.ndarray) -> Bounds:
    """The bounds of the masked readings of an image (H, W). The distance is 0 if there are none."""
    return Bounds(*_bounds(depth, mask))


@kernel
def _bounds(depth: np.ndarray, mask: np.ndarray) -> tuple[int, int, int, int, float]:
    top, bottom, left, right, count, total = mask.shape[0], 0, mask.shape[1], 0, 0, 0.0
    for v in range(mask.shape[0]):
        for u in range(mask.shape[1]):
            if mask[v, u] and depth[v, u] > 0:
                top, bottom, left, right = min(top, v), v + 1, min(left, u), max(right, u + 1)
                count += 1
                total += 1 / depth[v, u]
    return top, bottom, left, right, count / total if count else 0.0
