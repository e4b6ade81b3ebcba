"""The Princeton Shape Benchmark's files.

A classification (.cla) is words separated by any white space: `PSB 1`, the numbers of classes and
of models, then for each class its name, its parent's name (0 for none), its number of models, and
their identifiers. A .matrix is the bare float32 distances, row by row, in the .cla's order.

Formats: https://shape.cs.princeton.edu/benchmark/documentation/classification_format.html, and the
README of the benchmark's psbTable.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from retrieval.gallery import real_array

ROOT = "0"
ENTRY = np.dtype("<f4")
MAX_CLA_BYTES = 1 << 28


class Classification(NamedTuple):
    """Each model's identifier and class, in the order of the matrix's rows or columns."""

    identifiers: list[str]
    labels: list[str]


def read_cla(path: Path | str) -> Classification:
    """Read a classification. As in psbTable, a model's class is the one that lists it."""
    if Path(path).stat().st_size > MAX_CLA_BYTES:
        raise ValueError(f"{path}: a classification may have at most {MAX_CLA_BYTES >> 20} MiB")
    try:
        return _parse_cla(Path(path).read_text("utf-8-sig", "replace").split())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def write_cla(
    path: Path | str, labels: Sequence[object], identifiers: Sequence[object] | None = None
) -> np.ndarray:
    """Write a flat classification, and return the order (M,) in which it lists the models.

    The format groups models by class, so the matrix must follow that order:
    `write_matrix(path, distances[np.ix_(query_order, gallery_order)])`. Identifiers default to the
    models' indices, since the benchmark's own tools take integers. White space inside a name is
    written as an underscore.
    """
    names = _words(labels)
    models = _words(range(len(labels)) if identifiers is None else identifiers)
    if len(set(models)) != len(models) or len(models) != len(names):
        raise ValueError(f"{path}: each of the {len(names)} models needs an identifier of its own")
    if "" in names + models or len(set(names)) != len(set(labels)):
        raise ValueError(f"{path}: names must not be empty, and must differ in more than spaces")
    members: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        members.setdefault(name, []).append(index)
    lines = ["PSB 1", f"{len(members)} {len(names)}"]
    for name, indices in members.items():
        lines += ["", f"{name} {ROOT} {len(indices)}", *(models[index] for index in indices)]
    Path(path).write_text("\n".join(lines) + "\n", "utf-8")
    return np.array([index for indices in members.values() for index in indices], np.int64)


def read_matrix(path: Path | str, rows: int, columns: int) -> np.ndarray:
    """Map a .matrix into memory, read-only. The file does not state its own shape."""
    size, expected = Path(path).stat().st_size, rows * columns * ENTRY.itemsize
    if size != expected or not size:
        raise ValueError(
            f"{path}: has {size:,} bytes, but a binary matrix of {rows} x {columns} float32 "
            f"distances has {expected:,}"
        )
    return np.memmap(path, ENTRY, "r", shape=(rows, columns))


def write_matrix(path: Path | str, distances: ArrayLike) -> None:
    """Write `distances` (N, M) as a .matrix."""
    matrix = real_array(distances, "distances")
    if matrix.ndim != 2 or not (np.abs(matrix) <= np.finfo(ENTRY).max).all():
        raise ValueError(f"{path}: the distances must be a matrix of finite float32 numbers")
    Path(path).write_bytes(np.ascontiguousarray(matrix, ENTRY).data)


def _parse_cla(words: list[str]) -> Classification:
    def count(at: int, what: str) -> int:
        if at >= len(words):
            raise ValueError(f"it ends before the number of {what}")
        if not words[at].isdecimal():
            raise ValueError(f"the number of {what} should be an integer, not {words[at][:40]!r}")
        return int(words[at])

    if words[:2] != ["PSB", "1"]:
        raise ValueError("it is not a classification of version 1, which starts with 'PSB 1'")
    classes, models = count(2, "classes"), count(3, "models")
    result, names, at = Classification([], []), [], 4
    while at < len(words):
        name, size = words[at], count(at + 2, f"models in class {words[at][:40]!r}")
        members = words[at + 3 : at + 3 + size]
        if len(members) < size:
            raise ValueError(f"it ends after {len(members)} of the {size} models of {name!r}")
        names.append(name)
        result.identifiers.extend(members)
        result.labels.extend([name] * size)
        at += 3 + size
    if (len(names), len(result.labels)) != (classes, models):
        raise ValueError(
            f"it announces {classes} classes and {models} models, "
            f"but lists {len(names)} and {len(result.labels)}"
        )
    if not models:
        raise ValueError("it lists no models")
    for kind, listed in ("class", names), ("model", result.identifiers):
        [(commonest, times)] = Counter(listed).most_common(1)
        if times > 1:
            raise ValueError(f"it lists {kind} {commonest!r} {times} times")
    return result


def _words(names: Sequence[object]) -> list[str]:
    return ["_".join(str(name).split()) for name in names]
