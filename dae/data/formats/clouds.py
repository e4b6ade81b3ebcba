"""Point clouds and room meshes, in their files' own coordinates and unit. No other file is read."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import IO, NamedTuple

import numpy as np

from dae.data.formats import points as bare
from dae.data.formats.pixels import Source, npy_header, opened, source_name
from render.camera import transform

MAX_CLOUD_BYTES = 8 << 30
MAX_MESH_BYTES = 1 << 30  # of the formats that are read whole
MAX_HEADER_BYTES = 1 << 20
GLTF_POINTS = 0  # a primitive's mode


class Cloud(NamedTuple):
    """Finite `points` (N, 3) in float64, and triangles `faces` (F, 3) if the file is a mesh."""

    points: np.ndarray
    faces: np.ndarray | None = None


def is_cloud(source: Source) -> bool:
    """Whether `read_cloud` is the reader for a file: by its suffix, and for .npy by its shape."""
    if _suffix(source) != ".npy":
        return _suffix(source) in READERS
    with suppress(ValueError), opened(source, MAX_CLOUD_BYTES) as file, bare.decoding(".npy"):
        return bare.is_npy_cloud(*npy_header(file))
    return False


def read_cloud(source: Source) -> Cloud:
    """The points of a file, without those that mark a missing reading, and any faces."""
    name, reader = source_name(source), READERS.get(_suffix(source))
    if reader is None:
        raise ValueError(f"{name}: is no point cloud; those end in {', '.join(READERS)}")
    with opened(source, MAX_CLOUD_BYTES) as file, np.errstate(invalid="ignore"):
        try:
            found = reader(file)
            return _without_gaps(found if isinstance(found, Cloud) else Cloud(found))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error


def _suffix(source: Source) -> str:
    return PurePath(source_name(source)).suffix.lower()


def _without_gaps(cloud: Cloud) -> Cloud:
    """Scanners mark a ray that met nothing by NaN, or by a point at their own origin."""
    points, faces = np.ascontiguousarray(cloud.points, np.float64), cloud.faces
    keep = np.asarray(np.isfinite(points).all(axis=1))
    if faces is None or not len(faces):
        faces, at_origin = None, ~points.any(axis=1)
        if at_origin.sum() > 1:
            keep &= ~at_origin
    elif not keep.all():
        faces = (np.cumsum(keep) - 1)[faces[keep[faces].all(axis=1)]]
    if not keep.any():
        raise ValueError("has no points")
    return Cloud(points if keep.all() else points[keep], faces)


def _whole(file: IO[bytes]) -> bytes:
    if file.seek(0, io.SEEK_END) > MAX_MESH_BYTES:
        raise ValueError(f"is larger than the limit of {MAX_MESH_BYTES >> 20:,} MiB for a mesh")
    file.seek(0)
    return file.read()


def _read_mesh(suffix: str, file: IO[bytes]) -> Cloud:
    from render.formats.read import read_triangles

    return Cloud(*read_triangles(_whole(file), suffix, {}))


def _read_obj(file: IO[bytes]) -> Cloud:
    from render.formats.text import read_obj

    cloud = Cloud(*read_obj(_whole(file)))
    bare.check_point_count(len(cloud.points))
    return cloud


def _read_ply(file: IO[bytes]) -> Cloud | np.ndarray:
    """A mesh with more faces than a model may have is dense enough to be read by its vertices."""
    from render.formats.limits import MAX_FACES
    from render.formats.ply import read_header

    head = file.read(MAX_HEADER_BYTES)
    text = head.removeprefix(b"\xef\xbb\xbf")
    form, elements, start = read_header(text)
    counts = {element.name: element.rows for element in elements}
    bare.check_point_count(counts.get("vertex", 0))
    if 0 < counts.get("face", 0) + counts.get("tristrips", 0) <= MAX_FACES:
        return _read_mesh(".ply", file)
    first = next((element for element in elements if element.rows), None)
    if not first or first.name != "vertex" or any(p.length for p in first.properties):
        raise ValueError("has no plain list of points")
    file.seek(start + len(head) - len(text))
    if form == "ascii":
        columns = bare.xyz_columns([p.name for p in first.properties])
        return bare.read_counted_rows(file, columns, first.rows, text.count(b"\n", 0, start) + 1)
    record = np.dtype([(p.name, p.item) for p in first.properties])
    data = file.read(first.rows * record.itemsize)
    bare.check_complete(len(data) // max(record.itemsize, 1), first.rows)
    return bare.xyz(np.frombuffer(data, record))


def _read_glb(file: IO[bytes]) -> Cloud | np.ndarray:
    """The points or the surfaces, whichever have more vertices: a cloud may show its cameras."""
    import trimesh

    content = _whole(file)
    with bare.decoding("GLB"):
        document = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
        external = any(
            not buffer.get("uri", "data:").startswith("data:")
            for buffer in document.get("buffers", [])
        )
        loose, counts = [], {True: 0, False: 0}
        for node in filter(lambda node: "mesh" in node, document.get("nodes", [])):
            for primitive in document["meshes"][node["mesh"]]["primitives"]:
                positions = document["accessors"][primitive["attributes"]["POSITION"]]
                is_points = primitive.get("mode") == GLTF_POINTS
                counts[is_points] += int(positions["count"])
                loose += [positions] * is_points
        packed = any("compression" in name for name in document.get("extensionsRequired", []))
    if external:
        raise ValueError("keeps its geometry in another file; export it as one GLB file")
    if counts[True] <= counts[False]:
        return _read_mesh(".glb", file)
    bare.check_point_count(counts[True])
    if packed or any(positions.get("normalized") or "sparse" in positions for positions in loose):
        raise ValueError("its points are compressed; export them uncompressed, or as PLY")
    with bare.decoding("GLB"):
        scene = trimesh.load_scene(io.BytesIO(content), "glb", skip_materials=True, process=False)
        placed = (scene.graph[node] for node in scene.graph.nodes_geometry)
        parts = ((pose, scene.geometry[name]) for pose, name in placed)
        return np.concatenate(
            [transform(pose, p.vertices) for pose, p in parts if isinstance(p, trimesh.PointCloud)]
        )


READERS: dict[str, Callable[[IO[bytes]], Cloud | np.ndarray]] = {
    ".ply": _read_ply,
    ".pcd": bare.read_pcd,
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc", ".txt", ".csv"), bare.read_text),
    **dict.fromkeys((".las", ".laz"), bare.read_las),
    ".npy": bare.read_npy,
    ".obj": _read_obj,
    ".glb": _read_glb,
    **{suffix: partial(_read_mesh, suffix) for suffix in (".stl", ".off")},
}
