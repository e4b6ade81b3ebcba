"""The experiments that follow training step by step."""

from collections.abc import Iterator

import numpy as np

from dae.methods.trainer import History
from dae.report import plots
from dae.report.page import Part, Picture, Table
from dae.reproduce.lab import Lab
from dae.reproduce.scores import HEADLINE_NAMES, HEADLINES, estimates
from dae.reproduce.trials import Trial

FINAL_SHARE = 0.1  # of the steps, over which the final losses are averaged
FINALS = [
    f"{figure}_{domain}"
    for figure in ("reconstruction", "classification", "accuracy")
    for domain in plots.DOMAINS
]
GROUPS = {
    ("sda", "ssdaa"): "Without a classifier, and with one",
    ("ssda1", "ssda2"): "The classifier on the code, and on the reconstruction. The thesis found "
    "the second's classification loss lower",
    ("pnn",): "The pair of networks, which sees no rendered views",
    ("dae",): "The default method",
}


def training(lab: Lab, trials: dict[str, Trial]) -> Iterator[Part]:
    """Each network's losses and accuracy, and SSDA-1's against SSDA-2's."""
    histories = {name: lab.outcome(trial).history for name, trial in trials.items()}
    yield (
        f"Classes {trials['sda'].categories}. The figures are those of the training batches, with "
        "dropout on. The reconstruction loss is a sum over pixels, before its weight."
    )
    for names, caption in GROUPS.items():
        curves = plots.training_curves({name: histories[name] for name in names})
        yield Picture(f"{caption}.", curves)
    yield _finals("training", {name: h for name, h in histories.items() if name != "pnn"})


def solver(lab: Lab, trials: dict[str, Trial]) -> Iterator[Part]:
    """SSDAA at several learning rates, and without dropout."""
    histories = {name: lab.outcome(trial).history for name, trial in trials.items()}
    for setting, title in ("rate", "By learning rate."), ("dropout", "With and without dropout."):
        chosen = {n: h for n, h in histories.items() if set(trials[n].changes) <= {setting}}
        yield Picture(title, plots.training_curves(chosen))
    yield _finals("solver-losses", histories)
    rows = [[name, *estimates(lab, trial, HEADLINES)] for name, trial in trials.items()]
    caption = f"ssdaa on classes {next(iter(trials.values())).categories}."
    yield Table("solver", caption, ["solver", *HEADLINE_NAMES], rows)


def _finals(name: str, histories: dict[str, History]) -> Table:
    def final(history: History, column: str) -> float | None:
        values = [row[column] for row in history if column in row]
        return float(np.mean(values[int((1 - FINAL_SHARE) * len(values)) :])) if values else None

    rows = [[label, *(final(h, column) for column in FINALS)] for label, h in histories.items()]
    header = [
        "network",
        *(column.replace("_real", "_scans").replace("_", ", ") for column in FINALS),
    ]
    return Table(name, f"Means over the last {FINAL_SHARE:.0%} of the steps.", header, rows)
