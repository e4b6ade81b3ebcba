"""The experiments that are looked at: reconstructions, and queries beside their best models."""

from collections.abc import Iterator

import numpy as np

from dae.data.labelled import ScanSet
from dae.report import plots
from dae.report.matches import match_sheet, varied
from dae.report.page import Part, Picture
from dae.reproduce.lab import Lab
from dae.reproduce.trials import Trial

ROWS = 5  # of successes, and as many of failures


def reconstructions(lab: Lab, trials: dict[str, Trial]) -> Iterator[Part]:
    """Inputs, above what each autoencoder makes of them."""
    tensors = {name: lab.outcome(trial).tensors for name, trial in trials.items()}
    rows = {"input": next(iter(tensors.values()))["originals"]}
    rows |= {name: found["reconstructions"] for name, found in tensors.items()}
    caption = (
        "Test scans in the left half and rendered views in the right, evenly spaced in the data."
    )
    yield Picture(caption, plots.image_rows(rows))


def queries(lab: Lab, trials: dict[str, Trial]) -> Iterator[Part]:
    """For each method, a sheet of queries whose first model is right, and one where it is wrong."""
    data, scans = lab.data(next(iter(trials.values())))
    labels = [record.label for record in scans.records]
    yield (
        "Each row is a test scan and its best models by descriptor, with those of another class "
        "marked in red. The rows are drawn at random, from different classes where possible."
    )
    for name, trial in trials.items():
        outcome = lab.outcome(trial)
        for hit, kind in (1, "successes"), (0, "failures"):
            fitting = np.flatnonzero(outcome.figure("models", "nn") == hit)
            if rows := varied(fitting, labels, ROWS):
                chosen = ScanSet(tuple(scans.records[i] for i in rows), scans.read_frame)
                sheet = match_sheet(chosen, outcome.tensors["top"][rows], data.models.__getitem__)
                yield Picture(f"{name}: {len(rows)} of its {len(fitting):,} {kind}.", sheet)
