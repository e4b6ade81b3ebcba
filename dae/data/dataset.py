"""Gather the models and scans that a command names, and split the scans by room."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dae.data.builtin import builtin_models, builtin_scans
from dae.data.folder import class_name, read_scans
from dae.data.models import load_models
from dae.data.scan import Record, ScanSet
from dae.methods.base import TrainingData
from dae.progress import say, track
from render.collection import Collection
from render.mesh import Model

FIVE = ("bathtub", "bed", "chair", "desk", "dresser")
SEVEN = (*FIVE, "monitor", "night_stand")
CLASS_SETS = {"5": FIVE, "7": SEVEN, "10": (*SEVEN, "sofa", "table", "toilet")}
FOLDS = 4  # one room in this many is a validation room


@dataclass(frozen=True)
class Dataset:
    """Labelled models, and the scans of their classes in both splits."""

    classes: tuple[str, ...]
    models: Sequence[Model]
    scans: ScanSet

    def of_classes(self, classes: Sequence[str]) -> "Dataset":
        """The part that has these classes."""
        missing = sorted(set(classes) - {model.label for model in self.models})
        if missing:
            raise ValueError(f"--categories: there is no mesh of {', '.join(missing)}")
        models = [model for model in self.models if model.label in classes]
        return Dataset(
            tuple(sorted(set(classes))), models, self.scans.where(lambda r: r.label in classes)
        )

    @property
    def test(self) -> ScanSet:
        """The scans that are for reporting alone."""
        return self.scans.where(lambda r: r.split == "test")

    def training(self, validate: bool = False, share: float = 1.0) -> TrainingData:
        """What a method may learn from.

        `validate` sets the validation rooms aside, and `share` keeps that share of the others.
        """
        train = self.scans.where(lambda r: r.split == "train")
        held = train.where(lambda r: validate and is_validation(r))
        kept = train.where(lambda r: not (validate and is_validation(r)))
        kept = kept.where(lambda r: _lot(f"share {r.scene}") < share)
        return TrainingData(self.classes, self.models, kept, held)


def is_validation(record: Record) -> bool:
    """Whether a training scan is in a validation room. That depends on the room's name alone."""
    return _lot(record.scene) < 1 / FOLDS


def parse_categories(text: str) -> tuple[str, ...]:
    """`5`, `7`, `10`, or class names with commas between them."""
    return CLASS_SETS.get(text) or tuple(class_name(c) for c in text.split(",") if c.strip())


def load_dataset(
    meshes: Path | None = None,
    scans: Path | None = None,
    categories: str | None = None,
    up: str | None = None,
    raw: bool = False,
) -> Dataset:
    """Read a dataset. Built-in furniture stands in for missing meshes, with simulated scans of it
    if those are missing too. Broken meshes are named and left out.
    """
    wanted = parse_categories(categories) if categories else None
    scan_set = read_scans(scans, raw) if scans else builtin_scans().where(lambda _: not meshes)
    models = _labelled_models(meshes, wanted, up) if meshes else builtin_models()
    classes = wanted or sorted({model.label for model in models})
    dataset = Dataset((), models, scan_set).of_classes(classes)
    if len(dataset.classes) < 2:
        raise ValueError(
            f"{meshes or '--categories'}: training needs meshes of at least two classes, with a "
            "folder for each. To search meshes that have no classes, use `dae index`"
        )
    if scans and not len(dataset.scans):
        raise ValueError(f"{scans}: no object is of the classes {', '.join(dataset.classes)}")
    if not wanted and (others := {r.label for r in scan_set.records} - set(classes)):
        say(f"Leaving out the scans of {len(others)} classes that have no mesh")
    return dataset


def _labelled_models(path: Path, wanted: Sequence[str] | None, up: str | None) -> list[Model]:
    collection = Collection(path)
    labels = {name: class_name(collection.label(name)) for name in collection.names}
    if unlabelled := [name for name, label in labels.items() if not label]:
        say(f"Leaving out {len(unlabelled)} meshes in no class folder, such as {unlabelled[0]}")
    names = [name for name, label in labels.items() if label and (not wanted or label in wanted)]
    models = []
    for loaded in track(load_models(collection, names, up), "loading meshes", len(names)):
        if isinstance(loaded, Model):
            models.append(loaded)
        else:
            say(f"Skipped {loaded}")
    return models


def _lot(name: str) -> float:
    """A number in [0, 1) that depends on `name` alone."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) / 2**32
