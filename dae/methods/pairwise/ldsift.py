"""LD-SIFT (after Darom and Keller): SIFT of local depth maps at a surface's interest points.

CAD meshes have huge, uneven and unconnected triangles, so all steps work on an even resampling of
the surface. Lengths are in units of the surface's root-mean-square radius, which neither a rotation
nor a change of units affects.
"""

import numpy as np

from dae.methods.pairwise.sift import PATCH, WIDTH, dense_sift
from render.mesh import Mesh
from retrieval.compiled.jit import kernel

SAMPLES = 40_000
SPACING = 0.08  # between the nodes that carry the scale space
SCALES = 0.08 * np.sqrt(2) ** np.arange(6)  # the σ of each smoothing
NEIGHBOURS = 1.5 * SPACING  # the reach of a node's ring of neighbours
WEAKEST = 0.05  # response, in units of σ; a flat surface has none
SUPPORT = 4.0  # a depth map's radius, in units of σ
SHARPNESS = 4.0  # how strongly the nearest layer of surface hides those under it
GOLDEN = (5**0.5 - 1) / 2
ROWS = 32  # of the matrix of weights between nodes, held at a time


def ld_sift(mesh: Mesh) -> np.ndarray:
    """Descriptors (2P, WIDTH) of P interest points.

    A principal axis has no sign, so each depth map is described both ways round.
    """
    points = resample(mesh)
    nodes, areas = _merge(points)
    centres, scales = interest_points(nodes, areas)
    radii = SUPPORT * scales
    maps = _depth_maps(points, centres, _frames(nodes, areas, centres, radii), radii)
    return dense_sift(np.concatenate([maps, maps[:, ::-1, ::-1]])).reshape(-1, WIDTH)


def resample(mesh: Mesh) -> np.ndarray:
    """Points (SAMPLES, 3) around the origin, at a root-mean-square distance of 1.

    They form a golden-ratio lattice in each triangle. Random points would clump, and the clumps
    would be found as interest points.
    """
    a, b, c = mesh.vertices[mesh.faces].astype(np.float64).transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    ends, index = np.cumsum(areas), np.arange(SAMPLES)
    places = (index + 0.5) / SAMPLES * ends[-1]
    face = np.searchsorted(ends, places)
    out = np.sqrt((ends[face] - places) / areas[face])[:, None]
    across = (index * GOLDEN % 1)[:, None]
    points = a[face] + out * ((b - a)[face] + across * (c - b)[face])
    points -= points.mean(axis=0)
    return (points / np.sqrt(np.sum(points**2) / SAMPLES)).astype(np.float32)


def interest_points(nodes: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places (P, 3) and scales (P,) at which the difference of Gaussians peaks.

    Smoothing moves a node to the Gaussian-weighted mean of the surface around it. The response is
    how far it moves between one scale and the next, divided by the scale. A sharp corner
    responds equally at all scales, so peaks are sought within each scale and not across them.
    """
    from scipy.spatial import KDTree

    weighted = np.column_stack([nodes * areas[:, None], areas])
    squares = np.sum(nodes**2, axis=1)
    falloff = np.float32(-0.5 / SCALES[-1] ** 2)
    sums = np.empty((len(SCALES), len(nodes), 4), np.float32)
    for start in range(0, len(nodes), ROWS):
        part = slice(start, start + ROWS)
        weights = np.exp(falloff * (squares[part, None] + squares - 2 * nodes[part] @ nodes.T))
        for level in reversed(range(len(SCALES))):
            sums[level, part] = weights @ weighted
            weights *= weights  # the Gaussian of σ / √2
            weights += 1e-15  # or they would become denormal, and slow
    smoothed = sums[..., :3] / sums[..., 3:]
    response = np.linalg.norm(np.diff(smoothed, axis=0), axis=2) / SCALES[:-1, None]

    first, second = KDTree(nodes).query_pairs(NEIGHBOURS, output_type="ndarray").T
    peak = response >= min(WEAKEST, response.max())
    for values, peaks in zip(response, peak, strict=True):
        peaks[np.where(values[first] < values[second], first, second)] = False
    levels, chosen = np.nonzero(peak)
    return nodes[chosen], SCALES[levels].astype(np.float32)


def _merge(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean (M, 3) and the number (M,) of the points in each cube of side SPACING."""
    cubes = ((points - points.min(axis=0)) / SPACING).astype(np.int64)
    numbers = np.ravel_multi_index(tuple(cubes.T), cubes.max(axis=0) + 1)
    _, node, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(node, axis) / counts for axis in points.T])
    return means.astype(np.float32), counts.astype(np.float32)


def _frames(
    nodes: np.ndarray, areas: np.ndarray, centres: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Rows x, y, z (P, 3, 3) from the principal axes of the surface around each centre.

    x is the dominant direction, and z the tangent plane's normal. Winding cannot be trusted, so z
    points away from the bulk of that surface.
    """
    from scipy.spatial.distance import cdist

    weights = areas * np.maximum(1 - cdist(centres, nodes) / radii[:, None], 0)
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ nodes
    moments = weights @ (nodes[:, :, None] * nodes[:, None]).reshape(-1, 9)
    axes = np.linalg.eigh(moments.reshape(-1, 3, 3) - means[:, :, None] * means[:, None])[1]
    x, z = axes[..., 2], axes[..., 0]
    z = np.where(np.sum(z * (centres - means), axis=1, keepdims=True) < 0, -z, z)
    return np.stack([x, np.cross(z, x), z], axis=1).astype(np.float32)


@kernel(allocates=True, fastmath=True)
def _depth_maps(
    points: np.ndarray, centres: np.ndarray, frames: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """The height (P, PATCH, PATCH) of the surface over each tangent plane, within a ball.

    Heights run from 0 at the ball's bottom, which is also the background, to 1 at its top. Each
    point is spread over four pixels, and a soft maximum stands in for a z-buffer.
    """
    maps = np.empty((len(centres), PATCH, PATCH), np.float32)
    sums = np.empty((PATCH + 1, PATCH + 1, 2))
    for p in range(len(centres)):
        sums.fill(0)
        f, radius = frames[p], radii[p]
        for i in range(len(points)):
            a, b = points[i, 0] - centres[p, 0], points[i, 1] - centres[p, 1]
            c = points[i, 2] - centres[p, 2]
            if a * a + b * b + c * c >= radius * radius:
                continue
            u = ((f[0, 0] * a + f[0, 1] * b + f[0, 2] * c) / radius + 1) * (PATCH - 1) / 2
            v = ((f[1, 0] * a + f[1, 1] * b + f[1, 2] * c) / radius + 1) * (PATCH - 1) / 2
            z = (f[2, 0] * a + f[2, 1] * b + f[2, 2] * c) / radius
            weight, row, column = np.exp(np.float32(SHARPNESS) * z), int(v), int(u)
            for down in range(2):
                for right in range(2):
                    share = weight * (1 - abs(row + down - v)) * (1 - abs(column + right - u))
                    sums[row + down, column + right, 0] += share * (z + 1) / 2
                    sums[row + down, column + right, 1] += share
        for row in range(PATCH):
            for column in range(PATCH):
                maps[p, row, column] = sums[row, column, 0] / (sums[row, column, 1] + 1e-3)
    return maps
