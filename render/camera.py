"""The pinhole camera, and the poses that place things before it.

Camera coordinates have x to the right, y down and z forward, and depth is z. Pixel centres lie
at whole coordinates, counted from 0. World and mesh coordinates have z up and the floor at z = 0.
"""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels: the point (x, y, z) is seen at (fx·x/z + cx, fy·y/z + cy)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> np.ndarray:
        """(3, 3), from camera coordinates to (column · depth, row · depth, depth)."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resized(self, width: int, height: int) -> "Camera":
        """The same field of view on another pixel grid."""
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return Camera(width, height, self.fx * sx, self.fy * sy, cx, cy)

    def window(self, rows: slice, columns: slice) -> "Camera":
        """The camera of `image[rows, columns]`. The slices may have steps."""
        v, u = range(self.height)[rows], range(self.width)[columns]
        cx, cy = (self.cx - u.start) / u.step, (self.cy - v.start) / v.step
        return Camera(len(u), len(v), self.fx / u.step, self.fy / v.step, cx, cy)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 3) in camera coordinates to pixels (..., 2), as column and row."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def back_project(self, depth: np.ndarray) -> np.ndarray:
        """A depth image (H, W) to points (H, W, 3) in camera coordinates."""
        x = ((np.arange(self.width) - self.cx) / self.fx).astype(np.float32)
        y = ((np.arange(self.height) - self.cy) / self.fy).astype(np.float32)
        return np.stack([depth * x, depth * y[:, None], depth], axis=-1)


NYU = Camera(640, 480, 518.8579, 519.4696, 324.5824, 252.7362)


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply an affine (4, 4) matrix to points (..., 3)."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def placement(
    yaw: float = 0.0, scale: float = 1.0, position: tuple[float, float, float] = (0, 0, 0)
) -> np.ndarray:
    """Mesh to world, (4, 4): scale, turn by `yaw` radians about z, then move to `position`."""
    c, s = scale * math.cos(yaw), scale * math.sin(yaw)
    x, y, z = position
    return np.array([[c, -s, 0, x], [s, c, 0, y], [0, 0, scale, z], [0, 0, 0, 1]])


def tilted_up(tilt: float, roll: float = 0.0) -> np.ndarray:
    """The up direction (3,) as seen by a camera that looks `tilt` radians down."""
    level = math.cos(tilt)
    return np.array([level * math.sin(roll), -level * math.cos(roll), -math.sin(tilt)])


def world_to_camera(up: np.ndarray, height: float) -> np.ndarray:
    """World to camera, (4, 4), for a camera `height` above the origin that faces along +y.

    `up` is the world's +z as a unit vector in camera coordinates.
    """
    heading = (0, 0, 1) if abs(up[2]) < 0.999 else (0, -1, 0)  # straight down: the image's top
    right = np.cross(heading, up)
    right /= np.linalg.norm(right)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([right, np.cross(up, right), up, -height * up])
    return matrix
