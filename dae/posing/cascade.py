"""The cascade, which spends little on many candidates and much on few.

All get a glance and the best a closer look, both through their distance fields. The finalists are
then rendered and compared with the scan, and the leaders take steps on their true meshes.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from dae.data.scan import Scan
from dae.geometry.support import HAND_SIZE
from dae.posing import coarse
from dae.posing.coarse import Coarse, Lead, Lie, rivals
from dae.posing.confidence import POOR, WRONG_MISFIT, of_look_alike, of_very_model
from dae.posing.fitter import Fitter
from dae.support.errors import InputError
from dae.support.parallel import stop_if_abandoned
from render.mesh import Mesh
from retrieval.compiled.threads import cores, spread
from retrieval.fit.compare import Comparison
from retrieval.fit.reference import STRETCH, Scaling, free_unknowns
from retrieval.fit.shapes import Shape, are_twins, stacked
from retrieval.ranking import Prior

# How many candidates reach each stage after the glance:
SHORTLIST = 40  # the closer look
TIPPED = 12  # being tried on their other sides, if the object is furniture
TUMBLED = 128  # being tried every way, if it is small
FINALISTS = 16  # being rendered
REFINED = 12  # one step on the true mesh
POLISHED = 4  # POLISH_STEPS more

POLISH_STEPS = 2
BARELY = 1.1  # a model whose scales differ by less than this is also tried unstretched
RIVALS, LOOSE_RIVALS = 2, 4  # poses of one candidate that are rendered
LOOSE_STEPS = 3  # further steps of each finalist, where it is free to tilt
LOOSE_TRUST = 0.1  # of a method's prior: methods learn from upright objects
BY_FAR = 0.25  # of misfit: furniture must fit this much better in an unusual pose than upright

# Taken off the score, as logarithms of the odds against it:
UNUSUAL = 4.0  # furniture that is tipped over, or lower than its floor was thought to be
BACKWARDS = 1.5  # box furniture that faces the wall

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Fit:
    """One posed candidate.

    `pose` (4, 4) takes its unit mesh to the camera. `error` is the mean distance in metres between
    the scan and the posed model (see `retrieval.fit.compare`). `score` joins the fit with the
    prior: higher is better. `confidence` is the probability that the match is right.
    """

    candidate: int
    pose: np.ndarray
    error: float
    score: float
    confidence: float

    @property
    def poor(self) -> bool:
        """Whether the match is not to be trusted."""
        return self.confidence < POOR


class _Trial(NamedTuple):
    """A candidate at a rendered pose, and how it did there."""

    lead: Lead
    free: np.ndarray
    pose: np.ndarray
    found: Comparison
    misfit: float  # with all handicaps
    score: float


def rerank(
    scan: Scan,
    priors: np.ndarray,
    shape: Callable[[int], Shape],
    mesh: Callable[[int], Mesh],
    top: int,
    sizes: np.ndarray | None = None,
    doubts: np.ndarray | None = None,
    scale: str = "uniform",
) -> list[Fit]:
    """The `top` best of C candidates, posed, best first.

    `priors` (C,) are log-similarities, and `sizes` (C,) are likely diagonals in metres. `doubts`
    (C,) are taken off the scores of mediocre fits. `shape(i)` gives candidate i's `shape_of`, and
    `mesh(i)` its unit mesh, which only the finalists need. `scale` is "uniform", "axes", or "fixed"
    at the `sizes`. Up to `REFINED`, a smaller `top` gives the start of the same list.
    """
    priors, none = np.asarray(priors, np.float64), np.zeros(len(priors))
    sizes = none if sizes is None else np.asarray(sizes, np.float64)
    scaling = scaling_named(scale)
    if top < 1:
        raise ValueError(f"the number of matches must be at least 1, not {top}")
    if np.isnan(priors).any() or sizes.shape != priors.shape or not np.isfinite(sizes).all():
        raise ValueError("each candidate needs a prior, and a finite size if any has one")
    if scaling is Scaling.FIXED and not (sizes > 0).all():
        raise ValueError("a fixed scale needs each candidate's size")
    if not len(priors):
        return []
    prior = Prior(priors, none if doubts is None else np.asarray(doubts))
    shapes, scalings = [shape(i) for i in range(len(priors))], np.full(len(priors), scaling)
    return Cascade(Fitter(scan), prior, shapes, mesh, sizes, scalings).best(top)


def scaling_named(name: str) -> Scaling:
    """The `Scaling` of a public name."""
    names = {scaling.name.lower(): scaling for scaling in Scaling}
    if name not in names:
        raise InputError(f"the scale is one of {', '.join(names)}, not {name!r}", "scale")
    return names[name]


class Cascade:
    """A scan, and all that is known of the candidates, by their numbers. See `rerank`."""

    def __init__(
        self,
        fitter: Fitter,
        prior: Prior,
        shapes: Sequence[Shape],
        mesh: Callable[[int], Mesh],
        sizes: np.ndarray,
        scalings: np.ndarray,
    ) -> None:
        self.fitter, self.mesh = fitter, mesh
        small = max(
            fitter.evidence.setting.size, sizes[scalings == Scaling.FIXED].min(initial=np.inf)
        )
        self.loose = fitter.support.loose or small < HAND_SIZE
        trust = LOOSE_TRUST if fitter.support.loose else 1.0
        self.prior = Prior(trust * prior.similarities, trust * prior.doubts)
        self.models = stacked(shapes, sizes, scalings)
        self.coarse = Coarse(fitter, self.models, np.array([shape["sides"] for shape in shapes]))

    def on(self, fitter: Fitter) -> "Cascade":
        """The same candidates, for another scan of the same object."""
        other = copy(self)
        other.fitter, other.coarse = fitter, Coarse(fitter, self.models, self.coarse.sides)
        return other

    def best(self, top: int) -> list[Fit]:
        """The `top` best candidates, posed, best first."""
        return self._finish(self._leads(np.arange(len(self.models.sizes)), top), top)

    def each(self) -> list[Fit]:
        """Every candidate in its own order, posed as if it were the only one."""
        alone = np.arange(len(self.models.sizes))[:, None]
        return [self._finish(self._leads(candidate, 1), 1)[0] for candidate in alone]

    def _leads(self, everyone: np.ndarray, top: int) -> list[Lead]:
        """The coarse poses of the candidates that deserve a closer look."""
        search, shortlist = self.coarse.leads, everyone
        if len(everyone) > max(SHORTLIST, top):
            shortlist = self._promising(search(everyone, coarse.GLANCE), max(SHORTLIST, top))
        leads = search(shortlist, coarse.CLOSER_LOOK)
        likeliest = everyone[np.argsort(-self.prior.similarities[everyone], kind="stable")]
        known = self.fitter.support.known
        if self.loose:
            efforts = (coarse.RESTING, coarse.FREE) if known else (coarse.FREE,)
            return leads + [lead for e in efforts for lead in search(likeliest[:TUMBLED], e)]
        unusual = search(likeliest[:TIPPED], coarse.TIPPED if known else coarse.FREE)
        if known and not self.fitter.support.seen:
            unusual += search(likeliest[:SHORTLIST], coarse.SUNK)
        return leads + [lead for lead in unusual if lead.misfit + BY_FAR < leads[0].misfit]

    def _promising(self, leads: list[Lead], count: int) -> np.ndarray:
        """The best `count` candidates, taken in turn by score and by fit alone.

        A coarse misfit cannot yet tell a perfect fit from a good one, so the prior must not bar it.
        """
        candidates = np.array([lead.candidate for lead in leads])
        misfits = np.array([lead.misfit for lead in leads])
        orders = np.argsort([-self.prior.score(candidates, misfits), misfits], kind="stable")
        return np.array(list(dict.fromkeys(candidates[orders.T.ravel()].tolist()))[:count])

    def _finish(self, leads: list[Lead], top: int) -> list[Fit]:
        """Render the best leads, and improve them on their true meshes."""
        poses = rivals(leads, LOOSE_RIVALS if self.loose else RIVALS)
        finalists = self._promising(leads, max(FINALISTS, top)).tolist()
        trials = _on_cores(self._begin, [lead for i in finalists for lead in poses[i]])
        for count, steps in (max(REFINED, top), 1), (POLISHED, POLISH_STEPS):
            trials = _best_of_each(trials)
            trials[:count] = _on_cores(partial(self._improve, steps=steps), trials[:count])
        trials = _best_of_each(trials)
        trials = _best_of_each(_on_cores(self._unstretched, trials[:POLISHED]) + trials[POLISHED:])
        return [self._fit(trial, trials) for trial in trials[:top]]

    def _begin(self, lead: Lead) -> _Trial:
        tilts = self.loose or lead.lie in (Lie.RESTING, Lie.FREE)
        free = free_unknowns(Scaling(self.models.scalings[lead.candidate]), tilts)
        return self._improve(self._try(lead, free, lead.pose), LOOSE_STEPS * tilts)

    def _unstretched(self, trial: _Trial) -> _Trial:
        """A barely stretched model in its own proportions, if the stretch does not pay."""
        scales = np.linalg.norm(trial.pose[:3], axis=1, keepdims=True)
        if not trial.free[STRETCH] or scales.max() > BARELY * scales.min():
            return trial
        pose = np.vstack([trial.pose[:3] * scales.mean() / scales, trial.pose[3]])
        free = trial.free & free_unknowns(Scaling.UNIFORM, tilts=True)
        plain = self._improve(self._try(trial.lead, free, pose), POLISH_STEPS)
        return plain if plain.score >= trial.score else trial

    def _try(self, lead: Lead, free: np.ndarray, pose: np.ndarray) -> _Trial:
        i = lead.candidate
        found = self.fitter.compare(self.models, i, self.mesh(i), pose, free, lead.lie is Lie.SUNK)
        misfit = found.misfit + found.handicap
        unusual = lead.lie is not Lie.UPRIGHT and not self.loose and self.fitter.support.known
        odds = UNUSUAL * unusual + BACKWARDS * found.turned_away
        return _Trial(lead, free, pose, found, misfit, float(self.prior.score(i, misfit)) - odds)

    def _improve(self, trial: _Trial, steps: int) -> _Trial:
        """Take steps, and keep the best pose that they pass."""
        latest = trial
        for _ in range(steps):
            latest = self._try(trial.lead, trial.free, latest.found.proposal)
            trial = latest if latest.misfit < trial.misfit else trial
        return trial

    def _fit(self, trial: _Trial, trials: list[_Trial]) -> Fit:
        i, found, pixels = trial.lead.candidate, trial.found, len(self.fitter.pixels)
        if self.fitter.support.loose or self.models.scalings[i] == Scaling.FIXED:
            others = sorted(trials, key=lambda t: t.misfit)
            misfits = (t.misfit for t in others if not are_twins(self.models, i, t.lead.candidate))
            sure = of_very_model(found.misfit, next(misfits, WRONG_MISFIT) - trial.misfit, pixels)
        else:
            sure = of_look_alike(
                found.misfit, found.error / self.fitter.evidence.setting.size, pixels
            )
        return Fit(i, self.fitter.matrix(trial.pose), found.error, trial.score, sure)


def _on_cores(function: Callable[[T], _Trial], items: list[T]) -> list[_Trial]:
    """`map`, with an equal share of the items for each core."""
    stop_if_abandoned()
    shares = min(cores(), len(items))
    done = spread(lambda first: [function(item) for item in items[first::shares]], range(shares))
    return [done[i % shares][i // shares] for i in range(len(items))]


def _best_of_each(trials: list[_Trial]) -> list[_Trial]:
    """Each candidate's best trial, best first."""
    best: dict[int, _Trial] = {}
    for trial in sorted(trials, key=lambda trial: -trial.score):
        best.setdefault(trial.lead.candidate, trial)
    return list(best.values())
