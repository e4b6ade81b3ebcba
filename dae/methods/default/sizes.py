"""How large the objects of each class are, and how they stand."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dae.data.lengths import METRES
from dae.methods.default.surface import Crop, aligned, surface_of
from dae.support.errors import InputError, warn
from render.furniture import TYPICAL, TYPICAL_HEIGHT
from render.mesh import Model

SIZE_LIMITS = (0.03, 10.0)  # metres, of a diagonal
HIGHEST = 2.0  # metres, of an underside
ENOUGH_SCANS = 5  # of a class, to learn its size from
RAISED = 0.45  # metres: a class whose scans nearly all start above this stands on something
USUAL_SIZE = 1.0  # metres, the diagonal of a thing in a room...
SPREAD, KNOWN_SPREAD = 0.8, 0.25  # ...and the deviation of its logarithm, also within a class
UNIT_PRIORS = {"m": 0.28, "cm": 0.28, "mm": 0.28, "in": 0.16}
UNIT_NAMES = {"m": "metres", "cm": "centimetres", "mm": "millimetres", "in": "inches"}
OWN_UNIT = 0.05  # the probability that a class is not in the unit of the others


class Stance(NamedTuple):
    """How an object stands in a room, in metres: its diagonal, and the height of its underside."""

    size: float
    elevation: float


def check_stance(label: str, given: object) -> None:
    """Refuse a user's [size, elevation] unless it is one that can be staged."""
    match given:
        case [int() | float() as size, int() | float() as elevation]:
            if SIZE_LIMITS[0] <= size <= SIZE_LIMITS[1] and 0 <= elevation <= HIGHEST:
                return
    raise InputError(
        f"the size of {label}: expected a diagonal from {SIZE_LIMITS[0]} to {SIZE_LIMITS[1]:g} "
        f"metres, and at most {HIGHEST:g} above the floor, not {given}",
        "sizes",
    )


class ClassSize(NamedTuple):
    """A class's typical stance, and its objects' typical height in metres, if that is known."""

    stance: Stance
    height: float | None = None


def class_sizes(
    models: Sequence[Model],
    crops: Sequence[Crop],
    labels: Sequence[str],
    given: Mapping[str, Sequence[float]],
) -> dict[str, ClassSize]:
    """The size of each class of `models`, from the first source that has one.

    The sources are the user's (`given`), the `crops` of real scans with their `labels`, everyday
    dimensions of the ten built-in classes, the meshes' true sizes, and their likeliest unit.
    """
    members, seen = defaultdict(list), defaultdict(list)
    for model in models:
        members[model.label].append(model)
    for crop, label in zip(crops, labels, strict=True):
        seen[label].append(crop)
    sizes = {}
    for label, group in members.items():
        if label in given:
            sizes[label] = ClassSize(Stance(*given[label]))
        elif len(seen[label]) >= ENOUGH_SCANS:
            sizes[label] = _from_scans(seen[label])
        elif label in TYPICAL:
            sizes[label] = ClassSize(Stance(*TYPICAL[label]), TYPICAL_HEIGHT[label])
        elif true := [model.size for model in group if model.size]:
            sizes[label] = _on_the_floor(float(np.median(true)))
    sizes |= _from_meshes(members, sizes)
    return {label: sizes[label] for label in members}


def _from_scans(crops: Sequence[Crop]) -> ClassSize:
    """Scans show only part of an object, so its sides are read from the larger ones."""
    surfaces = (aligned(surface_of(crop))[0] for crop in crops)
    boxes = [crop.unit * s.box(s.own) for crop, s in zip(crops, surfaces, strict=True)]
    low, high = np.stack(boxes, axis=1)
    underside = float(np.quantile(low[:, 2], 0.2))
    elevation = underside if underside > RAISED else 0.0
    height = float(np.median(high[:, 2])) - elevation
    sides = np.quantile(np.sort((high - low)[:, :2]), 0.65, axis=0)
    size = float(np.clip(np.linalg.norm([*sides, height]), *SIZE_LIMITS))
    return ClassSize(Stance(size, elevation), height)


def _from_meshes(
    members: Mapping[str, Sequence[Model]], known: Mapping[str, ClassSize]
) -> dict[str, ClassSize]:
    """The other classes' median diagonals, each in its likeliest unit.

    A stool of 60 could be in centimetres or in inches. But a collection mostly has one unit, so
    the other classes have a say, and those of a `known` size have most.
    """
    from scipy.special import softmax

    units, prior = list(UNIT_PRIORS), np.array(list(UNIT_PRIORS.values()))
    diagonals, likelihoods = {}, {}
    for label, models in members.items():
        diagonals[label] = np.median([m.diagonal for m in models]) * np.array(
            [*map(METRES.get, units)]
        )
        size, spread = (
            (known[label].stance.size, KNOWN_SPREAD) if label in known else (USUAL_SIZE, SPREAD)
        )
        likelihoods[label] = softmax(-((np.log(diagonals[label] / size) / spread) ** 2) / 2)
    votes = {
        label: np.log((1 - OWN_UNIT) * each + OWN_UNIT * prior @ each)
        for label, each in likelihoods.items()
    }
    everyone, sizes = np.log(prior) + sum(votes.values()), {}
    for label in (label for label in members if label not in known):
        common = softmax(everyone - votes[label])
        best = np.argmax(((1 - OWN_UNIT) * common + OWN_UNIT * prior) * likelihoods[label])
        sizes[label] = _on_the_floor(diagonals[label][best])
        warn(
            f"Taking the {label} meshes to be in {UNIT_NAMES[units[best]]}, for a diagonal of "
            f"{sizes[label].stance.size:.2f} m",
            "sizes",
        )
    return sizes


def _on_the_floor(diagonal: float) -> ClassSize:
    return ClassSize(Stance(float(np.clip(diagonal, *SIZE_LIMITS)), 0.0))
