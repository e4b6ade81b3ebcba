"""`dae fetch`: download the official data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def configure(parser: ArgumentParser) -> None:
    """Add the options."""
    parser.add_argument(
        "dataset",
        nargs="?",
        choices=("all", "modelnet10", "nyu"),
        default="all",
        help="modelnet10 is 0.5 GB and nyu 3 GB; both are for academic research (default: all)",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("data"), metavar="FOLDER", help="default: data"
    )


def run(arguments: Namespace) -> None:
    """Download what is missing, and print each file's path."""
    from dae.data.fetch import DATASETS, fetch

    for name, downloads in DATASETS.items():
        if arguments.dataset in ("all", name):
            for download in downloads:
                print(fetch(download, arguments.out))
