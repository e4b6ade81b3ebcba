"""Catalogue models, read once and then kept in the cache."""

from collections.abc import Iterable, Iterator

from dae.data.formats.table import class_name
from dae.support.cache import cached
from dae.support.parallel import thread_map
from dae.support.storage import Tensors
from render.collection import Collection, up_axis
from render.mesh import Mesh, Model


def load_model(collection: Collection, name: str, up: str | None = None) -> Model:
    """`collection.load`, cached by content, with the label spelt as the scans' classes are."""

    def read() -> Tensors:
        model = collection.load(name, up)
        mesh = model.mesh
        return {"vertices": mesh.vertices, "faces": mesh.faces, "from_file": model.from_file}

    arrays = cached("meshes", (collection.content_key(name), up_axis(name, up)), read)
    mesh = Mesh(arrays["vertices"], arrays["faces"])
    return Model(name, class_name(collection.label(name)), mesh, arrays["from_file"])


def load_models(
    collection: Collection, names: Iterable[str], up: str | None = None
) -> Iterator[Model | ValueError]:
    """Each model in order, or the error that names a broken file and its cause.

    Threads are enough: unpacking, parsing and sorting all release the GIL.
    """
    up_axis("", up)  # a bad option is one error, not a fault of every file

    def attempt(name: str) -> Model | ValueError:
        try:
            return load_model(collection, name, up)
        except ValueError as error:
            return ValueError(str(error))  # without the traceback, which holds the file's content

    return thread_map(attempt, names)
