"""A harder test for built-in data, whose classes almost any network tells apart.

New pieces of furniture are scanned in simulation, and only the very piece counts as relevant.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

import retrieval
from dae.data.builtin import builtin_models
from dae.data.scan import Scan
from dae.methods.base import Method
from dae.simulated import SEED, scan_of
from dae.support.parallel import thread_map
from dae.support.progress import track
from render.mesh import Model

PIECES = 2  # for each model of the run
SCANS = 2  # of each piece


def rank_shapes(method: Method, labels: Sequence[str]) -> retrieval.Evaluation:
    """`labels` are the classes of a run's models. The SCANS queries of a piece are in a row."""
    counts = Counter(labels)
    pieces = [m for m in builtin_models(PIECES * max(counts.values()), SEED) if m.label in counts]

    def describe(piece: Model) -> tuple[np.ndarray, list[np.ndarray]]:
        rng = np.random.default_rng([SEED, *piece.name.encode()])
        scans = (scan_of(piece, rng) for _ in range(SCANS))
        queries = [method.describe_scan(Scan(s.depth, s.mask, s.camera)) for s in scans]
        return method.describe_model(piece.mesh).keys, queries

    found = track(thread_map(describe, pieces), "scanning new shapes", len(pieces))
    keys, queries = zip(*found, strict=True)
    numbers = np.arange(len(pieces))
    return retrieval.evaluate(
        np.concatenate(queries),
        numbers.repeat(SCANS),
        np.stack(keys),
        numbers,
        metric=method.metric,
    )
