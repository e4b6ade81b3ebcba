"""Depth frames with their cameras, from files or from arrays.

What cannot be right is an error. What is assumed is a warning.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dae.data.formats.cameras import CameraSpec, fit_camera, is_mirrored, preset_of, read_camera
from dae.data.formats.depth import (
    DepthScale,
    NoReadings,
    in_metres,
    read_stored,
    sampled_readings,
    settle_scale,
    stored_depth,
    units_per_metre,
)
from dae.data.formats.lookalikes import check_is_distance
from dae.data.formats.masks import clean_mask
from dae.data.formats.pixels import IMAGE_SUFFIXES, Source, source_name
from dae.data.scan import Scan
from dae.support.errors import InputError, warn
from render.camera import Camera
from render.sources import is_ignored

SAMPLED_FRAMES = 5  # of a series, to settle its unit
STRAY = 0.05  # the share of readings that may lie beyond a sensor's reach


class Sensor(NamedTuple):
    """How to read the frames of one camera. It warns of nothing, and serves any thread."""

    camera: Camera
    scale: DepthScale
    is_mirrored: bool

    def frame(self, stored: np.ndarray, name: str) -> tuple[np.ndarray, Camera]:
        """Depth (H, W) in metres, which may be all zeros, and its camera."""
        camera = fit_camera(self.camera, stored.shape, name)
        if self.is_mirrored:
            stored, camera = stored[:, ::-1], replace(camera, cx=camera.width - 1 - camera.cx)
        return in_metres(stored, self.scale), camera

    def read(self, file: Path) -> tuple[np.ndarray, Camera]:
        """The `frame` of a file."""
        return self.frame(read_stored(file), str(file))


def read_frame(
    depth_source: Source,
    camera_spec: CameraSpec | None = None,
    depth_scale: DepthScale | None = None,
) -> tuple[np.ndarray, Camera]:
    """Depth (H, W) in metres, and its camera. A mirrored camera's image comes back flipped.

    The camera defaults to the camera.json beside the file or in its scan folder, and the scale
    to the camera's.
    """
    name, stored = source_name(depth_source), read_stored(depth_source)
    spec = _find_camera(depth_source) if camera_spec is None else camera_spec
    return _sensor(stored, spec, depth_scale, name).frame(stored, name)


def checked_scan(
    depth: np.ndarray,
    mask: np.ndarray,
    camera: CameraSpec,
    depth_scale: DepthScale | None = None,
    up: ArrayLike | None = None,
    height: float | None = None,
) -> Scan:
    """A scan from arrays, checked as files are.

    `camera` may be a `Camera`, a 3x3 matrix, a dict, a file or a preset's name.
    """
    stored = stored_depth(np.asanyarray(depth), "depth")
    sensor = _sensor(stored, camera, depth_scale, "depth")
    depth, camera = sensor.frame(stored, "depth")
    mask = clean_mask(mask, depth.shape)
    direction = None if up is None else np.asarray(up)
    scan = Scan(depth, mask[:, ::-1] if sensor.is_mirrored else mask, camera, direction, height)
    if not scan.depth[scan.mask].any():
        raise ValueError("the depth image has no readings inside the mask")
    return scan


def series_sensor(
    files: Sequence[Path], spec: CameraSpec | None, depth_scale: DepthScale | None = None
) -> Sensor:
    """The one way to read all `files`, settled on the middling one of a few that have readings."""
    step, found = -(-len(files) // SAMPLED_FRAMES), []
    spec, faults = _find_camera(files[0]) if spec is None else spec, []
    for start in range(step):
        for file in files[start::step]:
            try:
                if len(readings := sampled_readings(stored := read_stored(file))):
                    found.append((np.median(readings), stored, str(file)))
            except ValueError as fault:  # whoever reads that frame will hear of it
                faults.append(fault)
        if found:
            _, stored, name = sorted(found, key=lambda frame: frame[0])[len(found) // 2]
            return _sensor(stored, spec, depth_scale, name)
    raise faults[0] if faults else NoReadings(f"{files[0].parent}: no frame has a depth reading")


def depth_files(folder: Path) -> list[Path]:
    """The depth images in a folder, or in its folder `depth`, by name.

    Where only some have "depth" in their names, the others are taken for masks and photos.
    """
    folder = folder / "depth" if (folder / "depth").is_dir() else folder
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    files = [path for path in files if not is_ignored(path.name)]
    if not (files := [path for path in files if "depth" in path.stem.lower()] or files):
        raise ValueError(f"{folder}: holds no depth image")
    for one, other in pairwise(sorted(files, key=lambda path: path.stem)):
        if one.stem == other.stem:
            raise ValueError(f"{other}: names the same frame as {one.name}")
    return files


def _sensor(stored: np.ndarray, spec: CameraSpec, given: DepthScale | None, name: str) -> Sensor:
    """Judge one frame, and say what is assumed."""
    check_is_distance(stored, name, given is not None)
    camera, camera_scale = read_camera(spec, stored.shape, name)
    fitted = fit_camera(camera, stored.shape, name)
    scale = settle_scale(stored, given, camera_scale, name)
    if given is None and (preset := preset_of(spec)) and scale == preset.depth_scale:
        near, far = np.quantile(sampled_readings(stored), (STRAY, 1 - STRAY)) / units_per_metre(
            scale
        )
        if near < preset.reach[0] or far > preset.reach[1]:
            warn(
                f"{name}: in this camera's usual unit its readings are {near:.2f} to {far:.2f} m, "
                "which is out of its reach",
                "depth_scale",
            )
    if fitted != camera:
        warn(
            f"{name}: the intrinsics are for {camera.width}x{camera.height} and were scaled to "
            f"{fitted.width}x{fitted.height}, which is wrong for a crop",
            "intrinsics",
        )
    if is_mirrored(spec):
        warn(
            f"{name}: was flipped left to right, since this camera mirrors its images; for one "
            "that its driver has flipped, the camera is kinect2-unmirrored"
        )
    return Sensor(camera, scale, is_mirrored(spec))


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
