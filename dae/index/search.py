"""Search the models of a run or an index."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import ArrayLike

import retrieval
from dae.data.formats.cameras import CameraSpec
from dae.data.formats.depth import DepthScale
from dae.data.frames import checked_scan
from dae.data.scan import Scan
from dae.index.catalogue import CATALOGUE_FILE, Catalogue
from dae.kernels import choose_backend
from dae.methods.base import Method
from dae.methods.saved import RUN_FILE, load_method, method_digest
from dae.posing.cascade import SHORTLIST, Cascade, Fit
from dae.posing.fitter import Fitter
from dae.support.errors import InputError
from render.mesh import Mesh, Model

MAX_TOP = 1000
SHAPES_KEPT, MESH_BYTES_KEPT = 2048, 128 << 20  # in memory, between queries


@dataclass(frozen=True, eq=False)
class Match:
    """A posed model.

    A higher `score` is better. `transform` (4, 4) takes the mesh file's own coordinates to the
    camera's, in metres, and `pose` does the same for the unit mesh of `Index.model`.
    """

    model: str
    label: str
    score: float
    transform: np.ndarray
    pose: np.ndarray
    fit_error_cm: float
    poor_fit: bool

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        fields = {name: value for name, value in vars(self).items() if name != "pose"}
        return fields | {"transform": self.transform.tolist()}


@dataclass(frozen=True, eq=False)
class Result:
    """The matches, best first, each class's probability if the method gives any, and the scan."""

    matches: list[Match]
    probabilities: dict[str, float]
    scan: Scan

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "matches": [match.as_dict() for match in self.matches],
            "probabilities": self.probabilities,
            "up": self.scan.frame.ground.up.tolist(),
            "camera_height": self.scan.frame.ground.height,
        }


class Index:
    """A trained method and its models, as they were when opened. Threads may share one.

    index = Index.open("runs/dae")
    best = index.query(depth, mask, "nyu", depth_scale="mm").matches[0]
    """

    def __init__(self, folder: Path, method: Method) -> None:
        self.folder, self.method = folder, method
        about = "unfinished_run" if (folder / RUN_FILE).exists() else "unfinished_index"
        unfinished = InputError(f"{folder}: has no models yet", about)
        if not (folder / CATALOGUE_FILE).exists():
            raise unfinished
        self._catalogue = catalogue = Catalogue(folder, method_digest(folder))
        catalogue.hold()
        self._version = catalogue.version
        if not (rows := catalogue.summaries()):
            raise unfinished
        self._entries = entries = [entry for entry, _ in rows]
        self.names = [entry.name for entry in entries]
        self.labels = [entry.label for entry in entries]
        self.places = {name: place for place, name in enumerate(self.names)}
        self._keys = np.stack([summary["keys"] for _, summary in rows])
        self.gallery = retrieval.Gallery(self._keys, method.metric)
        self._sizes = np.concatenate([summary["size"] for _, summary in rows])
        self._from_file = np.stack([summary["from_file"] for _, summary in rows])
        signatures = [summary["signature"] for _, summary in rows if "signature" in summary]
        self._signatures = retrieval.Gallery(signatures, "cosine") if signatures else None

        meshes = LRUCache[Any, Mesh](MESH_BYTES_KEPT, lambda m: m.vertices.nbytes + m.faces.nbytes)
        keep_meshes = cached(meshes, lock=threading.Lock())
        self._shape = lru_cache(SHAPES_KEPT)(lambda i: catalogue.part(entries[i], "shape"))
        self._mesh = keep_meshes(lambda i: Mesh(**catalogue.part(entries[i], "mesh")))

    @classmethod
    def open(cls, folder: str | PathLike[str], device: str = "cpu") -> "Index":
        """Open a run or an index. One query is too little work to pay for starting a GPU."""
        return cls(Path(folder), load_method(Path(folder), choose_backend(device)[0]))

    def latest(self) -> "Index":
        """This index, or if its folder has been updated since, a newly opened one."""
        if (version := self._catalogue.version) != self._version:
            if self._catalogue.entries() != self._entries:
                return Index(self.folder, self.method)
            self._version = version
        return self

    def __len__(self) -> int:
        return len(self.names)

    def model(self, name: str) -> Model:
        """A model by its name in the catalogue."""
        if name not in self.places:
            raise ValueError(f"{self.folder}: has no model {name!r}")
        i = self.places[name]
        return Model(name, self.labels[i], self._mesh(i), self._from_file[i])

    def views(self) -> np.ndarray:
        """Every model's entries in the `views` gallery, (M, V, D)."""
        return np.stack([self._catalogue.part(entry, "views")["views"] for entry in self._entries])

    def query(
        self,
        depth: np.ndarray,
        mask: np.ndarray,
        camera: CameraSpec,
        *,
        depth_scale: DepthScale | None = None,
        up: ArrayLike | None = None,
        height: float | None = None,
        top: int = 10,
        rerank: bool | None = None,
    ) -> Result:
        """`search` for the object under `mask` (H, W) in a whole frame of `depth` (H, W).

        `camera` is a `Camera`, a file or a preset, and `depth_scale` the stored units per metre.
        `up` (3,) in camera coordinates and the camera's `height` in metres are else estimated.
        """
        scan = checked_scan(depth, mask, camera, depth_scale, up, height)
        return self.search(scan, top, rerank)

    def search(self, scan: Scan, top: int = 10, rerank: bool | None = None) -> Result:
        """The `top` models for a scan, posed. The default method re-ranks them by their fit."""
        if not 1 <= top <= MAX_TOP:
            raise InputError(f"the number of matches is from 1 to {MAX_TOP}, not {top}", "top")
        descriptor = self.method.describe_scan(scan)
        if self.method.reranks if rerank is None else rerank:
            places = self._candidates(scan, descriptor, top)
            fits = self._cascade(scan, descriptor, places).best(np.arange(len(places)), top)
        else:
            (distances,), (places,) = retrieval.search(descriptor[None], self.gallery, top)
            cascade = self._cascade(scan, descriptor, places)
            fits = [
                replace(cascade.best(np.array([i]), 1)[0], score=-distance)
                for i, distance in enumerate(distances.tolist())
            ]
        matches = [self._match(places[fit.candidate], fit) for fit in fits]
        return Result(matches, self.method.probabilities(descriptor), scan)

    def _candidates(self, scan: Scan, descriptor: np.ndarray, top: int) -> np.ndarray:
        """The places of the models to fit, starting with the nearest by descriptor.

        A large catalogue has too many of one class, so there the signatures choose most of them.
        """
        nearest = retrieval.search(
            descriptor[None], self.gallery, max(self.method.candidates, top)
        )[1][0]
        if self._signatures is None or len(nearest) == len(self):
            return nearest
        signature = np.array([self.method.signature(scan)])
        alike = retrieval.search(signature, self._signatures, self.method.candidates)[1][0]
        return np.array(list(dict.fromkeys([*nearest[: max(SHORTLIST, top)], *alike])))

    def _cascade(self, scan: Scan, descriptor: np.ndarray, places: np.ndarray) -> Cascade:
        """Its candidates are the models at `places`."""
        prior, at = self.method.prior(descriptor, self._keys[places]), places.tolist()
        shape, mesh = (lambda i: self._shape(at[i])), (lambda i: self._mesh(at[i]))
        return Cascade(Fitter(scan), prior, shape, mesh, self._sizes[places])

    def _match(self, place: int, fit: Fit) -> Match:
        name, label, transform = (
            self.names[place],
            self.labels[place],
            fit.pose @ self._from_file[place],
        )
        return Match(name, label, fit.score, transform, fit.pose, 100 * fit.error, fit.poor)
