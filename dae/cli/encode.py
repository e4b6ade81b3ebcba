"""`dae encode RUN|INDEX [SOURCE] --out FILE.npz`: write codes and descriptors as arrays."""

import io
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dae.cli.frame_options import add_frame_options, frame_inputs, load_frame
from dae.cli.mask_options import add_mask_options, has_prompts, load_mask
from dae.cli.options import add_device, add_force, add_up_axis

SOURCES = (
    "a scan folder or .mat file, a depth image, or a mesh, folder or zip of meshes "
    "(default: the run's own scans and models)"
)
OF_A_FRAME = "camera", "depth_scale", "scan_units", "up_vector", "camera_height"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="RUN|INDEX")
    add_frame_options(parser, SOURCES, "SOURCE", "?")
    text = "gets codes, descriptors, names, classes, splits and rooms, for numpy.load"
    parser.add_argument("--out", type=Path, metavar="FILE.npz", required=True, help=text)
    add_mask_options(parser)
    add_up_axis(parser)
    add_force(parser)
    add_device(parser, "cpu")


def run(arguments: Namespace) -> None:
    import numpy as np

    from dae.codes import encode
    from dae.data.formats.pixels import IMAGE_SUFFIXES
    from dae.index import Index
    from dae.support.outputs import check_outputs, note_outputs
    from dae.support.storage import write_atomically
    from dae.support.tables import printable

    source, out = arguments.depth, arguments.out
    if out.suffix != ".npz":
        raise ValueError(f"{out}: the name must end in .npz")
    inputs = frame_inputs(arguments, arguments.mask) if source else arguments.index.glob("*")
    check_outputs([out], inputs, arguments.force)
    if source and source.suffix.lower() in IMAGE_SUFFIXES:
        frame, index = load_frame(arguments), Index.open(arguments.index, arguments.device)
        source = frame.scan(load_mask(arguments, frame, index))
    elif has_prompts(arguments) or any(vars(arguments)[name] is not None for name in OF_A_FRAME):
        raise ValueError("the options for a camera and a mask go with one depth image as SOURCE")
    found = encode(arguments.index, source, up=arguments.up, device=arguments.device)
    np.savez(content := io.BytesIO(), allow_pickle=False, **found._asdict())
    write_atomically(out, content.getvalue())
    note_outputs([out])
    print(printable(f"{out}: codes {found.codes.shape} and descriptors {found.descriptors.shape}"))
