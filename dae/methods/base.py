"""What every retrieval method is given, and what it provides."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import retrieval
from dae.data.labelled import ScanSet
from dae.data.scan import Scan
from dae.methods.settings import Settings, TrainingSettings
from dae.nn import Backend
from dae.segment.finder import Finder
from dae.support.storage import Tensors
from render.mesh import Mesh
from retrieval.ranking import Prior, distance_prior

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer


class Description(NamedTuple):
    """A model as a method sees it."""

    views: np.ndarray  # (V, D) float32: its entries in the `views` gallery
    keys: np.ndarray  # (K, D) float32: in the `models` gallery, its distance is the nearest key's
    size: float | None = None  # the likeliest diagonal in metres, if the method can tell
    signature: np.ndarray | None = None  # (S,) float32: see `Method.signature`


class Method(ABC):
    """Maps scans and meshes into one space of D numbers.

    A method is its `settings`, its `classes` and its `tensors`; `fit` fills the last two.
    Describing never reads a label, and is safe from several threads.
    """

    reranks = False  # whether queries are re-ranked by geometric fit by default
    candidates = 640  # how many of the nearest models are worth fitting
    encoded_by: tuple[ModuleType, ...] = ()  # their constants are saved with the method

    def __init__(self, name: str, settings: Settings, ops: Backend, renderer: str = "auto") -> None:
        self.name, self.settings, self.ops, self.renderer = name, settings, ops, renderer
        self.classes: tuple[str, ...] = ()
        self.tensors: Tensors = {}
        self.decoder: Tensors = {}  # kept apart, since no query needs it
        self.check()

    @property
    def metric(self) -> str:
        """The distance between descriptors, by its name in `retrieval`."""
        return self.settings.metric

    @property
    def validates(self) -> bool:
        """Whether training needs validation rooms set aside."""
        return isinstance(self.settings, TrainingSettings) and self.settings.stop == "validation"

    @property
    def finder(self) -> Finder | None:
        """What finds objects with no prompt, if the method has learnt that."""
        return None

    def check(self) -> None:  # noqa: B027
        """Refuse settings that cannot work together, before any data is read."""

    def check_kernels(self, training: bool = True) -> None:  # noqa: B027
        """Refuse a back end that would not train the method, or else run it, as `dae.nn` says."""

    @abstractmethod
    def fit(self, data: "TrainingData", trainer: "Trainer") -> None:
        """Learn from `data`. Networks are trained through `trainer`."""

    @abstractmethod
    def describe_scan(self, scan: Scan) -> np.ndarray:
        """The descriptor (D,) of a query."""

    def describe_scans(self, scans: ScanSet) -> np.ndarray:
        """The descriptors (N, D) of many queries."""
        return np.stack(list(scans.map(lambda scan, _: self.describe_scan(scan))))

    @abstractmethod
    def describe_model(self, mesh: Mesh) -> Description:
        """Describe a unit mesh."""

    def encode_scan(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """The code (1, C) and the descriptor (1, D). Without an encoder, both are the latter."""
        return (self.describe_scan(scan)[None],) * 2

    def encode_scans(self, scans: ScanSet) -> tuple[np.ndarray, np.ndarray]:
        """The same for many scans, (N, C) and (N, D)."""
        return (self.describe_scans(scans),) * 2

    def encode_mesh(self, mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
        """The same for a unit mesh's gallery views, (V, C) and (V, D)."""
        return (self.describe_model(mesh).views,) * 2

    def signature(self, scan: Scan) -> np.ndarray | None:
        """Where the descriptor tells only the class, a vector (S,) that tells its shapes apart."""
        return None

    def for_shortlist(self, descriptor: np.ndarray) -> np.ndarray:
        """The query (D,) whose nearest models are the `candidates` for fitting."""
        return descriptor

    def prior(self, descriptor: np.ndarray, keys: np.ndarray) -> Prior:
        """How likely each of C candidates is before fitting, given their `keys` (C, K, D)."""
        return distance_prior(retrieval.distances(descriptor[None], keys, self.metric)[0])

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        """Each class's probability for a query, or nothing if the descriptor does not say."""
        return {}
