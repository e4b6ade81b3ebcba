"""A second gallery, of meshes whose labels no method has learnt."""

from collections import Counter
from pathlib import Path

from dae.data.builtin import builtin_models
from dae.data.dataset import Dataset, labelled_models
from dae.support.errors import InputError
from render.collection import Collection
from render.mesh import Model

SEED = 1  # of built-in furniture. The catalogue's is 0


def unseen_models(dataset: Dataset, path: Path | None, up: str | None = None) -> list[Model]:
    """Meshes of a collection, or built-in ones, that are not among the dataset's.

    Each class gets as many as it has there, the first by name, so that chance scores the same.
    """
    wanted = Counter(model.label for model in dataset.models)
    if path:
        offered = labelled_models(Collection(path), {}, dataset.classes, up)
    else:
        offered = builtin_models(max(wanted.values()), SEED)
    known, chosen = {model.mesh.digest for model in dataset.models}, []
    for model in offered:
        if wanted[model.label] and model.mesh.digest not in known:
            known.add(model.mesh.digest)
            wanted[model.label] -= 1
            chosen.append(model)
    if lacking := ", ".join(f"{count} of {label}" for label, count in (+wanted).items()):
        raise InputError(
            f"{path}: needs as many new meshes of each class as are trained on, and lacks {lacking}"
        )
    return chosen
