"""Files as they were dropped on the page: which of them is the scan, and which its camera."""

import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from os import sep
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fastapi import UploadFile

from dae.data.formats.clouds import is_cloud
from dae.data.formats.depth import read_stored
from dae.data.frames import camera_places
from dae.data.walks import is_walk
from dae.support.errors import InputError, InputWarning, listening, warn

MOST_CANDIDATES = 16  # files that are opened to see which is the depth image
MATRIX_BYTES = 4096  # a text or .npy file of this size is too small for a scan
DOCUMENTS, MATRICES = (".json", ".yaml", ".yml"), (".txt", ".csv", ".npy")
MASK_NAME = re.compile("mask|label|instance|seg|conf", re.IGNORECASE)
CAMERA_NAME = re.compile("cam|intrinsic|calib", re.IGNORECASE)


class NoCamera(ValueError):
    """A scan without a camera's file. The page then uses the last camera, or asks for one."""

    about = "no_camera"


class NoScan(ValueError):
    """A camera's file alone. The page then applies it to the scan that it has."""

    about = "no_scan"


@contextmanager
def unpacked(uploads: Sequence[UploadFile]) -> Iterator[tuple[Path, list[Path]]]:
    """A temporary folder and the uploads in it. Errors and warnings name them as the user did."""
    warnings: list[InputWarning] = []
    with TemporaryDirectory(prefix="dae-") as temporary:
        root = Path(temporary).resolve()

        def as_uploaded(problem: Exception) -> tuple[str, str]:
            message = str(problem).replace(f"{root}{sep}", "").replace(str(root), "the upload")
            return message, getattr(problem, "about", "")

        try:
            with listening(warnings.append):
                yield root, [_write(upload, root) for upload in uploads]
        except ValueError as error:
            raise InputError(*as_uploaded(error)) from error
    for warning in warnings:
        warn(*as_uploaded(warning))


def find_scan(root: Path, files: list[Path]) -> tuple[Path, str]:
    """The scan among files, and its kind: a "walk", else a "frame", else a "cloud"."""
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    if walks := [folder for folder in folders if is_walk(folder)]:
        return _only(walks, "walks"), "walk"
    if not (scans := [file for file in files if not _is_camera(file)]):
        raise NoScan(f"{_only(files, 'camera files')}: comes without a scan")
    clouds = set(filter(is_cloud, scans))
    images = [file for file in scans if file not in clouds]
    images = [file for file in images if not MASK_NAME.search(file.stem)] or images
    if len(images) > MOST_CANDIDATES:
        raise _several(images, "images, and no walk's poses")
    levels, refusals = {}, []
    for image in images:
        try:
            levels[image] = len(np.unique(read_stored(image)))
        except ValueError as error:
            refusals.append(error)
    if levels:  # a mask has far fewer values than the depth that it belongs to
        rich = [image for image, count in levels.items() if 10 * count > max(levels.values())]
        return _only(rich, "depth images"), "frame"
    if clouds:
        return _only(clouds, "point clouds or meshes"), "cloud"
    raise refusals[0]


def find_camera(scan: Path, files: list[Path]) -> Path:
    """A frame's or a walk's camera: the file of its name, or its camera.json, or the only one."""
    cameras = [file for file in files if _is_camera(file)]
    cameras = [file for file in cameras if file.parent.name != "pose" and ".pose." not in file.name]
    usual = [scan / "camera.json"] if scan.is_dir() else camera_places(scan)
    for found in (
        [file for file in cameras if file.stem == scan.stem and file.suffix in DOCUMENTS],
        [file for file in usual if file in cameras][:1],
        [file for file in cameras if CAMERA_NAME.search(file.stem)],
        cameras,
    ):
        if found:
            return _only(found, "files that may be its camera", "camera")
    raise NoCamera(f"{scan}: which camera took it? Choose one, or drop its intrinsics file")


def _is_camera(file: Path) -> bool:
    suffix = file.suffix.lower()
    return suffix in DOCUMENTS or (suffix in MATRICES and file.stat().st_size <= MATRIX_BYTES)


def _only(paths: Collection[Path], what: str, about: str = "") -> Path:
    if len(paths) > 1:
        raise _several(paths, what, about)
    return min(paths)


def _several(paths: Collection[Path], what: str, about: str = "") -> InputError:
    first, second, *_ = sorted(paths)
    message = f"there are {len(paths):,} {what}, such as {first} and {second}; give one"
    return InputError(message, about)


def _write(upload: UploadFile, root: Path) -> Path:
    name = upload.filename or ""
    path = root / name
    if ".." in path.parts or root not in path.parents:
        raise ValueError(f"{name!r} is no name of a file within a folder")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            shutil.copyfileobj(upload.file, file)
    except FileExistsError:
        raise ValueError(f"{name}: was given twice") from None
    except OSError as error:
        raise ValueError(f"{name}: cannot be stored ({error.strerror})") from None
    return path
