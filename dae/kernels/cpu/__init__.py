"""The CPU back end. Read `matrix.py`, `products.py`, then `blocks.py`, where the time goes."""

from dae.kernels.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
