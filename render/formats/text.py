"""The text formats, OFF and OBJ."""

import re
from codecs import BOM_UTF8

import numpy as np

from render.formats.limits import check_face_count
from render.formats.polygons import triangulate
from render.formats.rows import SPACE, Rows, read_rows, runs

# Prefixes announce texture coordinates, colours and normals, which follow each vertex's x, y, z.
OFF_HEADER = re.compile(rb"(?:\s|#[^\r\n]*+)*+(?:ST)?(?:C?N?|NC)OFF", re.IGNORECASE)
WHOLE_FACE = "a whole face (is the file truncated?)"


def read_off(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3) of an OFF file."""
    content = content.removeprefix(BOM_UTF8)
    header = OFF_HEADER.match(content)
    if not header:
        raise ValueError("it does not begin with OFF (in ASCII or UTF-8)")
    rows = read_rows(content, header.end())
    if not len(rows.starts):
        raise ValueError("it is truncated: the counts are missing")
    counts = rows.values[:2]
    good = rows.lengths[:1] >= 2 and all(n >= 0 and n.is_integer() for n in counts)
    rows.require(np.atleast_1d(good), "the numbers of vertices and faces")
    vertex_count, face_count = map(int, counts)
    check_face_count(face_count)
    found, needed = len(rows.starts) - 1, vertex_count + face_count
    if found < needed:
        raise ValueError(
            f"it is truncated: {vertex_count:,} vertices and {face_count:,} faces are announced, "
            f"and only {found:,} lines follow"
        )
    vertices = rows.select(slice(1, 1 + vertex_count)).points((0, 1, 2))
    return vertices, counted_faces(vertices, rows.select(slice(1 + vertex_count, 1 + needed)))


def counted_faces(vertices: np.ndarray, rows: Rows, column: int = 0) -> np.ndarray:
    """Triangles (F, 3) from rows that hold a count in `column`, and then that many vertices."""
    rows.require(rows.lengths > column, WHOLE_FACE)
    sizes = rows.values[rows.starts + column]
    rows.require(
        (sizes >= 0) & (sizes == np.rint(sizes)) & (column + sizes < rows.lengths), WHOLE_FACE
    )
    sizes = sizes.astype(np.int64)
    return triangulate(vertices, rows.values[runs(rows.starts + column + 1, sizes)], sizes)


def read_obj(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3) of an OBJ file. Only `v` and `f` lines count."""
    content = content.removeprefix(BOM_UTF8) + b"\n"
    if b"\\" in content:  # it continues a line, except in a comment such as a Windows path
        content = re.sub(rb"#[^\r\n]*|\\[ \t]*\r?\n", b" ", content) + b"\n"
    rows = read_rows(content)
    text = np.frombuffer(content, np.uint8)
    keyword = np.where(text[rows.offsets + 1] <= SPACE, text[rows.offsets], 0)
    is_vertex, is_face = keyword == ord("v"), keyword == ord("f")
    vertices = rows.select(is_vertex).points((1, 2, 3))
    faces = rows.select(is_face)
    sizes = faces.lengths - 1
    check_face_count(len(sizes))
    faces.select(slice(-1, None)).require(sizes[-1:] >= 3, WHOLE_FACE)
    corners = rows.values[runs(faces.starts + 1, sizes)]
    # A negative index counts back from the vertices read so far, not from the file's last.
    so_far = np.repeat(np.cumsum(is_vertex)[is_face], sizes)
    corners = np.where(corners < 0, so_far + corners, corners - 1)
    return vertices, triangulate(vertices, corners, sizes)
