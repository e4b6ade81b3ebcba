"""Which way is up, and where the floor is, from the depth frame alone.

Most indoor surfaces are level or plumb, so up is the direction that most normals are either
parallel or perpendicular to. The floor is a level surface with next to nothing below it.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dae.data.scan import Scan
from render.camera import tilted_up

COLUMNS = 80  # the frame is averaged down to about this width
USUAL_TILT = np.radians(15)
START_TILTS = np.radians([15, -10, 40, 60])
TOLERANCES = np.radians([25, 15, 10, 6, 4])  # of a normal from level or plumb, round by round
USUAL_HEIGHT = 1.3  # metres, of a hand-held camera: assumed where no floor shows
LOWEST_HAND = 0.9  # a level surface nearer below the camera than this may be a table or a bed...
WIDEST_FURNITURE = 2.6  # ...unless it is wider than this
HIGHEST = 10.0  # metres, of a camera
SLAB = 0.04  # metres that a floor point may lie off the floor


def grounded(scan: Scan) -> Scan:
    """`scan` with its up direction and camera height, estimating whichever is missing."""
    if scan.up is not None and scan.height is not None:
        return scan
    points, normals = _planar_patches(scan)
    up = estimate_up(normals) if scan.up is None else scan.up
    if scan.height is not None:
        return replace(scan, up=up)
    return replace(scan, up=up, height=estimate_height(points, normals, up))


def with_ground(scan: Scan, up: ArrayLike | None, height: float | None) -> Scan:
    """`scan` with what a user knows of its up direction and its camera's height, checked."""
    if up is not None:
        up = np.asarray(up, np.float64)
        if up.shape != (3,) or not 0 < np.linalg.norm(up) < np.inf:
            raise ValueError("the up direction is three finite numbers, not all zero")
        up = up / np.linalg.norm(up)
    if height is not None and not 0 <= height <= HIGHEST:
        raise ValueError(f"the camera's height is from 0 to {HIGHEST:g} metres, not {height}")
    return replace(scan, up=up, height=height)


def estimate_up(normals: np.ndarray) -> np.ndarray:
    """The unit up direction (3,), from unit normals (N, 3) in camera coordinates.

    Each round picks the normals that are nearly plumb or nearly level, then finds the direction u
    that minimises Σ_walls (n·u)² - Σ_floors (n·u)²: the first eigenvector of a 3x3 matrix.
    """
    starts = np.array([tilted_up(tilt) for tilt in START_TILTS], np.float32)
    outer = (normals[:, :, None] * normals[:, None, :]).reshape(-1, 9)
    # A bare wall leaves the turn about its normal open; a faint pull to the start settles it.
    pull = (1 + 0.002 * len(normals)) * starts[:, :, None] * starts[:, None, :]
    ups = starts
    for tolerance in TOLERANCES:
        cosines = np.abs(ups @ normals.T)
        signs = (cosines < np.sin(tolerance)).astype(np.float32) - (cosines > np.cos(tolerance))
        ups = np.linalg.eigh((signs @ outer).reshape(-1, 3, 3) - pull)[1][:, :, 0]
    ups *= np.sign((ups * starts).sum(axis=1, keepdims=True))
    # A room's three axes are equally well supported; the one nearest the usual up wins.
    support = (np.abs(signs).sum(axis=1) + 1) * (ups @ tilted_up(USUAL_TILT))
    best = ups[support.argmax()].astype(np.float64)
    return best / np.linalg.norm(best)


def estimate_height(points: np.ndarray, normals: np.ndarray, up: np.ndarray) -> float:
    """The camera's height above the floor, from points and normals (N, 3) in its coordinates."""
    if not len(points):
        return USUAL_HEIGHT
    drops = -points @ up
    lowest = float(np.quantile(drops, 0.995))
    level = (np.abs(normals @ up) > 0.9) & (drops > lowest - 5 * SLAB)
    if level.sum() >= max(8, 0.004 * len(points)):
        floor = float(np.median(drops[level]))
        on_floor = points[level & (np.abs(drops - floor) < 2 * SLAB)]
        width = np.linalg.norm(np.ptp(on_floor, axis=0)) if len(on_floor) else 0
        if floor > LOWEST_HAND or (floor > 0 and width > WIDEST_FURNITURE):
            return floor
    return max(USUAL_HEIGHT, lowest)


def _planar_patches(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Points and unit normals (N, 3) of the flat parts of a coarse copy of the frame."""
    step = max(1, min(round(scan.camera.width / COLUMNS), scan.camera.height))
    rows, columns = scan.camera.height // step, scan.camera.width // step
    window = np.s_[: rows * step, : columns * step]
    camera = scan.camera.window(*window).resized(columns, rows)

    def block_sums(image: np.ndarray) -> np.ndarray:
        bands = image.reshape(rows, step, -1).sum(axis=1, dtype=np.float32)
        return bands.reshape(rows, columns, step) @ np.ones(step, np.float32)

    depth = scan.depth[window]
    grid = camera.back_project(block_sums(depth) / np.maximum(block_sums(depth > 0), 1))
    centre = grid[1:-1, 1:-1]
    left, right, above, below = grid[1:-1, :-2], grid[1:-1, 2:], grid[:-2, 1:-1], grid[2:, 1:-1]
    z, flat = centre[..., 2], centre[..., 2] > 0
    for a, b in ((left[..., 2], right[..., 2]), (above[..., 2], below[..., 2])):
        flat &= np.abs(z * (a + b) - 2 * a * b) < 0.02 * a * b  # on a plane, 1/z is linear
    normals = np.cross((right - left)[flat], (below - above)[flat])
    return centre[flat], normals / np.linalg.norm(normals, axis=1, keepdims=True)
