"""Catalogue models, read once and then kept in the cache."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from dae.data.formats.table import class_name
from dae.data.products import Product
from dae.data.upright import guess_axes
from dae.support.cache import cached
from dae.support.parallel import thread_map
from dae.support.storage import Tensors
from render.collection import Collection, axis_of, named_axis
from render.mesh import Mesh, Model


def load_model(collection: Collection, name: str, up: str | None = None) -> Model:
    """`collection.load`, cached by content, with the label spelt as the scans' classes are."""

    def read() -> Tensors:
        model = collection.load(name, up)
        mesh = model.mesh
        return {"vertices": mesh.vertices, "faces": mesh.faces, "from_file": model.from_file}

    arrays = cached("meshes", (collection.cache_key(name), named_axis(up)), read)
    mesh = Mesh(arrays["vertices"], arrays["faces"])
    return Model(name, class_name(collection.label(name)), mesh, arrays["from_file"])


def label_of(collection: Collection, name: str, products: Mapping[str, Product]) -> str:
    """A model's class: its row's, or else its folder's."""
    return products.get(name, Product()).label or class_name(collection.label(name))


def load_models(
    collection: Collection,
    names: Iterable[str],
    up: str | None = None,
    products: Mapping[str, Product] | None = None,
) -> Iterator[Model | ValueError]:
    """Each model in order, or the error that names a broken file and its cause.

    `products` are the rows of the collection's table. An axis that neither they nor `up` name is
    guessed. Threads are enough: unpacking, parsing and sorting all release the GIL.
    """
    up, rows = named_axis(up), products or {}  # a bad axis is one error, not a fault of every file
    names = list(names)
    unknown = [name for name in names if not (up or rows.get(name, Product()).up)]
    guesses = guess_axes(collection, unknown, rows, lambda name: load_model(collection, name))

    def attempt(name: str) -> Model | ValueError:
        product = rows.get(name, Product())
        try:
            model = load_model(collection, name, product.up or up)
            if guesses.get(name, axis_of(model)) != axis_of(model):
                model = load_model(collection, name, guesses[name])
        except ValueError as error:
            return ValueError(str(error))  # without the traceback, which holds the file's content
        scales = product.scales(model)
        size = None if scales is None else float(np.linalg.norm(scales * model.mesh.extents))
        return replace(model, label=label_of(collection, name, rows), size=size)

    return thread_map(attempt, names)
