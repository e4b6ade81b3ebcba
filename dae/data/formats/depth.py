"""What the pixels of a depth image, a mask or an instance image mean."""

import math

import numpy as np

from dae.data.formats.pixels import ImageTooLarge, Source, check_size, read_pixels, source_name

DepthScale = float | str  # stored units per metre, or a key of NAMED_SCALES

SUN = "sunrgbd"
NAMED_SCALES = {"m": 1.0, "cm": 100.0, "mm": 1000.0, "tum": 5000.0, SUN: 1000.0}
SCALE_HELP = (
    "--depth-scale, or depth_scale in camera.json, is the stored units per metre: "
    "1000 for millimetres, 1 for metres, tum (5000), or sunrgbd (rotated bits)"
)
PLAUSIBLE_METRES = (0.3, 10.0)  # for the median depth of an indoor frame
FARTHEST_METRES = 60.0  # beyond it lie only markers for "no reading"
SATURATED = 0xFFFF
SOLID_PIXELS = 50  # a region this large is an object, not the soft edge of one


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
        raise ValueError(f"{name}: its unit is not known. {SCALE_HELP}")
    scale = parse_scale(1 if depth_scale is None else depth_scale)
    if scale == SUN:
        stored = _unrotate(stored, name)
    per_metre = units_per_metre(scale)
    with np.errstate(all="ignore"):
        depth = stored.astype(np.float32, order="C")
        depth[~np.isfinite(depth) | (depth <= 0) | (depth == SATURATED)] = 0
        if not depth.any():
            raise ValueError(f"{name}: has no depth readings")
        median = median_reading(depth) / per_metre
        if not is_plausible(median):
            raise ValueError(
                f"{name}: with the scale {per_metre:g} its median depth is {median:.4g} m, "
                f"which is implausible. {SCALE_HELP}"
            )
        depth /= np.float32(per_metre)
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
        raise ValueError(f"the depth scale {text[:20]!r} is not valid. {SCALE_HELP}")
    return number


def read_instances(source: Source, shape: tuple[int, ...]) -> np.ndarray:
    """An int32 image of `shape` that holds instance numbers. A palette's indices are those."""
    name, image = source_name(source), read_pixels(source).values
    _check_shape(image, shape, name)
    if image.ndim == 3:
        if image.shape[2] > 2 and (image[..., :3] != image[..., :1]).any():
            raise ValueError(
                f"{name}: is in colour, and an instance image must hold one number a pixel; "
                "save it as a grey or palette image"
            )
        image = image[..., 0]
    if image.dtype.kind == "f" and not (np.isfinite(image) & (image == np.rint(image))).all():
        raise ValueError(f"{name}: an instance image must hold whole numbers")
    return image.astype(np.int32)


def read_mask(source: Source, shape: tuple[int, ...], instance: int | None = None) -> np.ndarray:
    """A boolean mask of `shape`: one object on a black or clear ground, or one `instance`."""
    name = source_name(source)
    if instance is not None:
        instances = read_instances(source, shape)
        if not (instances == instance).any():
            raise ValueError(f"{name}: has no instance {instance}; it has {_listed(instances)}")
        return instances == instance
    image, colours = read_pixels(source)
    if colours is not None:
        # Editors order a palette as they like, so black or clear marks the ground if there is any.
        ground = ~colours[..., :3].any(axis=2) | (colours[..., 3] == 0)
        if ground.any() and not ground.all():
            image = colours
    return clean_mask(image, shape, name)


def clean_mask(image: np.ndarray, shape: tuple[int, ...], name: str = "mask") -> np.ndarray:
    """Like `read_mask`, for an array (H, W) or (H, W, C). Soft edges are cut at half."""
    image = np.asarray(image)
    _check_shape(image, shape, name)
    if image.dtype.kind not in "biuf" or image.ndim > 3:
        raise ValueError(f"{name}: must be an image, not {image.dtype} of shape {image.shape}")
    channels = np.atleast_3d(np.where(image > 0, image, 0).astype(np.float32))
    alpha = None
    if channels.shape[2] in (2, 4):
        channels, alpha = channels[..., :-1], channels[..., -1]
    level = channels.max(axis=2)
    code = channels @ 256.0 ** np.arange(channels.shape[2])  # one number for each colour
    if alpha is not None and alpha.min() == 0 < alpha.max():  # drawn on a clear ground
        level, code = alpha, np.where(alpha > 0, code + 1, 0)
    top = level.max()
    if top == 0:
        raise ValueError(f"{name}: the mask is empty")
    full_scale = top <= 1 or 250 <= top <= 255 or top == SATURATED
    if (code[code > 0] != code.max()).any() and (not full_scale or _solid_values(code) > 1):
        kinds = f"values ({_listed(level)})" if image.ndim == 2 else "colours"
        raise ValueError(
            f"{name}: has several {kinds}, and a mask is one object on black; "
            "for an instance image, choose the object with --instance"
        )
    return level > top / 2


def _solid_values(image: np.ndarray) -> int:
    """How many values other than 0 fill regions, as objects do and blurred edges do not."""
    centre = image[1:-1, 1:-1]
    inner = (centre == image[:-2, 1:-1]) & (centre == image[2:, 1:-1])
    inner &= (centre == image[1:-1, :-2]) & (centre == image[1:-1, 2:])
    _, value, total = np.unique(centre[centre > 0], return_inverse=True, return_counts=True)
    inside = np.bincount(value, inner[centre > 0], len(total))
    return int(((inside >= SOLID_PIXELS) & (2 * inside > total)).sum())


def _check_shape(mask: np.ndarray, shape: tuple[int, ...], name: str) -> None:
    if mask.shape[:2] != tuple(shape):
        size = "x".join(map(str, mask.shape[1::-1]))
        raise ValueError(
            f"{name}: the mask's size is {size}, and the depth image's is {shape[1]}x{shape[0]}"
        )


def _listed(instances: np.ndarray) -> str:
    numbers = np.unique(instances[instances != 0])
    return ", ".join(f"{n:.10g}" for n in numbers[:20]) + ", ..." * (len(numbers) > 20) or "none"


def _unrotate(stored: np.ndarray, name: str) -> np.ndarray:
    """SUN RGB-D stores millimetres with the 16 bits rotated left by three."""
    if stored.dtype.kind == "f" or ((stored < 0) | (stored > SATURATED)).any():
        raise ValueError(f"{name}: --depth-scale {SUN} applies only to 16-bit images")
    bits = stored.astype(np.uint16)
    return (bits >> 3) | (bits << 13)
