"""How long trials will take: a rough count of their work, at the speed of this machine."""

from collections.abc import Sequence
from time import monotonic

import numpy as np

from dae.data.dataset import TrainingData
from dae.methods.autoencoder import AutoencoderMethod
from dae.methods.base import Method
from dae.methods.default.method import Default
from dae.methods.proposed.classwise import Classwise
from dae.methods.trainer import make_schedule
from dae.nn import Arch, Autoencoder, Backend, Design
from retrieval.compiled.threads import cores

PROBE = Design(Arch.parse("1000-500-30/500"), activation="relu", initial="scaled")
PROBE_BATCH, PROBE_STEPS, PROBES = 100, 5, 5
BACKGROUND = 0.6  # of an image, which a CPU skips
UPDATE = 40  # a step's update of a weight costs as much as this many more images in the batch

# Seconds of one core, for all but the networks' steps.
RENDERING = 0.03  # a mesh's views, once for each encoding and size
FEATURES = 0.3, 0.03  # the hand-made ones of a mesh, and of a scan, once for each class set
DEFAULT_POOL = 0.3, 0.05  # the default method's inputs from a mesh, and from a scan
SCORING = 1e-5  # a query against a model's views


class Forecast:
    """`seconds` is asked about each job in turn. It takes the caches to be empty.

    It times a network on images of `pixels`, since a smaller one would leave a GPU idle.
    """

    def __init__(self, ops: Backend, pixels: int) -> None:
        self._pace, self._made = _pace(ops, pixels), set[object]()

    def seconds(self, method: Method | None, data: TrainingData, queries: int, more: int) -> float:
        """For training a method, and scoring it on the data's models and `more` unseen ones."""
        counts = len(data.models) + more, len(data.scans) + queries
        work, steps = SCORING * queries * counts[0], 0.0
        if isinstance(method, AutoencoderMethod):
            s, classes = method.settings, len(data.classes)
            networks = classes if isinstance(method, Classwise) else 1
            steps = (
                networks
                * s.steps
                * (s.batch + UPDATE)
                * method.design.weights(method.inputs, classes)
            )
            if isinstance(method, Default):
                work += np.dot(DEFAULT_POOL, counts)
            else:
                kind = method.inputs, vars(s)["encoding"]
                work += RENDERING * self._new([(kind, m.name) for m in data.models])
        elif method:
            work += self._new([data.classes]) * np.dot(FEATURES, counts)
        return work / cores() + steps * self._pace

    def _new(self, keys: Sequence[object]) -> int:
        count = len(set(keys) - self._made)
        self._made.update(keys)
        return count


def duration(seconds: float) -> str:
    """As exact as a forecast deserves."""
    if seconds < 90:
        return "about a minute" if seconds > 30 else "under a minute"
    minutes = float(f"{seconds / 60:.2g}")
    return f"about {minutes:.0f} minutes" if minutes < 120 else f"about {minutes / 60:,.0f} hours"


def _pace(ops: Backend, inputs: int) -> float:
    """The seconds that one image costs for each weight."""
    rng, network = np.random.default_rng(0), Autoencoder(ops, PROBE, inputs, 2)
    pixels = rng.integers(256, size=(PROBE_BATCH, inputs), dtype=np.uint8)
    pixels[:, : int(BACKGROUND * inputs)] = 0
    images, rows = ops.load_images(pixels), np.tile(np.arange(PROBE_BATCH), (PROBE_STEPS, 1))
    schedule, times = make_schedule(rows, rows[0] % 2, 0.01, rng), []
    for _ in range(PROBES):  # the first compiles, and any may be disturbed
        started = monotonic()
        ops.train(lambda tick: network.step(images, tick), schedule)
        times.append(monotonic() - started)
    work = PROBE_STEPS * (PROBE_BATCH + UPDATE) * PROBE.weights(inputs, 2)
    return min(times) / work
