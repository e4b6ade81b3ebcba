"""Point clouds on a grid of cubes."""

import numpy as np
from scipy.spatial import KDTree

BITS = 21  # of each coordinate in a voxel's number
AT_A_TIME = 1 << 20  # points, so that no temporary is as large as a cloud
NEIGHBOURS = 10  # from which a normal is fitted


def voxel_numbers(points: np.ndarray, side: float) -> np.ndarray:
    """One number (N,) for each cube, for points (N, 3) within a million cubes of the origin."""
    half = 1 << (BITS - 1)
    x, y, z = (np.floor(points / side).clip(-half, half - 1).astype(np.int64) + half).T
    return (x << 2 * BITS) | (y << BITS) | z


def voxel_means(points: np.ndarray, side: float) -> np.ndarray:
    """The mean (M, 3) of the points in each cube that has any."""

    def summed(numbers: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distinct, which = np.unique(numbers, return_inverse=True)
        return distinct, np.column_stack([np.bincount(which, column) for column in rows.T])

    blocks = np.split(points, range(AT_A_TIME, len(points), AT_A_TIME))
    parts = [summed(voxel_numbers(b, side), np.column_stack([b, np.ones(len(b))])) for b in blocks]
    totals = summed(*map(np.concatenate, zip(*parts, strict=True)))[1]
    return totals[:, :3] / totals[:, 3:]


def tangent_planes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes (N, 3, 3) at each point, as columns with the normal first, and the spacing (N,) there.

    The normal is the direction in which the nearest points spread least. Its sign is arbitrary.
    """
    tree, count = KDTree(points), min(NEIGHBOURS, len(points))
    axes, spacings = np.empty((len(points), 3, 3), np.float32), np.empty(len(points), np.float32)
    for start in range(0, len(points), AT_A_TIME // 8):
        block = slice(start, start + AT_A_TIME // 8)
        distances, nearest = tree.query(points[block], range(1, count + 1), workers=-1)
        around = points[nearest] - points[nearest].mean(axis=1, keepdims=True)
        axes[block] = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1]
        spacings[block] = distances[:, -1] * np.sqrt(np.pi / count)  # that many fill a disc
    return axes, spacings
