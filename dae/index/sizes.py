"""How large a catalogue's models are, and how their size may change in a fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dae.data.lengths import METRES
from dae.data.scan import Scan
from dae.index.catalogue import Row
from dae.posing.cascade import scaling_named
from dae.support.errors import warn
from retrieval.fit.reference import Scaling

# A model's diagonal over that of a scan of it. Masks spill, and much of an object may be hidden.
POSSIBLE = 0.7, 6.0


class Sizes(NamedTuple):
    """For each of M models, a diagonal in metres, or 0 if none is known, and its `Scaling`."""

    diagonals: np.ndarray
    scalings: np.ndarray

    def possible(self, scan: Scan, allowed: np.ndarray) -> np.ndarray:
        """Which `allowed` models (M,) may be the scan's object: all, if none has a fitting size."""
        ratios = self.diagonals / scan.solid.size
        fits = (self.scalings != Scaling.FIXED) | ((POSSIBLE[0] < ratios) & (ratios < POSSIBLE[1]))
        return fits & allowed if (fits & allowed).any() else allowed


class Measures(NamedTuple):
    """What a catalogue knows of the size of each of M models."""

    in_file: np.ndarray  # its diagonal, in the file's own units
    true: np.ndarray  # its diagonal in metres, or 0 if that is not known
    likely: np.ndarray  # the diagonal in metres that the method expects, or 0

    def sizes(self, scale: str | None, scan: Scan) -> Sizes:
        """Models of a known size are rigid and the others may stretch, unless `scale` says how."""
        known, likely = self.true > 0, self.likely * (not scan.support.loose)
        if scale is None:
            scalings = np.where(known, Scaling.FIXED, Scaling.AXES)
        else:
            scalings = np.full(len(known), scaling_named(scale))
        if scale == "fixed" and not known.all():
            warn("Meshes that were indexed without their units are taken to be in metres", "units")
            likely = self.in_file
        return Sizes(np.where(known, self.true, likely), scalings)


def true_sizes(
    in_file: np.ndarray, units: Sequence[str | None], rows: Sequence[Row | None]
) -> tuple[np.ndarray, np.ndarray]:
    """Each model's true diagonal (M,), and its stretch (M, 3). Its row outranks its `units`."""
    true = in_file * [METRES[unit] if unit else 0.0 for unit in units]
    stretches = np.ones((len(rows), 3))
    for place, row in enumerate(rows):
        if row and row.size:
            true[place], stretches[place] = row.size, row.stretch
    return true, stretches
