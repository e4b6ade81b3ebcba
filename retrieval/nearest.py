"""Distances from queries to a gallery, and the nearest items.

N queries, M items in B blocks of LANES, K keys an item, D coordinates. An item's *position* is its
place in the tie order. A *rank word* is an int64 with the score in its upper half and the position
in its lower half, so plain integer order ranks by distance and breaks ties.
"""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from retrieval.compiled.jit import inner, kernel
from retrieval.compiled.lanes import keep_order, load, mask_of, multiply_add, splat, store, where
from retrieval.compiled.threads import cores, spread
from retrieval.gallery import LANES, Gallery, Sketch, as_gallery

BATCH = 64  # queries that use a block while it is in the first-level cache
THREAD_WORK = 1 << 22  # coordinates to compare before another thread pays
SKETCH_BYTES = 1 << 22  # a larger gallery leaves a core's own caches, and a lone query waits
SKETCH_MARGIN = 1.01  # covers float32 rounding
NO_SKETCH = Sketch(np.empty((0, 0, 0, LANES), np.int8), np.empty(0), 1.0)
LAST = np.iinfo(np.int64).max  # a rank word after all others


def search(
    queries: ArrayLike, gallery: ArrayLike | Gallery, k: int, *, metric: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distances (N, k) and indices (N, k) of each query's nearest items, nearest first.

    `queries` is (N, D), and `gallery` is (M, D), (M, K, D) or a `Gallery`. A `k` above M gives all
    M items. `metric` is "euclidean" (the default), "cosine" (1 - cos), "correlation" (1 - Pearson's
    r) or "dot" (1 - q·g). Ties fall in `tie_order`.
    """
    if not isinstance(k, Integral) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    items = as_gallery(gallery, metric)
    rows, blocks, k = items.prepare(queries), items.blocks, min(k, len(items))
    dot = items.metric == "dot"
    # Making the sketch pays only for a gallery that its owner will search again.
    lone = len(rows) == 1 and items is gallery and blocks.nbytes > SKETCH_BYTES and not dot
    sketch = items.sketch if lone else NO_SKETCH
    # Threads share out the queries or, where these are few, the gallery.
    batches = max(1, -(-len(rows) // BATCH))
    shards = max(1, min(cores() // batches, len(rows) * blocks.size // THREAD_WORK))
    words = np.full((shards, len(rows), k), LAST)

    def run(job: int) -> None:
        batch, shard = divmod(job, shards)
        part = slice(batch * BATCH, (batch + 1) * BATCH)
        first, last = (len(blocks) * s // shards for s in (shard, shard + 1))
        _keep_nearest(blocks, *sketch, first, last, len(items), rows[part], dot, words[shard, part])

    spread(run, range(batches * shards))
    best = words.transpose(1, 0, 2).reshape(len(rows), shards * k)
    best.sort()
    scores, indices = _read_words(best, k, items.order)
    return items.to_distances(scores), indices


def distances(
    queries: ArrayLike, gallery: ArrayLike | Gallery, metric: str | None = None
) -> np.ndarray:
    """The whole float32 matrix (N, M), for arguments as in `search`."""
    items = as_gallery(gallery, metric)
    rows = items.prepare(queries)
    matrix = np.empty((len(rows), len(items)), np.float32)

    def run(start: int) -> None:
        part = slice(start, start + BATCH)
        matrix[part, items.order] = items.to_distances(score(items, rows[part])[:, : len(items)])

    spread(run, range(0, len(rows), BATCH))
    return matrix


def score(gallery: Gallery, rows: np.ndarray) -> np.ndarray:
    """The scores (N, B * LANES) of prepared queries, by position. Those from M on are padding."""
    scores = np.empty((len(rows), len(gallery.blocks) * LANES), np.float32)
    _score_blocks(gallery.blocks, 0, len(gallery.blocks), rows, gallery.metric == "dot", scores)
    return scores


@inner
def rank_word(bits: int, position: int) -> int:
    """The rank word of a float32 score, given as its int32 bits."""
    ordinal = bits if bits >= 0 else -(bits & 0x7FFFFFFF)  # floats are sign and magnitude
    return (ordinal << 32) | position


@inner
def _score_bits(word: int) -> int:
    """The inverse of `rank_word`, for the score."""
    ordinal = word >> 32
    return ordinal if ordinal >= 0 else -ordinal | 0x80000000


@kernel(allocates=True)
def _read_words(words: np.ndarray, k: int, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores (N, k) and the items' indices (N, k) in the first columns of rank words (N, ?)."""
    bits, indices = np.empty((len(words), k), np.int32), np.empty((len(words), k), np.int64)
    for q in range(len(words)):
        for j in range(k):
            bits[q, j], indices[q, j] = _score_bits(words[q, j]), order[words[q, j] & 0xFFFFFFFF]
    return bits.view(np.float32), indices


@inner
def _minimum(a: Any, b: Any) -> Any:
    return where(a < b, a, b)


@inner
def _add_square(total: Any, items: Any, coordinate: float) -> Any:
    difference = items - coordinate
    return multiply_add(difference, difference, total)


@kernel
def _score_blocks(
    blocks: np.ndarray, first: int, last: int, rows: np.ndarray, dot: bool, out: np.ndarray
) -> None:
    """Write the scores of `rows` (N, D) against blocks[first:last] to the left of `out` (N, ?)."""
    _, keys, width, _ = blocks.shape
    stride = out.shape[1]
    fours = len(rows) // 4 * 4
    for block in range(first, last):
        column = (block - first) * LANES
        # Four queries share each load, and their independent sums keep the multipliers busy.
        for q in range(0, fours, 4):
            best0 = best1 = best2 = best3 = splat(np.inf, LANES)
            for key in range(keys):
                start = (block * keys + key) * width * LANES
                sum0 = sum1 = sum2 = sum3 = splat(0, LANES)
                if dot:
                    for d in range(width):
                        items = load(blocks, start + d * LANES, LANES)
                        sum0 = multiply_add(items, rows[q, d], sum0)
                        sum1 = multiply_add(items, rows[q + 1, d], sum1)
                        sum2 = multiply_add(items, rows[q + 2, d], sum2)
                        sum3 = multiply_add(items, rows[q + 3, d], sum3)
                else:
                    for d in range(width):
                        items = load(blocks, start + d * LANES, LANES)
                        sum0 = _add_square(sum0, items, rows[q, d])
                        sum1 = _add_square(sum1, items, rows[q + 1, d])
                        sum2 = _add_square(sum2, items, rows[q + 2, d])
                        sum3 = _add_square(sum3, items, rows[q + 3, d])
                        keep_order()  # overlapped turns would need more registers than AVX2 has
                best0, best1 = _minimum(sum0, best0), _minimum(sum1, best1)
                best2, best3 = _minimum(sum2, best2), _minimum(sum3, best3)
            store(out, q * stride + column, best0)
            store(out, (q + 1) * stride + column, best1)
            store(out, (q + 2) * stride + column, best2)
            store(out, (q + 3) * stride + column, best3)
        for q in range(fours, len(rows)):
            best0 = splat(np.inf, LANES)
            for key in range(keys):
                start = (block * keys + key) * width * LANES
                sum0 = splat(0, LANES)
                for d in range(width):
                    items = load(blocks, start + d * LANES, LANES)
                    if dot:
                        sum0 = multiply_add(items, rows[q, d], sum0)
                    else:
                        sum0 = _add_square(sum0, items, rows[q, d])
                best0 = _minimum(sum0, best0)
            store(out, q * stride + column, best0)


@inner
def _skip_far(cells: np.ndarray, block: int, last: int, query: np.ndarray, radius: float) -> int:
    """The first block from `block` on that may have an item within `radius`, or else `last`.

    `query` (D,) and `radius` are in cells. Rounding moved no item by more than √D / 2, so by the
    triangle inequality no item is missed. Nor is one missed by leaving out an odd last coordinate.
    """
    _, keys, width, _ = cells.shape
    reach = ((radius + np.sqrt(width) / 2) * SKETCH_MARGIN) ** 2
    if np.float32(reach) == np.inf:
        return block
    for key in range(block * keys, last * keys):
        even = odd = splat(0, LANES)  # two sums, so that neither waits for its last addition
        for d in range(1, width, 2):
            at = (key * width + d) * LANES
            even = _add_square(even, load(cells, at - LANES, LANES), query[d - 1])
            odd = _add_square(odd, load(cells, at, LANES), query[d])
        if mask_of(even < reach - odd):
            return key // keys
    return last


@kernel(allocates=True)
def _keep_nearest(
    blocks: np.ndarray,
    cells: np.ndarray,
    centre: np.ndarray,
    step: float,
    first: int,
    last: int,
    count: int,
    rows: np.ndarray,
    dot: bool,
    heaps: np.ndarray,
) -> None:
    """Keep each query's k smallest rank words in its row of `heaps` (N, k), largest at the root.

    `cells`, `centre` and `step` are the sketch for a lone query, or NO_SKETCH.
    """
    k = heaps.shape[1]
    scores = np.empty((len(rows), LANES), np.float32)
    bits = scores.view(np.int32)
    bounds = np.empty(len(rows), np.float32)  # the score of each root: most blocks fail at it
    bound_bits = bounds.view(np.int32)
    for q in range(len(rows)):
        bounds[q] = np.inf
    in_cells = np.empty(len(centre), np.float32)
    for d in range(len(centre)):
        in_cells[d] = (rows[0, d] - centre[d]) / step
    block = first
    while block < last:
        if len(cells):
            block = _skip_far(cells, block, last, in_cells, np.sqrt(bounds[0]) / step)
            if block == last:
                break
        _score_blocks(blocks, block, block + 1, rows, dot, scores)
        for q in range(len(rows)):
            if not mask_of(load(scores, q * LANES, LANES) < bounds[q]):
                continue
            for lane in range(LANES):
                position = block * LANES + lane
                if scores[q, lane] >= bounds[q] or position >= count:
                    continue
                word, parent, child = rank_word(bits[q, lane], position), 0, 1
                while child < k:
                    if child + 1 < k and heaps[q, child + 1] > heaps[q, child]:
                        child += 1
                    if heaps[q, child] < word:
                        break
                    heaps[q, parent] = heaps[q, child]
                    parent, child = child, 2 * child + 1
                heaps[q, parent] = word
                if heaps[q, 0] != LAST:
                    bound_bits[q] = _score_bits(heaps[q, 0])
        block += 1
