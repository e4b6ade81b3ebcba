"""A trial is one method, trained and scored once. A size says how much trials are cut down."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dae.methods import METHODS, ON_IMAGES, make_method
from dae.methods.base import Method
from dae.methods.trainer import History
from dae.nn import Backend
from dae.support.storage import Tensors
from retrieval import FIGURES

GALLERIES = ("views", "models")
GUESSES = ("chance", "commonest")  # rankings that look at no scan, in a trial's place of a method


@dataclass(frozen=True)
class Trial:
    """`changes` override the method's settings, and `share` is that of the real training scans.

    With `validate`, the queries are the validation rooms, which are then not trained on.
    """

    method: str
    categories: str
    changes: dict[str, Any] = field(default_factory=dict)
    share: float = 1.0
    seed: int = 0
    validate: bool = False

    @property
    def changed(self) -> str:
        """`changes` as text."""
        return _listed(self.changes)

    def __str__(self) -> str:
        parts = [f"{self.method} on classes {self.categories}"]
        parts += [self.changed] * bool(self.changes)
        parts += [f"{self.share:.0%} of the scans"] * (self.share != 1)
        parts += [f"seed {self.seed}"] * bool(self.seed)
        return ", ".join(parts + ["validation rooms"] * self.validate)


class Outcome(NamedTuple):
    """What a trial leaves, for N queries and M models.

    tensors: `views` and `models` (N, 6), each query's FIGURES on that gallery; `views.pr` and
    `models.pr` (11,); the same for the `unseen` models, if there are any;
    `top` (N, 10), its best models; `queries` (N, D) and `samples` (M, V, D),
    descriptors of the scans and of some views; and from a published autoencoder's decoder,
    `originals` and `reconstructions` (K, H, W).
    """

    tensors: Tensors
    history: History
    seconds: float  # of training, on the clock
    processor_seconds: float
    device: str

    def figure(self, gallery: str, name: str) -> np.ndarray:
        """One of FIGURES for each query, (N,)."""
        return self.tensors[gallery][:, FIGURES.index(name)]


@dataclass(frozen=True)
class Size:
    """The published autoencoders' image `width` and share of their `steps`, and the settings
    that override those of the default method. With `fixed_steps`, every network takes that many.
    """

    name: str
    width: int
    steps: float
    default_method: dict[str, Any]
    fixed_steps: int | None = None

    def method(self, trial: Trial, ops: Backend, classes: int, renderer: str = "auto") -> Method:
        """A trial's method at this size, untrained."""
        preset = asdict(make_method(trial.method, ops, {}, classes).settings)
        cuts = self.default_method if trial.method == "dae" else {}
        if METHODS[trial.method] in ON_IMAGES:
            cuts = {"width": self.width, "steps": round(self.steps * preset["steps"])}
        if self.fixed_steps is not None and "steps" in preset:
            cuts = cuts | {"steps": self.fixed_steps}
        return make_method(trial.method, ops, cuts | trial.changes, classes, renderer)

    @property
    def height(self) -> int:
        """Of the published autoencoders' images."""
        return self.width * 3 // 4

    @property
    def label(self) -> str:
        """For the name of a folder, and for a table's column."""
        return self.name + f"-{self.fixed_steps}-steps" * (self.fixed_steps is not None)

    def __str__(self) -> str:
        steps = "the" if self.steps == 1 else f"{self.steps:.0%} of the"
        text, cuts = f"{self.width} x {self.height} pixels", dict(self.default_method)
        if self.fixed_steps is None:
            text += f" and {steps} published steps"
        else:
            text += f", every network takes {self.fixed_steps:,} steps"
            cuts.pop("steps", None)
        return f"{self.name} size: the published autoencoders have {text}" + (
            f", and the default method has {_listed(cuts)}" if cuts else ""
        )


SIZES = {
    "full": Size("full", 160, 1.0, {}),
    "reduced": Size("reduced", 40, 0.5, {"views": 48, "copies": 12, "steps": 2000}),
}


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())
