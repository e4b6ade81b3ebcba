"""The math in plain NumPy: what to read first, and what the kernels are tested against."""

from dae.nn.adadelta import AdaDelta
from dae.nn.arch import Arch
from dae.nn.backend import Backend, Schedule, Tick
from dae.nn.layers import Layer
from dae.nn.network import Autoencoder, Contrast, Design, Stack

__all__ = [
    "AdaDelta",
    "Arch",
    "Autoencoder",
    "Backend",
    "Contrast",
    "Design",
    "Layer",
    "Schedule",
    "Stack",
    "Tick",
]
