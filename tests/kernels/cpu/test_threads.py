import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import njit

from dae.kernels.cpu import threads
from dae.kernels.cpu.threads import WORK_PER_THREAD, claim, spread


@njit(nogil=True)
def mark(tasks, marks):
    for task in claim(tasks):
        marks[task] += 1


@njit(nogil=True)
def claim_one(tasks):
    for task in claim(tasks):
        return task
    return -1


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    with ThreadPoolExecutor(3) as helpers:
        monkeypatch.setattr(threads, "cores", lambda: 4)
        monkeypatch.setattr(threads, "_helpers", helpers)
        yield


@pytest.mark.parametrize("count", [0, 1, 3, 1_000_000])
def test_each_task_is_done_once(count):
    marks = np.zeros(count + 9, np.int64)
    spread(lambda tasks: mark(tasks, marks), count, 4 * WORK_PER_THREAD)
    assert marks.tolist() == [1] * count + [0] * 9


def test_the_caller_waits_for_a_slow_helper():
    caller, both_busy, done = threading.current_thread(), threading.Barrier(2, timeout=60), []

    def run(tasks):
        while (task := claim_one(tasks)) >= 0:
            both_busy.wait()
            if threading.current_thread() is not caller:
                time.sleep(0.05)
            done.append(task)

    spread(run, 2, 4 * WORK_PER_THREAD)
    assert sorted(done) == [0, 1]
