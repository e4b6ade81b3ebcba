"""glTF and GLB scenes. trimesh decodes a copy of the document that holds only the geometry."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from render.camera import transform
from render.formats.limits import MAX_FACES, check_face_count
from render.sources import read_all

Document = dict[str, Any]

GLB_MAGIC = b"glTF"
GLB_HEADER_BYTES = 20  # magic, version, total length, and the JSON chunk's length and type
CHUNK_HEADER_BYTES = 8
TRIANGLES, STRIP, FAN = 4, 5, 6  # lower modes are points and lines
NODE_FIELDS = ("children", "mesh", "matrix", "translation", "rotation", "scale")

# trimesh would return zeros or a part of the scene for these, with no error.
UNSUPPORTED = (
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "EXT_mesh_gpu_instancing",
)


def buffer_uris(file: IO[bytes]) -> list[str]:
    """The other files that hold the geometry. Textures are never read."""
    with _malformed():
        uris = [buffer.get("uri") for buffer in _read_document(file).get("buffers", [])]
        return sorted({uri for uri in uris if uri and not uri.startswith("data:")})


def read_gltf(content: bytes, companions: Mapping[str, bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (3F, 3) and triangles (F, 3) of every instance in the default scene."""
    from trimesh.exchange.gltf import load_gltf

    with _malformed():
        file = io.BytesIO(content)
        document = _geometry_only(_read_document(file))
        # Views, since trimesh slices each buffer once for every accessor.
        buffers = {"": memoryview(content)[file.tell() + CHUNK_HEADER_BYTES :]}
        buffers |= {uri: memoryview(data) for uri, data in companions.items()}
        scene = load_gltf(io.BytesIO(json.dumps(document).encode()), buffers)  # type: ignore[arg-type]
        poses, parts = {scene["base_frame"]: np.eye(4)}, [np.empty((0, 3))]
        for edge in scene["graph"]:  # parents come first
            pose = poses[edge["frame_to"]] = poses[edge["frame_from"]] @ edge["matrix"]
            if "geometry" in edge:
                part = scene["geometry"][edge["geometry"]]
                parts.append(transform(pose, part["vertices"][part["faces"].ravel()]))
    vertices = np.concatenate(parts)
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


def _read_document(file: IO[bytes]) -> Document:
    """The JSON part. In a GLB, this leaves `file` at the binary chunk."""
    head = file.read(GLB_HEADER_BYTES)
    if not head.strip():
        raise ValueError("the file is empty")
    if head.startswith(GLB_MAGIC):
        return json.loads(read_all(file, int.from_bytes(head[12:16], "little")).rstrip(b"\0"))
    return json.loads(head + read_all(file))


def _geometry_only(document: Document) -> Document:
    """The same scene with nothing but nodes and triangles, checked against the limits."""
    if not str(document["asset"]["version"]).startswith("2"):
        raise ValueError("it is not glTF 2; export it again")
    for extension in document.get("extensionsRequired", []):
        if extension in UNSUPPORTED:
            raise _unsupported(extension)
    nodes = document.get("nodes", [])
    if any(UNSUPPORTED[-1] in node.get("extensions", ()) for node in nodes):
        raise _unsupported(UNSUPPORTED[-1])
    nodes = [{key: node[key] for key in NODE_FIELDS if key in node} for node in nodes]
    children = [child for node in nodes for child in node.get("children", [])]
    roots = sorted(set(range(len(nodes))).difference(children))
    if document.get("scenes"):
        roots = document["scenes"][document.get("scene", 0)].get("nodes", [])
    if len({*roots, *children}) < len(roots) + len(children):
        raise ValueError("its nodes do not form a tree")

    instances = [node["mesh"] for node in nodes if "mesh" in node]
    meshes: list[Document] = [{"primitives": []} for _ in document.get("meshes", [])]
    used: dict[int, int] = {}  # accessors, from their old number to their new one
    faces = {}
    for mesh in set(instances):
        kept = list(_primitives(document, mesh, used))
        meshes[mesh]["primitives"] = [primitive for primitive, _ in kept]
        faces[mesh] = sum(count for _, count in kept)
    check_face_count(sum(faces[mesh] for mesh in instances))
    accessors = [document["accessors"][old] for old in used]
    if sum(accessor["count"] for accessor in accessors) > 6 * MAX_FACES:
        raise ValueError(f"it has more vertices than the limit of {MAX_FACES:,} faces can use")
    return {
        "scenes": [{"nodes": roots}],
        "nodes": nodes,
        "meshes": meshes,
        "accessors": accessors,
        "bufferViews": document.get("bufferViews", []),
        "buffers": [{"uri": buffer.get("uri", "")} for buffer in document.get("buffers", [])],
    }


def _primitives(
    document: Document, mesh: int, used: dict[int, int]
) -> Iterator[tuple[Document, int]]:
    """A mesh's surfaces, each with its number of faces. Their accessors are added to `used`."""

    def use(number: int, kind: str) -> int:
        accessor = document["accessors"][number]
        if "sparse" in accessor or accessor.get("normalized") or "bufferView" not in accessor:
            raise _unsupported("sparse, normalised or compressed vertices")
        if accessor["type"] != kind or accessor["count"] < 0:
            raise ValueError(f"its accessor {number} does not hold {kind} values")
        return used.setdefault(number, len(used))

    for primitive in document["meshes"][mesh]["primitives"]:
        mode, positions = primitive.get("mode", TRIANGLES), primitive["attributes"].get("POSITION")
        if mode == FAN:
            raise _unsupported("triangle fans")
        if mode in (TRIANGLES, STRIP) and positions is not None:
            corners = document["accessors"][primitive.get("indices", positions)]["count"]
            if corners >= 3:
                kept = {"mode": mode, "attributes": {"POSITION": use(positions, "VEC3")}}
                if "indices" in primitive:
                    kept["indices"] = use(primitive["indices"], "SCALAR")
                yield kept, corners - 2 if mode == STRIP else corners // 3


def _unsupported(feature: str) -> ValueError:
    return ValueError(f"it uses {feature}, which cannot be read; export it as plain triangles")


@contextmanager
def _malformed() -> Iterator[None]:
    """A document can hold any JSON, so its faults surface as almost any error."""
    try:
        yield
    except AssertionError as error:  # trimesh's check of a buffer's length
        raise ValueError("it is truncated: a buffer is shorter than announced") from error
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"it is truncated, or no glTF file ({error})") from error
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"it is not valid glTF ({type(error).__name__}: {error})") from error
