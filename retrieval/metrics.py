"""The Princeton Shape Benchmark's figures. An item is relevant if it has the query's label.

With R relevant items, the j-th of them at rank r_j (from 1):

    nn   1 if r_1 = 1
    ft   the share of them with r_j ≤ R, and st with r_j ≤ 2R
    e    the harmonic mean of precision and recall over the first 32
    dcg  Σ w(r_j) / Σ w(j), where w(1) = 1 and w(r) = 1 / log₂ r
    map  the mean of j / r_j
    pr   at each recall x of RECALLS, the largest j / r_j with j / R ≥ x

Where items tie, each figure is its mean over all their orders, and pr counts them all at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from retrieval.compiled.jit import kernel
from retrieval.compiled.threads import spread
from retrieval.gallery import Gallery, as_gallery, real_array, tie_order
from retrieval.nearest import LAST, rank_word, score

FIGURES = ("nn", "ft", "st", "e", "dcg", "map")
E_LENGTH = 32
RECALL_STEPS = 10
RECALLS = np.linspace(0, 1, RECALL_STEPS + 1)
BATCH_ENTRIES = 1 << 19  # of the distance matrix, held by a thread at a time


@dataclass(frozen=True, eq=False)
class Figures:
    """Means over a number of `queries`. `pr` (11,) is the precision at each of RECALLS."""

    queries: int
    nn: float
    ft: float
    st: float
    e: float
    dcg: float
    map: float
    pr: np.ndarray

    def as_dict(self) -> dict[str, Any]:
        """The figures as plain JSON values."""
        means = {name: getattr(self, name) for name in FIGURES}
        return {"queries": self.queries, **means, "pr": self.pr.tolist()}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Figures):
    """The figures over all queries, and over those of each label.

    `per_query` holds an array (N,) for each of FIGURES, "pr" (N, 11), and "first" (N,), the index
    of each query's nearest item.
    """

    per_class: dict[Any, Figures]
    per_query: dict[str, np.ndarray]

    def as_dict(self) -> dict[str, Any]:
        """The overall and per-class figures as plain JSON values."""
        per_class = {str(label): figures.as_dict() for label, figures in self.per_class.items()}
        return {**super().as_dict(), "per_class": per_class}


def evaluate(
    queries: ArrayLike,
    query_labels: ArrayLike,
    gallery: ArrayLike | Gallery,
    gallery_labels: ArrayLike,
    *,
    metric: str | None = None,
    leave_out_self: bool = False,
) -> Evaluation:
    """Rank the whole gallery for each query, as `search` does, and score the rankings.

    Labels are integers or strings. With `leave_out_self`, query i is gallery item i, and is left
    out of its own ranking.
    """
    items = as_gallery(gallery, metric)
    rows = items.prepare(queries)

    def ordinals(part: slice) -> np.ndarray:
        return score(items, rows[part]).view(np.int32)

    return _evaluate(ordinals, len(rows), items.order, query_labels, gallery_labels, leave_out_self)


def evaluate_distances(
    distances: ArrayLike,
    query_labels: ArrayLike,
    gallery_labels: ArrayLike,
    *,
    leave_out_self: bool = False,
) -> Evaluation:
    """`evaluate` for a matrix (N, M), which is read a few rows at a time at its own precision."""
    matrix = real_array(distances, "distances")
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"the distances must be (N, M), not empty: {matrix.shape}")
    order = tie_order(matrix.shape[1])

    def ordinals(part: slice) -> np.ndarray:
        rows = matrix[part].take(order, axis=1)
        bad = ~np.isfinite(rows)
        if leave_out_self:  # people often mask the diagonal
            bad &= order != np.arange(len(matrix))[part, None]
        if bad.any():
            row = part.start + np.argwhere(bad)[0, 0]
            raise ValueError(f"row {row} of the distances holds NaN or infinity")
        if rows.dtype == np.float32:
            return rows.view(np.int32)
        return np.array([np.unique(row, return_inverse=True)[1] for row in rows], np.int32)

    return _evaluate(ordinals, len(matrix), order, query_labels, gallery_labels, leave_out_self)


def _evaluate(
    ordinals: Callable[[slice], np.ndarray],
    count: int,
    order: np.ndarray,
    query_labels: ArrayLike,
    gallery_labels: ArrayLike,
    leave_out_self: bool,
) -> Evaluation:
    """`ordinals` gives, for a slice of the queries, rows by position for `rank_word`."""
    if not count:
        raise ValueError("there are no queries")
    if leave_out_self and count != len(order):
        raise ValueError(
            f"leave_out_self needs one query for each item, not {count} for {len(order)}"
        )
    labels, wanted, held = _classes(query_labels, gallery_labels, count, len(order), leave_out_self)
    held = held[order]
    own = np.argsort(order) if leave_out_self else np.full(count, -1)
    length = len(order) - bool(leave_out_self)
    weights = 1 / np.log2(np.maximum(np.arange(length + 1), 2))
    table = np.empty((count, len(FIGURES) + len(RECALLS)))
    first = np.empty(count, np.int64)
    batch = 4 * max(1, BATCH_ENTRIES // (4 * len(order)))

    def run(start: int) -> None:
        part = slice(start, start + batch)
        words = np.empty((len(wanted[part]), len(order)), np.int64)
        _make_words(ordinals(part), wanted[part], held, own[part], words)
        words.sort()  # NumPy's vectorised sort, which is several times as fast as its argsort
        _score_rankings(words, length, weights, table[part])
        first[part] = order[(words[:, 0] & 0xFFFFFFFF) >> 1]

    def means(rows: np.ndarray) -> dict[str, Any]:
        mean = rows.mean(axis=0)
        figures = dict(zip(FIGURES, mean.tolist(), strict=False))
        return {"queries": len(rows), **figures, "pr": mean[len(FIGURES) :]}

    spread(run, range(0, count, batch))
    per_class = {labels[c]: Figures(**means(table[wanted == c])) for c in np.unique(wanted)}
    per_query: dict[str, np.ndarray] = dict(zip(FIGURES, table.T, strict=False))
    per_query |= {"pr": table[:, len(FIGURES) :], "first": first}
    return Evaluation(**means(table), per_class=per_class, per_query=per_query)


def _classes(
    query_labels: ArrayLike, gallery_labels: ArrayLike, queries: int, items: int, leave_out: bool
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """The distinct labels, and the place among them of each query's and each item's."""
    asked, offered = np.asarray(query_labels), np.asarray(gallery_labels)
    for name, given, size in ("query", asked, queries), ("gallery", offered, items):
        if given.shape != (size,):
            raise ValueError(
                f"there must be {size} {name} labels, but their shape is {given.shape}"
            )
    distinct, held, sizes = np.unique(offered, return_inverse=True, return_counts=True)
    labels = distinct.tolist()
    places = {label: place for place, label in enumerate(labels)}
    try:
        wanted = np.array([places[label] for label in asked.tolist()], np.int32)
    except KeyError as error:
        raise ValueError(f"a query has class {error}, which is not in the gallery") from None
    if leave_out and (wanted != held).any():
        raise ValueError("leave_out_self needs the same labels for the queries and the gallery")
    if leave_out and sizes.min() < 2:
        raise ValueError(
            f"class {labels[sizes.argmin()]!r} has one item, "
            "so it is not in the gallery when that item is the query"
        )
    return labels, wanted, held.astype(np.int32)


@kernel
def _make_words(
    ordinals: np.ndarray, wanted: np.ndarray, held: np.ndarray, own: np.ndarray, words: np.ndarray
) -> None:
    """Rank words (N, M) that carry their item's relevance through the sort in their lowest bit."""
    for q in range(len(words)):
        label = wanted[q]
        for position in range(len(held)):
            relevant = held[position] == label
            words[q, position] = rank_word(ordinals[q, position], 2 * position + relevant)
        if own[q] >= 0:
            words[q, own[q]] = LAST


@kernel(allocates=True)
def _score_rankings(words: np.ndarray, length: int, weights: np.ndarray, out: np.ndarray) -> None:
    """For each row of sorted words, write FIGURES and the PR curve of its first `length` items."""
    ranks = np.empty(length + 1, np.uint32)
    for q in range(len(words)):
        found = np.uint64(0)
        for i in range(length):  # no branch: relevance is too irregular to predict
            ranks[found] = i + 1
            found += np.uint64(words[q, i] & 1)
        relevant = np.int64(found)
        nearest = first_tier = second_tier = early = 0.0
        gain = best_gain = precisions = envelope = 0.0
        step, j = RECALL_STEPS, relevant
        while j > 0:  # the ranks from `first` to `last` tie, and hold the j-th relevant item
            first = last = np.int64(ranks[j - 1])
            distance, before = words[q, last - 1] >> 32, j - 1
            while first > 1 and words[q, first - 2] >> 32 == distance:
                first -= 1
                before -= words[q, first - 1] & 1
            while last < length and words[q, last] >> 32 == distance:
                last += 1
            chance = others = 1.0  # that a rank is relevant; that another is, given that
            if last > first:
                chance, others = (
                    (j - before) / (last - first + 1),
                    (j - before - 1) / (last - first),
                )
            for rank in range(first, last + 1):
                nearest += chance * (rank == 1)
                first_tier += chance * (rank <= relevant)
                second_tier += chance * (rank <= 2 * relevant)
                early += chance * (rank <= E_LENGTH)
                gain += chance * weights[rank]
                precisions += chance * (before + 1 + others * (rank - first)) / rank
            if j / last > envelope:
                envelope = j / last
            while step >= 0 and (before == 0 or before * RECALL_STEPS < step * relevant):
                out[q, len(FIGURES) + step] = envelope  # these are the first to reach this recall
                step -= 1
            j = before
        for rank in range(1, relevant + 1):
            best_gain += weights[rank]
        out[q, 0] = nearest
        out[q, 1] = first_tier / relevant
        out[q, 2] = second_tier / relevant
        out[q, 3] = 2 * early / (relevant + (length if length < E_LENGTH else E_LENGTH))
        out[q, 4] = gain / best_gain
        out[q, 5] = precisions / relevant
