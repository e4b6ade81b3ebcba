"""`dae evaluate`: score a run or an index on test scans, or several, or a distance matrix."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dae.cli.options import add_device, add_force

if TYPE_CHECKING:
    from dae.data.labelled import ScanSet


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="RUN|INDEX|MATRIX", help="a matrix is .matrix, .npy or text")
    add("others", type=Path, nargs="*", metavar="RUN", help="further runs, to set beside the first")
    add("--scans", type=Path, metavar="PATH", help="test scans (default: those of the run)")
    add("--raw", action="store_true", help="read the .mat file's rawDepths")
    add("--rerank", action=BooleanOptionalAction, help="by fit (default: for the dae method)")
    text = "cut each object out, in place of its mask. none finds them, and reports mask mAP"
    add("--prompt", choices=("click", "box", "none"), help=text)
    add(
        "--simulated",
        type=float,
        nargs="?",
        const=0.0,
        metavar="HIDDEN",
        help="scan each model in simulation instead, with this share hidden, and look for it",
    )
    add("--export", type=Path, metavar="FOLDER", help="write the distances as PSB .matrix and .cla")
    add(
        "--gallery",
        type=Path,
        metavar="FILE",
        help="a matrix's column classes: .cla, or one a line",
    )
    add(
        "--queries", type=Path, metavar="FILE", help="its rows' (default: the columns, less itself)"
    )
    add("--per-class", action="store_true", help="also print each class's figures")
    add("--json", action="store_true", help="print JSON")
    add_force(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    if arguments.others:
        figures, text = _of_several(arguments)
    elif arguments.source.is_file():
        figures, text = _of_matrix(arguments)
    elif arguments.gallery or arguments.queries:
        raise ValueError(f"{arguments.source}: --gallery and --queries go with a matrix file")
    elif arguments.simulated is not None:
        figures, text = _of_simulated_scans(arguments)
    else:
        figures, text = _of_test_scans(arguments)
    print(json.dumps(figures) if arguments.json else text)


def _of_several(arguments: Namespace) -> tuple[dict[str, Any], str]:
    from dae.evaluation.comparison import compare, comparison_table
    from dae.index import Index
    from dae.methods.saved import RUN_FILE
    from dae.run import read_run

    for name in "prompt", "simulated", "export", "gallery", "queries":
        if vars(arguments)[name] is not None:
            raise ValueError(f"--{name} goes with one run or matrix, and not with a comparison")
    folders = [arguments.source, *arguments.others]
    if twice := [folder for i, folder in enumerate(folders) if folder in folders[:i]]:
        raise ValueError(f"{twice[0]}: is named twice")
    indexes = {str(folder): Index.open(folder, arguments.device) for folder in folders}
    requests = {f: read_run(f)[0] for f in folders if (f / RUN_FILE).exists()}
    owners = {(r.scans, r.raw): f for f, r in requests.items() if r.scans or r.synthetic}
    if len(owners) > 1 and not arguments.scans:
        named = " and ".join(map(str, owners.values()))
        raise ValueError(f"{named} have different scans; choose some with --scans")
    classes = {label for index in indexes.values() for label in index.labels}
    scans, synthetic = _scans(arguments, classes, next(iter(owners.values()), folders[0]))
    figures = compare(indexes, scans, arguments.rerank, synthetic)
    return figures, comparison_table(figures, arguments.per_class)


def _of_matrix(arguments: Namespace) -> tuple[dict[str, Any], str]:
    from dae.evaluation.matrices import score_matrix
    from dae.support.tables import figures_table

    if not arguments.gallery:
        raise ValueError(f"{arguments.source}: a matrix needs its columns' classes as --gallery")
    figures = score_matrix(arguments.source, arguments.gallery, arguments.queries).as_dict()
    rows = [(f"all {figures['queries']:,}", figures)]
    rows += figures["per_class"].items() if arguments.per_class else []
    return figures, figures_table("queries", dict(rows))


def _of_simulated_scans(arguments: Namespace) -> tuple[dict[str, Any], str]:
    from dae.evaluation.scores import evaluate_simulated
    from dae.index import Index
    from dae.support.tables import table

    if arguments.scans or arguments.prompt or arguments.export:
        raise ValueError(
            "--simulated makes its own scans: it takes no --scans, --prompt or --export"
        )
    index = Index.open(arguments.source, arguments.device)
    figures = evaluate_simulated(index, arguments.simulated, arguments.rerank)
    rows = [("all", figures), *(figures["per_class"].items() if arguments.per_class else [])]
    cells = ([name, r["scans"], r["first_share"], r["posed_share"]] for name, r in rows)
    header = ["simulated scans", "count", "true model first", "of those, posed rightly"]
    return figures, table(header, cells)


def _of_test_scans(arguments: Namespace) -> tuple[dict[str, Any], str]:
    from dae.evaluation.matrices import EXPORTED, export_distances
    from dae.evaluation.scores import (
        evaluate_builtin,
        evaluate_index,
        evaluate_prompted,
        relevant_scans,
    )
    from dae.index import Index
    from dae.support.outputs import check_outputs, note_outputs
    from dae.support.tables import finding_table, metrics_table

    outputs = [arguments.export / name for name in EXPORTED] if arguments.export else []
    check_outputs(outputs, [], arguments.force)
    index = Index.open(arguments.source, arguments.device)
    scans, synthetic = _scans(arguments, set(index.labels), arguments.source)
    if arguments.prompt and arguments.export:
        raise ValueError("--export writes the distances of the true masks, and takes no --prompt")
    if arguments.export:
        export_distances(index, scans, arguments.export)
        note_outputs(outputs)
    if arguments.prompt == "none":
        from dae.evaluation.finding import evaluate_finding

        tested = relevant_scans(scans, index.labels)
        figures = evaluate_finding(index, tested) | {"synthetic": synthetic}
        return figures, finding_table(figures, arguments.per_class)
    if arguments.prompt:
        metrics = evaluate_prompted(index, scans, arguments.prompt, arguments.rerank)
    else:
        metrics = (evaluate_builtin if synthetic else evaluate_index)(
            index, scans, arguments.rerank
        )
    metrics["synthetic"] = synthetic
    return metrics, metrics_table(metrics, arguments.per_class)


def _scans(arguments: Namespace, classes: set[str], owner: Path) -> "tuple[ScanSet, bool]":
    """The scans of --scans or else of the run `owner`, and whether they are the built-in ones."""
    from dae.run import scans_of

    scans, synthetic = scans_of(owner, classes, arguments.scans, arguments.raw)
    if scans is None:
        raise ValueError(f"{owner}: has no scans of its own; give --scans or --simulated")
    if not any(record.split == "test" for record in scans.records):
        raise ValueError(f"{arguments.scans or owner}: has no object whose split is test")
    return scans, synthetic
