"""How large the objects of each class are, and how they stand."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dae.methods.default.surface import Crop, aligned, surface_of
from dae.support.errors import InputError, warn
from render.furniture import TYPICAL, TYPICAL_HEIGHT
from render.mesh import Model

SIZE_LIMITS = (0.03, 10.0)  # metres, of a diagonal
HIGHEST = 2.0  # metres, of an underside
ENOUGH_SCANS = 5  # of a class, to learn its size from
RAISED = 0.45  # metres: a class whose scans nearly all start above this stands on something
UNITS = {"metres": 1.0, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
USUAL_SIZE = 1.3  # metres, the diagonal of a piece of furniture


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
    dimensions of the ten built-in classes, and the meshes' own units.
    """
    members, seen = defaultdict(list), defaultdict(list)
    for model in models:
        members[model.label].append(model)
    for crop, label in zip(crops, labels, strict=True):
        seen[label].append(crop)
    if unknown := sorted(set(given) - set(members)):
        raise InputError(f"there is no mesh of {', '.join(unknown)} to give a size to", "sizes")
    sizes = {}
    for label, group in members.items():
        if label in given:
            sizes[label] = ClassSize(Stance(*given[label]))
        elif len(seen[label]) >= ENOUGH_SCANS:
            sizes[label] = _from_scans(seen[label])
        elif label in TYPICAL:
            sizes[label] = ClassSize(Stance(*TYPICAL[label]), TYPICAL_HEIGHT[label])
        else:
            sizes[label] = ClassSize(_from_meshes(group))
    return sizes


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


def _from_meshes(models: Sequence[Model]) -> Stance:
    """The meshes' median diagonal, in whichever unit brings it nearest to that of furniture."""
    diagonal = float(np.median([1 / np.linalg.norm(m.from_file[:3, 0]) for m in models]))
    unit = min(UNITS, key=lambda name: abs(np.log(diagonal * UNITS[name] / USUAL_SIZE)))
    size, label = float(np.clip(diagonal * UNITS[unit], *SIZE_LIMITS)), models[0].label
    warn(f"Taking the {label} meshes to be in {unit}, for a diagonal of {size:.2f} m", "sizes")
    return Stance(size, 0.0)
