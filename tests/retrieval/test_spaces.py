import numpy as np
import pytest

from retrieval.spaces import fit_cca, fit_logistic, posteriors


def blobs(rng, count, width, classes=3):
    labels = rng.integers(0, classes, count)
    x = rng.normal(size=(classes, width))[labels] + rng.normal(size=(count, width))
    return x @ rng.normal(size=(width, width)), labels


def project(x, projection):
    return x @ projection.weights + projection.bias


@pytest.mark.parametrize("standardise", [True, False])
def test_logistic_regression_matches_scikit_learn(standardise):
    linear_model = pytest.importorskip("sklearn.linear_model")
    x, labels = blobs(np.random.default_rng(0), 400, 5, 4)
    x = x * [1e-3, 1, 50, 1, 1] + 1000
    standard = (x - x.mean(axis=0)) / (x.std(axis=0) if standardise else 1)
    oracle = linear_model.LogisticRegression(C=1 / (0.01 * len(x)), tol=1e-9, max_iter=9999)
    expected = oracle.fit(standard, labels).predict_proba(standard)
    found = posteriors(x, *fit_logistic(x, labels, 4, decay=0.01, standardise=standardise))
    assert found == pytest.approx(expected, abs=1e-3)


def test_logistic_regression_survives_constant_columns_absent_classes_and_far_queries():
    x = np.array([[0, 0.1], [1, 0.1], [4, 0.1], [5, 0.1]])
    weights, bias = fit_logistic(x, [0, 0, 2, 2], 3)
    found = posteriors(np.array([[0, 0.2], [1e6, 0.1]]), weights, bias)
    assert found == pytest.approx(np.array([[1, 0, 0], [0, 0, 1]]), abs=0.01)


def test_cca_matches_scikit_learn():
    cross_decomposition = pytest.importorskip("sklearn.cross_decomposition")
    both, _ = blobs(np.random.default_rng(1), 300, 9)
    x, y = both[:, :5] + 7, both[:, 5:]
    oracle = cross_decomposition.CCA(3, tol=1e-14, max_iter=9999).fit(x, y).transform(x, y)
    *projections, correlations = fit_cca(x, y, 3)
    ours = [project(*pair) for pair in zip((x, y), projections, strict=True)]
    for mine, theirs in zip(ours, oracle, strict=True):
        assert np.abs(mine) == pytest.approx(np.abs(theirs / theirs.std(axis=0)), abs=1e-3)
    assert ours[0].T @ ours[1] / len(x) == pytest.approx(np.diag(correlations), abs=1e-9)


def test_cca_by_labels_equals_cca_on_all_pairs_and_solves_the_ridge_problem():
    rng = np.random.default_rng(2)
    (x, x_labels), (y, y_labels) = blobs(rng, 30, 40, 4), blobs(rng, 20, 6)
    i, j = np.nonzero(x_labels[:, None] == y_labels)
    a, _, correlations = fit_cca(x, y, 2, ridge=0.1, labels=(x_labels, y_labels))
    paired = fit_cca(x[i], y[j], 2, ridge=0.1)[0]
    assert np.abs(project(x, a)) == pytest.approx(np.abs(project(x, paired)))
    joint = np.cov(x[i].T, y[j].T, bias=True)
    xx, yy = (
        c + 0.1 * c.diagonal().mean() * np.eye(len(c)) for c in (joint[:40, :40], joint[40:, 40:])
    )
    operator = np.linalg.solve(xx, joint[:40, 40:] @ np.linalg.solve(yy, joint[40:, :40]))
    assert operator @ a.weights == pytest.approx(a.weights * correlations**2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_logistic([[np.nan]], [0], 1), "NaN"),
        (lambda: fit_logistic([[0], [1]], [0, 2], 2), "from 0 to 1"),
        (lambda: fit_logistic([[0]], [0], 1, decay=-1), "decay must be"),
        (lambda: fit_cca(np.eye(2), np.eye(2), 1, ridge=-1), "ridge must be"),
        (lambda: fit_cca(np.eye(3), np.eye(2), 1), "paired"),
        (lambda: fit_cca(np.eye(2), np.eye(2), 3), "do not fit"),
        (lambda: fit_cca(np.eye(2), np.eye(2), 1, labels=([0, 0], [1, 1])), "share no label"),
    ],
)
def test_bad_samples_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
