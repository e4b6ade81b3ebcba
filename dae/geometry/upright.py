"""Which way is up in a whole room, and where its floor is. Lengths are in metres."""

import numpy as np
from scipy.spatial.transform import Rotation

from dae.geometry.ground import PARALLEL, SLAB, USUAL_TILT, estimate_up
from dae.geometry.solid import ends
from render.camera import tilted_up

SAMPLE = 20_000  # points that decide
STRAYS = 0.005  # the share of points at each end that may lie anywhere
SHELL = 0.2  # from the room's bounds: points further in are furniture, or inner walls
FURNITURE = 1.0  # most furniture lies below this height
CELL = 0.25  # of the grid on which a floor's cover is measured
USUAL_UPS = {(0, 0, 1): 1.3, (0, 1, 0): 1.2}  # odds for the axes that files mostly have as up
FAR_OFF = 100.0  # a room further than this from its world's origin is moved there
LEAST_FLOOR = 0.15  # of the fullest level layer: how full the floor's must be


def turn_onto(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The smallest rotation (3, 3) that takes one direction to another."""
    return Rotation.align_vectors(target, source)[0].as_matrix()


def refined_up(normals: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The direction near `rough` that most normals (N, 3) are parallel or perpendicular to."""
    usual = tilted_up(USUAL_TILT)
    turn, some = turn_onto(rough, usual), normals[:: len(normals) // SAMPLE + 1]
    return estimate_up((some @ turn.T).astype(np.float32), usual[None].astype(np.float32)) @ turn


def find_up(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Up (3,) in a room's cloud. Of its six sides, the floor is the one that carries furniture."""
    points, normals = (array[:: len(points) // SAMPLE + 1] for array in (points, normals))
    first = _fullest(normals)
    across = normals[np.abs(normals @ first) < 1 - PARALLEL**2]
    second = _fullest(across) if len(across) else turn_onto(np.eye(3)[2], first)[:, 0]
    second = second - (second @ first) * first
    second /= np.linalg.norm(second)
    axes = np.array([first, second, np.cross(first, second)])
    along = axes @ points.T
    low, high = (end[:, None] for end in ends(along, STRAYS))
    inner = ((along > low + SHELL) & (along < high - SHELL)).all(axis=0)

    def floorness(side: tuple[int, int]) -> float:
        axis, sign = side
        heights = along[axis] - low[axis] if sign > 0 else high[axis] - along[axis]
        cells = np.array([1, 1j]) @ (np.delete(along, axis, axis=0) // CELL)
        level = (np.abs(normals @ axes[axis]) > PARALLEL) & (heights < FURNITURE)
        cover = len(np.unique(cells[level])) / len(np.unique(cells))
        carried = (np.count_nonzero(heights[inner] < FURNITURE) + 1) / (inner.sum() + 2)
        odds = [o for up, o in USUAL_UPS.items() if sign * axes[axis] @ up > PARALLEL]
        return (cover + 0.1) * carried * max(odds, default=1)

    axis, sign = max(((axis, sign) for axis in range(3) for sign in (1, -1)), key=floorness)
    return refined_up(normals, sign * axes[axis])


def to_room(points: np.ndarray, normals: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The motion (4, 4) that turns `up` onto z and puts the floor at z = 0.

    The floor is the lowest well-filled level layer, or else the lowest points.
    """
    matrix, middle = np.eye(4), np.median(points, axis=0)
    matrix[:3, :3] = turn_onto(up, np.eye(3)[2])
    if np.linalg.norm(middle) > FAR_OFF:
        matrix[:3, 3] = -matrix[:3, :3] @ middle
    heights = points @ up
    lowest, level = ends(heights, STRAYS)[0], np.sort(heights[np.abs(normals @ up) > PARALLEL])
    level = level[level < lowest + FURNITURE]
    fills = np.searchsorted(level, level + 2 * SLAB) - np.arange(len(level))
    matrix[2, 3] = -lowest
    if len(level):
        start = level[np.argmax(fills >= LEAST_FLOOR * fills.max())]
        floor = np.median(level[(level >= start) & (level <= start + 4 * SLAB)])
        matrix[2, 3] = (
            -floor if floor < lowest + SHELL or fills.max() > len(points) / 10 else -lowest
        )
    return matrix


def _fullest(normals: np.ndarray) -> np.ndarray:
    """The direction that most normals are parallel to, whatever their sign."""
    tried = normals[:: len(normals) // 200 + 1]
    best = tried[(np.abs(tried @ normals.T) > PARALLEL).sum(axis=1).argmax()]
    near = normals[np.abs(normals @ best) > PARALLEL].astype(float)
    return np.linalg.eigh(near.T @ near)[1][:, -1]
