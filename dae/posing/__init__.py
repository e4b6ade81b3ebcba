"""Pose candidate models in a scan, and re-rank them by how well they explain it.

docs/fitting.md describes the method.
"""

from dae.posing.cascade import Fit, rerank
from dae.posing.fitter import shape_of

__all__ = ["Fit", "rerank", "shape_of"]
