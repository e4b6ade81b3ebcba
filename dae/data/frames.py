"""One depth frame with its camera, from files or from arrays.

What cannot be right is an error. What is assumed, or merely unusual, is a warning.
"""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dae.data.formats.cameras import CameraSpec, fit_camera, is_centred, read_camera
from dae.data.formats.depth import (
    DepthScale,
    NoReadings,
    camera_unit,
    check_is_depth,
    clean_depth,
    in_metres,
    median_reading,
    parse_scale,
)
from dae.data.formats.masks import clean_mask
from dae.data.formats.pixels import SATURATED, Source, read_pixels, source_name
from dae.data.scan import Scan
from dae.support.errors import InputError, warn
from render.camera import Camera

# Medians outside this range are possible, but so is a mix-up of millimetres and TUM's units.
USUAL_METRES = (0.8, 6.0)
SAMPLED_FRAMES = 5  # of a series, to settle its unit
CLOSE_UP_SCALES = "tum", 5000  # of the units that put a frame nearer, only these are often wrong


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
    spec = _find_camera(depth_source) if camera_spec is None else camera_spec
    return _frame(stored, spec, depth_scale, name)


def checked_scan(
    depth: np.ndarray,
    mask: np.ndarray,
    camera: CameraSpec,
    depth_scale: DepthScale | None = None,
    up: ArrayLike | None = None,
    height: float | None = None,
) -> Scan:
    """A scan from arrays, checked as files are. `camera` may also be a file or a preset's name."""
    depth = np.asanyarray(depth)
    check_is_depth(depth, "depth")
    depth, camera = _frame(depth, camera, depth_scale, "depth")
    direction = None if up is None else np.asarray(up)
    scan = Scan(depth, clean_mask(mask, depth.shape), camera, direction, height)
    if not scan.depth[scan.mask].any():
        raise ValueError("the depth image has no readings inside the mask")
    return scan


def _frame(
    stored: np.ndarray, spec: CameraSpec, depth_scale: DepthScale | None, name: str
) -> tuple[np.ndarray, Camera]:
    given, camera_scale = read_camera(spec, stored.shape)
    camera = fit_camera(given, stored.shape, name)
    scale = camera_unit(stored, camera_scale) if depth_scale is None else depth_scale
    depth = clean_depth(stored, scale, name)
    if scale is None and camera_scale is not None:
        warn(f"{name}: holds floats, which are read as metres", "depth_scale")
    nearest = USUAL_METRES[0] if scale and parse_scale(scale) in CLOSE_UP_SCALES else 0
    if not nearest <= (median := median_reading(depth)) <= USUAL_METRES[1]:
        warn(f"{name}: the median depth of {median:.2f} m is unusual", "depth_scale")
    if camera != given:
        warn(
            f"{name}: the intrinsics are for {given.width}x{given.height} and were scaled to "
            f"{camera.width}x{camera.height}, which is wrong for a crop",
            "intrinsics",
        )
    if not is_centred(camera):
        warn(f"{name}: the principal point is far from the centre", "intrinsics")
    return depth, camera


def series_reader(
    files: Sequence[Path], spec: CameraSpec, depth_scale: DepthScale | None = None
) -> Callable[[Path], tuple[np.ndarray, Camera]]:
    """A function like `read_frame` for the frames of one camera, which any thread may call.

    The unit is settled here, and all warnings are given, on a typical frame. A frame with no
    readings gives zeros.
    """
    stored, name = _typical(files)
    _frame(stored, spec, depth_scale, name)
    camera, scale = read_camera(spec, stored.shape)
    scale = (camera_unit(stored, scale) or 1) if depth_scale is None else depth_scale

    def read(file: Path) -> tuple[np.ndarray, Camera]:
        stored = read_pixels(file).values
        check_is_depth(stored, str(file))
        return in_metres(stored, scale, str(file)), fit_camera(camera, stored.shape, str(file))

    return read


def _typical(files: Sequence[Path]) -> tuple[np.ndarray, str]:
    """Of a few frames that have readings, the one of middling depth, and its name."""
    step, found = -(-len(files) // SAMPLED_FRAMES), []
    for start in range(step):
        for file in files[start::step]:
            stored = read_pixels(file).values
            check_is_depth(stored, str(file))
            if median := median_reading(np.where(stored == SATURATED, 0, stored)):
                found.append((median, stored, str(file)))
        if found:
            return sorted(found, key=lambda frame: frame[0])[len(found) // 2][1:]
    raise NoReadings(f"{files[0].parent}: no frame has a depth reading")


def camera_places(depth_file: Path) -> list[Path]:
    """Where a depth image's own camera.json may be: beside it, or in its scan folder."""
    folder = depth_file.absolute().parent
    folders = (folder, folder.parent) if folder.name == "depth" else (folder,)
    return [place / "camera.json" for place in folders]


def _find_camera(depth_source: Source) -> Path:
    if isinstance(depth_source, str | PathLike):
        for path in filter(Path.is_file, camera_places(Path(depth_source))):
            return path
    raise InputError(f"{source_name(depth_source)}: its intrinsics are not known", "camera")
