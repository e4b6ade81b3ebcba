"""The cache of derived arrays."""

import os

import numpy as np
import pytest

from dae.support.cache import cached

TENSORS = {"a": np.arange(25_000, dtype=np.float32)}  # 0.1 MB


@pytest.fixture
def computed(tmp_path, monkeypatch):
    """A function that asks for keys, and returns those that had to be computed."""
    monkeypatch.setenv("DAE_CACHE", str(tmp_path))

    def ask(*keys):
        calls = []
        for key in keys:
            found = cached("kind", key, lambda key=key: calls.append(key) or TENSORS)
            np.testing.assert_equal(found, TENSORS)
            for entry in tmp_path.glob("kind/*"):  # a second passes
                os.utime(entry, (entry.stat().st_mtime - 1,) * 2)
        return calls

    return ask


def test_it_computes_once_and_mends_itself(computed, tmp_path):
    assert computed(1, 1, 2) == [1, 2]
    for entry in (tmp_path / "kind").iterdir():
        entry.write_bytes(b"junk")
    assert computed(1) == [1]


def test_it_drops_the_longest_unused_and_only_its_own(computed, tmp_path, monkeypatch):
    monkeypatch.setenv("DAE_CACHE_GB", "0.00035")
    (tmp_path / "kind").mkdir()
    (tmp_path / "kind" / "mine.safetensors").write_bytes(bytes(10**6))
    assert computed(1, 2, 3, 1, 4, 1, 3, 4, 2) == [1, 2, 3, 4, 2]
    assert len(list(tmp_path.glob("kind/*"))) == 3 + 1
    assert (tmp_path / "kind" / "mine.safetensors").exists()


def test_a_key_that_changes_on_the_way_stores_nothing(computed):
    key = ["gl"]
    cached("kind", key, lambda: key.append("failed") or TENSORS)
    assert computed(["gl"], key) == [["gl"], key]
