"""The options that name a depth frame, shared by `dae query` and `dae scene`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dae.cli.options import numbers

if TYPE_CHECKING:
    from dae.data.scan import Frame


def add_frame_options(parser: ArgumentParser) -> None:
    """Add DEPTH, --camera, --depth-scale, --up-vector and --camera-height."""
    parser.add_argument(
        "depth",
        type=Path,
        metavar="DEPTH",
        help="16-bit PNG, TIFF or PGM; float TIFF, EXR; .npy",
    )
    parser.add_argument(
        "--camera",
        metavar="FILE",
        help="intrinsics: a JSON, YAML, text or .npy file, or one of nyu, tum, kinect2, "
        "kinect2-unmirrored and realsense (default: camera.json beside DEPTH or in its scan "
        "folder)",
    )
    parser.add_argument(
        "--depth-scale",
        metavar="UNITS",
        help="stored units per metre (1000 for millimetres), or m, cm, mm, tum or sunrgbd "
        "(default: the camera's; a float image without one is in metres)",
    )
    parser.add_argument(
        "--up-vector",
        type=numbers("X,Y,Z"),
        metavar="X,Y,Z",
        help="up, with x right, y down and z forward; a level camera has --up-vector=0,-1,0 "
        "(default: estimated from the frame)",
    )
    parser.add_argument(
        "--camera-height",
        type=float,
        metavar="METRES",
        help="above the floor (default: estimated from the frame)",
    )


def load_frame(arguments: Namespace) -> "Frame":
    """The frame that those options name."""
    from dae.data.frames import read_frame
    from dae.data.scan import Frame

    depth, camera = read_frame(arguments.depth, arguments.camera, arguments.depth_scale)
    return Frame(depth, camera, arguments.up_vector, arguments.camera_height)


def frame_inputs(arguments: Namespace, *others: Path | None) -> list[Path]:
    """Every file that a command reads: the frame's, the index's, and `others`."""
    from dae.data.frames import camera_places

    cameras = [Path(arguments.camera)] if arguments.camera else camera_places(arguments.depth)
    return [arguments.depth, *cameras, *arguments.index.glob("*"), *filter(None, others)]
