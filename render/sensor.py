"""What a structured-light camera, and whoever outlines an object, do to a clean render.

`scanned` is the whole model of a real sensor. `add_noise`, `add_holes` and `ragged` are single,
milder effects.
"""

import math

import numpy as np
from numba import njit, uint64
from PIL import Image

from render.camera import Camera
from render.jit import cached
from render.textures import tile

NOISE = 0.0015  # the standard deviation of depth is NOISE · z², in metres
BASELINE = 0.075  # metres from a Kinect's projector to its camera
DROPOUT_LEVEL = 2.0  # a smooth unit Gaussian field loses the readings where it is above this
RAGGEDNESS = 0.003  # a mask's edge wanders by about this share of the image's width

# A real sensor's errors are angular, so these are in pixels of a Kinect, of this focal length.
FOCAL = 580.0
THINNEST = 4.0  # narrower parts are not seen
EDGE_WANDER = 1.0  # standard deviation of an edge's place
EDGE_BAND = 3.0  # the width along an edge in which readings may be lost...
EDGE_LOSS = 0.5  # ...and the share of it that is
JUMP = 0.04  # an edge is a change in depth of this share, across that band
MASK_WANDER = 1.0  # standard deviation of a mask's outline...
MASK_SHIFT = 1.25  # ...and of the whole mask, as between a colour and a depth camera
DISPARITY_STEP = 1 / 8
BIAS = (1.5, 0.04), (6.0, 0.05), (30.0, 0.08)  # of disparity: (blur, standard deviation)
GRAIN, BLOTCHES = (1.5, 1.0), (6.0, 1.0)  # unit fields, in the same terms
PATCH_LEVEL = 1.9  # readings are lost where the blotches are above this
SHADOW = 0.5  # the share of the baseline that lies between the projector and the colour camera
WIDEST_BASELINE = 0.1  # of the object's distance: sensors that work nearer are narrower

OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def scanned(
    depth: np.ndarray,
    mask: np.ndarray,
    camera: Camera,
    rng: np.random.Generator,
    strength: float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Clean depth (H, W) and its mask, as a real sensor and a segmenter leave them.

    Thin parts vanish, edges wander and half of them are holes, the projector casts shadows, and
    disparity has a smooth bias and comes in steps. The mask, which may be an instance image, is
    off by a pixel or two. `strength` scales every error, and 0 leaves none.
    """
    if not depth.shape == mask.shape == (camera.height, camera.width):
        raise ValueError(f"depth {depth.shape} and mask {mask.shape} must have the camera's size")
    if not 0 <= strength < math.inf:
        raise ValueError(f"the strength of a sensor's errors is at least 0, not {strength}")
    depth, mask = np.ascontiguousarray(depth, np.float32), np.ascontiguousarray(mask)
    if strength == 0:
        return depth.copy(), mask.copy()

    zoom = camera.fx / FOCAL  # this camera's pixels in one of a Kinect's
    reach = strength * zoom
    grain, blotches, bias = tile(GRAIN), tile(BLOTCHES), tile(*BIAS)
    corners = rng.integers(len(grain), size=(8, 2))  # where each field is read from its tile
    texels = (np.arange(max(depth.shape)) / zoom).astype(np.int64)

    inverse, distance = _inverse_depth(depth, mask)
    baseline = min(BASELINE, WIDEST_BASELINE * distance)
    inverse = _opened(inverse, 1 + int(THINNEST * reach + rng.random()))
    inverse = _warped(inverse, grain, texels, corners[:2], EDGE_WANDER * reach, 0.0, 0.0)
    lost = _shadows(inverse, SHADOW * baseline * camera.fx * min(strength, 1 / SHADOW))
    band, jump = max(1, round(EDGE_BAND * reach)), JUMP * max(1, 1 / (EDGE_BAND * zoom))
    loss = min(1.0, EDGE_BAND * reach / band) * EDGE_LOSS
    level = math.log(1 / loss - 1) / 1.7  # the logistic curve stands in for the normal one
    _lose_edges(lost, inverse, band, jump, blotches, texels, corners[2], level)
    per_pixel = strength / (FOCAL * baseline)  # inverse depth for a pixel of disparity
    patch_level = PATCH_LEVEL / math.sqrt(strength)
    depth = _measured(inverse, lost, bias, blotches, texels, corners[3:6], per_pixel, patch_level)

    down, across = MASK_SHIFT * reach * rng.standard_normal(2)
    return depth, _warped(mask, blotches, texels, corners[6:], MASK_WANDER * reach, down, across)


def add_noise(depth: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """Depth (H, W) with Gaussian noise that grows with the square of the distance."""
    return depth + float(strength) * NOISE * depth**2 * rng.standard_normal(depth.shape, np.float32)


def add_holes(depth: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Depth (H, W) with 0 in the projector's shadows, and in patches such as dark cloth leaves."""
    lost = _shadows(1 / np.where(depth > 0, depth, np.inf), camera.fx * BASELINE)
    lost |= _smooth_field(depth.shape, 40, rng) > DROPOUT_LEVEL
    return np.where(lost, np.float32(0), depth)


def ragged(labels: np.ndarray, rng: np.random.Generator, pixels: float | None = None) -> np.ndarray:
    """A mask or instance image (H, W) whose edges wander by about `pixels`, as drawn ones do."""
    height, width = labels.shape
    pixels = RAGGEDNESS * width if pixels is None else pixels
    cells = max(2, min(30, width // 5))
    down, across = (
        np.rint(pixels * _smooth_field(labels.shape, cells, rng)).astype(np.intp) for _ in range(2)
    )
    rows = np.clip(np.arange(height)[:, None] + down, 0, height - 1)
    return labels[rows, np.clip(np.arange(width) + across, 0, width - 1)]


def _smooth_field(shape: tuple[int, ...], cells: int, rng: np.random.Generator) -> np.ndarray:
    """Gaussian values on a grid of `cells` by `cells`, interpolated to `shape`."""
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


@njit(inline="always")
def _texel(field: np.ndarray, texels: np.ndarray, corner: np.ndarray, row: int, col: int) -> float:
    """A tile's value under a pixel. `texels` holds each row's or column's offset from `corner`."""
    wrap = len(field) - 1
    down, across = corner[0] + texels[uint64(row)], corner[1] + texels[uint64(col)]
    return field[uint64(down & wrap), uint64(across & wrap)]


@cached
@njit(**OPTIONS)
def _inverse_depth(depth: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, float]:
    """1 / depth, with 0 for background, and the harmonic mean of the depth under the mask."""
    inverse = np.empty(depth.shape, np.float32)
    total, count = 0.0, 0
    for row in range(depth.shape[0]):
        for col in range(depth.shape[1]):
            z = depth[row, col]
            inverse[row, col] = np.float32(1) / z if z > 0 else np.float32(0)
        for col in range(depth.shape[1]):
            if mask[row, col] and inverse[row, col] > 0:
                total, count = total + inverse[row, col], count + 1
    return inverse, count / total if count else math.inf


@cached
@njit(**OPTIONS)
def _opened(inverse: np.ndarray, side: int) -> np.ndarray:
    """The morphological opening by a square: what is narrower gives way to what lies behind it.

    Each pixel takes the farthest depth in the square that starts at it, and then the nearest of
    those in the square that ends at it. Planes come through unchanged.
    """
    height, width = inverse.shape
    opened, line = inverse.copy(), np.empty(width + 1, np.float32)
    for _ in range(side - 1):  # a square grows by one row and one column at a time
        for row in range(height):
            here, below = opened[row], opened[min(row + 1, height - 1)]
            for col in range(width):
                line[col] = min(here[col], below[col])
            line[width] = line[width - 1]
            for col in range(width):
                here[col] = min(line[col], line[col + 1])
    for _ in range(side - 1):
        for row in range(height - 1, -1, -1):
            here, above = opened[row], opened[max(row - 1, 0)]
            for col in range(width):
                line[col + 1] = max(here[col], above[col])
            line[0] = line[1]
            for col in range(width):
                here[col] = max(line[col], line[col + 1])
    return opened


@cached
@njit(**OPTIONS)
def _warped(
    image: np.ndarray,
    field: np.ndarray,
    texels: np.ndarray,
    corners: np.ndarray,
    wander: float,
    down: float,
    across: float,
) -> np.ndarray:
    """Each pixel takes the value of one that is (`down`, `across`) + `wander` · field away."""
    height, width = image.shape
    warped, first, second = np.empty_like(image), corners[0], corners[1]
    for row in range(height):
        for col in range(width):
            v = int(row + 0.5 + down + wander * _texel(field, texels, first, row, col))
            u = int(col + 0.5 + across + wander * _texel(field, texels, second, row, col))
            v, u = min(max(v, 0), height - 1), min(max(u, 0), width - 1)
            warped[row, col] = image[uint64(v), uint64(u)]
    return warped


@cached
@njit(**OPTIONS)
def _shadows(inverse: np.ndarray, focal_baseline: float) -> np.ndarray:
    """A pixel is in shadow if one to its right falls further left in the projector's image."""
    height, width = inverse.shape
    shadows = np.empty((height, width), np.bool_)
    for row in range(height):
        leftmost = math.inf
        for col in range(width - 1, -1, -1):
            projected = col - focal_baseline * inverse[row, uint64(col)]
            leftmost = min(leftmost, projected)
            shadows[row, uint64(col)] = leftmost < projected - 0.5
    return shadows


@cached
@njit(**OPTIONS)
def _lose_edges(
    lost: np.ndarray,
    inverse: np.ndarray,
    band: int,
    jump: float,
    field: np.ndarray,
    texels: np.ndarray,
    corner: np.ndarray,
    level: float,
) -> None:
    """Add to `lost` the pixels with a jump across the band, where the field is above `level`."""
    height, width = inverse.shape
    before, after = band // 2, band - band // 2
    for row in range(height):
        here = inverse[row]
        above, below = inverse[max(row - before, 0)], inverse[min(row + after, height - 1)]
        for col in range(width):
            left, right = uint64(max(col - before, 0)), uint64(min(col + after, width - 1))
            change = max(abs(here[left] - here[right]), abs(above[col] - below[col]))
            if change > jump * here[col] and _texel(field, texels, corner, row, col) > level:
                lost[row, col] = True


@cached
@njit(**OPTIONS)
def _measured(
    inverse: np.ndarray,
    lost: np.ndarray,
    bias: np.ndarray,
    blotches: np.ndarray,
    texels: np.ndarray,
    corners: np.ndarray,
    per_pixel: float,
    patch_level: float,
) -> np.ndarray:
    """Depth from biased disparity in whole steps, with 0 where `lost` and in a few patches."""
    height, width = inverse.shape
    depth = np.empty((height, width), np.float32)
    first, second, third = corners[0], corners[1], corners[2]
    step = np.float32(DISPARITY_STEP * per_pixel)
    for row in range(height):
        line = depth[row]
        for col in range(width):
            # The difference of two readings of a tile is as often a bump as a dent.
            error = _texel(bias, texels, first, row, col) - _texel(bias, texels, second, row, col)
            patch = _texel(blotches, texels, third, row, col) > patch_level
            seen = (inverse[row, col] > 0) & ~(lost[row, col] | patch)
            line[col] = inverse[row, col] + error * per_pixel * math.sqrt(0.5) if seen else 0
        for col in range(width):
            stepped = step * np.rint(line[col] / step)
            line[col] = np.float32(1) / stepped if stepped > 0 else np.float32(0)
    return depth
