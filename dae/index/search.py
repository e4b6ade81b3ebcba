"""Search the models of a run or an index."""

from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import retrieval
from dae.data.formats.cameras import CameraSpec
from dae.data.formats.depth import DepthScale
from dae.data.frames import checked_scan
from dae.data.scan import Scan
from dae.geometry.ground import grounded, with_ground
from dae.index.catalogue import CATALOGUE_FILE, Catalogue
from dae.kernels import choose_backend
from dae.methods import RUN_FILE, load_method, method_digest
from dae.methods.base import Method
from dae.posing import CANDIDATES, SHORTLIST, Fit, rerank
from render.mesh import Mesh, Model

MAX_TOP = 1000
SHAPES_KEPT, MESHES_KEPT = 2048, 64  # in memory, between queries
LEAST_SIMILARITY = 1e-6
HEAD_START = 1.0
DOUBT = 10.0  # times the logarithm of how sure the network is of a model's class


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
    """The matches, best first, each class's probability if the method gives any, and the scan
    with the up direction and camera height that were used.
    """

    matches: list[Match]
    probabilities: dict[str, float]
    scan: Scan

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "matches": [match.as_dict() for match in self.matches],
            "probabilities": self.probabilities,
            "up": np.asarray(self.scan.up).tolist(),
            "camera_height": self.scan.height,
        }


class Index:
    """A trained method and its models, as they were when opened. Threads may share one.

    index = Index.open("runs/dae")
    best = index.query(depth, mask, "nyu", depth_scale="mm").matches[0]
    """

    def __init__(self, folder: Path, method: Method) -> None:
        self.folder, self.method = folder, method
        command = "dae train --resume" if (folder / RUN_FILE).exists() else "dae index"
        unfinished = ValueError(f"{folder}: has no models yet; finish it with `{command}`")
        if not (folder / CATALOGUE_FILE).exists():
            raise unfinished
        self._catalogue = Catalogue(folder, method_digest(folder))
        if not (rows := self._catalogue.summaries()):
            raise unfinished
        self.names = [entry.name for entry, _ in rows]
        self.labels = [entry.label for entry, _ in rows]
        self.places = {name: place for place, name in enumerate(self.names)}
        descriptors = np.stack([summary["keys"] for _, summary in rows])
        self.gallery = retrieval.Gallery(descriptors, method.metric)
        self._kinds = descriptors[:, 0].argmax(axis=1)  # for posteriors, the likeliest class
        sure = descriptors[:, 0].max(axis=1) if method.metric == "dot" else np.ones(len(rows))
        self._doubts = -DOUBT * np.log(np.clip(sure, LEAST_SIMILARITY, 1))
        self._sizes = np.concatenate([summary["size"] for _, summary in rows])
        self._from_file = np.stack([summary["from_file"] for _, summary in rows])
        signatures = [summary["signature"] for _, summary in rows if "signature" in summary]
        self._signatures = retrieval.Gallery(signatures, "cosine") if signatures else None
        keys, part = [entry.key for entry, _ in rows], self._catalogue.part
        self._views = lambda i: part(keys[i], "views")["views"]
        self._shape = lru_cache(SHAPES_KEPT)(lambda i: part(keys[i], "shape"))
        self._mesh = lru_cache(MESHES_KEPT)(lambda i: Mesh(**part(keys[i], "mesh")))

    @classmethod
    def open(cls, folder: str | PathLike[str], device: str = "cpu") -> "Index":
        """Open a run or an index. One query is too little work to pay for starting a GPU."""
        return cls(Path(folder), load_method(Path(folder), choose_backend(device)[0]))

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
        return np.stack([self._views(i) for i in range(len(self))])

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
        scan = with_ground(checked_scan(depth, mask, camera, depth_scale), up, height)
        return self.search(scan, top, rerank)

    def search(self, scan: Scan, top: int = 10, rerank: bool | None = None) -> Result:
        """The `top` models for a scan, posed. The default method re-ranks them by their fit."""
        if not 1 <= top <= MAX_TOP:
            raise ValueError(f"--top must be from 1 to {MAX_TOP}, not {top}")
        scan = grounded(scan)
        descriptor = self.method.describe_scan(scan)
        rerank = self.method.reranks if rerank is None else rerank
        if rerank:
            places = self._candidates(scan, descriptor, top)
            fits = self._fit(scan, places, self._priors(descriptor, places), top)
        else:
            (distances,), (nearest,) = retrieval.search(descriptor[None], self.gallery, top)
            fits = [
                replace(self._fit(scan, np.array([i]), np.zeros(1), 1)[0], score=-float(distance))
                for i, distance in zip(nearest, distances, strict=True)
            ]
        return Result(list(map(self._match, fits)), self.method.probabilities(descriptor), scan)

    def _candidates(self, scan: Scan, descriptor: np.ndarray, top: int) -> np.ndarray:
        """The places of the models to fit, starting with the nearest by descriptor.

        A large catalogue has too many of one class, so there the signatures choose most of them.
        """
        nearest = retrieval.search(descriptor[None], self.gallery, max(CANDIDATES, top))[1][0]
        if self._signatures is None or len(nearest) == len(self):
            return nearest
        signature = np.array([self.method.signature(scan)])
        alike = retrieval.search(signature, self._signatures, CANDIDATES)[1][0]
        return np.array(list(dict.fromkeys([*nearest[: max(SHORTLIST, top)], *alike])))

    def _priors(self, descriptor: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Log-similarities: of class posteriors, or else distances in units of their own spread.

        A mediocre fit judges classes worse than the network does, so its choice gets a head start.
        """
        distances = retrieval.distances(descriptor[None], self.gallery)[0, places]
        if self.method.metric != "dot":
            return -distances / (distances.std() or 1)
        favoured = self._kinds[places] == self._kinds[places[0]]
        return np.log(np.maximum(1 - distances, LEAST_SIMILARITY)) + HEAD_START * favoured

    def _fit(self, scan: Scan, places: np.ndarray, priors: np.ndarray, top: int) -> list[Fit]:
        """`rerank` of the models at `places`. Each fit's candidate is its place in the index."""
        at = places.tolist()
        shape, mesh = (lambda i: self._shape(at[i])), (lambda i: self._mesh(at[i]))
        fits = rerank(scan, priors, shape, mesh, top, self._sizes[places], self._doubts[places])
        return [replace(fit, candidate=at[fit.candidate]) for fit in fits]

    def _match(self, fit: Fit) -> Match:
        i, pose = fit.candidate, fit.pose
        transform, error = pose @ self._from_file[i], 100 * float(fit.error)
        return Match(self.names[i], self.labels[i], fit.score, transform, pose, error, fit.poor)
