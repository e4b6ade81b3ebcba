"""`dae query RUN|INDEX DEPTH`: find and pose the models closest to one object."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dae.cli.frame_options import add_frame_options, frame_inputs, load_frame
from dae.cli.options import add_device, add_force, add_scale, numbers

if TYPE_CHECKING:
    import numpy as np

    from dae.data.scan import Frame
    from dae.index import Index, Result

LIKELY = 0.02  # classes less probable than this are not printed
WHOLE_ROOM = 0.8  # a frame with readings in more than this share of its columns is no lone object


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=Path, metavar="RUN|INDEX")
    add_frame_options(parser)
    add("--mask", type=Path, metavar="FILE", help="the object's mask, or an instance image")
    add("--instance", type=int, metavar="N", help="the object's number in the instance image")
    for name, text in ("click", "on the object"), ("exclude", "that is not on it"):
        point = {"type": numbers("X,Y"), "metavar": "X,Y", "action": "append", "default": []}
        add(f"--{name}", **point, help=f"instead of a mask, a pixel {text}; repeatable")  # type: ignore[arg-type]
    box = "X0,Y0,X1,Y1"
    add("--box", type=numbers(box), metavar=box, help="instead of a mask, a box around the object")
    add("--top", type=int, default=10, metavar="K", help="how many models (default: 10)")
    add("--rerank", action=BooleanOptionalAction, help="by fit (default: for the dae method)")
    add("--picture", type=Path, metavar="FILE", help="save the scan and its posed matches as PNG")
    add("--json", action="store_true", help="print JSON, with each model's transform")
    add_scale(parser)
    add_force(parser)
    add_device(parser, "cpu")


def run(arguments: Namespace) -> None:
    from dae.index import Index
    from dae.support.outputs import check_outputs, note_outputs
    from dae.support.progress import say

    outputs = [arguments.picture] if arguments.picture else []
    check_outputs(outputs, frame_inputs(arguments, arguments.mask), arguments.force)
    frame = load_frame(arguments)
    index = Index.open(arguments.index, arguments.device)
    scan = frame.scan(_mask(arguments, frame, index))
    result = index.search(scan, arguments.top, arguments.rerank, arguments.scale)
    if arguments.picture:
        from dae.pictures import query_picture, save_picture

        save_picture(query_picture(index, result), arguments.picture)
        note_outputs(outputs)
    print(json.dumps(result.as_dict()) if arguments.json else _text(result))
    if result.matches[0].poor_fit:
        say("The first model fits poorly: the catalogue may lack this shape, or the mask is off")


def _mask(arguments: Namespace, frame: "Frame", index: "Index") -> "np.ndarray":
    from dae.data.formats.masks import read_mask

    prompts = arguments.click, arguments.exclude, arguments.box
    if arguments.mask and any(prompts):
        raise ValueError("give either --mask, or --click and --box")
    if arguments.instance is not None and not arguments.mask:
        raise ValueError("--instance needs the instance image as --mask")
    if any(prompts):
        from dae.segment import segment

        return segment(frame, *prompts, index.method)
    if not arguments.mask:
        if frame.depth.any(axis=0).mean() > WHOLE_ROOM:
            raise ValueError(
                f"{arguments.depth}: shows more than a cut-out object; "
                "say which with --mask, --click X,Y or --box X0,Y0,X1,Y1"
            )
        return frame.depth > 0
    mask = read_mask(arguments.mask, frame.depth.shape, arguments.instance)
    if not frame.depth[mask].any():
        raise ValueError(f"{arguments.mask}: covers no reading of {arguments.depth}")
    return mask


def _text(result: "Result") -> str:
    from dae.support.tables import SIDES, fit_text, printable, size_text, table

    rows = (
        (
            rank,
            match.model,
            match.score,
            size_text(match.dimensions),
            f"{match.confidence:.0%}",
            fit_text(match.fit_error_cm, match.poor_fit),
        )
        for rank, match in enumerate(result.matches, 1)
    )
    text = table(["rank", "model", "score", SIDES, "confidence", "fit error"], rows)
    other = {"none that it knows": 1 - sum(result.probabilities.values())}
    classes = [*result.probabilities.items(), *other.items()] if result.probabilities else []
    classes.sort(key=lambda item: -item[1])
    likely = ", ".join(
        f"{name} {probability:.0%}" for name, probability in classes if probability >= LIKELY
    )
    return f"{text}\n\nClass: {printable(likely)}" if likely else text
