"""From a mesh to all that a catalogue keeps of it."""

from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dae.data.dataset import Dataset
from dae.data.products import Product
from dae.index.catalogue import Catalogue, Content, Entry, Row, Source
from dae.methods.base import Method
from dae.methods.saved import method_digest
from dae.posing import shape_of
from dae.support.parallel import thread_map
from dae.support.progress import track
from render.collection import UP_AXES, Collection
from render.mesh import Model

BATCH = 8  # contents in one transaction

Outcome = Content | str  # or why the file cannot be read


class Job(NamedTuple):
    """A file of a collection, and its key when it was listed: its upward axis and its content."""

    name: str
    key: str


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


def describe_file(method: Method, collection: Collection, job: Job) -> Outcome:
    """The content of one file, or the reason why it cannot be read."""
    axis, _, content = job.key.partition(" ")
    try:
        model = collection.load(job.name, axis if axis in UP_AXES else None)
        if content not in (collection.content_key(job.name), collection.cache_key(job.name)):
            return "it changed while it was being indexed"  # or a worker's copy is outdated
    except ValueError as error:
        return str(error).removeprefix(f"{job.name}: ")
    return content_of(method, model)


def row_of(product: Product, model: Model) -> Row:
    """What a catalogue keeps of a model's row in a table."""
    if (scales := product.scales(model)) is None:
        return Row(product)
    if np.ptp(scales) == 0:
        return Row(product, float(scales[0]))
    size = float(np.linalg.norm(scales * model.mesh.extents))
    return Row(product, size, (scales / size).tolist())


def catalogue_models(method: Method, dataset: Dataset, folder: Path) -> None:
    """Fill a run's own catalogue from the models that it was trained on."""
    models, products = dataset.models, dataset.products
    with closing(Catalogue(folder, method_digest(folder), write=True)) as catalogue:
        stored = catalogue.intact_keys()
        new = [model for model in models if model.name not in stored]
        contents = thread_map(lambda model: (model.name, content_of(method, model)), new)
        store(catalogue, track(contents, "indexing", len(new)))
        entries = [Entry(model.name, model.label, "", model.name) for model in models]
        rows = {m.name: row_of(products[m.name], m) for m in models if m.name in products}
        catalogue.publish({Source(0, dataset.path, "", None): entries}, rows)


def store(catalogue: Catalogue, contents: Iterable[tuple[str, Content]]) -> None:
    """Add contents by key, a few at a time, so that little is lost to a kill."""
    remaining = iter(contents)
    while batch := dict(islice(remaining, BATCH)):
        catalogue.add(batch)
