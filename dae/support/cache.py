"""The cache of derived arrays. It follows the code that made them, and keeps within a limit."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from dae.support.storage import Tensors, load_tensors, save_tensors
from retrieval.compiled.sources import source_digest

LIMIT_GB = 5.0  # unless $DAE_CACHE_GB gives another
SLACK = 0.1  # the share of the limit that is cleared at a time, so that listing the cache is rare
ENTRIES = f"*/{'[0-9a-f]' * 32}.safetensors"  # nothing else in the folder is ours to delete

_room: dict[tuple[Path, float], float] = {}  # the bytes that may be added before the next listing
_trimming = threading.Lock()


def cache_folder() -> Path:
    """Where derived data is kept: $DAE_CACHE, or the user's cache folder."""
    return Path(os.environ.get("DAE_CACHE") or platformdirs.user_cache_dir("depth-dae"))


def cache_limit() -> float:
    """The most bytes that the cache may hold."""
    text = os.environ.get("DAE_CACHE_GB") or LIMIT_GB
    try:
        return 1e9 * float(text)
    except ValueError:
        raise ValueError(f"$DAE_CACHE_GB must be a number of gigabytes, not {text!r}") from None


def cached(kind: str, key: object, compute: Callable[[], Tensors]) -> Tensors:
    """The result of `compute`, kept under `kind`.

    `repr(key)` must cover all that it depends on besides code. A damaged entry is computed again,
    and a cache that cannot be written is done without.
    """

    def path() -> Path:
        text = source_digest(compute.__module__) + repr(key)
        name = hashlib.sha256(text.encode()).hexdigest()[:32]
        return cache_folder() / kind / f"{name}.safetensors"

    entry = path()
    with suppress(OSError, ValueError):
        tensors = load_tensors(entry)[0]
        with suppress(OSError):
            os.utime(entry)  # it is now the last to be dropped
        return tensors
    tensors = compute()
    if path() == entry:  # or else the key changed meanwhile, as a renderer does when it fails
        with suppress(OSError):
            save_tensors(entry, tensors)
            _keep_within_limit(entry.stat().st_size)
    return tensors


def _keep_within_limit(added: int) -> None:
    """Drop the entries that have gone unused the longest."""
    folder, limit = cache_folder(), cache_limit()
    with _trimming:
        _room[folder, limit] = _room.get((folder, limit), 0) - added
        if _room[folder, limit] >= 0:
            return
        entries = [(path.stat(), path) for path in folder.glob(ENTRIES)]
        total = sum(status.st_size for status, _ in entries)
        goal = limit if total <= limit else (1 - SLACK) * limit
        for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime_ns):
            if total > goal:
                path.unlink(missing_ok=True)
                total -= status.st_size
        _room[folder, limit] = min(limit - total, SLACK * limit)
