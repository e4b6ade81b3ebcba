"""Camera intrinsics from files, arrays and presets, and whether they suit an image."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from dae.data.formats.camera_files import Described, described_cameras, parse_document
from dae.data.formats.depth import DepthScale, parse_scale
from dae.data.formats.pixels import Source, read_bytes, same_proportions, source_name
from dae.support.errors import InputError, warn
from render.camera import NYU, Camera

CameraSpec = Source | Camera | Mapping[str, Any] | np.ndarray | Sequence[Sequence[float]]


class Preset(NamedTuple):
    """A typical unit. A camera's own calibration differs by a percent or two."""

    camera: Camera
    depth_scale: DepthScale
    reach: tuple[float, float] = (0.0, math.inf)  # the metres between which it gives readings
    is_mirrored: bool = False


KINECT_REACH = 0.4, 10.0
KINECT2 = Camera(512, 424, 365.456, 365.456, 254.878, 205.395)  # of the mirrored image
PRESETS = {
    "nyu": Preset(NYU, "mm", (0.0, KINECT_REACH[1])),
    "tum": Preset(Camera(640, 480, 525.0, 525.0, 319.5, 239.5), "tum", KINECT_REACH),
    "kinect2": Preset(KINECT2, "mm", is_mirrored=True),
    "kinect2-unmirrored": Preset(replace(KINECT2, cx=KINECT2.width - 1 - KINECT2.cx), "mm"),
    "realsense": Preset(Camera(848, 480, 424.2, 424.2, 423.5, 239.5), "mm"),  # a D435's depth
}
REALSENSE_VGA = Camera(640, 480, 384.2, 384.2, 319.5, 239.5)  # its 4:3 mode crops the sides
ALIASES = {"kinectv2": "kinect2", "nyuv2": "nyu", "d435": "realsense"}
ALIASES |= {name.replace("-", ""): name for name in PRESETS}

MAX_CAMERA_BYTES = 16 << 20
FIELD_OF_VIEW = (20, 140)  # degrees, across the longer side
# How far a principal point lies from the centre, as a share of the image:
WELL_CENTRED, OFF_CENTRE = 0.05, 0.15  # in most cameras; at most, in an uncropped one
LONGER_SIDES = 256, 320, 480, 512, 640, 720, 848, 960, 1024, 1280, 1440, 1920, 2560, 3840, 4032
ALIKE = 0.01  # cameras whose numbers differ by less than this share are one


def preset_of(spec: CameraSpec | None) -> Preset | None:
    """The preset that `spec` names, if it names one."""
    key = re.sub(r"[\s_-]", "", spec.lower()) if isinstance(spec, str) else ""
    return PRESETS[ALIASES[key]] if key in ALIASES else None


def is_mirrored(spec: CameraSpec | None) -> bool:
    """Whether this camera's images, and masks and clicks on them, have left and right swapped."""
    return bool((preset := preset_of(spec)) and preset.is_mirrored)


def read_camera(
    spec: CameraSpec, shape: tuple[int, ...], frame: str = ""
) -> tuple[Camera, DepthScale | None]:
    """The intrinsics of `spec`, and the depth scale if they come with one.

    The depth image's `shape` (H, W) and its name `frame` choose among a file's several cameras,
    and tell the size where the file gives none.
    """
    if preset := preset_of(spec):
        is_vga = preset is PRESETS["realsense"] and _suits(REALSENSE_VGA, shape)
        return REALSENSE_VGA if is_vga else preset.camera, preset.depth_scale
    if isinstance(spec, Camera):
        _check_numbers(spec, "the camera")
        _note_off_centre(spec, "the camera")
        return spec, None
    if isinstance(spec, str) and not Path(spec).exists():
        raise InputError(f"{spec}: is neither a file nor a preset", "camera")
    is_file = isinstance(spec, str | PathLike) or hasattr(spec, "read")
    name = source_name(cast(Source, spec)) if is_file else "the camera"
    content = read_bytes(cast(Source, spec), MAX_CAMERA_BYTES) if is_file else b""
    try:
        cameras = described_cameras(parse_document(content) if is_file else spec)
        chosen = _choose(cameras, shape, frame, name)
        scale = None if chosen.depth_scale is None else parse_scale(chosen.depth_scale)
    except RecursionError:
        raise InputError(f"{name}: is nested too deeply for a camera's file", "camera") from None
    except ValueError as error:
        raise InputError(f"{name}: {error}", "camera") from error
    camera = chosen.camera
    if not camera.width and not camera.height:
        camera = _with_size(camera, shape, name)
    _check_numbers(camera, name)
    _check_plausible(camera, name)
    _note_off_centre(camera, name)
    if chosen.region and shape != (camera.height, camera.width):
        x, y, width, height = chosen.region
        camera = Camera(width, height, camera.fx, camera.fy, camera.cx - x, camera.cy - y)
        _check_numbers(camera, name)
    return camera, scale


def fit_camera(camera: Camera, shape: tuple[int, ...], name: str) -> Camera:
    """The camera of the image `name`, of `shape`, which may be a resized copy of the sensor's."""
    height, width = shape
    if (camera.height, camera.width) == (height, width):
        return camera
    if not _suits(camera, shape):
        turned = ", so one of them is turned on its side" * _suits(camera, shape[::-1])
        raise InputError(
            f"{name}: its size is {width}x{height}, and the camera's is "
            f"{camera.width}x{camera.height}{turned}",
            "intrinsics",
        )
    return camera.resized(width, height)


def _suits(camera: Camera, shape: tuple[int, ...]) -> bool:
    return same_proportions((camera.height, camera.width), shape)


def _choose(cameras: list[Described], shape: tuple[int, ...], frame: str, name: str) -> Described:
    """The camera that is listed for this frame, has its size, and is the depth sensor's."""
    stem = Path(frame).stem.lstrip("0")

    def merits(described: Described) -> tuple[bool, ...]:
        camera, wanted = described.camera, "colour" if described.is_aligned else "depth"
        if not camera.width:
            camera = replace(camera, width=shape[1], height=shape[0])
        has_size = (camera.height, camera.width) == shape and _off_centre(camera) <= OFF_CENTRE
        is_listed = bool(frame) and stem in (key.lstrip("0") for key in described.place)
        by_sensor = described.sensor == wanted, not described.sensor
        return is_listed, has_size, _suits(camera, shape), *by_sensor

    best = max(cameras, key=merits)
    own, most = np.array(astuple(best.camera)), merits(best)
    for other in cameras:
        if (np.abs(np.array(astuple(other.camera)) - own) > ALIKE * np.abs(own)).any():
            first, second = (
                ".".join(one.place) or one.sensor or "its top" for one in (best, other)
            )
            if merits(other) == most:
                raise ValueError(f"has several cameras, such as {first} and {second}; keep one")
            if merits(other)[:3] == most[:3] and other.sensor == "colour":
                warn(f"{name}: took {first}; depth that is aligned to colour needs {second}")
                break
    return best


def _with_size(camera: Camera, shape: tuple[int, ...], name: str) -> Camera:
    """A bare matrix is for the image of these proportions that has its principal point central.

    A phone gives the matrix of its larger colour image.
    """
    own = replace(camera, width=shape[1], height=shape[0])
    factors = [side / max(shape) for side in LONGER_SIDES] + [0.5, 2, 4]
    sizes = [(max(1, round(f * own.width)), max(1, round(f * own.height))) for f in factors]
    other = min((replace(own, width=w, height=h) for w, h in sizes), key=_off_centre)
    if _off_centre(other) <= WELL_CENTRED < _off_centre(own) - _off_centre(other):
        return other
    if not _off_centre(own) <= OFF_CENTRE:
        raise InputError(
            f"{name}: its principal point ({camera.cx:g}, {camera.cy:g}) is implausible for an "
            f"image of {own.width}x{own.height}; if it is meant for a crop or for another size, "
            "it must come with that width and height",
            "camera",
        )
    return own


def _off_centre(camera: Camera) -> float:
    x, y = (camera.cx + 0.5) / max(camera.width, 1), (camera.cy + 0.5) / max(camera.height, 1)
    return max(abs(x - 0.5), abs(y - 0.5))


def _note_off_centre(camera: Camera, name: str) -> None:
    if _off_centre(camera) > OFF_CENTRE:
        warn(f"{name}: the principal point is far from the centre", "intrinsics")


def _check_numbers(camera: Camera, name: str) -> None:
    numbers = astuple(camera)
    if not all(map(math.isfinite, numbers)) or min(numbers[:4]) <= 0:
        raise InputError(
            f"{name}: its numbers must be finite, and its size, fx and fy positive", "camera"
        )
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
