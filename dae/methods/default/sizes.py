"""How large the objects of each class are, and how they stand."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from dae.data.scan import Scan
from dae.geometry.axes import aligned, trimmed_box
from dae.methods.default.staging import SIZE_LIMITS, Stance
from dae.methods.default.surface import AROUND, surface
from dae.support.progress import say
from render.furniture import TYPICAL
from render.mesh import Model

ENOUGH_SCANS = 5  # of a class, to learn its size from
RAISED = 0.45  # metres: a class whose scans nearly all start above this stands on something
UNITS = {"metres": 1.0, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
USUAL_SIZE = 1.3  # metres, the diagonal of a piece of furniture


def typical_stances(
    models: Sequence[Model],
    scans: Sequence[Scan],
    labels: Sequence[str],
    given: Mapping[str, Sequence[float]],
) -> dict[str, Stance]:
    """A stance for each class of `models`, from the first source that has one.

    The sources are the user's (`given`), the focused `scans` with their `labels`, everyday
    dimensions of the ten built-in classes, and the meshes' own units.
    """
    members, seen = defaultdict(list), defaultdict(list)
    for model in models:
        members[model.label].append(model)
    for scan, label in zip(scans, labels, strict=True):
        seen[label].append(scan)
    if unknown := sorted(set(given) - set(members)):
        raise ValueError(f"--size: there is no mesh of {', '.join(unknown)}")
    stances = {}
    for label, group in members.items():
        if label in given:
            stances[label] = Stance(*given[label])
        elif len(seen[label]) >= ENOUGH_SCANS:
            stances[label] = _from_scans(group, seen[label])
        elif label in TYPICAL:
            stances[label] = Stance(*TYPICAL[label])
        else:
            stances[label] = _from_meshes(group)
    return stances


def _from_scans(models: Sequence[Model], scans: Sequence[Scan]) -> Stance:
    """The size at which the class's meshes are as tall and as long as its scans.

    Scans show only part of an object, so its length is read from the longer ones.
    """
    boxes = np.empty((len(scans), 2, 3))
    for box, scan in zip(boxes, scans, strict=True):
        points = aligned(surface(scan))[0]
        box[:] = trimmed_box(points.points, points.kinds < AROUND)
    underside = float(np.quantile(boxes[:, 0, 2], 0.2))
    elevation = underside if underside > RAISED else 0.0
    height = np.median(boxes[:, 1, 2]) - elevation
    length = np.quantile((boxes[:, 1, :2] - boxes[:, 0, :2]).max(axis=1), 0.65)
    extents = np.array([model.mesh.extents for model in models])
    unit_height, unit_length = np.median(extents[:, 2]), np.median(extents[:, :2].max(axis=1))
    size = np.hypot(height, length) / np.hypot(unit_height, unit_length)
    return Stance(float(np.clip(size, *SIZE_LIMITS)), elevation)


def _from_meshes(models: Sequence[Model]) -> Stance:
    """The meshes' median diagonal, in whichever unit brings it nearest to that of furniture."""
    diagonal = float(np.median([1 / np.linalg.norm(m.from_file[:3, 0]) for m in models]))
    unit = min(UNITS, key=lambda name: abs(np.log(diagonal * UNITS[name] / USUAL_SIZE)))
    size, label = float(np.clip(diagonal * UNITS[unit], *SIZE_LIMITS)), models[0].label
    say(
        f"Taking the {label} meshes to be in {unit}, for a diagonal of {size:.2f} m. "
        f"If that is wrong, give --size {label}=METRES"
    )
    return Stance(size, 0.0)
