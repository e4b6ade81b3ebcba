"""Confidence intervals. Scans of one room resemble each other, so the bootstrap draws rooms."""

from collections.abc import Sequence

import numpy as np

from dae.report.page import Estimate

DRAWS = 2000


def bootstrap(values: np.ndarray, rooms: Sequence[str]) -> Estimate:
    """The mean of `values` (N,), and the middle 95% of the means of rooms drawn with replacement.

    Given each query's difference between two methods, it is the paired interval.
    """
    places = np.unique(rooms, return_inverse=True)[1]
    sums, sizes = np.bincount(places, values), np.bincount(places)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(DRAWS, len(sizes)))
    means = sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)
    return Estimate(float(values.mean()), *np.quantile(means, [0.025, 0.975]).tolist())


def verdict(gain: Estimate, seed_range: float) -> str:
    """Whether a gain stands out from both the choice of rooms and the choice of seed."""
    if gain.low <= 0 <= gain.high or abs(gain.value) <= seed_range:
        return "within noise"
    return "held" if gain.value > 0 else "reversed"
