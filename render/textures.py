"""Smooth random fields that cost one look-up a pixel: fixed tiles, read from a random place."""

from functools import cache

import numpy as np

SIDE = 512  # texels; a power of two


@cache
def tile(*layers: tuple[float, float]) -> np.ndarray:
    """A Gaussian field (SIDE, SIDE) in float32 that wraps round at its borders.

    Each layer is (blur, deviation): white noise, blurred by a Gaussian of that many texels and
    scaled to that standard deviation. The layers are independent, and are summed.
    """
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE))
    field = np.zeros((SIDE, SIDE), np.float32)
    for blur, deviation in layers:
        white = np.random.default_rng(round(100 * blur)).standard_normal((SIDE, SIDE))
        smooth = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-2 * (np.pi * blur * frequency) ** 2))
        field += deviation * (smooth - smooth.mean()) / smooth.std()
    field.flags.writeable = False
    return field
