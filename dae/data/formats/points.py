"""Formats that hold bare points. Each reader gives (N, 3), and raises ValueError with the cause."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO

import numpy as np

from dae.data.formats.pixels import npy_header
from dae.data.formats.text import (
    Dialect,
    as_text,
    check_commas,
    counts_up,
    dialect_of,
    is_blank,
    is_number,
    read_columns,
)

MAX_POINTS = 50_000_000
MAX_COLUMNS = 12  # of a table that does not name them: a point, its colour, its normal and so on
HEADER_LINES = 100
POINTS_AT_A_TIME = 1_000_000
LAS_RECORD_COUNT, LAS_RECORD_BYTES = slice(100, 104), 54  # where a header has it; each one's least
# "X", "//X", "x (m)", "position.x", ParaView's "Points:0" and a surveyor's "Easting".
AXIS_NAMES = [
    re.compile(rf"\W*((pos|position|point|coord)s?[\W_]?)?({names})([\W_]+[a-z]{{1,6}}\W*)?")
    for names in (r"x|(?<=\D)0|easting", r"y|(?<=\D)1|northing", r"z|(?<=\D)2|elevation|height")
]


def check_point_count(count: int) -> None:
    """Refuse a cloud past the limit. Readers call this before they read the points."""
    if count > MAX_POINTS:
        raise ValueError(f"has more than the limit of {MAX_POINTS:,} points; thin it out")


def check_complete(found: int, announced: int) -> None:
    """Refuse a file that ends early."""
    if found < announced:
        raise ValueError(f"is truncated: it announces {announced:,} points, and has {found:,}")


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Libraries fail in many ways on damaged data, and their words would not help the user."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"is no {kind} file, or is damaged or truncated") from error


def xyz(records: np.ndarray) -> np.ndarray:
    """The fields x, y and z of records (N,), as (N, 3)."""
    names = list(records.dtype.names or ())
    return np.stack([records[names[i]] for i in xyz_columns(names)], axis=1, dtype=np.float64)


def xyz_columns(names: list[str]) -> list[int]:
    """Where x, y and z stand among the names of columns."""
    if not (columns := _named_axes(names)):
        raise ValueError("has no columns x, y and z")
    return columns


def read_counted_rows(file: IO[bytes], columns: list[int], count: int, line: int) -> np.ndarray:
    """The `count` rows of text that follow a header, from `line` on. Other rows may come after."""
    with as_text(file) as text:
        points = _joined(read_columns(islice(text, count), Dialect(), columns, line))
    check_complete(len(points), count)
    return points


def read_text(file: IO[bytes]) -> np.ndarray:
    """XYZ, PTS, TXT and CSV: a point a line, in the columns named x, y and z or the first three."""
    with as_text(file) as text:
        lines = list(islice(text, HEADER_LINES))
        rows = [number for number, line in enumerate(lines) if _is_row(line)]
        if not rows:
            raise ValueError("has no lines of three numbers x y z, written as 1234.5 or 1234,5")
        dialect = dialect_of([lines[number] for number in rows])
        sample = [dialect.cells(lines[number]) for number in rows]
        start = next(
            n for n, line in enumerate(lines) if _is_like(line, sample[0], dialect) or n in rows
        )
        above = [line for line in lines[:start] if re.search("[A-Za-z]", line)]
        headers = [dialect.cells(re.sub(r"^\s*(#|//)\s*", "", line)) for line in above]
        columns = _columns(headers, sample)
        check_commas([cell for row in sample for i, cell in enumerate(row) if i in columns])
        text.seek(0)
        return _joined(read_columns(islice(text, start, None), dialect, columns, start + 1))


def is_npy_cloud(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Whether an array is a list of points, and not an image."""
    return bool(dtype.names) or (len(shape) == 2 and 3 <= shape[1] <= MAX_COLUMNS)


def read_npy(file: IO[bytes]) -> np.ndarray:
    """An array (N, 3), perhaps with more columns, or records with the fields x, y and z."""
    with decoding(".npy"):
        shape, dtype = npy_header(file)
    if not is_npy_cloud(shape, dtype) or dtype.hasobject or dtype.kind not in "iufV":
        raise ValueError(f"holds {dtype} of shape {shape}, not points (N, 3)")
    check_point_count(int(np.prod(shape, dtype=float)) if dtype.names else shape[0])
    with decoding(".npy"):
        array = np.lib.format.read_array(file, allow_pickle=False)
    return xyz(array.ravel()) if dtype.names else array[:, :3]


def read_pcd(file: IO[bytes]) -> np.ndarray:
    """The Point Cloud Library's format: text, binary or compressed."""
    from pypcd4 import MetaData, PointCloud

    with decoding("PCD"):
        lines = [""]
        while not lines[-1].startswith("DATA") and len(lines) < HEADER_LINES:
            lines.append(file.readline(1 << 16).decode("utf-8-sig", "replace").strip())
        header = MetaData.parse_header([line for line in lines if not line.startswith("VERSION")])
    check_point_count(header.points)
    columns = xyz_columns(list(header.fields))
    if header.data == "ascii":  # pypcd4 would take no blank at a line's end, and no older version
        places = [sum(header.count[:column]) for column in columns]
        return read_counted_rows(file, places, header.points, len(lines))
    file.seek(0)
    with decoding("PCD"):
        records = PointCloud.from_fileobj(file).pc_data  # type: ignore[arg-type]
    check_complete(len(records), header.points)
    return xyz(records)


def read_las(file: IO[bytes]) -> np.ndarray:
    """LAS, and its compressed form LAZ."""
    import laspy

    # laspy would read as many records as a damaged header announces, which can take minutes.
    records = int.from_bytes(file.read(LAS_RECORD_COUNT.stop)[LAS_RECORD_COUNT], "little")
    if records * LAS_RECORD_BYTES > file.seek(0, io.SEEK_END):
        raise ValueError("is no LAS file, or is damaged or truncated")
    file.seek(0)
    with decoding("LAS"):
        reader = laspy.open(file, closefd=False, read_evlrs=False)
    check_point_count(reader.header.point_count)
    if reader.header.are_points_compressed and not laspy.LazBackend.detect_available():
        raise ValueError("is compressed, which needs an extra: pip install 'depth-dae[laz]'")
    with decoding("LAS"):
        chunks = reader.chunk_iterator(POINTS_AT_A_TIME)
        points = _joined(np.column_stack([chunk.x, chunk.y, chunk.z]) for chunk in chunks)
    check_complete(len(points), reader.header.point_count)
    return points


def _joined(blocks: Iterable[np.ndarray]) -> np.ndarray:
    kept, count = [np.empty((0, 3))], 0
    for block in blocks:
        check_point_count(count := count + len(block))
        kept.append(block)
    return np.concatenate(kept)


def _is_row(line: str) -> bool:
    """Whether a line holds a point, and is no comment, title or row of pandas' column numbers."""
    cells = dialect_of([line]).cells(line)
    numbers = list(filter(is_number, cells))
    is_numbering = numbers[:1] == ["0"] and counts_up(numbers)
    words = sum(map(bool, cells)) - len(numbers)
    return len(numbers) >= max(3, words) and not is_numbering and not is_blank(line)


def _is_like(line: str, row: list[str], dialect: Dialect) -> bool:
    """Whether a line is a row of that form, if a faulty one, and so no header."""
    cells = dialect.cells(line)
    numbers = [cell for cell in cells if re.match(r"\W?\d", cell)]
    is_similar = len(cells) == len(row) and 2 * len(numbers) > len(cells)
    return is_similar and not counts_up(numbers) and not is_blank(line)


def _named_axes(names: list[str]) -> list[int]:
    found = [[i for i, n in enumerate(names) if axis.fullmatch(n.lower())] for axis in AXIS_NAMES]
    return [min(places, key=lambda i: len(names[i])) for places in found] if all(found) else []


def _columns(headers: list[list[str]], rows: list[list[str]]) -> list[int]:
    """The columns that a header names, or else the first three after any names or row numbers."""
    is_numbered = len(rows) > 2 and counts_up([row[0] for row in rows])
    for header in reversed(headers):
        if len(header) <= len(rows[0]) + 1 and (columns := _named_axes(header)):
            # R gives the column of row numbers no heading.
            filled = len(rows[0]) - (rows[0][-1] == "")
            return [column + (filled == len(header) + 1 and is_numbered) for column in columns]
    if len(rows[0]) > MAX_COLUMNS:
        raise ValueError(f"has {len(rows[0])} columns, and a point cloud has x y z on each line")
    numeric = [column for column, cell in enumerate(rows[0]) if is_number(cell)]
    if len(numeric) < 3:
        raise ValueError("separates its numbers in several ways")
    return numeric[1:4] if len(numeric) > 3 and is_numbered else numeric[:3]
