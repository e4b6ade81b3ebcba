"""A glTF document, and the arrays that its accessors stand for."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from render.formats.limits import MAX_FACES
from render.formats.parts import library
from render.sources import MAX_FILE_BYTES, read_all

Document = dict[str, Any]

GLB_MAGIC = b"glTF"
GLB_HEADER_BYTES = 20  # magic, version, total length, and the JSON chunk's length and type
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
MESHOPT = "EXT_meshopt_compression", "KHR_meshopt_compression"
DRACO = "KHR_draco_mesh_compression"
MAX_DECODED_BYTES = 4 * MAX_FILE_BYTES


def read_document(file: IO[bytes]) -> Document:
    """The JSON part. In a GLB, this leaves `file` at the binary chunk."""
    head = file.read(GLB_HEADER_BYTES)
    if head.startswith(GLB_MAGIC):
        text = read_all(file, int.from_bytes(head[12:16], "little")).rstrip(b"\0")
    else:
        text = head + read_all(file)
    document = json.loads(text)
    # glTF 1 could leave its version out, but it names what glTF 2 numbers.
    version = str(document.get("asset", {}).get("version", 2))
    if not version.startswith("2") or isinstance(document.get("meshes"), dict):
        raise ValueError("it is glTF 1, and only glTF 2 is read; export it again")
    return document


def buffer_uris(file: IO[bytes]) -> list[str]:
    """The other files that hold the geometry."""
    with malformed():
        buffers = read_document(file).get("buffers", [])
        uris = [buffer.get("uri") for buffer in buffers if not _meshopt(buffer).get("fallback")]
        return sorted({uri for uri in uris if uri and not uri.startswith("data:")})


def embedded(uri: str) -> bytes:
    """The content of a `data:` URI."""
    try:
        return base64.b64decode(uri.partition(",")[2])
    except ValueError:
        raise ValueError("its embedded data are damaged") from None


class Data:
    """The values in a document's buffers. `files` holds those by URI, and a GLB's own as ""."""

    def __init__(self, document: Document, files: Mapping[str, bytes | memoryview]) -> None:
        self.document, self._files = document, dict(files)
        self._views: dict[int, memoryview] = {}
        self._arrays: dict[int, np.ndarray] = {}
        self._decoded = 0

    def view(self, number: int) -> memoryview:
        """The bytes of a buffer view, decompressed."""
        if number not in self._views:
            view = self.document["bufferViews"][number]
            packed = _meshopt(view)
            self._views[number] = self._unpack(packed) if packed else self._slice(view)
        return self._views[number]

    def array(self, number: int) -> np.ndarray:
        """An accessor's values (count, width)."""
        if number not in self._arrays:
            accessor = self.document["accessors"][number]
            count, width = accessor["count"], WIDTHS[accessor["type"]]
            if count > 3 * MAX_FACES:
                raise ValueError(f"it has more vertices than the limit of {MAX_FACES:,} faces use")
            values = self._values(accessor, accessor["componentType"], count, width)
            if sparse := accessor.get("sparse"):
                where, changed = sparse["indices"], sparse["count"]
                places = self._values(where, where["componentType"], changed, 1)[:, 0]
                values[places] = self._values(
                    sparse["values"], accessor["componentType"], changed, width
                )
            self._arrays[number] = _normalised(values, accessor)
        return self._arrays[number]

    def attributes(self, primitive: Document, names: list[str]) -> dict[str, np.ndarray]:
        """Those of the named attributes that a primitive has, and its "indices" if it has any."""
        numbers = {name: n for name, n in primitive["attributes"].items() if name in names}
        if "indices" in primitive:
            numbers["indices"] = primitive["indices"]
        found = {}
        if draco := primitive.get("extensions", {}).get(DRACO):
            decoder = library("DracoPy", "formats", "Draco compression")
            packed = bytes(self.view(draco["bufferView"]))
            try:
                mesh = decoder.decode(packed)
                found["indices"] = np.asarray(mesh.faces)
            except Exception as error:
                raise ValueError("its Draco data are damaged") from error
            for name in numbers.keys() & draco["attributes"].keys():
                values = mesh.get_attribute_by_unique_id(draco["attributes"][name])["data"]
                found[name] = _normalised(values, self.document["accessors"][numbers[name]])
            self._spend(sum(values.nbytes for values in found.values()))
        return found | {name: self.array(n) for name, n in numbers.items() if name not in found}

    def _values(self, place: Document, component: int, count: int, width: int) -> np.ndarray:
        dtype = np.dtype(COMPONENTS[component])
        row, start = width * dtype.itemsize, place.get("byteOffset", 0)
        self._spend(count * row)
        if "bufferView" not in place or not count:
            return np.zeros((count, width), dtype)
        data = self.view(place["bufferView"])
        stride = self.document["bufferViews"][place["bufferView"]].get("byteStride") or row
        if start < 0 or stride < 0 or start + (count - 1) * stride + row > len(data):
            raise ValueError("it is not valid glTF: an accessor runs past its buffer view")
        return np.ndarray((count, width), dtype, data, start, (stride, dtype.itemsize)).copy()

    def _slice(self, view: Document) -> memoryview:
        uri, start = self.document["buffers"][view["buffer"]].get("uri", ""), view.get("byteOffset")
        if uri not in self._files:
            if not uri.startswith("data:"):
                raise ValueError(f"its geometry is in another file, {uri!r}; export it as one GLB")
            self._files[uri] = embedded(uri)
        data = memoryview(self._files[uri])[start:][: view["byteLength"]]
        if len(data) < view["byteLength"]:
            raise ValueError("it is truncated: a buffer is shorter than announced")
        return data

    def _unpack(self, view: Document) -> memoryview:
        decoder = library("meshopt", "formats", "meshopt compression")
        packed, count, stride = bytes(self._slice(view)), view["count"], view["byteStride"]
        self._spend(count * stride)
        try:
            rows = decoder.decode_gltf_buffer(
                packed, count, stride, view["mode"], view.get("filter")
            )
        except (ValueError, RuntimeError) as error:
            raise ValueError("its meshopt data are damaged") from error
        return memoryview(rows.tobytes())

    def _spend(self, size: int) -> None:
        if size < 0:
            raise ValueError("it is not valid glTF: a count is negative")
        self._decoded += size
        if self._decoded > MAX_DECODED_BYTES:
            raise ValueError(f"it decodes to more than the limit of {MAX_DECODED_BYTES >> 20} MiB")


def _meshopt(item: Document) -> Document:
    extensions = item.get("extensions", {})
    return next((extensions[name] for name in MESHOPT if name in extensions), {})


def _normalised(values: np.ndarray, accessor: Document) -> np.ndarray:
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.maximum(values / np.iinfo(values.dtype).max, -1)
    return values


@contextmanager
def malformed() -> Iterator[None]:
    """A document can hold any JSON, so its faults surface as almost any error."""
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError("it is truncated, or no glTF file") from error
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError("it is not valid glTF: something is missing or of a wrong kind") from error
