"""A shop's table, which has a row for each model of a collection."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dae.data.formats.sheet import Sheet, folded, read_sheet
from dae.data.formats.table import class_name
from dae.data.lengths import METRES, decimal_marks, metres, unit_named
from dae.support.errors import InputError, warn
from render.collection import Collection, named_axis
from render.mesh import Model

SIDES = "width", "depth", "height"
UNDERSTOOD = "file", "class", "up", "units", *SIDES
SIDE_WITH_UNIT = re.compile(rf"({'|'.join(SIDES)})[\s_(\[]+(\w+)[)\]]?")  # as in "Width (cm)"
NO_VALUE = "-", "–", "n/a", "#n/a", "nan", "null"
SMALLEST = 0.005  # metres, of an object's longest side
FLAT = 0.005  # of the diagonal
# The ratios between the scales of two axes up to which a mesh stays as it is, and is stretched.
ROUNDING, MOST_STRETCH = 1.01, 1.5


@dataclass(frozen=True)
class Product:
    """A row. `sides` are in metres, and 0 where none is given. `columns` are all the others."""

    label: str = ""
    up: str | None = None
    units: str | None = None
    sides: Sequence[float] = (0.0, 0.0, 0.0)
    columns: dict[str, str] = field(default_factory=dict)

    def scales(self, model: Model) -> np.ndarray | None:
        """The factors (3,) that give a model's unit mesh its true size in metres, if known."""
        extents = model.mesh.extents.astype(float)
        ratios = self._ratios(extents)
        if not (known := ratios > 0).any():
            return np.full(3, model.diagonal * METRES[self.units]) if self.units else None
        even, stretch = np.average(ratios, weights=extents * known), _spread(ratios)
        if stretch > MOST_STRETCH:
            warn(
                f"{model.name}: its proportions are far from its row's width, depth and height, "
                "so it keeps its own. It may need another axis in the column `up`"
            )
        return np.where(known & (ROUNDING < stretch <= MOST_STRETCH), ratios, even)

    def stretch(self, extents: np.ndarray) -> float:
        """By what factor the proportions of a unit mesh's box (3,) differ from the row's."""
        return _spread(self._ratios(extents))

    def _ratios(self, extents: np.ndarray) -> np.ndarray:
        """The sides over the extents (3,), or 0 where one is not given or the mesh is flat.

        No file says where its front is, so width and depth go to the axes that they suit best.
        """
        sides, thick = np.array(self.sides), np.where(extents > FLAT, extents, np.inf)
        choices = sides / thick, sides[[1, 0, 2]] / thick
        return min(choices, key=lambda ratios: max(_spread(ratios), ROUNDING))


def _spread(ratios: np.ndarray) -> float:
    known = ratios[ratios > 0]
    return float(known.max() / known.min()) if len(known) else 1.0


def read_products(path: Path, collection: Collection, units: str | None) -> dict[str, Product]:
    """The rows of a table, by the names of their files. `units` serves rows that name none."""
    try:
        sheet = read_sheet(path, "file")
        file_at, files = _understood(sheet.header)[0]["file"], _Files(collection)
        names = {line: files.find(cells[file_at], line) for line, cells in sheet.rows.items()}
        found = {line: name for line, name in names.items() if name}
        lost = [f"line {n} ({sheet.rows[n][file_at]!r})" for n in names if n not in found]
        rows = _rows(sheet._replace(rows={line: sheet.rows[line] for line in found}), units)
        products, lines = dict[str, Product](), dict[str, int]()
        for line, name in found.items():
            if products.setdefault(name, rows[line]) != rows[line]:
                raise ValueError(f"lines {lines[name]} and {line} both describe {name}")
            lines.setdefault(name, line)
        if lost and not products:
            raise ValueError(
                f"no row names a mesh of {collection.path}, such as {collection.names[0]}; "
                f"see {lost[0]}"
            )
    except ValueError as error:
        raise InputError(f"{path}: {error}", "table") from error
    if lost:
        warn(f"{path}: {len(lost):,} rows name no mesh, such as {lost[0]}", "table")
    if absent := [name for name in collection.names if name not in products]:
        warn(f"{path}: has no row for {len(absent):,} meshes, such as {absent[0]}", "table")
    return products


def _rows(sheet: Sheet, units: str | None) -> dict[int, Product]:
    """By line, each row's product."""
    places, side_units = _understood(sheet.header)
    others = [(i, name) for i, name in enumerate(sheet.header) if name and i not in places.values()]
    sides = [side for side in SIDES if side in places]
    marks = decimal_marks(cells[places[side]] for cells in sheet.rows.values() for side in sides)
    rows = {}
    for line, cells in sheet.rows.items():
        row = dict.fromkeys(UNDERSTOOD, "") | {name: cells[i] for name, i in places.items()}
        row |= {name: "" for name in row if folded(row[name]) in NO_VALUE}
        try:
            unit = unit_named(row["units"]) if row["units"] else None
            up = named_axis(row["up"] or None)
            lengths = _sides(row, dict.fromkeys(SIDES, unit or units) | side_units, marks)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        columns = {name: cells[i] for i, name in others}
        rows[line] = Product(class_name(row["class"]), up, unit, lengths, columns)
    return rows


def _understood(header: list[str]) -> tuple[dict[str, int], dict[str, str]]:
    """The place of each UNDERSTOOD column, and the units that the sides' names hold."""
    names, units = [folded(name) for name in header], {}
    for place, name in enumerate(names):
        if name and name in names[:place]:
            raise ValueError(f"it has the column {header[place]} twice")
        if (parts := SIDE_WITH_UNIT.fullmatch(name)) and parts[1] not in names:
            with suppress(ValueError):  # "width_class" is just another column
                units[parts[1]], names[place] = unit_named(parts[2]), parts[1]
    return {name: names.index(name) for name in UNDERSTOOD if name in names}, units


def _sides(row: Mapping[str, str], units: Mapping[str, str | None], marks: set[str]) -> list[float]:
    lengths = []
    for side in SIDES:
        try:
            lengths.append(metres(row[side], units[side], marks) if row[side] else 0.0)
        except ValueError as error:
            raise ValueError(f"the {side} {row[side]!r}: {error}") from None
    if 0 < max(lengths) < SMALLEST:
        raise ValueError(f"its longest side is {1000 * max(lengths):.2g} mm; check its units")
    return lengths


class _Files:
    """Finds a mesh by its name, or else by the end of its path, with or without its suffix."""

    def __init__(self, collection: Collection) -> None:
        self.exact, self.ends = set(collection.names), defaultdict(set)
        self.whole = {folded(name): name for name in collection.names}
        for name in collection.names:
            parts = folded(f"{collection.path.name}/{collection.member(name)}").split("/")
            for start in range(len(parts)):
                end = "/".join(parts[start:])
                self.ends[end].add(name)
                self.ends[posixpath.splitext(end)[0]].add(name)

    def find(self, file: str, line: int) -> str | None:
        """The name of the one mesh that a cell can mean, if there is any."""
        path = posixpath.normpath(file.replace("\\", "/"))
        if path in self.exact:
            return path
        path = folded(path)
        if path in self.whole:
            return self.whole[path]
        parts = path.split("/")
        # The start of an absolute path is that of the machine where the table was made.
        for start in range(len(parts) if re.match("/|[a-z]:", path) else 1):
            match sorted(self.ends.get("/".join(parts[start:]), ())):
                case [name]:
                    return name
                case [one, other, *_]:
                    raise ValueError(f"line {line}: {file!r} may be {one} or {other}")
        return None
