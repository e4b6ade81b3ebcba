"""The 95 upright views of a model that the published methods train on and search.

The camera's height and tilt span the ranges seen in NYU Depth V2. A view depends on the mesh's
bounding box alone, never on its class.
"""

import itertools
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from render.camera import NYU, Camera, placement, tilted_up, world_to_camera
from render.mesh import Mesh

VIEW_CAMERA = NYU.resized(160, 120)
VIEW_COUNT = 95

CAMERA_HEIGHT = (1.0, 1.35)  # metres
TILT = np.radians([0, 20])
SIZE = (1.2, 2.7)  # the object's diagonal in metres...
TALLEST = (0.8, 1.4)  # ...unless that makes it taller than this
NEAREST = 1.2  # metres to the object's centre
STEP_BACK = (1.0, 1.2)  # the distance, as a multiple of the least at which the object fits
SIDEWAYS = (0.2, 0.8)  # its place in the room that the frame leaves, from left to right


def standard_views(mesh: Mesh) -> np.ndarray:
    """Mesh-to-camera poses (95, 4, 4), with scale, that show all of a unit mesh on the floor."""
    turned, (size, back, side) = _cameras()
    tallest = _mix(TALLEST, size) / max(float(mesh.extents[2]), 1e-6)
    poses = turned.copy()
    poses[:, :3, :3] *= np.minimum(_mix(SIZE, size), tallest)[:, None, None]

    # The object now stands below the camera. Push it forward until each corner of its box is
    # inside each plane of the frustum, then sideways within the room that is left.
    planes = _frustum(VIEW_CAMERA)
    margins = (planes @ poses[:, :3] @ _corners(mesh).T).min(axis=2)  # (95, 4)
    right, forward = np.array([1.0, 0, 0]), np.cross(turned[:, :3, 2], (1, 0, 0))
    gains = forward @ planes.T  # in each margin, for a metre forward
    distance = np.maximum((-margins / gains).max(axis=1), NEAREST) * _mix(STEP_BACK, back)
    room = (margins + distance[:, None] * gains)[:, :2] / VIEW_CAMERA.fx
    offset = _mix((-room[:, 0], room[:, 1]), _mix(SIDEWAYS, side))
    poses[:, :3, 3] += distance[:, None] * forward + offset[:, None] * right
    return poses


def ground_of(pose: np.ndarray) -> tuple[np.ndarray, float]:
    """The up direction (3,) and the camera's height, given the pose of a mesh on the floor."""
    up = pose[:3, 2] / np.linalg.norm(pose[:3, 2])
    return up, float(-up @ pose[:3, 3])


@cache
def _cameras() -> tuple[np.ndarray, np.ndarray]:
    """Poses (95, 4, 4) that hold yaw, tilt and height, and shares (3, 95) for the other settings.

    Yaw goes once round in even steps. The rest follows an additive recurrence, which covers each
    range evenly and independently of the others.
    """
    steps = np.arange(VIEW_COUNT)
    shares = (0.5 + np.sqrt([[2], [3], [7], [11], [13]]) * steps) % 1
    # A level camera must stand far back to see the floor, so the root makes those views rarer.
    heights, tilts = _mix(CAMERA_HEIGHT, shares[0]), _mix(TILT, np.sqrt(shares[1]))
    poses = [
        world_to_camera(tilted_up(tilt), height) @ placement(2 * np.pi * step / VIEW_COUNT)
        for step, height, tilt in zip(steps, heights, tilts, strict=True)
    ]
    return np.array(poses), shares[2:]


def _corners(mesh: Mesh) -> np.ndarray:
    """The homogeneous corners (8, 4) of the bounding box."""
    sides = [(axis.min(), axis.max()) for axis in mesh.vertices.T]
    return np.array(list(itertools.product(*sides, [1])), np.float64)


def _frustum(camera: Camera) -> np.ndarray:
    """Inward normals (4, 3) of the planes through the left, right, top and bottom pixels."""
    return np.array(
        [
            [camera.fx, 0, camera.cx],
            [-camera.fx, 0, camera.width - 1 - camera.cx],
            [0, camera.fy, camera.cy],
            [0, -camera.fy, camera.height - 1 - camera.cy],
        ]
    )


def _mix(ends: ArrayLike, share: np.ndarray) -> np.ndarray:
    low, high = np.asarray(ends)
    return low + share * (high - low)
