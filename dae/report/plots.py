"""Plots, each as the content of a PNG file. None needs a display, or changes Matplotlib's state."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from dae.methods.trainer import History
from retrieval import RECALLS

PANEL = 3.8, 3.1  # inches
DPI = 100
COLOURS = [*colormaps["tab20"](range(0, 20, 2)), *colormaps["tab20"](range(1, 20, 2))]
BOLD_COLOURS = 10  # the rest are too pale for lines
DOMAINS = {"rendered": "--", "real": "-"}  # and their line styles
LEGENDS = {"rendered": "rendered views", "real": "scans"}  # which may be simulated ones
POINTS = 35  # of a training curve. Longer ones are averaged, since scans are rare in a batch
TITLES = {
    "reconstruction": "reconstruction loss",
    "classification": "classification loss",
    "scan": "scan network's loss",
    "mesh": "mesh network's loss",
    "validation": "mAP on validation rooms",
}
UNSPLIT = ("scan", "mesh", "validation")  # figures that belong to one domain
SHARES = ("accuracy", "validation")  # the other figures of a history are losses

Cloud = Mapping[str, np.ndarray]  # points (N, 3) by the name of their group


def pr_curves(panels: Mapping[str, Mapping[str, Sequence[float] | np.ndarray]]) -> bytes:
    """A panel for each title, with a precision-recall curve (11,) for each name."""
    figure = _figure(len(panels), scale=1.35)
    for axes, (title, curves) in zip(_panels(figure, len(panels)), panels.items(), strict=True):
        for i, (name, precisions) in enumerate(curves.items()):
            style = "-" if i < BOLD_COLOURS else "--"
            axes.plot(RECALLS, precisions, style, color=COLOURS[i % BOLD_COLOURS], label=name)
        axes.set(title=title, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    return _finish(figure)


def training_curves(histories: Mapping[str, History]) -> bytes:
    """A panel for each loss and accuracy, with scans and rendered views apart."""
    columns = dict.fromkeys(name for rows in histories.values() for row in rows for name in row)
    figures = [name for name in columns if "_" not in name and name not in ("step", "seconds")]
    figure = _figure(len(figures))
    for axes, name in zip(_panels(figure, len(figures)), figures, strict=True):
        for colour, (label, history) in zip(COLOURS, histories.items(), strict=False):
            lines = [
                (f"{name}_{d}", f"{label}, {LEGENDS[d]}", style) for d, style in DOMAINS.items()
            ]
            for column, legend, style in [(name, label, "-")] if name in UNSPLIT else lines:
                points = np.array([(row["step"], row[column]) for row in history if column in row])
                if len(points):
                    parts = np.array_split(points, min(POINTS, len(points)))
                    steps, values = np.transpose([part.mean(axis=0) for part in parts])
                    look = {"color": colour, "marker": "." if len(steps) < 10 else None}
                    axes.plot(steps, values, style, label=legend, **look)
        axes.set(title=TITLES.get(name, name), xlabel="step")
        if name in SHARES:
            axes.set(ylim=(0, 1.02))
        elif axes.dataLim.y1 > 10 * axes.dataLim.y0 > 0:
            axes.set(yscale="log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(LogFormatter())
    return _finish(figure)


def heat_maps(
    panels: Mapping[str, np.ndarray], rows: Sequence[int], columns: Sequence[int], **labels: str
) -> bytes:
    """A grid of shaded numbers for each title. `labels` are `xlabel` and `ylabel`."""
    figure = _figure(len(panels))
    for axes, (title, values) in zip(_panels(figure, len(panels)), panels.items(), strict=True):
        axes.imshow(values, "Oranges", vmax=values.max() + np.ptp(values) / 2)
        for (row, column), value in np.ndenumerate(values):
            weight = "bold" if value == values.max() else "normal"
            axes.text(column, row, f"{value:.3f}", ha="center", va="center", size=9, weight=weight)
        axes.set_xticks(range(len(columns)), columns)
        axes.set_yticks(range(len(rows)), rows)
        axes.set(title=title, **labels)
        axes.grid(False)
    return _finish(figure)


def clouds(panels: Mapping[str, Cloud]) -> bytes:
    """A 3-D scatter plot for each title. A group has one colour in all of them."""
    figure = _figure(len(panels), scale=1.2)
    names = list(dict.fromkeys(name for groups in panels.values() for name in groups))
    grid = _panels(figure, len(panels), projection="3d", xticks=[], yticks=[], zticks=[])
    for axes, (title, groups) in zip(grid, panels.items(), strict=True):
        for name, points in groups.items():
            colour = COLOURS[names.index(name) % len(COLOURS)]
            axes.plot(*points.T, ".", color=colour, markersize=3, alpha=0.6, label=name)
        axes.set_title(title, parse_math=False)
        for axis, label in zip((axes.xaxis, axes.yaxis, axes.zaxis), "123", strict=True):
            axis.set_label_text(f"PC{label}")
            axis.labelpad = -12
    return _finish(figure, markerscale=4)


def code_map(points: np.ndarray, labels: np.ndarray, domains: np.ndarray) -> bytes:
    """Points (N, 2), coloured by their `labels` (N,), and beside that by their two `domains`."""
    figure = _figure(2, scale=1.35)
    by_class, by_domain = _panels(figure, 2, xticks=[], yticks=[])
    names = np.unique(labels).tolist()
    for domain, marker, shade in zip(dict.fromkeys(domains), "ox", ("0.7", "0"), strict=False):
        look = {"marker": marker, "markersize": 4, "linestyle": ""}
        for i, name in enumerate(names):
            legend = {"label": name} if marker == "o" and len(names) <= len(COLOURS) else {}
            chosen = points[(labels == name) & (domains == domain)]
            by_class.plot(*chosen.T, color=COLOURS[i % len(COLOURS)], alpha=0.7, **look, **legend)
        by_domain.plot(*points[domains == domain].T, color=shade, label=domain, **look)
    by_class.set(title="by class")
    by_domain.set(title="by domain")
    return _finish(figure, markerscale=1.5)


def image_rows(rows: Mapping[str, np.ndarray], columns: Sequence[str] = ()) -> bytes:
    """A named row for each stack of uint8 images (K, H, W), with any titles of the `columns`."""
    framed = np.pad(list(rows.values()), ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=255)
    _, count, height, width = framed.shape
    figure = Figure(
        (12, 0.6 + 11 * len(rows) * height / (count * width)), DPI, layout="constrained"
    )
    axes = figure.subplots()
    axes.imshow(np.block([list(images) for images in framed]), "gray", vmin=0)
    axes.set_yticks(height * (np.arange(len(rows)) + 0.5), rows)
    axes.set_xticks(width * (np.arange(len(columns)) + 0.5), columns, parse_math=False)
    axes.xaxis.tick_top()
    return _finish(figure)


def _figure(panels: int, scale: float = 1.0) -> Figure:
    size = scale * PANEL[0] * panels + 1.8, scale * PANEL[1]  # with room for a legend
    return Figure(size, DPI, layout="constrained")


def _panels(figure: Figure, count: int, **options: Any) -> Iterator[Any]:
    for axes in figure.subplots(1, count, squeeze=False, subplot_kw=options)[0]:
        axes.grid(alpha=0.3)
        yield axes


def _finish(figure: Figure, **legend: Any) -> bytes:
    """Add one legend for all the panels, and draw."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    lines = {name: line for name, line in lines.items() if not name.startswith("_child")}  # unnamed
    if lines:
        key = figure.legend(lines.values(), lines, loc="outside right center", fontsize=9, **legend)
        for text in key.get_texts():
            text.set_parse_math(False)  # a class's name may hold dollar signs
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()
