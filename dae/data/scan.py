"""One object in one depth frame, and labelled collections of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from dae.support.parallel import thread_map
from render.camera import Camera

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Scan:
    """A real scan or a rendered view.

    `depth` (H, W) is the whole frame in float32 metres, 0 where there is no reading, and the
    boolean `mask` (H, W) marks the object. `up` (3,) is a unit vector in camera coordinates and
    `height` is the camera's above the floor; `dae.geometry.ground.grounded` estimates missing ones.
    """

    depth: np.ndarray
    mask: np.ndarray
    camera: Camera
    up: np.ndarray | None = None
    height: float | None = None


class Frame(NamedTuple):
    """Depth as in `Scan`, and an image (H, W) that holds each object's instance number."""

    depth: np.ndarray
    instances: np.ndarray
    camera: Camera


class Record(NamedTuple):
    """One labelled object. `split` is "train" or "test", and `scene` names its room."""

    frame: str
    instance: int
    label: str
    split: str
    scene: str


@dataclass(frozen=True)
class ScanSet:
    """Labelled objects, grouped by frame. Frames are read when needed, from any thread."""

    records: tuple[Record, ...]
    read_frame: Callable[[str], Frame]

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Scan]:
        return self.map(lambda scan, _: scan)

    def where(self, keep: Callable[[Record], bool]) -> "ScanSet":
        """The objects whose record passes `keep`."""
        return replace(self, records=tuple(filter(keep, self.records)))

    def map(self, function: Callable[[Scan, Record], T]) -> Iterator[T]:
        """Apply `function` to every object, in order, with frames spread over threads."""

        def over_frame(records: list[Record]) -> list[T]:
            depth, instances, camera = self.read_frame(records[0].frame)
            return [function(Scan(depth, instances == r.instance, camera), r) for r in records]

        frames = [list(group) for _, group in groupby(self.records, lambda r: r.frame)]
        for results in thread_map(over_frame, frames):
            yield from results
