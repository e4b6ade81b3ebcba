"""What the pixels of a depth image mean."""

import math

import numpy as np

from dae.data.formats.pixels import (
    SATURATED,
    Source,
    Unreadable,
    check_size,
    one_image,
    read_pixels,
    source_name,
)
from dae.support.errors import InputError, warn

DepthScale = float | str  # a number, or a key of NAMED_SCALES

SUN = "sunrgbd"
NAMED_SCALES = {"m": 1.0, "cm": 100.0, "mm": 1000.0, "tum": 5000.0, SUN: 1000.0}  # units per metre
PLAUSIBLE_METRES = (0.1, 10.0)  # for the median depth of a frame, from a close-up to a hall
FARTHEST_METRES = 60.0  # beyond it lie only markers for "no reading"
FAR_PLANE = 0.99  # of the largest value: from here on, values may be a renderer's background
FAR_SHARE = 0.01  # of the pixels: so many at the very largest value are such a background
FEWEST_READINGS, SAMPLED_READINGS = 50, 4096
OWN_IMAGE = "give the sensor's own 16-bit or float image"


class NoReadings(ValueError):
    """A depth image that is all holes."""


def read_stored(source: Source) -> np.ndarray:
    """A depth file's values (H, W), in whatever unit they are stored."""
    return stored_depth(read_pixels(source, "a depth image").values, source_name(source))


def stored_depth(values: np.ndarray, name: str) -> np.ndarray:
    """Like `read_stored`, for an array. It refuses pictures, and what is no image."""
    values = one_image(np.ma.filled(values, 0), name)
    try:
        check_size(values.shape)
    except Unreadable as error:
        raise ValueError(f"{name}: {error}") from None
    if values.ndim == 3:  # renderers repeat depth in each colour, or fill only the first
        first, others = values[..., :1], values[..., 1 : 3 if values.shape[2] > 2 else 1]
        if others.any() and ((others != first) & ~np.isnan(first)).any():
            kind = "a colour or colourised picture" if values.itemsize == 1 else "several channels"
            raise ValueError(f"{name}: is not a depth image, but {kind}; {OWN_IMAGE}")
        values = first[..., 0]
    if values.itemsize == 1:
        raise ValueError(
            f"{name}: is not a depth image, but an 8-bit picture without distances; {OWN_IMAGE}"
        )
    return values


def sampled_readings(stored: np.ndarray) -> np.ndarray:
    """Some of the values that are neither holes nor a far plane, as float64. There may be none."""
    readings = stored[(stored > 0) & np.isfinite(stored) & (stored != np.float32(SATURATED))]
    nearer = readings[readings < FAR_PLANE * readings.max(initial=0)]
    readings = nearer if len(nearer) >= FEWEST_READINGS else readings
    return readings[:: 1 + len(readings) // SAMPLED_READINGS].astype(np.float64)


def settle_scale(
    stored: np.ndarray, given: DepthScale | None, of_camera: DepthScale | None, name: str
) -> DepthScale:
    """The scale, in units per metre or by name, that makes a plausible scene of `stored` (H, W).

    The user's scale is `given`. Floats may be metres whatever scale the camera has.
    """
    is_float, stated = stored.dtype.kind == "f", of_camera if given is None else given
    if not len(sampled_readings(stored)):
        raise NoReadings(f"{name}: has no depth readings")
    if stated is None and not is_float:
        raise InputError(f"{name}: its unit is not known{_would_suit(stored)}", "depth_scale")
    scale = "m" if stated is None else parse_scale(stated)
    if scale == SUN and (is_float or stored.min() < 0 or stored.max() > SATURATED):
        raise InputError(f"{name}: the scale {SUN} applies only to 16-bit images", "depth_scale")
    plausible = {s: words for s, words in _senses(scale).items() if _is_plausible(stored, s)}
    if scale in plausible and (given is not None or len(plausible) == 1):
        return scale
    if len(plausible) > 1:
        senses = " or ".join(plausible.values())
        raise InputError(f"{name}: its depth scale {scale:g} could be {senses}", "depth_scale")
    for other, words in plausible.items():
        warn(f"{name}: its depth scale {scale:g} is read as {words}: {other:g} units per metre")
        return other
    if is_float and given is None and _is_plausible(stored, "m"):
        warn(f"{name}: holds floats, which are read as metres")
        return "m"
    raise InputError(
        f"{name}: at {units_per_metre(scale):g} units per metre its median depth is "
        f"{_median(stored, scale):.4g} m, which is implausible{_would_suit(stored)}",
        "depth_scale",
    )


def in_metres(stored: np.ndarray, scale: DepthScale) -> np.ndarray:
    """Depth (H, W) in float32 metres for a settled scale, with 0 where there is no reading.

    A renderer's far plane is no reading either, but it shows empty space. It becomes -0, which
    equals 0 to all but `np.signbit`.
    """
    with np.errstate(all="ignore"):
        depth = (_unrotate(stored) if scale == SUN else stored).astype(np.float32, order="C")
        depth[~np.isfinite(depth) | (depth < 0) | (depth == SATURATED)] = 0
        depth /= np.float32(units_per_metre(scale))
    background = depth == depth.max()
    depth[depth > FARTHEST_METRES] = 0
    if stored.dtype.kind == "f" and not depth[background].any() and background.mean() > FAR_SHARE:
        depth[background & (stored > 0) & np.isfinite(stored) & (stored != SATURATED)] = -0.0
    if (farthest := depth.max()) >= PLAUSIBLE_METRES[1] and (depth == farthest).mean() > FAR_SHARE:
        depth[depth == farthest] = -0.0
    return depth


def _senses(scale: DepthScale) -> dict[DepthScale, str]:
    """The units per metre that a scale may stand for. No sensor counts in more than centimetres."""
    senses: dict[DepthScale, str] = {scale: "units per metre"}
    if not isinstance(scale, str):
        for metre, words in (
            (1, "metres per unit (RealSense)"),
            (1000, "millimetres per unit (BOP)"),
        ):
            if (other := float(f"{metre / scale:.6g}")) >= NAMED_SCALES["cm"]:
                senses.setdefault(other, words)
    return senses


def _median(stored: np.ndarray, scale: DepthScale) -> float:
    readings = sampled_readings(_unrotate(stored) if scale == SUN else stored)
    return float(np.median(readings)) / units_per_metre(scale)


def _is_plausible(stored: np.ndarray, scale: DepthScale) -> bool:
    return PLAUSIBLE_METRES[0] <= _median(stored, scale) <= PLAUSIBLE_METRES[1]


def _would_suit(stored: np.ndarray) -> str:
    """The end of a message: the named scales that would be accepted."""
    is_rotated = stored.dtype == np.uint16 and np.mean(stored[stored > 0] % 8 == 0) > 0.5
    names = [s for s in NAMED_SCALES if (s != SUN or is_rotated) and _is_plausible(stored, s)]
    return f" ({' or '.join(names)} would suit it)" if names else ""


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


def _unrotate(stored: np.ndarray) -> np.ndarray:
    """SUN RGB-D stores millimetres with the 16 bits rotated left by three."""
    bits = stored.astype(np.uint16)
    return (bits >> 3) | (bits << 13)
