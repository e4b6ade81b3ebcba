"""The 95 upright views of a model that the published methods train on and search.

The camera's height and tilt span the ranges seen in NYU Depth V2. A view depends on the mesh's
bounding box alone, never on its class.
"""

import itertools

import numpy as np

from render.camera import NYU, Camera, placement, tilted_up, transform, world_to_camera
from render.mesh import Mesh

VIEW_CAMERA = NYU.resized(160, 120)
VIEW_COUNT = 95

CAMERA_HEIGHT = (1.0, 1.35)  # metres
TILT = np.radians([0, 20])
SIZE = (1.2, 2.7)  # the object's diagonal in metres...
TALLEST = (0.8, 1.4)  # ...unless that makes it taller than this
NEAREST = 1.2  # metres to the object's centre
STEP_BACK = (1.0, 1.2)  # the distance, as a multiple of the least at which the object fits


def standard_views(mesh: Mesh) -> np.ndarray:
    """Mesh-to-camera poses (95, 4, 4), scale included, that show all of a unit mesh on the floor.

    Yaw goes once round in even steps. The other settings follow an additive recurrence, which
    covers their ranges evenly and independently of yaw.
    """
    steps = np.arange(VIEW_COUNT)
    shares = (0.5 + steps[:, None] * np.sqrt([2, 3, 7, 11, 13])) % 1
    corners = bounding_corners(mesh)
    poses = np.empty((VIEW_COUNT, 4, 4))
    for step, (height, tilt, size, back, side) in enumerate(shares):
        # A level camera must stand far back to see the floor, so the root makes those views rarer.
        view = world_to_camera(tilted_up(_mix(TILT, tilt**0.5)), _mix(CAMERA_HEIGHT, height))
        scale = min(_mix(SIZE, size), _mix(TALLEST, size) / max(float(mesh.extents[2]), 1e-6))
        pose = view @ placement(2 * np.pi * step / VIEW_COUNT, scale)
        margins = transform(pose, corners) @ frustum(VIEW_CAMERA).T  # (8, 4), inside if >= 0
        right, forward = (frustum(VIEW_CAMERA) @ view[:3, :2]).T  # margin gained per metre
        distance = max((-margins / forward).max(), NEAREST) * _mix(STEP_BACK, back)
        room = (margins + distance * forward).min(axis=0)
        offset = _mix((-room[0] / right[0], -room[1] / right[1]), 0.2 + 0.6 * side)
        pose[:3, 3] += view[:3, :2] @ (offset, distance)
        poses[step] = pose
    return poses


def ground_of(pose: np.ndarray) -> tuple[np.ndarray, float]:
    """The up direction (3,) and the camera's height, given the pose of a mesh on the floor."""
    up = pose[:3, 2] / np.linalg.norm(pose[:3, 2])
    return up, float(-up @ pose[:3, 3])


def bounding_corners(mesh: Mesh) -> np.ndarray:
    """The corners (8, 3) of the bounding box."""
    sides = zip(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0), strict=True)
    return np.array(list(itertools.product(*sides)), np.float64)


def frustum(camera: Camera) -> np.ndarray:
    """Inward normals (4, 3) of the planes through the left, right, top and bottom pixels."""
    return np.array(
        [
            [camera.fx, 0, camera.cx],
            [-camera.fx, 0, camera.width - 1 - camera.cx],
            [0, camera.fy, camera.cy],
            [0, -camera.fy, camera.height - 1 - camera.cy],
        ]
    )


def _mix(ends: tuple[float, float] | np.ndarray, share: float) -> float:
    return float(ends[0] + share * (ends[1] - ends[0]))
