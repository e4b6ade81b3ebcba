import threading

import pytest

from dae.support.errors import listening, warn
from dae.support.parallel import stop_if_abandoned, thread_map


def test_work_under_way_stops_once_its_reader_has(monkeypatch):
    monkeypatch.setattr("dae.support.parallel.cores", lambda: 2)
    started, finished = threading.Event(), []

    def work(item):
        if item == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        for _ in range(3000):
            stop_if_abandoned()
            threading.Event().wait(0.01)
        finished.append(item)

    with pytest.raises(KeyboardInterrupt):
        list(thread_map(work, range(9)))
    assert not finished


def test_warnings_from_threads_reach_the_callers_listener():
    heard = []
    with listening(heard.append):
        list(thread_map(warn, "abc"))
    assert sorted(map(str, heard)) == ["a", "b", "c"]
