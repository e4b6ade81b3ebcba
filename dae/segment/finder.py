"""Cuts by a trained method: from prompts, and all that a frame may hold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from dae.data.scan import Frame, Scan
from dae.segment.cues import Cues, Terrain
from dae.segment.graph import Graph, build_graph

# What a row of cues may mean: its patch belongs to the prompt's object, or lies apart from it, or
# the prompt is on no object at all.
BELONGS, APART, NO_OBJECT = range(3)
THRESHOLDS = 0.45, 0.25, 0.7  # of the chance of belonging: the likeliest cut, a looser, a tighter

SEEDS_ACROSS = 18  # a frame is seeded on a square grid of about this many, squared
WALL_SEEDS = 8  # one in so many seeds on walls is kept, for tall furniture and for bare walls
SMALLEST = 0.0045  # the share of the frame that a cut covers, at least
ALIKE = 0.8  # the IoU above which two cuts count as one
JUDGED_PIXELS = 320 * 240  # a larger frame is thinned before its cuts are encoded


class Finder(NamedTuple):
    """What a method offers to find objects with.

    `ties` takes rows of cues to the probabilities (N, 3) of their meanings. `chances` gives each
    scan's (N, C + 1) of being a whole object of each of the `classes`, or of another kind.
    """

    classes: tuple[str, ...]
    ties: Callable[[np.ndarray], np.ndarray]
    chances: Callable[[Sequence[Scan]], np.ndarray]


class Judge(Protocol):
    """What this package needs of a `Method`."""

    @property
    def finder(self) -> Finder | None: ...

    def describe_scan(self, scan: Scan) -> np.ndarray: ...

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]: ...


class Cuts(NamedTuple):
    """K sets of a frame's patches (K, P), and the chance (K,) that their prompts hit an object."""

    patches: np.ndarray
    on_object: np.ndarray


def learnt_cuts(
    graph: Graph, cues: Cues, count: int, ties: Callable[[np.ndarray], np.ndarray]
) -> Cuts:
    """The cuts of `count` prompts at the first of the THRESHOLDS, then at the next, and so on."""
    belonging, on_object = np.zeros((2, count, len(graph.patches.cells)), np.float32)
    if len(cues.rows):
        chances = ties(cues.rows)
        either = chances[:, BELONGS] + chances[:, APART] + 1e-9
        belonging[cues.prompts, cues.patches] = chances[:, BELONGS] / either
        on_object[cues.prompts, cues.patches] = either
    cuts = belonging > np.array(THRESHOLDS)[:, None, None]
    cells = graph.patches.cells
    means = (cuts * on_object) @ cells / np.maximum(cuts @ cells, 1)
    return Cuts(cuts.reshape(-1, len(cells)), means.ravel())


def every_cut(frame: Frame, ties: Callable[[np.ndarray], np.ndarray]) -> tuple[Graph, Cuts]:
    """The different cuts that clicks all over a frame give, with its graph."""
    graph = build_graph(frame.patches, [])
    if not len(seeds := seeds_of(graph)):
        return graph, Cuts(np.zeros((0, len(graph.floor)), bool), np.zeros(0))
    cuts = learnt_cuts(graph, Terrain(graph).of_clicks(seeds), len(seeds), ties)
    pixels = frame.patches.pixel_counts()
    large = np.flatnonzero(cuts.patches @ pixels >= SMALLEST * frame.depth.size)
    alike = overlaps(cuts.patches[large], cuts.patches[large], pixels) > ALIKE
    kept, covered = [], np.zeros(len(large), bool)
    for i in np.argsort(-alike.sum(axis=1), kind="stable"):  # those that most clicks agree on
        if not covered[i]:
            kept.append(i)
            covered |= alike[i]
    on_object = alike[kept] @ cuts.on_object[large] / alike[kept].sum(axis=1)
    return graph, Cuts(cuts.patches[large[kept]], on_object)


def seeds_of(graph: Graph) -> np.ndarray:
    """The patches under a grid of clicks, off the floor and mostly off the walls."""
    labels = graph.patches.labels
    step = max(round(labels.size**0.5 / SEEDS_ACROSS), 1)
    seeds = np.unique(labels[step // 2 :: step, step // 2 :: step])
    seeds = seeds[seeds >= 0]
    seeds = seeds[~graph.floor[seeds]]
    return np.append(seeds[~graph.wall[seeds]], seeds[graph.wall[seeds]][::WALL_SEEDS])


def scans_of(frame: Frame, cuts: np.ndarray) -> list[Scan]:
    """Cuts (K, P) as scans of the frame, thinned to about JUDGED_PIXELS. None may be tiny."""
    step = max(int((frame.depth.size / JUDGED_PIXELS) ** 0.5), 1)
    grid = np.s_[::step, ::step]
    labels = frame.patches.labels[grid]
    small = Frame(frame.depth[grid], frame.camera.window(*grid), *frame.ground)
    return [small.scan(mask_of(cut, labels)) for cut in cuts]


def mask_of(cut: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A cut (P,) as a mask, given each pixel's patch or -1."""
    return np.append(cut, False).take(labels)


def overlaps(some: np.ndarray, others: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The IoU (K, L) of cuts (K, P) and (L, P). Either may hold shares of patches."""
    pixels = pixels.astype(np.float32)
    shared = (some * pixels) @ others.T.astype(np.float32)
    return shared / np.maximum((some @ pixels)[:, None] + others @ pixels - shared, 1)
