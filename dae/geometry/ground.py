"""Which way is up, and where the floor is, from the depth frame alone.

Most indoor surfaces are level or plumb, so up is the direction that most normals are either
parallel or perpendicular to. The floor is a level surface with next to nothing below it.
"""

from typing import NamedTuple

import numpy as np

from dae.geometry.normals import planar_normals
from dae.geometry.resample import downsample
from dae.geometry.tolerance import ANY_SURFACE
from render.camera import Camera, tilted_up, world_to_camera

COLUMNS = 80  # the frame is averaged down to about this width
USUAL_TILT = np.radians(15)
START_TILTS = np.radians([15, -10, 40, 60])
LEANS = np.radians([25, 15, 10, 6, 4])  # of a normal from level or plumb, round by round
USUAL_HEIGHT = 1.3  # metres, of a hand-held camera: assumed where no floor shows
LOWEST_HAND = 0.9  # a level surface nearer below the camera than this may be a table or a bed...
WIDEST_FURNITURE = 2.6  # ...unless it is wider than this
SLAB = 0.04  # metres that a floor point may lie off the floor


class Ground(NamedTuple):
    """The unit vector `up` (3,) in camera coordinates, and the camera's `height` above the floor.

    They fix the *world*: z is up, the floor is z = 0, and the camera is above the origin.
    """

    up: np.ndarray
    height: float

    @property
    def to_camera(self) -> np.ndarray:
        """From the world to the camera, (4, 4)."""
        return world_to_camera(self.up, self.height)


def estimate_ground(
    depth: np.ndarray, camera: Camera, up: np.ndarray | None, height: float | None
) -> Ground:
    """The ground of a frame (H, W). What is given of it is kept."""
    if up is None or height is None:
        step = max(1, min(round(camera.width / COLUMNS), camera.height))
        rows, columns = camera.height // step, camera.width // step
        window = np.s_[: rows * step, : columns * step]
        coarse, _ = downsample(depth[window], step, ANY_SURFACE)
        points, normals = planar_normals(coarse, camera.window(*window).resized(columns, rows))
        up = estimate_up(normals) if up is None else up
        height = estimate_height(points, normals, up) if height is None else height
    return Ground(up, height)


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
    for lean in LEANS:
        cosines = np.abs(ups @ normals.T)
        signs = (cosines < np.sin(lean)).astype(np.float32) - (cosines > np.cos(lean))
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
