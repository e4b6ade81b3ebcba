"""From a scan to upright, oriented points, whatever the resolution and intrinsics."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.geometry.axes import QUARTER, trimmed_box, yaw_of_normals
from dae.geometry.ground import Ground
from dae.geometry.normals import Lens, fitted_slopes, lens_of, normal_from_slopes
from dae.geometry.resample import downsample
from dae.geometry.tolerance import Tolerance, limit_at
from render.camera import Camera
from retrieval.compiled.jit import inner, kernel

SPACING = 0.025  # metres between the pixels of a crop, at the object's distance
MARGIN = 0.5  # metres of surroundings that a crop keeps on each side
JUMP = Tolerance(constant=0.05, linear=0.02)  # between a crop's neighbouring pixels
BORDER = 3  # an object this many pixels from the crop's edge is taken to be cut off
GRAZING = 0.12  # surfaces seen at a smaller cosine than this are smears between two depths
STRAYS, SLACK = 0.04, 0.15  # the share of depths cut at each end, and the metres given back
EDGE_WEIGHT = 0.15  # of a pixel in that share, for each of its sides that is an edge
FARTHEST = 12.0  # metres
TRIM = 0.02  # the share of points on each side that a box leaves out
FAINT_VOTE = 0.1  # on the object's yaw, of its edges and of walls: they settle flat table tops
SIDES = (0, 1), (0, -1), (1, 0), (-1, 0)

# The kinds of point. The first five are the object's, by what lies beside them in the image.
# AROUND is outside the mask, and STRAY is inside it but at a depth that cannot be the object's.
INSIDE, SILHOUETTE, CONTACT, OCCLUDED, CUT_OFF, AROUND, STRAY = range(7)


@dataclass(frozen=True, eq=False)
class Crop:
    """An object and its surroundings, averaged down to about SPACING a pixel.

    Its lengths, and those of its surface, count in a `unit` of that many metres.
    """

    depth: np.ndarray
    mask: np.ndarray
    camera: Camera
    ground: Ground
    unit: float = 1.0


class Surface(NamedTuple):
    """Oriented points in metres. They lie in the world (see `Ground`)."""

    points: np.ndarray  # (N, 3) float32
    normals: np.ndarray  # (N, 3) float32, facing the camera
    areas: np.ndarray  # (N,) float32: square metres that each point stands for
    kinds: np.ndarray  # (N,) uint8: INSIDE to STRAY
    outward: np.ndarray  # (N, 2) float32: the way out of the mask, right and up; 0 inside it
    bends: np.ndarray  # (N, 2) float32: depth's second difference along the row and the column

    @property
    def own(self) -> np.ndarray:
        """Which points (N,) are the object's."""
        return self.kinds < AROUND

    def box(self, chosen: np.ndarray) -> np.ndarray:
        """Low and high corners (2, 3) of some of the points, less the strays of smeared edges."""
        return trimmed_box(self.points, chosen, TRIM)


def crop_of(scan: Scan, unit: float = 1.0) -> Crop:
    """Cut a scan's frame down to its object. This module's metres are then that `unit`."""
    bounds, camera = scan.bounds, scan.camera
    pixels_a_unit = (camera.fx * camera.fy) ** 0.5 / bounds.distance * unit
    step = max(1, min(round(SPACING * pixels_a_unit), camera.height, camera.width))
    margin = max(round(MARGIN * pixels_a_unit), (BORDER + 2) * step)

    def span(low: int, high: int, limit: int) -> slice:
        start = max(0, low - margin)
        return slice(start, start + (min(limit, high + margin) - start) // step * step)

    rows = span(bounds.top, bounds.bottom, camera.height)
    window = rows, span(bounds.left, bounds.right, camera.width)
    whole = scan.depth[window] / np.float32(unit)
    depth, mask = downsample(whole, step, JUMP, scan.mask[window])
    if not depth[mask].any():  # the object is so thin that it misses the centre of every block
        alone, _ = downsample(whole * scan.mask[window], step, JUMP)
        depth, mask = np.where(alone > 0, alone, depth), alone > 0
    up, height = scan.frame.ground
    camera = camera.window(*window).resized(*depth.shape[::-1])
    return Crop(depth, mask, camera, Ground(up, height / unit), unit)


def surface_of(crop: Crop) -> Surface:
    """The points of a crop: all of the object's, and a quarter of those around it."""
    most = crop.depth.size
    points, normals = np.empty((2, most, 3), np.float32)
    outward, bends = np.zeros((2, most, 2), np.float32)
    room = Surface(
        points, normals, np.empty(most, np.float32), np.empty(most, np.uint8), outward, bends
    )
    to_world = np.linalg.inv(crop.ground.to_camera)
    histogram = np.zeros(int(min(FARTHEST / crop.unit, crop.depth.max() + 1) / SPACING) + 1)
    count = _find_points(crop.depth, crop.mask, lens_of(crop.camera), to_world, histogram, room)
    return Surface(*(field[:count] for field in room))


def aligned(surface: Surface) -> tuple[Surface, float]:
    """The surface turned so that its sides run along the axes, and the angle from which the camera
    then sees it, in [0, π/4].

    Furniture is mostly symmetric, so a view from the other side is mirrored. The camera then
    always looks along +y, from the right.
    """
    x, y = surface.points[surface.own, :2].sum(axis=0, dtype=float)
    sight = np.arctan2(-x, y)
    sides = yaw_of_normals(surface.normals, np.where(surface.kinds == INSIDE, 1, FAINT_VOTE))
    aside = (sides - sight + QUARTER / 2) % QUARTER - QUARTER / 2
    cos, sin, mirror = np.cos(sight + aside), np.sin(sight + aside), np.copysign(1, -aside)
    turn = np.array([[mirror * cos, -sin, 0], [mirror * sin, cos, 0], [0, 0, 1]], np.float32)
    turned = surface._replace(
        points=surface.points @ turn,
        normals=surface.normals @ turn,
        outward=surface.outward * np.array([mirror, 1], np.float32),
    )
    return turned, float(abs(aside))


@kernel
def _find_points(
    depth: np.ndarray,
    mask: np.ndarray,
    lens: Lens,
    to_world: np.ndarray,
    histogram: np.ndarray,
    out: Surface,
) -> int:
    """Fill the start of `out`, and return the number of points."""
    fx, fy, cx, cy = lens
    points, normals, areas, kinds, outward, bends = out
    near, far = _solid_range(depth, mask, histogram)
    n = 0
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            z = np.float64(depth[v, u])
            if z <= 0 or (not mask[v, u] and (u | v) & 1):
                continue
            x, y = (u - cx) / fx, (v - cy) / fy
            along_u, along_v = fitted_slopes(depth, mask, v, u, 1, 2 * limit_at(JUMP, z))
            nx, ny, nz = normal_from_slopes(lens, v, u, z, along_u, along_v)
            facing = -(nx * x + ny * y + nz)
            if facing < GRAZING and not mask[v, u]:
                continue
            for i in range(3):
                a, b, c = to_world[i, 0], to_world[i, 1], to_world[i, 2]
                points[n, i] = z * (a * x + b * y + c) + to_world[i, 3]
                normals[n, i] = a * nx + b * ny + c * nz
            areas[n] = z * z / (fx * fy * max(facing, 2 * GRAZING)) * (1 if mask[v, u] else 4)
            kinds[n] = AROUND
            if mask[v, u] and (facing < GRAZING or not near < z < far):
                kinds[n] = STRAY
            elif mask[v, u]:
                kinds[n] = _kind(depth, mask, v, u)
                bends[n, 0] = _bend(depth, mask, v, u, 0, 2)
                bends[n, 1] = _bend(depth, mask, v, u, 2, 0)
                for k in range(-1, 2 if kinds[n] != INSIDE else -1):
                    outward[n, 0] += _inside(mask, v + k, u - 1) - _inside(mask, v + k, u + 1)
                    outward[n, 1] += _inside(mask, v + 1, u + k) - _inside(mask, v - 1, u + k)
            n += 1
    return n


@inner
def _kind(depth: np.ndarray, mask: np.ndarray, v: int, u: int) -> int:
    """What an object's pixel borders on. Depth is read a pixel further out, past any smear."""
    rows, columns = depth.shape
    if not (BORDER <= v < rows - BORDER and BORDER <= u < columns - BORDER):
        return CUT_OFF
    kind, z = INSIDE, depth[v, u]
    for dv, du in SIDES:
        if not mask[v + dv, u + du]:
            beyond = depth[v + 2 * dv, u + 2 * du]
            if beyond == 0 or beyond > z + limit_at(JUMP, z):
                kind = max(kind, SILHOUETTE)
            else:
                kind = max(kind, OCCLUDED if beyond < z - limit_at(JUMP, z) else CONTACT)
    return kind


@inner
def _inside(mask: np.ndarray, v: int, u: int) -> bool:
    return 0 <= v < mask.shape[0] and 0 <= u < mask.shape[1] and mask[v, u]


@inner
def _bend(depth: np.ndarray, mask: np.ndarray, v: int, u: int, dv: int, du: int) -> float:
    """Positive where the object bulges towards the camera. NaN where a neighbour is missing."""
    if _inside(mask, v - dv, u - du) and _inside(mask, v + dv, u + du):
        before, after = depth[v - dv, u - du], depth[v + dv, u + du]
        if before > 0 and after > 0:
            return before + after - 2 * depth[v, u]
    return np.nan


@inner
def _solid_range(depth: np.ndarray, mask: np.ndarray, histogram: np.ndarray) -> tuple[float, float]:
    """The depths that the object can have. An outline always catches some of what lies before
    and behind, so they are judged from pixels amid a surface, and barely from the rest.
    """
    total = 0.0
    for v in range(1, depth.shape[0] - 1):
        for u in range(1, depth.shape[1] - 1):
            z = depth[v, u]
            if mask[v, u] and z > 0:
                weight = 1.0
                for dv, du in SIDES:
                    if not mask[v + dv, u + du] or abs(depth[v + dv, u + du] - z) > limit_at(
                        JUMP, z
                    ):
                        weight *= EDGE_WEIGHT
                histogram[min(int(z / SPACING), len(histogram) - 1)] += weight
                total += weight
    near, far, below = 0.0, np.inf, 0.0
    for b in range(len(histogram) - 1):
        if below < STRAYS * total:
            near = b * SPACING
        below += histogram[b]
        if below > (1 - STRAYS) * total:
            far = min(far, b * SPACING)
    return near - SLACK, far + SLACK
