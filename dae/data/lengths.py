"""Units of length, and lengths as people write them."""

import re
from collections.abc import Iterable

from dae.support.errors import InputError

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}  # in each unit
SPELLINGS = {
    "m": r"m|met(re|er)s?",
    "cm": r"cm|centimet(re|er)s?",
    "mm": r"mm|millimet(re|er)s?",
    "in": r'in\.?|inch(es)?|["″]',
}
LONGEST, LONGEST_STATED = 20.0, 100.0  # metres, of an object's side: guessed, and beyond doubt
LENGTH = re.compile(r"\+?(\d[\d.,'’\s]*(?:[eE][+-]?\d+)?|[.,]\d+)(\D*)")


def check_units(units: str | None) -> None:
    """Refuse a unit that is not one of METRES."""
    if units is not None and units not in METRES:
        raise InputError(f"the units are one of {', '.join(METRES)}, not {units!r}", "units")


def unit_named(text: str) -> str:
    """The key in METRES of "cm", "Centimeters" and the like."""
    for unit, spelling in SPELLINGS.items():
        if re.fullmatch(spelling, text.strip(), re.IGNORECASE):
            return unit
    raise ValueError(f"the units are one of {', '.join(METRES)}, not {text!r}")


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that some of these lengths leave no doubt about, as "45,5" does."""
    found = (LENGTH.fullmatch(text) for text in texts)
    readings = ((parts[1], _readings(parts[1])) for parts in found if parts)
    return {mark for text, read in readings if len(read) == 1 for mark in read if mark in text}


def metres(text: str, unit: str | None, marks: set[str]) -> float:
    """The length of "45,5", "1,200" or "45 cm". With no `unit`, a bare number is in metres.

    Where a mark may be a decimal or part the thousands, the `decimal_marks` of its table decide,
    unless only one reading is an object's size.
    """
    parts = LENGTH.fullmatch(text)
    if not parts or not (readings := _readings(parts[1])):
        raise ValueError("is no length")
    unit = unit_named(parts[2]) if parts[2].strip() else unit
    lengths = {mark: number * METRES[unit or "m"] for mark, number in readings.items()}
    longest = LONGEST_STATED if unit and len(set(lengths.values())) == 1 else LONGEST
    lengths = {mark: length for mark, length in lengths.items() if length <= longest}
    if not lengths:
        advice = f"in {unit}" if unit else "in metres; give its unit in a column `units`"
        raise ValueError(f"is over {longest:g} m, if it is {advice}")
    if len(set(lengths.values())) > 1:
        lengths = {mark: lengths[mark] for mark in marks}
    if len(set(lengths.values())) != 1:
        raise ValueError("may have decimals or a group of thousands; write it without the mark")
    return next(iter(lengths.values()))


def _readings(number: str) -> dict[str, float]:
    """A number's value under each decimal mark that it can be read with."""
    number, readings = re.sub(r"['’\s]", "", number), {}
    for mark, group in ".,", ",.":
        whole = rf"\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+"
        if re.fullmatch(rf"({whole})([{mark}]\d*)?([eE].*)?", number):
            readings[mark] = float(number.replace(group, "").replace(mark, "."))
    return readings
