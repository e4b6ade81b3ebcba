"""How well objects are found with no prompt: mask mAP, and F1 of what a scene places."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dae.data.labelled import FrameTruth, ScanSet
from dae.index import Index
from dae.scene import furnish
from dae.segment import overlap
from dae.segment.things import find_in_frame
from dae.support.parallel import thread_map
from dae.support.progress import track

IOUS = 0.25, 0.5


class Find(NamedTuple):
    """A mask (H, W) that is said to be an object of a class."""

    mask: np.ndarray
    label: str
    score: float


class Verdict(NamedTuple):
    """Whether a find was right."""

    label: str
    score: float
    right: bool


def evaluate_finding(index: Index, scans: ScanSet) -> dict[str, Any]:
    """The figures on all frames of `scans`, over the classes that the method knows."""
    finder = index.finder

    def judge(read: Callable[[], FrameTruth]) -> tuple[list[str], list[list[Verdict]]]:
        truth = read()
        things, scene = find_in_frame(truth.frame, finder), furnish(index, truth.frame)
        found = [Find(t.scan.mask, t.label, t.chance) for t in things if t.label]
        placed = [
            Find(thing.scan.mask, scene.matches[number].label, thing.chance)
            for number, thing in scene.things.items()
            if scene.matches[number].label in finder.classes
        ]
        judged = [verdicts(found, truth, iou) for iou in IOUS] + [verdicts(placed, truth, IOUS[0])]
        return [label for label in truth.labels if label and label in finder.classes], judged

    frames = scans.frames()
    labels, judged = zip(*track(thread_map(judge, frames), "finding", len(frames)), strict=True)
    truths = [label for each in labels for label in each]
    *found, placed = ([v for frame in kind for v in frame] for kind in zip(*judged, strict=True))
    per_class = {
        label: [
            average_precision([v for v in each if v.label == label], truths.count(label))
            for each in found
        ]
        for label in sorted(set(truths))
    }
    right = sum(verdict.right for verdict in placed)
    return {
        "frames": len(frames),
        "objects": len(truths),
        "ious": IOUS,
        "mask_map": np.mean(list(per_class.values()), axis=0).tolist(),
        "per_class": per_class,
        "precision": right / max(len(placed), 1),
        "recall": right / len(truths),
        "f1": 2 * right / (len(placed) + len(truths)),
    }


def verdicts(finds: Sequence[Find], truth: FrameTruth, least_iou: float) -> list[Verdict]:
    """Best first, each find claims the unclaimed object of its class that it overlaps most.

    A find on an object that is marked but not listed counts neither way.
    """
    judged, claimed = [], np.zeros(len(truth.masks), bool)
    labels = np.array(truth.labels, object)
    for find in sorted(finds, key=lambda find: -find.score):
        ious = np.array([overlap(find.mask, mask) for mask in truth.masks])
        own = ious * (labels == find.label) * ~claimed
        if right := bool(own.max(initial=0) >= least_iou):
            claimed[own.argmax()] = True
        if right or not any(
            i >= least_iou and n is None for i, n in zip(ious, labels, strict=True)
        ):
            judged.append(Verdict(find.label, find.score, right))
    return judged


def average_precision(judged: Sequence[Verdict], objects: int) -> float:
    """The area under the precision-recall curve, made monotonic as in PASCAL VOC."""
    right = np.array([v.right for v in sorted(judged, key=lambda v: -v.score)], bool)
    precisions = np.cumsum(right) / np.arange(1, len(right) + 1)
    return float(np.maximum.accumulate(precisions[::-1])[::-1][right].sum() / objects)
