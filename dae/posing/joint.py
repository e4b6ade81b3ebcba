"""One pose for an object that several cameras saw.

The first views each propose models and poses. A proposal is then judged in every view, and improved
by Gauss-Newton steps on the residuals of all of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.posing.cascade import BACKWARDS, Cascade, Fit
from dae.posing.fitter import Fitter
from dae.support.parallel import thread_map
from retrieval.fit import reference
from retrieval.fit.reference import GROWTH, TURN, UNKNOWNS, Scaling, free_unknowns

PROPOSERS, PROPOSALS = 2, 4  # views that run the cascade, and the least that each hands on
STEPS = 4
UPRIGHT = 0.9999  # a cosine


class View(NamedTuple):
    """A further scan of the object, and the motion (4, 4) from the first camera to its own."""

    scan: Scan
    from_first: np.ndarray


def best_together(cascade: Cascade, views: Sequence[View], top: int) -> list[Fit]:
    """`Cascade.best`, for its own scan and further `views`. Poses lead to its own camera."""
    fitters = [cascade.fitter, *(Fitter(view.scan) for view in views)]
    links = [np.eye(4), *(view.from_first for view in views)]
    proposals = [
        replace(fit, pose=np.linalg.inv(link) @ fit.pose)
        for fitter, link in zip(fitters[:PROPOSERS], links, strict=False)
        for fit in cascade.on(fitter).best(max(top, PROPOSALS))
    ]
    best: dict[int, Fit] = {}
    refined = thread_map(lambda fit: _refined(fit, cascade, fitters, links), proposals)
    for fit in sorted(refined, key=lambda fit: -fit.score):
        best.setdefault(fit.candidate, fit)
    return list(best.values())[:top]


def _refined(fit: Fit, cascade: Cascade, fitters: list[Fitter], links: list[np.ndarray]) -> Fit:
    first, models, i = cascade.fitter, cascade.models, fit.candidate
    pose = first.pose(fit.pose)
    tilted = pose[2, 2] < UPRIGHT * np.linalg.norm(pose[2])
    free = free_unknowns(Scaling(models.scalings[i]), tilted or cascade.loose)
    tried = []
    for _ in range(STEPS + 1):
        matrix, rows, found = first.matrix(pose), [], []
        for fitter, link in zip(fitters, links, strict=True):
            judged, own = fitter.residuals(
                models, i, cascade.mesh(i), fitter.pose(link @ matrix), free
            )
            turn = (
                first.to_camera.T @ link[:3, :3].T @ fitter.to_camera
            )  # from its world to the first's
            own[:TURN], own[TURN:GROWTH] = turn @ own[:TURN], turn @ own[TURN:GROWTH]
            rows.append(own)
            found.append((judged.error, judged.misfit, judged.handicap, judged.turned_away))
        error, misfit, handicap, away = np.mean(found, axis=0).tolist()
        score = float(cascade.prior.score(i, misfit + handicap)) - BACKWARDS * away
        tried.append((misfit + handicap, replace(fit, pose=matrix, error=error, score=score)))

        stacked, arms = np.hstack(rows), models.hulls[i] @ pose[:3]
        foot, support = arms[arms[:, 2].argmin()], first.evidence.setting.support
        jacobian, (residuals, weights) = stacked[:UNKNOWNS].T, stacked[UNKNOWNS:]
        pose = reference.step(pose, jacobian, residuals, weights, free, foot, support, 0.0)
    return min(tried, key=lambda pair: pair[0])[1]
