"""Camera intrinsics from files and presets, and whether they suit an image."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from dae.data.formats.depth import DepthScale, parse_scale
from dae.data.formats.pixels import Source, read_bytes, source_name
from dae.support.errors import InputError
from render.camera import NYU, Camera

CameraSpec = Source | Camera | Mapping[str, Any] | np.ndarray | Sequence[Sequence[float]]

# Typical units. A camera's own calibration differs by a percent or two.
PRESETS: dict[str, tuple[Camera, DepthScale]] = {
    "nyu": (NYU, 1000.0),
    "tum": (Camera(640, 480, 525.0, 525.0, 319.5, 239.5), 5000.0),
    "kinect2": (Camera(512, 424, 365.456, 365.456, 254.878, 205.395), 1000.0),
    "realsense": (Camera(848, 480, 424.2, 424.2, 423.5, 239.5), 1000.0),  # a D435's depth stream
}
REALSENSE_VGA = Camera(640, 480, 384.2, 384.2, 319.5, 239.5)  # its 4:3 mode crops the sides
ALIASES = {"kinectv2": "kinect2", "nyuv2": "nyu", "d435": "realsense"}

MAX_CAMERA_BYTES = 1 << 20
MATRIX_KEYS = ("intrinsic_matrix", "camera_matrix", "k")
FIELD_OF_VIEW = (20, 140)  # degrees, across the longer side
OFF_CENTRE = 0.15  # of the image; no uncropped camera has its principal point farther out


def read_camera(
    spec: CameraSpec, shape: tuple[int, ...] | None = None
) -> tuple[Camera, DepthScale | None]:
    """The intrinsics of a file or preset, and the depth scale if they come with one.

    A file that gives no image size takes that of `shape`, the depth image's (H, W).
    """
    if isinstance(spec, Camera):
        _check_numbers(spec, "the camera")
        return spec, None
    in_memory = isinstance(spec, Mapping | np.ndarray | list | tuple)
    name = "the camera" if in_memory else source_name(spec)  # type: ignore[arg-type]
    if isinstance(spec, str):
        key = re.sub(r"[\s_-]", "", spec.lower())
        key = ALIASES.get(key, key)
        if key in PRESETS:
            camera, preset_scale = PRESETS[key]
            is_vga = key == "realsense" and shape is not None and _same_aspect(REALSENSE_VGA, shape)
            return REALSENSE_VGA if is_vga else camera, preset_scale
        if not Path(spec).exists():
            raise InputError(f"{name}: is neither a file nor a preset", "camera")
    if in_memory:
        text = json.dumps(spec, default=lambda value: np.asarray(value).tolist())
    else:
        text = read_bytes(spec, MAX_CAMERA_BYTES).decode("utf-8-sig", "replace")  # type: ignore[arg-type]
    try:
        fields = _parse(text)
        camera = Camera(*_size(fields), *_lens(fields))
        scale = None if fields.get("depth_scale") is None else parse_scale(fields["depth_scale"])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: {error}", getattr(error, "about", "camera")) from error
    if not camera.width and not camera.height:
        camera = _with_size(camera, shape, name)
    _check_numbers(camera, name)
    _check_plausible(camera, name)
    return camera, scale


def fit_camera(camera: Camera, shape: tuple[int, ...], name: str) -> Camera:
    """The camera of the image `name`, of `shape`, which may be a resized copy of the sensor's."""
    height, width = shape
    if (camera.height, camera.width) == (height, width):
        return camera
    if not _same_aspect(camera, shape):
        raise InputError(
            f"{name}: its size is {width}x{height}, and the camera's is "
            f"{camera.width}x{camera.height}",
            "intrinsics",
        )
    return camera.resized(width, height)


def is_centred(camera: Camera) -> bool:
    """Whether the principal point lies where an uncropped image has it."""
    offsets = (camera.cx + 0.5) / camera.width - 0.5, (camera.cy + 0.5) / camera.height - 0.5
    return all(abs(offset) <= OFF_CENTRE for offset in offsets)


def _same_aspect(camera: Camera, shape: tuple[int, ...]) -> bool:
    return math.isclose(camera.width * shape[0], camera.height * shape[1], rel_tol=0.01)


def _with_size(camera: Camera, shape: tuple[int, ...] | None, name: str) -> Camera:
    """A bare matrix has no size. Only its principal point can show that it is another image's."""
    if shape is None:
        raise ValueError(f"{name}: gives no width and height")
    camera = replace(camera, width=shape[1], height=shape[0])
    if not is_centred(camera):
        raise InputError(
            f"{name}: its principal point ({camera.cx:g}, {camera.cy:g}) is implausible for an "
            f"image of {camera.width}x{camera.height}; if it is meant for another size, the "
            "file must give that width and height",
            "camera",
        )
    return camera


def _check_numbers(camera: Camera, name: str) -> None:
    numbers = astuple(camera)
    if not all(map(math.isfinite, numbers)) or min(numbers[:4]) <= 0:
        raise InputError(f"{name}: width, height, fx and fy must be positive", "camera")
    if _field_of_view(camera) > FIELD_OF_VIEW[1] or not 0.5 <= camera.fx / camera.fy <= 2:
        raise _implausible(camera, name)


def _check_plausible(camera: Camera, name: str) -> None:
    inside = 0 < camera.cx < camera.width and 0 < camera.cy < camera.height
    if _field_of_view(camera) < FIELD_OF_VIEW[0] or not inside:
        raise _implausible(camera, name)


def _field_of_view(camera: Camera) -> float:
    return math.degrees(2 * math.atan(max(camera.width / camera.fx, camera.height / camera.fy) / 2))


def _implausible(camera: Camera, name: str) -> ValueError:
    return InputError(
        f"{name}: fx {camera.fx:g}, fy {camera.fy:g}, cx {camera.cx:g} and cy {camera.cy:g} are "
        f"implausible for {camera.width}x{camera.height} (a view of {_field_of_view(camera):.0f} "
        "degrees); they must be in pixels of that size",
        "camera",
    )


def _parse(text: str) -> dict[str, Any]:
    """The fields of a JSON or YAML file by lower-case name. A bare matrix is the field `k`."""
    bare = re.sub(r"(?m)^%YAML.*|#.*", "", text)  # OpenCV's first line is no valid YAML
    if ":" not in bare:
        return {"k": re.findall(r"[^\s,;\[\]]+", bare)}
    if text.lstrip().startswith(("{", "[")):
        try:
            fields = json.loads(text)
        except json.JSONDecodeError as error:
            raise ValueError(f"is not valid JSON ({error})") from error
    else:
        import yaml

        try:  # this loader builds only strings, lists and dictionaries, whatever the tags say
            fields = next(yaml.load_all(bare, yaml.BaseLoader), None)
        except yaml.YAMLError as error:
            raise ValueError(f"is not valid YAML ({' '.join(str(error).split())})") from error
    if isinstance(fields, dict):
        fields = fields.get("intrinsic", fields)  # where Open3D stores a pose beside them
    if not isinstance(fields, dict):
        raise ValueError("holds no intrinsics")
    return {str(key).strip().lower(): value for key, value in fields.items()}


def _size(fields: dict[str, Any]) -> tuple[int, int]:
    """Width and height, or 0 where they are missing."""
    width, height = (
        _number(fields.get(side, fields.get(f"image_{side}", 0)), side)
        for side in ("width", "height")
    )
    if not (width.is_integer() and height.is_integer()):
        raise ValueError("its width and height must be whole numbers")
    return int(width), int(height)


def _lens(fields: dict[str, Any]) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy."""
    for key in MATRIX_KEYS:
        if key in fields and "fx" not in fields:
            matrix = _matrix(fields[key])
            return matrix[0][0], matrix[1][1], matrix[0][2], matrix[1][2]
    fields = {"cx": fields.get("ppx"), "cy": fields.get("ppy")} | fields  # RealSense's names
    fx, fy, cx, cy = (_number(fields.get(key), key) for key in ("fx", "fy", "cx", "cy"))
    return fx, fy, cx, cy


def _matrix(entries: Any) -> list[list[float]]:
    """[[fx, 0, cx], [0, fy, cy], [0, 0, 1]] from its entries by row, or by column as in Open3D."""
    if isinstance(entries, dict):
        entries = entries.get("data")
    if isinstance(entries, list) and len(entries) <= 4:
        entries = [entry for row in entries if isinstance(row, list) for entry in row]
    if not isinstance(entries, list) or len(entries) not in (9, 16):
        raise ValueError("holds no 3x3 matrix of numbers")
    side = math.isqrt(len(entries))  # ScanNet pads it to 4x4
    square = np.reshape([_number(entry, "a matrix entry") for entry in entries], (side, side))
    for matrix in (square[:3, :3], square[:3, :3].T):
        if matrix[2].tolist() == [0, 0, 1]:
            return matrix.tolist()
    raise ValueError("its matrix is not of the form fx 0 cx, 0 fy cy, 0 0 1")


def _number(value: object, what: str) -> float:
    if not isinstance(value, str | int | float):
        raise ValueError(f"has no number for {what}")
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"{what} is {str(value)[:20]!r}, which is no number") from None
