"""Confidence intervals. Scans of one room resemble each other, so the bootstrap draws rooms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

DRAWS = 2000


class Estimate(NamedTuple):
    """A figure with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return format(self)

    def __format__(self, sign: str) -> str:
        return "{} ({} to {})".format(*(f"{number:{sign}.3f}" for number in self))


def bootstrap(values: np.ndarray, rooms: Sequence[str]) -> Estimate:
    """The mean of `values` (N,), and the middle 95% of the means of rooms drawn with replacement.

    Given each query's difference between two methods, it is the paired interval.
    """
    places = np.unique(rooms, return_inverse=True)[1]
    sums, sizes = np.bincount(places, values), np.bincount(places)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(DRAWS, len(sizes)))
    means = sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1)
    return Estimate(float(values.mean()), *np.quantile(means, [0.025, 0.975]).tolist())
