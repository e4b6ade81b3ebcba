"""What the pixels of a depth image mean."""

import math

import numpy as np

from dae.data.formats.pixels import (
    SATURATED,
    ImageTooLarge,
    Source,
    check_size,
    read_pixels,
    source_name,
)
from dae.support.errors import InputError

DepthScale = float | str  # stored units per metre, or a key of NAMED_SCALES

SUN = "sunrgbd"
NAMED_SCALES = {"m": 1.0, "cm": 100.0, "mm": 1000.0, "tum": 5000.0, SUN: 1000.0}
PLAUSIBLE_METRES = (0.1, 10.0)  # for the median depth of a frame, from a close-up to a hall
FARTHEST_METRES = 60.0  # beyond it lie only markers for "no reading"


class NoReadings(ValueError):
    """A depth image that is all holes."""


def read_depth(source: Source, depth_scale: DepthScale | None) -> np.ndarray:
    """Depth (H, W) in float32 metres, 0 where there is no reading.

    `depth_scale` may be None only for a floating-point file, which must then hold metres.
    """
    return clean_depth(read_pixels(source).values, depth_scale, source_name(source))


def clean_depth(
    stored: np.ndarray, depth_scale: DepthScale | None = None, name: str = "depth"
) -> np.ndarray:
    """Like `read_depth`, for an array. Holes may be 0, negative, NaN or infinite."""
    stored = np.ma.filled(stored, 0) if np.ma.isMaskedArray(stored) else np.asarray(stored)
    check_is_depth(stored, name)
    if depth_scale is None and stored.dtype.kind != "f":
        raise InputError(f"{name}: its unit is not known", "depth_scale")
    scale = parse_scale(1 if depth_scale is None else depth_scale)
    if scale == SUN:
        stored = _unrotate(stored, name)
    per_metre = units_per_metre(scale)
    with np.errstate(all="ignore"):
        depth = stored.astype(np.float32, order="C")
        depth[~np.isfinite(depth) | (depth <= 0) | (depth == SATURATED)] = 0
        if not depth.any():
            raise NoReadings(f"{name}: has no depth readings")
        median = median_reading(depth) / per_metre
        if not is_plausible(median):
            raise InputError(
                f"{name}: with the scale {per_metre:g} its median depth is {median:.4g} m, "
                "which is implausible",
                "depth_scale",
            )
        depth /= np.float32(per_metre)
    depth[depth > FARTHEST_METRES] = 0
    return depth


def in_metres(stored: np.ndarray, depth_scale: DepthScale, name: str) -> np.ndarray:
    """Like `clean_depth`, for a unit that is settled."""
    scale = parse_scale(depth_scale)
    with np.errstate(all="ignore"):
        depth = (_unrotate(stored, name) if scale == SUN else stored).astype(np.float32, order="C")
        depth[~np.isfinite(depth) | (depth <= 0) | (depth == SATURATED)] = 0
        depth /= np.float32(units_per_metre(scale))
    depth[depth > FARTHEST_METRES] = 0
    return depth


def check_is_depth(stored: np.ndarray, name: str) -> None:
    """Refuse pictures of depth, and arrays that are no image."""
    advice = "give the sensor's own 16-bit or float image"
    has_colours = stored.ndim == 3 and stored.shape[2] in (3, 4)
    if has_colours and (stored[..., :3] != stored[..., :1]).any():
        raise ValueError(f"{name}: is a colour or colourised picture, not depth; {advice}")
    if stored.ndim > 1 and stored.itemsize == 1:
        raise ValueError(f"{name}: is an 8-bit picture, which has lost the distances; {advice}")
    if stored.ndim != 2 or stored.dtype.kind not in "iuf":
        raise ValueError(f"{name}: must be numbers (H, W), not {stored.dtype} {stored.shape}")
    try:
        check_size(stored.shape)
    except ImageTooLarge as error:
        raise ValueError(f"{name}: {error}") from None


def camera_unit(stored: np.ndarray, camera_scale: DepthScale | None) -> DepthScale | None:
    """The camera's scale, or None for floats that are plausible in metres and not at that scale."""
    if camera_scale is None or stored.dtype.kind != "f":
        return camera_scale
    median = median_reading(stored)
    is_metres = is_plausible(median) and not is_plausible(median / units_per_metre(camera_scale))
    return None if is_metres else camera_scale


def median_reading(depth: np.ndarray) -> float:
    """The median of a sample of the positive, finite values, or 0 if there are none."""
    readings = depth[(depth > 0) & np.isfinite(depth)]
    return float(np.median(readings[:: 1 + len(readings) // 4096])) if len(readings) else 0.0


def is_plausible(median: float) -> bool:
    """Whether an indoor frame can have this median depth, in metres."""
    return PLAUSIBLE_METRES[0] <= median <= PLAUSIBLE_METRES[1]


def units_per_metre(scale: DepthScale) -> float:
    """A scale from `parse_scale` as a number."""
    return NAMED_SCALES[scale] if isinstance(scale, str) else scale


def parse_scale(value: object) -> DepthScale:
    """A depth scale as a positive number, or as a key of `NAMED_SCALES`."""
    text = str(value).strip().lower() if isinstance(value, str | int | float | np.number) else "?"
    if (key := "".join(filter(str.isalnum, text))) in NAMED_SCALES:
        return key
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"the depth scale {text[:20]!r} is not valid", "depth_scale")
    return number


def _unrotate(stored: np.ndarray, name: str) -> np.ndarray:
    """SUN RGB-D stores millimetres with the 16 bits rotated left by three."""
    if stored.dtype.kind == "f" or ((stored < 0) | (stored > SATURATED)).any():
        raise InputError(f"{name}: the scale {SUN} applies only to 16-bit images", "depth_scale")
    bits = stored.astype(np.uint16)
    return (bits >> 3) | (bits << 13)
