"""The upward axis of each file of a collection, where the user has not named it."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dae.data.products import Product
from dae.support.cache import cached
from dae.support.errors import warn
from dae.support.parallel import thread_map
from dae.support.progress import track
from dae.support.storage import Tensors
from render.collection import Collection, axis_of
from render.mesh import Model
from render.upright import defy_claim, evidence_for_y

# The prior probability that files with a suffix and a claimed axis include some that defy it.
DOUBTS = {(".obj", "z"): 0.4, (".off", "z"): 0.002}
DOUBTS |= {(suffix, "z"): 0.12 for suffix in (".stl", ".ply", ".step", ".stp")}
DECLARED = 0.03  # that of the others, whose formats or programs state an axis
OTHER = {"y": "z", "z": "y"}
SIDES_WEIGHT, MOST_BY_SIDES = 30.0, 10.0  # log odds for a unit of log stretch, and at most
NEIGHBOURS = 20  # of each suffix


class Clue(NamedTuple):
    """A file's claimed axis, and the log likelihood ratio of the OTHER one."""

    claim: str
    against: float


def guess_axes(
    collection: Collection,
    names: Sequence[str],
    products: Mapping[str, Product],
    load: Callable[[str], Model],
    settled: Sequence[str] = (),
) -> dict[str, str]:
    """By name, the axis of each file that `load` can read.

    Some of the `settled` files, whose axes were guessed earlier, are consulted as neighbours.
    """
    by_suffix = defaultdict(list)
    for name in settled:
        by_suffix[_suffix(name)].append(name)
    asked = list(names)
    for others in (by_suffix[suffix] for suffix in sorted(set(map(_suffix, names)))):
        asked += others[:: len(others) // NEIGHBOURS + 1]
    clues = thread_map(lambda name: _clue(collection, name, products.get(name), load), asked)
    groups: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for clue, name in zip(track(clues, "finding up", len(asked)), asked, strict=True):
        if clue:
            groups[_suffix(name), clue.claim][name] = clue.against
    axes, wanted = dict[str, str](), set(names)
    for (suffix, claim), group in groups.items():
        defy = defy_claim(np.array(list(group.values())), DOUBTS.get((suffix, claim), DECLARED))
        turned = [name for name, does in zip(group, defy, strict=True) if does and name in wanted]
        turned *= claim in OTHER
        axes |= dict.fromkeys(wanted.intersection(group), claim)
        if turned:
            axes |= dict.fromkeys(turned, OTHER[claim])
            warn(
                f"Going by their shapes, {OTHER[claim]} is up in {len(turned):,} of the {suffix} "
                f"files, such as {turned[0]}",
                "up_axis",
            )
    return axes


def _clue(
    collection: Collection, name: str, product: Product | None, load: Callable[[str], Model]
) -> Clue | None:
    def measure() -> Tensors:
        model = load(name)
        extents = model.mesh.extents @ np.abs(model.from_file[:3, :3] * model.diagonal)
        claim = np.array(["xyz".index(axis_of(model))])
        return {"claim": claim, "for_y": np.array([evidence_for_y(model)]), "extents": extents}

    try:
        found = cached("upright", collection.cache_key(name), measure)
    except ValueError:  # whoever reads it next reports the cause
        return None
    claim, for_y, extents = "xyz"[found["claim"][0]], found["for_y"][0], found["extents"]
    if product:
        misfit = np.log(product.stretch(extents) / product.stretch(extents[[0, 2, 1]]))
        for_y += np.clip(SIDES_WEIGHT * misfit, -MOST_BY_SIDES, MOST_BY_SIDES)
    return Clue(claim, for_y if claim == "z" else -for_y)


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()
