"""The reader for each suffix, and the checks that all share."""

from collections.abc import Mapping

import numpy as np

from render.formats import gltf, ply, stl, text

SUFFIXES = (".off", ".obj", ".stl", ".ply", ".glb", ".gltf")
GLTF_SUFFIXES = (".glb", ".gltf")
MAX_COORDINATE = float(np.finfo(np.float32).max)  # areas and lengths then stay finite in float64


def read_triangles(
    content: bytes, suffix: str, companions: Mapping[str, bytes]
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3). `companions` holds a glTF's buffers by their URI."""
    if not content or content.isspace():
        raise ValueError("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, not the mesh; run `git lfs pull`")
    if suffix in GLTF_SUFFIXES:
        vertices, faces = gltf.read_gltf(content, companions)
    else:
        readers = {
            ".off": text.read_off,
            ".obj": text.read_obj,
            ".ply": ply.read_ply,
            ".stl": stl.read_stl,
        }
        vertices, faces = readers[suffix](content)
    if not len(faces):
        raise ValueError("it has no faces")
    if (np.abs(vertices) > MAX_COORDINATE).any(axis=1)[faces].any():
        raise ValueError("it has a vertex that is not a finite number")
    return vertices, faces
