"""objects.csv, as a program or a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

REQUIRED = ("frame", "instance", "class", "split")
COLUMNS = (*REQUIRED, "scene")
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
DELIMITERS = ",;\t|"
HEADER_LINES = 20  # a title, or Excel's `sep=;`, may come first


class Record(NamedTuple):
    """One labelled object. `split` is "train", "val" or "test", and `scene` names its room."""

    frame: str
    instance: int
    label: str
    split: str
    scene: str


def class_name(text: str) -> str:
    """The one spelling of a class: "Night Stand" becomes "night_stand"."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", text).strip().lower())


def whole_number(text: str) -> int | None:
    """The value of "7", "007", "7.0" or "7E+00", and None for anything else."""
    # Three decimals could be a group of thousands.
    if not re.fullmatch(r"\+?\d{1,30}([.,]0{1,2}|([.,]\d+)?[Ee]\+0\d)?", text):
        return None
    number = Fraction(text.replace(",", "."))
    return int(number) if number.denominator == 1 else None


def read_table(path: Path) -> Iterator[tuple[int, Record]]:
    """Each row with its line. `frame` is as written, and a missing `scene` is ""."""
    # Columns that are ignored may be in any encoding.
    lines = io.StringIO(path.read_text("utf-8-sig", "replace")).readlines()
    skipped, delimiter, header = _find_header(lines, path)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if "".join(cells).strip() and not cells[0].startswith("#"):
                row = dict(zip(header, map(str.strip, cells), strict=False))
                yield skipped + reader.line_num, _record(*(row.get(key, "") for key in COLUMNS))
    except (ValueError, csv.Error) as error:
        cause = "has a quote that is stray or not closed" if isinstance(error, csv.Error) else error
        raise ValueError(f"{path}: line {skipped + reader.line_num}: {cause}") from error


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's line, the delimiter that splits it into the required names, and all names."""
    missing = list(REQUIRED)
    for number, line in enumerate(lines[:HEADER_LINES], 1):
        for delimiter in DELIMITERS:
            row = line[: csv.field_size_limit()]
            cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            missing = min(missing, [key for key in REQUIRED if key not in header], key=len)
            if not missing:
                if repeated := [key for key in COLUMNS if header.count(key) > 1]:
                    raise ValueError(f"{path}: line {number}: has the column {repeated[0]} twice")
                return number, delimiter, header
    raise ValueError(
        f"{path}: has no column {', '.join(missing)}; it must be CSV in UTF-8, with the header "
        + ",".join(REQUIRED)
    )


def _record(frame: str, instance: str, label: str, split: str, scene: str) -> Record:
    for key, cell in zip(REQUIRED, (frame, instance, label, split), strict=True):
        if not cell:
            raise ValueError(f"the {key} is missing")
        if "\N{REPLACEMENT CHARACTER}" in cell:
            raise ValueError(f"the {key} is not in UTF-8; save the table as CSV UTF-8")
    number = whole_number(instance)
    if number is None:
        raise ValueError(f"the instance must be a whole number, not {instance!r}")
    if split.lower() not in SPLITS:
        raise ValueError(f"the split must be train, val or test, not {split!r}")
    room = whole_number(scene)  # one room must not become two through "7" and "7.0"
    scene = scene if room is None else str(room)
    return Record(frame, number, class_name(label), SPLITS[split.lower()], scene)
