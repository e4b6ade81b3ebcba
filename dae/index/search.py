"""Search the models of a run or an index."""

import threading
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import ArrayLike

import retrieval
from dae.data.formats.cameras import CameraSpec
from dae.data.formats.depth import DepthScale
from dae.data.frames import checked_scan
from dae.data.scan import Scan
from dae.index.catalogue import CATALOGUE_FILE, Catalogue
from dae.index.columns import Columns, Conditions
from dae.index.sizes import Measures, Sizes, true_sizes
from dae.kernels import choose_backend
from dae.methods.base import Method
from dae.methods.saved import RUN_FILE, load_method, method_digest
from dae.posing import shape_of
from dae.posing.cascade import SHORTLIST, TUMBLED, Cascade, Fit
from dae.posing.fitter import Fitter
from dae.posing.joint import View, best_together
from dae.segment.finder import Finder
from dae.support.errors import InputError
from render.collection import Collection
from render.mesh import Mesh, Model
from retrieval.fit.shapes import Shape, with_sides

if TYPE_CHECKING:
    import trimesh

MAX_TOP = 1000
WIDER = 4  # times as many models are looked through, each time that too few have a possible size
SHAPES_KEPT, MESH_BYTES_KEPT = 2048, 128 << 20  # in memory, between queries


@dataclass(frozen=True, eq=False)
class Match:
    """A posed model.

    A higher `score` is better. `transform` (4, 4) takes the mesh file's own coordinates to the
    camera's, in metres, and `pose` does the same for the unit mesh of `Index.model`.
    `dimensions` are its fitted width, height and depth in metres, along its own x, up and y.
    `confidence` is the probability that the match is right, and `poor_fit` says that it is low.
    `columns` are its cells in the catalogue's table, apart from those that indexing understands.
    """

    model: str
    label: str
    score: float
    transform: np.ndarray
    pose: np.ndarray
    fit_error_cm: float
    poor_fit: bool
    confidence: float
    dimensions: list[float]
    columns: dict[str, str] = field(default_factory=dict)

    def moved(self, motion: np.ndarray) -> "Match":
        """The match after a rigid motion (4, 4), such as that from its camera to a world."""
        return replace(self, transform=motion @ self.transform, pose=motion @ self.pose)

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        fields = {name: value for name, value in vars(self).items() if name != "pose"}
        return fields | {"transform": self.transform.tolist()}


@dataclass(frozen=True, eq=False)
class Result:
    """The matches, best first, each class's probability if the method gives any, and the scan.

    The matches lead to the scan's camera, or with `to_world` (4, 4) on from there to a world.
    """

    matches: list[Match]
    probabilities: dict[str, float]
    scan: Scan
    to_world: np.ndarray = field(default_factory=lambda: np.eye(4))

    def moved(self, motion: np.ndarray) -> "Result":
        """The result after a rigid motion (4, 4) of its world."""
        matches = [match.moved(motion) for match in self.matches]
        return replace(self, matches=matches, to_world=motion @ self.to_world)

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "matches": [match.as_dict() for match in self.matches],
            "probabilities": self.probabilities,
            "up": (self.to_world[:3, :3] @ self.scan.frame.ground.up).tolist(),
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
        with catalogue.snapshot():
            self._version, rows = catalogue.version, catalogue.summaries()
            self._sources, self._rows = catalogue.sources(), catalogue.rows()
        if not rows:
            raise unfinished
        self._entries = entries = [entry for entry, _ in rows]
        self.names = [entry.name for entry in entries]
        self.labels = [entry.label for entry in entries]
        self.places = {name: place for place, name in enumerate(self.names)}
        self._keys = np.stack([summary["keys"] for _, summary in rows])
        self.gallery = retrieval.Gallery(self._keys, method.metric)
        table = [self._rows.get(name) for name in self.names]
        self._columns = Columns([row.product.columns if row else {} for row in table], self.labels)
        self._allowed, self._conditions = np.ones(len(entries), bool), list[Conditions]()

        self._from_file = np.stack([summary["from_file"] for _, summary in rows])
        in_file = 1 / np.linalg.norm(self._from_file[:, :3, 0], axis=1)
        self._origins = {e.name: source for source, own in self._sources.items() for e in own}
        self._collection = lru_cache(None)(Collection)
        true, stretches = true_sizes(in_file, [self._origins[n].units for n in self.names], table)
        likely = np.concatenate([summary["size"] for _, summary in rows])
        self._measures = Measures(in_file, true, likely)
        self._from_file[:, :3] *= stretches[:, :, None]
        signatures = [summary["signature"] for _, summary in rows if "signature" in summary]
        self._signatures = retrieval.Gallery(signatures, "cosine") if signatures else None

        def read_mesh(i: int) -> Mesh:
            stored = catalogue.part(entries[i], "mesh")
            return Mesh(stored["vertices"] * stretches[i].astype(np.float32), stored["faces"])

        meshes = LRUCache[Any, Mesh](MESH_BYTES_KEPT, lambda m: m.vertices.nbytes + m.faces.nbytes)
        self._mesh = mesh = cached(meshes, lock=threading.Lock())(read_mesh)

        def shape(i: int) -> Shape:
            if (stretches[i] != 1).any():
                return shape_of(mesh(i))
            stored = catalogue.part(entries[i], "shape")  # format 1 kept only the field
            return stored if "sides" in stored else with_sides(stored, mesh(i).vertices)

        self._shape = lru_cache(SHAPES_KEPT)(shape)

    @classmethod
    def open(cls, folder: str | PathLike[str], device: str = "cpu") -> "Index":
        """Open a run or an index. One query is too little work to pay for starting a GPU."""
        return cls(Path(folder), load_method(Path(folder), choose_backend(device)[0]))

    def latest(self) -> "Index":
        """This index, or if its folder has been updated since, a newly opened one."""
        if (version := self._catalogue.version) != self._version:
            if (self._catalogue.sources(), self._catalogue.rows()) != (self._sources, self._rows):
                return reduce(Index.where, self._conditions, Index(self.folder, self.method))
            self._version = version
        return self

    def __len__(self) -> int:
        return len(self.names)

    def model(self, name: str) -> Model:
        """A model by its name in the catalogue."""
        if name not in self.places:
            raise ValueError(f"{self.folder}: has no model {name!r}")
        i = self.places[name]
        size = float(self._measures.true[i]) or None
        return Model(name, self.labels[i], self._mesh(i), self._from_file[i], size)

    @property
    def finder(self) -> Finder:
        """The method's. It is an error if the method has none."""
        if not (finder := self.method.finder):
            raise InputError(f"{self.folder}: its method has not learnt to find objects", "finding")
        return finder

    def samples(self, name: str) -> np.ndarray:
        """Points (N, 3) spread over the surface of a model's unit mesh."""
        return self._shape(self.places[name])["samples"]

    def appearance(self, name: str) -> "list[trimesh.Trimesh] | None":
        """A model with its own materials and textures, in the coordinates of its unit mesh.

        They are read from its source. None if that is gone or changed, or has no colours.
        """
        from render.appearance import appearance

        model, source = self.model(name), self._origins[name]
        try:
            collection = source.path and self._collection(source.path)
        except (ValueError, OSError):
            return None
        return (
            appearance(collection, name.removeprefix(source.prefix), model) if collection else None
        )

    def row(self, name: str) -> dict[str, str]:
        """A model's `Match.columns`."""
        return dict(self._columns.rows[self.places[name]])

    @property
    def columns(self) -> dict[str, list[str]]:
        """The columns that `where` takes, `class` among them, with their sorted values."""
        return self._columns.values

    def where(self, conditions: Conditions) -> "Index":
        """A view whose searches consider only the models that meet all the conditions.

        Each gives a column's value, or several of which one is enough, in any letter case:
        `index.where({"class": "chair", "colour": ["red", "blue"]})`.
        """
        view = copy(self)
        view._allowed = self._allowed & self._columns.meeting(conditions)
        view._conditions = [*self._conditions, dict(conditions)]
        if not view._allowed.any():
            names = dict.fromkeys(name for each in view._conditions for name in each)
            raise InputError(f"no model meets the conditions on {' and '.join(names)}", "where")
        return view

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
        scale: str | None = None,
    ) -> Result:
        """`search` for the object under `mask` (H, W) in a whole frame of `depth` (H, W).

        `camera` is a `Camera`, a file or a preset, and `depth_scale` the stored units per metre.
        `up` (3,) in camera coordinates and the camera's `height` in metres are else estimated.
        """
        scan = checked_scan(depth, mask, camera, depth_scale, up, height)
        return self.search(scan, top, rerank, scale)

    def search(
        self,
        scan: Scan,
        top: int = 10,
        rerank: bool | None = None,
        scale: str | None = None,
        views: Sequence[View] = (),
    ) -> Result:
        """The `top` models for a scan, posed. The default method re-ranks them by their fit.

        `scale` is "fixed", "uniform" or "axes". By default a model that was indexed with its units
        is fixed, and any other may stretch along its axes. Fixed models of an impossible size are
        left out, so there may be fewer matches than `top`. Further `views` of the object have a
        say in both its descriptor and its fit, and always re-rank.
        """
        if not 1 <= top <= MAX_TOP:
            raise InputError(f"the number of matches is from 1 to {MAX_TOP}, not {top}", "top")
        scans = [scan, *(view.scan for view in views)]
        descriptor = np.mean([self.method.describe_scan(each) for each in scans], axis=0)
        sizes, possible = self.sizes(scan, scale)
        if views or (self.method.reranks if rerank is None else rerank):
            places = self._candidates(scan, descriptor, possible, top)
            cascade = self._cascade(scan, descriptor, places, sizes)
            fits = best_together(cascade, views, top) if views else cascade.best(top)
        else:
            distances, places = _nearest(descriptor, self.gallery, possible, top)
            fits = self._cascade(scan, descriptor, places, sizes).each()
            fits = [replace(f, score=-d) for f, d in zip(fits, distances.tolist(), strict=True)]
        matches = [self._match(int(places[fit.candidate]), fit) for fit in fits]
        return Result(matches, self.method.probabilities(descriptor), scan)

    def sizes(self, scan: Scan, scale: str | None = None) -> tuple[Sizes, np.ndarray]:
        """The models' sizes for a scan, and which of them (M,) a search may consider."""
        sizes = self._measures.sizes(scale, scan)
        return sizes, sizes.possible(scan, self._allowed)

    def _candidates(
        self, scan: Scan, descriptor: np.ndarray, possible: np.ndarray, top: int
    ) -> np.ndarray:
        """The places of the models to fit, starting with the nearest by descriptor.

        A large catalogue has too many of one class, so there the signatures choose most of them.
        """
        count = max(self.method.candidates, top, TUMBLED * scan.support.loose)
        _, nearest = _nearest(self.method.for_shortlist(descriptor), self.gallery, possible, count)
        if self._signatures is None or len(nearest) == np.count_nonzero(possible):
            return nearest
        _, alike = _nearest(
            np.array(self.method.signature(scan)), self._signatures, possible, count
        )
        return np.array(list(dict.fromkeys([*nearest[: max(SHORTLIST, top)], *alike])))

    def _cascade(
        self, scan: Scan, descriptor: np.ndarray, places: np.ndarray, sizes: Sizes
    ) -> Cascade:
        """Its candidates are the models at `places`."""
        prior, at = self.method.prior(descriptor, self._keys[places]), places.tolist()
        shapes, mesh = [self._shape(place) for place in at], lambda i: self._mesh(at[i])
        diagonals, scalings = sizes.diagonals[places], sizes.scalings[places]
        return Cascade(Fitter(scan), prior, shapes, mesh, diagonals, scalings)

    def _match(self, place: int, fit: Fit) -> Match:
        return Match(
            model=self.names[place],
            label=self.labels[place],
            score=fit.score,
            transform=fit.pose @ self._from_file[place],
            pose=fit.pose,
            fit_error_cm=100 * fit.error,
            poor_fit=fit.poor,
            confidence=fit.confidence,
            dimensions=dimensions(self._mesh(place), fit.pose),
            columns=self.row(self.names[place]),
        )


def dimensions(mesh: Mesh, pose: np.ndarray) -> list[float]:
    """The width, height and depth of a unit mesh under a pose (4, 4)."""
    return (np.linalg.norm(pose[:3, :3], axis=0) * mesh.extents)[[0, 2, 1]].tolist()


def _nearest(
    query: np.ndarray, gallery: retrieval.Gallery, possible: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and places of the `count` nearest models among the `possible` (M,)."""
    wanted, looked = min(count, np.count_nonzero(possible)), count
    while True:
        (distances,), (places,) = retrieval.search(query[None], gallery, looked)
        kept = np.flatnonzero(possible[places])[:wanted]
        if len(kept) == wanted:
            return distances[kept], places[kept]
        looked *= WIDER
