"""Each experiment: the trials that it needs, and the function that reports on their outcomes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from dae.methods.published.method import AS_IN_CAFFE, PIXELS
from dae.report.page import Part
from dae.reproduce import claims, components, curves, scores, sheets
from dae.reproduce.lab import Lab
from dae.reproduce.trials import Trial

AUTOENCODERS = ("sda", "ssda1", "ssda2", "ssdaa")
PROPOSED = ("classwise", "twocode", "joint")
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "chance": ("chance", {}),
    "commonest class": ("commonest", {}),
    **{name: (name, {}) for name in ("nt", "cm", "sm", "scm", "pnn")},
    "pnn, separate outputs": ("pnn", {"shared_output": False}),
    **{name: (name, {}) for name in (*AUTOENCODERS, "s3da", "s3daa", *PROPOSED, "dae")},
}
SOLVERS = {
    "rate 0.001": {"rate": 0.001},
    "rate 0.01, as published": {},
    "rate 0.1": {"rate": 0.1},
    "rate 0.01, no dropout": {"dropout": 0.0},
}
# By the number of layers, in which a decoder's implied output layer counts.
ENCODERS = {2: "1000-30", 3: "1000-500-30", 4: "1000-500-250-30", 5: "1000-500-250-100-30"}
DECODERS = dict(enumerate(("", "/", "/500", "/500-1000", "/250-500-1000", "/100-250-500-1000")))
SHARES = {"all": 1.0, "half": 0.5, "none": 0.0}
SEEDS = 3
# Departures from the open settings that the presets chose.
ALTERNATIVES: list[dict[str, Any]] = [
    {},
    AS_IN_CAFFE,
    *({name: value} for name, value in AS_IN_CAFFE.items()),
    {"beta": PIXELS / 10},
    {"real_share": 0.5},
    {"epsilon": 1e-4},
    {"rho": 0.99},
    {"decay": 10.0},  # Caffe's, beside losses that are PIXELS times as large
    {"activation": "sigmoid", "initial": "sparse"},  # as in Caffe's example
    *({"encoding": name} for name in ("metres", "distance", "frame")),
    {"metric": "cosine"},
]


class Experiment(NamedTuple):
    """`report` is given the `trials`, under the same keys, once all are done."""

    trials: dict[Any, Trial]
    report: Callable[[Lab, dict[Any, Trial]], Iterable[Part]]


def experiments(sets: Sequence[str]) -> dict[str, Experiment]:
    """The experiments by name, for these class sets. Those that use one set use the last."""
    last = sets[-1]

    def on_last(*methods: str) -> dict[str, Trial]:
        return {method: Trial(method, last) for method in methods}

    methods = {
        (c, row): Trial(m, c, changes) for c in sets for row, (m, changes) in METHODS.items()
    }
    compared = {(c, side): claims.trial(side, c) for c in sets for side in claims.SIDES}
    repeats = {(m, s): Trial(m, last, seed=s) for m in claims.REPEATED for s in range(SEEDS)}
    solvers = {name: Trial("ssdaa", last, changes) for name, changes in SOLVERS.items()}
    grid = {
        (e, d): Trial("ssdaa", last, {"arch": ENCODERS[e] + DECODERS[d]})
        for e in ENCODERS
        for d in DECODERS
    }
    shares = {(c, n): Trial("ssda2", c, share=share) for c in sets for n, share in SHARES.items()}
    spaces = {(c, m): Trial(m, c) for c in sets for m in components.METHODS}
    settings = {i: Trial("ssdaa", last, c, validate=True) for i, c in enumerate(ALTERNATIVES)}
    return {
        "methods": Experiment(methods, scores.methods),
        "claims": Experiment(compared | repeats, claims.report),
        "training": Experiment(on_last(*AUTOENCODERS, "pnn", "dae"), curves.training),
        "solver": Experiment(solvers, curves.solver),
        "grid": Experiment(grid, scores.grid),
        "scans": Experiment(shares, scores.real_data),
        "pca": Experiment(spaces, components.report),
        "reconstructions": Experiment(on_last(*AUTOENCODERS), sheets.reconstructions),
        "queries": Experiment(on_last("ssdaa", "s3daa", "dae"), sheets.queries),
        "settings": Experiment(settings, scores.settings),
    }
