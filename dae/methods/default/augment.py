"""Ways in which a scan could have come out differently. They serve real and rendered alike."""

from dataclasses import replace

import numpy as np

from dae.geometry.bounds import Bounds, mask_bounds
from dae.methods.default.surface import Crop, Surface
from render import sensor
from retrieval.compiled.jit import kernel

SCALE = 0.07  # standard deviations: of the log of the size,
LEAN = np.radians(1.5)  # of the error in the up direction,
LIFT = 0.03  # and of the error in the floor's height, in metres
KEEP = 0.2  # hiding leaves at least this share of the object
FEW_PIXELS = 150  # an object with fewer is hidden no further
LEVEL, KNEE = 0.004, 0.35  # metres: things stand where rows differ less in height, above this
ROOM_FOR_THINGS = 20  # pixels
HOLES_CHANCE = 0.2


def occluded(crop: Crop, rng: np.random.Generator) -> Crop:
    """Hide part of the object, in one of three ways."""
    if _readings(crop) < FEW_PIXELS:
        return crop
    ways = _cut_by_the_frame, _behind_a_slab, _behind_a_slab, _behind_things
    way = ways[rng.integers(len(ways))]
    copy = replace(crop, depth=crop.depth.copy(), mask=crop.mask.copy())
    return _unless_lost(crop, way(copy, mask_bounds(crop.depth, crop.mask), rng))


def _cut_by_the_frame(crop: Crop, at: Bounds, rng: np.random.Generator) -> Crop:
    """End the frame below, to the right or to the left, across up to half of the object."""
    share = rng.uniform(0, 0.5)
    rows, columns = int(share * (at.bottom - at.top)), int(share * (at.right - at.left))
    windows = (
        np.s_[: at.bottom - rows, :],
        np.s_[:, : at.right - columns],
        np.s_[:, at.left + columns :],
    )
    window = windows[rng.integers(len(windows))]
    depth, mask = crop.depth[window].copy(), crop.mask[window].copy()
    return replace(crop, depth=depth, mask=mask, camera=crop.camera.window(*window))


def _behind_a_slab(crop: Crop, at: Bounds, rng: np.random.Generator) -> Crop:
    """Something large stands in front, from the bottom of the image up to a slanted edge."""
    height, width = at.bottom - at.top, at.right - at.left
    top = at.top + height * rng.uniform(-0.2, 0.9)
    column, half = rng.uniform(at.left, at.right), width * rng.uniform(0.1, 0.9)
    slant, z = rng.uniform(-0.5, 0.5), at.distance * rng.uniform(0.6, 0.9)
    _cover(crop.depth, crop.mask, top, np.inf, column, half, slant, z)
    return crop


def _behind_things(crop: Crop, at: Bounds, rng: np.random.Generator) -> Crop:
    """Up to five small things lie on the object, or just before it."""
    height, width = at.bottom - at.top, at.right - at.left
    for _ in range(rng.integers(1, 6)):
        top, column = at.top + height * rng.uniform(-0.2, 0.8), rng.uniform(at.left, at.right)
        bottom, half = top + height * rng.uniform(0, 0.4), width * rng.uniform(0, 0.2)
        foot = min(max(int(bottom), at.top), at.bottom - 1), int(column)
        z = float(crop.depth[foot]) or at.distance
        _cover(crop.depth, crop.mask, top, bottom, column, half, 0.0, z - 0.05)
    return crop


def cluttered(crop: Crop, rng: np.random.Generator) -> Crop:
    """Stand a few things on the level surfaces of a clean render."""
    heights = crop.camera.back_project(crop.depth) @ crop.ground.up + crop.ground.height
    level = (np.abs(np.diff(heights, axis=0)) < LEVEL) & (heights[1:] > KNEE / crop.unit)
    rows, columns = np.nonzero(level & crop.mask[1:] & crop.mask[:-1])
    if len(rows) < ROOM_FOR_THINGS:
        return crop
    depth, mask = crop.depth.copy(), crop.mask.copy()
    for at in rng.integers(len(rows), size=rng.integers(1, 9)):
        v, u = rows[at], columns[at]
        tall, half = rng.exponential(6), rng.uniform(1, 7)  # pixels
        _cover(depth, mask, v - tall, v + 1.0, float(u), half, 0.0, float(crop.depth[v, u]) - 0.01)
    return _unless_lost(crop, replace(crop, depth=depth, mask=mask))


def roughened(crop: Crop, rng: np.random.Generator) -> Crop:
    """A clean render as in-painting and a labeller leave it: smeared, noisy and ragged."""
    smear, noise, wander = rng.random(3)
    depth = sensor.add_noise(_smeared(crop.depth, 0.6 * smear), rng, 0.5 * noise * crop.unit)
    return replace(crop, depth=depth, mask=sensor.ragged(crop.mask, rng, 0.9 * wander))


def holed(crop: Crop, rng: np.random.Generator) -> Crop:
    """Sometimes, the holes of a raw sensor. In-painted scans have none."""
    if rng.random() >= HOLES_CHANCE:
        return crop
    return replace(
        crop, depth=crop.depth * (sensor.add_holes(crop.depth * crop.unit, crop.camera, rng) > 0)
    )


def reshaped(surface: Surface, unit: float, stretch: float, rng: np.random.Generator) -> Surface:
    """A slightly different object, seen with a slightly wrong idea of the floor.

    `stretch` is the standard deviation of the logs of its width and its length on their own.
    """
    own = surface.points[surface.own]
    if not len(own):
        return surface
    size, wide, long, lean_x, lean_y, lift = rng.standard_normal(6)
    scales = np.exp(SCALE * size + stretch * np.array([wide, long, 0]))
    a, b = LEAN * lean_x, LEAN * lean_y
    matrix = np.array([[1, 0, -a], [0, 1, -b], [a, b, 1]]) * scales
    foot = own[len(own) // 2] * (1, 1, 0)
    shift = foot - foot @ matrix + (0, 0, LIFT / unit * lift)
    return surface._replace(
        points=surface.points @ matrix.astype(np.float32) + shift.astype(np.float32),
        areas=surface.areas * np.float32(scales.prod() ** (2 / 3)),
    )


def _unless_lost(crop: Crop, covered: Crop) -> Crop:
    return crop if _readings(covered) < KEEP * _readings(crop) else covered


def _readings(crop: Crop) -> int:
    return int(np.count_nonzero(crop.depth[crop.mask]))


@kernel
def _cover(
    depth: np.ndarray,
    mask: np.ndarray,
    top: float,
    bottom: float,
    column: float,
    half: float,
    slant: float,
    z: float,
) -> None:
    """Draw a slanted band at depth z, `half` a width either side of `column`."""
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            within = abs(u - column) < half and top < v - slant * (u - column) < bottom
            if within and depth[v, u] > z > 0:
                depth[v, u], mask[v, u] = z, False


@kernel(allocates=True)
def _smeared(depth: np.ndarray, amount: float) -> np.ndarray:
    """Blend each pixel with its four neighbours, across edges too, as in-painting does."""
    out = depth.copy()
    for v in range(1, depth.shape[0] - 1):
        for u in range(1, depth.shape[1] - 1):
            for z in (depth[v - 1, u], depth[v + 1, u], depth[v, u - 1], depth[v, u + 1]):
                if min(z, depth[v, u]) > 0:
                    out[v, u] += amount / 4 * min(max(z - depth[v, u], -0.2), 0.2)
    return out
