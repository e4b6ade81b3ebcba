"""The default method: a supervised autoencoder of upright, metric grids.

Its descriptor is the class posterior. Beside the real classes the classifier has one for "a mesh
at the wrong size", by which a catalogue mesh of unknown class and units finds its own size.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dae.data.scan import Scan
from dae.methods.autoencoder import AutoencoderMethod, Pool
from dae.methods.base import Description
from dae.methods.default import grids, surface, traits
from dae.methods.default.settings import DefaultSettings
from dae.methods.default.staging import Stance, staged_views
from dae.nn.losses import log_softmax
from render.mesh import Mesh
from render.views import VIEW_COUNT
from retrieval.ranking import Prior, posterior_prior

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

TRIAL_VIEWS = 5  # of each stance that an unknown mesh is tried in
SHARPNESS = 4  # the power to which its likeness to each class is raised
GALLERY_SEED = 1


class Upright(AutoencoderMethod):
    """See the module's text, and `dae.methods.default.pool` for what it trains on."""

    settings: DefaultSettings
    encoded_by = surface, traits, grids
    parts = ("encoder", "classifier")
    reranks = True
    inputs = grids.SIZE

    def image(self, scan: Scan) -> np.ndarray:
        return self.blank(grids.encode(surface.surface_of(surface.crop_of(scan))))

    def blank(self, images: np.ndarray) -> np.ndarray:
        """Clear the groups of grids that are switched off, in place, in images (..., I)."""
        for group in self.settings.without:
            images[..., grids.GROUPS[group]] = 0
        return images

    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(outputs[:, : len(self.classes)]))

    def prior(self, descriptor: np.ndarray, keys: np.ndarray) -> Prior:
        return posterior_prior(descriptor, keys[:, 0])

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        return dict(zip(self.classes, descriptor.tolist(), strict=True))

    @property
    def stances(self) -> list[Stance]:
        """How each class typically stands."""
        return [Stance(*row) for row in self.tensors["stances"].tolist()]

    def describe_model(self, mesh: Mesh) -> Description:
        posterior = self.class_posterior(mesh)
        stance = self.stances[posterior.argmax()]
        images = self.view_images(mesh, [stance] * VIEW_COUNT)
        views, code = self.descriptors(self.outputs(images)), self.codes(images).mean(axis=0)
        return Description(views, posterior[None], stance.size, code)

    def signature(self, scan: Scan) -> np.ndarray:
        return self.codes(self.image(scan)[None])[0]

    def class_posterior(self, mesh: Mesh) -> np.ndarray:
        """Stand the mesh as each class stands, and see how much it then looks like that class.

        A plain box that passes for a dresser and for a night stand gets a share of each.
        """
        classes = len(self.classes)
        logits = self.outputs(self.view_images(mesh, self.stances * TRIAL_VIEWS))
        log_p = log_softmax(logits).reshape(TRIAL_VIEWS, classes, classes + 1)  # (view, stance, c)
        as_staged = log_p.diagonal(axis1=1, axis2=2)  # of class c, when standing as c does
        log_likeness = np.logaddexp.reduce(as_staged, axis=0)  # summed over the views
        return np.exp(log_softmax(SHARPNESS * log_likeness))

    def fit(self, data: "TrainingData", trainer: "Trainer") -> None:
        from dae.methods.default.pool import make_pool

        if not len(data.scans):  # staged rooms are too bare to learn real surroundings from
            without = sorted({*self.settings.without, "surroundings"})
            self.settings = replace(self.settings, without=without)
        self.fit_network(
            data, trainer, *make_pool(data, self.settings, trainer.seed, self.renderer)
        )

    def fit_network(
        self, data: "TrainingData", trainer: "Trainer", pool: Pool, stances: dict[str, Stance]
    ) -> None:
        """Train on what `make_pool` returned."""
        from dae.methods.default.pool import draw_batches

        self.classes = data.classes
        self.blank(pool.images)
        self.tensors["stances"] = np.array([stances[label] for label in data.classes])
        rows = draw_batches(pool, self.settings, np.random.default_rng([trainer.seed, 1]))
        rates = self.settings.rate * np.linspace(1, 0, len(rows), endpoint=False)
        self.train(data, trainer, pool, rows, rates, len(data.classes) + 1)

    def view_images(self, mesh: Mesh, stances: list[Stance]) -> np.ndarray:
        """The inputs (V, I) of one gallery view for each stance."""
        views = staged_views(mesh, stances, np.random.default_rng(GALLERY_SEED), self.renderer)
        return np.stack([self.image(view) for view in views])


PRESETS = {"dae": (Upright, DefaultSettings())}
