"""`dae index RUN MESHES --out INDEX`: make meshes searchable, or bring an index up to date."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dae.cli.options import add_device, add_renderer, add_table, add_up_axis

SOME_SKIPPED = 3  # the exit status; argparse has 2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run, or an index made from it")
    parser.add_argument("meshes", type=Path, metavar="MESHES", help="a folder or zip of meshes")
    parser.add_argument("--out", type=Path, metavar="INDEX", required=True, help="its folder")
    parser.add_argument("--add", action="store_true", help="beside the index's other sources")
    parser.add_argument(
        "--prune",
        action="store_true",
        help="let many models go that MESHES no longer has, or let it replace the other sources",
    )
    parser.add_argument(
        "--units",
        choices=("m", "cm", "mm", "in"),
        help="the meshes are at their true size in this unit, and keep it in their poses",
    )
    add_table(parser)
    add_up_axis(parser)
    add_device(parser)
    add_renderer(parser)
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="a Dask cluster whose workers have depth-dae, and MESHES at the same path",
    )


def run(arguments: Namespace) -> int:
    from dae.index.update import update_index
    from dae.support.progress import say
    from dae.support.tables import printable

    names = "up", "units", "table", "add", "prune", "device", "renderer", "scheduler"
    options = {name: getattr(arguments, name) for name in names}
    changes = update_index(arguments.run, arguments.meshes, arguments.out, **options)
    for fault in changes.skipped:
        say(printable(f"Skipped {fault}"))
    print(f"{arguments.out}: {changes}")
    return SOME_SKIPPED if changes.skipped else 0
