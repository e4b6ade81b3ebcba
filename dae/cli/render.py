"""`dae render MESH`: write a mesh's standard depth views and a contact sheet."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from dae.cli.options import add_force, add_renderer, add_up_axis

DEPTH_SCALE = 1000  # stored units per metre


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("mesh", type=Path, metavar="MESH", help="a mesh file")
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="where to write (default: NAME_views)"
    )
    add_up_axis(parser)
    add_renderer(parser)
    add_force(parser)


def run(arguments: Namespace) -> None:
    import numpy as np
    from PIL import Image

    from dae.data.models import load_models
    from dae.pictures import save_picture
    from dae.support.outputs import check_outputs, note_outputs
    from dae.support.progress import say
    from dae.support.storage import check_unused, write_atomically
    from render.collection import Collection, axis_of
    from render.depth import choose_renderer
    from render.sheet import contact_sheet
    from render.views import VIEW_CAMERA, VIEW_COUNT, standard_views

    collection = Collection(arguments.mesh)
    if len(collection) > 1:
        raise ValueError(f"{arguments.mesh}: holds {len(collection)} meshes; name one mesh file")
    [model] = load_models(collection, collection.names, arguments.up)
    if isinstance(model, ValueError):
        raise model
    out = arguments.out or Path(f"{Path(model.name).stem}_views")
    names = [f"depth/{index:02d}.png" for index in range(VIEW_COUNT)]
    outputs = [out / name for name in (*names, "poses.json", "camera.json", "sheet.png")]
    check_outputs(outputs, [arguments.mesh], arguments.force)
    if not (arguments.force or (out / "poses.json").exists()):
        check_unused(out)

    renderer, poses = choose_renderer(arguments.renderer), standard_views(model.mesh)
    views = renderer.render(model.mesh, poses, VIEW_CAMERA)
    from_file = dict(zip(names, (poses @ model.from_file).tolist(), strict=True))
    write_atomically(out / "poses.json", json.dumps(from_file))
    camera = asdict(VIEW_CAMERA) | {"depth_scale": DEPTH_SCALE}
    write_atomically(out / "camera.json", json.dumps(camera, indent=2))
    for name, view in zip(names, views, strict=True):
        save_picture(Image.fromarray(np.rint(view * DEPTH_SCALE).astype(np.uint16)), out / name)
    caption = (
        f"Read with {axis_of(model)} up. If the model is not standing upright "
        "on the floor, name its upward axis with --up."
    )
    save_picture(contact_sheet(model.mesh, views, caption), out / "sheet.png")
    note_outputs(outputs)
    say(f"Rendered {len(views)} views with the {renderer} renderer. Look at {out / 'sheet.png'}")
