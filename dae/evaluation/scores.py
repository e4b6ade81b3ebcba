"""Score an index on labelled scans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import retrieval
from dae.data.formats.table import Record
from dae.data.labelled import LabelledFrame, ScanSet
from dae.data.scan import Scan
from dae.evaluation.shapes import rank_shapes
from dae.index import Index
from dae.posing.cascade import REFINED
from dae.support.errors import warn
from dae.support.progress import track
from render.mesh import Model

Metrics = dict[str, Any]


def rank_galleries(
    queries: np.ndarray,
    query_labels: Sequence[str],
    views: np.ndarray,
    keys: np.ndarray | retrieval.Gallery,
    labels: Sequence[str],
    metric: str,
) -> dict[str, retrieval.Evaluation]:
    """The figures on both galleries, from the models' `views` (M, V, D) and `keys` (M, K, D)."""
    galleries = {
        "views": (views.reshape(-1, views.shape[-1]), np.repeat(labels, views.shape[1])),
        "models": (keys, np.asarray(labels)),
    }
    return {
        name: retrieval.evaluate(queries, query_labels, *gallery, metric=metric)
        for name, gallery in galleries.items()
    }


def evaluate_index(
    index: Index, scans: ScanSet, rerank: bool | None = None, labels: Sequence[str] | None = None
) -> Metrics:
    """What `metrics.json` holds. `labels` stand in for the models' own, in `index.names` order.

    The test scans are the queries. The others only tell which rooms the two splits share.
    """
    labels = labels or index.labels
    shared, scans = shared_rooms(scans, labels), relevant_scans(scans, labels)
    found, fits = rank_index(index, scans, rerank, labels)
    metrics: Metrics = {"method": index.method.name, "queries": len(scans)} | shared
    metrics |= {name: _figures(result) for name, result in found.items()}
    answers = np.asarray(labels)[found["models"].per_query["first"]]
    metrics["models"]["confusion"] = confusion([r.label for r in scans.records], answers.tolist())
    if fits:
        metrics["reranked"] |= fits
    return metrics


def evaluate_builtin(index: Index, scans: ScanSet, rerank: bool | None = None) -> Metrics:
    """`evaluate_index` for a run on built-in data, with the gallery of `dae.evaluation.shapes`."""
    metrics = evaluate_index(index, scans, rerank)
    shapes = rank_shapes(index.method, index.labels).as_dict()
    del shapes["per_class"]  # each piece is a class of its own
    return metrics | {"shapes": shapes}


def rank_index(
    index: Index, scans: ScanSet, rerank: bool | None = None, labels: Sequence[str] | None = None
) -> tuple[dict[str, retrieval.Evaluation], Metrics]:
    """Each gallery's figures with all `scans` as queries, and any re-ranking's fit errors."""
    asked, method, labels = [r.label for r in scans.records], index.method, labels or index.labels
    queries, fits = method.describe_scans(scans), Metrics()
    found = rank_galleries(queries, asked, index.views(), index.gallery, labels, method.metric)
    if method.reranks if rerank is None else rerank:
        found["reranked"], fits = _reranked(index, scans, queries, labels)
    return found, fits


def evaluate_prompted(
    index: Index, scans: ScanSet, prompt: str, rerank: bool | None = None
) -> Metrics:
    """`evaluate_index` with each object cut out by a "click" or a "box", and the cuts' mean IoU."""
    from dae.segment import overlap, prompted

    def cut(scan: Scan, _: Record) -> tuple[np.ndarray, float]:
        mask = prompted(scan, prompt, index.method)
        return np.packbits(mask), overlap(mask, scan.mask)

    def read_cut(name: str) -> LabelledFrame:
        depth, _, camera = scans.read_frame(scans.records[int(name)].frame)
        mask = np.unpackbits(masks[int(name)], count=depth.size).reshape(depth.shape)
        return LabelledFrame(depth, mask, camera)

    shared, scans = shared_rooms(scans, index.labels), relevant_scans(scans, index.labels)
    masks, overlaps = zip(*track(scans.map(cut), "cutting out", len(scans)), strict=True)
    # Cuts may overlap, so each gets a frame of its own.
    records = (record._replace(frame=str(i), instance=1) for i, record in enumerate(scans.records))
    metrics = evaluate_index(index, ScanSet(tuple(records), read_cut), rerank)
    return metrics | shared | {"prompt": prompt, "iou": np.mean(overlaps)}


def evaluate_simulated(
    index: Index,
    hidden: float,
    rerank: bool | None = None,
    labels: Sequence[str] | None = None,
    count: int | None = None,
) -> Metrics:
    """The simulated-scan test of every model, or of `count`. Labels only decide their sizes."""
    from dae.simulated import simulated_test

    def query(scan: Scan) -> tuple[str, np.ndarray]:
        [best] = index.search(scan, 1, rerank).matches
        return best.model, best.pose

    if not 0 <= hidden < 1:
        raise ValueError(f"the hidden share must be at least 0 and below 1, not {hidden}")
    return simulated_test(_Models(index, labels or index.labels), query, hidden=hidden, count=count)


@dataclass
class _Models(Sequence[Model]):
    """An index's models under these labels, each read only when it is asked for."""

    source: Index
    labels: Sequence[str]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, place: Any) -> Any:
        return replace(self.source.model(self.source.names[place]), label=self.labels[place])


def relevant_scans(scans: ScanSet, labels: Sequence[str]) -> ScanSet:
    """The test scans whose class some model has."""
    classes, scans = set(labels), scans.where(lambda record: record.split == "test")
    kept = scans.where(lambda record: record.label in classes)
    if not len(kept):
        raise ValueError(
            "no test scan has the class of a model; a model's class is the name of its folder"
        )
    if len(kept) < len(scans):
        warn(f"Leaving out {len(scans) - len(kept)} scans of classes that have no model")
    return kept


def confusion(truths: Sequence[str], answers: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each true class, how often each class was the answer."""
    classes = sorted({*truths, *answers})
    counts = {truth: dict.fromkeys(classes, 0) for truth in sorted(set(truths))}
    for truth, answer in zip(truths, answers, strict=True):
        counts[truth][answer] += 1
    return counts


def shared_rooms(scans: ScanSet, labels: Sequence[str]) -> Metrics:
    """Any rooms in both splits that have scans of these classes."""
    classes = set(labels)
    rooms = scans.where(lambda record: record.label in classes).shared_rooms()
    return {"shared_rooms": rooms} if rooms else {}


def _figures(result: retrieval.Evaluation) -> Metrics:
    class_nn = float(np.mean([figures.nn for figures in result.per_class.values()]))
    return result.as_dict() | {"class_nn": class_nn}


def _reranked(
    index: Index, scans: ScanSet, queries: np.ndarray, labels: Sequence[str]
) -> tuple[retrieval.Evaluation, Metrics]:
    """The figures of the re-ranked leaders, followed by the other models in descriptor order."""

    def judge(scan: Scan, _: Record) -> tuple[list[int], float, float, bool]:
        [plain] = index.search(scan, 1, rerank=False).matches
        leaders = index.search(scan, REFINED, rerank=True).matches
        places = [index.places[match.model] for match in leaders]
        return places, plain.fit_error_cm, leaders[0].fit_error_cm, leaders[0].poor_fit

    firsts, before, after, poor = zip(*track(scans.map(judge), "fitting", len(scans)), strict=True)
    distances = retrieval.distances(queries, index.gallery)
    for row, places in zip(distances, firsts, strict=True):
        row[places] = row.min() - np.arange(len(places), 0, -1)
    asked = [record.label for record in scans.records]
    return retrieval.evaluate_distances(distances, asked, labels), {
        "median_fit_error_cm": {"before": np.median(before), "after": np.median(after)},
        "poor_share": np.mean(poor),
    }
