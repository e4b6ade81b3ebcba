"""`dae scene RUN|INDEX DEPTH`: pose a model for each object of a frame, and write a GLB file."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dae.cli.frame_options import add_frame_options, frame_inputs, load_frame
from dae.cli.options import add_device, add_force, add_scale, numbers

if TYPE_CHECKING:
    import numpy as np

    from dae.data.scan import Frame
    from dae.index import Index


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=Path, metavar="RUN|INDEX")
    add_frame_options(parser)
    add("--instances", type=Path, metavar="FILE", help="an image of each object's number")
    for name, kind, form, text in (
        ("--instance", int, "N", "take only this object of the instance image"),
        ("--click", numbers("X,Y"), "X,Y", "a pixel on an object"),
        ("--box", numbers("X0,Y0,X1,Y1"), "X0,Y0,X1,Y1", "a box around an object"),
    ):
        add(name, type=kind, metavar=form, action="append", default=[], help=f"{text}; repeatable")
    add("--out", type=Path, required=True, metavar="FILE.glb", help="FILE.json gets the placements")
    add("--points", action="store_true", help="put the scan's points in the scene too")
    add("--json", action="store_true", help="print the placements as JSON")
    add_scale(parser)
    add_force(parser)
    add_device(parser, "cpu")


def run(arguments: Namespace) -> None:
    from dae.index import Index
    from dae.scene import furnish
    from dae.support.outputs import check_outputs, note_outputs
    from dae.support.progress import say
    from dae.support.storage import write_atomically, write_json

    if arguments.out.suffix.lower() != ".glb":
        raise ValueError(f"{arguments.out}: --out must end in .glb")
    listing = arguments.out.with_suffix(".json")
    outputs = arguments.out, listing
    check_outputs(outputs, frame_inputs(arguments, arguments.instances), arguments.force)
    frame, index = load_frame(arguments), Index.open(arguments.index, arguments.device)
    scene = furnish(index, frame, _masks(arguments, frame, index), arguments.scale)
    placements = scene.placements()
    write_atomically(arguments.out, scene.glb(arguments.points))
    write_json(listing, placements)
    note_outputs(outputs)
    print(json.dumps(placements) if arguments.json else _text(placements))
    say(f"Wrote {arguments.out} and {listing}")


def _masks(arguments: Namespace, frame: "Frame", index: "Index") -> "dict[int, np.ndarray]":
    from dae.data.formats.masks import read_instances
    from dae.scene import instance_masks, prompt_masks
    from dae.support.progress import say

    path = arguments.instances
    if bool(path) == bool(arguments.click or arguments.box):
        raise ValueError("name the objects either with --instances, or with --click and --box")
    if arguments.instance and not path:
        raise ValueError("--instance needs the instance image as --instances")
    if not path:
        return prompt_masks(frame, arguments.click, arguments.box, index.method)
    instances = read_instances(path, frame.depth.shape)
    try:
        masks = instance_masks(instances, arguments.instance)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    unread = [number for number, mask in masks.items() if not frame.depth[mask].any()]
    if len(unread) == len(masks):
        raise ValueError(f"{path}: no object covers a reading of {arguments.depth}")
    for number in unread:
        say(f"{path}: leaving out instance {number}, which covers no depth reading")
        del masks[number]
    return masks


def _text(placements: list[dict[str, Any]]) -> str:
    from dae.support.tables import SIDES, fit_text, size_text, table

    rows = (
        (
            placed["object"],
            placed["model"],
            size_text(placed["dimensions"]),
            f"{placed['confidence']:.0%}",
            fit_text(placed["fit_error_cm"], placed["poor_fit"]),
        )
        for placed in placements
    )
    return table(["object", "model", SIDES, "confidence", "fit error"], rows)
