"""What the fit keeps of a mesh, and of many candidates side by side."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from retrieval.fit.sides import front_of, hull_of, stable_sides

TWINS = 0.005  # the share by which their sizes may differ

Shape = Mapping[str, np.ndarray]


class Models(NamedTuple):
    """The shapes of C candidates, stacked so that one kernel call serves them all."""

    cells: np.ndarray
    boxes: np.ndarray
    samples: np.ndarray
    hulls: np.ndarray
    fronts: np.ndarray
    sizes: np.ndarray  # (C,) metres: the true or the likely diagonal, or 0
    scalings: np.ndarray  # (C,) of `Scaling`


def with_sides(field: Shape, vertices: np.ndarray) -> dict[str, np.ndarray]:
    """A unit mesh's `mesh_field`, completed by its `hull`, stable `sides` and `front`."""
    hull = hull_of(vertices)
    return {
        **field,
        "hull": hull,
        "sides": stable_sides(hull, field["samples"].mean(axis=0, dtype=float)),
        "front": front_of(vertices, field["cells"][..., 3] * field["box"][6]),
    }


def are_twins(models: Models, one: int, other: int) -> bool:
    """Whether two candidates have one shape and size, as copies of a file do."""
    sizes, distances = models.sizes[[one, other]], models.cells[[one, other], ..., 3].astype(float)
    return bool(
        np.ptp(sizes) <= TWINS * sizes[0] and np.abs(np.diff(distances, axis=0)).mean() < 0.5
    )


def stacked(shapes: Sequence[Shape], sizes: np.ndarray, scalings: np.ndarray) -> Models:
    """The `Models` of these shapes."""
    cells, boxes, samples, hulls, fronts = (
        np.array([shape[name] for shape in shapes])
        for name in ("cells", "box", "samples", "hull", "front")
    )
    return Models(
        cells, boxes, samples, hulls, fronts, np.array(sizes, float), np.array(scalings, np.int64)
    )
