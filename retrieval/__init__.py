"""Vectors and points to rankings."""

from retrieval.gallery import METRICS, Gallery, tie_order
from retrieval.metrics import FIGURES, RECALLS, Evaluation, Figures, evaluate, evaluate_distances
from retrieval.nearest import distances, search

__all__ = [
    "FIGURES",
    "METRICS",
    "RECALLS",
    "Evaluation",
    "Figures",
    "Gallery",
    "distances",
    "evaluate",
    "evaluate_distances",
    "search",
    "tie_order",
]
