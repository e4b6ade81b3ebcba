"""Vectors checked and laid out for searching.

Every metric is ranked by one of two float32 *scores*: the sum of squared differences, or the
negated dot product. Differences are taken coordinate by coordinate. The usual shortcut,
|q|² - 2 q·g + |g|², would lose all precision far from the origin.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from retrieval.compiled.lanes import AVX512, aligned_zeros
from retrieval.compiled.threads import spread

METRICS = ("euclidean", "cosine", "correlation", "dot")
TIE_SEED = 0
CHUNK = 1 << 17  # numbers converted at a time, which stay in the processor's cache
LARGEST = 1e15  # of a coordinate: sums of squares then stay finite in float32
TINY = 1e-9  # a gallery with nothing larger is scaled up, or its squares would vanish

# Items in a block. The sums of four queries then fill eight registers: two multipliers stay busy.
LANES = 32 if AVX512 else 16


def tie_order(count: int) -> np.ndarray:
    """A fixed shuffle of `count` items. Of items at equal distance, the earlier one here wins."""
    return np.random.default_rng(TIE_SEED).permutation(count)


class Sketch(NamedTuple):
    """A gallery's blocks rounded to int8 `cells`: (coordinate - centre) / step."""

    cells: np.ndarray
    centre: np.ndarray
    step: float


class Gallery:
    """Items (M, D), or (M, K, D) with each at the distance of the nearest of its K keys.

    Prepare one to search the same items many times. It keeps its own copy, which never changes.

    `blocks` (B, K, D, LANES) holds the items in tie order, LANES at a time, and `order` (M,) gives
    the index of the item at each position.
    """

    def __init__(self, items: ArrayLike, metric: str = "euclidean") -> None:
        if metric not in METRICS:
            raise ValueError(f"unknown metric {metric!r}; choose from {', '.join(METRICS)}")
        items = real_array(items, "gallery")
        if items.ndim not in (2, 3) or not items.size:
            raise ValueError(f"the gallery must be (M, D) or (M, K, D), not empty: {items.shape}")
        items = items.reshape(len(items), -1, items.shape[-1])
        self.metric, self.order = metric, tie_order(len(items))
        _, keys, self.width = items.shape
        largest = _magnitude(items, "gallery")
        tiny = 0 < largest < TINY
        self._unit = largest if tiny and metric == "euclidean" else 1.0
        # Wider numbers are centred before they are rounded to float32, which would otherwise
        # swallow small differences between large ones.
        self._exact = items.dtype == np.float32 and not tiny
        sample = items[self.order[:LANES], 0]
        self._origin = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)

        padded = np.resize(self.order, (-(-len(items) // LANES), LANES))
        width = self._convert(items[0]).shape[-1]
        self.blocks = aligned_zeros((len(padded), keys, width, LANES))
        step = max(1, CHUNK // self.blocks[0].size)

        def fill(start: int) -> None:
            chunk = self._convert(items.take(padded[start : start + step], axis=0))
            self.blocks[start : start + step] = chunk.transpose(0, 2, 3, 1)

        spread(fill, range(0, len(padded), step))

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def sketch(self) -> Sketch:
        """A coarse copy in a quarter of the bytes, which is enough to rule out most items."""
        low = self.blocks.min(axis=0).min(axis=(0, 2)).astype(np.float64)
        high = self.blocks.max(axis=0).max(axis=(0, 2)).astype(np.float64)
        centre, step = (low + high) / 2, float((high - low).max()) / 254 or 1.0
        cells = np.empty(self.blocks.shape, np.int8)
        count = max(1, CHUNK // cells[0].size)
        for start in range(0, len(cells), count):
            part = slice(start, start + count)
            cells[part] = np.rint((self.blocks[part] - centre[:, None]) / step)
        return Sketch(cells, centre, step)

    def prepare(self, queries: ArrayLike) -> np.ndarray:
        """Check `queries` (N, D), and put them in the form that the kernels take."""
        queries = real_array(queries, "queries")
        if queries.ndim != 2 or queries.shape[1] != self.width:
            raise ValueError(
                f"the queries must be (N, {self.width}) to match the gallery, not {queries.shape}"
            )
        _magnitude(queries, "queries", LARGEST * self._unit)
        converted = np.array(self._convert(queries), np.float32, order="C")
        return -converted if self.metric == "dot" else converted

    def to_distances(self, scores: np.ndarray) -> np.ndarray:
        """The distances that the kernels' scores stand for."""
        if self.metric == "euclidean":
            return np.sqrt(scores) * np.float32(self._unit)
        return 1 + scores if self.metric == "dot" else scores / 2

    def _convert(self, vectors: np.ndarray) -> np.ndarray:
        if self.metric == "euclidean":
            return vectors if self._exact else (vectors - self._origin) / self._unit
        if self.metric == "dot":
            return vectors
        vectors = vectors.astype(np.float64)
        if self.metric == "correlation":
            vectors -= vectors[..., :1].copy()  # so that a constant vector becomes exactly zero
            vectors -= vectors.mean(axis=-1, keepdims=True)
        # For unit vectors |q - g|² / 2 = 1 - cos. Zero vectors get an axis of their own, which
        # puts them at distance 1 from all others.
        length = np.linalg.norm(vectors, axis=-1, keepdims=True)
        return np.concatenate([vectors / np.where(length, length, 1), length == 0], axis=-1)


def as_gallery(gallery: ArrayLike | Gallery, metric: str | None) -> Gallery:
    """`gallery`, prepared if it is not yet. The metric defaults to its own, or to Euclidean."""
    if not isinstance(gallery, Gallery):
        return Gallery(gallery, metric or "euclidean")
    if metric not in (None, gallery.metric):
        raise ValueError(f"the gallery was prepared for {gallery.metric!r}, not {metric!r}")
    return gallery


def real_array(values: ArrayLike, name: str) -> np.ndarray:
    """`values` as an array of real numbers."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the {name} must hold real numbers, not {array.dtype}")
    return array


def _magnitude(array: np.ndarray, name: str, limit: float = LARGEST) -> float:
    """Refuse numbers that cannot be ranked, and return the largest size among them."""
    largest = max(float(array.max(initial=0)), -float(array.min(initial=0)))
    if not largest <= limit:
        row = np.argwhere(~(np.abs(array, dtype=np.float64) <= limit))[0, 0]
        cause = (
            f"a number beyond ±{limit:g}" if np.isfinite(array[row]).all() else "NaN or infinity"
        )
        raise ValueError(f"row {row} of the {name} holds {cause}")
    return largest
