"""One scan as evidence, and models fitted to it."""

import math

import numpy as np

from dae.data.formats.depth import FARTHEST_METRES
from dae.data.scan import Scan
from dae.geometry.axes import yaw_of_points
from dae.geometry.noise import roughness
from dae.geometry.normals import sharp_normals
from dae.geometry.resample import subsample
from dae.geometry.solid import in_doubt
from dae.geometry.tolerance import SENSOR_NOISE
from render.mesh import Mesh
from render.raster import rasterise
from retrieval.fit.compare import Comparison, compare
from retrieval.fit.evidence import NO_SUPPORT, Setting, evidence_of
from retrieval.fit.field import mesh_field, scattered
from retrieval.fit.shapes import Models, with_sides
from retrieval.fit.sides import sides_under
from retrieval.fit.starts import outlines

PIXELS = 3000  # about this many of the object's pixels are kept
GRAZING = 6.0  # at the mask's edge, depth that climbs this many pixel widths a pixel is smear
YAWS = 12  # at which the scan is outlined
CAP, NOISY_CAP = 0.08, 15.0  # the largest residual that counts: of the size, or times the noise
FINEST = 0.003  # of the object's size: no mesh or calibration is truer than this
OF_PIXEL = 0.25  # of its width: the noise that comes of not knowing where in it a reading lies


def shape_of(mesh: Mesh) -> dict[str, np.ndarray]:
    """What `rerank` needs of a unit mesh besides its triangles: about 60 kB."""
    return with_sides(mesh_field(mesh.vertices, mesh.faces), mesh.vertices)


class Fitter:
    """A thinned window of a scan's frame, in which models are posed.

    Its world has the camera at the origin, and z along the up direction of the object's support.
    """

    def __init__(self, scan: Scan) -> None:
        rows, columns = _window(scan)
        self.camera, self.support = scan.camera.window(rows, columns), scan.support
        self.to_camera = self.support.ground.to_camera[:3, :3]
        depth, smeared = subsample(scan.depth, scan.mask, rows, columns, GRAZING / scan.camera.fx)
        seen = scan.mask[rows, columns] & (depth > 0)
        if 2 * np.count_nonzero(smeared) < np.count_nonzero(seen):  # or else it is all edge
            seen &= ~smeared
        pixels = np.argwhere(seen)
        pixels = pixels[scattered(pixels)]
        in_frame = pixels * rows.step + (rows.start, columns.start)
        doubt = in_doubt(scan.depth, scan.mask, scan.camera, in_frame)
        self.pixels, sure = np.vstack([pixels[~doubt], pixels[doubt]]), np.count_nonzero(~doubt)
        self.solid, size = scan.solid.points @ self.to_camera, scan.solid.size

        pixel = scan.bounds.distance / scan.camera.fx
        noise = math.hypot(roughness(depth * seen, self.camera), FINEST * size, OF_PIXEL * pixel)
        # The support is itself only known to within the noise.
        height = -self.support.ground.height - noise if self.support.known else NO_SUPPORT
        setting = Setting(
            size,
            max(CAP * size, NOISY_CAP * noise),
            noise,
            height,
            *(self.support.away @ self.to_camera)[:2].tolist(),
        )
        tolerance = SENSOR_NOISE._replace(constant=min(SENSOR_NOISE.constant, 3 * noise))
        projection, normals = self.camera.matrix @ self.to_camera, self._normals(depth)
        depth[np.signbit(scan.depth[rows, columns])] = FARTHEST_METRES  # see `in_metres`
        self.evidence = evidence_of(
            depth, projection, self.pixels, int(sure), normals, tolerance, setting
        )
        self.unsupported = self.evidence._replace(setting=setting._replace(support=NO_SUPPORT))

    def level_outlines(self) -> np.ndarray:
        """The scan's outlines from above, the first along its main sides."""
        return _outlines(self.solid, np.eye(3))

    def facing_outlines(self) -> np.ndarray:
        """Its outlines as the camera sees it."""
        towards = -self.solid.mean(axis=0)
        return _outlines(self.solid, sides_under(towards[None] / np.linalg.norm(towards))[0])

    def compare(
        self,
        models: Models,
        model: int,
        mesh: Mesh,
        pose: np.ndarray,
        free: np.ndarray,
        sunk: bool = False,
    ) -> Comparison:
        """Render a model at a pose (4, 3) and judge it. One that is `sunk` has no support."""
        return self.residuals(models, model, mesh, pose, free, sunk)[0]

    def residuals(
        self,
        models: Models,
        model: int,
        mesh: Mesh,
        pose: np.ndarray,
        free: np.ndarray,
        sunk: bool = False,
    ) -> tuple[Comparison, np.ndarray]:
        """`compare`, with the rows of its step's equations."""
        [drawn] = rasterise(mesh, self.matrix(pose)[None], self.camera)
        evidence = self.unsupported if sunk else self.evidence
        return compare(evidence, drawn, self._normals(drawn), models, model, pose, free)

    def matrix(self, pose: np.ndarray) -> np.ndarray:
        """A pose as the (4, 4) matrix from the unit mesh to the camera."""
        matrix = np.eye(4)
        matrix[:3] = self.to_camera @ pose.T
        return matrix

    def pose(self, matrix: np.ndarray) -> np.ndarray:
        """The inverse of `matrix`."""
        return np.ascontiguousarray((self.to_camera.T @ matrix[:3]).T)

    def _normals(self, depth: np.ndarray) -> np.ndarray:
        """Those (N, 3) at the object's pixels, in the world."""
        return sharp_normals(depth, self.camera, self.pixels) @ self.to_camera


def _outlines(points: np.ndarray, frame: np.ndarray) -> np.ndarray:
    first = yaw_of_points(points @ frame.T)
    return outlines(points, frame, first + np.arange(YAWS) * 2 * np.pi / YAWS)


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
