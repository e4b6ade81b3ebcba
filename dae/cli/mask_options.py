"""The options that name objects in a frame: one for `dae query`, and several for `dae scene`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dae.cli.options import numbers

if TYPE_CHECKING:
    import numpy as np

    from dae.data.scan import Frame
    from dae.index import Index

Pixels = tuple[float, ...]  # a click's X,Y or a box's X0,Y0,X1,Y1

PROMPTS = ("mask", "instances", "instance", "click", "exclude", "box")
WHOLE_ROOM = 0.8  # a frame with readings in more than this share of its columns is no lone object


def add_mask_options(parser: ArgumentParser) -> None:
    """Add --mask, --instance, --click, --exclude and --box, for one object."""
    add = parser.add_argument
    add("--mask", type=Path, metavar="FILE", help="the object's mask, or an instance image")
    add("--instance", type=instance, metavar="N", help="its number there, or its colour R,G,B")
    for name, text in ("click", "on the object"), ("exclude", "that is not on it"):
        point = {"type": numbers("X,Y"), "metavar": "X,Y", "action": "append", "default": []}
        add(f"--{name}", **point, help=f"instead of a mask, a pixel {text}; repeatable")  # type: ignore[arg-type]
    box = "X0,Y0,X1,Y1"
    add("--box", type=numbers(box), metavar=box, help="instead of a mask, a box around the object")


def add_scene_mask_options(parser: ArgumentParser) -> None:
    """Add --instances, --instance, --click and --box, for several objects."""
    add = parser.add_argument
    add("--instances", type=Path, metavar="FILE", help="an image of each object's number")
    for name, kind, form, text in (
        ("--instance", instance, "N", "take only the object of this number, or colour R,G,B"),
        ("--click", numbers("X,Y"), "X,Y", "a pixel on an object"),
        ("--box", numbers("X0,Y0,X1,Y1"), "X0,Y0,X1,Y1", "a box around an object"),
    ):
        add(name, type=kind, metavar=form, action="append", default=[], help=f"{text}; repeatable")


def instance(text: str) -> int:
    """An option's type: a number, or a colour as R,G,B or #RRGGBB, which is the number 0xRRGGBB."""
    try:
        if "," in text:
            red, green, blue = map(int, text.split(","))
            return int.from_bytes(bytes([red, green, blue]))
        return int(text[1:], 16) if text.startswith("#") else int(text)
    except ValueError:
        raise ArgumentTypeError(f"expected a number or a colour R,G,B, not {text!r}") from None


def has_prompts(arguments: Namespace) -> bool:
    """Whether any option of either set was given."""
    return any(getattr(arguments, name, None) not in (None, []) for name in PROMPTS)


def load_mask(arguments: Namespace, frame: "Frame", index: "Index") -> "np.ndarray":
    """The mask (H, W) that the options of `add_mask_options` name."""
    from dae.data.formats.masks import read_mask

    prompts = arguments.click, arguments.exclude, arguments.box
    if arguments.mask and any(prompts):
        raise ValueError("give either --mask, or --click and --box")
    if arguments.instance is not None and not arguments.mask:
        raise ValueError("--instance needs the instance image as --mask")
    if any(prompts):
        from dae.segment import segment

        clicks, excluded = (_in_frame(pixels, arguments, frame) for pixels in prompts[:2])
        boxes = _in_frame([arguments.box] if arguments.box else [], arguments, frame)
        return segment(frame, clicks, excluded, boxes[0] if boxes else None, index.method)
    if not arguments.mask:
        if frame.depth.any(axis=0).mean() > WHOLE_ROOM:
            raise ValueError(
                f"{arguments.depth}: shows more than a cut-out object; "
                "say which with --mask, --click X,Y or --box X0,Y0,X1,Y1"
            )
        return frame.depth > 0
    mask = _unmirrored(read_mask(arguments.mask, frame.depth.shape, arguments.instance), arguments)
    if not frame.depth[mask].any():
        raise ValueError(f"{arguments.mask}: covers no reading of {arguments.depth}")
    return mask


def load_scene_masks(
    arguments: Namespace, frame: "Frame", index: "Index"
) -> "dict[int, np.ndarray]":
    """The masks that the options of `add_scene_mask_options` name, by their objects' numbers."""
    from dae.data.formats.masks import read_instances
    from dae.scene import instance_masks, prompt_masks
    from dae.support.errors import warn

    path = arguments.instances
    if bool(path) == bool(arguments.click or arguments.box):
        raise ValueError("name the objects either with --instances, or with --click and --box")
    if arguments.instance and not path:
        raise ValueError("--instance needs the instance image as --instances")
    if not path:
        clicks, boxes = (_in_frame(p, arguments, frame) for p in (arguments.click, arguments.box))
        return prompt_masks(frame, clicks, boxes, index.method)
    instances = _unmirrored(read_instances(path, frame.depth.shape), arguments)
    try:
        masks = instance_masks(instances, arguments.instance)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    unread = [number for number, mask in masks.items() if not frame.depth[mask].any()]
    if len(unread) == len(masks):
        raise ValueError(f"{path}: no object covers a reading of {arguments.depth}")
    for number in unread:
        warn(f"{path}: leaving out instance {number}, which covers no depth reading")
        del masks[number]
    return masks


def _unmirrored(image: "np.ndarray", arguments: Namespace) -> "np.ndarray":
    """An image (H, W) that lies over the depth file, as it lies over the frame."""
    from dae.data.formats.cameras import is_mirrored

    return image[:, ::-1] if is_mirrored(arguments.camera) else image


def _in_frame(prompts: list[Pixels], arguments: Namespace, frame: "Frame") -> list[Pixels]:
    """The same for clicks and boxes."""
    from dae.data.formats.cameras import is_mirrored

    if not is_mirrored(arguments.camera):
        return prompts
    last = frame.camera.width - 1
    return [
        (last - p[0], p[1]) if len(p) == 2 else (last - p[2], p[1], last - p[0], p[3])
        for p in prompts
    ]
