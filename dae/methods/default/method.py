"""The default method: a supervised autoencoder of upright, metric grids.

Its descriptor is the class posterior. Beside the real classes the classifier has one for "a mesh
at the wrong size", by which a catalogue mesh of unknown class and units finds its own size.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from dae.data.scan import Scan
from dae.methods.autoencoder import AutoencoderMethod, Pool
from dae.methods.base import Description, TrainingData
from dae.methods.default import grids
from dae.methods.default.staging import Stance, check_stance, staged_views
from dae.methods.default.surface import focused, surface
from dae.nn.losses import log_softmax
from render.mesh import Mesh
from render.views import VIEW_COUNT

if TYPE_CHECKING:
    from dae.methods.trainer import Trainer

TRIAL_VIEWS = 5  # of each stance that an unknown mesh is tried in
SHARPNESS = 4  # the power to which its likeness to each class is raised
GALLERY_SEED = 1

SETTINGS: dict[str, Any] = {
    "arch": "256-64/128",
    "reads": "code",
    "activation": "relu",
    "initial": "scaled",
    "alpha": 0.003,
    "beta": 1.0,
    "dropout": 0.2,
    "smoothing": 0.1,
    "rate": 1.0,
    "rho": 0.95,
    "epsilon": 1e-7,
    "decay": 5e-4,
    "steps": 2000,
    "batch": 128,
    "metric": "dot",
    "stop": "steps",
    "enough": 0.9,
    "views": 96,  # training views of each mesh
    "copies": 24,  # augmented copies of each real scan
    "real_share": 0.6,  # of each batch
    "balance": 0.5,  # 0 draws classes as often as they come, and 1 draws them equally
    "augment": True,
    "sizes": {},  # class -> [diagonal, elevation] in metres
    "without": [],  # groups of grids to leave blank
}


class Upright(AutoencoderMethod):
    """See the module's text, and `dae.methods.default.pool` for what it trains on."""

    parts = ("encoder", "classifier")
    reranks = True
    inputs = grids.SIZE

    def check(self) -> None:
        super().check()
        if self.settings["reads"] != "code":
            raise ValueError("the dae method's classifier reads the code")
        if not all(isinstance(g, str) and g in grids.GROUPS for g in self.settings["without"]):
            raise ValueError(f"--set without: the groups are {', '.join(grids.GROUPS)}")
        for label, stance in self.settings["sizes"].items():
            check_stance(label, stance)

    def image(self, scan: Scan) -> np.ndarray:
        return self.blank(grids.encode(surface(focused(scan))))

    def blank(self, images: np.ndarray) -> np.ndarray:
        """Clear the groups of grids that are switched off, in place, in images (..., I)."""
        for group in self.settings["without"]:
            images[..., grids.GROUPS[group]] = 0
        return images

    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(outputs[:, : len(self.classes)]))

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        return dict(zip(self.classes, descriptor.tolist(), strict=True))

    @property
    def stances(self) -> list[Stance]:
        """How each class typically stands."""
        return [Stance(*row) for row in self.tensors["stances"].tolist()]

    def describe_model(self, mesh: Mesh) -> Description:
        chances = self.class_chances(mesh)
        stance = self.stances[chances.argmax()]
        images = self.view_images(mesh, [stance] * VIEW_COUNT)
        views, code = self.descriptors(self.outputs(images)), self.codes(images).mean(axis=0)
        return Description(views, chances[None], stance.size, code)

    def signature(self, scan: Scan) -> np.ndarray:
        return self.codes(self.image(scan)[None])[0]

    def class_chances(self, mesh: Mesh) -> np.ndarray:
        """Stand the mesh as each class stands, and see how much it then looks like that class.

        A plain box that passes for a dresser and for a night stand gets a share of each.
        """
        count = len(self.classes)
        outputs = self.outputs(self.view_images(mesh, self.stances * TRIAL_VIEWS))
        looks = np.logaddexp.reduce(log_softmax(outputs).reshape(TRIAL_VIEWS, count, -1)).diagonal()
        return np.exp(log_softmax(SHARPNESS * looks[None]))[0]

    def fit(self, data: TrainingData, trainer: "Trainer") -> None:
        from dae.methods.default.pool import make_pool

        if not len(data.scans):  # staged rooms are too bare to learn real surroundings from
            self.settings["without"] = sorted({*self.settings["without"], "surroundings"})
        self.fit_network(data, trainer, *make_pool(data, self.settings, trainer.seed))

    def fit_network(
        self, data: TrainingData, trainer: "Trainer", pool: Pool, stances: dict[str, Stance]
    ) -> None:
        """Train on what `make_pool` returned."""
        from dae.methods.default.pool import draw_batches

        self.classes = data.classes
        self.blank(pool.images)
        self.tensors["stances"] = np.array([stances[label] for label in data.classes])
        rows = draw_batches(pool, self.settings, np.random.default_rng([trainer.seed, 1]))
        rates = self.settings["rate"] * np.linspace(1, 0, len(rows), endpoint=False)
        self.train(data, trainer, pool, rows, rates, len(data.classes) + 1)

    def view_images(self, mesh: Mesh, stances: list[Stance]) -> np.ndarray:
        """The inputs (V, I) of one gallery view for each stance."""
        views = staged_views(mesh, stances, np.random.default_rng(GALLERY_SEED))
        return np.stack([self.image(view) for view in views])


PRESETS = {"dae": (Upright, SETTINGS)}
