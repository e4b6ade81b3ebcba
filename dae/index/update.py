"""Describe meshes with a trained method, and keep an index in step with a collection of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from dae.data.formats.table import class_name
from dae.index.catalogue import Catalogue, Content, Entry
from dae.kernels import choose_backend
from dae.methods import METHOD_FILE, RUN_FILE, load_method, method_digest
from dae.methods.base import Method
from dae.posing import shape_of
from dae.support.parallel import thread_map
from dae.support.progress import say, track
from dae.support.storage import check_unused, sole_writer, write_atomically
from render.collection import Collection, up_axis
from render.mesh import Model

BATCH = 8  # contents in one transaction

Outcome = Content | str  # or why the file is broken


@dataclass
class Changes:
    """The names that an update added, updated and removed. `skipped` names files with causes."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unchanged: int = 0

    def __str__(self) -> str:
        return (
            f"{len(self.added)} added, {len(self.updated)} updated, {len(self.removed)} removed, "
            f"{self.unchanged} unchanged, {len(self.skipped)} skipped"
        )


def update_index(
    run: str | PathLike[str],
    meshes: str | PathLike[str],
    out: str | PathLike[str],
    *,
    up: str | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> Changes:
    """Make `out` an index of `meshes` by the method of `run`, describing only what is new.

    Broken files are left out. `up` is the files' upward axis, by default that of the last update.
    `scheduler` is the address of a Dask cluster that does the work.
    """
    run, out, collection = Path(run), Path(out), Collection(meshes)
    up_axis("", up)
    ops, why = choose_backend("cpu" if scheduler else device)
    method = load_method(run, ops)
    _check_destination(run, out)
    with sole_writer(out):
        _check_destination(run, out)
        if not (out / METHOD_FILE).exists():
            write_atomically(out / METHOD_FILE, (run / METHOD_FILE).read_bytes())
        with closing(Catalogue(out, method_digest(out), create=True)) as catalogue:
            up = up or catalogue.up
            if scheduler:
                from dae.index.cluster import describe_on_cluster

                describe = partial(describe_on_cluster, scheduler, run, device, collection, up)
            else:
                say(f"Device: {why}")
                describe = partial(thread_map, partial(describe_file, method, collection, up))
            return _update(catalogue, collection, up, describe)


def catalogue_models(method: Method, models: Sequence[Model], folder: Path) -> None:
    """Fill a run's own catalogue from the models that it was trained on."""
    with closing(Catalogue(folder, method_digest(folder), create=True)) as catalogue:
        stored = catalogue.stored_keys()
        new = [model for model in models if model.name not in stored]
        contents = thread_map(lambda model: (model.name, content_of(method, model)), new)
        _store(catalogue, track(contents, "indexing", len(new)))
        catalogue.publish(Entry(model.name, model.label, "", model.name) for model in models)


def content_of(method: Method, model: Model) -> Content:
    """All that queries need of a model. It depends on the geometry alone."""
    mesh, description = model.mesh, method.describe_model(model.mesh)
    size = np.array([description.size or 0.0])
    parts = {
        "mesh": {"vertices": mesh.vertices, "faces": mesh.faces},
        "shape": shape_of(mesh),
        "views": {"views": description.views},
    }
    summary = {"keys": description.keys, "size": size, "from_file": model.from_file}
    if description.signature is not None:
        summary["signature"] = description.signature
    return Content(summary, parts)


def describe_file(method: Method, collection: Collection, up: str | None, name: str) -> Outcome:
    """The content of one file, or its name with the reason why it cannot be read."""
    try:
        model = collection.load(name, up)
    except ValueError as error:
        return str(error)
    return content_of(method, model)


def _check_destination(run: Path, out: Path) -> None:
    if (out / RUN_FILE).exists():
        raise ValueError(f"{out}: is a run; give --out a folder of its own")
    if not (out / METHOD_FILE).exists():
        check_unused(out)
    elif method_digest(out) != method_digest(run):
        raise ValueError(f"{out}: was made from another run than {run}; give --out a new folder")


def _update(
    catalogue: Catalogue,
    collection: Collection,
    up: str | None,
    describe: Callable[[Sequence[str]], Iterator[Outcome]],
) -> Changes:
    before = {entry.name: entry for entry in catalogue.entries()}

    def entry_of(name: str) -> Entry:
        axis = up_axis(name, up)
        stamp = f"{axis} {collection.stamp(name)}"
        if name in before and before[name].stamp == stamp:
            key = before[name].key
        else:
            try:
                key = f"{axis} {collection.content_key(name)}"
            except ValueError:  # describing it will report the cause
                key = f"unread {name}"
        return Entry(name, class_name(collection.label(name)), stamp, key)

    names, changes = [], Changes()
    for name in collection.names:
        if name == name.encode(errors="replace").decode():
            names.append(name)
        else:
            changes.skipped.append(f"{name}: its name is not valid UTF-8; rename it")
    entries = list(track(thread_map(entry_of, names), "checking files", len(names)))
    stored = catalogue.stored_keys()
    new = list({entry.key: entry for entry in entries if entry.key not in stored}.values())
    outcomes = track(describe([entry.name for entry in new]), "indexing", len(new))
    causes = {}

    def readable() -> Iterator[tuple[str, Content]]:
        for outcome, entry in zip(outcomes, new, strict=True):
            if isinstance(outcome, str):
                causes[entry.key] = outcome.removeprefix(f"{entry.name}: ")
            else:
                yield entry.key, outcome

    _store(catalogue, readable())
    changes.skipped += [f"{e.name}: {causes[e.key]}" for e in entries if e.key in causes]
    after = {entry.name: entry for entry in entries if entry.key not in causes}
    if not after:
        raise ValueError(f"{collection.path}: no mesh can be read. {changes.skipped[0]}")
    catalogue.publish(after.values(), up)
    changes.added = [name for name in after if name not in before]
    changes.updated = [n for n, entry in after.items() if before.get(n, entry).key != entry.key]
    changes.removed = [name for name in before if name not in after]
    changes.unchanged = len(after) - len(changes.added) - len(changes.updated)
    return changes


def _store(catalogue: Catalogue, contents: Iterable[tuple[str, Content]]) -> None:
    remaining = iter(contents)
    while batch := dict(islice(remaining, BATCH)):
        catalogue.add(batch)
