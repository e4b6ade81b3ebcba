"""Peers run in a process of their own, set up as suits them, which ours is spared.

PyTorch and JAX allocate large temporaries in every step. By default glibc maps each one afresh,
and the page faults take about as long as the arithmetic.
"""

import gc
import os
import pkgutil
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import get_context
from unittest.mock import patch

ENVIRONMENT = {
    "MALLOC_MMAP_MAX_": "0",  # large blocks come from the heap,
    "MALLOC_ARENA_MAX": "1",  # on any thread,
    "MALLOC_TRIM_THRESHOLD_": str(2**36),  # which keeps what is freed,
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # and has huge pages, as NumPy's arrays do
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # we share the card
}

_peers = []  # in their process


class Apart:
    """A peer in that process. It is made by `maker`, as in "module:Class", and has `run()`."""

    def __init__(self, maker, *arguments):
        self.number = _there(_make, maker, arguments)

    def call(self, method, *arguments):
        """What one of the peer's methods returns."""
        return _there(_call, self.number, method, arguments)

    def elapsed(self):
        """The seconds that `run()` takes, without those for reaching the process."""
        return _there(_time, self.number)


def dismiss():
    """Free the memory of all the peers."""
    if _process.cache_info().currsize:
        _there(_forget)


@cache
def _process():
    pool = ProcessPoolExecutor(1, get_context("spawn"))
    with patch.dict(os.environ, ENVIRONMENT):
        pool.submit(int).result()  # starts it
    return pool


def _there(function, *arguments):
    try:
        return _process().submit(function, *arguments).result()
    except BrokenProcessPool:  # a peer that crashes must not fail the tests that follow
        _process.cache_clear()
        raise


def _make(maker, arguments):
    _peers.append(pkgutil.resolve_name(maker)(*arguments))
    return len(_peers) - 1


def _call(number, method, arguments):
    return getattr(_peers[number], method)(*arguments)


def _time(number):
    start = time.perf_counter()
    _peers[number].run()
    return time.perf_counter() - start


def _forget():
    _peers.clear()
    gc.collect()
