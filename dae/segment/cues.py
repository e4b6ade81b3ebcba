"""What tells whether a patch belongs to the object that a prompt means: a small network's input.

A prompt has a *seed* patch, and a first guess from the heat that spreads from it. Each patch within
the heat's reach gets a row of cues: how it lies to the seed, how it lies to the guess, what it is
like, and what the guess is like. Every cue runs from about -1 to 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.special import expit

from dae.segment.cuts import BOX_CUTS, CLICK_CUTS, Box, box_score, share_inside
from dae.segment.graph import Graph, spreader

REACHES = 5, 16, 50  # cells over which heat spreads
FAINTEST = -6.0  # the log of the far-reaching heat below which a patch is out of the question
COLUMN = 0.12  # metres across, of the columns in which the highest and lowest patch are found
MOST_COLUMNS = 100  # on each side of the camera
TALL = 2.2  # metres, at which the cues of height end
CUES = 55
WIDTH = 2 * CUES  # of a row: the positive part of each cue, and then the negative part


class Cues(NamedTuple):
    """N pairs of a prompt and a patch, with their `rows` (N, WIDTH) in uint8."""

    prompts: np.ndarray
    patches: np.ndarray
    rows: np.ndarray


class Terrain:
    """A frame's graph, with all that the cues of its prompts share."""

    def __init__(self, graph: Graph) -> None:
        self.graph, patches = graph, graph.patches
        self.spreads = [spreader(graph, reach) for reach in REACHES]
        barriers = np.log(patches.lengths / graph.conductances[: len(patches.pairs)])
        shape, sides = (len(patches.cells),) * 2, tuple(patches.pairs.T)
        self.crossings = csr_array((0.02 + barriers**2 / 20, sides), shape)
        self.traits = self._traits()

    def of_clicks(self, seeds: Sequence[int] | np.ndarray, share: float = 1.0) -> Cues:
        """The cues of a click on each of these patches, or an even `share` of them."""
        seeds = np.asarray(seeds)
        heats = self._heats(seeds)
        levels = heats[1] - CLICK_CUTS[0][0]
        return self._cues(seeds, heats, levels, np.zeros_like(levels), heats[2] > FAINTEST, share)

    def of_box(self, box: Box, clicked: Sequence[int] = (), share: float = 1.0) -> Cues:
        """The cues of a box, whose seed is a clicked patch or else its most central one."""
        score, inside = box_score(self.graph, box, clicked), share_inside(self.graph.patches, box)
        seeds = np.array(clicked[:1] or [int(score.argmax())])
        enclosed, levels = self.spreads[0](inside), score - BOX_CUTS[0][0]
        boxed = ((inside + enclosed) / 2)[None]
        return self._cues(seeds, self._heats(seeds), levels[None], boxed, inside[None] > 0, share)

    def _heats(self, seeds: np.ndarray) -> list[np.ndarray]:
        """At each reach, the log heat (S, P) from each seed, over its own heat-weighted mean."""
        cells = self.graph.patches.cells
        heats = [spread(seeds[:, None] == np.arange(len(cells))) for spread in self.spreads]
        return [np.log(h * ((h @ cells) / (h * h @ cells))[:, None]) for h in heats]

    def _traits(self) -> np.ndarray:
        """Each patch's cues (P, 18): its own, its column's, and the means around it."""
        graph, patches = self.graph, self.graph.patches
        z, upward = patches.centres[:, 2].clip(0, TALL), patches.normals[:, 2]
        places = (patches.centres[:, :2] // COLUMN).clip(-MOST_COLUMNS, MOST_COLUMNS).astype(int)
        columns = tuple((places - places.min(axis=0)).T)
        tops = np.zeros(np.ptp(places, axis=0) + 1)
        bottoms = tops + TALL
        np.maximum.at(tops, columns, z)
        np.minimum.at(bottoms, columns, np.where(graph.floor, TALL, z))
        heights = [
            z,
            *(a[columns] for a in (tops, maximum_filter(tops, 3), minimum_filter(bottoms, 3))),
        ]
        to_wall = KDTree(patches.centres[graph.wall, :2]).query(patches.centres[:, :2])[0]
        traits = [2 * height / TALL - 1 for height in heights]
        traits += [2 * upward - 1, graph.wall, 2 * _soft(to_wall.clip(0, 9), 0.4) - 1]
        traits += [np.log(patches.depths / 2.5), np.log(patches.cells / 16) / 2]
        traits += [np.abs(2 * patches.places[:, 1] / len(patches.labels) - 1)]
        for spread in self.spreads[:2]:
            mean, square, level, wall = spread(np.stack([z, z * z, np.abs(upward), graph.wall]))
            deviation = np.sqrt((square - mean * mean).clip(0))
            traits += [_soft(mean - z, 0.1), 2 * _soft(deviation, 0.12) - 1, 2 * level - 1, wall]
        return np.stack(traits, axis=1).astype(np.float32)

    def _cues(
        self,
        seeds: np.ndarray,
        heats: list[np.ndarray],
        levels: np.ndarray,
        boxed: np.ndarray,
        reached: np.ndarray,
        share: float,
    ) -> Cues:
        """`levels` (S, P) are above 0 in the first guess, and `boxed` is 0 without a box."""
        patches = self.graph.patches
        centres, normals = patches.centres.astype(np.float32), patches.normals.astype(np.float32)
        s, p = (places[:: round(1 / share)] for places in np.nonzero(reached & ~self.graph.floor))

        # The guess as a whole: its middle, the yaw of its sides, and its spread along them.
        guess = expit(1.5 * levels) + 1e-6
        weights = guess * guess * patches.cells
        weights /= weights.sum(axis=1, keepdims=True)
        level = centres[:, 0] + 1j * centres[:, 1]
        sides = (normals[:, 0] + 1j * normals[:, 1]) ** 4  # see `yaw_of_normals`
        middle, height = weights @ level, weights @ centres[:, 2]
        turn = np.exp(-0.25j * np.angle(weights @ sides))
        offsets = (level - middle[:, None]) * turn[:, None]
        apart = np.abs([offsets.real, offsets.imag, centres[:, 2] - height[:, None]])
        spans = np.sqrt((weights * apart * apart).sum(axis=2)) + 0.03
        wider = (spans[1] > spans[0]).astype(int)
        long, short, tall = spans[:2].max(axis=0), spans[:2].min(axis=0), spans[2]
        area = guess @ (patches.cells * patches.depths**2) / patches.cells.sum()
        whole = np.column_stack(
            [
                np.log(area / 0.15) / 4,
                *(np.log(span / 0.2) / 2 for span in (long, short, tall)),
                weights @ self.traits[:, :8],
                self.traits[seeds][:, [0, 2, 4]],
            ]
        )

        step, rise = centres[p] - centres[seeds[s]], centres[p, 2] - height[s]
        along, across = apart[wider[s], s, p], apart[1 - wider[s], s, p]
        behind = (level[p] - middle[s]) * np.exp(-1j * np.angle(middle))[s]
        path = dijkstra(self.crossings, False, seeds, limit=50)[s, p].clip(0, 50)
        pair = [
            *((heat[s, p] + 2) / 4 for heat in heats),
            levels[s, p] / 4,
            boxed[s, p],
            *(2 * spread(guess)[s, p] - 1 for spread in self.spreads[:2]),
            2 * _soft(path, 2) - 1,
            _soft(step[:, 2], 0.3),
            2 * _soft(np.hypot(step[:, 0], step[:, 1]), 0.7) - 1,
            _soft(np.einsum("nk,nk->n", step, normals[seeds[s]]), 0.1),
            _soft(np.einsum("nk,nk->n", step, normals[p]), 0.1),
            (normals[seeds] @ normals.T)[s, p],
            (weights @ normals @ normals.T)[s, p],
            (sides[p] * (turn**4)[s]).real,
            *(2 * _soft(x, 0.6) - 1 for x in (along, across)),
            *(2 * _soft(x, 2) - 1 for x in (along / long[s], across / short[s])),
            _soft(rise / tall[s], 2),
            _soft(behind.real, 0.5),
            2 * _soft(np.abs(behind.imag), 0.5) - 1,
        ]
        parts = _signed(np.array(pair, np.float32).T), _signed(self.traits)[p], _signed(whole)[s]
        return Cues(s, p, np.hstack(parts))


def _soft(x: np.ndarray, half: float) -> np.ndarray:
    """Any number into (-1, 1), with ±`half` halfway to the ends."""
    return x / (np.abs(x) + half)


def _signed(cues: np.ndarray) -> np.ndarray:
    """Cues (N, K) as bytes (N, 2K). Split by sign, most inputs are small, which eases learning."""
    return np.hstack([(255 * side).clip(0, 255).astype(np.uint8) for side in (cues, -cues)])
