"""Metrics against NumPy's argsort, and the ten nearest codes against FAISS's flat index."""

import numpy as np
import pytest

import retrieval
from dae.support.parallel import thread_map
from retrieval.compiled.threads import cores

QUERIES, VIEWS, WIDTH, TOP = 1440, 57_475, 30, 10
MODELS_PER_CLASS = [26, 37, 113, 51, 57, 51, 41, 90, 105, 34]
LONE_QUERIES = 20
NUMPY_BATCH = 16


def codes(count, seed):
    """Overlapping clusters in the real classes' proportions, sorted by class."""
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(0, 0.5, (len(MODELS_PER_CLASS), WIDTH))
    shares = np.divide(MODELS_PER_CLASS, sum(MODELS_PER_CLASS))
    labels = np.sort(rng.choice(len(shares), count, p=shares)).astype(np.int8)
    return (centres[labels] + rng.normal(size=(count, WIDTH))).astype(np.float32), labels


def argsort_figures(queries, query_labels, gallery, labels, mapper):
    """Our figures the quickest plain way: BLAS, an unstable argsort, then only the hits' ranks."""
    halves = np.einsum("md,md->m", gallery, gallery) / 2
    weights = 1 / np.log2(np.maximum(np.arange(len(gallery) + 1), 2))

    def batch(start):
        part, rows = slice(start, start + NUMPY_BATCH), []
        for row, label in zip(halves - queries[part] @ gallery.T, query_labels[part], strict=True):
            ranks = np.flatnonzero(labels.take(row.argsort()) == label) + 1
            total = len(ranks)
            precision = np.arange(1, total + 1) / ranks
            nn, ft, st, early = ranks.searchsorted([1, total, 2 * total, 32], "right")
            dcg = weights[ranks].sum() / weights[1 : total + 1].sum()
            firsts = np.maximum(-(-np.arange(11) * total // 10) - 1, 0)
            pr = np.maximum.accumulate(np.maximum.reduceat(precision, firsts)[::-1])[::-1]
            e = 2 * early / (total + 32)
            rows.append([nn, ft / total, st / total, e, dcg, precision.mean(), *pr])
        return rows

    return np.concatenate(list(mapper(batch, range(0, len(queries), NUMPY_BATCH)))).mean(axis=0)


def test_metrics(race):
    from threadpoolctl import threadpool_limits

    data = *codes(QUERIES, 1), *codes(VIEWS, 2)

    def threaded():
        with threadpool_limits(1):
            return argsort_figures(*data, thread_map)

    result = retrieval.evaluate(*data)
    ours = [*(getattr(result, name) for name in retrieval.FIGURES), *result.pr]
    assert ours == pytest.approx(threaded(), abs=1e-3)
    race(
        "All metrics, 1,440 queries against 57,475 codes",
        lambda: retrieval.evaluate(*data),
        {"NumPy argsort": lambda: argsort_figures(*data, map), "NumPy argsort, threads": threaded},
        target=4,
    )


@pytest.mark.parametrize("count", [VIEWS, 1_000_000])
@pytest.mark.parametrize("batched", [True, False])
def test_top_ten(race, count, batched):
    faiss = pytest.importorskip("faiss")
    queries, items = codes(QUERIES if batched else LONE_QUERIES, 1)[0], codes(count, 2)[0]
    batches = [queries] if batched else queries[:, None]
    gallery, index = retrieval.Gallery(items), faiss.IndexFlatL2(WIDTH)
    index.add(items)

    def ours():
        return [retrieval.search(batch, gallery, TOP) for batch in batches]

    def theirs():
        faiss.omp_set_num_threads(cores() if batched else 1)  # it gives a query one thread
        return [index.search(batch, TOP) for batch in batches]

    (distances, found), (squares, expected) = np.hstack(ours()), np.hstack(theirs())
    assert distances**2 == pytest.approx(squares, abs=1e-3)
    assert np.mean(found == expected) >= 0.99  # rounding may swap near ties
    how = "1,440 queries" if batched else "one query at a time"
    race(
        f"Top 10 of {count:,} codes, {how}",
        ours,
        {"FAISS flat": theirs},
        target=2,
        per=len(batches),
    )
