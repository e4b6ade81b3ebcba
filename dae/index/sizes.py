"""How large a catalogue's models are, and how their size may change in a fit."""

from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.posing.cascade import scaling_named
from dae.support.errors import InputError, warn
from retrieval.fit.reference import Scaling

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}  # in each unit
# A model's diagonal over that of a scan of it. Masks spill, and much of an object may be hidden.
POSSIBLE = 0.7, 6.0


def check_units(units: str | None) -> None:
    """Refuse a unit that is not one of METRES."""
    if units is not None and units not in METRES:
        raise InputError(f"the units are one of {', '.join(METRES)}, not {units!r}", "units")


class Sizes(NamedTuple):
    """For each of M models, a diagonal in metres, or 0 if none is known, and its `Scaling`."""

    diagonals: np.ndarray
    scalings: np.ndarray

    def possible(self, scan: Scan) -> np.ndarray:
        """Which models (M,) may be the scan's object. If none has a possible size, all may."""
        ratios = self.diagonals / scan.solid.size
        fits = (self.scalings != Scaling.FIXED) | ((POSSIBLE[0] < ratios) & (ratios < POSSIBLE[1]))
        return fits if fits.any() else ~fits


class Measures(NamedTuple):
    """What a catalogue knows of the size of each of M models."""

    in_file: np.ndarray  # its diagonal, in the file's own units
    metres: np.ndarray  # in one of those units, or 0 if they are not known
    likely: np.ndarray  # the diagonal in metres that the method expects, or 0

    def sizes(self, scale: str | None, scan: Scan) -> Sizes:
        """Models of known units are rigid and the others may stretch, unless `scale` says how."""
        known, likely = self.metres > 0, self.likely * (not scan.support.loose)
        if scale is None:
            scalings = np.where(known, Scaling.FIXED, Scaling.AXES)
        else:
            scalings = np.full(len(known), scaling_named(scale))
        if scale == "fixed" and not known.all():
            warn("Meshes that were indexed without their units are taken to be in metres", "units")
            likely = self.in_file
        return Sizes(np.where(known, self.in_file * self.metres, likely), scalings)
