"""What the server holds, in memory only: its index, and the scans that clients have opened."""

import hashlib
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dae.data.builtin import builtin_room
from dae.data.formats.pixels import MAX_PIXELS
from dae.data.scan import Frame
from dae.data.survey import Survey
from dae.index import Index
from dae.scene import point_cloud, to_scene
from dae.segment.things import Thing
from render.camera import transform

EXAMPLES = ("bedroom", "living room", "bathroom")  # in the order of `builtin_room`'s seeds
MOST_PLACES, MOST_PIXELS = 64, 8 * MAX_PIXELS
CLOUD_POINTS = 160 * 120
SAME_DEPTH = 0.02  # as a share of it


class LiveIndex:
    """An index that follows the updates of its folder."""

    def __init__(self, index: Index) -> None:
        self._index, self._lock = index, threading.Lock()

    def get(self) -> Index:
        """The latest one. A request that is under way keeps the one that it was given."""
        with self._lock:
            self._index = self._index.latest()
            return self._index


@dataclass(frozen=True, eq=False)
class Place:
    """An opened scan, with the sample of its points that clients draw."""

    survey: Survey

    @cached_property
    def cloud(self) -> tuple[np.ndarray, np.ndarray]:
        """Places (N, 3) in the scene, and greys (N,)."""
        return point_cloud(self.survey, CLOUD_POINTS)

    @cached_property
    def cameras(self) -> np.ndarray:
        """The matrices (F, 4, 4) from each frame's camera to the scene."""
        return to_scene(self.survey) @ self.survey.poses

    @property
    def pixels(self) -> int:
        """Of all its frames."""
        return sum(frame.depth.size for frame in self.survey.frames)

    def frame(self, view: int) -> Frame:
        """A frame by the number that a client gave."""
        if not 0 <= view < len(self.survey.frames):
            raise ValueError(f"the views are 0 to {len(self.survey.frames) - 1}, not {view}")
        return self.survey.frames[view]

    def points_on(self, thing: Thing) -> list[int]:
        """Which points of the `cloud` fall on a thing's mask in some frame, at the depth there."""
        places, on = self.cloud[0], np.zeros(len(self.cloud[0]), bool)
        for view, scan in thing.scans.items():
            own = transform(np.linalg.inv(self.cameras[view]), places)
            with np.errstate(all="ignore"):
                pixels = scan.camera.project(own).round()
            shown = ((pixels >= 0) & (pixels < scan.depth.shape[::-1])).all(axis=1)
            u, v = pixels[shown].astype(int).T
            on[shown] |= scan.mask[v, u] & np.isclose(own[shown, 2], scan.depth[v, u], SAME_DEPTH)
        return np.flatnonzero(on).tolist()


class Places:
    """Places under ids that follow their content. The longest unused one goes first."""

    def __init__(self) -> None:
        self._places: OrderedDict[str, Place] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, place: Place) -> str:
        """Keep a place, and return its id."""
        digest = hashlib.sha256(place.survey.poses.tobytes() + place.cameras.tobytes())
        for frame in place.survey.frames:
            digest.update(frame.depth.tobytes() + repr(frame.camera).encode())
        key = digest.hexdigest()[:32]
        with self._lock:
            self._places[key] = place
            self._places.move_to_end(key)
            kept = self._places.values()
            while len(kept) > MOST_PLACES or sum(each.pixels for each in kept) > MOST_PIXELS:
                self._places.popitem(last=False)
        return key

    def get(self, key: str) -> Place | None:
        """The place, if it is still kept."""
        with self._lock:
            if key in self._places:
                self._places.move_to_end(key)
            return self._places.get(key)


@cache
def example(name: str) -> Frame:
    """One of `EXAMPLES`. Its floor is estimated, as an upload's is."""
    depth, _, camera = builtin_room(EXAMPLES.index(name))
    return Frame(depth, camera)
