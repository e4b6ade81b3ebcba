"""Each thread's reusable memory. Fresh memory would cost a page fault every 4 kB."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dae.kernels.cpu.matrix import Matrix
from retrieval.compiled.lanes import aligned_zeros


class Workspace(threading.local):
    """Scratch arrays, and the results of a step's operations."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.matrices: dict[int, Matrix] = {}
        self.results: int | None = None  # how many this step has made; None outside a step

    def scratch(self, name: str, *shape: int, dtype: type = np.float32) -> np.ndarray:
        """An array that is valid until this thread asks for `name` again."""
        if name not in self.arrays or self.arrays[name].shape != shape:
            self.arrays[name] = aligned_zeros(shape, dtype)
        return self.arrays[name]

    def result(self, batch: int, width: int) -> Matrix:
        """An operation's output. Within a step, it takes the place of the previous step's."""
        if self.results is None:
            return Matrix.empty(batch, width)
        self.results += 1
        known = self.matrices.get(self.results)
        if known is None or known.shape != (batch, width):
            known = self.matrices[self.results] = Matrix.empty(batch, width)
        return known

    @contextmanager
    def step(self) -> Iterator[None]:
        """Operations in here reuse the memory of the last step's."""
        self.results = 0
        try:
            yield
        finally:
            self.results = None


workspace = Workspace()
