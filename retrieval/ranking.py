"""The ranking rule: what a method believes of each candidate, joined with how well it fits.

    score = log-similarity + weight · log(EXACT / cost) - share · doubt

A near-perfect fit overrules the method, and a mediocre one only nudges it: letting those choose
the class cost up to 4 points of NN on validation rooms.
"""

from typing import NamedTuple

import numpy as np

from retrieval.nearest import distances

EXACT = 0.007  # metres: a lower cost suggests the very object that was scanned
EXACT_WEIGHT, FIT_WEIGHT = 20.0, 0.4  # the weight below that cost, and above it
MEDIOCRE = 0.021  # metres: from EXACT to this cost, the share of doubt that counts rises to 1

LEAST_SIMILARITY = 1e-6
HEAD_START = 1.0  # of the candidates whose class is that of the method's first choice
DOUBT = 10.0  # times the negated logarithm of how sure the method is of a candidate's class


class Prior(NamedTuple):
    """For each of C candidates, its log-similarity to the query and the doubt about it."""

    similarities: np.ndarray
    doubts: np.ndarray

    def score(self, candidates: np.ndarray | int, costs: np.ndarray | float) -> np.ndarray:
        """The scores of some candidates, given the costs of their fits in metres."""
        closeness = np.log(EXACT / costs)
        fit = closeness * np.where(closeness > 0, EXACT_WEIGHT, FIT_WEIGHT)
        doubt = self.doubts[candidates] * np.interp(costs, (EXACT, MEDIOCRE), (0, 1))
        return self.similarities[candidates] + fit - doubt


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
