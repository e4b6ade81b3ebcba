"""The meshes of a folder, a zip or a single file."""

import hashlib
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from render.formats.gltf import buffer_uris
from render.formats.read import GLTF_SUFFIXES, SUFFIXES, read_triangles
from render.mesh import Model, normalise
from render.sources import MAX_FILE_BYTES, Archive, Folder, read_all

SPLIT_FOLDERS = ("train", "test", "val")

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
        else:
            raise ValueError(f"{path}: is no folder, zip or mesh file ({', '.join(SUFFIXES)})")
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
        """Like `digest`, for caches. A zip's own checksums serve, which saves unpacking."""
        if isinstance(self._source, Archive):
            return f"{name} {self.stamp(name)}"
        return f"{_suffix(name)} {self.digest(name)}"

    def load(self, name: str, up: str | None = None) -> Model:
        """Read a mesh as a unit mesh. `up` is the file's upward axis: z by default, y in glTF."""
        axis = up_axis(name, up)
        rotation = np.eye(4)
        rotation[:3, :3] = UP_AXES[axis]
        with _naming(name), np.errstate(all="ignore"):
            content, companions = self._read(name)
            vertices, faces = read_triangles(content, _suffix(name), companions)
            mesh, to_unit = normalise(vertices @ rotation[:3, :3].T, faces)
        return Model(name, self.label(name), mesh, to_unit @ rotation)

    def member(self, name: str) -> str:
        """A file's whole path in the folder or zip."""
        return self._single or self._prefix + name

    def _read(self, name: str) -> tuple[bytes, dict[str, bytes]]:
        """The content of a file, and of its companions by URI."""
        with self._source.open(self.member(name)) as file:
            content = read_all(file)
        companions, size = {}, len(content)
        for uri, member in self._companions(name).items():
            with _naming(f"its buffer {uri!r}"), self._source.open(member) as file:
                companions[uri] = read_all(file)
            size += len(companions[uri])
            if size > MAX_FILE_BYTES:
                raise ValueError(
                    f"with its buffers it passes the limit of {MAX_FILE_BYTES >> 20} MiB"
                )
        return content, companions

    def _companions(self, name: str) -> dict[str, str]:
        """The members that hold a glTF's buffers, by URI. They must lie in or under its folder."""
        if _suffix(name) not in GLTF_SUFFIXES:
            return {}
        member, companions = self.member(name), {}
        with self._source.open(member) as file:
            uris = buffer_uris(file)
        for uri in uris:
            relative = posixpath.normpath(unquote(uri).replace("\\", "/"))
            if relative.split("/")[0] in ("", "..") or ":" in relative:
                raise ValueError(f"its buffer {uri!r} lies outside its folder")
            companions[uri] = posixpath.join(posixpath.dirname(member), relative)
        return companions


def named_axis(up: str | None) -> str | None:
    """The key in UP_AXES of "+Y" and the like. None and "auto" name no axis."""
    axis = (up or "auto").lower().removeprefix("+").replace("\N{MINUS SIGN}", "-")
    if axis not in (*UP_AXES, "auto"):
        raise ValueError(f"the up axis must be one of {', '.join(UP_AXES)}, not {up!r}")
    return None if axis == "auto" else axis


def up_axis(name: str, up: str | None) -> str:
    """The upward axis of a file, given what the user asked for."""
    return named_axis(up) or ("y" if _suffix(name) in GLTF_SUFFIXES else "z")


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _class_folder(name: str) -> str:
    return next((part for part in name.split("/")[:-1] if part.lower() not in SPLIT_FOLDERS), "")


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
