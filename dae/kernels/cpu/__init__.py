"""The CPU back end. Read `products.py` first: it is where a step spends its time."""

from dae.kernels.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
