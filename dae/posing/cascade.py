"""The cascade, which spends little on many candidates and much on few.

All get a glance and the best a closer look, both through their distance fields. The finalists are
then rendered and compared with the scan, and the leaders take steps on their true meshes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.posing.fitter import Effort, Fitter, Shape
from render.mesh import Mesh
from retrieval.fit.align import Round, cost_of
from retrieval.fit.reference import UprightPose
from retrieval.ranking import Prior

# How many candidates reach each stage after the glance:
SHORTLIST = 56  # the closer look
FINALISTS = 24  # being rendered
REFINED = 12  # one step on the true mesh
POLISHED = 4  # POLISH_STEPS more

POLISH_STEPS = 4
RIVAL = 1.2  # a second pose at most this much worse is rendered too, such as a dresser's back
POOR_ERROR = 0.045  # metres

GLANCE = Effort(
    yaws=4,
    rounds=np.array(
        [
            Round(points=16, steps=0, survivors=6),
            Round(points=24, steps=1, survivors=2),
            Round(points=48, steps=2, survivors=1),
        ]
    ),
)
CLOSER_LOOK = Effort(
    yaws=12,
    rounds=np.array(
        [
            Round(points=16, steps=0, survivors=24),
            Round(points=32, steps=2, survivors=6),
            Round(points=64, steps=3, survivors=3),
            Round(points=256, steps=2, survivors=2),
        ]
    ),
)


@dataclass(frozen=True, eq=False)
class Fit:
    """One posed candidate.

    `pose` (4, 4) takes its unit mesh to the camera. `error` is the mean distance in metres between
    the scan and the posed model (see `retrieval.fit.compare`), and `score` joins it with the
    prior: higher is better.
    """

    candidate: int
    pose: np.ndarray
    error: float
    score: float

    @property
    def poor(self) -> bool:
        """Whether the model explains the scan too badly to be trusted."""
        return self.error > POOR_ERROR


class _Trial(NamedTuple):
    """A candidate at a rendered pose, its fit error and score there, and the pose to try next."""

    candidate: int
    upright: UprightPose
    error: float
    score: float
    proposal: UprightPose


def rerank(
    scan: Scan,
    priors: np.ndarray,
    shape: Callable[[int], Shape],
    mesh: Callable[[int], Mesh],
    top: int,
    sizes: np.ndarray | None = None,
    doubts: np.ndarray | None = None,
) -> list[Fit]:
    """The `top` best of C candidates, posed, best first.

    `priors` (C,) are log-similarities, and `sizes` (C,) are likely diagonals in metres. `doubts`
    (C,) are taken off the scores of mediocre fits. `shape(i)` gives candidate i's `shape_of`, and
    `mesh(i)` its unit mesh, which only the finalists need. Up to `REFINED`, a smaller `top` gives
    the start of the same list.
    """
    priors, none = np.asarray(priors, np.float64), np.zeros(len(priors))
    sizes = none if sizes is None else np.asarray(sizes, np.float64)
    if top < 1:
        raise ValueError(f"the number of matches must be at least 1, not {top}")
    if np.isnan(priors).any() or sizes.shape != priors.shape or not np.isfinite(sizes).all():
        raise ValueError("each candidate needs a prior, and a finite size if any has one")
    prior = Prior(priors, none if doubts is None else np.asarray(doubts))
    return Cascade(Fitter(scan), prior, shape, mesh, sizes).best(np.arange(len(priors)), top)


@dataclass(frozen=True)
class Cascade:
    """A scan, and all that is known of the candidates, by their numbers. See `rerank`."""

    fitter: Fitter
    prior: Prior
    shape: Callable[[int], Shape]
    mesh: Callable[[int], Mesh]
    sizes: np.ndarray

    def best(self, candidates: np.ndarray, top: int) -> list[Fit]:
        """The `top` best of these candidates, posed, best first."""
        if len(candidates) > max(SHORTLIST, top):
            candidates = np.array(list(self._promising(candidates, GLANCE, max(SHORTLIST, top))))
        finalists = self._promising(candidates, CLOSER_LOOK, max(FINALISTS, top))
        trials = [self._try(i, upright) for i, rivals in finalists.items() for upright in rivals]
        for count, steps in (max(REFINED, top), 1), (POLISHED, POLISH_STEPS):
            leaders = {trial.candidate for trial in _best_of_each(trials)[:count]}
            trials = [self._improve(t, steps) if t.candidate in leaders else t for t in trials]
        return [
            Fit(trial.candidate, self.fitter.pose(trial.upright), trial.error, trial.score)
            for trial in _best_of_each(trials)[:top]
        ]

    def _promising(
        self, candidates: np.ndarray, effort: Effort, count: int
    ) -> dict[int, list[UprightPose]]:
        """The best `count` candidates and their poses, taken in turn by score and by fit alone.

        A coarse cost cannot yet tell a perfect fit from a good one, so the prior must not bar it.
        """
        found = [
            self.fitter.search(self.shape(i), self.sizes[i], effort) for i in candidates.tolist()
        ]
        least = np.array([costs[0] for _, costs in found])
        orders = np.argsort([-self.prior.score(candidates, least), least], axis=1, kind="stable")
        chosen = {}
        for place in list(dict.fromkeys(orders.T.ravel()))[:count]:
            poses, costs = found[place]
            rivals = poses[costs <= RIVAL * costs[0]].tolist()
            chosen[int(candidates[place])] = list(map(UprightPose._make, rivals))
        return chosen

    def _try(self, i: int, upright: UprightPose) -> _Trial:
        error, proposal = self.fitter.compare(self.shape(i), self.mesh(i), upright)
        score = float(self.prior.score(i, cost_of(error, upright, self.sizes[i])))
        return _Trial(i, upright, error, score, proposal)

    def _improve(self, trial: _Trial, steps: int) -> _Trial:
        """Take steps, halving any that makes the fit worse."""
        for _ in range(steps):
            new = self._try(trial.candidate, trial.proposal)
            halfway = UprightPose._make((np.add(trial.upright, trial.proposal) / 2).tolist())
            trial = new if new.error < trial.error else trial._replace(proposal=halfway)
        return trial


def _best_of_each(trials: list[_Trial]) -> list[_Trial]:
    """Each candidate's best trial, best first."""
    best: dict[int, _Trial] = {}
    for trial in sorted(trials, key=lambda trial: -trial.score):
        best.setdefault(trial.candidate, trial)
    return list(best.values())
