"""The short report that every run holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dae.methods.base import Method
from dae.methods.trainer import History
from dae.report.page import Part, Picture, Section, Table, html_page
from dae.support.storage import write_atomically
from dae.support.tables import COLUMNS, GALLERIES, SHAPES, queries_text, shared_rooms_text

REPORT_FILE = "report.html"


def write_run_report(
    folder: Path,
    method: Method,
    history: History,
    metrics: Mapping[str, Any] | None,
    learned: Sequence[Part] = (),
) -> None:
    """Write RUN/report.html. `history` may be empty, and `metrics` None without test scans."""
    from dae.report import plots  # Matplotlib is slow to import, and only this needs it

    summary = f"{method.name} on {len(method.classes)} classes: {', '.join(method.classes)}. "
    sections = []
    if metrics:
        summary += f"The figures are on {queries_text(metrics)}. {shared_rooms_text(metrics)}"
        galleries = {name: metrics[name] for name in GALLERIES if name in metrics}
        curves = plots.pr_curves({"": {name: row["pr"] for name, row in galleries.items()}})
        parts: list[Part] = [
            _figures("gallery", "Means over the queries.", galleries),
            *[SHAPES] * ("shapes" in metrics),
            Picture("Interpolated precision against recall.", curves),
            _figures("class", "The models gallery, by class.", metrics["models"]["per_class"]),
            _confusion(metrics["models"]["confusion"]),
        ]
        sections.append(Section("Retrieval", parts))
    else:
        summary += "There were no test scans to score it on."
    if learned:
        sections.append(Section("What it has learnt", learned))
    if history:
        seconds = sum(row["seconds"] for row in history)
        caption = f"{history[-1]['step']:,} steps in {seconds:,.1f} s."
        curves = plots.training_curves({method.name: history})
        sections.append(Section("Training", [Picture(caption, curves)]))
    rows = [(name, json.dumps(value)) for name, value in asdict(method.settings).items()]
    settings = Table("settings", "What the method was trained with.", ("setting", "value"), rows)
    sections.append(Section("Settings", [settings]))
    page = html_page(f"The run {folder.resolve().name}", summary, sections)
    write_atomically(folder / REPORT_FILE, page)


def _figures(name: str, caption: str, rows: Mapping[str, Any]) -> Table:
    cells = [[label, row["queries"], *map(row.get, COLUMNS)] for label, row in rows.items()]
    return Table(name, caption, [name, "queries", *COLUMNS.values()], cells)


def _confusion(confusion: Mapping[str, Mapping[str, int]]) -> Table:
    return Table(
        "confusion",
        "How often each class of model (columns) came first for each class of scan (rows).",
        ["", *next(iter(confusion.values()))],
        [[truth, *counts.values()] for truth, counts in confusion.items()],
    )
