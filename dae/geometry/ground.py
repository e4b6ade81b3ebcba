"""Which way is up, and where the floor is, from the depth frame alone.

Most indoor surfaces are level or plumb, so up is the direction that most normals are either
parallel or perpendicular to. The floor is a level surface with next to nothing below it.
"""

from typing import NamedTuple

import numpy as np

from dae.geometry.normals import planar_normals
from dae.geometry.resample import downsample
from dae.geometry.solid import ends
from dae.geometry.tolerance import ANY_SURFACE
from render.camera import Camera, tilted_up, world_to_camera

COLUMNS = 80  # the frame is averaged down to about this width
USUAL_TILT = np.radians(15)
STARTS = np.array([tilted_up(tilt) for tilt in np.radians([15, -10, 40, 60])], np.float32)
LEANS = np.radians([25, 15, 10, 6, 4])  # of a normal from level or plumb, round by round
USUAL_HEIGHT = 1.3  # metres, of a hand-held camera: assumed where no floor shows
LOWEST_HAND = 0.9  # a level surface nearer below the camera than this may be a table or a bed...
WIDEST_FURNITURE = 2.6  # ...unless it is wider than this
SLAB = 0.04  # metres that a floor point may lie off the floor

# Of a camera that is not held as usual:
FEWEST_FLATS, DIRECTIONS_TRIED = 100, 48
PARALLEL = np.cos(np.radians(15))
LARGE = 0.15  # the share of the frame that its floor fills, at least
LITTLE = 0.25  # of that share: how much may face the usual up
NOTHING = 0.001  # the same, of the frame, if nothing else suggests a camera on its side
ON_PLANE = 0.04  # of the distance to it
LEAST_TILT, STEEP = np.radians(8), np.radians(18)
ROLL = 0.12  # the tangent of how far a camera on its side may be off level
HIGHEST_HAND = 2.2  # metres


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


class Flats(NamedTuple):
    """The points (N, 3) and normals (N, 3) of a frame's flat parts, in camera coordinates."""

    points: np.ndarray
    normals: np.ndarray
    portrait: bool  # whether the frame is taller than wide, as a camera on its side may save it


def flats_of(depth: np.ndarray, camera: Camera) -> Flats:
    """The flat parts of a frame (H, W), on a coarse grid."""
    step = max(1, min(round(camera.width / COLUMNS), camera.height))
    rows, columns = camera.height // step, camera.width // step
    window = np.s_[: rows * step, : columns * step]
    coarse, _ = downsample(depth[window], step, ANY_SURFACE)
    points, normals = planar_normals(coarse, camera.window(*window).resized(columns, rows))
    return Flats(points, normals, camera.height > camera.width)


def estimate_ground(flats: Flats, up: np.ndarray | None, height: float | None) -> Ground:
    """The ground of a frame with these flat parts. What is given of it is kept."""
    if up is None:
        up = unusual_up(flats, estimate_up(flats.normals))
    if height is None:
        height = estimate_height(flats.points, flats.normals, up)
    return Ground(up, height)


def unusual_up(flats: Flats, usual: np.ndarray) -> np.ndarray:
    """Up for a camera that looks steeply down or is held on its side, and else the `usual` one.

    Such a camera's floor passes for a wall, and then next to nothing is left that faces up.
    """
    points, normals, _ = flats
    if len(points) < FEWEST_FLATS:
        return usual
    level = np.mean(normals @ usual > PARALLEL)
    rest = normals[np.abs(normals @ usual) < PARALLEL]
    for _ in range(2):  # the two fullest directions
        if len(rest) < LARGE * len(points):
            break
        tried = rest[:: len(rest) // DIRECTIONS_TRIED + 1]
        direction = tried[(tried @ rest.T > PARALLEL).sum(axis=1).argmax()]
        for _ in range(2):
            direction = rest[rest @ direction > PARALLEL].sum(axis=0, dtype=float)
            direction /= np.linalg.norm(direction)
        if _is_floor(flats, direction, level):
            return estimate_up(normals, direction[None].astype(np.float32))
        rest = rest[rest @ direction < PARALLEL]
    return usual


def _is_floor(flats: Flats, up: np.ndarray, level: float) -> bool:
    """Whether a supposed wall with the normal `up` is a floor. `level` is the share of the frame
    that would face up otherwise.
    """
    points, normals, _ = flats
    drops, facing = -points @ up, normals @ up > PARALLEL
    height = ends(drops[facing], 0.2)[1]
    plane = np.abs(drops - height) < ON_PLANE * height
    share, behind = np.mean(plane & facing), np.mean(drops > (1 + 3 * ON_PLANE) * height)
    if share < LARGE or behind > LARGE or not (drops < (1 - ON_PLANE) * height).any():
        return False
    right, down, ahead = up
    if abs(right) > np.sin(STEEP) and abs(down) < ROLL * abs(right):  # the image's rows are plumb
        held = -ahead > np.sin(LEAST_TILT) and height < HIGHEST_HAND
        return bool(held and level < (share if flats.portrait else NOTHING))
    if level > LITTLE * share:
        return False
    if -down > np.sin(STEEP):  # as a wall, it would have the camera look far up
        return bool(abs(right) < -down and -ahead > np.sin(STEEP))
    # What stood before a wall would hide its foot, but a floor shows all round what is on it.
    rows = points[:, 1] / points[:, 2]
    foot = plane[rows >= ends(rows, 0.05)[1]]
    return bool(-ahead > np.cos(STEEP) and share > 0.5 and foot.mean() > 0.98)


def estimate_up(normals: np.ndarray, starts: np.ndarray = STARTS) -> np.ndarray:
    """The unit up direction (3,), from unit normals (N, 3) in camera coordinates.

    Each round picks the normals that are nearly plumb or nearly level, then finds the direction u
    that minimises Σ_walls (n·u)² - Σ_floors (n·u)²: the first eigenvector of a 3x3 matrix.
    """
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
