"""How a mesh can lie, and which way it faces.

A *side* (3, 3) is the rotation that lays a mesh on it: its rows are the mesh's own directions that
become x, y and up.
"""

from itertools import product

import numpy as np

SIDES = 12  # kept of each mesh, besides its base
SAME_SIDE = np.cos(np.radians(20))
BALANCE = 0.01  # a side is stable if it tips by less than this share of the centre's height
SLAB = 0.12  # the share of a box's depth that counts as its face
FILLED = 0.06  # of the diagonal: a box's face is filled where the surface is this near
TOP, WALLS = 0.6, 0.4  # the shares of those faces that box furniture fills, at least

_STEPS = np.array([d for d in product(range(-2, 3), repeat=3) if np.gcd.reduce(d) == 1], np.float32)


def hull_of(vertices: np.ndarray) -> np.ndarray:
    """The outermost vertices (98, 3) in evenly spread directions, the axes among them."""
    columns = np.ascontiguousarray(vertices.T, np.float32)
    return columns.T[[(direction @ columns).argmax() for direction in _STEPS]]


def stable_sides(hull: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The sides (SIDES, 3, 3) on which a body can rest, the widest first, and then zeros.

    It rests on a facet of its convex hull if the point straight below its `centre` (3,) of mass
    lies in the hull.
    """
    from scipy.spatial import ConvexHull

    # A tiny tetrahedron about the centre gives even a flat mesh a hull.
    points = np.vstack([hull - centre, 1e-3 * np.vstack([np.eye(3), -np.ones(3)])])
    facets = ConvexHull(points, qhull_options="QJ")
    downs, heights = facets.equations[:, :3], -facets.equations[:, 3]
    cosines = downs @ downs.T
    stable = (cosines * heights[:, None] <= heights * (1 + BALANCE)).all(axis=1)
    a, b, c = points[facets.simplices].transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    widths = ((cosines > SAME_SIDE) @ areas + areas) * stable * (-downs[:, 2] < SAME_SIDE)
    chosen: list[int] = []
    while widths.any() and len(chosen) < SIDES:
        chosen.append(int(widths.argmax()))
        widths[cosines[chosen[-1]] > SAME_SIDE] = 0
    sides = np.zeros((SIDES, 3, 3))
    sides[: len(chosen)] = sides_under(-downs[chosen])
    return sides


def sides_under(ups: np.ndarray) -> np.ndarray:
    """The sides (S, 3, 3) with these unit up directions (S, 3). Each keeps an axis near its x."""
    y = np.cross(ups, np.eye(3)[np.abs(ups).argmin(axis=1)])
    y /= np.linalg.norm(y, axis=1, keepdims=True)
    return np.stack([np.cross(y, ups), y, ups], axis=1)


def every_side(count: int) -> np.ndarray:
    """Sides (count, 3, 3) whose up directions are spread over the sphere, on Fibonacci's spiral."""
    z = 1 - (2 * np.arange(count) + 1) / count
    level = np.sqrt(1 - z * z) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(count))
    return sides_under(np.column_stack([level.real, level.imag, z]))


def front_of(vertices: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The unit direction (3,) in which box furniture faces, and zeros for any other mesh.

    Drawers, doors and handles take vertices, so the front is the face that has the most of them
    compared with its opposite. `distances` (n, n, n) are those of a field around the mesh.
    """
    near = distances[1:-1, 1:-1, 1:-1] < FILLED
    walls = np.mean([near[0], near[-1], near[:, 0], near[:, -1]])
    if near[:, :, -1].mean() < TOP or walls < WALLS:
        return np.zeros(3)
    level = np.ascontiguousarray(vertices[:, :2].T)
    edge = (1 - 2 * SLAB) * level.max(axis=1, keepdims=True)
    ahead, behind = (level >= edge).sum(axis=1), (level <= -edge).sum(axis=1)
    lead = (ahead - behind) / np.sqrt(ahead + behind)  # in standard deviations of a fair count
    axis = np.abs(lead).argmax()
    return np.eye(3)[axis] * np.sign(lead[axis]) * (abs(lead[axis]) > 1)
