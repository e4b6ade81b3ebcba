"""A CSV file with a header, as a program or a spreadsheet saves it."""

import csv
import io
import unicodedata
from pathlib import Path
from typing import NamedTuple

from dae.data.formats.table import DELIMITERS, HEADER_LINES

MAX_BYTES = 256 << 20


class Sheet(NamedTuple):
    """The columns' names, and by its line each row that is not empty, with a cell for each."""

    header: list[str]
    rows: dict[int, list[str]]


def folded(text: str) -> str:
    """Equal for texts that differ only in letter case, outer spaces or the coding of accents."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def read_sheet(path: Path, key: str) -> Sheet:
    """Read the table whose header is the first line with the column `key`."""
    if not path.is_file():
        raise ValueError("there is no such file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        lines = io.StringIO(path.read_text("utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise ValueError("it is not text in UTF-8; save it as CSV UTF-8") from None
    skipped, delimiter = _find_header(lines, key)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = {}, skipped + 1
    try:
        for cells in reader:
            rows[line], line = [cell.strip() for cell in cells], skipped + reader.line_num + 1
    except csv.Error:
        raise ValueError(f"line {line}: a quotation mark is not closed at its cell's end") from None
    header = rows.pop(skipped + 1)
    for line, cells in rows.items():
        if any(cells[len(header) :]):
            raise ValueError(
                f"line {line}: has {len(cells)} cells under {len(header)} columns; "
                f"put a cell that holds {delimiter!r} in quotation marks"
            )
        rows[line] = (cells + [""] * len(header))[: len(header)]
    return Sheet(header, {line: cells for line, cells in rows.items() if any(cells)})


def _find_header(lines: list[str], key: str) -> tuple[int, str]:
    """The number of lines above the header, and its delimiter."""
    for number, line in enumerate(lines[:HEADER_LINES]):
        for delimiter in DELIMITERS:
            row = line[: csv.field_size_limit()]
            cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
            if key in map(folded, cells):
                return number, delimiter
    raise ValueError(f"it has no column `{key}`; it must be CSV in UTF-8, with a header")
