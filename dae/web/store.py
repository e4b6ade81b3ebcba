"""The frames that clients have opened. They live in memory only."""

import hashlib
import threading
from collections import OrderedDict
from functools import cache

from dae.data.builtin import builtin_room
from dae.data.formats.pixels import MAX_PIXELS
from dae.data.scan import Scan
from dae.geometry.ground import grounded

EXAMPLES = ("bedroom", "living room", "bathroom")  # in the order of `builtin_room`'s seeds
MOST_FRAMES, MOST_PIXELS = 64, 8 * MAX_PIXELS


class Frames:
    """Grounded frames under ids that follow their content. The longest unused one goes first."""

    def __init__(self) -> None:
        self._frames: OrderedDict[str, Scan] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, frame: Scan) -> str:
        """Keep a frame, and return its id."""
        assert frame.up is not None
        digest = hashlib.sha256(frame.depth.tobytes())
        digest.update(repr((frame.camera, frame.up.tolist(), frame.height)).encode())
        key = digest.hexdigest()[:32]
        with self._lock:
            self._frames[key] = frame
            self._frames.move_to_end(key)
            kept = self._frames.values()
            while len(kept) > MOST_FRAMES or sum(f.depth.size for f in kept) > MOST_PIXELS:
                self._frames.popitem(last=False)
        return key

    def get(self, key: str) -> Scan | None:
        """The frame, if it is still kept."""
        with self._lock:
            if key in self._frames:
                self._frames.move_to_end(key)
            return self._frames.get(key)


@cache
def example(name: str) -> Scan:
    """One of `EXAMPLES`. Its floor is estimated, as an upload's is."""
    depth, _, camera = builtin_room(EXAMPLES.index(name))
    return grounded(Scan(depth, depth > 0, camera))
