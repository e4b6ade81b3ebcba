"""What the pixels of a mask or an instance image mean."""

import numpy as np

from dae.data.formats.pixels import (
    SATURATED,
    Source,
    one_image,
    read_pixels,
    same_proportions,
    source_name,
)
from dae.support.errors import InputError, warn

SOLID_PIXELS = 50  # a region this large is an object, not the soft edge of one
VOIDS = (0xFFFFFF, 0xE0E0C0, SATURATED, 255)  # labels for "not known"; the second is Pascal VOC's
WIDEST_VOID = 0.015  # of the image's longer side
SURE = 0.25  # a soft mask is sure of a pixel within this of 0 or 1
SURROUNDS = 0.75  # the share of the image's border that makes a region the ground
FEW_COLOURS = 8  # a picture with no more may be of labels, however small their regions
LISTED = 20


def read_instances(source: Source, shape: tuple[int, ...]) -> np.ndarray:
    """An int32 image of `shape`: grey values, a palette's indices, or colours as 0xRRGGBB."""
    name, image = source_name(source), read_pixels(source, "an instance image").values
    return _resized(_labels(_cut_scores(image, name)), shape, name)


def read_mask(source: Source, shape: tuple[int, ...], instance: int | None = None) -> np.ndarray:
    """A boolean mask of `shape`: the one object of an image, or one `instance`."""
    name, (image, colours) = source_name(source), read_pixels(source, "a mask")
    if instance is None:
        return _resized(_the_object(image, colours, name), shape, name)
    image = _cut_scores(image, name)
    if not (mask := _labels(image) == instance).any():
        wanted = _named(instance, _is_coloured(image))
        raise ValueError(f"{name}: has no instance {wanted}; it has {_listed(image)}")
    return _resized(mask, shape, name)


def clean_mask(image: np.ndarray, shape: tuple[int, ...], name: str = "mask") -> np.ndarray:
    """Like `read_mask`, for an array. One of booleans is never taken for inverted."""
    image = one_image(np.asarray(image), name)
    is_plain = image.dtype == bool and image.ndim == 2 and image.any()
    return _resized(image if is_plain else _the_object(image, None, name), shape, name)


def _the_object(image: np.ndarray, colours: np.ndarray | None, name: str) -> np.ndarray:
    image = _cut_scores(image, name)
    mask = _foreground(image if colours is None else colours)
    if mask is None and colours is not None:
        mask = _foreground(image)
    if mask is None:
        if not _solid(_labels(image))[0].any() and len(np.unique(image)) > LISTED:
            raise ValueError(f"{name}: is not a mask: it has many values, and none fills a region")
        kinds = "colours" if _is_coloured(image) else "values"
        raise InputError(
            f"{name}: has several {kinds} ({_listed(image)}), and a mask is one object", "instance"
        )
    if not mask.any():
        raise ValueError(f"{name}: the mask is empty")
    if not mask.all() and mask.mean() > 0.5 and _border(mask).mean() > SURROUNDS:
        warn(f"{name}: looks inverted, so the part that it leaves out is taken for the object")
        return ~mask
    return mask


def _cut_scores(image: np.ndarray, name: str) -> np.ndarray:
    """A network's probabilities or logits as booleans. Pictures and labels stay as they are."""
    if image.ndim == 3 and (image == image[..., :1]).all():
        image = image[..., 0]
    if image.dtype.kind == "f":
        image = np.nan_to_num(image.astype(np.float32), posinf=1, neginf=-1)
    is_whole = image.dtype.kind != "f" or not (image % 1).any()
    if image.ndim == 3:
        is_picture = image.dtype.kind in "iu" and image.max() > 1
        if image.shape[2] == 2 and not is_picture:  # scores for the ground and for the object
            return image[..., 1] > image[..., 0]
        if image.dtype.kind == "f" and image.shape[2] == 4 and 0 <= image.min() <= image.max() <= 1:
            return np.rint(255 * image).astype(np.uint8)  # as Matplotlib reads a picture
        if not is_whole or image.dtype == bool:
            raise ValueError(f"{name}: holds {image.shape[2]} masks or scores a pixel; keep one")
    if is_whole:
        return image
    if image.min() < 0:
        return image > 0
    if len(levels := np.unique(image)) == 2 and levels[0] == 0:
        return image > 0
    if image.max() <= 1 or 250 <= image.max() <= 255:
        return image > (0.5 if image.max() <= 1 else 127.5)
    raise ValueError(f"{name}: is not a mask: it holds no labels, probabilities or logits")


def _foreground(image: np.ndarray) -> np.ndarray | None:
    """Where the one object of a picture or of labels is, or None if there is no such thing."""
    labels = np.maximum(_labels(image), 0)
    solid, cover = _solid(labels)
    if (alpha := _alpha(image)) is not None:
        # A cut-out has a photo's many colours, or keeps the rest of it under its clear part.
        hidden = image[alpha == 0][:, :-1]
        is_drawn = np.count_nonzero(solid) > 1 and cover[solid != 0].sum() > 0.9 * (alpha > 0).sum()
        return None if is_drawn and (hidden == hidden[0]).all() else alpha > alpha.max() / 2
    present = np.unique(labels)
    if np.count_nonzero(present) <= 1:
        return labels > 0
    if len(solid) > 2:
        return None
    if _is_coloured(image):  # the ground is black, or else the colour that fills the border
        edge, counts = np.unique(_border(labels), return_counts=True)
        ground = 0 if 0 in solid else edge[counts.argmax()]
        offsets = image[..., :3] - image[labels == ground][0, :3].astype(np.float32)
        others = solid[solid != ground]
        flat = offsets.reshape(-1, 3)
        own = offsets[labels == others[0]][0] if len(others) else flat[(flat**2).sum(1).argmax()]
        from_ground = np.linalg.norm(offsets, axis=2) / np.linalg.norm(own)
        from_object = np.linalg.norm(offsets - own, axis=2) / np.linalg.norm(own)
        if len(others) > 1 or (
            2 < len(present) <= FEW_COLOURS and not _is_edge(labels, ground, others)
        ):
            return None
    else:
        white = 255 if present[-1] <= 255 else SATURATED
        from_ground, from_object = labels / white, 1 - labels / white
        if len(solid) == 2 and not solid[0] < SURE * white < (1 - SURE) * white < solid[1]:
            return None
    sure = np.count_nonzero(from_object < SURE)
    unsure = np.count_nonzero((from_ground > SURE) & (from_object > SURE))
    is_soft = sure > 0 and unsure < min(3 * sure, SURE * labels.size)
    return from_object < from_ground if is_soft else None


def _is_edge(labels: np.ndarray, ground: int, objects: np.ndarray) -> bool:
    """Whether the other labels lie only along the edge of the objects, as blended colours do."""
    from scipy import ndimage

    near = ndimage.maximum_filter(np.isin(labels, objects), 5)
    return bool((near | (labels == ground)).all())


def _labels(image: np.ndarray) -> np.ndarray:
    """One int32 number a pixel, with 0 where the image is clear and for a void outline."""
    if _is_coloured(image):
        channels = image[..., :3].astype(np.int32) >> (8 if image.max() > 255 else 0)
        labels = channels[..., 0] << 16 | channels[..., 1] << 8 | channels[..., 2]
    else:
        labels = np.atleast_3d(image)[..., 0].astype(np.int32)
    if (alpha := _alpha(image)) is not None:
        labels = labels * (alpha > 0)
    void = labels == next((void for void in VOIDS if (labels == void).any()), VOIDS[0])
    return np.where(void, 0, labels) if _is_outline(void, (labels > 0) & ~void) else labels


def _is_outline(void: np.ndarray, objects: np.ndarray) -> bool:
    """Whether `void` is a thin band between the objects and the ground."""
    if not void.any() or not objects.any():
        return False
    from scipy import ndimage

    beside_ground = ndimage.maximum_filter(~void & ~objects, 3)
    rim = ndimage.maximum_filter(objects, 3) & ~objects
    near = ndimage.maximum_filter(objects, 2 * max(3, round(WIDEST_VOID * max(void.shape))) + 1)
    is_outside = (beside_ground & void).sum() > (beside_ground & objects).sum()
    return bool(is_outside and void[rim].mean() > 0.5 and near[void].mean() > 0.5)


def _is_coloured(image: np.ndarray) -> bool:
    return image.ndim == 3 and image.shape[2] > 2 and bool((image[..., :3] != image[..., :1]).any())


def _alpha(image: np.ndarray) -> np.ndarray | None:
    """The opacity (H, W) of an image that is clear in places."""
    has_alpha = image.ndim == 3 and image.shape[2] in (2, 4)
    return (
        image[..., -1] if has_alpha and image[..., -1].min() == 0 < image[..., -1].max() else None
    )


def _solid(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels that fill regions, as objects do and blurred edges do not, and their areas."""
    centre = labels[1:-1, 1:-1]
    inner = (centre == labels[:-2, 1:-1]) & (centre == labels[2:, 1:-1])
    inner &= (centre == labels[1:-1, :-2]) & (centre == labels[1:-1, 2:])
    present, areas = np.unique(centre, return_counts=True)
    inside = np.bincount(np.searchsorted(present, centre[inner]), minlength=len(present))
    is_solid = (inside >= SOLID_PIXELS) & (2 * inside > areas)
    return present[is_solid], areas[is_solid]


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _resized(image: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    """An image of the same proportions at `shape`, by the pixel under each centre."""
    if image.shape == tuple(shape):
        return image
    own, wanted = (f"{width}x{height}" for height, width in (image.shape, shape))
    if not same_proportions(image.shape, shape):
        raise ValueError(
            f"{name}: the mask's size is {own}, and the depth image's is {wanted}, "
            "which has other proportions"
        )
    warn(f"{name}: was scaled from {own} to the depth image's {wanted}, as a picture of one view")
    places = (
        (2 * np.arange(n) + 1) * m // (2 * n) for m, n in zip(image.shape, shape, strict=True)
    )
    return image[np.ix_(*places)]


def _named(number: int, is_coloured: bool) -> str:
    return f"{number >> 16},{number >> 8 & 255},{number & 255}" if is_coloured else str(number)


def _listed(image: np.ndarray) -> str:
    """The largest instances of an image, as they would be asked for."""
    labels, is_coloured = _labels(image), _is_coloured(image)
    numbers, areas = np.unique(labels[labels != 0], return_counts=True)
    names = [_named(n, is_coloured) for n in sorted(numbers[np.argsort(-areas)[:LISTED]].tolist())]
    return ("; " if is_coloured else ", ").join(names + ["..."] * (len(numbers) > LISTED)) or "none"
