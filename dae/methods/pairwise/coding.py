"""Two ways to code local descriptors (N, D) over K learned atoms: sparse codes, and words."""

import numpy as np

from dae.support.parallel import thread_map
from retrieval.compiled.jit import kernel

CHUNK = 2048  # descriptors in one thread's job
TOLERANCE = 1e-6  # on the optimality conditions
RIDGE = 1e-10  # keeps the system solvable when the active atoms depend on each other


class SparseCoder:
    """Finds the c that minimises ½·|x - c·A|² + penalty·|c|₁, for atoms A (K, D)."""

    def __init__(self, atoms: np.ndarray, penalty: float) -> None:
        self.atoms, self.penalty = atoms.astype(np.float64), penalty
        self.gram = self.atoms @ self.atoms.T

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The float32 codes (N, K)."""
        codes = np.zeros((len(x), len(self.atoms)), np.float32)
        _feature_sign(self.gram, x @ self.atoms.T, self.penalty, codes)
        return codes


def learn_dictionary(x: np.ndarray, count: int, penalty: float, rounds: int) -> np.ndarray:
    """Unit atoms (count, D) under which `x` has a low `SparseCoder` cost.

    Each round codes all of `x`, then moves one atom at a time to its best place given the rest.
    """
    atoms = _draw(x, count).astype(np.float64)
    atoms /= np.maximum(np.linalg.norm(atoms, axis=1, keepdims=True), 1e-20)
    for _ in range(rounds):
        codes = np.concatenate(list(thread_map(SparseCoder(atoms, penalty), _chunks(x))))
        usage, pull = codes.T @ codes, codes.T @ x
        for k in np.flatnonzero(usage.diagonal()):
            best = pull[k] - usage[k] @ atoms + usage[k, k] * atoms[k]
            atoms[k] = best / np.linalg.norm(best)
    return atoms.astype(np.float32)


def nearest_words(x: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The index (N,) of each descriptor's nearest word."""
    return (x @ words.T - np.einsum("kd,kd->k", words, words) / 2).argmax(axis=1)


def learn_words(x: np.ndarray, count: int, rounds: int) -> np.ndarray:
    """A vocabulary (count, D), by Lloyd's k-means."""
    words = _draw(x, count)
    for _ in range(rounds):
        nearest = np.concatenate(list(thread_map(lambda c: nearest_words(c, words), _chunks(x))))
        order = np.argsort(nearest, kind="stable")
        used, starts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
        words[used] = np.add.reduceat(x[order], starts) / sizes[:, None]
    return words


def _draw(x: np.ndarray, count: int) -> np.ndarray:
    """A fixed random choice of rows, with repeats only if there are too few."""
    return x[np.resize(np.random.default_rng(0).permutation(len(x)), count)]


def _chunks(x: np.ndarray) -> list[np.ndarray]:
    return [x[start : start + CHUNK] for start in range(0, len(x), CHUNK)]


@kernel(allocates=True, fastmath=True)
def _feature_sign(gram: np.ndarray, products: np.ndarray, penalty: float, out: np.ndarray) -> None:
    """An active-set search, after the feature-sign algorithm of Lee, Battle, Raina and Ng.

    At the optimum each atom's product with the residual is penalty·sign(c) where c ≠ 0, and at
    most the penalty in size elsewhere. Activate the atom that breaks this most. With the signs
    fixed the cost is quadratic: walk to its minimum, dropping any atom that reaches zero.
    """
    count = len(gram)
    active, signs = np.empty(count, np.int64), np.empty(count)
    code, goal, pull = np.empty(count), np.empty(count), np.empty(count)
    factor = np.empty((count, count))
    for row in range(len(products)):
        size = 0
        for _ in range(4 * count):  # every pass lowers the cost, so this is only a guard
            for k in range(count):
                pull[k] = products[row, k]
            for i in range(size):
                overlaps, weight = gram[active[i]], code[i]
                for k in range(count):
                    pull[k] -= weight * overlaps[k]
            worst, largest = -1, penalty + TOLERANCE
            for k in range(count):
                if abs(pull[k]) > largest:
                    worst, largest = k, abs(pull[k])
            if worst < 0 or size == count:
                break
            active[size], signs[size], code[size] = worst, 1.0 if pull[worst] > 0 else -1.0, 0.0
            size += 1
            while True:
                for i in range(size):
                    goal[i] = products[row, active[i]] - penalty * signs[i]
                _solve(gram, active, size, factor, goal)
                step, dropped = 1.0, -1
                for i in range(size):
                    if goal[i] * signs[i] < 0 and code[i] / (code[i] - goal[i]) < step:
                        step, dropped = code[i] / (code[i] - goal[i]), i
                for i in range(size):
                    code[i] += step * (goal[i] - code[i])
                if dropped < 0:
                    break
                size -= 1
                active[dropped], signs[dropped] = active[size], signs[size]
                code[dropped] = code[size]
        for i in range(size):
            out[row, active[i]] = code[i]


@kernel
def _solve(
    gram: np.ndarray, active: np.ndarray, size: int, factor: np.ndarray, b: np.ndarray
) -> None:
    """Replace b by G⁻¹·b, where G is the active atoms' part of `gram`, by Cholesky's method."""
    for i in range(size):
        for j in range(i + 1):
            rest = gram[active[i], active[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = rest / factor[j, j] if j < i else np.sqrt(abs(rest) + RIDGE)
        for k in range(i):
            b[i] -= factor[i, k] * b[k]
        b[i] /= factor[i, i]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            b[i] -= factor[k, i] * b[k]
        b[i] /= factor[i, i]
