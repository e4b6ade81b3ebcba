"""Several runs on the same queries, each set against the first."""

from collections.abc import Mapping, Sequence

import numpy as np

from dae.data.labelled import ScanSet
from dae.evaluation.scores import Metrics, rank_index, relevant_scans, shared_rooms
from dae.evaluation.shapes import SCANS, rank_shapes
from dae.index import Index
from dae.support.errors import warn
from dae.support.intervals import Estimate, bootstrap
from dae.support.tables import COLUMNS, SHAPES, queries_text, shared_rooms_text, table
from retrieval import Evaluation

HEADLINES = ("nn", "map")


def compare(
    indexes: Mapping[str, Index], scans: ScanSet, rerank: bool | None, synthetic: bool
) -> Metrics:
    """For each gallery and name, the figures and their gains over the first name's.

    Both are `Estimate`s, as dicts. By default there is re-ranking only if every method has it.
    """
    first = next(iter(indexes.values()))
    classes = sorted(set(first.labels).intersection(*(index.labels for index in indexes.values())))
    if not classes:
        raise ValueError(f"{', '.join(indexes)}: have no class in common")
    if any(index.names != first.names for index in indexes.values()):
        warn("The runs rank different models, so the gains are not those of the methods alone")
    if rerank is None:
        rerank = all(index.method.reranks for index in indexes.values())
    tested, rooms = relevant_scans(scans, classes), shared_rooms(scans, classes)
    found = {name: rank_index(index, tested, rerank)[0] for name, index in indexes.items()}
    groups = [record.scene for record in tested.records]
    galleries = {
        gallery: _paired({name: each[gallery] for name, each in found.items()}, groups)
        for gallery in next(iter(found.values()))
    }
    if synthetic:
        labels = [label for label in first.labels if label in classes]
        shapes = {name: rank_shapes(index.method, labels) for name, index in indexes.items()}
        pieces = np.arange(next(iter(shapes.values())).queries) // SCANS
        galleries["shapes"] = _paired(shapes, pieces.astype(str).tolist())
    facts = {"queries": len(tested), "rooms": len(set(groups)), "synthetic": synthetic}
    return facts | rooms | {"galleries": galleries}


def comparison_table(comparison: Metrics, per_class: bool = False) -> str:
    """What `compare` returned."""
    parts = [
        f"On {queries_text(comparison)}, of {comparison['rooms']:,} rooms. A gain is over the "
        "first row. Its 95% interval covers the choice of rooms, and not that of seed."
    ]
    for gallery, runs in comparison["galleries"].items():
        rows = (
            [name, *(run["figures"][figure]["value"] for figure in COLUMNS)]
            + [f"{Estimate(**run['gains'][f]):+}" if place else "" for f in HEADLINES]
            for place, (name, run) in enumerate(runs.items())
        )
        gains = (f"{COLUMNS[figure]} gain" for figure in HEADLINES)
        parts.append(table([gallery, *COLUMNS.values(), *gains], rows))
    parts += [SHAPES] * comparison["synthetic"]
    parts += filter(None, [shared_rooms_text(comparison)])
    if per_class:
        maps = [run["class_map"] for run in comparison["galleries"]["models"].values()]
        cells = ([label, *(each[label] for each in maps)] for label in maps[0])
        parts.append(table(["models, mAP by class", *comparison["galleries"]["models"]], cells))
    return "\n\n".join(parts)


def _paired(results: Mapping[str, Evaluation], groups: Sequence[str]) -> Metrics:
    first = next(iter(results.values())).per_query
    return {
        name: {
            "figures": {f: bootstrap(each.per_query[f], groups)._asdict() for f in COLUMNS},
            "gains": {
                f: bootstrap(each.per_query[f] - first[f], groups)._asdict() for f in COLUMNS
            },
            "class_map": {c: f.map for c, f in each.per_class.items() if isinstance(c, str)},
        }
        for name, each in results.items()
    }
