"""Masks as they travel to the page and back, so that the server need not remember any object."""

import base64
import io

import numpy as np
from PIL import Image

from dae.data.formats.pixels import read_pixels
from dae.data.scan import Frame
from dae.methods.base import Method
from dae.segment import SMALLEST_BOX, segment
from dae.web.messages import Prompt

PREFIX = "data:image/png;base64,"


def png(image: Image.Image) -> bytes:
    """A picture's file, packed for speed."""
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=1)
    return content.getvalue()


def encoded(mask: np.ndarray) -> str:
    """A mask (H, W) as a 1-bit PNG in a data URL."""
    return PREFIX + base64.b64encode(png(Image.fromarray(mask))).decode()


def decoded(url: str, frame: Frame) -> np.ndarray:
    """The mask (H, W) of a frame that `encoded` gave."""
    file = io.BytesIO(base64.b64decode(url.removeprefix(PREFIX)))
    file.name = "the mask"
    mask = read_pixels(file, "a mask").values != 0
    if mask.shape != frame.depth.shape or not frame.depth[mask].any():
        raise ValueError("the mask must have its frame's size, and cover a depth reading")
    return mask


def prompted_mask(frame: Frame, prompt: Prompt, method: Method) -> np.ndarray:
    """A prompt's cut. If it starts from a mask, exclusions only take from that, and clicks add."""
    if prompt.mask is None:
        return segment(frame, prompt.clicks, prompt.excluded, prompt.box, method)
    mask = decoded(prompt.mask, frame)
    if prompt.excluded:
        pixels = np.argwhere(mask)[:, ::-1]
        box = *pixels.min(axis=0) - SMALLEST_BOX, *pixels.max(axis=0) + SMALLEST_BOX
        mask &= segment(frame, (), prompt.excluded, box, method)
    if prompt.clicks or prompt.box:
        mask |= segment(frame, prompt.clicks, prompt.excluded, prompt.box, method)
    return mask
