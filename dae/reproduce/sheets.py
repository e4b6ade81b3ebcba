"""The experiments that are looked at: reconstructions, and queries beside their best models."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dae.data.labelled import ScanSet
from dae.methods.published.images import depth_image
from dae.report import plots
from dae.report.page import Part, Picture
from dae.reproduce.lab import Lab
from dae.reproduce.trials import Trial
from render.mesh import Model
from render.sheet import INK, PAPER, portrait

SIDE, CAPTION = 96, 20  # pixels of a portrait, and of the text below it
SCAN_WIDTH = SIDE * 4 // 3
YAW = np.radians(30)
RIGHT, WRONG = (30, 120, 60), (190, 40, 30)
ROWS = 5  # of successes, and as many of failures


def reconstructions(lab: Lab, trials: dict[str, Trial]) -> Iterator[Part]:
    """Inputs, above what each autoencoder makes of them."""
    tensors = {name: lab.outcome(trial).tensors for name, trial in trials.items()}
    rows = {"input": next(iter(tensors.values()))["originals"]}
    rows |= {name: found["reconstructions"] for name, found in tensors.items()}
    caption = (
        "Test scans in the left half and rendered views in the right, evenly spaced in the data."
    )
    yield Picture(caption, plots.image_rows(rows))


def queries(lab: Lab, trials: dict[str, Trial]) -> Iterator[Part]:
    """For each method, a sheet of queries whose first model is right, and one where it is wrong."""
    data, scans = lab.data(next(iter(trials.values())))
    labels = [record.label for record in scans.records]
    picture_of = cache(lambda i: portrait(data.models[i].mesh, YAW, SIDE))
    yield (
        "Each row is a test scan and its best models by descriptor, with those of another class "
        "marked in red. The rows are drawn at random, from different classes where possible."
    )
    for name, trial in trials.items():
        outcome = lab.outcome(trial)
        for hit, kind in (1, "successes"), (0, "failures"):
            fitting = np.flatnonzero(outcome.figure("models", "nn") == hit)
            if rows := _varied(fitting, labels):
                chosen = ScanSet(tuple(scans.records[i] for i in rows), scans.read_frame)
                sheet = _sheet(chosen, outcome.tensors["top"][rows], data.models, picture_of)
                yield Picture(f"{name}: {len(rows)} of its {len(fitting):,} {kind}.", sheet)


def _varied(rows: np.ndarray, labels: Sequence[str]) -> list[int]:
    """Up to ROWS of `rows` at random, with no class twice before each has come once."""
    shuffled = np.random.default_rng(0).permutation(rows).tolist()
    one_of_each = {labels[row]: row for row in shuffled}.values()
    return list(dict.fromkeys([*one_of_each, *shuffled]))[:ROWS]


def _sheet(
    scans: ScanSet,
    top: np.ndarray,
    models: Sequence[Model],
    picture_of: Callable[[int], Image.Image],
) -> bytes:
    height = SIDE + CAPTION
    sheet = Image.new("RGB", (SCAN_WIDTH + top.shape[1] * SIDE, len(top) * height), PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for row, (scan, record) in enumerate(zip(scans, scans.records, strict=True)):
        y = row * height
        sheet.paste(
            Image.fromarray(depth_image(scan, "crop", SCAN_WIDTH).reshape(SIDE, -1)), (0, y)
        )
        pen.text((4, y + SIDE + 2), record.label[:18], INK, font)
        for rank, i in enumerate(top[row].tolist()):
            x, right = SCAN_WIDTH + rank * SIDE, models[i].label == record.label
            sheet.paste(picture_of(i), (x, y))
            pen.text((x + 4, y + SIDE + 2), models[i].label[:13], RIGHT if right else WRONG, font)
            if not right:
                pen.rectangle((x + 1, y + 1, x + SIDE - 2, y + SIDE - 2), outline=WRONG)
    content = io.BytesIO()
    sheet.save(content, "png")
    return content.getvalue()
