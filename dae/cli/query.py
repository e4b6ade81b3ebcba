"""`dae query RUN|INDEX DEPTH`: find and pose the models closest to one object."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dae.cli.frame_options import add_frame_options, frame_inputs, load_frame
from dae.cli.mask_options import add_mask_options, load_mask
from dae.cli.options import add_device, add_force, add_scale

if TYPE_CHECKING:
    from dae.index import Result

LIKELY = 0.02  # classes less probable than this are not printed


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=Path, metavar="RUN|INDEX")
    add_frame_options(parser)
    add_mask_options(parser)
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
    scan = frame.scan(load_mask(arguments, frame, index))
    result = index.search(scan, arguments.top, arguments.rerank, arguments.scale)
    if arguments.picture:
        from dae.pictures import query_picture, save_picture

        save_picture(query_picture(index, result), arguments.picture)
        note_outputs(outputs)
    print(json.dumps(result.as_dict()) if arguments.json else _text(result))
    if result.matches[0].poor_fit:
        say("The first model fits poorly: the catalogue may lack this shape, or the mask is off")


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
