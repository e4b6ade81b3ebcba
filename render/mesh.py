"""Triangle meshes as plain arrays."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

FACES_AT_A_TIME = 100_000  # where a temporary for all would be large


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices (V, 3) and int32 triangles (F, 3), with z up. Winding carries no meaning."""

    vertices: np.ndarray
    faces: np.ndarray

    @cached_property
    def extents(self) -> np.ndarray:
        """The sides (3,) of the bounding box."""
        return np.ptp(self.vertices, axis=0)

    @cached_property
    def digest(self) -> str:
        """A hash of the geometry, for caches."""
        return hashlib.sha256(self.vertices.tobytes() + self.faces.tobytes()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Model:
    """One catalogue entry.

    `mesh` is a unit mesh (see `normalise`), and `from_file` (4, 4) takes the file's own
    coordinates to it. `name` is the path inside the collection, with forward slashes, and `label`
    is the class folder, or "" where there is none. `size` is its true diagonal in metres, if known.
    """

    name: str
    label: str
    mesh: Mesh
    from_file: np.ndarray
    size: float | None = None

    @property
    def diagonal(self) -> float:
        """The diagonal of its bounding box, in the file's own units."""
        return float(1 / np.linalg.norm(self.from_file[:3, 0]))


def normalise(vertices: np.ndarray, faces: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """Make a unit mesh, and return it with the (4, 4) matrix that was applied.

    A unit mesh has float32 vertices, stands on z = 0, is centred in x and y, and has a bounding
    box whose diagonal is 1. Scaling it by a *size* gives an object with that diagonal in metres.
    Only vertices that faces use count, and repeated or zero-area faces are dropped.
    """
    corners = np.asarray(vertices, np.float64)[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    corners = corners[normals.any(axis=1)].reshape(-1, 3)
    if not len(corners):
        raise ValueError("it has no face with an area")
    if not np.isfinite(corners).all():
        raise ValueError("it has a vertex that is not a finite number")
    low, high = corners.min(axis=0), corners.max(axis=0)
    scale = 1 / np.linalg.norm(high - low)
    origin = np.array([*(low + high)[:2] / 2, low[2]])
    matrix = np.diag([scale, scale, scale, 1.0])
    matrix[:3, 3] = -scale * origin
    unit, index = unique_rows(((corners - origin) * scale).astype(np.float32))
    triangles, _ = unique_rows(np.sort(index.reshape(-1, 3), axis=1))
    return Mesh(unit, triangles.astype(np.int32)), matrix


def sample_surface(
    mesh: Mesh, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points (count, 3) spread evenly by area, and their unit normals, whose sign is arbitrary."""
    parts = np.array_split(mesh.faces, -(-len(mesh.faces) // FACES_AT_A_TIME))
    areas = [np.linalg.norm(_corners(mesh, faces)[1], axis=1) for faces in parts]
    total = np.cumsum(np.concatenate(areas))
    face = np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])
    (a, b, c), normals = _corners(mesh, mesh.faces[face])
    root, v = np.sqrt(rng.random((count, 1))), rng.random((count, 1))
    points = (1 - root) * a + root * ((1 - v) * b + v * c)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return points.astype(np.float32), normals.astype(np.float32)


def _corners(mesh: Mesh, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners (3, F, 3) of some faces, and normals (F, 3) as long as twice their areas."""
    a, b, c = corners = mesh.vertices[faces].astype(np.float64).transpose(1, 0, 2)
    return corners, np.cross(b - a, c - a)


def unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(rows, axis=0, return_inverse=True)`, several times faster."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    first = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(first) - 1
    return ordered[first], inverse
