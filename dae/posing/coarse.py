"""The cascade's first stages: which candidates are worth rendering, and at which poses."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from dae.posing.fitter import YAWS, Fitter
from dae.support.parallel import stop_if_abandoned
from retrieval.compiled.threads import cores, spread
from retrieval.fit.align import NOWHERE, Round, Search, search
from retrieval.fit.evidence import NO_SUPPORT
from retrieval.fit.shapes import Models
from retrieval.fit.sides import every_side

RIVAL = 0.15  # a second pose whose misfit is at most this much more is rendered too
DIRECTIONS = 60  # from which a model with no support is looked at; neighbours are 26° apart
DEEPER = 0.2  # metres below a guessed floor at which SUNK models start
AT_A_TIME = 64  # models in one kernel call, which Ctrl-C cannot interrupt


class Lie(Enum):
    """How a model may be turned."""

    UPRIGHT = "on its base"
    SUNK = "on its base, below where an unseen floor was guessed to be"
    RESTING = "on another stable side"
    FREE = "any way"


class Effort(NamedTuple):
    """How hard to search: how the models lie, from how many of the YAWS, and in which rounds."""

    lie: Lie
    yaws: int
    rounds: tuple[Round, ...]


GLANCE = Effort(
    Lie.UPRIGHT,
    yaws=4,
    rounds=(
        Round(points=16, steps=0, survivors=6),
        Round(points=24, steps=1, survivors=2),
        Round(points=48, steps=3, survivors=1, stretches=True),
    ),
)
CLOSER_LOOK = Effort(
    Lie.UPRIGHT,
    yaws=12,
    rounds=(
        Round(points=16, steps=0, survivors=20),
        Round(points=32, steps=2, survivors=5),
        Round(points=64, steps=3, survivors=2, stretches=True),
        Round(points=192, steps=3, survivors=2, stretches=True),
    ),
)
TIPPED = Effort(
    Lie.RESTING,
    yaws=4,
    rounds=(
        Round(points=16, steps=0, survivors=12),
        Round(points=32, steps=2, survivors=2),
        Round(points=96, steps=3, survivors=1, stretches=True),
    ),
)
SUNK = TIPPED._replace(lie=Lie.SUNK)
_THOROUGH = (
    Round(points=16, steps=1, survivors=96),
    Round(points=32, steps=3, survivors=16),
    Round(points=96, steps=4, survivors=4),
    Round(points=256, steps=4, survivors=2, stretches=True),
)
RESTING, FREE = Effort(Lie.RESTING, 12, _THOROUGH), Effort(Lie.FREE, 12, _THOROUGH)


class Lead(NamedTuple):
    """A coarse pose (4, 3) of a candidate."""

    candidate: int
    pose: np.ndarray
    misfit: float
    lie: Lie


class Coarse:
    """Searches one scan for the poses of its candidates, whose stable `sides` are (C, S, 3, 3)."""

    def __init__(self, fitter: Fitter, models: Models, sides: np.ndarray) -> None:
        self.fitter, self.models, self.sides = fitter, models, sides
        self.level = fitter.level_outlines()

    def leads(self, candidates: np.ndarray, effort: Effort) -> list[Lead]:
        """Each candidate's best poses. One that cannot lie that way has none."""
        evidence, ground = self.fitter.evidence, self.fitter.support.ground
        if effort.lie is Lie.FREE:
            outlines, support = self.fitter.facing_outlines(), NO_SUPPORT
            sides = np.tile(every_side(DIRECTIONS), (len(candidates), 1, 1, 1))
        else:
            outlines, support = self.level, -ground.height
            upright = np.tile(np.eye(3), (len(candidates), 1, 1, 1))
            sides = self.sides[candidates] if effort.lie is Lie.RESTING else upright
        if effort.lie is Lie.SUNK:
            evidence, support = self.fitter.unsupported, support - DEEPER
        outlines, rounds = outlines[:: YAWS // effort.yaws].copy(), np.array(effort.rounds)
        shares = min(max(cores(), -(-len(candidates) // AT_A_TIME)), len(candidates))

        def search_share(first: int) -> list[Lead]:
            chosen, own = candidates[first::shares].copy(), sides[first::shares].copy()
            how = Search(outlines, own, rounds, support, effort.lie is Lie.FREE)
            poses, misfits = search(evidence, self.models, chosen, how)
            return [
                Lead(int(chosen[m]), poses[m, k], float(misfits[m, k]), effort.lie)
                for m, k in np.argwhere(misfits < NOWHERE).tolist()
            ]

        stop_if_abandoned()
        found = [lead for share in spread(search_share, range(shares)) for lead in share]
        return sorted(found, key=lambda lead: (lead.misfit, lead.candidate))


def rivals(leads: list[Lead], most: int) -> dict[int, list[Lead]]:
    """By candidate, its best lead and those that are nearly as good, such as a dresser's back."""
    found: dict[int, list[Lead]] = {}
    for lead in sorted(leads, key=lambda lead: lead.misfit):
        own = found.setdefault(lead.candidate, [])
        if not own or (len(own) < most and lead.misfit <= own[0].misfit + RIVAL):
            own.append(lead)
    return found
