import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import retrieval
from retrieval import FIGURES, METRICS, Gallery, evaluate, evaluate_distances, search, tie_order


def naive_distances(queries, gallery, metric):
    queries, gallery = np.asarray(queries, float), np.asarray(gallery, float)
    if gallery.ndim == 3:
        return np.min([naive_distances(queries, g, metric) for g in gallery.swapaxes(0, 1)], axis=0)
    return 1 - queries @ gallery.T if metric == "dot" else cdist(queries, gallery, metric)


def naive_ranking(row):
    return sorted(tie_order(len(row)), key=lambda item: row[item])


def naive_figures(hits):
    total, found = hits.sum(), np.cumsum(hits)
    precision = found / np.arange(1, len(hits) + 1)
    p, r = hits[:32].mean(), hits[:32].sum() / total
    weights = np.array([1, *(1 / np.log2(np.arange(2, len(hits) + 1)))])
    return {
        "nn": hits[0],
        "ft": hits[:total].sum() / total,
        "st": hits[: 2 * total].sum() / total,
        "e": 2 / (1 / p + 1 / r) if p else 0,
        "dcg": weights[hits].sum() / weights[:total].sum(),
        "map": precision[hits].mean(),
        "pr": [precision[10 * found >= step * total].max() for step in range(11)],
    }


def tied_figures(row, relevant):
    """The figures of a ranking with ties, by the chance that each rank is relevant."""
    order = np.argsort(row, kind="stable")
    same = row[order, None] == row[order]
    hits, ranks, total = relevant[order], np.arange(1, len(row) + 1), relevant.sum()
    tied, among = same.sum(axis=1), same @ hits.astype(int)
    chance = among / tied
    both = np.where(same, (chance * (among - 1) / np.maximum(tied - 1, 1))[:, None], 0)
    both += ~same * np.outer(chance, chance)
    np.fill_diagonal(both, chance)
    weights, ends = 1 / np.log2(np.maximum(ranks, 2)), ranks[(np.triu(same, 1)).sum(axis=1) == 0]
    found = np.cumsum(hits)[ends - 1]
    return {
        "nn": chance[0],
        "ft": chance[:total].sum() / total,
        "st": chance[: 2 * total].sum() / total,
        "e": 2 * chance[:32].sum() / (total + len(chance[:32])),
        "dcg": chance @ weights / weights[:total].sum(),
        "map": (np.tril(both).sum(axis=1) / ranks).sum() / total,
        "pr": [(found / ends)[10 * found >= step * total].max() for step in range(11)],
    }


def check(result, matrix, query_labels, labels, leave_out_self=False):
    rankings = [
        [item for item in naive_ranking(row) if not (leave_out_self and item == q)]
        for q, row in enumerate(matrix)
    ]
    rows = [
        tied_figures(row[r], labels[r] == c)
        for row, r, c in zip(matrix, rankings, query_labels, strict=True)
    ]
    assert result.per_query["first"].tolist() == [ranking[0] for ranking in rankings]
    for name in (*FIGURES, "pr"):
        expected = np.array([row[name] for row in rows], float)
        assert result.per_query[name] == pytest.approx(expected)
        assert getattr(result, name) == pytest.approx(expected.mean(axis=0))
        for label in set(query_labels):
            mean = expected[query_labels == label].mean(axis=0)
            assert getattr(result.per_class[label], name) == pytest.approx(mean)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=5), st.integers(0, 99))
def test_ties_count_as_the_mean_over_all_orders(row, seed):
    labels = np.random.default_rng(seed).integers(0, 2, len(row))
    result = evaluate_distances([row], labels[:1], labels)
    orders = [sorted(order, key=row.__getitem__) for order in permutations(range(len(row)))]
    figures = [naive_figures(labels[order] == labels[0]) for order in orders]
    for name in FIGURES:
        assert getattr(result, name) == pytest.approx(np.mean([f[name] for f in figures]))


def test_without_ties_the_figures_are_the_plain_ones():
    rng = np.random.default_rng(0)
    row, labels = rng.random(90), rng.integers(0, 3, 90)
    result = evaluate_distances([row], [1], labels)
    for name, expected in naive_figures(labels[row.argsort()] == 1).items():
        assert getattr(result, name) == pytest.approx(np.array(expected, float))


def test_worked_case():
    labels = [int(rank in (1, 2, 4, 7, 10)) for rank in range(1, 13)]
    result = evaluate([[0]], [1], np.arange(1, 13)[:, None], labels)
    assert (result.nn, result.ft, result.st) == (1, 0.6, 1)
    assert result.map == pytest.approx((1 + 1 + 0.75 + 4 / 7 + 0.5) / 5)
    assert result.e == pytest.approx(2 / (12 / 5 + 1))
    assert result.dcg == pytest.approx(3.15724 / 3.56161, abs=1e-5)
    assert result.pr == pytest.approx([1] * 5 + [0.75] * 2 + [4 / 7] * 2 + [0.5] * 2)


@given(st.integers(1, 9), st.integers(1, 150), st.integers(1, 3), st.integers(0, 99), st.booleans())
def test_metrics_and_search_match_naive_ones_despite_ties(count, items, keys, seed, dot):
    rng, metric = np.random.default_rng(seed), "dot" if dot else "euclidean"
    queries, gallery = rng.integers(-2, 3, (count, 3)), rng.integers(-2, 3, (items, keys, 3))
    labels = rng.choice(["bed", "chair", "sofa"], items)
    query_labels = rng.choice(labels, count)
    matrix = naive_distances(queries, gallery, metric)
    result = evaluate(queries, query_labels, gallery, labels, metric=metric)
    check(result, matrix, query_labels, labels)
    for dtype in np.float32, np.float64:
        result = evaluate_distances(matrix.astype(dtype), query_labels, labels)
        check(result, matrix, query_labels, labels)
    k = seed + 1
    found, indices = search(queries, gallery, k, metric=metric)
    assert indices.tolist() == [naive_ranking(row)[:k] for row in matrix]
    assert found == pytest.approx(np.sort(matrix)[:, :k])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(70, 30), (33, 5, 30)])
def test_distances_match_scipy(metric, shape):
    rng = np.random.default_rng(0)
    queries, gallery = rng.normal(size=(67, 30)), rng.normal(size=shape)
    expected = naive_distances(queries, gallery, metric)
    found = retrieval.distances(queries, gallery, metric)
    assert found == pytest.approx(expected, abs=1e-5)
    nearest, indices = search(queries, Gallery(gallery, metric), 5)
    assert (indices == expected.argsort()[:, :5]).all()
    assert (nearest == np.take_along_axis(found, indices, 1)).all()


def test_leaving_out_self_keeps_its_duplicates(monkeypatch):
    monkeypatch.setattr("retrieval.metrics.BATCH_ENTRIES", 500)
    rng = np.random.default_rng(1)
    codes, labels = rng.integers(0, 3, (50, 2)), rng.integers(0, 3, 50)
    matrix = cdist(codes, codes)
    check(evaluate(codes, labels, codes, labels, leave_out_self=True), matrix, labels, labels, True)
    np.fill_diagonal(matrix, np.inf)
    result = evaluate_distances(matrix, labels, labels, leave_out_self=True)
    check(result, matrix, labels, labels, True)


@pytest.mark.parametrize("metric", METRICS)
def test_a_collapsed_embedding_scores_chance_in_every_class(metric):
    labels, gallery = np.repeat(np.arange(4), 2000), np.ones((8000, 3))
    result = evaluate(gallery[:4], np.arange(4), gallery, labels, metric=metric)
    assert [c.nn for c in result.per_class.values()] == [0.25] * 4
    assert [c.map for c in result.per_class.values()] == pytest.approx([0.25] * 4, abs=0.02)
    assert (search(gallery[:1], gallery, 400, metric=metric)[1] == tie_order(8000)[:400]).all()


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"),
    [("f4", 1e4, 1), ("f8", 1e10, 1), ("f4", 0, 1e-25), ("i8", 1e12, 99)],
)
def test_codes_far_from_the_origin_or_tiny_keep_their_distances(dtype, offset, scale):
    codes = (np.random.default_rng(2).normal(size=(200, 8)) * scale + offset).astype(dtype)
    expected = naive_distances(codes[:9], codes, "euclidean")
    assert retrieval.distances(codes[:9], codes) == pytest.approx(expected, rel=1e-5, abs=0)


def test_a_matrix_is_ranked_at_its_own_precision():
    matrix = 1 + 1e-12 * np.arange(40)[None]
    assert evaluate_distances(matrix, [True], np.arange(40) < 20).map == 1


def test_vectors_without_a_direction_are_at_distance_one():
    assert retrieval.distances([[3, 4]], [[0, 0], [6, 8]], "cosine").tolist() == [[1, 0]]
    assert retrieval.distances([[0.1] * 3], [[1, 2, 4]], "correlation") == pytest.approx(1)


def test_shards_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(3)
    queries, gallery = rng.integers(0, 4, (130, 4)), Gallery(rng.integers(0, 4, (1000, 4)))
    expected = search(queries, gallery, 300)[1]
    monkeypatch.setattr("retrieval.nearest.THREAD_WORK", 1)
    monkeypatch.setattr("retrieval.nearest.cores", lambda: 5)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda query: search([query], gallery, 300)[1][0], queries))
    assert (found == expected).all()
    assert search(queries[:0], gallery, 3)[1].shape == (0, 3)


@given(st.integers(0, 999), st.sampled_from(METRICS), st.sampled_from([1, 300, 1e12]))
def test_the_sketch_loses_no_item(seed, metric, outlier):
    rng = np.random.default_rng(seed)
    items = rng.normal(size=(3000, 1 + seed % 2, 3)).astype(np.float32)
    items[0] *= outlier
    queries, gallery = rng.normal(size=(8, 3)) * 10 ** (seed % 3), Gallery(items, metric)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("retrieval.nearest.SKETCH_BYTES", 0)
        lone = [search([query], gallery, 7)[1][0] for query in queries]
    assert (lone == search(queries, gallery, 7)[1]).all()
    assert ("sketch" in vars(gallery)) == (metric != "dot")


def test_the_whole_matrix_is_never_held(monkeypatch):
    monkeypatch.setattr("retrieval.compiled.threads.cores", lambda: 2)
    codes, labels = np.random.default_rng(4).normal(size=(4000, 2)), np.arange(4000) % 5
    evaluate(codes[:5], labels[:5], codes, labels)  # compiling takes memory too
    tracemalloc.start()
    evaluate(codes, labels, codes, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 4 / 3


def test_results_are_plain_json():
    result = evaluate([[0], [5]], np.array([7, 8]), [[1], [4], [9]], np.array([7, 8, 7]))
    plain = result.as_dict()
    assert json.loads(json.dumps(plain)) == plain
    assert (plain["queries"], plain["nn"], plain["per_class"]["7"]["ft"]) == (2, 1, 0.5)


TWO = [[0.0], [1.0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: search([[0], [np.nan]], TWO, 1), "row 1 of the queries holds NaN"),
        (lambda: search(TWO, [[0], [-np.inf]], 1), "row 1 of the gallery holds NaN or infinity"),
        (lambda: search(TWO, [[1e30]], 1), "beyond"),
        (lambda: search([[0, 1]], TWO, 1), r"must be \(N, 1\)"),
        (lambda: search(TWO, np.empty((0, 1)), 1), "not empty"),
        (lambda: search([["a"]], TWO, 1), "real numbers"),
        (lambda: search(TWO, TWO, 0), "at least 1"),
        (lambda: search(TWO, TWO, 1, metric="l1"), "unknown metric 'l1'"),
        (lambda: search(TWO, Gallery(TWO), 1, metric="dot"), "prepared for 'euclidean'"),
        (lambda: evaluate(TWO, ["a", "c"], TWO, ["a", "b"]), "'c', which is not in the gallery"),
        (lambda: evaluate(TWO, [1, 2], TWO, ["1", "2"]), "not in the gallery"),
        (lambda: evaluate(TWO, [0], TWO, [0, 1]), "2 query labels"),
        (lambda: evaluate(np.empty((0, 1)), [], TWO, [0, 1]), "no queries"),
        (lambda: evaluate(TWO, [0, 1], TWO, [0, 1], leave_out_self=True), "has one item"),
        (lambda: evaluate(TWO, [1, 0], TWO, [0, 1], leave_out_self=True), "same labels"),
        (lambda: evaluate([[0]], [0], TWO, [0, 0], leave_out_self=True), "one query for each"),
        (lambda: evaluate_distances([[0, np.nan]], [0], [0, 1]), "row 0 of the distances"),
        (lambda: evaluate_distances([0, 1], [0], [0, 1]), r"must be \(N, M\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
