"""The looks of an OBJ file: its materials, texture coordinates, normals and colours."""

import posixpath
import re
from collections.abc import Callable

import numpy as np

from render.formats.mtl import read_mtl
from render.formats.parts import Material, Part
from render.formats.polygons import corner_triangles
from render.formats.rows import Rows
from render.formats.text import beginning, obj_lines


def painted_obj(content: bytes, read: Callable[[str], bytes | None]) -> list[Part]:
    """A part for each material. `read` gives a library by its path, if it may be read."""
    lines = obj_lines(content)
    rows, is_vertex = lines.rows, beginning(lines.rows, b"v")
    listed, corners = rows.select(is_vertex), lines.indices(is_vertex)
    vertices = listed.points((1, 2, 3))
    triangles = corner_triangles(vertices, corners, lines.sizes)
    faces = corners[triangles].astype(int)

    def at_corners(keyword: bytes, field: int, width: int) -> np.ndarray:
        """NaN where a corner has none."""
        table = rows.select(is_listed := beginning(rows, keyword))
        values = rows.values.take(table.starts[:, None] + 1 + np.arange(width), mode="clip")
        places = lines.indices(is_listed, field)[triangles]
        places = np.where((places >= 0) & (places < len(values)), places, -1).astype(int)
        return np.vstack([values, np.full(width, np.nan)])[places]

    whole = Part(vertices[faces], None, at_corners(b"vt", 1, 2), at_corners(b"vn", 2, 3))
    if (listed.lengths >= 7).all():
        colours = rows.values[listed.starts[:, None] + (4, 5, 6)]
        whole = whole._replace(colours=colours[faces] / (255 if colours.max() > 1 else 1))
    materials, is_use = _materials(rows, read), beginning(rows, b"usemtl")
    names, number = np.unique(["", *_rests(rows.select(is_use))], return_inverse=True)
    used = np.repeat(number[np.cumsum(is_use)[lines.is_face]], lines.sizes)[triangles[:, 0]]
    order = np.argsort(used, kind="stable")
    groups = np.split(order, np.searchsorted(used[order], np.arange(1, len(names))))
    return [
        whole.select(group)._replace(material=materials.get(name))
        for name, group in zip(names, groups, strict=True)
    ]


def _rests(rows: Rows) -> list[str]:
    """What follows each row's first word."""
    rest = re.compile(rb"\S+([^\r\n]*)")
    found = (rest.match(rows.text, offset) for offset in rows.offsets)
    return [line[1].decode(errors="replace").strip() for line in found if line]


def _materials(rows: Rows, read: Callable[[str], bytes | None]) -> dict[str, Material]:
    """A line names one library that has spaces in its path, or else several."""
    materials: dict[str, Material] = {}
    lines = _rests(rows.select(beginning(rows, b"mtllib")))
    for path in dict.fromkeys(path for line in lines for path in (*line.split(), line.strip('"'))):
        if content := read(path):
            materials |= read_mtl(content, posixpath.dirname(path.replace("\\", "/")))
    return materials
