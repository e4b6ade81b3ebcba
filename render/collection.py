"""The meshes of a folder, a zip or a single file."""

import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from render.formats.parts import Part
from render.formats.read import GLTF_SUFFIXES, SUFFIXES, UNREAD, linked, read_geometry, read_parts
from render.formats.usd_layers import LAYER_SUFFIXES, MAX_LAYERS
from render.mesh import Model, normalise
from render.sources import MAX_FILE_BYTES, Archive, Folder, read_all

SPLIT_FOLDERS = ("train", "test", "val")
# Where each model has a folder named by its id, as in ShapeNet's `1a6f/models/model.obj`.
OWN_FOLDER = re.compile(
    r"[^/]*\d[^/]*/((models?|meshes|google_\d+k)/)?"
    r"((raw_|normalized_)?model(_normalized)?|scene|mesh|textured(_simple)?)\.\w+$",
    re.IGNORECASE,
)

# The file's axes that become x, y and z. Each choice is a rotation, so nothing is mirrored.
UP_AXES = {
    "x": ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
    "y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-x": ((0, -1, 0), (0, 0, 1), (-1, 0, 0)),
    "-y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
}


class Collection:
    """Mesh files by name. It is safe to share between threads, and small when pickled."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._source: Folder | Archive
        self._prefix, self._single = "", ""
        suffix = self.path.suffix.lower()
        if self.path.is_dir():
            self._source = Folder(self.path)
        elif not self.path.exists():
            raise ValueError(f"{path}: there is no such file or folder")
        elif suffix == ".zip":
            self._source = Archive(self.path)
        elif suffix in SUFFIXES:
            target = self.path.resolve()
            self._source, self._single = Folder(target.parent), target.name
        elif suffix in UNREAD:
            raise ValueError(f"{path}: {UNREAD[suffix]}")
        else:
            raise ValueError(f"{path}: is no folder, zip or mesh file ({', '.join(SUFFIXES)})")
        if not self.names and self.unread:
            raise ValueError(
                "{}: no mesh can be read. {}: {}".format(path, *min(self.unread.items()))
            )
        if not self.names:
            raise ValueError(f"{path}: holds no mesh file ({', '.join(SUFFIXES)})")
        self._prefix = _wrapper(self.names)
        self.names = [name.removeprefix(self._prefix) for name in self.names]

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "names"}

    @cached_property
    def names(self) -> list[str]:
        """Sorted paths with forward slashes, less a top folder that wraps the class folders."""
        if self._single:
            return [self.path.name]
        return sorted(name.removeprefix(self._prefix) for name in self._source.members(SUFFIXES))

    @property
    def unread(self) -> dict[str, str]:
        """Files that seem to hold models but are not among the `names`, each with the cause."""
        found = () if self._single else sorted(self._source.members(tuple(UNREAD)))
        causes = {name.removeprefix(self._prefix): UNREAD.get(_suffix(name)) for name in found}
        return {name: cause for name, cause in causes.items() if cause}

    @property
    def is_zip(self) -> bool:
        """Whether the stamps are checksums, which hold wherever the collection is."""
        return isinstance(self._source, Archive)

    def label(self, name: str) -> str:
        """The class folder, or "" where there is none."""
        return _class_folder(name)

    def stamp(self, name: str) -> str:
        """A cheap marker that changes with the file or its companions. It never raises."""
        member, stamps = self.member(name), []
        with suppress(ValueError, OSError):  # `load` reports the fault
            stamps.append(self._source.stamp(member))
            for companion in self._companions(name).values():
                stamps.append(self._source.stamp(companion))
        return " ".join(stamps)

    def digest(self, name: str) -> str:
        """A hash of the file's content and its companions'."""
        with _naming(name):
            content, companions = self._read(name)
        hashes = [hashlib.sha256(part).digest() for part in (content, *companions.values())]
        return hashlib.sha256(b"".join(hashes)).hexdigest()[:32]

    def content_key(self, name: str) -> str:
        """Equal for files that give the same mesh, whatever their names."""
        return f"{_suffix(name)} {self.digest(name)}"

    def cache_key(self, name: str) -> str:
        """Changes with the content. A zip's short checksums serve beside the name."""
        return f"{name} {self.stamp(name)}" if self.is_zip else self.content_key(name)

    def load(self, name: str, up: str | None = None) -> Model:
        """Read a mesh as a unit mesh. `up` is its upward axis, by default the one it claims."""
        axis, rotation = named_axis(up), np.eye(4)
        with _naming(name), np.errstate(all="ignore"):
            content, companions = self._read(name)
            vertices, faces, claimed = read_geometry(content, _suffix(name), companions)
            rotation[:3, :3] = UP_AXES[named_axis(axis or claimed) or "z"]
            mesh, to_unit = normalise(vertices @ rotation[:3, :3].T, faces)
        return Model(name, self.label(name), mesh, to_unit @ rotation)

    def parts(self, name: str) -> list[Part]:
        """A file's triangles with their materials, in its own coordinates."""
        with _naming(name):
            content, companions = self._read(name)
            return read_parts(content, _suffix(name), companions, partial(self.beside, name))

    def beside(self, name: str, path: str) -> bytes | None:
        """The file that a mesh calls `path`, if it is inside the collection.

        A path on the author's machine is looked for in the mesh's folder, by its last name.
        """
        folder, path = posixpath.dirname(self.member(name)), path.replace("\\", "/")
        for relative in path, posixpath.basename(path):
            member = posixpath.normpath(posixpath.join(folder, relative))
            if not _leads_outside(member):
                with suppress(ValueError, OSError), self._source.open(member) as file:
                    return read_all(file)
        return None

    def member(self, name: str) -> str:
        """A file's whole path in the folder or zip."""
        return self._single or self._prefix + name

    def _read(self, name: str) -> tuple[bytes, dict[str, bytes]]:
        """The content of a file, and of its companions by URI."""
        with self._source.open(self.member(name)) as file:
            content = read_all(file)
        companions, size = {}, len(content)
        for uri, member in self._companions(name).items():
            with _naming(f"its part {uri!r}"), self._source.open(member) as file:
                companions[uri] = read_all(file)
            size += len(companions[uri])
            if size > MAX_FILE_BYTES:
                raise ValueError(
                    f"with its parts it passes the limit of {MAX_FILE_BYTES >> 20} MiB"
                )
        return content, companions

    def _companions(self, name: str) -> dict[str, str]:
        """The members that hold a glTF's buffers, by URI, or a USD file's layers, by path.

        They must lie in or under its folder.
        """
        suffix, (folder, own) = _suffix(name), posixpath.split(self.member(name))
        is_gltf, companions = suffix in GLTF_SUFFIXES, dict[str, str]()
        waiting = [own] * (is_gltf or suffix in LAYER_SUFFIXES)
        while waiting and len(companions) <= MAX_LAYERS:
            current = waiting.pop()
            with (
                nullcontext() if current == own else _naming(f"its part {current!r}"),
                self._source.open(posixpath.join(folder, current)) as file,
            ):
                uris = linked(file, suffix)
            for uri in uris:
                path = (unquote(uri) if is_gltf else uri).replace("\\", "/")
                path = posixpath.normpath(posixpath.join(posixpath.dirname(current), path))
                if _leads_outside(path):
                    raise ValueError(f"its part {uri!r} lies outside its folder")
                if not is_gltf and path not in companions:
                    waiting.append(path)
                companions[uri if is_gltf else path] = posixpath.join(folder, path)
        return companions


def named_axis(up: str | None) -> str | None:
    """The key in UP_AXES of "+Y" and the like. None and "auto" name no axis."""
    axis = (up or "auto").lower().removeprefix("+").replace("\N{MINUS SIGN}", "-")
    if axis not in (*UP_AXES, "auto"):
        raise ValueError(f"the up axis must be one of {', '.join(UP_AXES)}, not {up!r}")
    return None if axis == "auto" else axis


def axis_of(model: Model) -> str:
    """The axis of its file that a model was read with as up."""
    upward = model.from_file[2, :3]
    return max(UP_AXES, key=lambda axis: upward @ UP_AXES[axis][2])


def _leads_outside(path: str) -> bool:
    """Whether a normalised path is absolute, a URL, or above where it starts."""
    return path.split("/")[0] in ("", "..") or ":" in path


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _class_folder(name: str) -> str:
    return next(
        (
            part
            for part in OWN_FOLDER.sub("", name).split("/")[:-1]
            if part.lower() not in SPLIT_FOLDERS
        ),
        "",
    )


def _wrapper(names: list[str]) -> str:
    """The top folder, with its slash, if it holds everything and has class folders inside."""
    top = names[0].partition("/")[0] + "/"
    if all(name.startswith(top) for name in names):
        return top if any(_class_folder(name.removeprefix(top)) for name in names) else ""
    return ""


@contextmanager
def _naming(name: str) -> Iterator[None]:
    """Turn a fault in one file into a ValueError that names it."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
