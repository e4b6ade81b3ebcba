"""`kernel` and `inner`: Numba's `njit`, with a cache that is never stale and never required.

A compiled function holds a copy of every function and constant that it uses, yet Numba's own cache
watches only the file that it stands in. It also raises an error if no folder can be written.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numba import config, njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

from retrieval.compiled.sources import source_digest

# The "numpy" error model drops the test for zero that stops a division from being vectorised.
# Unless `fastmath` is given, a function takes it from whichever caller happens to come first.
# Reference counts (`_nrt`) are slow to compile, and threads contend for them.
OPTIONS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable | None = None, allocates: bool = False, **options: Any) -> Any:
    """Compile a function that Python calls. It releases the GIL, and is kept on disk.

    Only one that `allocates` may make or return arrays.
    """
    if function is None:
        return partial(kernel, allocates=allocates, **options)
    compiled = njit(nogil=True, **OPTIONS | {"_nrt": allocates} | options)(function)
    if not config.DISABLE_JIT:
        with suppress(RuntimeError):  # there is no folder to write to
            compiled._cache = _SourceCache(function)
    return compiled


def inner(function: Callable | None = None, **options: Any) -> Any:
    """Compile a function that only compiled code may call, which takes about half as long."""
    decorate = njit(no_cpython_wrapper=True, **OPTIONS | options)
    return decorate if function is None else decorate(function)


def plain(array: np.ndarray, dtype: type) -> np.ndarray:
    """An array as kernels take it. A strided or read-only one would be compiled for anew."""
    return np.require(array, dtype, ["C", "A", "W"])


class _SourceCache(FunctionCache):
    """Files are named by `source_digest`, so not even a killed writer can pass old code off."""

    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        self._digest, base = source_digest(function.__module__), self._impl.filename_base
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{base}.{self._digest}", None)
        self._pattern = f"{base.rpartition('-')[0]}-*.nb?"  # the function, at any line

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):  # a full disk costs only the time to compile again
            for path in Path(self.cache_path).glob(self._pattern):
                if self._digest not in path.name:
                    path.unlink(missing_ok=True)
            super().save_overload(*arguments)
