"""`dae scene RUN|INDEX DEPTH`: pose a model for each object of a frame, and write a GLB file."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from dae.cli.frame_options import add_frame_options, frame_inputs, load_frame
from dae.cli.mask_options import add_scene_mask_options, load_scene_masks
from dae.cli.options import add_device, add_force, add_scale


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=Path, metavar="RUN|INDEX")
    add_frame_options(parser)
    add_scene_mask_options(parser)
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
    scene = furnish(index, frame, load_scene_masks(arguments, frame, index), arguments.scale)
    placements = scene.placements()
    write_atomically(arguments.out, scene.glb(arguments.points))
    write_json(listing, placements)
    note_outputs(outputs)
    print(json.dumps(placements) if arguments.json else _text(placements))
    say(f"Wrote {arguments.out} and {listing}")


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
