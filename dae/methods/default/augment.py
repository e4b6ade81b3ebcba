"""Ways in which a scan could have come out differently. They serve real and rendered alike."""

from dataclasses import replace

import numpy as np

from dae.data.scan import Scan
from dae.methods.default.surface import AROUND, Surface, mask_bounds
from render import sensor
from retrieval.compiled.jit import kernel

SCALE = 0.07  # standard deviations: of the log of the size,
STRETCH = 0.1  # of the logs of the width and of the length on their own,
LEAN = np.radians(1.5)  # of the error in the up direction,
LIFT = 0.03  # and of the error in the floor's height, in metres
KEEP = 0.2  # hiding leaves at least this share of the object
FEW_PIXELS = 150  # an object with fewer is hidden no further
LEVEL, KNEE = 0.004, 0.35  # metres: things stand where rows differ less in height, above this
ROOM_FOR_THINGS = 20  # pixels
HOLES_CHANCE = 0.2


def hidden(scan: Scan, rng: np.random.Generator) -> Scan:
    """End the frame across the object, or put a slab or some small things in front of it."""
    if np.count_nonzero(scan.mask) < FEW_PIXELS:
        return scan
    top, bottom, left, right, distance = mask_bounds(scan.depth, scan.mask)
    height, width = bottom - top, right - left
    kind, *lots = rng.random(6).tolist()
    depth, mask, camera = scan.depth.copy(), scan.mask.copy(), scan.camera
    if kind < 0.25:
        cut = 0.5 * lots[0]
        window = (
            np.s_[: bottom - int(cut * height), :],
            np.s_[:, : right - int(cut * width)],
            np.s_[:, left + int(cut * width) :],
        )[int(3 * lots[1])]
        depth, mask, camera = depth[window].copy(), mask[window].copy(), camera.window(*window)
    elif kind < 0.75:
        row, column = top + height * (1.1 * lots[0] - 0.2), left + width * lots[1]
        half, z = width * (0.1 + 0.8 * lots[2]), distance * (0.9 - 0.3 * lots[3])
        _cover(depth, mask, row, np.inf, column, half, lots[4] - 0.5, z)
    else:
        for down, across, tall, wide in rng.random((int(1 + 5 * lots[0]), 4)).tolist():
            row, column = top + height * (down - 0.2), left + width * across
            end, half = row + height * 0.4 * tall, width * 0.2 * wide
            z = float(depth[min(max(int(end), top), bottom - 1), int(column)]) or distance
            _cover(depth, mask, row, end, column, half, 0.0, z - 0.05)
    return _unless_lost(scan, replace(scan, depth=depth, mask=mask, camera=camera))


def cluttered(scan: Scan, rng: np.random.Generator) -> Scan:
    """Stand a few things on the level surfaces of a clean, focused render."""
    heights = scan.camera.back_project(scan.depth) @ scan.up + scan.height
    level = (np.abs(np.diff(heights, axis=0)) < LEVEL) & (heights[1:] > KNEE)
    rows, columns = np.nonzero(level & scan.mask[1:] & scan.mask[:-1])
    if len(rows) < ROOM_FOR_THINGS:
        return scan
    depth, mask = scan.depth.copy(), scan.mask.copy()
    for at in rng.integers(len(rows), size=rng.integers(1, 9)):
        v, u = rows[at], columns[at]
        tall, half = rng.exponential(6), rng.uniform(1, 7)  # pixels
        _cover(depth, mask, v - tall, v + 1.0, float(u), half, 0.0, float(scan.depth[v, u]) - 0.01)
    return _unless_lost(scan, replace(scan, depth=depth, mask=mask))


def roughened(scan: Scan, rng: np.random.Generator) -> Scan:
    """A clean, focused render as a sensor and a labeller leave it: smeared, noisy and ragged."""
    smear, noise, wander = rng.random(3)
    depth = sensor.add_noise(_smeared(scan.depth, 0.6 * smear), rng, 0.5 * noise)
    return replace(scan, depth=depth, mask=sensor.ragged(scan.mask, rng, 0.9 * wander))


def holed(scan: Scan, rng: np.random.Generator) -> Scan:
    """Sometimes, the holes of a raw sensor. In-painted scans have none."""
    if rng.random() >= HOLES_CHANCE:
        return scan
    return replace(scan, depth=sensor.add_holes(scan.depth, scan.camera, rng))


def reshaped(surface: Surface, rng: np.random.Generator) -> Surface:
    """A slightly different object, seen with a slightly wrong idea of the floor."""
    own = surface.points[surface.kinds < AROUND]
    if not len(own):
        return surface
    size, wide, long, lean_x, lean_y, lift = rng.standard_normal(6)
    scales = np.exp(SCALE * size + STRETCH * np.array([wide, long, 0]))
    a, b = LEAN * lean_x, LEAN * lean_y
    matrix = np.array([[1, 0, -a], [0, 1, -b], [a, b, 1]]) * scales
    foot = own[len(own) // 2] * (1, 1, 0)
    shift = foot - foot @ matrix + (0, 0, LIFT * lift)
    return surface._replace(
        points=surface.points @ matrix.astype(np.float32) + shift.astype(np.float32),
        areas=surface.areas * np.float32(scales.prod() ** (2 / 3)),
    )


def _unless_lost(scan: Scan, covered: Scan) -> Scan:
    return scan if np.count_nonzero(covered.mask) < KEEP * np.count_nonzero(scan.mask) else covered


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


@kernel
def _smeared(depth: np.ndarray, amount: float) -> np.ndarray:
    """Blend each pixel with its four neighbours, across edges too, as in-painting does."""
    out = depth.copy()
    for v in range(1, depth.shape[0] - 1):
        for u in range(1, depth.shape[1] - 1):
            for z in (depth[v - 1, u], depth[v + 1, u], depth[v, u - 1], depth[v, u + 1]):
                if min(z, depth[v, u]) > 0:
                    out[v, u] += amount / 4 * min(max(z - depth[v, u], -0.2), 0.2)
    return out
