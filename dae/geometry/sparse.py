"""Frames with readings on only some pixels, such as every second row and column.

Depth that was projected into a finer camera looks like that. All other geometry here asks a pixel's
neighbours, so such gaps are closed first. Real holes are wider than the spacing, and stay.
"""

import numpy as np

from dae.geometry.tolerance import NEXT_CELL, limit_at

FEWEST_PIXELS = 200  # fewer do not show a pattern
SPARSE, SOLID = 0.2, 0.9  # shares of the pixels that have a neighbour to the right and one below
WINDOWS = 3, 5, 9, 17  # pixels; the last is the widest spacing that is closed


def closed_mask(mask: np.ndarray) -> np.ndarray:
    """The region (H, W) that a sparse mask stands for. Any other mask is returned as it is."""
    return _closing(mask)[0]


def filled_depth(depth: np.ndarray) -> np.ndarray:
    """Depth (H, W) interpolated between sparse readings. Any other is returned as it is."""
    read = depth > 0
    region, window = _closing(read)
    if not window:
        return depth
    from scipy import ndimage

    places = ndimage.distance_transform_edt(~read, return_distances=False, return_indices=True)
    nearest = depth[tuple(places)]
    total, count = (ndimage.uniform_filter(image, window, float) for image in (depth, read))
    mean = total / np.maximum(count, 0.5 / window**2)
    one_surface = np.abs(mean - nearest) < limit_at(NEXT_CELL, nearest) / 2
    return (np.where(one_surface & ~read, mean, nearest) * region).astype(np.float32)


def _closing(pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """The morphological closing that makes sparse pixels solid, and its window; or they and 0."""
    if np.count_nonzero(pixels) >= FEWEST_PIXELS and _solidity(pixels) < SPARSE:
        from scipy import ndimage

        for window in WINDOWS:
            if _solidity(closed := ndimage.grey_closing(pixels, window)) > SOLID:
                return closed, window
    return pixels, 0


def _solidity(pixels: np.ndarray) -> float:
    own = pixels[:-1, :-1]
    joined = np.logical_and(own, np.logical_and(pixels[:-1, 1:], pixels[1:, :-1]))
    return int(np.count_nonzero(joined)) / max(int(np.count_nonzero(own)), 1)
