"""A stand-in for the part of CuPy that dae.kernels uses. It runs the real CUDA sources on the CPU.

g++ compiles them against device.h. Each array ends at a page that faults when touched, and starts
as NaNs. The stand-in is strict where CuPy is silent: it checks the type of every kernel argument.
It says nothing about speed.
"""

import ctypes
import functools
import importlib
import math
import mmap
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dae.kernels.gpu import source

PAGE = mmap.PAGESIZE
ARGUMENT_CODES = {np.uint64: "P", np.float32: "f", np.int32: "i", np.uint32: "I"}
USERS = ("dae.kernels.gpu.backend", "dae.kernels.gpu.layer", "dae.kernels.gpu.program")
COMPILE = (
    *("g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-fno-strict-aliasing", "-fno-gnu-unique"),
    *("-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"),
    *("-U_FORTIFY_SOURCE", "-fcf-protection=none"),  # both forbid a longjmp to another stack
)

device = {"name": b"Emulator", "major": 9, "multiProcessorCount": 132}
settings = SimpleNamespace(
    descending=False,  # blocks, warps and lanes run last to first, as do independent graph nodes
    resident=32,  # how many blocks of a tile can run at once
    impatient=False,  # a waiting block lets the others run only once it is about to give up
    fault=0,  # for a test to switch between the faults that it has put into the source
)
_current = threading.local()


@contextmanager
def installed():
    """The GPU back end's module, with this one as its `cupy`. It is forgotten afterwards."""
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("emulating CUDA needs Linux and g++")
    with pytest.MonkeyPatch.context() as patch:
        for name in USERS:
            patch.delitem(sys.modules, name, raising=False)
        try:
            with pytest.MonkeyPatch.context() as briefly:
                briefly.setitem(sys.modules, "cupy", sys.modules[__name__])
                backend = importlib.import_module("dae.kernels.gpu.backend")
            yield backend
        finally:
            for name in USERS:
                sys.modules.pop(name, None)


def _guarded(size):
    """`size` bytes of 0xff that end at an inaccessible page, and lie behind another."""
    inner = math.ceil(size / PAGE) * PAGE
    whole = np.frombuffer(mmap.mmap(-1, inner + 2 * PAGE), np.uint8)
    whole[PAGE:-PAGE] = 0xFF
    for guard in (whole, whole[-PAGE:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), PAGE, 0) == 0
    return whole[PAGE + inner - size : PAGE + inner]


@functools.cache
def _shared_memories(size):
    """One for each block that can be resident."""
    return [_guarded(size) for _ in range(source.MAX_SPLITS)]


def _pointers(arrays):
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class ndarray:
    def __init__(self, host):
        self._host, self.shape, self.dtype = host, host.shape, host.dtype
        self.data = SimpleNamespace(ptr=host.ctypes.data)

    def __len__(self):
        return len(self._host)

    def __getitem__(self, rows):
        return ndarray(self._host[rows])

    def get(self):
        return self._host.copy()

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        self._host[...] = array


def empty(shape, dtype):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return ndarray(_guarded(size).view(dtype).reshape(shape))


def zeros(shape, dtype):
    array = empty(shape, dtype)
    array.set(np.zeros(shape, dtype))
    return array


class Index(ctypes.Structure):
    _fields_ = tuple((axis, ctypes.c_uint) for axis in "xyz")


class Settings(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int) for name in vars(settings))


class Entry(ctypes.Structure):
    _fields_ = (("call", ctypes.c_void_p), ("signature", ctypes.c_char_p))


@functools.cache
def _library(code, names):
    assert code.count(source.read("ptx.cuh")) == 1
    entries = (f"{{emulator::Entry<{n}>::call, emulator::Entry<{n}>::signature}}" for n in names)
    text = f'#include "device.h"\n{code.replace(source.read("ptx.cuh"), "")}'
    text += f"emulator::Kernel kernels[] = {{{', '.join(entries)}}};\n"
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/kernels.so"
        command = [*COMPILE, f"-I{Path(__file__).parent}", "-xc++", "-", "-o", path]
        subprocess.run(command, input=text.encode(), check=True)
        return ctypes.PyDLL(path)  # it keeps the GIL, so launches from threads take turns


class RawModule:
    def __init__(self, *, code, options, name_expressions):
        self._library, self._names = _library(code, name_expressions), name_expressions

    def get_function(self, name):
        entries = (Entry * len(self._names)).in_dll(self._library, "kernels")
        return RawKernel(self._library, entries[self._names.index(name)])


class RawKernel:
    def __init__(self, library, entry):
        self._library, self._entry = library, entry
        self.max_dynamic_shared_size_bytes = 48 << 10

    def __call__(self, grid, block, args, *, shared_mem):
        assert "".join(ARGUMENT_CODES[type(a)] for a in args) == self._entry.signature.decode()
        assert shared_mem <= self.max_dynamic_shared_size_bytes <= 99 << 10
        assert min(grid) >= 1 and max(grid[1:], default=1) < 2**16 and 1 <= block[0] <= 1024
        run = functools.partial(self._run, Index(*(*grid, 1, 1)[:3]), *block, args, shared_mem)
        stream = getattr(_current, "stream", None)
        if stream:
            stream.add(run)
        else:
            run()

    def _run(self, grid, threads, args, shared_bytes):
        values, shared = [np.array(arg) for arg in args], _shared_memories(shared_bytes)
        self._library.launch(
            ctypes.c_void_p(self._entry.call),
            _pointers(values),
            grid,
            threads,
            _pointers(shared),
            ctypes.c_size_t(shared_bytes),
            Settings(**vars(settings)),
        )


class Graph:
    def __init__(self):
        self.nodes = []  # each a launch, and the numbers of all nodes that it waits for

    def launch(self):
        done = set()
        while len(done) < len(self.nodes):
            ready = [i for i, node in enumerate(self.nodes) if i not in done and node[1] <= done]
            chosen = ready[-1 if settings.descending else 0]
            self.nodes[chosen][0]()
            done.add(chosen)


class Stream:
    """Only for capture, under CUDA's rules: a stream joins by an event, and must be joined back."""

    def __init__(self, *, non_blocking):
        self._graph, self._after = None, frozenset()

    def __enter__(self):
        _current.stream = self

    def __exit__(self, *_):
        _current.stream = None

    def begin_capture(self):
        self._graph = Graph()

    def end_capture(self):
        assert len(self._after) == len(self._graph.nodes), "a stream was left unjoined"
        return self._graph

    def add(self, run):
        self._graph.nodes.append((run, self._after))
        self._after |= {len(self._graph.nodes) - 1}

    def record(self):
        assert self._graph, "an event from outside the capture"
        return self._graph, self._after

    def wait_event(self, event):
        self._graph, self._after = event[0], self._after | event[1]


class CUDARuntimeError(RuntimeError):
    pass


class CUDADriverError(RuntimeError):
    pass


class OutOfMemoryError(MemoryError):
    pass


cuda = SimpleNamespace(
    Stream=Stream,
    driver=SimpleNamespace(CUDADriverError=CUDADriverError),
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        getDevice=lambda: 0,
        getDeviceProperties=lambda _: device,
    ),
)
