"""From a prompt to sets of patches: heat the object, and cut where little heat crosses.

Geometry alone cannot say where a cluttered object ends, so each prompt gives K cuts of P patches.
The first is the likeliest, and the others are tighter or looser.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dae.geometry.patches import Patches
from dae.segment.graph import SQUASH, Graph, spreader

LEVELS = np.arange(-8, 0, 0.25)  # of log heat, at which a cut is tried
SEALED = 0.02  # an outline that conducts less than this a cell is as good as closed

CLICK_REACH = 16  # cells
# Each cut's usual level, and how far a good outline may move it.
CLICK_CUTS = (-2.4, 1.7), (-1.0, 0.7), (-1.7, 0.0), (-3.0, 0.0), (-4.0, 0.7)
CORE_CELLS = 40  # heat is measured against the hottest patches of this size, not against a speck

BOX_REACH = 12
BOX_CUTS = (-3.25, 0.5), (-2.0, 0.5), (-4.5, 0.5)
UNCLAIMED = np.exp(-2.0)  # in a box with no click, a patch this near an excluded one is left out
CENTRED = 1.7  # how fast the box's heating falls from its middle
WALL_SHARE = 0.1  # of the heating, for a wall
NEAR_FLOOR = 0.15  # metres, below which a patch in a box is doubted

# A free-standing piece: how its patches hang together, and the most that it measures, in metres.
TOUCHING, ADJOINING = 0.15, 0.3  # between centres: in space, and across a border
WIDEST, TALLEST, FOOT = 3.3, 1.5, 0.25
ON_DESK = 0.7  # a cut that is wholly above this stands on something else
MOST_GROWTH = 3


class Box(NamedTuple):
    """Pixels from one corner to the other, both included."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def window(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        return slice(self.top, self.bottom + 1), slice(self.left, self.right + 1)

    @property
    def half_sides(self) -> np.ndarray:
        """Half its width, and half its height."""
        return np.array([self.right - self.left + 1, self.bottom - self.top + 1]) / 2


def box_around(mask: np.ndarray) -> Box:
    """The smallest box that holds a mask (H, W)."""
    rows, columns = np.nonzero(mask)
    return Box(int(columns.min()), int(rows.min()), int(columns.max()), int(rows.max()))


def cut_at_clicks(graph: Graph, clicked: Sequence[int]) -> np.ndarray:
    """Which patches (K, P) belong with a clicked one."""
    spread, cells = spreader(graph, CLICK_REACH), graph.patches.cells
    each = np.arange(len(cells))
    chosen = np.isin(each, clicked)[None]
    for patch in clicked:
        heat = spread(each == patch)
        core = -_quantile(-heat, cells, min(CORE_CELLS / cells.sum(), 1))
        cuts = _best_cuts(graph, np.log(heat / core), CLICK_CUTS) | (each == patch)
        chosen = chosen | np.vstack([_completed(graph, cuts[0], patch), cuts])
    return chosen


def cut_in_box(graph: Graph, box: Box, clicked: Sequence[int]) -> np.ndarray:
    """Which patches (K, P) belong to the object that fills a box."""
    return _best_cuts(graph, box_score(graph, box, clicked), BOX_CUTS)


def unshunned(graph: Graph, clicked: Sequence[int], shunned: Sequence[int]) -> np.ndarray:
    """Which patches (P,) are better connected to a clicked patch than to any shunned one."""
    spread, each = spreader(graph, CLICK_REACH), np.arange(len(graph.floor))
    claim = _nearness(spread, each, clicked) if clicked else UNCLAIMED
    return (claim > _nearness(spread, each, shunned)) | np.isin(each, clicked)


def box_score(graph: Graph, box: Box, clicked: Sequence[int]) -> np.ndarray:
    """The log heat (P,) of the object that fills a box: about 0 at its core, and -inf outside."""
    patches, spread = graph.patches, spreader(graph, BOX_REACH)
    in_box, inside = patches.pixel_counts(box.window), share_inside(patches, box)

    # The object ends at the box, while what is behind or before it carries on outside. So the
    # share of a patch's surroundings that lies inside tells which it belongs to.
    enclosed = spread(inside)

    # Heat the enclosed patches, most of all in the middle of the box and near any click.
    claim = _nearness(spread, np.arange(len(inside)), clicked) if clicked else 1
    sources = inside * enclosed**3 * _centred(patches, box) * claim
    sources *= np.where(graph.floor, 1e-6, np.where(graph.wall, WALL_SHARE, 1))
    heat = spread(sources / max(sources.max(), 1e-30))

    odds_of_enclosure = enclosed / (1.02 - enclosed)
    near_floor = np.clip(1 - patches.centres[:, 2] / NEAR_FLOOR, 0, 1)
    score = np.log(heat * odds_of_enclosure / _set_back(patches, box, sources)) - 2 * near_floor
    best = -_quantile(-score, in_box * ~graph.floor, 0.1)
    return np.where(in_box > 0, score - best, -np.inf)


def share_inside(patches: Patches, box: Box) -> np.ndarray:
    """The share (P,) of each patch that lies in a box."""
    return patches.pixel_counts(box.window) / np.maximum(patches.pixel_counts(), 1)


def _centred(patches: Patches, box: Box) -> np.ndarray:
    """A Gaussian (P,) around the middle of a box."""
    middle = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    off_centre = (((patches.places - middle) / box.half_sides) ** 2).sum(axis=1)
    return np.exp(-CENTRED * np.minimum(off_centre, 9))


def _set_back(patches: Patches, box: Box, sources: np.ndarray) -> np.ndarray:
    """1, plus how far (P,) each patch lies behind the heated ones, in half widths of the box.

    An object is about as deep as it is wide, so what lies much further back is something else.
    """
    ranges = np.hypot(*patches.centres[:, :2].T)
    middle = _quantile(ranges, sources * patches.cells, 0.5)
    radius = box.half_sides[0] / patches.focal * middle
    return 1 + np.maximum(ranges - middle, 0) / (radius + 0.1)


def _nearness(
    spread: Callable[[np.ndarray], np.ndarray], each: np.ndarray, seeds: Sequence[int]
) -> np.ndarray:
    """The heat (P,) from the best-connected seed: 1 at a seed, and 0 where there are none."""
    nearness = np.zeros(len(each))
    for patch in seeds:
        heat = spread(each == patch)
        nearness = np.maximum(nearness, np.minimum(heat / heat[patch], 1))
    return nearness


def _best_cuts(graph: Graph, score: np.ndarray, wanted: Sequence[Sequence[float]]) -> np.ndarray:
    """For each (usual, freedom), the patches above a level near `usual` that leaks little heat."""
    usual, freedom = np.transpose(wanted)[..., None]
    above = (score > LEVELS[:, None]) & ~graph.floor
    severed = above[:, graph.links[:, 0]] != above[:, graph.links[:, 1]]
    lengths = graph.patches.lengths
    leaks = severed @ graph.conductances / np.maximum(severed[:, : len(lengths)] @ lengths, 1)
    return above[np.argmin(freedom * np.log(leaks + SEALED) + np.abs(LEVELS - usual), axis=1)]


def _completed(graph: Graph, cut: np.ndarray, patch: int) -> np.ndarray:
    """A cut, with the rest of the piece if that stands free: a table's legs, a tub's inside."""
    centres, cells, (i, j) = graph.patches.centres, graph.patches.cells, graph.links.T
    reach = np.where(np.arange(len(i)) < len(graph.patches.pairs), ADJOINING, TOUCHING)
    loose = ~graph.floor & ~graph.wall
    held = loose[i] & loose[j]
    held &= np.linalg.norm((centres[i] - centres[j]) * SQUASH, axis=1) < reach
    joins = coo_array((held[held], (i[held], j[held])), (len(cells), len(cells)))
    pieces = connected_components(joins, directed=False)[1]
    piece = pieces == pieces[patch]
    low, high = centres[piece].min(axis=0), centres[piece].max(axis=0)
    stands_free = low[2] < FOOT and high[2] < TALLEST and np.hypot(*(high - low)[:2]) < WIDEST
    is_most = (
        centres[cut, 2].min() < ON_DESK and cells[piece].sum() < MOST_GROWTH * cells[cut].sum()
    )
    return cut | piece if stands_free and is_most else cut


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The value at or below which that share of the weight lies."""
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(totals, share * totals[-1])]])
