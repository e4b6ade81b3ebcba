"""The most arithmetic and memory traffic that this machine sustains, measured in the same run."""

import timeit
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numba import njit

from dae.kernels.cpu.blocks import BLOCK, ROWS, STRIP, multiply_tile
from dae.kernels.cpu.matrix import PANEL
from retrieval.compiled.lanes import aligned_zeros
from retrieval.compiled.threads import cores

STREAM_BYTES = 2**30  # far more than any cache holds


class Floor(NamedTuple):
    """The least time that some work can take, and which ceiling sets it."""

    seconds: float
    bound: str


class Ceilings(NamedTuple):
    name: str
    flops: float  # a second, counting a multiply-add as two
    bandwidth: float  # bytes a second, read and written

    def __str__(self):
        figures = f"{self.flops / 1e9:,.0f} GFLOP/s, {self.bandwidth / 1e9:,.0f} GB/s"
        return f"Measured ceilings, {self.name}: {figures}"


MEASURED: dict[tuple[str, str], Ceilings] = {}


def floor(flops, traffic, device="cpu", precision="fp32"):
    """The floor of work that does `flops` operations and moves `traffic` bytes."""
    key = device, precision
    if key not in MEASURED:
        MEASURED[key] = _measure_cpu() if device == "cpu" else _measure_gpu(precision)
    ceilings = MEASURED[key]
    arithmetic = Floor(flops / ceilings.flops, "arithmetic")
    return max(arithmetic, Floor(traffic / ceilings.bandwidth, "bandwidth"))


def _best(function):
    return min(timeit.repeat(function, number=1, repeat=8))


@njit(nogil=True)
def _repeat_tile(left, mask, block, sums, turns):
    for _ in range(turns):
        multiply_tile(left, 0, mask, block, 0, sums)


def _measure_cpu():
    """Multiply-adds on data in the first-level cache, and negating a large array in place."""
    turns = 400_000
    parts = np.array_split(np.ones(STREAM_BYTES // 4, np.float32), cores())

    def multiply(_):
        left, block, sums = aligned_zeros((3, BLOCK))
        _repeat_tile(left, -1, block, sums, turns)

    with ThreadPoolExecutor(cores()) as pool:
        arithmetic = _best(lambda: list(pool.map(multiply, parts)))
        stream = _best(lambda: list(pool.map(np.negative, parts, parts)))
    flops = 2 * PANEL * ROWS * STRIP * turns * cores()
    return Ceilings("CPU, fp32", flops / arithmetic, 2 * STREAM_BYTES / stream)


def _measure_gpu(precision):
    """A large cuBLAS product, and negating a large array in place."""
    import torch

    side, dtype = 8192, torch.float32 if precision == "fp32" else torch.bfloat16
    square = torch.randn(side, side, dtype=dtype, device="cuda")
    array = torch.ones(STREAM_BYTES // 4, device="cuda")
    torch.set_float32_matmul_precision("highest")
    arithmetic = _best(lambda: (square @ square, torch.cuda.synchronize()))
    stream = _best(lambda: (array.neg_(), torch.cuda.synchronize()))
    name = f"{torch.cuda.get_device_name()}, {precision}"
    return Ceilings(name, 2 * side**3 / arithmetic, 2 * STREAM_BYTES / stream)
