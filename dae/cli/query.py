"""`dae query RUN|INDEX SCAN`: find and pose the models closest to one object."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dae.cli.frame_options import (
    add_frame_options,
    frame_inputs,
    load_frame,
    open_index,
    refuse_options,
)
from dae.cli.mask_options import add_mask_options, load_mask
from dae.cli.options import add_device, add_force, add_scale, add_where

if TYPE_CHECKING:
    from dae.index import Index, Result

LIKELY = 0.02  # classes less probable than this are not printed


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=Path, metavar="RUN|INDEX")
    add_frame_options(parser, "a depth image, or a point cloud of one object")
    add_mask_options(parser)
    add("--top", type=int, default=10, metavar="K", help="how many models (default: 10)")
    add("--rerank", action=BooleanOptionalAction, help="by fit (default: for the dae method)")
    add("--picture", type=Path, metavar="FILE", help="save the scan and its posed matches as PNG")
    add("--json", action="store_true", help="print JSON, with each model's transform")
    add_where(parser)
    add_scale(parser)
    add_force(parser)
    add_device(parser, "cpu")


def run(arguments: Namespace) -> None:
    from dae.data.formats.clouds import is_cloud
    from dae.support.outputs import check_outputs, note_outputs
    from dae.support.progress import say

    outputs = [arguments.picture] if arguments.picture else []
    check_outputs(outputs, frame_inputs(arguments, arguments.mask), arguments.force)
    index, result = (_of_points if is_cloud(arguments.depth) else _of_frame)(arguments)
    if arguments.picture:
        from dae.pictures import query_picture, save_picture

        save_picture(query_picture(index, result), arguments.picture)
        note_outputs(outputs)
    print(json.dumps(result.as_dict()) if arguments.json else _text(result))
    if result.matches[0].poor_fit:
        say("The first model fits poorly: the catalogue may lack this shape, or the mask is off")


def _of_frame(arguments: Namespace) -> "tuple[Index, Result]":
    frame, index = load_frame(arguments), open_index(arguments)
    scan = frame.scan(load_mask(arguments, frame, index))
    return index, index.search(scan, arguments.top, arguments.rerank, arguments.scale)


def _of_points(arguments: Namespace) -> "tuple[Index, Result]":
    from dae.data.formats.clouds import read_cloud
    from dae.scene import search_points

    refuse_options(arguments, "a cloud")
    if arguments.rerank is False:
        raise ValueError(f"{arguments.depth}: is a cloud, whose matches are always re-ranked")
    cloud, index = read_cloud(arguments.depth), open_index(arguments)
    how = arguments.scan_units, arguments.up_vector, arguments.top, arguments.scale
    return index, search_points(index, cloud, *how, name=str(arguments.depth))


def _text(result: "Result") -> str:
    from dae.support.tables import matches_table, printable

    text = matches_table("rank", {n: m.as_dict() for n, m in enumerate(result.matches, 1)}, "score")
    other = {"none that it knows": 1 - sum(result.probabilities.values())}
    classes = [*result.probabilities.items(), *other.items()] if result.probabilities else []
    classes.sort(key=lambda item: -item[1])
    likely = ", ".join(
        f"{name} {probability:.0%}" for name, probability in classes if probability >= LIKELY
    )
    return f"{text}\n\nClass: {printable(likely)}" if likely else text
