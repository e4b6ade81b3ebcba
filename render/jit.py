"""Numba's cache, where there is a folder for it.

That cache watches only a function's own file, so compiled code in this package takes no function
or constant from another one. A test holds it to that.
"""

from contextlib import suppress
from typing import Any


def cached(compiled: Any) -> Any:
    """Keep the code of an `njit` function on disk, if any folder can be written."""
    with suppress(RuntimeError, AttributeError):  # the second, under NUMBA_DISABLE_JIT
        compiled.enable_caching()
    return compiled
