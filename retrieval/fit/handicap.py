"""What speaks against a pose, however well it fits. It is added to the misfit, a logarithm."""

import math

from retrieval.fit.evidence import NO_SUPPORT, Setting
from retrieval.fit.pose import Placed, arm_of
from retrieval.fit.reference import SUPPORT_REACH
from retrieval.fit.vectors import Vector, dot, inlined, inner

FLOATING = 0.1  # for not standing on the support
SIZE_SLACK = 0.25  # in the logarithm of the scale, around the likely size
STRETCHED = 0.04  # for any stretch at all, so that the true model wins in its own proportions
STRETCH_COST = 0.1  # times the length of the stretch
UNSEEN = 0.15  # times the logarithm of how many times larger the model looks than its seen part


@inlined
def oversize(at: Placed, size: float) -> float:
    """The logarithm of how far a pose's scale lies above the likely range; negative below it."""
    ratio = math.log(at.scale / size) if size > 0 else 0.0
    return ratio - min(max(ratio, -SIZE_SLACK), SIZE_SLACK)


@inner
def handicap(at: Placed, foot: Vector, size: float, seen: float, setting: Setting) -> float:
    """For floating, an unlikely scale, stretching, and being `seen` only in part (a share).

    A large model can explain a small patch with any piece of itself, so it must not come free.
    """
    gap = (at.origin[2] + foot[2] - setting.support) / (SUPPORT_REACH * at.scale)
    floating = FLOATING * min(gap * gap, 1.0) * (setting.support > NO_SUPPORT)
    stretch = math.sqrt(dot(at.stretch, at.stretch))
    stretching = STRETCHED * (stretch > 0) + STRETCH_COST * stretch
    return floating + oversize(at, size) ** 2 + stretching - UNSEEN * math.log(seen)


@inlined
def turned_away(at: Placed, front: Vector, setting: Setting) -> float:
    """From 0 if a model's `front` faces the open room, or it has none, to 1 if it faces a wall."""
    x, y, _ = arm_of(at, front)
    facing = (x * setting.open_x + y * setting.open_y) / at.scale
    return dot(front, front) * min(max(0.7 - facing, 0.0), 1.0)
