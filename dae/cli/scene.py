"""`dae scene RUN|INDEX SCAN`: pose a model for each object of a scan, and write a GLB file."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dae.cli.frame_options import (
    add_frame_options,
    frame_inputs,
    load_frame,
    open_index,
    refuse_options,
)
from dae.cli.mask_options import add_scene_mask_options, has_prompts, load_scene_masks
from dae.cli.options import add_device, add_force, add_scale, add_where

if TYPE_CHECKING:
    from dae.scene import Scene

WALK_FILES = "camera.json", "depth/*", "pose/*", "*.depth.*", "*.pose.*"


class Outputs(NamedTuple):
    """The files of one scene."""

    glb: Path
    listing: Path
    picture: Path | None

    @classmethod
    def named(cls, glb: Path, picture: Path | None) -> "Outputs":
        """The listing lies beside the GLB file."""
        return cls(glb, glb.with_suffix(".json"), picture)


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("index", type=Path, metavar="RUN|INDEX")
    add_frame_options(
        parser, "a depth image, a folder of them, a walk, a point cloud or a room's mesh"
    )
    add_scene_mask_options(parser)
    text = "FILE.json gets the placements. For a folder of frames, a folder"
    add("--out", type=Path, required=True, metavar="FILE.glb", help=text)
    text = "save the scene over the scan. For a folder of frames, a folder"
    add("--picture", type=Path, metavar="FILE", help=text)
    add("--points", action="store_true", help="put the scan's points in the scene too")
    add("--json", action="store_true", help="print the placements as JSON")
    add_where(parser)
    add_scale(parser)
    add_force(parser)
    add_device(parser, "cpu")


def run(arguments: Namespace) -> int:
    from dae.data.walks import is_walk

    if arguments.depth.is_dir() and not is_walk(arguments.depth):
        return _each_frame(arguments)
    _one_scan(arguments)
    return 0


def _one_scan(arguments: Namespace) -> None:
    from dae.data.formats.clouds import is_cloud
    from dae.data.surveys import read_survey
    from dae.scene import furnish
    from dae.support.progress import say

    scan, outputs = arguments.depth, Outputs.named(arguments.out, arguments.picture)
    if arguments.out.suffix.lower() != ".glb":
        raise ValueError(f"{arguments.out}: --out must end in .glb")
    of_walk = [path for pattern in WALK_FILES for path in scan.glob(pattern)]
    _check(arguments, [outputs], [*of_walk, arguments.instances])
    if scan.is_dir() or is_cloud(scan):
        refuse_options(arguments, "a walk" if scan.is_dir() else "a cloud")
        index, given = open_index(arguments), (arguments.camera, arguments.depth_scale)
        survey = read_survey(scan, *given, arguments.scan_units, arguments.up_vector)
        scene = furnish(index, survey, scale=arguments.scale)
    else:
        frame, index = load_frame(arguments), open_index(arguments)
        masks = load_scene_masks(arguments, frame, index) if has_prompts(arguments) else None
        scene = furnish(index, frame, masks, arguments.scale)
    placements = _write(scene, outputs, arguments.points)
    print(json.dumps(placements) if arguments.json else _text(placements))
    for line in _left_out(scene):
        say(line)
    say(f"Wrote {outputs.glb} and {outputs.listing}")


def _each_frame(arguments: Namespace) -> int:
    """A scene for each frame of a folder. A broken frame is named and skipped."""
    from dae.data.frames import camera_places, depth_files, series_sensor
    from dae.data.scan import Frame
    from dae.scene import furnish
    from dae.support.parallel import thread_map
    from dae.support.progress import say
    from dae.support.tables import printable

    refuse_options(arguments, "a folder of frames")
    files, out, pictures = depth_files(arguments.depth), arguments.out, arguments.picture
    out = out.with_suffix("") if out.suffix.lower() == ".glb" else out
    outputs = [
        Outputs.named(out / f"{file.stem}.glb", pictures and pictures / f"{file.stem}.png")
        for file in files
    ]
    _check(arguments, outputs, [*files, *camera_places(files[0])])
    index, sensor = (
        open_index(arguments),
        series_sensor(files, arguments.camera, arguments.depth_scale),
    )

    def work(number: int) -> "Scene | ValueError":
        try:
            frame = Frame(*sensor.read(files[number]), arguments.up_vector, arguments.camera_height)
        except ValueError as error:
            return error
        return furnish(index, frame, scale=arguments.scale)

    listed = {}
    for file, own, scene in zip(files, outputs, thread_map(work, range(len(files))), strict=True):
        if isinstance(scene, ValueError):
            say(printable(f"Skipped {scene}"))
            continue
        listed[file.stem] = _write(scene, own, arguments.points)
        if not arguments.json:
            print(
                "\n".join([printable(file.name), _text(listed[file.stem]), *_left_out(scene), ""])
            )
    if arguments.json:
        print(json.dumps(listed))
    say(f"Wrote {len(listed):,} scenes to {out}")
    return 0 if len(listed) == len(files) else 3


def _check(arguments: Namespace, outputs: list[Outputs], inputs: list[Path | None]) -> None:
    from dae.support.outputs import check_outputs

    if outputs[0].picture:
        from dae.pictures import picture_format

        picture_format(outputs[0].picture)
    paths = [path for own in outputs for path in own if path]
    check_outputs(paths, frame_inputs(arguments, *inputs), arguments.force)


def _write(scene: "Scene", outputs: Outputs, points: bool) -> list[dict[str, Any]]:
    from dae.support.outputs import note_outputs
    from dae.support.storage import write_atomically, write_json

    placements = scene.placements()
    write_atomically(outputs.glb, scene.glb(points))
    write_json(outputs.listing, placements)
    if outputs.picture:
        from dae.pictures import save_picture
        from dae.scene.picture import scene_picture

        save_picture(scene_picture(scene), outputs.picture)
    note_outputs([path for path in outputs if path])
    return placements


def _text(placements: list[dict[str, Any]]) -> str:
    from dae.support.tables import matches_table

    numbered = {placed["object"]: placed for placed in placements}
    return matches_table("object", numbered) if placements else "No object was found."


def _left_out(scene: "Scene") -> Iterator[str]:
    from dae.support.tables import printable, size_text

    for thing in scene.left_out():
        kind, where = (
            printable(thing["label"] or "thing"),
            ", ".join(f"{x:.2f}" for x in thing["position"]),
        )
        yield f"No model explains the {kind} at ({where}), {size_text(thing['sides'])} m"
