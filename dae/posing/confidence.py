"""How far to trust a match: logistic regressions on how well it fits.

A model at its true size, or a small thing, is right only if it is the very model that was scanned.
For other furniture a look-alike of the right class will do. docs/fitting.md says on which scans
the weights were fitted, and how well they do.
"""

import math
from typing import NamedTuple

POOR = 0.5  # a match of less confidence is more likely wrong than right
FEW_PIXELS = 60  # so few halve the confidence: a pose has enough freedom to explain them anyhow
WRONG_MISFIT = 1.2  # of a typical wrong model, which stands in for a rival where there is none


class Weights(NamedTuple):
    """The logarithm of the odds is bias + of_misfit · misfit + of_cue · cue."""

    bias: float
    of_misfit: float
    of_cue: float


VERY_MODEL = Weights(bias=1.7, of_misfit=-7.9, of_cue=6.7)
LOOK_ALIKE = Weights(bias=0.5, of_misfit=-1.9, of_cue=-0.43)


def of_very_model(misfit: float, lead: float, pixels: int) -> float:
    """The probability of the very model, whose misfit is `lead` below that of the best other."""
    return _probability(VERY_MODEL, misfit, math.copysign(min(abs(lead), 1) ** 0.5, lead), pixels)


def of_look_alike(misfit: float, error: float, pixels: int) -> float:
    """The probability of the right class, where `error` is a share of the object's size."""
    return _probability(LOOK_ALIKE, misfit, math.log(max(error, 1e-3)), pixels)


def _probability(weights: Weights, misfit: float, cue: float, pixels: int) -> float:
    odds = math.exp(weights.bias + weights.of_misfit * misfit + weights.of_cue * cue)
    return odds / (1 + odds) / (1 + (FEW_PIXELS / pixels) ** 2)
