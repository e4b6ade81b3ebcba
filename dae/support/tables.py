"""Figures and matches as plain text tables, which are also Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

COLUMNS = {"nn": "NN", "ft": "FT", "st": "ST", "e": "E", "dcg": "DCG", "map": "mAP"}
GALLERIES = ("views", "models", "reranked", "shapes")
SHAPES = (
    "The shapes gallery is new furniture, scanned in simulation. Only the very piece is relevant "
    "there, and elsewhere any of its class."
)
LONGEST_CELL = 40  # characters, of a catalogue's own column
SIDES = "width, height, depth (m)"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns padded to one width. Floats get three decimals."""
    lines = [list(map(_cell, row)) for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def figures_table(title: str, rows: Mapping[str, Mapping[str, Any]]) -> str:
    """The six figures of each named row."""
    cells = ([name, *(row[key] for key in COLUMNS)] for name, row in rows.items())
    return table([title, *COLUMNS.values()], cells)


def metrics_table(metrics: Mapping[str, Any], per_class: bool = False) -> str:
    """What `dae.evaluation.scores.evaluate_index` returned."""
    galleries = {name: metrics[name] for name in GALLERIES if name in metrics}
    parts = [f"{metrics['method']} on {queries_text(metrics)}"]
    parts.append(figures_table("gallery", galleries))
    parts += [SHAPES] * ("shapes" in metrics)
    parts += filter(None, [shared_rooms_text(metrics)])
    if "reranked" in metrics:
        errors = metrics["reranked"]["median_fit_error_cm"]
        parts.append(
            f"Median fit error of the first model: {errors['before']:.1f} cm by descriptor, "
            f"{errors['after']:.1f} cm re-ranked"
        )
    if "prompt" in metrics:
        parts.append(f"Cut out by one {metrics['prompt']}, with a mean IoU of {metrics['iou']:.3f}")
    if per_class:
        models = metrics["models"]
        parts.append(figures_table("models, by class", models["per_class"]))
        parts.append(f"NN averaged over classes: {models['class_nn']:.3f}")
        answers = list(next(iter(models["confusion"].values())))
        rows = ([truth, *counts.values()] for truth, counts in models["confusion"].items())
        parts.append(table(["scan / first model", *answers], rows))
    return "\n\n".join(parts)


def matches_table(title: str, matches: Mapping[int, Mapping[str, Any]], *fields: str) -> str:
    """Numbered matches: these `fields`, the size, the fit, and the catalogue's own columns."""
    columns = list(dict.fromkeys(name for match in matches.values() for name in match["columns"]))
    rows = (
        (
            number,
            *(match[name] for name in ("model", *fields)),
            size_text(match["dimensions"]),
            f"{match['confidence']:.0%}",
            fit_text(match["fit_error_cm"], match["poor_fit"]),
            *(match["columns"].get(name, "")[:LONGEST_CELL] for name in columns),
        )
        for number, match in matches.items()
    )
    return table([title, "model", *fields, SIDES, "confidence", "fit error", *columns], rows)


def finding_table(figures: Mapping[str, Any], per_class: bool = False) -> str:
    """What `dae.evaluation.finding.evaluate_finding` returned."""
    kind = "synthetic" if figures.get("synthetic") else "test"
    rows = {"all": figures["mask_map"]} | (figures["per_class"] if per_class else {})
    header = ["mask AP", *(f"at IoU {iou}" for iou in figures["ious"])]
    return (
        f"{figures['objects']:,} objects in {figures['frames']:,} {kind} frames, with no prompt\n\n"
        f"{table(header, ([name, *values] for name, values in rows.items()))}\n\n"
        f"What a scene places, at IoU {figures['ious'][0]}: precision {figures['precision']:.3f}, "
        f"recall {figures['recall']:.3f}, F1 {figures['f1']:.3f}"
    )


def queries_text(metrics: Mapping[str, Any]) -> str:
    """How many scans the metrics are on, and whether they are synthetic."""
    kind = "synthetic scans of built-in furniture" if metrics.get("synthetic") else "test scans"
    return f"{metrics['queries']:,} {kind}"


def shared_rooms_text(metrics: Mapping[str, Any]) -> str:
    """A caution if any room is in both splits, or else nothing."""
    if not (rooms := metrics.get("shared_rooms")):
        return ""
    named = printable(", ".join(rooms[:5])) + ", ..." * (len(rooms) > 5)
    return f"Rooms with both training and test scans flatter these figures: {len(rooms)} ({named})."


def fit_text(error_cm: float, poor: bool) -> str:
    """A fit error, marked if it is poor."""
    return f"{error_cm:.1f} cm{', poor' * poor}"


def size_text(sides: Sequence[float]) -> str:
    """A model's SIDES, to a centimetre, or to a millimetre if it is small."""
    return " x ".join(f"{side:.{2 + (max(sides) < 0.5)}f}" for side in sides)


def printable(text: str) -> str:
    """Text as one line, with control characters escaped, so that no name can steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value)).replace("|", r"\|")
