"""The reader for each suffix, and the checks that all share."""

from collections.abc import Callable, Mapping
from typing import IO, NamedTuple

import numpy as np

from render.formats import collada, gltf, gltf_data, obj_looks, ply, step, stl, text, threemf, usd
from render.formats.parts import Part, Scene
from render.formats.usd_layers import LAYER_SUFFIXES, layer_paths

GLTF_SUFFIXES = ".glb", ".gltf"
USD_SUFFIXES = *LAYER_SUFFIXES, ".usdz"
PLAIN = {".off": text.read_off, ".obj": text.read_obj, ".stl": stl.read_stl, ".ply": ply.read_ply}
SCENES = {".dae": collada.read_collada, ".3mf": threemf.read_3mf}
SCENES |= dict.fromkeys((".step", ".stp"), step.read_step)
SUFFIXES = *PLAIN, *GLTF_SUFFIXES, *SCENES, *USD_SUFFIXES
MAX_COORDINATE = float(np.finfo(np.float32).max)  # areas and lengths then stay finite in float64

# Files that hold models, but are not read.
OTHER_FORMATS = """
3dm 3ds 3dxml abc ac amf blend brep c4d catpart catproduct drc dwg dxf f3d fbx fcstd iam ifc iges
igs ipt jt kmz lwo ma max mb msh par ply2 prt rfa rvt sat scad sh3d sh3f skp sldasm sldprt stpz
u3d vox vrm vrml vtk vtp vtu wrl x3d x_b x_t zae ztl
"""
ARCHIVES = ".zip", ".7z", ".rar", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst"
UNREAD = dict.fromkeys(ARCHIVES, "it is an archive; unpack it") | {
    f".{name}": f"the format .{name} is not read; export it as GLB, OBJ or STL"
    for name in OTHER_FORMATS.split()
}


class Geometry(NamedTuple):
    """Vertices (V, 3), triangles (F, 3), and the axis that the file or its format calls up."""

    vertices: np.ndarray
    faces: np.ndarray
    up: str


def read_geometry(content: bytes, suffix: str, companions: Mapping[str, bytes]) -> Geometry:
    """A file's triangles. `companions` holds the files that it is `linked` to."""
    _check_start(content)
    if suffix in PLAIN:
        found = Geometry(
            *PLAIN[suffix](content), text.usual_axis(content) if suffix == ".obj" else "z"
        )
    else:
        scene = _read_scene(content, suffix, companions, painted=False)
        corners = np.concatenate([np.empty((0, 3, 3)), *(part.corners for part in scene.parts)])
        faces = np.arange(3 * len(corners)).reshape(-1, 3)
        found = Geometry(corners.reshape(-1, 3), faces, scene.up)
    if not len(found.faces):
        raise ValueError("it has no faces")
    if (np.abs(found.vertices) > MAX_COORDINATE).any(axis=1)[found.faces].any():
        raise ValueError("it has a vertex that is not a finite number")
    return found


def read_triangles(
    content: bytes, suffix: str, companions: Mapping[str, bytes]
) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and faces of `read_geometry`."""
    vertices, faces, _ = read_geometry(content, suffix, companions)
    return vertices, faces


def read_parts(
    content: bytes,
    suffix: str,
    companions: Mapping[str, bytes],
    read: Callable[[str], bytes | None],
) -> list[Part]:
    """A file's triangles with their looks, or none if its format has no looks.

    `read` gives a file by its path from this one's folder, if it may be read.
    """
    if suffix == ".obj":
        return obj_looks.painted_obj(content, read)
    if suffix == ".ply":
        return ply.painted_ply(content)
    return [] if suffix in PLAIN else _read_scene(content, suffix, companions, painted=True).parts


def linked(file: IO[bytes], suffix: str) -> list[str]:
    """The other files that hold some of a glTF's or a USD layer's geometry, as it writes them."""
    _check_start(head := file.read(100))
    file.seek(0)
    if suffix in GLTF_SUFFIXES:
        return gltf_data.buffer_uris(file)
    return [] if head.startswith(b"PK") else layer_paths(file)


def _read_scene(content: bytes, suffix: str, files: Mapping[str, bytes], painted: bool) -> Scene:
    if suffix in GLTF_SUFFIXES:
        return gltf.read_gltf(content, files, painted)
    if suffix in USD_SUFFIXES:
        return usd.read_usd(content, files, painted)
    return SCENES[suffix](content, painted)


def _check_start(content: bytes) -> None:
    """Refuse what often stands in for a mesh, under any suffix."""
    if not content or content.isspace():
        raise ValueError("the file is empty")
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, not the mesh; run `git lfs pull`")
    if content[:100].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise ValueError("it is a web page, not the mesh; download it again")
    if content.startswith(b"\x1f\x8b\x08"):
        raise ValueError("it is packed with gzip; unpack it")
