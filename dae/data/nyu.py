"""NYU Depth V2 as its authors publish it: nyu_depth_v2_labeled.mat, with splits.mat beside it.

The file is HDF5 written by MATLAB, so every image is stored transposed, and every string is a
reference to an array of character codes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from scipy.io import loadmat

from dae.data.formats.cameras import fit_camera
from dae.data.formats.depth import in_metres
from dae.data.formats.pixels import check_size
from dae.data.formats.table import Record, class_name
from dae.data.labelled import LabelledFrame, ScanSet
from dae.support.cache import cached
from dae.support.errors import InputError
from dae.support.progress import track
from dae.support.storage import Tensors
from render.camera import NYU

MIN_PIXELS = 2000
PER_LABEL = 256  # instances count from 1 within each label, so an object is label·256 + instance


def read_nyu(path: Path, raw: bool = False) -> ScanSet:
    """Objects of every class that cover `MIN_PIXELS`. With `raw`, they need a reading too."""
    path, depths = path.absolute(), "rawDepths" if raw else "depths"
    with _opened(path) as file:
        for key in (depths, "labels", "instances", "names", "scenes"):
            if key not in file:
                raise ValueError(f"has no `{key}`, which nyu_depth_v2_labeled.mat has")
        shape = file[depths].shape
        if len(shape) != 3 or not shape == file["labels"].shape == file["instances"].shape:
            raise ValueError(f"its `{depths}`, `labels` and `instances` differ in shape")
        check_size(shape[1:])
        names, scenes = _strings(file, "names"), _strings(file, "scenes")
    splits = _read_splits(path.with_name("splits.mat"))
    status = path.stat()
    version = (str(path), status.st_size, status.st_mtime_ns, raw)
    objects = cached("nyu", version, lambda: _find_objects(path, raw))["objects"].tolist()
    if any(frame > len(scenes) or number // PER_LABEL > len(names) for frame, number in objects):
        raise ValueError(f"{path}: has too few `names` or `scenes`")
    labels = [class_name(name) for name in names]
    records = tuple(
        Record(
            f"{frame:04d}",
            number,
            labels[number // PER_LABEL - 1],
            splits[frame],
            scenes[frame - 1],
        )
        for frame, number in objects
        if frame in splits
    )
    return ScanSet(records, partial(_read_frame, path, depths))


def _find_objects(path: Path, raw: bool) -> Tensors:
    """Rows of 1-based frame and object number. It reads every label image, hence the cache."""
    objects = []
    with _opened(path) as file:
        count = len(file["labels"])
        for index in track(range(count), "Finding objects", count):
            numbers = _numbers(file, index)
            found = np.flatnonzero(np.bincount(numbers.ravel()) >= MIN_PIXELS)
            if raw:
                found = np.intersect1d(found, numbers[file["rawDepths"][index].T > 0])
            objects += [(index + 1, number) for number in found if number >= PER_LABEL]
    return {"objects": np.array(objects, np.int64).reshape(-1, 2)}


def _read_frame(path: Path, depths: str, frame: str) -> LabelledFrame:
    with _opened(path) as file:
        stored, numbers = file[depths][int(frame) - 1].T, _numbers(file, int(frame) - 1)
    name = f"{path}, frame {frame}"
    return LabelledFrame(in_metres(stored, "m"), numbers, fit_camera(NYU, stored.shape, name))


def _numbers(file: h5py.File, index: int) -> np.ndarray:
    """Each pixel's object number, (H, W)."""
    labels = file["labels"][index].T.astype(np.int32, order="C")
    return labels * PER_LABEL + file["instances"][index].T.astype(np.int32, order="C")


def _strings(file: h5py.File, key: str) -> list[str]:
    return ["".join(map(chr, file[reference][()].ravel())) for reference in file[key][()].ravel()]


def _read_splits(path: Path) -> dict[int, str]:
    """The split of each 1-based frame."""
    if not path.is_file():
        raise InputError(f"{path}: is missing", "nyu")
    try:
        lists = loadmat(path)
        return {int(n): split for split in ("train", "test") for n in lists[f"{split}Ndxs"].ravel()}
    except Exception as error:  # SciPy fails in many ways on a damaged file
        raise ValueError(f"{path}: holds no trainNdxs and testNdxs") from error


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:  # locks fail on some network disks
            yield file
    except OSError as error:
        raise ValueError(f"{path}: is incomplete, or not nyu_depth_v2_labeled.mat") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
