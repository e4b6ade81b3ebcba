"""Files that a user asks for by name, which must not take the place of the user's own.

An output is known again by its content: the cache keeps an empty file named by each one's hash. So
a picture that the user has edited since is theirs, and a cleared cache errs on the safe side.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dae.support.cache import cache_folder
from dae.support.errors import InputError


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], force: bool) -> None:
    """Refuse to replace an input, or without `force` anything but an earlier output."""
    present = {_identity(path) for path in inputs if path.exists()}
    for output in filter(Path.exists, outputs):
        if _identity(output) in present:
            raise InputError(f"{output}: is an input, and would be overwritten; name another")
        if not force and not (output.is_file() and _receipt(output).exists()):
            raise InputError(f"{output}: exists, and is not known as an earlier output", "force")


def note_outputs(outputs: Iterable[Path]) -> None:
    """Remember files that were just written, so that `check_outputs` lets them be replaced."""
    with suppress(OSError):
        for receipt in map(_receipt, outputs):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def _identity(path: Path) -> tuple[int, int]:
    """What two names of one file share."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _receipt(output: Path) -> Path:
    with output.open("rb") as file:
        return cache_folder() / "outputs" / hashlib.file_digest(file, "sha256").hexdigest()
