"""Distance matrices in files: score other people's, and write ours for their tools."""

from pathlib import Path

import numpy as np

import retrieval
from dae.data.labelled import ScanSet
from dae.evaluation.scores import relevant_scans
from dae.index import Index
from dae.support.storage import write_json
from retrieval import psb

EXPORTED = "queries.cla", "models.cla", "distances.matrix", "names.json"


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
            distances = np.lib.format.open_memmap(matrix, "r")
        elif suffix != ".matrix":
            delimiter = "," if suffix == ".csv" else None
            distances = np.loadtxt(matrix, delimiter=delimiter, ndmin=2, encoding="utf-8-sig")
        return retrieval.evaluate_distances(distances, rows, columns, leave_out_self=not queries)
    except ValueError as error:
        raise ValueError(f"{matrix}: {error}") from error


def read_classes(path: Path) -> list[str]:
    """The classes in a PSB .cla file, or in a text file with one a line."""
    if path.suffix.lower() == ".cla":
        return psb.read_cla(path).labels
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: is not UTF-8 text") from error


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
