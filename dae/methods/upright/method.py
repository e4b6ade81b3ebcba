"""A supervised autoencoder of upright, metric grids, whose descriptor is the class posterior.

Beside the real classes the classifier has one for "a mesh at the wrong size", by which a catalogue
mesh of unknown class and units finds its own size.
"""

from dataclasses import dataclass, field

import numpy as np

from dae.data.scan import Scan
from dae.methods.autoencoder import AutoencoderMethod, NetworkSettings
from dae.methods.base import Description
from dae.methods.default import surface
from dae.methods.default.sizes import Stance
from dae.methods.upright import grids, traits
from dae.methods.upright.staging import staged_views
from dae.nn.losses import log_softmax
from render.mesh import Mesh
from render.views import VIEW_COUNT
from retrieval.ranking import Prior, posterior_prior

TRIAL_VIEWS = 5  # of each stance that an unknown mesh is tried in
SHARPNESS = 4  # the power to which its likeness to each class is raised
GALLERY_SEED = 1


@dataclass(frozen=True)
class UprightSettings(NetworkSettings):
    """What such a file holds. Of these, only `without` matters after training."""

    views: int = 96
    copies: int = 24
    real_share: float = 0.6
    balance: float = 0.5
    augment: bool = True
    sizes: dict[str, list[float]] = field(default_factory=dict)
    without: list[str] = field(default_factory=list)  # groups of grids to leave blank


class Upright(AutoencoderMethod):
    """See the module's text."""

    settings: UprightSettings
    encoded_by = surface, traits, grids
    parts = ("encoder", "classifier")
    reranks = True
    inputs = grids.grids.size

    def fit(self, *_: object) -> None:
        raise NotImplementedError("this method is only read from files")

    def image(self, scan: Scan) -> np.ndarray:
        image = grids.encode(surface.surface_of(surface.crop_of(scan)))
        for group in self.settings.without:
            image[grids.grids.groups[group]] = 0
        return image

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
        codes = self.codes(self.view_images(mesh, [stance] * VIEW_COUNT))
        views = self.descriptors(self.run(self._frozen[1:], codes))
        return Description(views, posterior[None], stance.size, codes.mean(axis=0))

    def mesh_images(self, mesh: Mesh) -> np.ndarray:
        stance = self.stances[self.class_posterior(mesh).argmax()]
        return self.view_images(mesh, [stance] * VIEW_COUNT)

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

    def view_images(self, mesh: Mesh, stances: list[Stance]) -> np.ndarray:
        """The inputs (V, I) of one gallery view for each stance."""
        views = staged_views(mesh, stances, np.random.default_rng(GALLERY_SEED), self.renderer)
        return np.stack([self.image(view) for view in views])


PRESETS = {"dae": (Upright, UprightSettings())}
