"""Spaces in which two domains can be compared: class posteriors, and canonical correlations."""

from typing import NamedTuple

import numpy as np

LOGISTIC_ITERATIONS = 300
LOGISTIC_TOLERANCE = 1e-5  # on the gradient of the mean loss


def fit_logistic(
    x: np.ndarray,
    labels: np.ndarray,
    classes: int,
    *,
    decay: float = 1e-4,
    standardise: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Multinomial logistic regression from `x` (N, D) to `labels` (N,) in range(classes).

    It minimises the mean cross-entropy plus decay/2 · |W|², where W acts on standardised columns,
    or without `standardise` on centred ones, as suits principal components and histograms.
    The float64 weights (D, classes) and bias (classes,) that it returns act on `x` as it is.
    """
    from scipy.optimize import minimize

    x, labels = _samples(x), np.asarray(labels)
    if labels.shape != (len(x),) or not np.isin(labels, np.arange(classes)).all():
        raise ValueError(f"there must be {len(x)} labels, each from 0 to {classes - 1}")
    if not 0 <= decay < np.inf:
        raise ValueError(f"decay must be zero or positive, not {decay}")
    mean = x.mean(axis=0)
    spread = np.where(standardise & (np.ptp(x, axis=0) > 0), x.std(axis=0), 1)
    standard = (x - mean) / spread
    # Codes are strongly correlated, which slows L-BFGS. Search along principal axes, each scaled
    # by a guess at the loss's curvature there; the optimum is the same.
    variances, axes = np.linalg.eigh(standard.T @ standard / len(x))
    curvatures = np.maximum(variances, 0) + classes * decay + 1e-12
    axes /= np.sqrt(curvatures)
    inputs = np.vstack([axes.T @ standard.T, np.ones(len(x))])  # (D + 1, N)
    penalty = np.append(decay / curvatures, 0)
    truth = labels.astype(np.intp), np.arange(len(x))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(classes, -1)
        logits = weights @ inputs
        logits -= logits.max(axis=0)
        errors = np.exp(logits)
        totals = errors.sum(axis=0)
        loss = np.mean(np.log(totals) - logits[truth]) + np.sum(penalty * weights**2) / 2
        errors /= totals
        errors[truth] -= 1
        return loss, (errors @ inputs.T / len(x) + penalty * weights).ravel()

    options = {"maxiter": LOGISTIC_ITERATIONS, "gtol": LOGISTIC_TOLERANCE, "ftol": 0}
    start = np.zeros(classes * len(inputs))
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    solution = found.x.reshape(classes, -1).T
    weights = axes @ solution[:-1] / spread[:, None]
    return weights, solution[-1] - mean @ weights


def posteriors(x: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """The float32 class probabilities (..., C) of `x` (..., D): softmax(x W + b)."""
    logits = x @ weights + bias
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return (odds / odds.sum(axis=-1, keepdims=True)).astype(np.float32)


class Projection(NamedTuple):
    """The map x -> x @ weights + bias."""

    weights: np.ndarray
    bias: np.ndarray

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The images (..., O) of `x` (..., I)."""
        return x @ self.weights + self.bias

    def then(self, second: "Projection") -> "Projection":
        """This map followed by `second`, as one."""
        return Projection(self.weights @ second.weights, second.apply(self.bias))


def fit_cca(
    x: np.ndarray,
    y: np.ndarray,
    components: int,
    *,
    ridge: float = 0.0,
    labels: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[Projection, Projection, np.ndarray]:
    """Canonical correlation analysis of `x` (N, Dx) and `y` (M, Dy).

    Row i of `x` is paired with row i of `y`. With `labels` (N,) and (M,), it is paired with every
    row of `y` that has its label; the pairs are never formed. Each covariance gets `ridge` times
    its mean variance on its diagonal. Returns a projection of each domain to `components` numbers,
    and the correlation (components,) of each, highest first.
    """
    x, y = _samples(x), _samples(y)
    if not 1 <= components <= min(x.shape[1], y.shape[1]):
        raise ValueError(f"{components} components do not fit in {x.shape} and {y.shape}")
    if not 0 <= ridge < np.inf:
        raise ValueError(f"ridge must be zero or positive, not {ridge}")
    x_labels, y_labels = labels or (np.arange(len(x)), np.arange(len(x)))
    if (len(x_labels), len(y_labels)) != (len(x), len(y)):
        raise ValueError(f"the {len(x)} and {len(y)} samples must be paired, or each have a label")
    names, groups = np.unique(np.concatenate([x_labels, y_labels]), return_inverse=True)
    x_groups, y_groups = groups[: len(x)], groups[len(x) :]
    x_pairs = np.bincount(y_groups, minlength=len(names))[x_groups]
    y_pairs = np.bincount(x_groups, minlength=len(names))[y_groups]
    if not x_pairs.any():
        raise ValueError("the two sets of samples share no label")

    def whiten(samples: np.ndarray, groups: np.ndarray, pairs: np.ndarray) -> list[np.ndarray]:
        """The mean, the whitening matrix and each group's whitened sum."""
        shares = pairs / pairs.sum()
        mean = shares @ samples
        centred = samples - mean
        variances, axes = np.linalg.eigh((centred.T * shares) @ centred)
        variances += ridge * variances.mean()
        varies = variances > 1e-12 * variances[-1]
        axes *= varies / np.sqrt(np.where(varies, variances, 1))
        sums = np.zeros((len(names), samples.shape[1]))
        np.add.at(sums, groups, centred)
        return [mean, axes, sums @ axes]

    x_mean, x_white, x_sums = whiten(x, x_groups, x_pairs)
    y_mean, y_white, y_sums = whiten(y, y_groups, y_pairs)
    left, correlations, right = np.linalg.svd(x_sums.T @ y_sums / x_pairs.sum(), False)
    a, b = x_white @ left[:, :components], y_white @ right[:components].T
    return Projection(a, -x_mean @ a), Projection(b, -y_mean @ b), correlations[:components]


def _samples(x: np.ndarray) -> np.ndarray:
    x = np.asarray(x, np.float64)
    if x.ndim != 2 or not x.size:
        raise ValueError(f"the samples must be (N, D), not empty: {x.shape}")
    if not np.isfinite(x).all():
        raise ValueError("the samples hold NaN or infinity")
    return x
