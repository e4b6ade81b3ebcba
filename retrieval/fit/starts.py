"""Where fits begin: a model's box, laid against the box around the scan.

An *outline* (5, 3) is the scan's box in some frame: that frame's three axes, then the low and the
high corner along them. Each side of the model (see `sides.py`) is set in each outline.
"""

import numpy as np

from retrieval.fit.reference import SUPPORT_REACH
from retrieval.fit.vectors import Vector, inlined, inner, minus, plus, product, put, row, times

LOW, HIGH = 3, 4
TRIM = 0.005  # the share of points left out at each end of an outline
SHORT = 0.1  # a scan this much shorter than the model, as a share, may lie at either end of it
OVERHANG = 0.2  # of a rigid model's size: a scan that is this much longer cannot be of it
STARTS_AN_OUTLINE = 16  # at most, for one side: four scales, each at two ends of two axes


def outlines(points: np.ndarray, frame: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """The outlines (T, 5, 3) of points (N, 3), in a `frame` (3, 3) turned about its third axis."""
    (x, y, z), cos, sin = frame, np.cos(yaws)[:, None], np.sin(yaws)[:, None]
    axes = np.stack([cos * x + sin * y, cos * y - sin * x, np.tile(z, (len(yaws), 1))], axis=1)
    places, cut = np.sort(axes @ points.T), int(TRIM * len(points))
    return np.concatenate([axes, places[:, None, :, cut], places[:, None, :, -1 - cut]], axis=1)


@inner
def add_starts(
    boxes: np.ndarray,
    side: np.ndarray,
    hull: np.ndarray,
    size: float,
    rigid: bool,
    support: float,
    poses: np.ndarray,
    count: int,
) -> int:
    """Write the starts of one side in the outlines `boxes` after `count` poses; count them all."""
    low, high = _box_of(hull, side)
    length, width, height = plus(minus(high, low), (1e-3, 1e-3, 1e-3))
    for outline in boxes:
        (x0, y0, bottom), (x1, y1, top) = row(outline, LOW), row(outline, HIGH)
        standing = (top - support) / height
        spanning = max(max((x1 - x0) / length, (y1 - y0) / width), 1e-3)
        raised = size if rigid else max((top - bottom) / height, spanning)
        lift = top - raised * height
        supported = bottom - support < 3 * max(raised, size)
        for scale, base, worthwhile in (
            (standing, support, supported and not rigid and standing >= 0.7 * spanning),
            (spanning, support, not rigid and spanning > 1.1 * standing),  # the top is hidden
            (raised, lift, lift - support > SUPPORT_REACH * raised),  # it is on something else
            (size, support, supported and (rigid or size > 1.3 * max(standing, spanning))),
        ):
            spare_x, spare_y = scale * length - (x1 - x0), scale * width - (y1 - y0)
            overhang = max(-min(spare_x, spare_y), max(top - base - scale * height, base - bottom))
            if not worthwhile or (rigid and overhang > OVERHANG * scale):
                continue
            for end_x in _ends(x0, x1, spare_x > SHORT * scale):
                for end_y in _ends(y0, y1, spare_y > SHORT * scale):
                    x = (x0 + x1 + end_x * spare_x - scale * (low[0] + high[0])) / 2
                    y = (y0 + y1 + end_y * spare_y - scale * (low[1] + high[1])) / 2
                    _place(outline, side, scale, (x, y, base - scale * low[2]), poses[count])
                    count += 1
    return count


@inner
def add_last_resort(outline: np.ndarray, size: float, pose: np.ndarray) -> None:
    """An upright start in the middle of the scan, for a model that is too small for any other."""
    for i in range(3):
        put(pose, i, times(row(outline, i), size))
    put(pose, 3, _in_world(outline, times(plus(row(outline, LOW), row(outline, HIGH)), 0.5)))


@inlined
def _box_of(hull: np.ndarray, side: np.ndarray) -> tuple[Vector, Vector]:
    low = high = product(side, row(hull, 0))
    for i in range(len(hull)):
        x, y, z = product(side, row(hull, i))
        low = min(low[0], x), min(low[1], y), min(low[2], z)
        high = max(high[0], x), max(high[1], y), max(high[2], z)
    return low, high


@inlined
def _in_world(outline: np.ndarray, p: Vector) -> Vector:
    level = plus(times(row(outline, 0), p[0]), times(row(outline, 1), p[1]))
    return plus(level, times(row(outline, 2), p[2]))


@inlined
def _place(
    outline: np.ndarray, side: np.ndarray, scale: float, origin: Vector, pose: np.ndarray
) -> None:
    for i in range(3):
        put(pose, i, times(_in_world(outline, (side[0, i], side[1, i], side[2, i])), scale))
    put(pose, 3, _in_world(outline, origin))


@inlined
def _ends(low: float, high: float, short: bool) -> range:
    """Where to match a model to a scan along one axis: at the low end (1), high end (-1) or middle.

    The side that faces the camera is sure to be the object's own. A model that stuck out there
    would let the scan settle on its inner surfaces.
    """
    near = int(low > 0) - int(high < 0)
    return range(-1, 2, 2) if short else range(near, near + 1)
