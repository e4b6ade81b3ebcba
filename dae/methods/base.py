"""What every retrieval method is given, and what it provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dae.data.scan import Scan, ScanSet
from dae.nn import Backend
from dae.support.storage import Tensors
from render.mesh import Mesh, Model

if TYPE_CHECKING:
    from dae.methods.trainer import Trainer


@dataclass(frozen=True)
class TrainingData:
    """Models and real scans, all of the given classes. Either set of scans may be empty."""

    classes: tuple[str, ...]
    models: Sequence[Model]
    scans: ScanSet
    validation: ScanSet

    def class_numbers(self, labels: Sequence[str]) -> np.ndarray:
        """Each label's position in `classes`."""
        return np.array([self.classes.index(label) for label in labels], np.int32)


class Description(NamedTuple):
    """A model as a method sees it."""

    views: np.ndarray  # (V, D) float32: its entries in the `views` gallery
    keys: np.ndarray  # (K, D) float32: in the `models` gallery, its distance is the nearest key's
    size: float | None = None  # the likeliest diagonal in metres, if the method can tell
    signature: np.ndarray | None = None  # (S,) float32: see `Method.signature`


class Method(ABC):
    """Maps scans and meshes into one space of D numbers.

    A method is its `settings` (plain JSON values), its `classes` and its `tensors`; `fit` fills the
    last two. Describing never reads a label, and is safe from several threads.
    """

    reranks = False  # whether queries are re-ranked by geometric fit by default

    def __init__(self, name: str, settings: dict[str, Any], ops: Backend) -> None:
        self.name, self.settings, self.ops = name, settings, ops
        self.classes: tuple[str, ...] = ()
        self.tensors: Tensors = {}

    @property
    def metric(self) -> str:
        """The distance between descriptors, by its name in `retrieval`."""
        return self.settings["metric"]

    def check(self) -> None:  # noqa: B027
        """Refuse settings that cannot work together, before any data is read."""

    @abstractmethod
    def fit(self, data: TrainingData, trainer: "Trainer") -> None:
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

    def signature(self, scan: Scan) -> np.ndarray | None:
        """Where the descriptor tells only the class, a vector (S,) that tells its shapes apart."""
        return None

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        """Each class's probability for a query, or nothing if the descriptor does not say."""
        return {}
