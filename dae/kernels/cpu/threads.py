"""How kernels get their threads.

There is no BLAS or OpenMP pool here. Their threads spin while they wait and take equal shares, so
one busy core stalls them all. These threads sleep, and take tasks as they come free.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model

from retrieval.compiled.threads import cores

WORK_PER_THREAD = 2_000_000  # multiply-adds: about as long as it takes to wake a thread
WATCH_SECONDS = 2e-4  # for a helper's last task, before sleeping

# The caller works too, so it has one helper fewer than cores. None starts before it is needed.
_helpers = ThreadPoolExecutor(max(cores() - 1, 1), "dae-kernels")


def spread(run: Callable[[np.ndarray], None], count: int, work: int) -> None:
    """Call `run(tasks)` here and on as many threads as `work`, in multiply-adds, deserves.

    They all `claim` from `tasks`, which holds the number of claims so far and the `count` of
    tasks. A helper that has not started when these run out is called off, so concurrent callers
    never queue for one another.
    """
    tasks, threads = np.array([0, count], np.int64), min(cores(), count, work // WORK_PER_THREAD)
    helpers = [_helpers.submit(run, tasks) for _ in range(threads - 1)]
    try:
        run(tasks)
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        # Each thread ends with one claim in vain.
        if started and not _soon_reaches(tasks, count + 1 + len(started)):
            for helper in started:
                helper.result()


def _soon_reaches(tasks: np.ndarray, claims: int) -> bool:
    """Watch the claims briefly: to sleep and be woken would take longer than most waits."""
    deadline = perf_counter() + WATCH_SECONDS
    while tasks[0] < claims:
        if perf_counter() > deadline:
            return False
    return True


def spread_map(function: Callable[[int], np.ndarray], items: range) -> list[np.ndarray]:
    """`map` on the kernels' own threads, so that kernels inside it take only the idle ones."""
    results, remaining = {}, iter(items)

    def run(_: np.ndarray) -> None:
        try:
            for item in remaining:
                results[item] = function(item)
        finally:
            list(remaining)  # after an error or Ctrl-C, leave the other threads nothing to do

    spread(run, len(items), len(items) * WORK_PER_THREAD)  # with no claims, it sleeps to wait
    return [results[item] for item in items]


class Claims(types.SimpleIteratorType):
    """Numba's type for what `claim` gives. Its value is the address of the tasks."""

    def __init__(self) -> None:
        super().__init__("Claims", types.int64)


@register_model(Claims)
class _ClaimsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, claims: Claims) -> None:
        super().__init__(manager, claims, ir.IntType(64).as_pointer())


@intrinsic
def claim(typing: Any, tasks: Any) -> Any:
    """`for task in claim(tasks)` takes one free task after another, until there is none."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(tasks)(context, builder, args[0]).data

    return Claims()(tasks), generate


@lower_builtin("iternext", Claims)
@iternext_impl(RefType.UNTRACKED)
def _claim_next(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    one = ir.IntType(64)(1)
    task = builder.atomic_rmw("add", args[0], one, "acq_rel")
    result.yield_(task)
    result.set_valid(builder.icmp_signed("<", task, builder.load(builder.gep(args[0], [one]))))
