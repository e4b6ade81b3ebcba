"""`dae reproduce`: run the published experiments, and write a report and tables."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from dae.cli.options import add_data, add_device, add_renderer
from dae.reproduce import TITLES

CLASS_SETS = ("5", "7", "10")
MAX_CLASS_SET = 200  # bytes, since a class set is part of a file's name


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("experiments", nargs="*", metavar="NAME", help=f"any of {', '.join(TITLES)} (default: all)")
    add_data(parser)
    add(
        "--categories",
        action="append",
        metavar="5|7|10|a,b,c",
        help="a class set; repeatable, and experiments on one set use the last (default: 5, 7, 10)",
    )
    add(
        "--size",
        choices=("full", "reduced"),
        help="reduced has smaller images and fewer steps (default: full on a GPU, else reduced)",
    )
    add("--steps", type=int, metavar="N", help="of every network, in place of the size's own")
    text = "other meshes of the same classes, which every method also ranks and none learns from"
    add("--unseen", type=Path, metavar="PATH", help=text)
    add_device(parser)
    add_renderer(parser)
    add(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="the same command resumes there (default: runs/reproduce-SIZE, or with built-in data "
        "runs/reproduce-SIZE-synthetic)",
    )


def run(arguments: Namespace) -> None:
    from dae.kernels import choose_backend
    from dae.report.page import Table
    from dae.report.summary import REPORT_FILE
    from dae.reproduce.study import reproduce
    from dae.reproduce.trials import SIZES, Trial
    from dae.run import Request
    from dae.support.progress import say
    from dae.support.tables import printable

    names = arguments.experiments or list(TITLES)
    if unknown := [name for name in names if name not in TITLES]:
        raise ValueError(f"there is no experiment {unknown[0]!r}; choose from {', '.join(TITLES)}")
    if arguments.meshes and not arguments.scans:
        raise ValueError("the experiments need labelled scans of those meshes' classes as --scans")
    sets = list(dict.fromkeys(arguments.categories or CLASS_SETS))
    if max(len(categories.encode()) for categories in sets) > MAX_CLASS_SET:
        raise ValueError(f"--categories: a class set may have at most {MAX_CLASS_SET} bytes")
    request = Request(
        meshes=arguments.meshes, scans=arguments.scans, up=arguments.up, raw=bool(arguments.raw)
    )
    ops, why = choose_backend(arguments.device)
    size = SIZES[arguments.size or ("full" if ops.name == "cuda" else "reduced")]
    size = replace(size, fixed_steps=arguments.steps)
    size.method(Trial("dae", sets[0]), ops, 2)  # refuses bad --steps before any reading
    out = arguments.out or Path("runs", f"reproduce-{size.label}{'-synthetic' * request.synthetic}")
    say(f"Device: {why}\nAt {size}")
    summary, sections = reproduce(
        request, names, sets, size, ops, out, arguments.renderer, arguments.unseen
    )
    tables = (part for name in names for part in sections[name].parts if isinstance(part, Table))
    print(printable(summary), *tables, sep="\n\n")
    say(f"The report is {out / REPORT_FILE}, and its tables are in {out / 'tables'}")
