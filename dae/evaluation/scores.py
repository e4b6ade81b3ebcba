"""Score an index on labelled scans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import retrieval
from dae.data.scan import Frame, Record, Scan, ScanSet
from dae.geometry.ground import grounded
from dae.index.search import Index
from dae.posing import REFINED
from dae.support.progress import say, track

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
    """What `metrics.json` holds. `labels` stand in for the models' own, in `index.names` order."""
    labels = labels or index.labels
    scans = relevant_scans(scans, labels)
    asked, method = [record.label for record in scans.records], index.method
    queries = method.describe_scans(scans)
    found = rank_galleries(queries, asked, index.views(), index.gallery, labels, method.metric)
    metrics: Metrics = {"method": method.name, "queries": len(scans)}
    metrics |= {name: _figures(result) for name, result in found.items()}
    answers = np.asarray(labels)[found["models"].per_query["first"]]
    metrics["models"]["confusion"] = confusion(asked, answers.tolist())
    if method.reranks if rerank is None else rerank:
        metrics["reranked"] = _reranked(index, scans, queries, labels)
    return metrics


def evaluate_prompted(
    index: Index, scans: ScanSet, prompt: str, rerank: bool | None = None
) -> Metrics:
    """`evaluate_index` with each object cut out by a "click" or a "box", and the cuts' mean IoU."""
    from dae.segment import overlap, prompted

    def cut(scan: Scan, _: Record) -> tuple[np.ndarray, float]:
        mask = prompted(scan, prompt, index.method)
        return np.packbits(mask), overlap(mask, scan.mask)

    def read_cut(name: str) -> Frame:
        depth, _, camera = scans.read_frame(scans.records[int(name)].frame)
        mask = np.unpackbits(masks[int(name)], count=depth.size).reshape(depth.shape)
        return Frame(depth, mask, camera)

    scans = relevant_scans(scans, index.labels)
    masks, overlaps = zip(*track(scans.map(cut), "cutting out", len(scans)), strict=True)
    # Cuts may overlap, so each gets a frame of its own.
    records = (record._replace(frame=str(i), instance=1) for i, record in enumerate(scans.records))
    metrics = evaluate_index(index, ScanSet(tuple(records), read_cut), rerank)
    return metrics | {"prompt": prompt, "iou": np.mean(overlaps)}


def evaluate_simulated(
    index: Index, hidden: float, rerank: bool | None = None, labels: Sequence[str] | None = None
) -> Metrics:
    """The simulated-scan test of every model. Labels only decide how large each one is staged."""
    from dae.simulated import simulated_test

    def query(scan: Scan) -> tuple[str, np.ndarray]:
        [best] = index.search(scan, 1, rerank).matches
        return best.model, best.pose

    if not 0 <= hidden < 1:
        raise ValueError(f"the hidden share must be at least 0 and below 1, not {hidden}")
    named = zip(index.names, labels or index.labels, strict=True)
    models = [replace(index.model(name), label=label) for name, label in named]
    return simulated_test(models, query, hidden=hidden)


def relevant_scans(scans: ScanSet, labels: Sequence[str]) -> ScanSet:
    """The scans whose class some model has."""
    classes = set(labels)
    kept = scans.where(lambda record: record.label in classes)
    if not len(kept):
        raise ValueError(
            "no test scan has the class of a model; a model's class is the name of its folder"
        )
    if len(kept) < len(scans):
        say(f"Leaving out {len(scans) - len(kept)} scans of classes that have no model")
    return kept


def confusion(truths: Sequence[str], answers: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each true class, how often each class was the answer."""
    classes = sorted({*truths, *answers})
    counts = {truth: dict.fromkeys(classes, 0) for truth in sorted(set(truths))}
    for truth, answer in zip(truths, answers, strict=True):
        counts[truth][answer] += 1
    return counts


def _figures(result: retrieval.Evaluation) -> Metrics:
    class_nn = float(np.mean([figures.nn for figures in result.per_class.values()]))
    return result.as_dict() | {"class_nn": class_nn}


def _reranked(index: Index, scans: ScanSet, queries: np.ndarray, labels: Sequence[str]) -> Metrics:
    """The figures of the re-ranked leaders, followed by the other models in descriptor order."""

    def judge(scan: Scan, _: Record) -> tuple[list[int], float, float, bool]:
        scan = grounded(scan)
        [plain] = index.search(scan, 1, rerank=False).matches
        leaders = index.search(scan, REFINED, rerank=True).matches
        places = [index.places[match.model] for match in leaders]
        return places, plain.fit_error_cm, leaders[0].fit_error_cm, leaders[0].poor_fit

    firsts, before, after, poor = zip(*track(scans.map(judge), "fitting", len(scans)), strict=True)
    distances = retrieval.distances(queries, index.gallery)
    for row, places in zip(distances, firsts, strict=True):
        row[places] = row.min() - np.arange(len(places), 0, -1)
    asked = [record.label for record in scans.records]
    return _figures(retrieval.evaluate_distances(distances, asked, labels)) | {
        "median_fit_error_cm": {"before": np.median(before), "after": np.median(after)},
        "poor_share": np.mean(poor),
    }
