"""What teaches the default method to find objects: labelled frames, cut as no user had prompted.

First a small network learns which patches belong with a prompt. Then the autoencoder is shown the
cuts that this one makes, each as a whole object of its class or as no whole object.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from dae.data.builtin import builtin_scans
from dae.data.dataset import TrainingData
from dae.data.labelled import FrameTruth, ScanSet
from dae.methods.default.encoding import grids, image_of, own_crop
from dae.methods.trainer import Task, Trainer, make_schedule
from dae.nn import AdaDelta, Backend, Layer, Stack, Tick
from dae.nn.layers import scaled_gaussian
from dae.segment.cues import WIDTH, Cues, Terrain
from dae.segment.cuts import box_around
from dae.segment.finder import (
    APART,
    BELONGS,
    NO_OBJECT,
    every_cut,
    overlaps,
    scans_of,
    seeds_of,
)
from dae.segment.graph import build_graph
from dae.support.parallel import thread_map
from dae.support.progress import track

STEPS_A_FRAME, MOST_FRAMES = 5, 1000  # a longer run learns from more frames
SIMULATED = 0.25  # built-in frames for each of those, since only they label every kind of thing
MOST_SIMULATED = 150  # they take time to make
CLICKS, STRAY_CLICKS = 6, 12  # on each object, and on none
SHARE_OF_CLICK, SHARE_OF_BOX = 0.15, 0.5  # of their rows of cues are kept
HIDDEN, BATCH, SOLVER = (96, 32), 512, AdaDelta(0.95, 1e-6, 1e-4)

WHOLE = 0.2, 0.7  # between these IoUs with an object, a cut's wholeness rises from 0 to 1
MOST_GOOD, MOST_BAD = 32, 40  # cuts of a frame, with some wholeness and with none
UNKNOWN = -1  # the class of an object whose label is not among the run's

T = TypeVar("T")


class Examples(NamedTuple):
    """Images (K, I) of cuts, the class (K,) of each one's object, and how wholly (K,) it is cut."""

    images: np.ndarray
    labels: np.ndarray
    wholeness: np.ndarray


class Lessons:
    """The frames that a run of so many steps learns from. They are read when needed."""

    def __init__(self, data: TrainingData, steps: int, seed: int) -> None:
        self.classes, self.steps, self.seed = data.classes, steps, seed
        count = min(max(steps // STEPS_A_FRAME, 4), MOST_FRAMES)
        if len(data.scans) and data.scans.read_whole:  # they are built in themselves
            self.frames = _spread(data.scans, min(count, MOST_SIMULATED))
            return
        self.frames = _spread(data.scans, count)
        more = min(max(round(SIMULATED * count), count - len(self.frames)), MOST_SIMULATED)
        self.frames += _spread(builtin_scans(more, 0, seed=seed + 1), more)

    def tie_network(self, ops: Backend) -> Stack:
        """A network trained to give the logits of the meanings of rows of cues."""
        rows, meanings = map(np.concatenate, zip(*self._map(_tie_rows, "cutting"), strict=True))
        rng = np.random.default_rng([self.seed, 5])
        layers = (scaled_gaussian(i, o, rng) for i, o in pairwise([WIDTH, *HIDDEN, 3]))
        network = Stack(ops, (ops.load_layer(Layer.fresh(w)) for w in layers), "relu")
        pool = ops.load_images(rows)

        def step(tick: Tick) -> list[object]:
            values = network.forward(ops.gather(pool, tick.rows))
            loss, delta, _ = ops.softmax_loss(values[-1], tick.labels, 1.0, 0.0)
            network.learn(values, delta, SOLVER, tick.rate)
            return [loss]

        batches = rng.integers(len(rows), size=(2 * self.steps, BATCH))
        rates = np.linspace(1, 0, len(batches), endpoint=False)
        schedule = make_schedule(batches, meanings, rates, rng)
        real = np.ones(batches.shape, bool)
        task = Task({"ties": network}, step, ["loss"], schedule, real, title="learning to cut")
        Trainer(self.seed).train(task)  # it is quick and seeded, so a resumed run just repeats it
        return network

    def examples(self, ties: Callable[[np.ndarray], np.ndarray]) -> list[Examples]:
        """Each frame's cuts by the trained network."""
        return list(self._map(partial(_examples, ties=ties), "judging cuts"))

    def _map(self, function: Callable[..., T], title: str) -> Iterator[T]:
        def work(number: int) -> T:
            truth = self.frames[number]()
            known: dict[str | None, int] = {label: i for i, label in enumerate([*self.classes, ""])}
            labels = np.array([known.get(label, UNKNOWN) for label in truth.labels], np.int64)
            return function(truth, labels, np.random.default_rng([self.seed, 6, number]))

        return track(thread_map(work, range(len(self.frames))), title, len(self.frames))


def _spread(scans: ScanSet, count: int) -> list[Callable[[], FrameTruth]]:
    frames = scans.frames()
    return [frames[i] for i in np.linspace(0, len(frames) - 1, min(count, len(frames)), dtype=int)]


def _shares(truth: FrameTruth) -> np.ndarray:
    """The share (N, P) of each patch that each object has."""
    counts = [truth.frame.patches.pixel_counts(mask) for mask in truth.masks]
    return (np.array(counts) / np.maximum(truth.frame.patches.pixel_counts(), 1)).astype(np.float32)


def _tie_rows(
    truth: FrameTruth, _: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of cues from clicks and boxes on objects and elsewhere, with their meanings."""
    graph = build_graph(truth.frame.patches, [])
    terrain, shares = Terrain(graph), _shares(truth)
    weights = (shares > 0.6) * ~graph.floor * graph.patches.cells
    objects = np.flatnonzero(weights.any(axis=1))
    strays = [seed for seed in seeds_of(graph) if shares[:, seed].sum() < 0.4]
    strays = rng.permutation(strays)[:STRAY_CLICKS].tolist()
    clicks = [rng.choice(len(w), CLICKS, p=w / w.sum()) for w in weights[objects]]
    owners = np.append(objects.repeat(CLICKS), [-1] * len(strays)).astype(int)

    def taught(cues: Cues, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = owners[cues.prompts]
        meanings = np.where(rng.random(len(own)) < shares[own, cues.patches], BELONGS, APART)
        return cues.rows, np.where(own < 0, NO_OBJECT, meanings)

    found = [(np.zeros((0, WIDTH), np.uint8), np.zeros(0, int))]
    if len(owners):
        seeds = np.concatenate([*clicks, strays]).astype(int)
        found.append(taught(terrain.of_clicks(seeds, SHARE_OF_CLICK), owners))
    for i in objects.tolist():
        found.append(
            taught(terrain.of_box(box_around(truth.masks[i]), (), SHARE_OF_BOX), np.array([i]))
        )
    rows, meanings = zip(*found, strict=True)
    return np.concatenate(rows), np.concatenate(meanings)


def _examples(
    truth: FrameTruth,
    labels: np.ndarray,
    rng: np.random.Generator,
    ties: Callable[[np.ndarray], np.ndarray],
) -> Examples:
    frame = truth.frame
    cuts = every_cut(frame, ties)[1].patches
    ious = overlaps(cuts, _shares(truth), frame.patches.pixel_counts())
    nearest, wholeness = labels[ious.argmax(axis=1)], np.interp(ious.max(axis=1), WHOLE, (0, 1))
    good = rng.permutation(np.flatnonzero((wholeness > 0) & (nearest != UNKNOWN)))[:MOST_GOOD]
    kept = np.append(good, rng.permutation(np.flatnonzero(wholeness == 0))[:MOST_BAD])
    images = [image_of(own_crop(scan)) for scan in scans_of(frame, cuts[kept])]
    stacked = np.array(images, np.uint8).reshape(len(kept), grids.size)
    return Examples(stacked, nearest[kept].clip(0), wholeness[kept])
