"""What an object stands on, and on which side of it the room is open.

Furniture is judged in the frame's own ground: it stands on the floor, or on a level surface that
surrounds its foot. Around a small thing there may be too little of a room to tell which way is up,
so its support is whichever plane lies close under it.
"""

import math
from typing import NamedTuple

import numpy as np

from dae.geometry.bounds import Bounds
from dae.geometry.ground import USUAL_TILT, Flats, Ground
from dae.geometry.solid import TRIM, Solid, ends
from dae.geometry.tolerance import SENSOR_NOISE, limit_at
from render.camera import Camera, tilted_up

HAND_SIZE = 0.45  # metres across: a smaller thing may lie on any side, unless it is a mere part
ARMS_REACH = 1.5  # metres: from farther off, what looks small may be a part of hidden furniture
CLOSE_UP = 0.6  # and from farther than this, so may what the frame's edge cuts off
EDGE = 0.03  # the share of the frame's width that counts as its edge
ALONE = 0.05  # an object is cut out if its frame has less than this share of other readings

# As shares of the object's size:
AROUND = 1.0  # how far from its middle its support is looked for
TOUCHING = 0.1  # how far a seen support may lie below its lowest seen point
FLATNESS = 0.01  # how far a point may lie off a plane, besides the sensor's noise

STRAYS = 0.03  # the share of the object's points that may lie below its support
FEWEST_POINTS = 12  # of a support
GRID = 48  # rows and columns of the points in which a plane is looked for
TRIPLES = 96  # of points, through each of which a plane is tried
LEVEL, PLUMB = 0.9, 0.3  # cosines of a normal with up
NEAR_FLOOR = 0.1  # metres by which the floor under an object may differ from the frame's


class Support(NamedTuple):
    """The plane under an object, as a `ground` whose floor it is."""

    ground: Ground
    known: bool  # if not, even its up direction is a guess, and the object may be turned any way
    seen: bool  # if not, its height is a guess
    loose: bool  # whether the object is small enough to lie on any side
    away: np.ndarray  # (3,) in camera coordinates: the level direction away from the walls


def find_support(
    solid: Solid,
    ground: Ground,
    flats: Flats,
    depth: np.ndarray,
    mask: np.ndarray,
    camera: Camera,
    bounds: Bounds,
    up_is_given: bool,
) -> Support:
    """The support of the object under a mask (H, W), in a frame with that `ground`."""
    middle, small = solid.points.mean(axis=0), solid.size < HAND_SIZE
    room = min(bounds.top, bounds.left, camera.height - bounds.bottom, camera.width - bounds.right)
    near = small and bounds.distance < (ARMS_REACH if room > EDGE * camera.width else CLOSE_UP)
    noise = limit_at(SENSOR_NOISE._replace(constant=0), bounds.distance)
    tolerance = FLATNESS * solid.size + noise / 2
    lowest = float(ends(-solid.points @ ground.up, STRAYS)[1])  # how far below the camera
    if small or lowest < ground.height - 2 * NEAR_FLOOR:
        around = _points_around(depth, mask, camera, bounds)
        around = around[np.linalg.norm(around - middle, axis=1) < 2 * AROUND * solid.size]
        level = ground.up if up_is_given or not near else None
        plane = _plane_under(solid, around, tolerance, level)
        if plane and not near:  # far away, the whole room tells up better than one patch does
            foot = middle - (middle @ plane.up + plane.height) * plane.up
            plane = Ground(ground.up, float(-foot @ ground.up))
        if plane and (near or _carries(plane, solid, around, tolerance)):
            return Support(plane, True, True, small, _away_from_walls(solid, plane.up, flats))

    readings = np.count_nonzero(depth)
    alone = bool(np.count_nonzero(mask & (depth > 0)) > (1 - ALONE) * readings)
    height, seen = _floor_under(solid, ground, flats)
    if lowest > height + tolerance:  # the object itself shows the floor to be lower
        height, seen = float(ends(-solid.points @ ground.up, TRIM)[1]), False
    known, away = up_is_given or not (alone or near), _away_from_walls(solid, ground.up, flats)
    return Support(Ground(ground.up, height), known, seen, near or (small and alone), away)


def _points_around(
    depth: np.ndarray, mask: np.ndarray, camera: Camera, bounds: Bounds
) -> np.ndarray:
    """A grid of the other readings (N, 3) in and around an object's box."""
    margin = max(bounds.bottom - bounds.top, bounds.right - bounds.left) // 2 + 4
    rows, columns = (
        slice(max(low - margin, 0), high + margin, math.ceil((high - low + 2 * margin) / GRID))
        for low, high in ((bounds.top, bounds.bottom), (bounds.left, bounds.right))
    )
    points = camera.window(rows, columns).back_project(depth[rows, columns])
    return points[(depth[rows, columns] > 0) & ~mask[rows, columns]].astype(np.float64)


def _plane_under(
    solid: Solid, around: np.ndarray, tolerance: float, level: np.ndarray | None
) -> Ground | None:
    """The fullest plane below the object, by RANSAC. `level` is up, if that is known."""
    if len(around) < FEWEST_POINTS:
        return None
    a, b, c = around[np.random.default_rng(0).integers(len(around), size=(3, TRIPLES))]
    ups = np.cross(b - a, c - a)
    ups *= -np.sign((ups * a).sum(axis=1, keepdims=True))  # towards the camera
    ups /= np.linalg.norm(ups, axis=1, keepdims=True) + 1e-30
    heights = -(ups * a).sum(axis=1, keepdims=True)
    lowest = ends(ups @ solid.points[::4].T + heights, STRAYS)[0]
    on = np.abs(ups @ around.T + heights) < tolerance
    fits = (lowest > -2 * tolerance) & (lowest < solid.size) & ups.any(axis=1)
    if level is not None:
        fits &= ups @ level > LEVEL
    votes = on.sum(axis=1) * fits * (2 + ups @ tilted_up(USUAL_TILT))  # a table before a wall
    inliers = on[votes.argmax()]
    if not votes.any() or inliers.sum() < max(FEWEST_POINTS, len(around) / 8):
        return None
    for _ in range(2):  # least squares: the normal is the direction of least spread
        centre = around[inliers].mean(axis=0)
        up = np.linalg.eigh(np.cov(around[inliers].T))[1][:, 0]
        off = np.abs((around - centre) @ up)
        inliers = off <= max(tolerance, np.sort(off)[FEWEST_POINTS - 1])
    up = up * -np.sign(up @ centre)
    return Ground(up, float(-up @ centre)) if up.any() else None


def _carries(plane: Ground, solid: Solid, points: np.ndarray, tolerance: float) -> bool:
    """Whether a plane touches the object, and its share of `points` (N, 3) surrounds the foot.

    A table before a chair touches it in the image, but lies all to one side.
    """
    axes = plane.to_camera[:3, :3]
    own, others = solid.points @ axes, points @ axes
    lowest = ends(own[:, 2], STRAYS)[0]
    x, y, _ = (others[np.abs(others[:, 2] + plane.height) < tolerance] - own.mean(axis=0)).T
    bearings = np.sort(np.arctan2(y, x)[np.hypot(x, y) < AROUND * solid.size])
    if len(bearings) < FEWEST_POINTS or lowest + plane.height > TOUCHING * solid.size + tolerance:
        return False
    return bool(np.diff(bearings, append=bearings[0] + 2 * np.pi).max() < np.pi)


def _floor_under(solid: Solid, ground: Ground, flats: Flats) -> tuple[float, bool]:
    """The camera's height above the floor near the object, and whether any floor shows."""
    points = flats.points[flats.normals @ ground.up > LEVEL]
    points = points[np.abs(points @ ground.up + ground.height) < NEAR_FLOOR]
    apart = np.linalg.norm(np.cross(points - solid.points.mean(axis=0), ground.up), axis=1)
    close = points[apart < AROUND * solid.size]
    if len(close) < FEWEST_POINTS:
        return ground.height, len(points) >= FEWEST_POINTS
    return float(np.median(-close @ ground.up)), True


def _away_from_walls(solid: Solid, up: np.ndarray, flats: Flats) -> np.ndarray:
    """The mean normal of the plumb surfaces close behind an object, or else towards the camera."""
    middle = solid.points.mean(axis=0)
    offsets = middle - flats.points
    before = (offsets * flats.normals).sum(axis=1) / solid.size
    walls = (np.abs(flats.normals @ up) < PLUMB) & (before > TOUCHING) & (before < AROUND / 2)
    walls &= np.linalg.norm(offsets, axis=1) < 2 * AROUND * solid.size
    to_camera = -middle / np.linalg.norm(middle)
    away = to_camera + flats.normals[walls].sum(axis=0) / (walls.sum() + FEWEST_POINTS)
    away -= (away @ up) * up
    return away / max(np.linalg.norm(away), 1e-9)
