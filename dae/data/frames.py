"""One depth frame with its camera, from files or from arrays.

What cannot be right is an error. What is assumed, or merely unusual, is said aloud.
"""

from os import PathLike
from pathlib import Path

import numpy as np

from dae.data.formats.cameras import CAMERA_HELP, CameraSpec, fit_camera, is_centred, read_camera
from dae.data.formats.depth import (
    SCALE_HELP,
    DepthScale,
    check_is_depth,
    clean_depth,
    clean_mask,
    is_plausible,
    median_reading,
    units_per_metre,
)
from dae.data.formats.pixels import Source, read_pixels, source_name
from dae.data.scan import Scan
from dae.support.progress import say
from render.camera import Camera

# Medians outside this range are possible, but so is a mix-up of millimetres and TUM's units.
USUAL_METRES = (0.8, 6.0)


def read_frame(
    depth_source: Source,
    camera_spec: CameraSpec | None = None,
    depth_scale: DepthScale | None = None,
) -> tuple[np.ndarray, Camera]:
    """Depth (H, W) in metres, and its camera.

    The camera defaults to the camera.json beside the file or in its scan folder, and the scale
    to the camera's.
    """
    name, stored = source_name(depth_source), read_pixels(depth_source).values
    check_is_depth(stored, name)
    return _frame(stored, camera_spec or _find_camera(depth_source), depth_scale, name)


def checked_scan(
    depth: np.ndarray,
    mask: np.ndarray,
    camera: CameraSpec,
    depth_scale: DepthScale | None = None,
) -> Scan:
    """A scan from arrays, checked as files are. `camera` may also be a file or a preset's name."""
    depth = np.asanyarray(depth)
    check_is_depth(depth, "depth")
    depth, camera = _frame(depth, camera, depth_scale, "depth")
    mask = clean_mask(mask, depth.shape)
    if not depth[mask].any():
        raise ValueError("the depth image has no readings inside the mask")
    return Scan(depth, mask, camera)


def camera_unit(stored: np.ndarray, camera_scale: DepthScale | None) -> DepthScale | None:
    """The camera's scale, or None for floats that are plausible in metres and not at that scale."""
    if camera_scale is None or stored.dtype.kind != "f":
        return camera_scale
    median = median_reading(stored)
    is_metres = is_plausible(median) and not is_plausible(median / units_per_metre(camera_scale))
    return None if is_metres else camera_scale


def _frame(
    stored: np.ndarray, spec: CameraSpec, depth_scale: DepthScale | None, name: str
) -> tuple[np.ndarray, Camera]:
    given, camera_scale = read_camera(spec, stored.shape)
    camera = fit_camera(given, stored.shape, name)
    scale = camera_unit(stored, camera_scale) if depth_scale is None else depth_scale
    depth = clean_depth(stored, scale, name)
    if scale is None and camera_scale is not None:
        say(f"{name}: holds floats, which are read as metres; --depth-scale overrides that")
    if not USUAL_METRES[0] <= (median := median_reading(depth)) <= USUAL_METRES[1]:
        say(f"{name}: warning: the median depth of {median:.2f} m is unusual. {SCALE_HELP}")
    if camera != given:
        say(
            f"{name}: the intrinsics are for {given.width}x{given.height} and were scaled to "
            f"{camera.width}x{camera.height}; if the image is a crop, give its own with --camera"
        )
    if not is_centred(camera):
        say(f"{name}: warning: the principal point is far from the centre; check --camera")
    return depth, camera


def _find_camera(depth_source: Source) -> Path:
    if isinstance(depth_source, str | PathLike):
        folder = Path(depth_source).absolute().parent
        for place in (folder, folder.parent) if folder.name == "depth" else (folder,):
            if (place / "camera.json").is_file():
                return place / "camera.json"
    raise ValueError(f"{source_name(depth_source)}: its intrinsics are not known. {CAMERA_HELP}")
