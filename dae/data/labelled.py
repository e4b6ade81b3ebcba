"""Labelled objects, frame by frame."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from dae.data.formats.table import Record
from dae.data.scan import Frame, Scan
from dae.support.errors import warn
from dae.support.parallel import thread_map
from dae.support.progress import track
from render.camera import Camera

T = TypeVar("T")


class LabelledFrame(NamedTuple):
    """Depth as in `Frame`, and an image (H, W) that holds each object's instance number."""

    depth: np.ndarray
    instances: np.ndarray
    camera: Camera


class FrameTruth(NamedTuple):
    """All the marked objects of a frame. A label is "" for a thing of no class, or None if the
    object is marked but not listed.
    """

    frame: Frame
    masks: list[np.ndarray]
    labels: list[str | None]


@dataclass(frozen=True)
class ScanSet:
    """Labelled objects, grouped by frame. Frames are read when needed, from any thread.

    `read_whole` is for frames that know more objects than are listed: it also gives their labels.
    """

    records: tuple[Record, ...]
    read_frame: Callable[[str], LabelledFrame]
    read_whole: Callable[[str], tuple[LabelledFrame, Mapping[int, str]]] | None = None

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
            frame = Frame(depth, camera)
            return [function(frame.scan(instances == r.instance), r) for r in records]

        frames = [list(group) for _, group in groupby(self.records, lambda r: r.frame)]
        for results in thread_map(over_frame, frames):
            yield from results

    def frames(self) -> list[Callable[[], FrameTruth]]:
        """For each frame, a function that reads it."""

        def read(records: list[Record]) -> FrameTruth:
            name, whole = records[0].frame, self.read_whole
            (depth, instances, camera), more = whole(name) if whole else (self.read_frame(name), {})
            labels = {**more, **{record.instance: record.label for record in records}}
            numbers = np.unique(instances[(instances != 0) & (depth > 0)]).tolist()
            masks = [instances == number for number in numbers]
            return FrameTruth(Frame(depth, camera), masks, [labels.get(n) for n in numbers])

        return [partial(read, list(group)) for _, group in groupby(self.records, lambda r: r.frame)]

    def shared_rooms(self) -> list[str]:
        """The rooms that have test objects and others too, and so flatter the test figures."""
        test = {record.scene for record in self.records if record.split == "test"}
        return sorted(test & {record.scene for record in self.records if record.split != "test"})


def inspect_scans(scans: ScanSet, name: object) -> tuple[ScanSet, str]:
    """Read every frame of the set `name`, so that a fault shows before any time is spent.

    Returns the objects that have readings, and a digest of all depth, masks and cameras.
    """

    def look(scan: Scan, _: Record) -> tuple[bool, bytes, bytes]:
        of_depth = hashlib.sha256(scan.depth.data).digest()
        rest = np.packbits(scan.mask).tobytes() + repr(scan.camera).encode()
        return bool(scan.depth[scan.mask].any()), of_depth, rest

    digest, usable, first_in = hashlib.sha256(), set(), dict[bytes, dict[str, Record]]()
    looks = track(scans.map(look), "checking scans", len(scans))
    for (has_readings, of_depth, rest), record in zip(looks, scans.records, strict=True):
        digest.update(of_depth + rest)
        if not has_readings:
            warn(
                f"{name}: leaving out instance {record.instance} of the frame {record.frame}, "
                "which covers no depth reading"
            )
            continue
        twins = first_in.setdefault(of_depth, {})
        if twins and record.split not in twins:
            frames = " and ".join(twin.frame for twin in (*twins.values(), record))
            splits = [*twins, record.split]
            message = f"{name}: the frames {frames} are the same image, in {' and '.join(splits)}"
            if "train" in splits:
                raise ValueError(message)
            warn(message)
        twins.setdefault(record.split, record)
        usable.add(record)
    return scans.where(usable.__contains__), digest.hexdigest()[:32]
