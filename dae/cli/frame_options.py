"""The options that name a scan, shared by `dae query`, `dae scene` and `dae encode`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dae.cli.mask_options import PROMPTS
from dae.cli.options import numbers

if TYPE_CHECKING:
    from dae.data.scan import Frame
    from dae.index import Index

# The options that mean nothing for each kind of scan.
NEEDLESS = {
    "a depth image": ("scan_units",),
    "a folder of frames": ("scan_units", *PROMPTS),
    "a walk": ("scan_units", "camera_height", *PROMPTS),
    "a cloud": ("camera", "depth_scale", "camera_height", *PROMPTS),
}


def add_frame_options(
    parser: ArgumentParser, kinds: str, name: str = "SCAN", nargs: Any = None
) -> None:
    """Add SCAN, --camera, --depth-scale, --scan-units, --up-vector and --camera-height."""
    parser.add_argument("depth", type=Path, metavar=name, nargs=nargs, help=kinds)
    parser.add_argument(
        "--camera",
        metavar="FILE",
        help="intrinsics: a JSON, YAML, text or .npy file, or one of nyu, tum, kinect2, "
        "kinect2-unmirrored and realsense (default: camera.json beside SCAN or in its scan "
        "folder)",
    )
    parser.add_argument(
        "--depth-scale",
        metavar="UNITS",
        help="stored units per metre (1000 for millimetres), or m, cm, mm, tum or sunrgbd "
        "(default: the camera's; a float image without one is in metres)",
    )
    parser.add_argument(
        "--scan-units",
        choices=("m", "cm", "mm", "in", "ft"),
        help="of a point cloud or a room's mesh (default: m, if that is plausible)",
    )
    parser.add_argument(
        "--up-vector",
        type=numbers("X,Y,Z"),
        metavar="X,Y,Z",
        help="up, with x right, y down and z forward; a level camera has --up-vector=0,-1,0. "
        "For a cloud or a walk, in its own coordinates (default: estimated)",
    )
    parser.add_argument(
        "--camera-height",
        type=float,
        metavar="METRES",
        help="above the floor (default: estimated from the frame)",
    )


def refuse_options(arguments: Namespace, kind: str) -> None:
    """Refuse the options that a scan of this kind would ignore."""
    for name in NEEDLESS[kind]:
        if getattr(arguments, name, None) not in (None, []):
            option = f"--{name.replace('_', '-')}"
            raise ValueError(f"{arguments.depth}: is {kind}, which takes no {option}")


def load_frame(arguments: Namespace) -> "Frame":
    """The frame that those options name."""
    from dae.data.frames import read_frame
    from dae.data.scan import Frame

    refuse_options(arguments, "a depth image")
    depth, camera = read_frame(arguments.depth, arguments.camera, arguments.depth_scale)
    return Frame(depth, camera, arguments.up_vector, arguments.camera_height)


def open_index(arguments: Namespace) -> "Index":
    """The models that RUN|INDEX and --where name."""
    from dae.index import Index

    return Index.open(arguments.index, arguments.device).where(arguments.where)


def frame_inputs(arguments: Namespace, *others: Path | None) -> list[Path]:
    """Every file that a command reads: the frame's, the index's, and `others`."""
    from dae.data.frames import camera_places

    cameras = [Path(arguments.camera)] if arguments.camera else camera_places(arguments.depth)
    return [arguments.depth, *cameras, *arguments.index.glob("*"), *filter(None, others)]
