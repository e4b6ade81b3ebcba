"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable


def add_device(parser: ArgumentParser, default: str = "auto") -> None:
    """Add --device."""
    parser.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda"),
        default=default,
        help="auto takes the GPU if a test kernel runs on it (default: %(default)s)",
    )


def add_renderer(parser: ArgumentParser) -> None:
    """Add --renderer."""
    parser.add_argument(
        "--renderer",
        choices=("auto", "gl", "cpu"),
        default="auto",
        help="auto takes hardware OpenGL if a test draw is right, and else the CPU rasteriser",
    )


def add_force(parser: ArgumentParser) -> None:
    """Add --force."""
    text = "replace files that are not an earlier output; an input is never replaced"
    parser.add_argument("--force", action="store_true", help=text)


def add_up_axis(parser: ArgumentParser) -> None:
    """Add --up, for mesh files."""
    parser.add_argument(
        "--up",
        metavar="AXIS",
        help="the meshes' upward axis: x, y, z, or as in --up=-y (default: z; glTF is always y)",
    )


def add_scale(parser: ArgumentParser) -> None:
    """Add --scale."""
    parser.add_argument(
        "--scale",
        choices=("fixed", "uniform", "axes"),
        help="how a model's size may change (default: fixed if it was indexed with --units, "
        "and else along each of its axes)",
    )


def add_data(parser: ArgumentParser) -> None:
    """Add --meshes, --scans, --raw and --up."""
    parser.add_argument(
        "--meshes",
        metavar="PATH",
        help="a folder or zip with a folder for each class (default: built-in furniture)",
    )
    parser.add_argument(
        "--scans",
        metavar="PATH",
        help="a scan folder or nyu_depth_v2_labeled.mat (default: none with --meshes, "
        "and else simulated scans)",
    )
    parser.add_argument(
        "--raw", action="store_true", default=None, help="read the .mat file's rawDepths"
    )
    add_up_axis(parser)


def numbers(names: str) -> Callable[[str], tuple[float, ...]]:
    """An option's type: as many numbers as `names` has, such as "X,Y"."""

    def parse(text: str) -> tuple[float, ...]:
        try:
            return tuple(float(n) for n, _ in zip(text.split(","), names.split(","), strict=True))
        except ValueError:
            raise ArgumentTypeError(f"expected numbers as {names}, not {text!r}") from None

    return parse
