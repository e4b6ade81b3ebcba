"""What a depth frame says about one object: where its surface is, and where space is empty."""

from typing import NamedTuple

import numpy as np

from retrieval.fit.field import point_field
from retrieval.fit.vectors import inlined

NO_SUPPORT = -1e6  # the height of a support that is out of any model's reach


class Setting(NamedTuple):
    """The lengths by which a fit judges, in metres, and what surrounds the object."""

    size: float  # the diagonal of what is seen of it
    cap: float  # a larger residual counts as this large, so clutter cannot outweigh the rest
    noise: float  # a typical residual of the true model
    support: float  # the height of what it stands on
    open_x: float  # a level vector that leads away from the walls behind it
    open_y: float


class Evidence(NamedTuple):
    """A window of the frame, and the object's points in the world."""

    depth: np.ndarray  # (H, W) float32 metres, 0 where there is no reading
    mask: np.ndarray  # (H, W) bool
    projection: np.ndarray  # (3, 3): a world point to (column · depth, row · depth, depth)
    inverse: np.ndarray  # (3, 3): the way back
    pixels: np.ndarray  # (N, 2): the mask's rows and columns; every prefix is spread over it
    sure: int  # how many of them come before those that may show the background
    points: np.ndarray  # (N, 3), at those pixels
    normals: np.ndarray  # (N, 3), facing the camera
    cells: np.ndarray  # the points' distance field
    box: np.ndarray
    tolerance: np.ndarray  # (3,): readings of one surface differ by up to this polynomial of depth
    setting: Setting


def evidence_of(
    depth: np.ndarray,
    projection: np.ndarray,
    pixels: np.ndarray,
    sure: int,
    normals: np.ndarray,
    tolerance: tuple[float, float, float],
    setting: Setting,
) -> Evidence:
    """The evidence with these fields. The others follow from them."""
    (v, u), mask = pixels.T, np.zeros(depth.shape, bool)
    mask[v, u] = True
    z = depth[v, u].astype(np.float64)
    inverse = np.linalg.inv(projection)
    points = np.column_stack([u * z, v * z, z]) @ inverse.T
    field = point_field(points[:sure], setting.cap)
    seen = depth, mask, projection, inverse, pixels, sure, points, normals
    return Evidence(*seen, *field, np.array(tolerance), setting)


@inlined
def tolerance_at(tolerance: np.ndarray, z: float) -> float:
    """An evidence's `tolerance` at the depth z."""
    return tolerance[0] + (tolerance[1] + tolerance[2] * z) * z
