"""How kernels get their threads.

There is no BLAS or OpenMP pool here. Their threads spin while they wait and take equal shares, so
one busy core stalls them all. These threads sleep, and take tasks as they come free.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from retrieval.compiled.threads import cores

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


@intrinsic
def claim(typing: Any, counter: Any) -> Any:
    """Add 1 to the int64 counter[0] atomically and return what it was: a thread's next task."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(counter)(context, builder, args[0])
        return builder.atomic_rmw("add", array.data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), generate
