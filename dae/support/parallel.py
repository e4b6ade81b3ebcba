"""Spread work that releases the GIL over the cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from retrieval.compiled.threads import cores

T = TypeVar("T")
R = TypeVar("R")

_abandoned: ContextVar[threading.Event] = ContextVar("whether the work is no longer wanted")
_limiting, _limited = threading.RLock(), list[Callable[[], None]]()  # how to undo it, for each map


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on threads. It works only a little ahead of its reader, so memory stays flat."""
    pending: deque[Future[R]] = deque()
    workers = cores()
    pool, abandoned = ThreadPoolExecutor(workers), threading.Event()

    def work(item: T) -> R:
        _abandoned.set(abandoned)
        return function(item)

    try:
        with _blas_on_one_thread():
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


@contextmanager
def _blas_on_one_thread() -> Iterator[None]:
    """The cores are taken, and BLAS's own threads would spin on them. The last map undoes it."""
    with _limiting:
        _limited.append(
            _limited[0] if _limited else _blas().limit(limits=1).restore_original_limits
        )
    try:
        yield
    finally:
        with _limiting:
            restore = _limited.pop()
            if not _limited:
                restore()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
