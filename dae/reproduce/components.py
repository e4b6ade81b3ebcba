"""Descriptors on their first three principal components, and how well the classes part there."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dae.methods.published.semantic import whitening
from dae.report import plots
from dae.report.page import Part, Picture, Table
from dae.reproduce import thesis
from dae.reproduce.lab import Lab
from dae.reproduce.trials import Trial
from retrieval.spaces import fit_logistic

METHODS = ("ssda2", "s3da", "dae")
COMPONENTS = 3
PAIRS_SHOWN = 3  # the hardest, a middling one and the easiest


class Space(NamedTuple):
    """Views (V, D) and test scans (N, D), with their classes. `held` (V,) marks the views of
    every second model, which the components and the classifier do not see.
    """

    views: np.ndarray
    view_labels: np.ndarray
    held: np.ndarray
    scans: np.ndarray
    scan_labels: np.ndarray

    def reduced(self, classes: Sequence[str]) -> "Space":
        """The part that has these classes, on its own principal components."""
        v, s = np.isin(self.view_labels, classes), np.isin(self.scan_labels, classes)
        axes = whitening(self.views[v & ~self.held])
        views, scans = (
            np.pad(axes.apply(x), ((0, 0), (0, COMPONENTS)))[:, :COMPONENTS]  # D may be below 3
            for x in (self.views[v], self.scans[s])
        )
        return Space(views, self.view_labels[v], self.held[v], scans, self.scan_labels[s])

    def accuracies(self) -> list[float | None]:
        """A linear classifier's, on the held views and on the scans."""
        classes, numbers = np.unique(self.view_labels, return_inverse=True)
        weights, bias = fit_logistic(self.views[~self.held], numbers[~self.held], len(classes))
        sets = (self.views[self.held], self.view_labels[self.held]), (self.scans, self.scan_labels)
        return [
            float(np.mean(classes[(x @ weights + bias).argmax(axis=1)] == y)) if len(y) else None
            for x, y in sets
        ]

    def by_class(self) -> plots.Cloud:
        """The views of each class."""
        return {
            label: self.views[self.view_labels == label] for label in np.unique(self.view_labels)
        }


def report(lab: Lab, trials: dict[tuple[str, str], Trial]) -> Iterator[Part]:
    """Plots by class, by domain and by pair of classes, and the classifier's accuracies."""
    whole = {key: _space(lab, trial) for key, trial in trials.items()}
    spaces = {key: space.reduced(list(space.by_class())) for key, space in whole.items()}
    last = list(trials)[-1][0]
    shown = {method: spaces[last, method] for method in METHODS}
    yield (
        "The components, and a logistic regression on three of them, are fitted to views of half "
        "of the models. Accuracy is on views of the other half, and on the test scans. Each axis "
        "is scaled to the same spread."
    )
    by_class = {method: space.by_class() for method, space in shown.items()}
    yield Picture(f"Rendered views of classes {last}, by class.", plots.clouds(by_class))
    domains = {m: {"rendered views": s.views, "test scans": s.scans} for m, s in shown.items()}
    yield Picture("The same axes, by domain.", plots.clouds(domains))
    found = {key: space.accuracies() for key, space in spaces.items()}
    rows = []
    for (categories, method), pair in found.items():
        plain = found[categories, METHODS[0]]
        ratios = (a / b if a and b else None for a, b in zip(pair, plain, strict=True))
        published = thesis.PCA_RATIO.get(categories) if method == "s3da" else None
        rows.append([categories, method, *pair, *ratios, published])
    header = [
        "classes",
        "method",
        "views",
        "scans",
        "views ratio",
        "scans ratio",
        "published ratio",
    ]
    caption = (
        "Accuracy on three components, and its ratio to that of ssda2. The thesis used an SVM."
    )
    yield Table("pca", caption, header, rows)
    yield from _pairs({method: whole[last, method] for method in METHODS})


def _pairs(spaces: dict[str, Space]) -> Iterator[Part]:
    pairs = list(combinations(spaces[METHODS[0]].by_class(), 2))
    reduced = {pair: {m: space.reduced(pair) for m, space in spaces.items()} for pair in pairs}
    found = {pair: [a for s in reduced[pair].values() for a in s.accuracies()] for pair in pairs}
    pairs.sort(key=lambda pair: found[pair][0] or 0)
    for place in np.unique(np.linspace(0, len(pairs) - 1, PAIRS_SHOWN).astype(int)):
        pair = pairs[place]
        yield Picture(
            f"{pair[0]} and {pair[1]} on components of their own: pair {place + 1} of "
            f"{len(pairs)}, counted from the hardest for {METHODS[0]}.",
            plots.clouds({method: space.by_class() for method, space in reduced[pair].items()}),
        )
    header = ["class", "against", *(f"{m}, {on}" for m in METHODS for on in ("views", "scans"))]
    rows = [[*pair, *found[pair]] for pair in pairs]
    yield Table("pca-pairs", "Accuracy on three components for each pair of classes.", header, rows)


def _space(lab: Lab, trial: Trial) -> Space:
    (data, scans), tensors = lab.data(trial), lab.outcome(trial).tensors
    models, views, width = tensors["samples"].shape
    labels = np.array([model.label for model in data.models])
    held = np.array([np.sum(labels[:i] == labels[i]) % 2 == 1 for i in range(models)])
    return Space(
        tensors["samples"].reshape(-1, width),
        labels.repeat(views),
        held.repeat(views),
        tensors["queries"],
        np.array([record.label for record in scans.records]),
    )
