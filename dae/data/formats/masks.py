"""What the pixels of a mask or an instance image mean."""

import numpy as np

from dae.data.formats.pixels import SATURATED, Source, read_pixels, source_name
from dae.support.errors import InputError

SOLID_PIXELS = 50  # a region this large is an object, not the soft edge of one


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
        raise InputError(
            f"{name}: has several {kinds}, and a mask is one object on black", "instance"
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
