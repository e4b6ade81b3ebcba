"""glTF and GLB scenes, through trimesh."""

import io
import json
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

GLB_HEADER_BYTES = 20  # magic, version, total length, and the JSON chunk's length and type


def read_document(file: IO[bytes]) -> dict[str, Any]:
    """The JSON part of a glTF or GLB file."""
    head = file.read(GLB_HEADER_BYTES)
    is_binary = head.startswith(b"glTF")
    text = file.read(int.from_bytes(head[12:16], "little")) if is_binary else head + file.read()
    return json.loads(text)


def buffer_uris(file: IO[bytes]) -> list[str]:
    """The other files that hold the geometry. Textures are never read."""
    uris = [buffer.get("uri") for buffer in read_document(file).get("buffers", [])]
    return sorted({uri for uri in uris if uri and not uri.startswith("data:")})


def read_gltf(content: bytes, companions: Mapping[str, bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3) of every instance in the scene."""
    import trimesh

    kind = "glb" if content.startswith(b"glTF") else "gltf"
    scene = trimesh.load_scene(
        io.BytesIO(content), kind, resolver=dict(companions), skip_materials=True
    )
    mesh = scene.to_mesh()
    return mesh.vertices, mesh.faces
