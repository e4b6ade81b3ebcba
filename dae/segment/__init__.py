"""Cut one object out of a depth frame, given clicks or a box. See docs/segmentation.md."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from dae.data.scan import Frame, Scan, frame_of
from dae.segment.cues import Terrain
from dae.segment.cuts import Box, box_around, cut_at_clicks, cut_in_box, unshunned
from dae.segment.finder import Judge, learnt_cuts, mask_of
from dae.segment.graph import build_graph, find_floor

Pixel = tuple[int, int]

PROMPTS = ("click", "box")
MOST_POINTS = 100
SMALLEST_BOX = 3  # pixels a side
HEAD_START = 0.1  # in class probability, of the cut that geometry favours


def segment(
    frame: Frame | Scan,
    clicks: Sequence[Sequence[float]] = (),
    excluded: Sequence[Sequence[float]] = (),
    box: Sequence[float] | None = None,
    method: Judge | None = None,
) -> np.ndarray:
    """The mask (H, W) of the object under `clicks`, or in `box`, and not under `excluded`.

    Points are (x, y), and a box is (x0, y0, x1, y1) with both corners in it. Given a scan, its
    whole frame is searched. The result is never empty, and holds only pixels that have a reading.
    A `method` that has learnt to find objects makes the cuts, and any that gives class
    probabilities chooses among them. An excluded point only ever takes pixels away.
    """
    if not len(clicks) and box is None:
        raise ValueError("give a click on the object, or a box around it")
    if len(clicks) + len(excluded) > MOST_POINTS:
        raise ValueError(f"give at most {MOST_POINTS} points")
    frame = frame_of(frame)
    inside, outside = ([_pixel(point, frame) for point in points] for points in (clicks, excluded))
    bounds = None if box is None else _bounds(box, frame)
    if bounds and not inside and 2 * bounds.half_sides.min() < SMALLEST_BOX:
        raise ValueError("the box is too small to hold an object")
    patches = frame.patches
    floor = find_floor(patches)
    for x, y in inside:
        if (x, y) in outside:
            raise ValueError(f"the point {x},{y} is both clicked and excluded")
        if bounds and not (bounds.left <= x <= bounds.right and bounds.top <= y <= bounds.bottom):
            raise ValueError(f"the click at {x},{y} is outside the box")
        if patches.labels[y, x] < 0:
            raise ValueError(f"there is no depth reading at {x},{y}; click elsewhere on the object")
        if floor[patches.labels[y, x]]:
            raise ValueError(f"the click at {x},{y} is on the floor; click on the object itself")
    if bounds and (patches.labels[bounds.window] < 0).all():
        raise ValueError("there is no depth reading in the box")
    if not (masks := _cuts(frame, inside, bounds, method)):
        raise ValueError("the box holds nothing but floor")
    mask = _surest(masks, frame, method)
    if outside and not (mask := mask & _allowed(frame, inside, outside)).any():
        raise ValueError("the box holds nothing but floor and what is excluded")
    return mask


def prompted(scan: Scan, prompt: str, method: Judge | None = None) -> np.ndarray:
    """The cut from a "click" at the innermost point of `scan.mask`, or from its bounding "box".

    Where `segment` would refuse the click, it moves to the innermost point that is accepted, as a
    user's would. Any mask that has a reading gets a cut.
    """
    if prompt not in PROMPTS:
        raise ValueError(f"the prompt must be one of {', '.join(PROMPTS)}, not {prompt!r}")
    if not scan.depth[scan.mask].any():
        raise ValueError("the mask covers no pixel that has a depth reading")
    patches = scan.frame.patches
    box = box_around(scan.mask)
    if prompt == "box" and (masks := _cuts(scan.frame, [], box, method)):
        return _surest(masks, scan.frame, method)
    labels, within = patches.labels[box.window], scan.mask[box.window]
    inwards = distance_transform_edt(np.pad(within, 1))[1:-1, 1:-1] * (labels >= 0)
    off_floor = inwards * ~find_floor(patches)[labels]
    y, x = divmod(int((off_floor if off_floor.any() else inwards).argmax()), labels.shape[1])
    click = box.left + x, box.top + y
    masks = _cuts(scan.frame, [click], box if prompt == "box" else None, method)
    return _surest(masks, scan.frame, method)


def overlap(mask: np.ndarray, truth: np.ndarray) -> float:
    """The intersection over union of two masks."""
    return int(np.count_nonzero(mask & truth)) / (int(np.count_nonzero(mask | truth)) or 1)


def _cuts(
    frame: Frame, clicks: list[Pixel], box: Box | None, method: Judge | None
) -> list[np.ndarray]:
    """The different masks that the prompt may mean, likeliest first. None is empty."""
    labels, within = frame.patches.labels, np.zeros(frame.depth.shape, bool)
    clicked = [labels[y, x] for x, y in clicks]
    graph = build_graph(frame.patches, clicked)
    cuts = cut_in_box(graph, box, clicked) if box else cut_at_clicks(graph, clicked)
    if method and (finder := method.finder):
        terrain, count = Terrain(graph), 1 if box else len(clicked)
        cues = terrain.of_box(box, clicked) if box else terrain.of_clicks(clicked)
        learnt = learnt_cuts(graph, cues, count, finder.ties).patches
        learnt = learnt.reshape(-1, count, len(graph.floor)).max(axis=1)
        cuts = np.vstack([learnt[learnt.any(axis=1)], cuts])
    cuts[:, clicked], within[box.window if box else ...] = True, True
    different = {cut.tobytes(): cut for cut in cuts if cut.any()}
    return [mask_of(cut, labels) & within for cut in different.values()]


def _allowed(frame: Frame, clicks: list[Pixel], excluded: list[Pixel]) -> np.ndarray:
    """The pixels (H, W) that excluded points leave."""
    labels = frame.patches.labels
    clicked = [labels[y, x] for x, y in clicks]
    shunned = [labels[y, x] for x, y in excluded if labels[y, x] >= 0]
    allowed = mask_of(unshunned(build_graph(frame.patches, clicked), clicked, shunned), labels)
    for patch in set(clicked) & set(shunned):  # each of its pixels follows the nearest point
        rows, columns = np.nonzero(labels == patch)
        near, far = (
            np.min([np.hypot(columns - x, rows - y) for x, y in points], axis=0)
            for points in (clicks, excluded)
        )
        allowed[rows, columns] &= near < far
    return allowed


def _surest(masks: list[np.ndarray], frame: Frame, method: Judge | None) -> np.ndarray:
    """The mask whose class `method` is surest of, which is the one most like a whole object."""
    if method is None or len(masks) == 1:
        return masks[0]
    sureness = []
    for mask in masks:
        if not (posterior := method.probabilities(method.describe_scan(frame.scan(mask)))):
            return masks[0]
        sureness.append(max(posterior.values()))
    sureness[0] += HEAD_START
    return masks[np.argmax(sureness)]


def _pixel(point: Sequence[float], frame: Frame) -> Pixel:
    height, width = frame.depth.shape
    if len(point) != 2:
        raise ValueError(f"a point is two numbers, X,Y, not {len(point)}")
    x, y = point
    if not (-0.5 <= x < width - 0.5 and -0.5 <= y < height - 0.5):
        raise ValueError(f"the point {x},{y} is outside the {width}x{height} frame")
    return round(x), round(y)


def _bounds(box: Sequence[float], frame: Frame) -> Box:
    """Any two opposite corners, as the part of the box that is in the frame."""
    height, width = frame.depth.shape
    if len(box) != 4 or not all(abs(value) < 1e9 for value in box):
        raise ValueError("a box is four numbers of pixels, X0,Y0,X1,Y1")
    (x0, x1), (y0, y1) = (sorted(map(round, box[axis::2])) for axis in (0, 1))
    if x1 < 0 or y1 < 0 or x0 >= width or y0 >= height:
        raise ValueError(f"the box {x0},{y0},{x1},{y1} is outside the {width}x{height} frame")
    return Box(max(x0, 0), max(y0, 0), min(x1, width - 1), min(y1, height - 1))
