"""How noisy a sensor is, from one surface that it saw."""

import numpy as np

from render.camera import Camera

LAG = 3  # pixels: a sensor's errors are alike in next neighbours, and so would hide between them
QUANTILE = 0.5  # of the bends: creases and edges make up the larger ones


def roughness(depth: np.ndarray, camera: Camera) -> float:
    """A typical distance in metres of the readings (H, W) from their true surface, or 0.

    Three readings in a row on a plane lie on a line, so the middle one's distance from the chord
    between the others is noise.
    """
    rows, columns = (np.flatnonzero(depth.any(axis=axis)) for axis in (1, 0))
    part = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    bends = []
    for image, focal in (depth[part], camera.fy), (depth[part].T, camera.fx):
        before, z, after = image[: -2 * LAG], image[LAG:-LAG], image[2 * LAG :]
        whole = (before > 0) & (z > 0) & (after > 0)
        before, z, after = before[whole], z[whole], after[whole]
        slopes = (after - before) * focal / (2 * LAG * z)
        bends.append(np.abs(z - 2 * before * after / (before + after)) / np.hypot(1, slopes))
    every = np.sort(np.concatenate(bends))
    return float(every[int(QUANTILE * len(every))]) if len(every) else 0.0
