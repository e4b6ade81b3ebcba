"""Put each published claim to a paired test."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dae.report.page import Part, Table
from dae.reproduce.lab import Lab
from dae.reproduce.scores import HEADLINE_NAMES, HEADLINES, estimates
from dae.reproduce.trials import GALLERIES, Trial
from dae.support.intervals import Estimate, bootstrap

# The claim, what it says is better, and what worse.
COMPARISONS = [
    ("supervision helps", "ssda1", "sda"),
    ("asymmetry helps", "ssdaa", "ssda2"),
    ("asymmetry helps", "ssdaa", "its symmetric form"),
    ("semantic modelling helps", "s3da", "ssda2"),
    ("semantic modelling helps", "s3daa", "ssdaa"),
    ("real data helps", "ssda2", "half the scans"),
    ("real data helps", "ssda2", "no scans"),
    ("one network beats a pair", "s3daa", "pnn"),
    ("one network beats a pair", "s3daa", "pnn, separate outputs"),
]
VARIANTS = {
    "its symmetric form": Trial("ssdaa", "", {"arch": "1000-500-30/500-1000"}),
    "half the scans": Trial("ssda2", "", share=0.5),
    "no scans": Trial("ssda2", "", share=0.0),
    "pnn, separate outputs": Trial("pnn", "", {"shared_output": False}),
}
SIDES = list(dict.fromkeys(side for _, *sides in COMPARISONS for side in sides))
REPEATED = ("ssdaa", "s3daa")  # with several seeds


def trial(side: str, categories: str) -> Trial:
    """One of SIDES on a class set."""
    return replace(VARIANTS.get(side, Trial(side, "")), categories=categories)


def report(lab: Lab, trials: dict[tuple[str, Any], Trial]) -> Iterator[Part]:
    """The trials are keyed by class set and side, or by repeated method and seed."""
    repeats = {k: estimates(lab, t, HEADLINES) for k, t in trials.items() if k[1] not in SIDES}
    by_method = np.array([[row for k, row in repeats.items() if k[0] == m] for m in REPEATED])
    ranges = dict(zip(HEADLINES, np.ptp(by_method[..., 0], axis=1).max(axis=0), strict=True))
    rows = []
    for claim, *sides in COMPARISONS:
        for categories in (c for c, side in trials if side == SIDES[0]):
            better, worse = (lab.outcome(trials[categories, side]) for side in sides)
            rooms = lab.rooms(trials[categories, sides[0]])
            row: list[object] = [claim, " over ".join(sides), categories]
            for gallery in GALLERIES:
                gain = bootstrap(
                    better.figure(gallery, "map") - worse.figure(gallery, "map"), rooms
                )
                row += [gain, verdict(gain, ranges[gallery, "map"])]
            rows.append(row)
    yield (
        "A gain is the difference in mAP on the same queries. It is within noise if its interval "
        "holds zero, or if it is no larger than the range of mAP between seeds: "
        + " and ".join(f"{ranges[g, 'map']:.3f} on {g}" for g in GALLERIES)
        + "."
    )
    columns = (f"{gallery} {column}" for gallery in GALLERIES for column in ("gain", "verdict"))
    yield Table("claims", "Each claim.", ["claim", "comparison", "classes", *columns], rows)
    caption = f"The spread between seeds, on classes {trials[REPEATED[0], 0].categories}."
    cells = [[*key, *row] for key, row in repeats.items()]
    yield Table("seeds", caption, ["method", "seed", *HEADLINE_NAMES], cells)


def verdict(gain: Estimate, seed_range: float) -> str:
    """Whether a gain stands out from both the choice of rooms and the choice of seed."""
    if gain.low <= 0 <= gain.high or abs(gain.value) <= seed_range:
        return "within noise"
    return "held" if gain.value > 0 else "reversed"
