"""The SIFT descriptor: gradient directions counted in a 4 x 4 grid of cells."""

import numpy as np

PATCH = 16  # pixels along a side
CELLS = 4
DIRECTIONS = 8
WIDTH = CELLS * CELLS * DIRECTIONS
CLIP = 0.2  # no one strong edge may dominate
FAINT = 0.1  # a weaker descriptor is not stretched to unit length, since it is mostly noise


def dense_sift(images: np.ndarray, stride: int = PATCH) -> np.ndarray:
    """Describe the patches, `stride` pixels apart, of images (N, H, W) with values in about [0, 1].

    The result is (N, rows, columns, WIDTH), ordered by cell row, cell column and direction.
    """
    down, right = np.gradient(images.astype(np.float32), axis=(1, 2))
    turns = np.arctan2(down, right)[:, None] * np.float32(DIRECTIONS / (2 * np.pi))
    centres = np.arange(DIRECTIONS, dtype=np.float32)[:, None, None]
    apart = np.abs(turns - centres)
    apart = np.minimum(apart, np.abs(DIRECTIONS - apart))  # the shorter way round
    planes = np.hypot(down, right)[:, None] * np.maximum(1 - apart, 0)  # (N, DIRECTIONS, H, W)
    vertical, horizontal = (_cell_weights(side, stride) for side in images.shape[1:])
    counts = vertical @ planes @ horizontal.T
    grid = len(images), len(vertical) // CELLS, len(horizontal) // CELLS
    counts = counts.reshape(grid[0], DIRECTIONS, grid[1], CELLS, grid[2], CELLS)
    counts = counts.transpose(0, 2, 4, 3, 5, 1).reshape(*grid, WIDTH)
    strength = np.linalg.norm(counts, axis=-1, keepdims=True)
    clipped = np.minimum(counts, CLIP * strength)
    length = np.linalg.norm(clipped, axis=-1, keepdims=True)
    return clipped * (np.minimum(strength / FAINT, 1) / np.maximum(length, 1e-20))


def _cell_weights(side: int, stride: int) -> np.ndarray:
    """Each pixel's share (patches * CELLS, side) in each cell, along one axis of the image.

    A pixel is split between the two nearest cells, under a Gaussian window half a patch wide.
    """
    size = PATCH / CELLS
    within = np.arange(side) + 0.5 - np.arange(0, side - PATCH + 1, stride)[:, None, None]
    shares = np.maximum(1 - np.abs(within / size - 0.5 - np.arange(CELLS)[:, None]), 0)
    window = np.exp(-2 * (within / PATCH - 0.5) ** 2) * ((within > 0) & (within < PATCH))
    return (shares * window).reshape(-1, side).astype(np.float32)
