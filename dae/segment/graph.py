"""How well heat passes between the patches of a frame: easily within an object, hardly out of it.

A border's conductance is its length times exp(-barrier), and its barrier is a sum of the signs
that two objects meet there. The constants were set on NYU's training scans and on simulated ones.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from dae.geometry.patches import Patches
from retrieval.compiled.jit import inner, kernel

ON_FLOOR = 0.03  # metres: anything lower is floor...
LEVEL_ON_FLOOR = 0.1  # ...and so is a level patch up to here
ABOVE_FURNITURE = 1.6  # a plumb patch this high belongs to a wall...
RISING = 1.0  # ...and so does one this high that reaches the top of the frame
SUPPORT_HEIGHT = 0.62  # a level surface above this is no seat, so what rises from it stands on it

# The barrier's terms.
OFFSET = 2.1  # per log of one patch's distance from the other's plane
GAP = 0.9  # per log of the step in depth
HOLLOW = 2.1  # for a concave crease
SUPPORT = 14.0  # for one where something stands on a desk
FLOOR = 5.0
WALL = 2.0
DISTANT = 0.7  # per log of depth, since far patches are large
FREE = 2.4  # what noise alone gives

USUAL_DEPTH = 2.5  # metres
NEIGHBOURS = 6  # nearest patches in space, which are linked even where the image parts them
LINK = 0.007  # the conductance of such a link...
LINK_REACH = 0.12  # ...which fades over this many metres
SQUASH = np.array([1, 1, 0.5])  # what lies above or below counts as nearer than what lies beside
WALL_LOSS = 20  # walls lose heat this many times faster than other surfaces

Columns = tuple[np.ndarray, np.ndarray, np.ndarray]  # a sparse matrix: starts, rows and values


class Graph(NamedTuple):
    """The L links between P patches. The patches' own borders come first."""

    patches: Patches
    floor: np.ndarray  # (P,) bool
    wall: np.ndarray  # (P,) bool
    links: np.ndarray  # (L, 2)
    conductances: np.ndarray  # (L,)


def find_floor(patches: Patches) -> np.ndarray:
    """Which patches (P,) are floor."""
    heights, level = patches.centres[:, 2], patches.normals[:, 2] > 0.8
    return (heights < ON_FLOOR) | (level & (heights < LEVEL_ON_FLOOR))


def find_walls(patches: Patches, spared: Sequence[int]) -> np.ndarray:
    """Which patches (P,) are coplanar with high, plumb ones, but not with a `spared` one."""
    centres, normals = patches.centres, patches.normals
    at_top = patches.places[:, 1] < 0.06 * len(patches.labels)
    high = centres[:, 2] > np.where(at_top, RISING, ABOVE_FURNITURE)
    anchors = np.flatnonzero(high & (np.abs(normals[:, 2]) < 0.3))
    anchors = anchors[:: len(anchors) // 100 + 1]
    offsets = centres @ normals[anchors].T - (centres * normals)[anchors].sum(axis=1)
    coplanar = np.abs(offsets) < 0.04 + 0.01 * patches.depths[:, None]
    coplanar &= normals @ normals[anchors].T > 0.9
    return coplanar[:, ~coplanar[list(spared)].any(axis=0)].sum(axis=1) >= 2


def build_graph(patches: Patches, clicked: Sequence[int]) -> Graph:
    """Link the patches. A clicked surface is never taken for a wall, however tall it is."""
    floor, wall = find_floor(patches), find_walls(patches, clicked)
    along_borders = patches.lengths * np.exp(-_barriers(patches, floor, wall))

    loose = np.flatnonzero(~floor & ~wall)
    points = patches.centres[loose] * SQUASH
    distances, nearest = KDTree(points).query(points, range(2, NEIGHBOURS + 2))
    found = np.isfinite(distances)
    in_space = loose[np.column_stack([np.nonzero(found)[0], nearest[found]])]
    through_space = LINK * np.exp(-((distances[found] / LINK_REACH) ** 2))
    links = np.concatenate([patches.pairs, in_space])
    return Graph(patches, floor, wall, links, np.concatenate([along_borders, through_space]))


def spreader(graph: Graph, reach: float) -> Callable[[np.ndarray], np.ndarray]:
    """A function from sources (P,) or (S, P) to the steady heat that they give.

    It solves (M + reach²·L)·heat = M·sources, where L is the graph's Laplacian and M holds each
    patch's loss. So heat is a mean of the sources over the surface within about `reach` cells.
    """
    patches, (i, j), flows = graph.patches, graph.links.T, reach**2 * graph.conductances
    losses = patches.cells * USUAL_DEPTH / patches.depths * np.where(graph.wall, WALL_LOSS, 1)
    each = np.arange(len(losses))
    entries = np.concatenate([losses, flows, flows, -flows, -flows])
    places = np.concatenate([each, i, j, i, j]), np.concatenate([each, i, j, j, i])
    factors = splu(csc_array((entries, places)), permc_spec="MMD_AT_PLUS_A")
    lower, upper = ((side.indptr, side.indices, side.data) for side in (factors.L, factors.U))
    pivots, first_rows = factors.U.diagonal(), np.argsort(factors.perm_r)

    def spread(sources: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(np.atleast_2d(losses * sources).T[first_rows])
        _substitute(lower, upper, pivots, columns)
        return np.maximum(columns[factors.perm_c].T.reshape(sources.shape), 1e-30)

    return spread


@kernel(fastmath=True)
def _substitute(lower: Columns, upper: Columns, pivots: np.ndarray, x: np.ndarray) -> None:
    """Solve L·U·y = x in place, for all columns of x (P, S) at once. SuperLU takes one by one."""
    starts, rows, values = lower
    for j in range(len(x)):
        for k in range(starts[j], starts[j + 1]):
            if rows[k] > j:
                _take_away(x[rows[k]], values[k], x[j])
    starts, rows, values = upper
    for j in range(len(x) - 1, -1, -1):
        for s in range(x.shape[1]):
            x[j, s] /= pivots[j]
        for k in range(starts[j], starts[j + 1]):
            if rows[k] < j:
                _take_away(x[rows[k]], values[k], x[j])


@inner(fastmath=True)
def _take_away(row: np.ndarray, factor: float, other: np.ndarray) -> None:
    for s in range(len(row)):
        row[s] -= factor * other[s]


def _barriers(patches: Patches, floor: np.ndarray, wall: np.ndarray) -> np.ndarray:
    """How strongly each border (E,) looks like an object's edge."""
    heights = patches.centres[:, 2]
    lower, upper = np.take_along_axis(patches.pairs, heights[patches.pairs].argsort(), 1).T
    between = patches.centres[upper] - patches.centres[lower]
    rise, fall = ((patches.normals[side] * between).sum(axis=1) for side in (lower, upper))
    hollow = np.maximum(rise - fall, 0) / np.maximum(np.linalg.norm(between, axis=1), 1e-9)
    carries = np.maximum(patches.normals[lower, 2], 0) * (heights[lower] > SUPPORT_HEIGHT)
    barriers = (
        OFFSET * np.log1p(100 * np.maximum(np.abs(rise), np.abs(fall)))
        + GAP * np.log1p(patches.gaps)
        + (HOLLOW + SUPPORT * carries) * hollow
        + FLOOR * (floor[lower] != floor[upper])
        + WALL * (wall[lower] != wall[upper])
        + DISTANT * np.log(patches.depths[patches.pairs].min(axis=1) / USUAL_DEPTH)
    )
    return np.maximum(barriers - FREE, 0)
