"""Depth images on a coarser grid. Readings are averaged within one surface, never across edges."""

import numpy as np

from dae.geometry.tolerance import SENSOR_NOISE, Tolerance, limit_at
from retrieval.compiled.jit import kernel, plain

PAIR_NOISE = 1.3  # the mean of two readings may lie this many times the sensor's noise from a third


def downsample(
    depth: np.ndarray, step: int, tolerance: Tolerance, mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Depth and mask (H / step, W / step), rounded up, from blocks of step x step pixels.

    A block takes the surface of its centre, and that pixel's side of the mask.
    """
    shape = -(-depth.shape[0] // step), -(-depth.shape[1] // step)
    small, member = np.empty(shape, np.float32), np.empty(shape, bool)
    mask = np.zeros(depth.shape, bool) if mask is None else mask
    _average_blocks(plain(depth, np.float32), plain(mask, bool), step, tolerance, small, member)
    return small, member


def subsample(
    depth: np.ndarray, mask: np.ndarray, rows: slice, columns: slice, steep: float
) -> tuple[np.ndarray, np.ndarray]:
    """`depth[rows, columns]` with the masked readings denoised, and which of those are smeared.

    Unlike a block's mean, this stays true to a millimetre: neighbours are averaged in opposite
    pairs, which leaves a plane at any slope where it is. A reading is smeared if it lies at the
    mask's edge, on a ramp that climbs more than the share `steep` of its depth a pixel.
    """
    small = np.array(depth[rows, columns], np.float32, order="C")
    smeared = np.zeros(small.shape, bool)
    corner, reach = (rows.start, columns.start), min(rows.step // 2 + 1, 2)
    _average_pairs(
        plain(depth, np.float32),
        plain(mask, bool),
        *corner,
        rows.step,
        reach,
        steep,
        small,
        smeared,
    )
    return small, smeared


@kernel
def _average_blocks(
    depth: np.ndarray,
    mask: np.ndarray,
    step: int,
    tolerance: Tolerance,
    small: np.ndarray,
    member: np.ndarray,
) -> None:
    for row in range(small.shape[0]):
        for column in range(small.shape[1]):
            top, left = row * step, column * step
            bottom, right = min(top + step, depth.shape[0]), min(left + step, depth.shape[1])
            centre = (top + bottom) // 2, (left + right) // 2
            z, inside = depth[centre], mask[centre]
            count, total = 0, 0.0
            for v in range(top, bottom):
                for u in range(left, right):
                    if depth[v, u] > 0 and mask[v, u] == inside:
                        z = z if z > 0 else depth[v, u]  # the centre is a hole
                        if abs(depth[v, u] - z) < limit_at(tolerance, z):
                            count += 1
                            total += depth[v, u]
            small[row, column], member[row, column] = total / max(count, 1), inside


@kernel(fastmath=True)
def _average_pairs(
    depth: np.ndarray,
    mask: np.ndarray,
    top: int,
    left: int,
    step: int,
    most: int,
    steep: float,
    small: np.ndarray,
    smeared: np.ndarray,
) -> None:
    height, width = depth.shape
    for row in range(small.shape[0]):
        for column in range(small.shape[1]):
            v, u = top + row * step, left + column * step
            z = total = depth[v, u]
            if not (mask[v, u] and z > 0):
                continue
            reach = min(most, min(min(v, u), min(height - 1 - v, width - 1 - u)))
            count, at_edge, on_ramp = 1, False, False
            for dv in range(reach + 1):
                for du in range(-reach if dv else 1, reach + 1):  # half a square: one of each pair
                    a, b = depth[v + dv, u + du], depth[v - dv, u - du]
                    near, far = (a, b) if a < b else (b, a)
                    if not (mask[v + dv, u + du] and mask[v - dv, u - du]):
                        at_edge = True
                    elif near > 0 and abs((a + b) / 2 - z) < PAIR_NOISE * limit_at(SENSOR_NOISE, z):
                        total, count = total + a + b, count + 2
                    if dv + abs(du) == 1 and near > 0:
                        on_ramp |= far - z > steep * z and z - near > steep * z
            small[row, column], smeared[row, column] = total / count, at_edge and on_ramp
