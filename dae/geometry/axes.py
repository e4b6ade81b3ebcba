"""The yaw at which an object's sides run, and its box.

Sides at right angles leave a quarter turn open. Normals tell the yaw of large faces at once, and
points tell that of edges and rows of legs, which have no reliable normals.
"""

import numpy as np

from retrieval.compiled.jit import kernel

QUARTER = np.pi / 2
YAWS_TRIED = 45  # in a quarter turn
LINE_BINS = 96  # across 2.5 times the radius that holds most points
BOX_BINS = 256


def yaw_of_normals(normals: np.ndarray, weights: np.ndarray) -> float:
    """The yaw that normals (N, 3) vote for.

    Azimuths that differ by quarter turns agree once they are multiplied by four, which is what
    raising the complex number nx + i·ny to the fourth power does.
    """
    level = normals[:, 0].astype(np.complex128) + 1j * normals[:, 1]
    level *= level
    return float(np.angle((level * level * weights).sum()) / 4)


def yaw_of_points(points: np.ndarray) -> float:
    """The yaw at which points (N, 3), seen from above, line up best.

    Sides, edges and rows of legs pile up in a few bins when they are projected along themselves.
    """
    x, y = (points[:, :2] - np.median(points[:, :2], axis=0)).T
    radius = max(float(np.quantile(np.hypot(x, y), 0.95)), 1e-3)
    angles = np.arange(2 * YAWS_TRIED)[:, None] * QUARTER / YAWS_TRIED
    projected = (np.cos(angles) * x + np.sin(angles) * y) / radius
    bins = (projected * LINE_BINS / 2.5 // 1).astype(int) % LINE_BINS
    counts = np.array([np.bincount(line, minlength=LINE_BINS) for line in bins])
    sharpness = ((counts + np.roll(counts, 1, axis=1)) ** 2).sum(axis=1)
    return float(angles[np.argmax(sharpness[:YAWS_TRIED] + sharpness[YAWS_TRIED:]), 0])


def trimmed_box(points: np.ndarray, chosen: np.ndarray, trim: float) -> np.ndarray:
    """Low and high corners (2, 3) of the chosen points (N, 3), less the share `trim` on each side.

    The quantiles come from a histogram, which needs no sort. With no points the box is zero.
    """
    box = np.zeros((2, 3))
    _find_quantiles(points, chosen, trim, np.zeros((3, BOX_BINS)), box)
    return box


@kernel
def _find_quantiles(
    points: np.ndarray, chosen: np.ndarray, trim: float, histograms: np.ndarray, box: np.ndarray
) -> None:
    for axis in range(3):
        low, high, count = np.inf, -np.inf, 0
        for i in range(len(points)):
            if chosen[i]:
                place = np.float64(points[i, axis])
                low, high, count = min(low, place), max(high, place), count + 1
        width = (high - low) / (BOX_BINS - 1) + 1e-9
        for i in range(len(points)):
            if chosen[i]:
                histograms[axis, int((points[i, axis] - low) / width + 0.5)] += 1
        below = 0.0
        for b in range(BOX_BINS if count else 0):
            if below <= trim * count:
                box[0, axis] = low + b * width
            if below < (1 - trim) * count:
                box[1, axis] = low + b * width
            below += histograms[axis, b]
