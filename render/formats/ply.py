"""PLY, as text or binary in either byte order."""

import re
from codecs import BOM_UTF8
from typing import NamedTuple

import numpy as np
from numba import njit

from render.formats.limits import check_face_count
from render.formats.parts import Part
from render.formats.polygons import check_corners, strip_triangles, triangulate
from render.formats.rows import read_rows, runs
from render.formats.text import counted_lists
from render.jit import cached

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}
TYPES |= {np.dtype(code).name: code for code in [*TYPES.values(), "i8", "u8"]}
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
CORNER_LISTS = ("vertex_indices", "vertex_index")


class Property(NamedTuple):
    """One value of type `item`, or a list of them that begins with its length."""

    name: str
    item: np.dtype
    length: np.dtype | None


class Element(NamedTuple):
    """A table of `rows` records."""

    name: str
    rows: int
    properties: list[Property]


Lists = dict[str, tuple[np.ndarray, np.ndarray]]  # by element, all its corners and each row's count


def read_ply(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Vertices (V, 3) and triangles (F, 3) of a PLY file."""
    return _read(content, ("x", "y", "z"))


def painted_ply(content: bytes) -> list[Part]:
    """One part with its vertices' colours. A file that has none is refused."""
    values, faces = _read(content, ("x", "y", "z", "red", "green", "blue"))
    colours = values[:, 3:] / (255 if values[:, 3:].max() > 1 else 1)
    return [Part(values[faces, :3], colours=colours[faces])]


def _read(content: bytes, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The named properties of the vertices, whose coordinates come first, and the triangles."""
    content = content.removeprefix(BOM_UTF8)
    form, elements, start = read_header(content)
    elements = [element for element in elements if element.rows]
    counts = {element.name: element.rows for element in elements}
    if "vertex" not in counts or not counts.keys() & SURFACES:
        raise ValueError("it has no faces" + "; it is a point cloud" * ("vertex" in counts))
    check_face_count(counts.get("face", 0))
    values, lists = (_read_text if form == "ascii" else _read_binary)(
        content, start, elements, names
    )
    faces = [SURFACES[name](values[:, :3], *lists[name]) for name in lists]
    check_face_count(sum(map(len, faces)))
    return values, np.concatenate(faces)


def _strips(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Triangles (F, 3). Each list is a strip, and -1 begins another."""
    triangles = strip_triangles(np.insert(corners.astype(float), np.cumsum(sizes), -1))
    return check_corners(triangles[(triangles != -1).all(axis=1)], len(vertices))


SURFACES = {"face": triangulate, "tristrips": _strips}


def read_header(content: bytes) -> tuple[str, list[Element], int]:
    """The format's name, the elements, and the byte at which their data begin."""
    if content.lstrip()[:3].lower() != b"ply":
        raise ValueError("it does not begin with `ply`")
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r?\n|\r)", content)
    if not end:
        raise ValueError("it is truncated: `end_header` is missing")
    form, elements = "", []
    for line in content[: end.start()].splitlines():
        words = line.decode(errors="replace").split()
        try:
            match words:
                case ["format", form, *_]:
                    BYTE_ORDERS[form]
                case ["element", name, count] if count.isdecimal():
                    elements.append(Element(name, int(count), []))
                case ["property", "list", length, item, name]:
                    types = (np.dtype(BYTE_ORDERS[form] + TYPES[t]) for t in (item, length))
                    elements[-1].properties.append(Property(name, *types))
                case ["property", item, name]:
                    dtype = np.dtype(BYTE_ORDERS[form] + TYPES[item])
                    elements[-1].properties.append(Property(name, dtype, None))
                case ["element" | "property", *_]:
                    raise LookupError
        except LookupError:
            raise ValueError(f"its header has the bad line {' '.join(words)[:60]!r}") from None
    return form, elements, end.end()


def _column(element: Element, names: tuple[str, ...], is_list: bool) -> int:
    for column, (name, _, length) in enumerate(element.properties):
        if name in names and (length is not None) == is_list:
            return column
    raise ValueError(f"its element `{element.name}` lacks the property `{names[0]}`")


def _read_text(
    content: bytes, start: int, elements: list[Element], names: tuple[str, ...]
) -> tuple[np.ndarray, Lists]:
    rows, first, values, lists = read_rows(content, start), 0, np.empty((0, 3)), {}
    for element in elements:
        if first + element.rows > len(rows.starts):
            raise ValueError(f"it is truncated within the element `{element.name}`")
        table, first = rows.select(slice(first, first + element.rows)), first + element.rows
        if element.name == "vertex":
            values = table.points(tuple(_column(element, (name,), False) for name in names))
        elif element.name in SURFACES:
            column = _column(element, CORNER_LISTS, True)
            if any(earlier.length is not None for earlier in element.properties[:column]):
                raise ValueError(
                    "its faces have another list before their vertices; save it as binary"
                )
            lists[element.name] = counted_lists(table, column)
    return values, lists


def _read_binary(
    content: bytes, start: int, elements: list[Element], names: tuple[str, ...]
) -> tuple[np.ndarray, Lists]:
    data, values, lists = np.frombuffer(content, np.uint8), np.empty((0, 3)), {}
    for element in elements:
        if element.name == "vertex":
            columns = [_column(element, (name,), False) for name in names]
            places, start = _locate(data, start, element, columns)
            items = [element.properties[column].item for column in columns]
            values = np.column_stack(
                [_gather(data, *each) for each in zip(places, items, strict=True)]
            )
        elif element.name in SURFACES:
            column = _column(element, CORNER_LISTS, True)
            (places,), start = _locate(data, start, element, [column])
            _, item, length = element.properties[column]
            assert length is not None
            sizes = _gather(data, places, length).astype(np.int64)
            # Strips of one triangle take four entries for it.
            check_face_count(np.maximum(sizes - 2, 0).sum() // (1 if element.name == "face" else 4))
            within = runs(np.zeros_like(sizes), sizes) * item.itemsize
            corners = _gather(data, np.repeat(places + length.itemsize, sizes) + within, item)
            lists[element.name] = corners, sizes
        else:
            _, start = _locate(data, start, element, [])
    return values, lists


def _gather(data: np.ndarray, places: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The values that begin at the bytes `places`, which need not be aligned."""
    return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))[places]


def _locate(
    data: np.ndarray, start: int, element: Element, columns: list[int]
) -> tuple[np.ndarray, int]:
    """The bytes (columns, rows) at which some properties begin, and the element's end."""
    layout = np.zeros((len(element.properties), 4), np.int64)
    for column, (_, item, length) in enumerate(element.properties):
        width, big = (0, False) if length is None else (length.itemsize, length.str[0] == ">")
        layout[column] = (
            item.itemsize,
            width,
            big,
            columns.index(column) if column in columns else -1,
        )
    if element.rows * max(1, len(layout)) <= len(data) - start:
        places = np.empty((len(columns), element.rows), np.int64)
        end = _walk(data, start, layout, places)
        if end <= len(data):
            return places, end
    raise ValueError(f"it is truncated within the element `{element.name}`")


@cached
@njit(nogil=True)
def _walk(data: np.ndarray, at: int, layout: np.ndarray, places: np.ndarray) -> int:
    """Step through records whose lists vary in length. Past the data's end means truncated."""
    for row in range(places.shape[1]):
        for column in range(len(layout)):
            item_bytes, length_bytes, big_endian, wanted = layout[column]
            if at + length_bytes > len(data):
                return len(data) + 1
            if wanted >= 0:
                places[wanted, row] = at
            count = 0 if length_bytes else 1
            for i in range(length_bytes):
                byte = data[at + (i if big_endian else length_bytes - 1 - i)]
                count = min(256 * count + byte, len(data))
            at += length_bytes + count * item_bytes
    return at
