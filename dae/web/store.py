"""What the server holds, in memory only: its index, and the frames that clients have opened."""

import hashlib
import threading
from collections import OrderedDict
from functools import cache

from dae.data.builtin import builtin_room
from dae.data.formats.pixels import MAX_PIXELS
from dae.data.scan import Frame
from dae.index import Index

EXAMPLES = ("bedroom", "living room", "bathroom")  # in the order of `builtin_room`'s seeds
MOST_FRAMES, MOST_PIXELS = 64, 8 * MAX_PIXELS


class LiveIndex:
    """An index that follows the updates of its folder."""

    def __init__(self, index: Index) -> None:
        self._index, self._lock = index, threading.Lock()

    def get(self) -> Index:
        """The latest one. A request that is under way keeps the one that it was given."""
        with self._lock:
            self._index = self._index.latest()
            return self._index


class Frames:
    """Frames under ids that follow their content. The longest unused one goes first."""

    def __init__(self) -> None:
        self._frames: OrderedDict[str, Frame] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, frame: Frame) -> str:
        """Keep a frame, and return its id."""
        digest = hashlib.sha256(frame.depth.tobytes())
        digest.update(repr((frame.camera, frame.ground.up.tolist(), frame.ground.height)).encode())
        key = digest.hexdigest()[:32]
        with self._lock:
            self._frames[key] = frame
            self._frames.move_to_end(key)
            kept = self._frames.values()
            while len(kept) > MOST_FRAMES or sum(f.depth.size for f in kept) > MOST_PIXELS:
                self._frames.popitem(last=False)
        return key

    def get(self, key: str) -> Frame | None:
        """The frame, if it is still kept."""
        with self._lock:
            if key in self._frames:
                self._frames.move_to_end(key)
            return self._frames.get(key)


@cache
def example(name: str) -> Frame:
    """One of `EXAMPLES`. Its floor is estimated, as an upload's is."""
    depth, _, camera = builtin_room(EXAMPLES.index(name))
    return Frame(depth, camera)
