"""The objects that a user names in a frame, as numbered masks."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from dae.data.scan import Frame, Scan
from dae.methods.base import Method
from dae.segment import segment

MOST_OBJECTS = 100


def instance_masks(instances: np.ndarray, numbers: Iterable[int] = ()) -> dict[int, np.ndarray]:
    """The masks of those `numbers` in an instance image (H, W), or of all but 0."""
    present = np.unique(instances[instances != 0]).tolist()
    wanted = list(numbers) or present
    _check_count(len(wanted))
    if missing := sorted(set(wanted) - set(present)):
        raise ValueError(f"there is no instance {missing[0]}")
    return {number: instances == number for number in wanted}


def prompt_masks(
    frame: Frame | Scan,
    clicks: Sequence[Sequence[float]] = (),
    boxes: Sequence[Sequence[float]] = (),
    method: Method | None = None,
) -> dict[int, np.ndarray]:
    """`segment` one object for each click and then for each box, numbered from 1.

    Each clicked object leaves out the other clicks, which parts neighbours that touch.
    """
    _check_count(len(clicks) + len(boxes))
    clicks = list(dict.fromkeys(map(tuple, clicks)))
    cut = partial(segment, frame, method=method)
    masks = [cut([click], [other for other in clicks if other != click]) for click in clicks]
    return dict(enumerate(masks + [cut(box=box) for box in boxes], 1))


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_OBJECTS:
        raise ValueError(f"a scene takes from 1 to {MOST_OBJECTS} objects, and there are {count:,}")
