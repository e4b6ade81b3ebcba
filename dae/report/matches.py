"""A sheet of labelled scans, each beside its best models."""

import io
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dae.data.labelled import ScanSet
from dae.methods.published.images import depth_image
from render.mesh import Model
from render.sheet import INK, PAPER, portrait

SIDE, CAPTION = 96, 20  # pixels of a portrait, and of the text below it
SCAN_WIDTH = SIDE * 4 // 3
YAW = np.radians(30)
RIGHT, WRONG = (30, 120, 60), (190, 40, 30)


def varied(rows: np.ndarray, labels: Sequence[str], count: int) -> list[int]:
    """Up to `count` of `rows` at random, with no class twice before each has come once."""
    shuffled = np.random.default_rng(0).permutation(rows).tolist()
    one_of_each = {labels[row]: row for row in shuffled}.values()
    return list(dict.fromkeys([*one_of_each, *shuffled]))[:count]


def match_sheet(scans: ScanSet, top: np.ndarray, model_at: Callable[[int], Model]) -> bytes:
    """A PNG with a row for each scan and its models `top` (N, K). Wrong classes are red."""
    height = SIDE + CAPTION
    sheet = Image.new("RGB", (SCAN_WIDTH + top.shape[1] * SIDE, len(top) * height), PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    picture_of = cache(lambda i: portrait(model_at(i).mesh, YAW, SIDE))
    for row, (scan, record) in enumerate(zip(scans, scans.records, strict=True)):
        y = row * height
        sheet.paste(
            Image.fromarray(depth_image(scan, "crop", SCAN_WIDTH).reshape(SIDE, -1)), (0, y)
        )
        pen.text((4, y + SIDE + 2), record.label[:18], INK, font)
        for rank, i in enumerate(top[row].tolist()):
            x, label = SCAN_WIDTH + rank * SIDE, model_at(i).label
            sheet.paste(picture_of(i), (x, y))
            pen.text(
                (x + 4, y + SIDE + 2), label[:13], RIGHT if label == record.label else WRONG, font
            )
            if label != record.label:
                pen.rectangle((x + 1, y + 1, x + SIDE - 2, y + SIDE - 2), outline=WRONG)
    content = io.BytesIO()
    sheet.save(content, "png")
    return content.getvalue()
