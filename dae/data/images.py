"""Depth images, masks and instance images, from paths or from open files."""

import io
import math
from os import PathLike
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, UnidentifiedImageError

Source = str | PathLike[str] | IO[bytes]

MAX_PIXELS = 4096 * 4096
MAX_IMAGE_BYTES = 8 * MAX_PIXELS + (1 << 20)  # float64, and a header
FORMATS = ("PNG", "TIFF", "PPM", "JPEG", "BMP", "GIF", "WEBP")

# Where half of the readings of an indoor frame can lie. Millimetres taken for metres, or the
# reverse, fall far outside.
MEDIAN_METRES = (0.2, 12.0)
FARTHEST_METRES = 60.0  # beyond it lie only markers for "no reading", such as 65,535 mm
SUN = "sunrgbd"
NAMED_SCALES = {"m": 1.0, "cm": 100.0, "mm": 1000.0, "tum": 5000.0, SUN: 1000.0}
SCALE_HELP = "stored units per metre: 1000 for millimetres, 1 for metres, or tum, or sunrgbd"


def source_name(source: Source) -> str:
    """What messages call a path or an open file."""
    if isinstance(source, str | PathLike):
        return str(source)
    return str(getattr(source, "name", "the file"))


def read_bytes(source: Source, limit: int) -> bytes:
    """The whole content, which may have at most `limit` bytes."""
    if isinstance(source, str | PathLike):
        with Path(source).open("rb") as file:
            content = file.read(limit + 1)
    else:
        source.seek(0)
        content = source.read(limit + 1)
    if len(content) > limit:
        raise ValueError(f"{source_name(source)}: is larger than the limit of {limit >> 20} MiB")
    return content


def read_depth(source: Source, depth_scale: float | str | None) -> np.ndarray:
    """Depth (H, W) in float32 metres, 0 where there is no reading.

    `depth_scale` is the stored units per metre, or one of `NAMED_SCALES`. It may be None only
    for floating-point files, which must then hold metres.
    """
    name, (stored, _) = source_name(source), _read_array(source)
    if stored.ndim == 3:
        raise ValueError(
            f"{name}: is a colour picture, not depth; give the sensor's 16-bit or float image"
        )
    if stored.itemsize == 1:
        raise ValueError(
            f"{name}: is an 8-bit picture of depth, which has lost the distances; "
            "give the sensor's 16-bit or float image"
        )
    return clean_depth(stored, depth_scale, name)


def clean_depth(
    stored: np.ndarray, depth_scale: float | str | None = None, name: str = "depth"
) -> np.ndarray:
    """Like `read_depth`, for an array. Holes may be 0, negative, NaN or infinite."""
    stored = np.asarray(stored)
    if stored.ndim != 2 or stored.dtype.kind not in "fiu":
        raise ValueError(
            f"{name}: must be numbers of shape (H, W), not {stored.dtype} {stored.shape}"
        )
    _check_pixels(stored.shape, name)
    if depth_scale is None and stored.dtype.kind != "f":
        raise ValueError(f"{name}: its unit is unknown; give --depth-scale ({SCALE_HELP})")
    scale = parse_scale(1 if depth_scale is None else depth_scale)
    if scale == SUN:
        stored = _unrotate(stored, name)
    per_metre = NAMED_SCALES[scale] if isinstance(scale, str) else scale
    with np.errstate(over="ignore", invalid="ignore"):
        depth = stored.astype(np.float32, order="C") / np.float32(per_metre)
    depth[~((depth > 0) & np.isfinite(depth))] = 0
    if stored.dtype.kind != "f":
        depth[stored == 0xFFFF] = 0  # a saturated reading
    readings = depth[depth > 0]
    if not len(readings):
        raise ValueError(f"{name}: has no depth readings")
    median = float(np.median(readings[:: 1 + len(readings) // 4096]))
    if not MEDIAN_METRES[0] <= median <= MEDIAN_METRES[1]:
        raise ValueError(
            f"{name}: at {per_metre:g} units a metre its median depth is {median:.4g} m, which is "
            f"implausible; give the right --depth-scale ({SCALE_HELP})"
        )
    depth[depth > FARTHEST_METRES] = 0
    return depth


def parse_scale(value: object) -> float | str:
    """A depth scale as a positive number, or as a key of `NAMED_SCALES`."""
    text = str(value).strip().lower()
    if (key := text.replace("-", "").replace(" ", "")) in NAMED_SCALES:
        return key
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise ValueError(f"the depth scale {value!r} is not valid; --depth-scale is {SCALE_HELP}")
    return number


def read_instances(source: Source, shape: tuple[int, ...]) -> np.ndarray:
    """An image of `shape` whose pixels hold instance numbers. A palette's indices are those."""
    name, (image, _) = source_name(source), _read_array(source)
    check_shape(image, shape, name)
    if image.ndim == 3:
        if (image[..., :3] != image[..., :1]).any() and image.shape[2] > 2:
            raise ValueError(
                f"{name}: is in colour, but an instance image holds one number a pixel"
            )
        image = image[..., 0]
    if image.dtype.kind == "f" and not (np.isfinite(image) & (image == np.rint(image))).all():
        raise ValueError(f"{name}: an instance image must hold whole numbers")
    return image.astype(np.int32)


def read_mask(source: Source, shape: tuple[int, ...], instance: int | None = None) -> np.ndarray:
    """A boolean mask of `shape`: one object on black, or `instance` of an instance image."""
    name = source_name(source)
    if instance is not None:
        instances = read_instances(source, shape)
        if not (instances == instance).any():
            raise ValueError(f"{name}: has no instance {instance}; it has {_listed(instances)}")
        return instances == instance
    image, _ = _read_array(source)
    check_shape(image, shape, name)
    mask = image[..., :3].any(axis=2) if image.ndim == 3 else image > 0
    if not mask.any():
        raise ValueError(f"{name}: the mask is empty")
    return mask


def check_shape(mask: np.ndarray, shape: tuple[int, ...], name: str) -> None:
    """Refuse a mask whose size is not the depth image's."""
    if mask.shape[:2] != tuple(shape):
        size = "x".join(map(str, mask.shape[1::-1]))
        raise ValueError(
            f"{name}: the mask's size is {size}, and the depth image's is {shape[1]}x{shape[0]}"
        )


def _listed(instances: np.ndarray) -> str:
    numbers = np.unique(instances[instances != 0])
    return ", ".join(map(str, numbers[:20])) + ", ..." * (len(numbers) > 20) or "none"


def _unrotate(stored: np.ndarray, name: str) -> np.ndarray:
    """SUN RGB-D stores millimetres with the 16 bits rotated left by three."""
    if stored.dtype.kind == "f" or stored.min() < 0 or stored.max() > 0xFFFF:
        raise ValueError(f"{name}: --depth-scale {SUN} applies only to 16-bit images")
    bits = stored.astype(np.uint16)
    return (bits >> 3) | (bits << 13)


def _check_pixels(shape: tuple[int, ...], name: str) -> None:
    if shape[0] * shape[1] > MAX_PIXELS:
        raise ValueError(
            f"{name}: has {shape[1]}x{shape[0]} pixels, and the limit is {MAX_PIXELS:,} in all"
        )


def _read_array(source: Source) -> tuple[np.ndarray, np.ndarray | None]:
    """Pixels (H, W) or (H, W, C), and the palette if they are its indices."""
    name, content = source_name(source), read_bytes(source, MAX_IMAGE_BYTES)
    if content.startswith(b"\x93NUMPY"):
        return np.load(io.BytesIO(content), allow_pickle=False), None
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            _check_pixels(image.size[::-1], name)
            return np.asarray(image), None
    except UnidentifiedImageError:
        raise ValueError(f"{name}: is no PNG, TIFF, PGM or .npy file") from None
