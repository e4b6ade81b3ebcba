"""Distance matrices in files: score other people's, and write ours for their tools."""

from itertools import islice
from pathlib import Path

import numpy as np

import retrieval
from dae.data.formats.pixels import read_bytes
from dae.data.formats.text import (
    as_text,
    check_commas,
    counts_up,
    dialect_of,
    is_blank,
    is_number,
    read_columns,
)
from dae.data.labelled import ScanSet
from dae.evaluation.scores import relevant_scans
from dae.index import Index
from dae.support.storage import write_json
from retrieval import psb

EXPORTED = "queries.cla", "models.cla", "distances.matrix", "names.json"
SAMPLED_LINES = 20


def score_matrix(matrix: Path, gallery: Path, queries: Path | None = None) -> retrieval.Evaluation:
    """Score the distances from `queries` (rows) to `gallery` (columns), given as class files.

    Without `queries`, the rows are the gallery too, and each is left out of its own ranking.
    """
    columns = read_classes(gallery)
    rows = read_classes(queries) if queries else columns
    suffix = matrix.suffix.lower()
    if suffix == ".matrix":
        distances = psb.read_matrix(matrix, len(rows), len(columns))
    try:
        if suffix == ".npy":
            distances = _read_npy(matrix)
        elif suffix != ".matrix":
            distances = _read_text(matrix, len(rows), len(columns))
        if distances.shape != (len(rows), len(columns)):
            raise ValueError(_other_shape(distances.shape, len(rows), len(columns)))
        return retrieval.evaluate_distances(distances, rows, columns, leave_out_self=not queries)
    except ValueError as error:
        raise ValueError(f"{matrix}: {error}") from error


def read_classes(path: Path) -> list[str]:
    """The classes in a PSB .cla file, or in a text file with one a line."""
    if path.suffix.lower() == ".cla":
        return psb.read_cla(path).labels
    try:
        lines = read_bytes(path, psb.MAX_CLA_BYTES).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: is not UTF-8 text") from error
    return list(filter(None, (line.strip(' \t,;"') for line in lines)))


def _read_npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, "r")
    except Exception as error:  # NumPy fails in many ways on a damaged header
        raise ValueError("is no .npy file of numbers, or is damaged or truncated") from error


def _read_text(path: Path, rows: int, columns: int) -> np.ndarray:
    """The matrix in a table, which may have a title, a header, and a first column of names."""
    with path.open("rb") as file, as_text(file) as text:
        filled = [number for number, line in enumerate(text) if not is_blank(line)]
        if len(filled) < rows:
            raise ValueError(f"has {len(filled):,} rows, and the classes call for {rows:,}")
        start = filled[-rows]
        text.seek(0)
        above = [line for line in islice(text, start) if not is_blank(line)][-1:]
        sample = [line for line in islice(text, SAMPLED_LINES) if not is_blank(line)]
        dialect = dialect_of(sample)
        cells = [dialect.cells(line) for line in sample]
        width = max(len(row) - next((i for i, c in enumerate(row[::-1]) if c), 0) for row in cells)
        header = dialect.cells(above[0]) if above else []
        names = [row[0] for row in cells]
        is_header = header[:1] == [""] or _are_names(header[1:]) or counts_up(header)
        if header and not is_header and header[1 : len(names) + 1] != names:
            raise ValueError(f"has {len(filled):,} rows, and the classes call for {rows:,}")
        named = width > columns and _are_names(names)
        named |= width > columns and bool(header) and not is_number(header[0])
        if width - named > columns or width < columns:
            raise ValueError(_other_shape((rows, width - named), rows, columns))
        check_commas([cell for row in cells for cell in row[named:]])
        text.seek(0)
        wanted = range(named, named + columns)
        blocks = read_columns(islice(text, start, None), dialect, wanted, start + 1)
        return np.concatenate(list(blocks))


def _are_names(cells: list[str]) -> bool:
    """Whether a row or a column names the others: by words, or by counting."""
    filled = list(filter(None, cells))
    return not all(map(is_number, filled)) or counts_up(filled)


def _other_shape(shape: tuple[int, ...], rows: int, columns: int) -> str:
    found = " x ".join(map(str, shape))
    return f"holds {found} distances, and the classes call for {rows} queries x {columns} items"


def export_distances(index: Index, scans: ScanSet, folder: Path) -> None:
    """Write the scans' descriptor distances to the models as Princeton Shape Benchmark files.

    Its tools take integers as identifiers, so names.json lists what each stands for.
    """
    scans = relevant_scans(scans, index.labels)
    distances = retrieval.distances(index.method.describe_scans(scans), index.gallery)
    folder.mkdir(parents=True, exist_ok=True)
    of_queries, of_models, matrix, names = (folder / name for name in EXPORTED)
    rows = psb.write_cla(of_queries, [record.label for record in scans.records])
    columns = psb.write_cla(of_models, [label or "-" for label in index.labels])
    psb.write_matrix(matrix, distances[np.ix_(rows, columns)])
    queries = [[record.frame, record.instance] for record in scans.records]
    write_json(names, {"queries": queries, "models": index.names})
