"""What a structured-light camera, and the person who outlines an object, do to a clean render."""

import numpy as np
from PIL import Image

from render.camera import Camera

NOISE = 0.0015  # the standard deviation of depth is NOISE · z², in metres
BASELINE = 0.075  # metres from a Kinect's projector to its camera
DROPOUT_LEVEL = 2.0  # a smooth unit Gaussian field loses the readings where it is above this
RAGGEDNESS = 0.003  # a mask's edge wanders by about this share of the image's width


def add_noise(depth: np.ndarray, rng: np.random.Generator, strength: float = 1.0) -> np.ndarray:
    """Depth (H, W) with Gaussian noise that grows with the square of the distance."""
    return depth + float(strength) * NOISE * depth**2 * rng.standard_normal(depth.shape, np.float32)


def add_holes(depth: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Depth (H, W) with 0 in the projector's shadows, and in patches such as dark cloth leaves."""
    # A pixel is in shadow if one to its right falls further left in the projector's image.
    disparity = camera.fx * BASELINE / np.where(depth > 0, depth, np.inf)
    projected = np.arange(camera.width, dtype=np.float32) - disparity
    leftmost = np.minimum.accumulate(projected[:, ::-1], axis=1)[:, ::-1]
    lost = (leftmost < projected - 0.5) | (_smooth_field(depth.shape, 40, rng) > DROPOUT_LEVEL)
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
