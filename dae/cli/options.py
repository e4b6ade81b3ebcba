"""Options that several commands share."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any


def add_device(parser: ArgumentParser, default: str = "auto") -> None:
    """Add --device."""
    parser.add_argument(
        "--device",
        choices=("auto", "cpu", "cuda", "numpy"),
        default=default,
        help="auto takes the GPU if a test kernel runs on it, and numpy is the readable "
        "code of dae/nn (default: %(default)s)",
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
        help="the meshes' upward axis in every format: x, y, z, or as in --up=-y (default: auto, "
        "which finds y or z for each file)",
    )


def add_table(parser: ArgumentParser) -> None:
    """Add --table."""
    parser.add_argument(
        "--table",
        metavar="FILE.csv",
        help="a row for each mesh: its file, and any of class, up, units, width, depth, height, "
        "and columns of your own, which its matches carry",
    )


class _Where(Action):
    """Gathers each column's values."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, text: Any, *_: Any) -> None:  # type: ignore[override]
        column, equals, value = text.partition("=")
        if not equals or not column.strip():
            parser.error(f"argument --where: expected COLUMN=VALUE, not {text!r}")
        column, so_far = column.strip().casefold(), namespace.where
        namespace.where = so_far | {column: [*so_far.get(column, []), value]}


def add_where(parser: ArgumentParser) -> None:
    """Add --where, whose value is ready for `Index.where`."""
    parser.add_argument(
        "--where",
        action=_Where,
        default={},
        metavar="COLUMN=VALUE",
        help="only models with this class, or this cell in their table; repeat it for more "
        "columns, or for other values of one",
    )


def add_scale(parser: ArgumentParser) -> None:
    """Add --scale."""
    parser.add_argument(
        "--scale",
        choices=("fixed", "uniform", "axes"),
        help="how a model's size may change (default: fixed if --units or --table gave it, "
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
