"""The experiments whose result is a table of retrieval figures."""

from collections.abc import Iterator

import numpy as np

from dae.report import plots
from dae.report.page import Part, Picture, Table
from dae.reproduce import thesis
from dae.reproduce.lab import Lab
from dae.reproduce.trials import GALLERIES, Trial
from dae.support.intervals import Estimate, bootstrap
from dae.support.tables import COLUMNS

HEADLINES = [(gallery, name) for gallery in GALLERIES for name in ("nn", "map")]
HEADLINE_NAMES = [f"{gallery} {COLUMNS[name]}" for gallery, name in HEADLINES]


def estimates(lab: Lab, trial: Trial, figures: list[tuple[str, str]]) -> list[Estimate]:
    """A trial's figures, each given as a gallery and a name, with their intervals."""
    outcome, rooms = lab.outcome(trial), lab.rooms(trial)
    return [bootstrap(outcome.figure(*figure), rooms) for figure in figures]


def methods(lab: Lab, trials: dict[tuple[str, str], Trial]) -> Iterator[Part]:
    """Every method on every class set and both galleries, with PR curves and training times."""
    yield (
        "The views gallery ranks all 95 rendered views of every model, and the models gallery "
        "ranks the models. nt, cm, sm, scm and pnn have one descriptor a model, so their two "
        "galleries are the same. The commonest class is that of the training scans, ranked first "
        "for every query. dae is the default method, by descriptor alone, with no geometric fit."
    )
    if not lab.unseen:
        yield "Each method ranks the very meshes whose labels it learnt. No unseen ones were given."
    sets = list(dict.fromkeys(categories for categories, _ in trials))
    for categories in sets:
        rows = {row: trial for (c, row), trial in trials.items() if c == categories}
        for gallery in GALLERIES:
            yield _methods_table(lab, rows, categories, gallery)
        if lab.unseen:
            yield _unseen_table(lab, rows, categories)
        outcomes = {row: lab.outcome(trial) for row, trial in rows.items()}
        curves = {g: {row: o.tensors[f"{g}.pr"] for row, o in outcomes.items()} for g in GALLERIES}
        yield Picture(f"Precision and recall on classes {categories}.", plots.pr_curves(curves))
    times = []
    for row in dict.fromkeys(row for _, row in trials):
        found = [lab.outcome(trials[categories, row]) for categories in sets]
        seconds = [f"{s:.1f}" for o in found for s in (o.seconds, o.processor_seconds)]
        times += [[row, found[-1].device, *seconds]] if found[-1].seconds else []
    yield Table(
        "times",
        "Seconds of training, on the clock and of the processor. Shared inputs (views, ScSPM and "
        "LD-SIFT) are left out; dae's time includes making its own. The thesis took 1,086 s for "
        "7,000 steps on a GTX 750.",
        ["method", "device", *(f"classes {c}, {t}" for c in sets for t in ("clock", "processor"))],
        times,
    )


def _methods_table(lab: Lab, rows: dict[str, Trial], categories: str, gallery: str) -> Table:
    beside = thesis.FIGURES if gallery == "views" and categories in thesis.ROWS else ()
    cells = []
    for row, trial in rows.items():
        published = thesis.published(categories, row)
        measured = estimates(lab, trial, [(gallery, name) for name in COLUMNS])
        cells.append([row, *measured, *map(published.get, beside)])
    rooms = lab.rooms(next(iter(rows.values())))
    return Table(
        f"methods-{categories}-{gallery}",
        f"Classes {categories}, {gallery} gallery: {_counted(rooms)}.",
        ["method", *COLUMNS.values(), *(f"published {COLUMNS[name]}" for name in beside)],
        cells,
    )


def _unseen_table(lab: Lab, rows: dict[str, Trial], categories: str) -> Table:
    cells = []
    for row, trial in rows.items():
        outcome = lab.outcome(trial)
        change = outcome.figure("unseen", "map") - outcome.figure("models", "map")
        measured = estimates(lab, trial, [("unseen", name) for name in COLUMNS])
        cells.append([row, *measured, bootstrap(change, lab.rooms(trial))])
    count = len(lab.others(next(iter(rows.values()))))
    return Table(
        f"methods-{categories}-unseen",
        f"Classes {categories}, a models gallery of {count:,} meshes that nothing was trained on.",
        ["method", *COLUMNS.values(), "mAP less that on the training meshes"],
        cells,
    )


def grid(lab: Lab, trials: dict[tuple[int, int], Trial]) -> Iterator[Part]:
    """SSDAA at each depth of encoder and decoder."""
    found = {key: estimates(lab, trial, HEADLINES) for key, trial in trials.items()}
    encoders, decoders = (sorted(set(layers)) for layers in zip(*trials, strict=True))
    values = np.array([[found[e, d] for d in decoders] for e in encoders])[..., 0]
    panels = {name: values[..., i] for i, name in enumerate(HEADLINE_NAMES) if "views" in name}
    yield (
        "ssdaa with other widths. A decoder's output layer counts, and without a decoder the "
        "classifier reads the code. The thesis found the best mAP at 3 and 2 layers, and the best "
        "NN at 4 and 2."
    )
    yield Picture(
        f"Classes {trials[encoders[0], decoders[0]].categories}. The best is bold.",
        plots.heat_maps(
            panels, encoders, decoders, xlabel="decoder layers", ylabel="encoder layers"
        ),
    )
    rows = [[*key, trials[key].changes["arch"], *cells] for key, cells in found.items()]
    header = ["encoder layers", "decoder layers", "arch", *HEADLINE_NAMES]
    yield Table("grid", "Each network of the grid.", header, rows)


def real_data(lab: Lab, trials: dict[tuple[str, str], Trial]) -> Iterator[Part]:
    """SSDA-2 with all, half or none of the real training scans."""
    rows = [
        [
            *key,
            len(lab.data(trial)[0].scans),
            *estimates(lab, trial, HEADLINES),
            thesis.NN_BY_SHARE.get(trial.categories, {}).get(trial.share),
        ]
        for key, trial in trials.items()
    ]
    header = ["classes", "real data", "training scans", *HEADLINE_NAMES, "published NN"]
    yield Table("scans", "ssda2 with less real data. The half is one of whole rooms.", header, rows)


def settings(lab: Lab, trials: dict[int, Trial]) -> Iterator[Part]:
    """The presets' open settings, beside departures from them."""
    rows = [[t.changed or "none", *estimates(lab, t, HEADLINES)] for t in trials.values()]
    rooms = lab.rooms(trials[0])
    caption = (
        f"ssdaa on classes {trials[0].categories}, scored on validation rooms that it was not "
        f"trained on: {_counted(rooms)}."
    )
    yield Table("settings", caption, ["change from the preset", *HEADLINE_NAMES], rows)


def _counted(rooms: list[str]) -> str:
    return f"{len(rooms):,} scans of {len(set(rooms))} rooms"
