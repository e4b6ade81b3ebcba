"""Dropout, with the masks of `dae.nn.layers.dropout`."""

import numpy as np

from dae.kernels.cpu.elementwise import F
from dae.kernels.cpu.matrix import PANEL, Matrix, finish
from dae.kernels.cpu.options import inline, kernel


@inline
def scramble(h: np.uint32) -> np.uint32:
    """MurmurHash3's final mix."""
    h = np.uint32((h ^ (h >> 16)) * 0x85EBCA6B)
    h = np.uint32((h ^ (h >> 13)) * 0xC2B2AE35)
    return np.uint32(h ^ (h >> 16))


@kernel
def dropout(x: Matrix, threshold: np.uint32, kept: F, seed: np.uint32, y: Matrix) -> None:
    """y = x / `kept` where the hash of the element's number reaches `threshold`, else 0."""
    for p in range(len(x.masks)):
        source, target = x.values[p], y.values[p]
        for j in range(len(source)):
            number = np.uint32(j // PANEL * x.width + p * PANEL + j % PANEL)
            keep = scramble(np.uint32(scramble(number) ^ seed)) >= threshold
            target[j] = source[j] * F(keep) / kept
        finish(y, p)
