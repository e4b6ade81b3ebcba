"""One depth frame with its camera, from files or from arrays."""

from pathlib import Path

import numpy as np

from dae.data.cameras import read_camera
from dae.data.images import Source, clean_depth, read_depth
from dae.data.scan import Scan
from render.camera import Camera


def read_frame(
    depth_source: Source, camera_spec: Source | None = None, depth_scale: float | str | None = None
) -> tuple[np.ndarray, Camera]:
    """Depth (H, W) in metres, and its camera."""
    camera, scale = read_camera(camera_spec or Path(str(depth_source)).with_name("camera.json"))
    return read_depth(depth_source, depth_scale or scale), camera


def checked_scan(depth: np.ndarray, mask: np.ndarray, camera: Camera) -> Scan:
    """A scan from a user's arrays."""
    return Scan(clean_depth(depth), np.asarray(mask) != 0, camera)
