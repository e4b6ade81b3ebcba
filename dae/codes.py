"""What a run's network makes of scans and meshes, as arrays, and back again."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dae.data.folder import is_scan_set, read_scans
from dae.data.formats.cameras import CameraSpec
from dae.data.formats.depth import DepthScale
from dae.data.frames import checked_scan
from dae.data.labelled import ScanSet, inspect_scans
from dae.data.models import load_models
from dae.data.scan import Scan
from dae.index import Index
from dae.kernels import choose_backend
from dae.methods.autoencoder import AutoencoderMethod
from dae.methods.base import Method
from dae.methods.saved import load_decoder, load_method
from dae.run import scans_of
from dae.support.errors import InputError, warn
from dae.support.parallel import thread_map
from dae.support.progress import track
from render.collection import Collection
from render.mesh import Model

VIEW = "view"  # in a rendered view's place of a split


class Codes(NamedTuple):
    """A row for each scan, and for each gallery view of a mesh. The last four are text (N,)."""

    codes: np.ndarray  # (N, C) float32: the encoder's output, or without one the descriptor
    descriptors: np.ndarray  # (N, D) float32: what is ranked
    names: np.ndarray  # FRAME/INSTANCE, or the mesh's name
    classes: np.ndarray
    splits: np.ndarray  # "train", "val" or "test", or "view"
    rooms: np.ndarray


def encode(
    run: str | PathLike[str],
    source: str | PathLike[str] | np.ndarray | Scan | None = None,
    mask: np.ndarray | None = None,
    camera: CameraSpec | None = None,
    *,
    depth_scale: DepthScale | None = None,
    up: str | None = None,
    device: str = "cpu",
) -> Codes:
    """The codes of `source` under a run or an index.

    It is a scan folder or .mat file; a mesh, or a folder or zip of them, whose upward axis is `up`;
    or a depth image (H, W) with `mask` and `camera`, as for `Index.query`. With none, it is the
    run's own scans and models.
    """
    if isinstance(source, np.ndarray):
        if mask is None or camera is None:
            raise InputError("a depth image needs its mask and its camera")
        source = checked_scan(source, mask, camera, depth_scale)
    method = load_method(Path(run), choose_backend(device)[0])
    if isinstance(source, Scan):
        parts = [_rows(method.encode_scan(source), "", "", "", "")]
    elif source is None:
        index = Index(Path(run), method)
        scans, _ = scans_of(Path(run), set(index.labels))
        parts = [_of_scans(method, scans.where(lambda r: r.label in index.labels))] if scans else []
        parts += _of_models(method, map(index.model, index.names), len(index))
    elif is_scan_set(Path(source)):
        parts = [_of_scans(method, inspect_scans(read_scans(source), source)[0])]
    else:
        collection = Collection(source)
        parts = _of_models(method, _readable(collection, up), len(collection))
    if not parts:
        raise InputError(f"{source}: none of its meshes can be read")
    return Codes(*map(np.concatenate, zip(*parts, strict=True)))


def decode(run: str | PathLike[str], codes: ArrayLike, device: str = "cpu") -> np.ndarray:
    """What a run's decoder makes of codes (N, C): inputs (N, I) from 0 to 1.

    For a method that reads depth images, each row is an image of 4:3, row by row.
    """
    method = load_method(Path(run), choose_backend(device)[0])
    load_decoder(method, Path(run))
    if not (isinstance(method, AutoencoderMethod) and method.decodes):
        raise InputError(
            f"{run}: has no decoder. A run of an autoencoder keeps one; an index does not, "
            "nor does a run of the first release"
        )
    rows = np.asarray(codes, np.float32)
    if rows.shape[1:] != (method.code_length,) or not rows.size or not np.isfinite(rows).all():
        raise InputError(f"the codes must be finite and (N, {method.code_length}): {rows.shape}")
    return method.decode(rows)


def _of_scans(method: Method, scans: ScanSet) -> Codes:
    texts = ((f"{r.frame}/{r.instance}", r.label, r.split, r.scene) for r in scans.records)
    return _rows(method.encode_scans(scans), *zip(*texts, strict=True))


def _of_models(method: Method, models: Iterator[Model], count: int) -> list[Codes]:
    def of_model(model: Model) -> Codes:
        return _rows(method.encode_mesh(model.mesh), model.name, model.label, VIEW, "")

    return list(track(thread_map(of_model, models), "encoding meshes", count))


def _readable(collection: Collection, up: str | None) -> Iterator[Model]:
    for loaded in load_models(collection, collection.names, up):
        if isinstance(loaded, Model):
            yield loaded
        else:
            warn(f"Skipped {loaded}")


def _rows(arrays: tuple[np.ndarray, np.ndarray], *texts: str | Sequence[str]) -> Codes:
    numbers = (np.asarray(array, np.float32) for array in arrays)
    return Codes(*numbers, *(np.broadcast_to(text, len(arrays[0])) for text in texts))
