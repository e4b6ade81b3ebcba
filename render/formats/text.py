"""The geometry of the text formats, OFF and OBJ."""

import re
from codecs import BOM_UTF8
from typing import NamedTuple

import numpy as np

from render.formats.limits import check_face_count
from render.formats.polygons import triangulate
from render.formats.rows import SPACE, Rows, read_rows, runs

# Prefixes announce texture coordinates, colours and normals, which follow each vertex's x, y, z.
OFF_HEADER = re.compile(rb"(?:\s|#[^\r\n]*+)*+(?:ST)?(?:C?N?|NC)OFF", re.IGNORECASE)
WHOLE_FACE = "a whole face (is the file truncated?)"
Y_UP_PROGRAMS = re.compile(rb"^#.*(Blender|Maya|SketchUp|Sweet Home 3D|Cinema 4D)", re.I | re.M)


def read_off(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3) of an OFF file."""
    content = content.removeprefix(BOM_UTF8)
    header = OFF_HEADER.match(content)
    if header and content[header.end() :][:20].split()[:1] == [b"BINARY"]:
        raise ValueError("it is binary OFF, which is not read; save it as text")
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
    faces = rows.select(slice(1 + vertex_count, 1 + needed))
    return vertices, triangulate(vertices, *counted_lists(faces))


def counted_lists(rows: Rows, column: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """All corners and each row's count, from rows with a count in `column` and then that many."""
    rows.require(rows.lengths > column, WHOLE_FACE)
    sizes = rows.values[rows.starts + column]
    rows.require(
        (sizes >= 0) & (sizes == np.rint(sizes)) & (column + sizes < rows.lengths), WHOLE_FACE
    )
    sizes = sizes.astype(np.int64)
    return rows.values[runs(rows.starts + column + 1, sizes)], sizes


class ObjLines(NamedTuple):
    """The rows of an OBJ file, and which of them are faces."""

    rows: Rows
    is_face: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """The number of corners of each face."""
        return self.rows.lengths[self.is_face] - 1

    def indices(self, is_listed: np.ndarray, field: int = 0) -> np.ndarray:
        """Each corner's 0-based place among some rows, from one field of its `7/1/2`."""
        values = read_rows(self.rows.text, field=field).values if field else self.rows.values
        written = values[runs(self.rows.starts[self.is_face] + 1, self.sizes)]
        # A negative index counts back from the rows read so far, not from the file's last.
        so_far = np.repeat(np.cumsum(is_listed)[self.is_face], self.sizes)
        return np.where(written < 0, so_far + written, written - 1)


def usual_axis(content: bytes) -> str:
    """The axis that is up by default in the program whose name heads the file."""
    return "y" if Y_UP_PROGRAMS.search(content[:300]) else "z"


def read_obj(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3) of an OBJ file. Only `v` and `f` lines count."""
    lines = obj_lines(content)
    is_vertex = beginning(lines.rows, b"v")
    vertices = lines.rows.select(is_vertex).points((1, 2, 3))
    return vertices, triangulate(vertices, lines.indices(is_vertex), lines.sizes)


def obj_lines(content: bytes) -> ObjLines:
    """Split an OBJ file into its rows."""
    content = content.removeprefix(BOM_UTF8)
    ended = content.endswith((b"\n", b"\r"))
    if b"\\" in content:  # it continues a line, except in a comment such as a Windows path
        content = re.sub(rb"#[^\r\n]*|\\[ \t]*\r?\n", b" ", content)
    rows = read_rows(content + b"\n")
    lines = ObjLines(rows, beginning(rows, b"f"))
    check_face_count(len(lines.sizes))
    if not ended and lines.is_face[-1:].any():  # elsewhere, a face of two vertices is a line
        rows.select(slice(-1, None)).require(lines.sizes[-1:] >= 3, WHOLE_FACE)
    return lines


def beginning(rows: Rows, keyword: bytes) -> np.ndarray:
    """Which rows (N,) have this first word."""
    text = np.frombuffer(rows.text, np.uint8)
    found = text.take(rows.offsets + len(keyword), mode="clip") <= SPACE
    for place, letter in enumerate(keyword):
        found &= text.take(rows.offsets + place, mode="clip") == letter
    return found
