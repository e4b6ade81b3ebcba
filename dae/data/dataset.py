"""Gather the models and scans that a command names, and split the scans by room."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dae.data.builtin import builtin_models, builtin_scans
from dae.data.folder import read_scans
from dae.data.formats.table import class_name
from dae.data.labelled import ScanSet, inspect_scans
from dae.data.models import label_of, load_models
from dae.data.products import Product, read_products
from dae.support.errors import InputError, warn
from dae.support.progress import track
from render.collection import Collection
from render.mesh import Model

FIVE = ("bathtub", "bed", "chair", "desk", "dresser")
SEVEN = (*FIVE, "monitor", "night_stand")
CLASS_SETS = {"5": FIVE, "7": SEVEN, "10": (*SEVEN, "sofa", "table", "toilet")}
VALIDATION_SHARE = 0.25  # of the training scans


@dataclass(frozen=True)
class TrainingData:
    """Models and real scans, all of the given classes. Either set of scans may be empty."""

    classes: tuple[str, ...]
    models: Sequence[Model]
    scans: ScanSet
    validation: ScanSet

    def class_numbers(self, labels: Sequence[str]) -> np.ndarray:
        """Each label's position in `classes`."""
        return np.array([self.classes.index(label) for label in labels], np.int32)


@dataclass(frozen=True)
class Dataset:
    """Labelled models, and the scans of their classes in both splits.

    `digests` change with what was loaded: "data" with the meshes and the list of scans, and
    "pixels" with the scans' depth, masks and cameras. `path` is the models' collection, and
    `products` holds their rows in its table.
    """

    classes: tuple[str, ...]
    models: Sequence[Model]
    scans: ScanSet
    digests: dict[str, str] = field(default_factory=dict)
    path: Path | None = None
    products: dict[str, Product] = field(default_factory=dict)

    def of_classes(self, classes: Sequence[str]) -> "Dataset":
        """The part that has these classes."""
        missing = sorted(set(classes) - {model.label for model in self.models})
        if missing:
            raise InputError(f"there is no mesh of {', '.join(missing)}", "categories")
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

        `validate` sets the validation rooms aside, and `share` keeps that share of the other scans.
        Scans whose split is "val" name those rooms, and are never learnt from.
        """
        train = self.scans.where(lambda r: r.split == "train")
        listed = self.scans.where(lambda r: r.split == "val" and validate)
        held = {record.scene for record in listed.records}
        held = held or _rooms(train, VALIDATION_SHARE if validate else 0, "validation")
        rest = train.where(lambda r: r.scene not in held)
        kept = _rooms(rest, share, "training")
        return TrainingData(
            self.classes,
            self.models,
            rest.where(lambda r: r.scene in kept),
            listed or train.where(lambda r: r.scene in held),
        )


def parse_categories(text: str) -> tuple[str, ...]:
    """`5`, `7`, `10`, or class names with commas between them."""
    return CLASS_SETS.get(text) or tuple(class_name(c) for c in text.split(",") if c.strip())


def load_dataset(
    meshes: Path | None = None,
    scans: Path | None = None,
    categories: str | None = None,
    up: str | None = None,
    raw: bool = False,
    table: Path | None = None,
) -> Dataset:
    """Read a dataset. Built-in furniture stands in for missing meshes, with simulated scans of it
    if those are missing too. Broken meshes are named and left out. A `table` gives the
    meshes' classes, upward axes and sizes.
    """
    wanted = parse_categories(categories) if categories else None
    scan_set = read_scans(scans, raw) if scans else builtin_scans().where(lambda _: not meshes)
    if table and not meshes:
        raise InputError(f"{table}: a table needs the meshes that it describes", "table")
    collection = Collection(meshes) if meshes else None
    products = read_products(table, collection, None) if table and collection else {}
    models = labelled_models(collection, products, wanted, up) if collection else builtin_models()
    classes = wanted or sorted({model.label for model in models})
    dataset = Dataset((), models, scan_set).of_classes(classes)
    if len(dataset.classes) < 2:
        raise InputError(
            f"{categories or meshes}: training needs meshes of at least two classes, with a folder "
            "for each, or a table with a column `class`",
            "classes",
        )
    if not wanted and (others := {r.label for r in scan_set.records} - set(classes)):
        warn(f"Leaving out the scans of {len(others)} classes that have no mesh")
    listed = [(m.name, m.label, m.mesh.digest) for m in dataset.models], dataset.scans.records
    usable, pixels = inspect_scans(dataset.scans, scans) if scans else (dataset.scans, "")
    if scans and not len(usable):
        raise ValueError(f"{scans}: no object is of the classes {', '.join(dataset.classes)}")
    digest = hashlib.sha256(json.dumps(listed).encode()).hexdigest()[:32]
    digests, path = {"data": digest, "pixels": pixels}, meshes.resolve() if meshes else None
    return replace(dataset, scans=usable, digests=digests, path=path, products=products)


def labelled_models(
    collection: Collection,
    products: Mapping[str, Product],
    wanted: Sequence[str] | None,
    up: str | None,
) -> list[Model]:
    """A collection's readable models of the `wanted` classes, or of any."""
    labels = {name: label_of(collection, name, products) for name in collection.names}
    if unlabelled := [name for name, label in labels.items() if not label]:
        warn(f"Leaving out {len(unlabelled)} meshes that have no class, such as {unlabelled[0]}")
    names = [name for name, label in labels.items() if label and (not wanted or label in wanted)]
    for name, cause in collection.unread.items():
        warn(f"Skipped {name}: {cause}")
    models = []
    for loaded in track(load_models(collection, names, up, products), "loading meshes", len(names)):
        if isinstance(loaded, Model):
            models.append(loaded)
        else:
            warn(f"Skipped {loaded}")
    return models


def _rooms(scans: ScanSet, share: float, purpose: str) -> set[str]:
    """Whole rooms that hold at most that share of the scans, in an order fixed by their names."""
    counts = Counter(record.scene for record in scans.records)
    rooms, room_for = set(), share * len(scans)
    for room in sorted(counts, key=lambda r: hashlib.sha256(f"{purpose} {r}".encode()).digest()):
        if counts[room] <= room_for:
            rooms.add(room)
            room_for -= counts[room]
    return rooms
