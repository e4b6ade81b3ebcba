"""Files that are either whole or absent."""

import json
import os
import secrets
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from dae.support.errors import InputError

Tensors = dict[str, np.ndarray]

FORMAT = 2  # of runs and indexes; every earlier one is read too


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` with `content`, so that a crash or a full disk leaves the old file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keep other writers out of a folder, and clear away what a killed one left half written."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise OSError(f"{folder}: another process is writing to it") from None
    with held:
        for partial in folder.glob(".*.partial"):
            partial.unlink()
        yield


def check_unused(out: Path) -> None:
    """Refuse a destination that holds anything but hidden files."""
    if out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise InputError(f"{out}: holds other files", "out")


def write_json(path: Path, value: Any) -> None:
    """Write JSON atomically."""
    write_atomically(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path) -> Any:
    """Read what `write_json` wrote."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: the file is damaged or truncated") from error


def check_format(version: object, path: Path) -> None:
    """Refuse a file from a newer release."""
    if str(version) not in map(str, range(1, FORMAT + 1)):
        raise ValueError(
            f"{path}: has format {version}, and this release reads up to {FORMAT}; "
            "upgrade depth-dae"
        )


def save_tensors(path: Path, tensors: Mapping[str, np.ndarray], info: Any = None) -> None:
    """Write a safetensors file, with `info` as JSON, the format and a checksum in its header."""
    arrays = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    text = json.dumps(info)
    header = {"format": str(FORMAT), "info": text, "crc32": _checksum(arrays, text)}
    write_atomically(path, safetensors.numpy.save(arrays, header))


def load_tensors(path: Path) -> tuple[Tensors, Any]:
    """Read what `save_tensors` wrote."""
    with _opened(path) as (file, header):
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["crc32"] != _checksum(tensors, header["info"]):
            raise ValueError(f"{path}: the file is damaged (its checksum differs)")
        return tensors, json.loads(header["info"])


def stated_checksum(path: Path) -> str:
    """The checksum in the header of a file from `save_tensors`."""
    with _opened(path) as (_, header):
        return header["crc32"]


def pack(tensors: Mapping[str, np.ndarray]) -> bytes:
    """Tensors for a database: safetensors, after four bytes of CRC-32."""
    data = safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in tensors.items()})
    return zlib.crc32(data).to_bytes(4) + data


def is_intact(packed: bytes | None) -> bool:
    """Whether this is still what `pack` made."""
    return packed is not None and zlib.crc32(memoryview(packed)[4:]).to_bytes(4) == packed[:4]


def unpack(packed: bytes) -> Tensors:
    """Read what `pack` made."""
    return safetensors.numpy.load(packed[4:])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, str]]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            check_format(header["format"], path)
            yield file, header
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"{path}: the file is damaged or truncated") from error


def _checksum(tensors: Mapping[str, np.ndarray], text: str) -> str:
    crc = zlib.crc32(text.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, crc)
    return f"{crc:08x}"
