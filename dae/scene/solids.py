"""How posed models stand to one another, in a room whose z is up. Lengths are in metres."""

from functools import cached_property

import numpy as np

from render.camera import Camera, transform
from render.mesh import Mesh
from render.raster import rasterise

CELLS = 32  # across a model, seen from above
FAR = 100.0  # times its size: from there, a camera's rays are as good as parallel
SKIN = 0.02  # how deep a point must lie to be inside


class Solid:
    """A posed mesh as columns, each solid from its lowest surface to its highest.

    Meshes are seldom closed, and this needs no inside. It leaves the room under a table free.
    """

    def __init__(self, mesh: Mesh, samples: np.ndarray, pose: np.ndarray) -> None:
        self.mesh, self.pose, self.samples = mesh, pose, transform(pose, samples)
        vertices = transform(pose, mesh.vertices)
        self.low, self.high = vertices.min(axis=0), vertices.max(axis=0)

    def span(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The heights (N,) of its lowest and highest surface at points (N, 3), or NaN."""
        cells = np.floor((points - self.low)[:, :2] / self._cell).astype(int)
        within = ((cells >= 0) & (cells < CELLS)).all(axis=1)
        x, y = cells.clip(0, CELLS - 1).T
        bottoms, tops = np.where(within, self._columns[:, y, x], np.nan)
        return bottoms, tops

    def holds(self, points: np.ndarray, slack: float = -SKIN) -> float:
        """The share of points (N, 3) inside it, or within `slack` above or below."""
        bottoms, tops = self.span(points)
        return float(np.mean((bottoms - slack < points[:, 2]) & (points[:, 2] < tops + slack)))

    def overlap(self, other: "Solid") -> float:
        """The larger share of either one's surface that lies inside the other."""
        if (self.low > other.high).any() or (other.low > self.high).any():
            return 0.0
        return max(self.holds(other.samples), other.holds(self.samples))

    @property
    def _cell(self) -> np.ndarray:
        return (self.high - self.low)[:2].clip(1e-6) / CELLS

    @cached_property
    def _columns(self) -> np.ndarray:
        """Depth images from far below and far above, as heights (2, CELLS, CELLS)."""
        middle, far = (self.low + self.high) / 2, FAR * float(np.linalg.norm(self.high - self.low))
        (fx, fy), centre = (far / self._cell).tolist(), (CELLS - 1) / 2
        camera = Camera(CELLS, CELLS, fx, fy, centre, centre)
        views, signs = np.tile(np.eye(4), (2, 1, 1)), np.array([1, -1])
        views[:, :2, 3], views[:, 2, 2], views[:, 2, 3] = (
            -middle[:2],
            signs,
            far - signs * middle[2],
        )
        depths = rasterise(self.mesh, views @ self.pose, camera).astype(float)
        return np.where(depths > 0, middle[2] + signs[:, None, None] * (depths - far), np.nan)
