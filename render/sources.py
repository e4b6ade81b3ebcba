"""A folder and a zip behind one interface. Neither reads outside itself, and neither writes."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

MAX_FILE_BYTES = 512 << 20
MAX_ARCHIVE_BYTES = 256 << 30  # unpacked; members are read one at a time, and never to disk
CHUNK_BYTES = 1 << 16
UTF8_FLAG = 0x800


def is_ignored(part: str) -> bool:
    """Whether a file or folder of this name is ignored. That covers `..` too."""
    return part.startswith(".") or part == "__MACOSX"


class Folder:
    """The files under `root`, named by relative paths with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def members(self, suffixes: tuple[str, ...]) -> Iterator[str]:
        """The visible files with these suffixes.

        Folders that cannot be entered are listed too, so that opening them reports it.
        """
        for folder, folders, files in os.walk(self.root):
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(self.root).parts)
            folders[:] = [name for name in folders if not is_ignored(name)]
            for name in folders:
                path = Path(os.path.realpath(Path(folder, name)))
                if not path.is_relative_to(self.root) or not os.access(path, os.R_OK | os.X_OK):
                    yield prefix + name
            for name in files:
                if name.lower().endswith(suffixes) and not is_ignored(name):
                    yield prefix + name

    def stamp(self, member: str) -> str:
        """Size and time of change."""
        status = self._path(member).stat()
        return f"{status.st_size}:{status.st_mtime_ns}"

    @contextmanager
    def open(self, member: str) -> Iterator[IO[bytes]]:
        """Open a file for reading."""
        path = self._path(member)
        _check_size(path.stat().st_size)
        with path.open("rb") as file:
            yield file

    def _path(self, member: str) -> Path:
        path = Path(os.path.realpath(self.root / member))
        if not path.is_relative_to(self.root):
            raise ValueError("it is a link that leads outside the folder; copy it in")
        if path.is_dir():
            raise ValueError("it is a folder that cannot be read")
        if not path.is_file():
            raise ValueError("there is no such file")
        return path


class Archive:
    """The files in a zip. Only the path is pickled, and each process opens the zip once."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def members(self, suffixes: tuple[str, ...]) -> Iterator[str]:
        """The visible files with these suffixes."""
        for name in self._contents()[1]:
            if name.lower().endswith(suffixes) and not any(map(is_ignored, name.split("/"))):
                yield name

    def stamp(self, member: str) -> str:
        """Size and checksum, which the zip's directory holds."""
        entry = self._entry(member)[1]
        return f"{entry.file_size}:{entry.CRC:08x}"

    @contextmanager
    def open(self, member: str) -> Iterator[IO[bytes]]:
        """Open a file for reading."""
        archive, entry = self._entry(member)
        _check_size(entry.file_size)
        if entry.flag_bits & 1:
            raise ValueError("it is protected by a password; unpack the zip first")
        if entry.compress_type == zipfile.ZIP_BZIP2:  # zipfile puts no bound on what it unpacks
            raise ValueError("it is packed with bzip2; unpack the zip first")
        try:
            with archive.open(entry) as file:
                yield file
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
            raise ValueError("the zip is damaged here") from error
        except NotImplementedError as error:
            raise ValueError("it is packed in an unusual way; unpack the zip first") from error

    def _entry(self, member: str) -> tuple[zipfile.ZipFile, zipfile.ZipInfo]:
        archive, entries = self._contents()
        if member not in entries:
            raise ValueError("there is no such file")
        return archive, entries[member]

    def _contents(self) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
        status = self.path.stat()
        # Forked processes must not share one file position.
        version = (os.getpid(), status.st_ino, status.st_size, status.st_ctime_ns)
        return _open_archive(self.path, version)


def read_all(file: IO[bytes], size: int = MAX_FILE_BYTES) -> bytes:
    """Up to `size` bytes, in pieces: `read()` unpacks all of a member that claims to be small."""
    pieces = []
    while size > 0 and (piece := file.read(min(size, CHUNK_BYTES))):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def open_package(content: bytes, kind: str) -> dict[str, bytes]:
    """The members of a file that is itself a zip, within the limit of one file."""
    try:
        package = zipfile.ZipFile(io.BytesIO(content))
        entries, members = package.infolist(), {}
        _check_size(sum(entry.file_size for entry in entries))
        for entry in entries:
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with package.open(entry) as file:
                members[_name(entry)] = read_all(file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise ValueError(f"it is truncated, or no {kind} file") from error
    return members


@lru_cache(maxsize=2)
def _open_archive(
    path: Path, version: object
) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise ValueError(f"{path}: the zip is damaged or incomplete") from error
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_ARCHIVE_BYTES:
        raise ValueError(
            f"{path}: unpacks to {size >> 30:,} GiB, and the limit is {MAX_ARCHIVE_BYTES >> 30} GiB"
        )
    return archive, {_name(entry): entry for entry in archive.infolist() if not entry.is_dir()}


def _name(entry: zipfile.ZipInfo) -> str:
    """A member's name as a relative path."""
    name = entry.filename
    if not entry.flag_bits & UTF8_FLAG:  # macOS writes UTF-8 without saying so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"it has {size >> 20:,} MiB, and the limit is {MAX_FILE_BYTES >> 20} MiB")
