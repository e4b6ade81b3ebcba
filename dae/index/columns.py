"""Choose models by the columns of a shop's table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from dae.data.formats.sheet import folded
from dae.data.formats.table import class_name
from dae.support.errors import InputError

Conditions = Mapping[str, str | Sequence[str]]

CLASS = "class"
SHOWN = 10  # of a column's values, in a message


class Columns:
    """The cells and the classes of M models."""

    def __init__(self, rows: Sequence[Mapping[str, str]], labels: Sequence[str]) -> None:
        self.rows, self._labels = rows, labels

    @cached_property
    def _places(self) -> dict[str, dict[str, list[int]]]:
        """By column and value, the models that have it. Tables may spell one column two ways."""
        places: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        spellings: dict[str, str] = {}
        for place, (row, label) in enumerate(zip(self.rows, self._labels, strict=True)):
            for name, value in (({CLASS: label} if label else {}) | dict(row)).items():
                places[spellings.setdefault(folded(name), name)][value].append(place)
        return dict(places)

    @cached_property
    def values(self) -> dict[str, list[str]]:
        """Each column's distinct values, sorted, less the empty one."""
        return {name: sorted(filter(None, values)) for name, values in self._places.items()}

    def meeting(self, conditions: Conditions) -> np.ndarray:
        """Which models (M,) have, in each of the columns, one of its wanted values."""
        met = np.ones(len(self.rows), bool)
        for name, wanted in conditions.items():
            met &= self._having(
                name, wanted if isinstance(wanted, list | tuple | set) else [wanted]
            )
        return met

    def _having(self, asked: str, wanted: Sequence[object] | set[object]) -> np.ndarray:
        name = next((name for name in self._places if folded(name) == folded(asked)), None)
        if name is None:
            known = f"its columns are {_listed(list(self._places))}" if self._places else None
            message = f"the catalogue has no column {asked!r}; {known or 'it has no table'}"
            raise InputError(message, "where" if known else "table")
        spelt = class_name if name == CLASS else folded
        keys, having = {spelt(str(value)) for value in wanted}, np.zeros(len(self.rows), bool)
        for value, places in self._places[name].items():
            having[places] = spelt(value) in keys
        if not having.any():
            raise InputError(
                f"no model's {name} is {' or '.join(map(repr, wanted)) or 'one of no values'}; "
                f"there are {_listed(self.values[name])}",
                "where",
            )
        return having


def _listed(texts: list[str]) -> str:
    rest = f" and {len(texts) - SHOWN:,} more" * (len(texts) > SHOWN)
    return (", ".join(map(repr, texts[:SHOWN])) or "none") + rest
