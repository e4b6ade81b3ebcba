"""How the CPU's kernels are compiled."""

from typing import Any

from retrieval.compiled import jit

# Kernels allocate nothing, so they go without Numba's reference counts (`_nrt`), which threads
# would contend for. Of the fast-math licences only fusing a·b + c is given, so NaN survives.
OPTIONS: dict[str, Any] = {"_nrt": False, "fastmath": {"contract"}}

kernel = jit.kernel(**OPTIONS)
inner = jit.inner(**OPTIONS)
inline = jit.inner(forceinline=True, **OPTIONS)
