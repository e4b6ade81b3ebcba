"""Files that are whole or absent."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dae.support import storage

TENSORS = {"a": np.arange(12, dtype=np.float32).reshape(3, 4).T, "b": np.array([7], np.uint8)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "saved.safetensors"
    storage.save_tensors(path, TENSORS, {"name": "é"})
    return path


def test_tensors_come_back(saved):
    tensors, info = storage.load_tensors(saved)
    assert info == {"name": "é"}
    np.testing.assert_equal(tensors, TENSORS)
    np.testing.assert_equal(storage.unpack(storage.pack(TENSORS)), TENSORS)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_is_an_error_or_harmless(saved, where, flip, truncate):
    content = bytearray(saved.read_bytes())
    at = int(where * len(content))
    content[at] ^= flip
    damaged = saved.with_name("damaged")
    damaged.write_bytes(content[:at] if truncate else content)
    try:
        tensors, info = storage.load_tensors(damaged)
    except ValueError as error:
        assert str(damaged) in str(error)
    else:
        np.testing.assert_equal((tensors, info), (TENSORS, {"name": "é"}))


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "file"
    storage.write_atomically(path, "old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space left.*file"):
        storage.write_atomically(path, "new")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_folder_has_one_writer(tmp_path):
    (tmp_path / ".x.1234.partial").touch()
    with storage.sole_writer(tmp_path):
        assert not list(tmp_path.glob("*.partial"))
        with pytest.raises(OSError, match="another process"), storage.sole_writer(tmp_path):
            pass
