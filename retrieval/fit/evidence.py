"""What a depth frame says about one object: where its surface is, and where space is empty."""

from typing import NamedTuple

import numpy as np

from retrieval.fit.field import point_field
from retrieval.fit.vectors import inlined

FIELD_MARGIN = 0.1  # metres
STRAYS, SLACK = 0.1, 0.15  # the share of ranges cut at each end, and the metres given back
OUTLINE_POINTS = 1000


class Evidence(NamedTuple):
    """A window of the frame, and the object's points in the world."""

    depth: np.ndarray  # (H, W) float32 metres, 0 where there is no reading
    mask: np.ndarray  # (H, W) bool
    projection: np.ndarray  # (3, 4): a world point to (column · depth, row · depth, depth)
    inverse: np.ndarray  # (3, 4): the way back
    pixels: np.ndarray  # (N, 2): the mask's rows and columns; every prefix is spread over it
    points: np.ndarray  # (N, 3), at those pixels
    normals: np.ndarray  # (N, 3), facing the camera
    cells: np.ndarray  # the points' distance field
    box: np.ndarray
    noise: np.ndarray  # (3,): readings of one surface differ by up to this polynomial of depth


def evidence_of(
    depth: np.ndarray,
    projection: np.ndarray,
    pixels: np.ndarray,
    normals: np.ndarray,
    noise: tuple[float, float, float],
) -> Evidence:
    """The evidence with these fields. The others follow from them."""
    (v, u), mask = pixels.T, np.zeros(depth.shape, bool)
    mask[v, u] = True
    z = depth[v, u].astype(np.float64)
    inverse = np.linalg.inv(np.vstack([projection, (0, 0, 0, 1)]))[:3]
    points = np.column_stack([u * z, v * z, z]) @ inverse[:, :3].T + inverse[:, 3]
    field = point_field(points, FIELD_MARGIN)
    return Evidence(
        depth, mask, projection, inverse, pixels, points, normals, *field, np.array(noise)
    )


@inlined
def noise_at(noise: np.ndarray, z: float) -> float:
    """An evidence's `noise` at the depth z."""
    return noise[0] + (noise[1] + noise[2] * z) * z


def solid_points(points: np.ndarray) -> np.ndarray:
    """A sample of points (N, 3), without what a loose mask catches before and behind the object."""
    ranges = np.hypot(points[:, 0], points[:, 1])  # the camera is above the origin
    near, far = np.quantile(ranges, [STRAYS, 1 - STRAYS])
    return points[(near - SLACK < ranges) & (ranges < far + SLACK)][:OUTLINE_POINTS]


def outlines(points: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """The boxes (T, 7) around points (N, 3), turned to each of the yaws (T,).

    Each row holds the yaw, then the low and high ends along the turned x, the turned y, and z.
    """
    x, y, z = points.T
    cos, sin = np.cos(yaws)[:, None], np.sin(yaws)[:, None]
    along = np.quantile(cos * x + sin * y, [0.01, 0.99], axis=1).T
    across = np.quantile(cos * y - sin * x, [0.01, 0.99], axis=1).T
    heights = np.tile(np.quantile(z, [0.003, 0.995]), (len(yaws), 1))
    return np.ascontiguousarray(np.column_stack([yaws, along, across, heights]))
