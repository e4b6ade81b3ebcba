"""One scan as evidence, and single models fitted to it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.geometry.axes import yaw_of_points
from dae.geometry.normals import sharp_normals
from dae.geometry.resample import subsample
from dae.geometry.tolerance import SENSOR_NOISE
from dae.support.parallel import stop_if_abandoned
from render.camera import placement
from render.mesh import Mesh
from render.raster import rasterise
from retrieval.fit import align
from retrieval.fit.compare import compare
from retrieval.fit.evidence import evidence_of, outlines, solid_points
from retrieval.fit.field import mesh_field, scattered
from retrieval.fit.reference import UprightPose

PIXELS = 3000  # about this many of the object's pixels are kept
GRAZING = 6.0  # at the mask's edge, depth that climbs this many pixel widths a pixel is smear
YAWS = 12  # at which the scan is outlined

Shape = Mapping[str, np.ndarray]


class Effort(NamedTuple):
    """How hard to search: from how many of the YAWS, and in which rounds (rows of `Round`)."""

    yaws: int
    rounds: np.ndarray


def shape_of(mesh: Mesh) -> dict[str, np.ndarray]:
    """What `rerank` needs of a unit mesh besides its triangles: about 58 kB."""
    return mesh_field(mesh.vertices, mesh.faces)


class Fitter:
    """A thinned window of a scan's frame, in which models are posed."""

    def __init__(self, scan: Scan) -> None:
        rows, columns = _window(scan)
        self.camera, self.to_camera = scan.camera.window(rows, columns), scan.frame.ground.to_camera
        depth, smeared = subsample(scan.depth, scan.mask, rows, columns, GRAZING / scan.camera.fx)
        seen = scan.mask[rows, columns] & (depth > 0)
        if 2 * np.count_nonzero(smeared) < np.count_nonzero(seen):  # or else it is all edge
            seen &= ~smeared
        pixels = np.argwhere(seen)
        self.pixels = np.ascontiguousarray(pixels[scattered(pixels)])
        projection = self.camera.matrix @ self.to_camera[:3]
        self.evidence = evidence_of(
            depth, projection, self.pixels, self._normals(depth), SENSOR_NOISE
        )
        solid = solid_points(self.evidence.points)
        self.outlines = outlines(solid, yaw_of_points(solid) + np.arange(YAWS) * 2 * np.pi / YAWS)

    def search(self, shape: Shape, size: float, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
        """A model's best coarse poses (K, 5), and their costs (K,)."""
        starts = self.outlines[:: YAWS // effort.yaws].copy()
        return align.search(self.evidence, starts, shape, size, effort.rounds)

    def compare(self, shape: Shape, mesh: Mesh, upright: UprightPose) -> tuple[float, UprightPose]:
        """Render a model, and return its fit error and a better pose to try."""
        stop_if_abandoned()
        [drawn] = rasterise(mesh, self.pose(upright)[None], self.camera)
        return compare(self.evidence, drawn, self._normals(drawn), shape, upright)

    def pose(self, upright: UprightPose) -> np.ndarray:
        """From the unit mesh to the camera, (4, 4)."""
        position = upright.x, upright.y, upright.z
        return self.to_camera @ placement(upright.yaw, upright.scale, position)

    def _normals(self, depth: np.ndarray) -> np.ndarray:
        """Those (N, 3) at the object's pixels, in the world."""
        return sharp_normals(depth, self.camera, self.pixels) @ self.to_camera[:3, :3]


def _window(scan: Scan) -> tuple[slice, slice]:
    """The rows and columns to keep: as far again as the object, to catch models that stick out."""
    top, bottom, left, right, _ = scan.bounds
    part = np.s_[top:bottom, left:right]
    seen = scan.mask[part] & (scan.depth[part] > 0)
    step, margin = math.ceil(math.sqrt(np.count_nonzero(seen) / PIXELS)), max(seen.shape)

    # Of all the ways to lay the thinned grid, take the fullest: it cannot miss a thin object.
    down, across = max(np.ndindex(step, step), key=lambda p: seen[p[0] :: step, p[1] :: step].sum())

    def span(anchor: int, end: int) -> slice:
        return slice(anchor - min(margin, anchor) // step * step, end - 1 + margin, step)

    return span(top + down, bottom), span(left + across, right)
