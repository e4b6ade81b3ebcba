"""Run experiments into a folder, and report on all that the folder then holds.

study.json    the size, the class sets and a digest of the data
trials/       a file for each finished trial, which is all that resuming needs
tables/       CSV
report.html
"""

import re
from collections.abc import Sequence
from pathlib import Path

from dae.data.dataset import Dataset, parse_categories
from dae.nn import Backend
from dae.report.page import Section, Table, csv_text, html_page
from dae.report.summary import REPORT_FILE
from dae.reproduce import TITLES
from dae.reproduce.experiments import experiments
from dae.reproduce.lab import Lab
from dae.reproduce.trials import Size, Trial
from dae.reproduce.unseen import unseen_models
from dae.run import Request
from dae.support.errors import InputError
from dae.support.progress import say
from dae.support.storage import (
    FORMAT,
    check_unused,
    read_json,
    sole_writer,
    write_atomically,
    write_json,
)

STUDY_FILE = "study.json"


def reproduce(
    request: Request,
    names: Sequence[str],
    sets: Sequence[str],
    size: Size,
    ops: Backend,
    out: Path,
    renderer: str = "auto",
    unseen: Path | None = None,
) -> tuple[str, dict[str, Section]]:
    """Run the named experiments on the data of `request`, for these class sets.

    `unseen` is a collection of further meshes to rank; built-in data brings its own.
    Returns the report's summary, and its section for each experiment that is finished in `out`.
    """
    state = {"format": FORMAT, "size": str(size), "class sets": list(sets)}
    _check_destination(out, state)
    dataset = request.dataset()
    state |= dataset.digests | {"data": dataset.digests["data"] + " raw" * request.raw}
    used = dataset.of_classes([label for text in sets for label in parse_categories(text)])
    others = unseen_models(used, unseen, request.up) if unseen or not request.meshes else []
    lab, planned = Lab(dataset, size, ops, out / "trials", renderer, others), experiments(sets)
    wanted = [trial for name in names for trial in planned[name].trials.values()]
    for trial in wanted:
        _check_data(lab, trial)
    with sole_writer(out):
        _check_destination(out, state)
        write_json(out / STUDY_FILE, state)
        try:
            lab.run(wanted, [trial for e in planned.values() for trial in e.trials.values()])
        except KeyboardInterrupt:
            raise KeyboardInterrupt("The finished trials are saved.") from None
        say("Writing the report")
        sections = {
            name: Section(TITLES[name], list(report(lab, trials)))
            for name, (trials, report) in planned.items()
            if all(map(lab.done, trials.values()))
        }
        scans = Path(request.scans).name if request.scans else "synthetic"
        for table in (p for s in sections.values() for p in s.parts if isinstance(p, Table)):
            name = re.sub(r"[^\w-]", "_", table.name)
            text = csv_text(table, size=size.label, data=scans)
            write_atomically(out / "tables" / f"{name}.csv", text)
        summary = _summary(request, dataset, size)
        page = html_page("The published experiments", summary, list(sections.values()))
        write_atomically(out / REPORT_FILE, page)
    return summary, sections


def _check_destination(out: Path, state: dict[str, object]) -> None:
    if (out / STUDY_FILE).exists():
        saved = read_json(out / STUDY_FILE)
        for name, value in state.items():
            if (was := saved.get(name, value) if isinstance(saved, dict) else None) != value:
                detail = "other data" if name in ("data", "pixels") else f"another {name} ({was})"
                raise InputError(f"{out}: was started with {detail}", "out")
    else:
        check_unused(out)


def _check_data(lab: Lab, trial: Trial) -> None:
    """Refuse now what would fail after an hour."""
    if len(set(parse_categories(trial.categories))) < 2:
        raise InputError(f"{trial.categories}: a class set needs two classes or more", "categories")
    data, queries = lab.data(trial)
    if trial.share == 1 and len({record.label for record in data.scans.records}) < 2:
        raise InputError(f"classes {trial.categories} need training scans of two classes", "scans")
    if not len(queries):
        lacking = "training scans of more rooms" if trial.validate else "test scans"
        raise InputError(f"{trial} needs {lacking}", "scans")


def _summary(request: Request, dataset: Dataset, size: Size) -> str:
    meshes = Path(request.meshes).name if request.meshes else "built-in furniture"
    source = (
        "Synthetic data: simulated scans of built-in furniture, which say nothing of real scans"
        if request.synthetic
        else f"Scans of {Path(request.scans or '').name} against meshes of {meshes}"
    )
    return (
        f"{source} ({len(dataset.models):,} meshes, {len(dataset.scans) - len(dataset.test):,} "
        f"training scans and {len(dataset.test):,} test scans). At {size}. Intervals are 95%, by a "
        "bootstrap over rooms. Published figures come from the official NYU Depth V2 at full size, "
        "and are only roughly comparable with those on any other data or size."
    )
