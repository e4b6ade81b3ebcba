"""Spread work that releases the GIL over the cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

from retrieval.compiled.threads import cores

T = TypeVar("T")
R = TypeVar("R")

_abandoned: ContextVar[threading.Event] = ContextVar("whether the work is no longer wanted")


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads. It works only a little ahead of its reader, so memory stays flat."""
    pending: deque[Future[R]] = deque()
    workers = cores()
    pool, abandoned = ThreadPoolExecutor(workers), threading.Event()

    def work(item: T) -> R:
        _abandoned.set(abandoned)
        return function(item)

    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """For long work under `thread_map`: end it if Ctrl-C or an error has stopped the reader."""
    if (abandoned := _abandoned.get(None)) and abandoned.is_set():
        raise CancelledError
