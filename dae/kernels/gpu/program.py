"""Kernel launches, written down first and run later: once, or again and again as a CUDA graph.

Knowing a whole step beforehand lets us allocate its memory once, drop the results that nothing
reads, and move the updates to a second stream.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cupy
import numpy as np

from dae.kernels.gpu.source import KERNELS, OPTIONS, source
from dae.support.errors import DeviceError


class Buffer(NamedTuple):
    """Device memory that a program will allocate."""

    number: int
    shape: tuple[int, ...]
    dtype: type


class IfNeeded(NamedTuple):
    """A kernel's output that becomes a null pointer unless something else names the buffer."""

    buffer: Buffer | None


class Address(NamedTuple):
    """Device memory that exists already."""

    pointer: int


class Launch(NamedTuple):
    """One kernel call. Plain ints and floats among `args` stand for the C types of those names."""

    kernel: str
    grid: tuple[int, ...]
    threads: int
    shared_bytes: int
    args: tuple[Any, ...]
    aside: bool  # it runs on the second stream, after all earlier launches
    joins: bool  # it waits for the second stream


@dataclass
class Recording:
    """Launches in order. Two recordings are equal if they would do the same."""

    launches: list[Launch] = field(default_factory=list)
    buffers: int = 0
    arrays: list[Any] = field(default_factory=list, compare=False)  # keeps each Address valid

    def buffer(self, shape: tuple[int, ...], dtype: type) -> Buffer:
        """New memory, which starts as zeros and is shared with nothing."""
        self.buffers += 1
        return Buffer(self.buffers, shape, dtype)

    def launch(
        self,
        kernel: str,
        grid: tuple[int, ...],
        threads: int,
        *args: Any,
        shared_bytes: int = 0,
        aside: bool = False,
        joins: bool = False,
    ) -> None:
        """Append a `Launch`. Device arrays may be among `args`, and None is a null pointer."""
        self.arrays += [arg for arg in args if isinstance(arg, cupy.ndarray)]
        args = tuple(Address(a.data.ptr) if isinstance(a, cupy.ndarray) else a for a in args)
        self.launches.append(Launch(kernel, grid, threads, shared_bytes, args, aside, joins))

    def amend(self, number: int, *args: Any) -> None:
        """Replace the last arguments of an earlier launch."""
        launch = self.launches[number]
        self.launches[number] = launch._replace(args=launch.args[: -len(args)] + args)


class Program:
    """A recording with its memory. `program[buffer]` is the array of a buffer that it names."""

    def __init__(self, recording: Recording, kernels: Mapping[str, Any], *results: Buffer) -> None:
        self.recording = recording
        named = {a for launch in recording.launches for a in launch.args if isinstance(a, Buffer)}
        self._arrays = {b: cupy.zeros(b.shape, b.dtype) for b in named.union(results)}
        self._calls = [
            (launch, kernels[launch.kernel], tuple(map(self._argument, launch.args)))
            for launch in recording.launches
        ]
        self._graph: Any = None

    def __getitem__(self, buffer: Buffer) -> Any:
        return self._arrays[buffer]

    def run(self) -> None:
        """Launch the kernels one by one."""
        for call in self._calls:
            _start(*call)

    def replay(self) -> None:
        """Launch them all with one call, as a graph that is captured on first use."""
        if self._graph is None:
            self._graph = self._capture()
        self._graph.launch()

    def _capture(self) -> Any:
        main, second = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
        main.begin_capture()
        for launch, kernel, args in self._calls:
            if launch.joins:
                main.wait_event(second.record())
            if launch.aside:
                second.wait_event(main.record())
            with second if launch.aside else main:
                _start(launch, kernel, args)
        return main.end_capture()

    def _argument(self, arg: Any) -> np.generic:
        """CuPy passes a NumPy scalar's bytes unchecked, and would widen Python's to 64 bits."""
        if isinstance(arg, IfNeeded):
            arg = arg.buffer if arg.buffer in self._arrays else None
        match arg:
            case None:
                return np.uint64(0)
            case Buffer():
                return np.uint64(self[arg].data.ptr)
            case Address(pointer):
                return np.uint64(pointer)
            case int():
                return np.int32(arg)
            case float():
                return np.float32(arg)
        return arg


def _start(launch: Launch, kernel: Any, args: tuple[np.generic, ...]) -> None:
    kernel(launch.grid, (launch.threads,), args, shared_mem=launch.shared_bytes)


def compile_kernels(precision: str, shared_bytes: int) -> dict[str, Any]:
    """Each of `KERNELS`, loaded, and allowed that much shared memory. CuPy caches the binary."""
    module = cupy.RawModule(code=source(precision), options=OPTIONS, name_expressions=KERNELS)
    kernels = {name: module.get_function(name) for name in KERNELS}
    for kernel in kernels.values():
        kernel.max_dynamic_shared_size_bytes = shared_bytes
    return kernels


def upload(array: np.ndarray) -> Any:
    """A device copy. `cupy.asarray` would first make another in pinned host memory."""
    copy = cupy.empty(array.shape, array.dtype)
    copy.set(np.ascontiguousarray(array))
    return copy


@contextmanager
def device_errors() -> Iterator[None]:
    """Turn CUDA's errors into `DeviceError`. A kernel's fault shows in whichever call is next."""
    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise DeviceError(f"the GPU's memory is full ({str(error).rstrip('.')})") from error
    except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
        raise DeviceError(f"the GPU failed ({error})") from error
