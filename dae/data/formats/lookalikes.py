"""Images that pass for depth and hold no distances: z-buffers, disparities, stretched pictures.

Along a line of pixels on a plane, the *reciprocal* of depth changes evenly. A disparity and a
z-buffer are linear in that reciprocal, so in them the value itself changes evenly.
"""

from typing import NamedTuple

import numpy as np

from dae.data.formats.depth import OWN_IMAGE, sampled_readings
from dae.data.formats.pixels import SATURATED
from dae.support.errors import InputError

LINES, SAMPLES = 3000, 24  # how many lines are tried, and how many pixels on each
STRAIGHT = 0.02  # of a line's range of values: the residual below which it lies on a plane
CLEARLY = 1.5  # one fit's residual is this many times the other's
CHANCE_VOTES, MAJORITY = 20, 3  # the curved things of a real room give up to about 12 such votes
CROWDED = 0.85  # a z-buffer's median lies between this and 1
KINECT_VALUES, KINECT_HOLE = (300, 1100), 2047  # of a Kinect's raw 11 bits
FINEST_STEP = 5e-5  # metres; the units of sensors are multiples of it
FEWEST_VALUES = 24  # fewer different values show no pattern

Z_BUFFER = "a z-buffer, or inverse depth; turn it into metres with its near and far planes"
RAW_KINECT = "a Kinect's raw disparity; have its driver give millimetres"
DISPARITY = "a disparity, or inverse depth; depth is focal length times baseline over disparity"


class Votes(NamedTuple):
    """Along how many lines the value changes `even`ly, and along how many its reciprocal does."""

    even: int
    against: int
    is_ramp: bool = False  # whether those have one slope all over, as a made-up image has


def check_is_distance(stored: np.ndarray, name: str, has_unit: bool = False) -> None:
    """Refuse a depth image's values (H, W) if they show themselves to be something else.

    Where they only suggest it, a user who `has_unit` for them is believed.
    """
    readings = sampled_readings(stored)
    if len(np.unique(readings)) < FEWEST_VALUES:
        return
    votes = _vote(stored)
    if cause := _other_meaning(stored, readings, votes):
        raise ValueError(f"{name}: holds no distances: it looks like {cause}")
    is_crowded = np.median(readings) > CROWDED and readings.max() <= 1 and (stored > 0).mean() > 0.5
    is_measured = votes.against > CHANCE_VOTES or _come_in(readings, FINEST_STEP)
    if is_crowded and not is_measured and not has_unit:
        raise InputError(
            f"{name}: its values crowd below 1, so it looks like {Z_BUFFER}. If they are metres, "
            "give that as their scale",
            "depth_scale",
        )


def _other_meaning(stored: np.ndarray, readings: np.ndarray, votes: Votes) -> str:
    top = float(stored.max(where=np.isfinite(stored), initial=0))
    if _is_stretched(stored, readings, top):
        return f"a picture of depth, scaled to 0..{max(top, 1):g}; {OWN_IMAGE}"
    is_even = votes.even > CHANCE_VOTES + MAJORITY * votes.against
    if is_even and top <= 1:
        return Z_BUFFER
    low, high = KINECT_VALUES
    if _come_in(readings, 1) and low < np.median(readings) <= readings.max() < high:
        if is_even or top == KINECT_HOLE:
            return RAW_KINECT
    elif is_even and not votes.is_ramp:
        return DISPARITY
    return ""


def _vote(stored: np.ndarray) -> Votes:
    """Try lines that run down or across, over a sixth to a half of the image."""
    rng, along = np.random.default_rng(0), np.arange(SAMPLES)
    axis = rng.integers(2, size=LINES)
    longest = np.array(stored.shape)[axis] // (2 * SAMPLES)
    if not longest.all():
        return Votes(0, 0)
    strides = rng.integers((longest + 2) // 3, longest + 1)
    steps = np.eye(2, dtype=int)[axis] * strides[:, None]  # (L, 2)
    starts = rng.integers(stored.shape - steps * (SAMPLES - 1))
    rows, columns = starts.T[..., None] + steps.T[..., None] * along
    values = stored[rows, columns]  # (L, S)
    read = ((values > 0) & (values < np.float32(SATURATED))).all(axis=1)
    values, strides, axis = values[read].astype(np.float64), strides[read], axis[read]

    design = np.column_stack([np.ones(SAMPLES), along])
    to_line = design @ np.linalg.pinv(design)  # projects samples onto their least-squares line
    with np.errstate(all="ignore"):
        even = (values @ to_line - values).std(axis=1)
        reciprocal = (1 / ((1 / values) @ to_line) - values).std(axis=1)
    spans = np.ptp(values, axis=1)
    on_plane = np.minimum(even, reciprocal) < STRAIGHT * spans
    against = int(np.count_nonzero(on_plane & (CLEARLY * reciprocal < even)))
    votes = on_plane & (CLEARLY * even < reciprocal)
    slopes = [(spans / strides)[votes & (axis == way)] for way in np.unique(axis[votes])]
    return Votes(int(votes.sum()), against, all(np.ptp(s) < s.max() / 10 for s in slopes))


def _is_stretched(stored: np.ndarray, readings: np.ndarray, top: float) -> bool:
    """Whether the values come in the 255 steps of a picture, or fill a picture's range."""
    if any(top <= white and _come_in(readings, white / 255) for white in (1, SATURATED)):
        return True
    from_zero = bool(stored.min(where=stored > 0, initial=readings.max()) < 0.02 * top)
    if top == 255:
        return from_zero
    # Depth that was cut off at one metre has many such pixels, or comes in its sensor's steps.
    is_cut_off = (stored == top).mean() > 0.01 or _come_in(readings, FINEST_STEP)
    return abs(top - 1) < 1e-6 and (from_zero or not is_cut_off)


def _come_in(readings: np.ndarray, step: float) -> bool:
    """Whether all readings are whole multiples of `step`."""
    multiples = readings / step
    return bool((np.abs(multiples - np.rint(multiples).clip(1)) < 0.01).all())
