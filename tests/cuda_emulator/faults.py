"""Mistakes to plant in the CUDA sources, to show that a check would notice them.

Each is a piece of the source and its replacement, in which FAULT says whether this mistake is the
chosen one. So one compilation serves them all.
"""

from contextlib import contextmanager

import pytest

from dae.kernels.gpu import source
from tests import cuda_emulator


def skipped(statement):
    return statement, f"if (!FAULT) {statement}"


IN_ARITHMETIC = {
    "no bias update": skipped("solver.step(bias[column]"),
    "zeroed S": ("store_state(at, h, s,", "store_state(at, h, FAULT ? Quad{} : s,"),
    "H forgets": ("h = rho * h", "h = (FAULT ? 0 : rho) * h"),
    "no weight decay": ("g[i] + decay", "g[i] + (FAULT ? 0 : decay)"),
    "lower halves lost": skipped("stream_upper_halves(lower + at"),
    "update sums one slice": (
        "accumulate<T>(sums, slice_a",
        "if (!(FAULT && A_K_ROWS && i)) accumulate<T>(sums, slice_a",
    ),
    "unsplit large forward": (
        "multiply<T, false, true>({x, {B, I}}",
        "multiply<T, false, true>({x, {B - (FAULT && T::ROWS > 32 && I > 64 && gridDim.z < 2), I}}",
    ),
    "split small backward": (
        "Backward operation{x, add,",
        "Backward operation{x, FAULT && T::ROWS == 32 && gridDim.z > 1 ? nullptr : add,",
    ),
    "squared error's gradient": ("(error * scale,", "(error * (FAULT ? 0 : scale),"),
    "dropout's seed is stuck": ("scale, seeds[*step], {y", "scale, seeds[FAULT ? 0 : *step], {y"),
}
IN_MEETINGS = {
    "no barrier before arriving": skipped("__syncthreads();  // the block has written"),
    "no fence before arriving": skipped("__threadfence();  // ... and whoever"),
    "no fence after waiting": skipped("__threadfence();  // no partial"),
    "partials read through L1": (
        "unpack(__ldcg(at(first + j, row, column)))",
        "unpack(FAULT ? *at(first + j, row, column) : __ldcg(at(first + j, row, column)))",
    ),
    "roll never cleared": skipped("roll = 0;"),
    "roll cleared too early": skipped("if (atomicInc("),
    "nobody stands in": ("own | seen >> 32", "own | (FAULT ? 0 : seen >> 32)"),
    "gives up too late": ("return complete() ?", "return complete() && !(FAULT && roll >> 32) ?"),
}
FAULTS = IN_ARITHMETIC | IN_MEETINGS


@contextmanager
def planted(name):
    """The emulated back end's module, whose kernels have the fault of that name, if any."""
    read, text = source.read, source.source("fp32")
    assert all(text.count(right) == 1 for right, _ in FAULTS.values())

    def with_faults(file):
        text = read(file)
        for number, (right, wrong) in enumerate(FAULTS.values(), 1):
            chosen = f"(emulator::settings.fault == {number})"
            text = text.replace(right, wrong.replace("FAULT", chosen))
        return text

    with cuda_emulator.installed() as gpu, pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "read", with_faults)
        patch.setattr(cuda_emulator.settings, "fault", [None, *FAULTS].index(name))
        yield gpu
