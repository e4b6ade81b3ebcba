"""An object's own points, without what a loose mask catches before and behind it."""

import math
from typing import NamedTuple

import numpy as np

from dae.geometry.bounds import Bounds
from render.camera import Camera

SPILL = 0.008  # radians by which a mask may be off: four pixels of a Kinect's
SAME_DEPTH = 0.01  # as a share of it
MOSTLY_EDGE = 0.7  # if more than this share of the pixels are in doubt, none is
POINTS = 1000  # about this many are kept
STRAYS = 0.1  # the share of depths cut at each end...
SLACK = 0.35  # ...and the share of the object's size that is then given back
TRIM = 0.005  # the share of points that the size leaves out at each end


class Solid(NamedTuple):
    """Points (N, 3) in camera coordinates, and the diagonal in metres of the box around them."""

    points: np.ndarray
    size: float


def solid_of(depth: np.ndarray, mask: np.ndarray, camera: Camera, bounds: Bounds) -> Solid:
    """The solid part of the object under a mask (H, W). It is at least a pixel large."""
    part = np.s_[bounds.top : bounds.bottom, bounds.left : bounds.right]
    places = np.flatnonzero(mask[part] & (depth[part] > 0))
    chosen = places[np.linspace(0, len(places) - 1, min(len(places), POINTS)).astype(int)]
    v, u = np.divmod(chosen, bounds.right - bounds.left)
    pixels = np.column_stack([v + bounds.top, u + bounds.left])
    v, u = pixels[~in_doubt(depth, mask, camera, pixels)].T
    x, y, z = (u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, depth[v, u].astype(float)
    near, far = ends(z, STRAYS)
    slack = SLACK * math.hypot(np.ptp(x) * bounds.distance, np.ptp(y) * bounds.distance, far - near)
    points = np.column_stack([x * z, y * z, z])[(near - slack <= z) & (z <= far + slack)]
    centred = points - points.mean(axis=0)
    low, high = ends(np.linalg.eigh(centred.T @ centred)[1].T @ centred.T, TRIM)
    return Solid(points, max(float(np.linalg.norm(high - low)), bounds.distance / camera.fx))


def in_doubt(depth: np.ndarray, mask: np.ndarray, camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """Which of a mask's pixels (N, 2) may show something else, as their surface goes on outside."""
    (v, u), reach = pixels.T, max(round(SPILL * camera.fx), 1)
    z, doubt = depth[v, u], np.zeros(len(pixels), bool)
    for offset in {-reach, -reach // 2, (reach + 1) // 2, reach}:
        rows, columns = (
            np.clip(v + offset, 0, len(mask) - 1),
            np.clip(u + offset, 0, len(mask.T) - 1),
        )
        for places in rows * camera.width + u, v * camera.width + columns:
            doubt |= ~mask.take(places) & (np.abs(depth.take(places) - z) < SAME_DEPTH * z)
    return doubt & (doubt.mean() <= MOSTLY_EDGE)


def ends(values: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest along the last axis, once that share is cut at each end."""
    ordered, cut = np.sort(values), int(share * values.shape[-1])
    return ordered[..., cut], ordered[..., -1 - cut]
