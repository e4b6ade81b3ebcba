"""How kernels get their threads and their memory.

There is no BLAS or OpenMP pool here. Their threads spin while they wait and take equal shares, so
one busy core stalls them all. These threads sleep, and take tasks as they come free.
"""

import math
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from retrieval.compiled.threads import cores

ALIGNMENT = 64  # bytes: a vector that straddles two cache lines costs two loads
WORK_PER_THREAD = 4_000_000  # multiply-adds: about as long as it takes to wake a thread

# The caller works too, so it has one helper fewer than cores. None starts before it is needed.
_helpers = ThreadPoolExecutor(max(cores() - 1, 1), "dae-kernels")


def spread(run: Callable[[np.ndarray], None], work: int) -> None:
    """Call `run(tasks)` here and on as many threads as `work`, in multiply-adds, deserves.

    `tasks` is the counter from which they all claim. A helper that has not started when this
    thread runs out of tasks is called off, so concurrent callers never queue for one another.
    """
    tasks = np.zeros(1, np.int64)
    threads = min(cores(), work // WORK_PER_THREAD)
    helpers = [_helpers.submit(run, tasks) for _ in range(threads - 1)]
    try:
        run(tasks)
    finally:
        for helper in [helper for helper in helpers if not helper.cancel()]:
            helper.result()


def spread_map(function: Callable[[int], np.ndarray], items: range) -> list[np.ndarray]:
    """`map` on the kernels' own threads, so that kernels inside it take only the idle ones."""
    results, remaining = {}, iter(items)

    def run(_: np.ndarray) -> None:
        try:
            for item in remaining:
                results[item] = function(item)
        finally:
            list(remaining)  # after an error or Ctrl-C, leave the other threads nothing to do

    spread(run, len(items) * WORK_PER_THREAD)
    return [results[item] for item in items]


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Like `np.zeros`, starting on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


class Workspace(threading.local):
    """Each thread's reusable arrays. Fresh memory would cost a page fault every 4 kB."""

    def __init__(self) -> None:
        self.arrays: dict[Hashable, np.ndarray] = {}
        self.results: int | None = None  # how many this step has made; None outside a step

    def scratch(self, name: Hashable, *shape: int, dtype: type = np.float32) -> np.ndarray:
        """An array that is valid until this thread asks for `name` again."""
        size = math.prod(shape)
        if name not in self.arrays or self.arrays[name].size < size:
            self.arrays[name] = aligned_zeros((size,), dtype)
        return self.arrays[name][:size].reshape(shape)

    def result(self, *shape: int) -> np.ndarray:
        """An operation's output. Within a step, it takes the place of the previous step's."""
        if self.results is None:
            return np.empty(shape, np.float32)
        self.results += 1
        return self.scratch(self.results, *shape)

    def step(self, function: Callable[..., object], *args: object) -> np.ndarray:
        """A copy of `function(*args)`, whose operations reuse the memory of the last step."""
        self.results = 0
        try:
            return np.array(function(*args))
        finally:
            self.results = None


workspace = Workspace()
