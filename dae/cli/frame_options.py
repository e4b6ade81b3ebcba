"""The options that name a depth frame, shared by `dae query` and `dae scene`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dae.cli.options import numbers

if TYPE_CHECKING:
    from dae.data.scan import Scan


def add_frame_options(parser: ArgumentParser) -> None:
    """Add DEPTH, --camera, --depth-scale, --up-vector and --camera-height."""
    parser.add_argument(
        "depth", type=Path, metavar="DEPTH", help="16-bit PNG, TIFF or PGM, float TIFF, or .npy"
    )
    parser.add_argument(
        "--camera",
        metavar="FILE",
        help="intrinsics: camera.json, Open3D JSON, ROS YAML, a 3x3 text matrix, or one of nyu, "
        "tum, kinect2 and realsense (default: camera.json beside DEPTH or in its scan folder)",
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


def load_frame(arguments: Namespace) -> "Scan":
    """The frame, with every reading in its mask."""
    from dae.data.frames import read_frame
    from dae.data.scan import Scan
    from dae.geometry.ground import with_ground

    depth, camera = read_frame(arguments.depth, arguments.camera, arguments.depth_scale)
    return with_ground(Scan(depth, depth > 0, camera), arguments.up_vector, arguments.camera_height)
