"""The official files of ModelNet10 and NYU Depth V2, and their download."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pooch

from dae.support.progress import progress, say

CHUNK_BYTES = 1 << 20


class Download(NamedTuple):
    """One published file."""

    url: str
    size: int
    sha256: str


DATASETS = {
    "modelnet10": (
        Download(
            "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
            473_402_300,
            "9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
        ),
    ),
    "nyu": (
        Download(
            "https://horatio.cs.nyu.edu/mit/silberman/indoor_seg_sup/splits.mat",
            2_626,
            "6e081404491a8bfba2f066beaa9713ef6046f9007aa5f799f2a350506a580cee",
        ),
        Download(
            "https://horatio.cs.nyu.edu/mit/silberman/nyu_depth_v2/nyu_depth_v2_labeled.mat",
            2_972_037_809,
            "2d724b0c0ab358aa1ce5df855e5bd14a2279ab7202efe22f32a30d612dcb86aa",
        ),
    ),
}


def fetch(download: Download, folder: Path) -> Path:
    """Put the file in `folder`, unless it is there. It appears only once its checksum is right."""
    path = folder / download.url.rpartition("/")[2]
    if path.exists():
        if pooch.file_hash(str(path)) != download.sha256:
            raise ValueError(f"{path}: exists with another checksum; delete it to fetch it again")
        say(f"{path}: is already there, and its checksum is right")
        return path
    with progress(f"{path.name} (MiB)", _mebibytes(download.size)) as update:

        def downloader(url: str, partial: str, _: object) -> None:
            with _Meter(partial, download.size, update) as file:
                pooch.HTTPDownloader(chunk_size=CHUNK_BYTES)(url, file, None)

        try:
            pooch.retrieve(download.url, download.sha256, path.name, folder, downloader=downloader)
        except ValueError as error:
            raise ValueError(f"{download.url}: the checksum is wrong. {error}") from error
        except OSError as error:
            raise OSError(f"{download.url}: the download failed ({error})") from error
    return path


class _Meter(io.BufferedWriter):
    """A file that reports how much has been written to it, and takes at most `size` bytes."""

    def __init__(self, path: str, size: int, update: Callable[[int, str], None]) -> None:
        super().__init__(io.FileIO(path, "w"))
        self.size, self.update = size, update

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self.size:
            raise ValueError(f"The server sent more than the file's {self.size:,} bytes.")
        written = super().write(data)
        self.update(_mebibytes(self.tell()), "")
        return written


def _mebibytes(size: int) -> int:
    return -(-size // CHUNK_BYTES)
