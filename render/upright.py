"""Whether meshes have y or z up, from their shapes and from what their neighbours suggest.

Few formats say which axis is up, and those that do are often wrong.
"""

import numpy as np

from render.mesh import Model, sample_surface

Y, Z = 1, 2
SAMPLES, CELLS = 2000, 8  # points on a surface, and cells along a side of the floor under it
CONTACT, LOW = 0.02, 0.05  # shares of the height
ON_PLANE, FLAT = 0.005, 0.03  # of the diagonal
# The log odds that a unit of each trait adds: a rounded logistic regression on built-in furniture
# and a shop's catalogue.
WEIGHTS = {"base": 4.0, "legs": 3.5, "asymmetry": 1.0, "grounded": 2.0}
HUNG = 0.95  # the probability that a thing with no depth hangs on a wall...
SHALLOW = 0.4  # ...which falls to 0 at this ratio of depth to height
SHARES = np.array([0, 0.05, 0.2, 0.5, 0.8, 0.95, 1])  # of a group, that defy their claim


def evidence_for_y(model: Model) -> float:
    """The log likelihood ratio of y, against z, being up in a model's file."""
    rotation = model.from_file[:3, :3] * model.diagonal  # rows times it are back in the file's axes
    vertices, origin = model.mesh.vertices @ rotation, model.from_file[:3, 3] @ rotation
    along = np.ptp(vertices, axis=0)[[Y, Z]]
    if along.min() < FLAT:  # a rug and a picture look alike
        return 0.0
    surface = sample_surface(model.mesh, SAMPLES, np.random.default_rng(0))[0] @ rotation
    y, z = (_traits(vertices, surface, origin, axis) for axis in (Y, Z))
    ratio = np.exp(sum(weight * (y[name] - z[name]) for name, weight in WEIGHTS.items()))
    # What hangs on a wall seems to stand on its back, and shallow things are likelier to.
    hung_y, hung_z = HUNG * np.maximum(1 - along[::-1] / along / SHALLOW, 0)
    return float(np.log(((1 - hung_y) * ratio + hung_y) / (1 - hung_z + hung_z * ratio)))


def _traits(
    vertices: np.ndarray, surface: np.ndarray, origin: np.ndarray, up: int
) -> dict[str, float]:
    """Upright things have a wide base, often of legs, and look different upside down."""
    from scipy.spatial import ConvexHull, KDTree, QhullError

    low, extents = vertices.min(axis=0), np.maximum(np.ptp(vertices, axis=0), 1e-3)
    corners, points = (vertices - low) / extents, (surface - low) / extents
    try:
        base = ConvexHull(np.delete(corners[corners[:, up] < CONTACT], up, axis=1)).volume
    except QhullError:  # it would balance on a point or an edge
        base = 0.0
    cells = (CELLS * np.delete(points[points[:, up] < LOW], up, axis=1)).clip(0, CELLS - 1)
    covered = len(np.unique(cells.astype(int), axis=0)) / CELLS**2
    mirrored = surface[::5].copy()
    mirrored[:, up] = 2 * low[up] + extents[up] - mirrored[:, up]
    return {
        "base": np.sqrt(base),
        "legs": base * (1 - covered),
        "asymmetry": np.log(KDTree(surface).query(mirrored)[0].mean() + 1e-3),
        "grounded": float(abs(origin[up] - low[up]) < ON_PLANE),
    }


def defy_claim(evidence: np.ndarray, doubt: float) -> np.ndarray:
    """Which files (N,) of one group have the other axis up than they claim.

    `evidence` (N,) holds each file's log likelihood ratio for that, and `doubt` is the prior
    probability that any does. Files of a group mostly lie alike, so the share s that defies is
    inferred too: P(s | all) ∝ P(s) Π (1 - s + s·ratio). Then the clear files decide the others.
    """
    mixed = len(SHARES) - 2
    prior = np.log([1 - doubt, *[doubt / 3 / mixed] * mixed, 2 * doubt / 3])
    with np.errstate(divide="ignore"):
        defying, keeping = np.log(SHARES)[:, None] + evidence, np.log(1 - SHARES)[:, None]
    either = np.logaddexp(defying, keeping)
    posterior = prior + either.sum(axis=1)
    return np.exp(posterior - np.logaddexp.reduce(posterior)) @ np.exp(defying - either) > 0.5
