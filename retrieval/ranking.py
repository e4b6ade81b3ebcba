"""The ranking rule: what a method believes of each candidate, joined with how well it fits.

    score = log-similarity + FIT_WEIGHT · closeness - share · doubt
    closeness = exp(-STEEPNESS · misfit)

The misfit is about the logarithm of a typical residual in units of the noise, so closeness is a
power of their ratio, and has no threshold. A near-perfect fit overrules the method, and a mediocre
one only nudges it: letting those choose the class lowers NN on validation rooms.
"""

from typing import NamedTuple

import numpy as np

from retrieval.nearest import distances

FIT_WEIGHT = 60.0
STEEPNESS = 3.0
MEDIOCRE = 0.5, 1.0  # between these misfits, the share of doubt that counts rises from 0 to 1

LEAST_SIMILARITY = 1e-6
HEAD_START = 1.0  # of the candidates whose class is that of the method's first choice
DOUBT = 10.0  # times the negated logarithm of how sure the method is of a candidate's class


class Prior(NamedTuple):
    """For each of C candidates, its log-similarity to the query and the doubt about it."""

    similarities: np.ndarray
    doubts: np.ndarray

    def score(self, candidates: np.ndarray | int, misfits: np.ndarray | float) -> np.ndarray:
        """The scores of some candidates, given the misfits of their poses."""
        closeness = np.exp(-STEEPNESS * misfits)
        doubt = np.interp(misfits, MEDIOCRE, (0, 1)) * self.doubts[candidates]
        return self.similarities[candidates] + FIT_WEIGHT * closeness - doubt


def distance_prior(apart: np.ndarray) -> Prior:
    """From descriptor distances (C,), in units of their own spread."""
    return Prior(-apart / (apart.std() or 1), np.zeros(len(apart)))


def posterior_prior(query: np.ndarray, candidates: np.ndarray) -> Prior:
    """From the class posteriors of the query (K,) and of the candidates (C, K).

    Their dot product is the probability that both are of one class.
    """
    same_class = 1 - distances(query[None], candidates, "dot")[0]
    classes = candidates.argmax(axis=1)
    favoured = classes == classes[same_class.argmax()]
    doubts = -DOUBT * np.log(candidates.max(axis=1).clip(LEAST_SIMILARITY, 1))
    return Prior(np.log(np.maximum(same_class, LEAST_SIMILARITY)) + HEAD_START * favoured, doubts)


def shape_prior(hints: np.ndarray, shapes: np.ndarray) -> Prior:
    """From each candidate's log-chance of being of the query's class, and its shape's similarity.

    What a class lacks of the likeliest one is also doubt, so it counts twice in a mediocre fit.
    """
    return Prior(hints + shapes, hints.max() - hints)
