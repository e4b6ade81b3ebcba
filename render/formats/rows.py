"""Text to rows of numbers, quickly and without the GIL. OFF, OBJ and PLY are all such rows."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

import numpy as np
from numba import njit

from render.jit import cached

NEWLINE, RETURN, SPACE, HASH, SLASH, PLUS, MINUS, POINT, ZERO, NINE, LOWER_E, UPPER_E = (
    b"\n\r #/+-.09eE"
)
NAN_IN_LINE = re.compile(rb"[^\r\n]*?nan", re.IGNORECASE)
MAX_DIGITS = 18  # that an int64 holds
POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(309)])


class Rows(NamedTuple):
    """The lines that hold anything but a comment.

    Row i is `values[starts[i]:][:lengths[i]]`, with NaN for a word that is no number, and begins
    at byte `offsets[i]` of `text`.
    """

    text: bytes
    values: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray

    def select(self, which: slice | np.ndarray) -> "Rows":
        """Some of the rows."""
        return self._replace(
            starts=self.starts[which], lengths=self.lengths[which], offsets=self.offsets[which]
        )

    def require(self, good: np.ndarray, expected: str) -> None:
        """Refuse the first row that is not `good` (N,), by its line."""
        if not good.all():
            offset = self.offsets[np.argmin(good)]
            line = 1 + max(self.text.count(end, 0, offset) for end in (b"\n", b"\r"))
            shown = self.text[offset : offset + 60].splitlines()[0].decode(errors="replace")
            raise ValueError(f"line {line} should hold {expected}, but reads {shown!r}")

    def points(self, columns: tuple[int, ...]) -> np.ndarray:
        """The coordinates (N, 3) in three columns."""
        self.require(self.lengths > max(columns), "three coordinates")
        points = self.values[self.starts[:, None] + columns]
        # Scanners write `nan` for vertices that no face uses, but any other word is a fault.
        for row in np.flatnonzero(np.isnan(points).any(axis=1)):
            if not NAN_IN_LINE.match(self.text, self.offsets[row]):
                self.require(np.arange(len(points)) != row, "three numbers such as 1.5")
        return points


def read_rows(text: bytes, start: int = 0, field: int = 0) -> Rows:
    """Split `text` from byte `start` on. `#` begins a comment. `7/1/2` has the fields 0 to 2."""
    if text.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ValueError("it is text in UTF-16; save it as UTF-8")
    values, bounds, offsets = _scan(np.frombuffer(text, np.uint8), start, field)
    return Rows(text, values, bounds[:-1], np.diff(bounds), offsets)


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `starts[i] : starts[i] + lengths[i]`, one after another."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _scan(text: np.ndarray, start: int, field: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, the bounds of each row among them, and each row's first byte."""
    most = len(text) // 2 + 2  # pages that stay untouched cost no memory
    values, bounds, offsets = np.empty(most), np.empty(most, np.int32), np.empty(most, np.int32)
    words, rows = _scan_into(text, start, field, POWERS_OF_TEN, values, bounds, offsets)
    bounds[rows] = words
    return values[:words], bounds[: rows + 1], offsets[:rows]


@cached
@njit(nogil=True)
def _scan_into(
    text: np.ndarray,
    i: int,
    field: int,
    powers: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
    offsets: np.ndarray,
) -> tuple[int, int]:
    end, words, rows, new_line = len(text), 0, 0, True
    while i < end:
        if text[i] <= SPACE:
            new_line |= text[i] == NEWLINE or text[i] == RETURN
            i += 1
        elif text[i] == HASH:
            while i < end and text[i] != NEWLINE and text[i] != RETURN:
                i += 1
        else:
            if new_line:
                bounds[rows], offsets[rows] = words, i
                rows, new_line = rows + 1, False
            slashes = 0
            while slashes < field and i < end and text[i] > SPACE and text[i] != HASH:
                slashes, i = slashes + (text[i] == SLASH), i + 1
            values[words], i = _number(text, i, powers) if i < end else (np.nan, i)
            if i < end and text[i] > SPACE and text[i] != HASH and text[i] != SLASH:
                values[words] = np.nan
            while i < end and text[i] > SPACE and text[i] != HASH:
                i += 1
            words += 1
    return words, rows


@cached
@njit(nogil=True)
def _number(text: np.ndarray, i: int, powers: np.ndarray) -> tuple[float, int]:
    """The decimal number at byte i, or NaN, and the byte after it. Exact up to 15 digits."""
    end = len(text)
    sign = -1.0 if text[i] == MINUS else 1.0
    i += text[i] == MINUS or text[i] == PLUS
    mantissa, exponent, digits, fraction = 0, 0, 0, 0
    while i < end and (ZERO <= text[i] <= NINE or (text[i] == POINT and not fraction)):
        if text[i] == POINT:
            fraction = 1
        elif mantissa < 10 ** (MAX_DIGITS - 1):
            mantissa, exponent = 10 * mantissa + text[i] - ZERO, exponent - fraction
            digits += 1
        else:
            exponent += 1 - fraction
        i += 1
    if not digits:
        return np.nan, i
    if i + 1 < end and (text[i] == LOWER_E or text[i] == UPPER_E):
        direction, written = (-1 if text[i + 1] == MINUS else 1), 0
        i += 2 if text[i + 1] == MINUS or text[i + 1] == PLUS else 1
        while i < end and ZERO <= text[i] <= NINE:
            written = min(10 * written + text[i] - ZERO, 9999)
            i += 1
        exponent += direction * written
    power = powers[abs(exponent)] if abs(exponent) < len(powers) else np.inf
    return sign * (mantissa / power if exponent < 0 else mantissa * power), i
