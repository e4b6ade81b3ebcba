"""The options that name a depth frame, shared by `dae query` and `dae scene`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from render.camera import Camera


def add_frame_options(parser: ArgumentParser) -> None:
    """Add DEPTH, --camera and --depth-scale."""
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


def load_frame(arguments: Namespace) -> "tuple[np.ndarray, Camera]":
    """Depth (H, W) in metres, and its camera."""
    from dae.data.frames import read_frame

    return read_frame(arguments.depth, arguments.camera, arguments.depth_scale)
