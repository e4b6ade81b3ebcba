"""Tables of numbers in text files, as programs and spreadsheets write them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

CELLS_AT_A_TIME = 100_000
NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
# Of the lines that begin with #, a spreadsheet's errors are no comments.
BLANK = re.compile(r'[\s,;|"]*+($|#(?!N/A|DIV/0|VALUE|NUM|REF)|//)')


class Dialect(NamedTuple):
    """How a line splits into cells. No `delimiter` means any run of blanks."""

    delimiter: str | None = None
    decimal_comma: bool = False

    def cells(self, line: str) -> list[str]:
        """A line's cells, without quotes and surrounding blanks."""
        if self.delimiter is None:
            return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
        cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]


def dialect_of(lines: Sequence[str]) -> Dialect:
    """The dialect of some rows of numbers. A comma that splits no cells is a decimal one."""
    bare = re.sub(r'"[^"]*"', "0", "".join(lines))
    delimiter = next((mark for mark in ";|" if mark in bare), None)
    # Blanks split "1,5 2,5", in which each comma stands between digits and alone in its word.
    spaced = re.search(r"\d[ \t]+[-+]?\d", bare) and not re.search(r",\d*[.,]|\D,|,\D", bare)
    if delimiter is None and "," in bare and not spaced:
        delimiter = ","
    elif delimiter is None and "\t" in bare and not re.search(r"\d +[-+]?\d|\t\t", bare):
        delimiter = "\t"
    cells = [cell for line in lines for cell in Dialect(delimiter).cells(line) if is_number(cell)]
    return Dialect(delimiter, "," in "".join(cells) and "." not in "".join(cells))


def check_commas(cells: Sequence[str]) -> None:
    """Refuse numbers such as 987 and 1,234, whose comma could as well group thousands."""
    marked = [cell for cell in cells if "," in cell]
    if marked and all(map(THOUSANDS.fullmatch, marked)) and any(map(str.isdecimal, cells)):
        raise ValueError(f"has {marked[0]!r}, which has two readings; save it without separators")


def counts_up(cells: Sequence[str]) -> bool:
    """Whether cells are 0, 1, 2, ... or 1, 2, 3, ..., as numbers of rows and columns are."""
    return any(list(cells) == [str(n + start) for n in range(len(cells))] for start in (0, 1))


def is_blank(line: str) -> bool:
    """Whether a line is an empty row or a comment."""
    return bool(BLANK.match(line))


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, with a decimal point or comma."""
    return bool(NUMBER.fullmatch(cell))


@contextmanager
def as_text(file: IO[bytes]) -> Iterator[IO[str]]:
    """The rest of a file as UTF-8 text. The file stays open."""
    text = io.TextIOWrapper(file, "utf-8-sig")  # type: ignore[type-var]
    try:
        yield text
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text; save it as UTF-8") from None
    except csv.Error:
        raise ValueError("is no table of numbers") from None
    finally:
        text.detach()


def read_columns(
    text: Iterator[str], dialect: Dialect, columns: Sequence[int], line: int = 1
) -> Iterator[np.ndarray]:
    """Some columns of the rest of `text`, which begins at `line`, in blocks (N, len(columns))."""
    while lines := list(islice(text, 1 + CELLS_AT_A_TIME // len(columns))):
        try:
            if any(map(str.strip, lines)):
                yield _parse(lines, dialect, columns)
        except ValueError:
            yield _parse_slowly(lines, dialect, columns, line)
        line += len(lines)


def _parse(lines: list[str], dialect: Dialect, columns: Sequence[int]) -> np.ndarray:
    if dialect.decimal_comma and dialect.delimiter != ",":
        lines = [line.replace(",", ".") for line in lines]
    options = {"delimiter": dialect.delimiter, "quotechar": '"', "comments": None, "ndmin": 2}
    return np.loadtxt(lines, usecols=columns, **options)  # type: ignore[call-overload]


def _parse_slowly(
    lines: list[str], dialect: Dialect, columns: Sequence[int], first: int
) -> np.ndarray:
    """Like `_parse`, but pass over lines that are no rows, and name a bad one."""
    rows = []
    for number, line in enumerate(lines, first):
        is_count = len(columns) > 1 and line.strip().isdecimal()  # before each scan of a PTS file
        if is_blank(line) or is_count:
            continue
        cells = dialect.cells(line)
        if len(cells) <= max(columns):
            raise ValueError(f"line {number} has {len(cells)} cells, and needs {max(columns) + 1}")
        wanted = [cells[column] or "nan" for column in columns]  # as pandas writes NaN
        try:
            rows.append(
                [float(c.replace(",", ".") if dialect.decimal_comma else c) for c in wanted]
            )
        except ValueError:
            bad = next(c for c in wanted if not is_number(c) or "," in c)
            raise ValueError(f"line {number} has {bad[:20]!r} in place of a number") from None
    return np.reshape(rows, (-1, len(columns)))
