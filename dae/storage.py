"""Files that are either whole or absent, and the cache of derived arrays."""

import hashlib
import json
import os
import secrets
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy

Tensors = dict[str, np.ndarray]

FORMAT = 1  # of runs and indexes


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


def check_format(version: object, path: Path) -> None:
    """Refuse a file from a newer release."""
    if version != FORMAT:
        raise ValueError(
            f"{path}: has format {version}, and this release reads format {FORMAT}; "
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
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            check_format(int(header["format"]), path)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["crc32"] != _checksum(tensors, header["info"]):
            raise ValueError(f"{path}: the file is damaged (its checksum differs)")
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"{path}: the file is damaged ({error})") from error
    return tensors, json.loads(header["info"])


def cache_folder() -> Path:
    """Where derived data is kept: $DAE_CACHE, or the user's cache folder."""
    return Path(os.environ.get("DAE_CACHE") or platformdirs.user_cache_dir("depth-dae"))


def cached(kind: str, key: object, compute: Callable[[], Tensors]) -> Tensors:
    """The result of `compute`, kept under `kind`. `repr(key)` must cover all that it depends on.

    A damaged entry is computed again, and a cache that cannot be written is done without.
    """
    name = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    path = cache_folder() / kind / f"{name}.safetensors"
    with suppress(OSError, ValueError):
        return load_tensors(path)[0]
    tensors = compute()
    with suppress(OSError):
        save_tensors(path, tensors)
    return tensors


def _checksum(tensors: Mapping[str, np.ndarray], text: str) -> str:
    crc = zlib.crc32(text.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, crc)
    return f"{crc:08x}"
