"""Pose candidate models in a scan, and re-rank them by how well they explain it.

A cascade spends little on many candidates and much on few: a glance at all of them and a closer
look at the best, both through their distance fields, then rendering and comparing the finalists.
docs/fitting.md describes the method.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.geometry.ground import grounded
from render.camera import placement, world_to_camera
from render.mesh import Mesh
from render.raster import rasterise
from retrieval.fit.align import Pose, compare, cost_of, search
from retrieval.fit.evidence import gather, outlines, window
from retrieval.fit.field import mesh_field

CANDIDATES = 640  # the most that are worth passing to `rerank`
SHORTLIST = 56  # get the closer look
FINALISTS = 24  # are rendered
REFINED = 12  # take a step on their true mesh
POLISHED, POLISH_STEPS = 4, 4
RIVAL = 1.2  # a second pose at most this much worse is rendered too, such as a dresser's back
POOR_ERROR = 0.045  # metres
EXACT = 0.007  # metres: a lower cost suggests the very object that was scanned
FIT_WEIGHT, EXACT_WEIGHT = 0.4, 20.0  # of the logarithm of the cost, above that and below it
MEDIOCRE = 0.021  # metres: from this cost on, a candidate's doubt counts in full

Shape = Mapping[str, np.ndarray]


class Effort(NamedTuple):
    """How hard to search: the starting yaws, and rounds of (points, steps, poses that go on)."""

    turns: int
    rounds: np.ndarray


GLANCE = Effort(4, np.array([[16, 0, 6], [24, 1, 2], [48, 2, 1]]))
CLOSER = Effort(12, np.array([[16, 0, 24], [32, 2, 6], [64, 3, 3], [256, 2, 2]]))


@dataclass(frozen=True, eq=False)
class Fit:
    """One posed candidate.

    `pose` (4, 4) takes its unit mesh to the camera. `error` is the mean distance in metres between
    the scan and the posed model (see `retrieval.fit.align.compare`), and `score` joins it with the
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
    """A candidate at a rendered pose, its fit error, and the pose to try next."""

    candidate: int
    pose: Pose
    error: float
    proposal: Pose


def shape_of(mesh: Mesh) -> dict[str, np.ndarray]:
    """What `rerank` needs of a unit mesh besides its triangles: about 58 kB."""
    return mesh_field(mesh.vertices, mesh.faces)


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
    priors = np.asarray(priors, np.float64)
    likely = np.zeros(len(priors)) if sizes is None else np.asarray(sizes, np.float64)
    if top < 1:
        raise ValueError(f"the number of matches must be at least 1, not {top}")
    if np.isnan(priors).any() or likely.shape != priors.shape or not np.isfinite(likely).all():
        raise ValueError("each candidate needs a prior, and a finite size if any has one")
    fitter = _Fitter(scan, shape, mesh, likely)
    doubted = np.zeros(len(priors)) if doubts is None else doubts
    chosen = np.arange(len(priors))
    if len(chosen) > max(SHORTLIST, top):
        costs = np.array([cost[0] for _, cost in fitter.search(chosen, GLANCE)])
        chosen = _promising(_score(priors, doubted, costs), costs, max(SHORTLIST, top))
    found = fitter.search(chosen, CLOSER)
    costs = np.array([cost[0] for _, cost in found])

    trials = []
    scores = _score(priors[chosen], doubted[chosen], costs)
    for place in _promising(scores, costs, max(FINALISTS, top)):
        poses, cost = found[place]
        rivals = poses[cost <= RIVAL * cost[0]].tolist()
        trials += [fitter.attempt(int(chosen[place]), tuple(pose)) for pose in rivals]

    def score(trial: _Trial) -> float:
        i = trial.candidate
        return float(_score(priors[i], doubted[i], cost_of(trial.error, trial.pose, likely[i])))

    for count, steps in (max(REFINED, top), 1), (POLISHED, POLISH_STEPS):
        leaders = {trial.candidate for trial in _best_of_each(trials, score)[:count]}
        trials = [
            fitter.improve(trial, steps) if trial.candidate in leaders else trial
            for trial in trials
        ]
    return [
        Fit(trial.candidate, fitter.matrix(trial.pose), trial.error, score(trial))
        for trial in _best_of_each(trials, score)[:top]
    ]


def _score(prior: np.ndarray, doubt: np.ndarray, cost: np.ndarray | float) -> np.ndarray:
    """Prior and fit together. A near-perfect fit overrules the prior; a mediocre one nudges it."""
    closeness = np.log(EXACT / cost)
    fit = closeness * np.where(closeness > 0, EXACT_WEIGHT, FIT_WEIGHT)
    return prior + fit - doubt * np.interp(cost, (EXACT, MEDIOCRE), (0, 1))


def _promising(scores: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """The places of the best `count`, taken in turn by score and by fit alone.

    A coarse cost cannot yet tell a perfect fit from a good one, so the prior must not bar it.
    """
    orders = np.argsort([-scores, costs], axis=1, kind="stable")
    return np.array(list(dict.fromkeys(orders.T.ravel()))[:count], int)


def _best_of_each(trials: list[_Trial], score: Callable[[_Trial], float]) -> list[_Trial]:
    """Each candidate's best trial, best first."""
    best: dict[int, _Trial] = {}
    for trial in sorted(trials, key=score, reverse=True):
        best.setdefault(trial.candidate, trial)
    return list(best.values())


class _Fitter:
    """Fits candidates to one scan."""

    def __init__(
        self,
        scan: Scan,
        shape: Callable[[int], Shape],
        mesh: Callable[[int], Mesh],
        sizes: np.ndarray,
    ) -> None:
        scan = grounded(scan)
        assert scan.up is not None and scan.height is not None
        self.shape, self.mesh, self.sizes = shape, mesh, sizes
        rows, columns = window(scan.mask & (scan.depth > 0))
        self.camera = c = scan.camera.window(rows, columns)
        self.to_camera = world_to_camera(scan.up, scan.height)
        projection = np.array([[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]]) @ self.to_camera[:3]
        self.evidence = gather(scan.depth, scan.mask, rows, columns, projection)
        self.outlines = outlines(self.evidence.points, CLOSER.turns)

    def search(self, chosen: np.ndarray, effort: Effort) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each chosen candidate's best coarse poses and their costs."""
        boxes = self.outlines[:: CLOSER.turns // effort.turns].copy()
        found = []
        for i in chosen.tolist():
            shape = self.shape(i)
            model = shape["cells"], shape["box"], shape["samples"], shape["extents"]
            found.append(search(self.evidence, boxes, *model, self.sizes[i], effort.rounds))
        return found

    def matrix(self, pose: Pose) -> np.ndarray:
        """Unit mesh to camera, (4, 4)."""
        return self.to_camera @ placement(pose[3], pose[4], pose[:3])

    def attempt(self, i: int, pose: Pose) -> _Trial:
        """Render a candidate and compare it with the scan."""
        drawn = rasterise(self.mesh(i), self.matrix(pose)[None], self.camera)[0]
        shape = self.shape(i)
        return _Trial(i, pose, *compare(self.evidence, drawn, shape["cells"], shape["box"], pose))

    def improve(self, trial: _Trial, steps: int) -> _Trial:
        """Take steps, halving any that makes the fit worse."""
        for _ in range(steps):
            new = self.attempt(trial.candidate, trial.proposal)
            if new.error < trial.error:
                trial = new
            else:
                trial = trial._replace(proposal=tuple(np.add(trial.pose, trial.proposal) / 2))
        return trial
