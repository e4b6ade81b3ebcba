"""Threads for kernels, which release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(function: Callable[[int], T], starts: Sequence[int]) -> list[T]:
    """`map` on threads of its own, so that callers share nothing. One job needs no thread."""
    if len(starts) < 2:
        return [function(start) for start in starts]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, starts))
