"""The published autoencoders, as presets of one network."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from dae.data.scan import Scan
from dae.methods.autoencoder import AutoencoderMethod, NetworkSettings, Pool
from dae.methods.base import Description
from dae.methods.published import images as encoder
from dae.methods.published.images import Encoding, cached_view_images, depth_image, view_images
from dae.methods.published.semantic import fit_semantics
from dae.methods.settings import Amount, Range, Steps
from dae.nn import Autoencoder, Design
from dae.support.parallel import thread_map
from dae.support.progress import track
from render.mesh import Mesh
from render.views import VIEW_COUNT
from retrieval.spaces import posteriors

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

PIXELS = 19_200


@dataclass(frozen=True)
class PublishedSettings(NetworkSettings):
    """SSDAA. The sources give its layers, losses, dropout, rate, steps and image size.

    They leave the rest open, and docs/reproduction.md has the validation figures.
    """

    steps: Steps = 7000
    rate: Amount = 0.01
    width: Annotated[int, Range(4, 640)] = 160
    encoding: Encoding = "crop"
    semantic: bool = False


SSDAA = PublishedSettings()
SSDA1 = replace(SSDAA, arch="1000-500-250-30/250-500-1000", reads="code")
SSDA2 = replace(SSDAA, arch="1000-500-30/250-500-1000", batch=80)
SETTINGS = {
    "sda": replace(SSDA1, reads="none", beta=0.0, steps=12_000),
    "ssda1": SSDA1,
    "ssda2": SSDA2,
    "ssdaa": SSDAA,
    "s3da": replace(SSDA2, semantic=True),
    "s3daa": replace(SSDAA, semantic=True),
}
# Where the publication's settings for five and seven classes differ from those for ten.
BY_CLASS_COUNT: dict[tuple[str, int], dict[str, Any]] = {
    ("sda", 5): {"steps": 7000},
    ("sda", 7): {"steps": 10_000},
    ("ssda1", 5): {"alpha": 0.8, "beta": 0.2},
    ("ssda1", 7): {"alpha": 0.8, "beta": 0.2},
}


class Published(AutoencoderMethod):
    """Real and rendered depth images, shuffled as one pool. The code is the descriptor, or with
    semantic modelling the class posteriors of a logistic regression on it.
    """

    settings: PublishedSettings
    encoded_by = (encoder,)
    trained_on: frozenset[str] = frozenset()  # meshes whose views are in the cache

    @property
    def inputs(self) -> int:
        return self.settings.width * (self.settings.width * 3 // 4)

    @property
    def design(self) -> Design:
        """Reconstruction is a sum over pixels, so a smaller image keeps the published balance."""
        return replace(super().design, alpha=self.settings.alpha * PIXELS / self.inputs)

    def image(self, scan: Scan) -> np.ndarray:
        return depth_image(scan, self.settings.encoding, self.settings.width)

    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        if "semantic.bias" not in self.tensors:  # none is wanted, or the network is still learning
            return outputs
        return posteriors(outputs, self.tensors["semantic.weights"], self.tensors["semantic.bias"])

    def describe_model(self, mesh: Mesh) -> Description:
        # A catalogue may be vast and is described once, so only training fills the cache.
        source = cached_view_images if mesh.digest in self.trained_on else view_images
        images = source(mesh, self.settings.encoding, self.settings.width, self.renderer)
        views = self.descriptors(self.outputs(images))
        return Description(views, views)

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        if not self.settings.semantic:
            return {}
        return dict(zip(self.classes, descriptor.tolist(), strict=True))

    def fit(self, data: "TrainingData", trainer: "Trainer") -> None:
        pool = self.pool(data)
        self.fit_network(data, trainer, pool)
        if self.settings.semantic:
            self.fit_semantics(self.outputs(pool.images), pool.labels, trainer.seed)

    def pool(self, data: "TrainingData") -> Pool:
        """Every model's views, in order, and then the real scans."""
        how = self.settings.encoding, self.settings.width, self.renderer
        rendered = VIEW_COUNT * len(data.models)
        images = np.empty((rendered + len(data.scans), self.inputs), np.uint8)
        views = thread_map(lambda m: cached_view_images(m.mesh, *how), data.models)
        for i, block in enumerate(track(views, "rendering views", len(data.models))):
            images[i * VIEW_COUNT : (i + 1) * VIEW_COUNT] = block
        images[rendered:] = self.images(data.scans)
        self.trained_on = frozenset(model.mesh.digest for model in data.models)
        labels = [model.label for model in data.models for _ in range(VIEW_COUNT)]
        labels += [record.label for record in data.scans.records]
        return Pool(images, data.class_numbers(labels), rendered)

    def fit_network(self, data: "TrainingData", trainer: "Trainer", pool: Pool) -> Autoencoder:
        """Train the network, keep its encoder, and return the whole of it."""
        from dae.methods.trainer import shuffled

        self.classes = data.classes
        steps, batch = self.settings.steps, self.settings.batch
        rows = shuffled(len(pool.images), steps * batch, np.random.default_rng([trainer.seed, 1]))
        rate = self.settings.rate
        return self.train(data, trainer, pool, rows.reshape(steps, batch), rate, len(data.classes))

    def fit_semantics(self, codes: np.ndarray, labels: np.ndarray, seed: int) -> None:
        """Semantic modelling: a logistic regression on the training images' codes (N, D)."""
        weights, bias = fit_semantics(self.ops, codes, labels, len(self.classes), seed)
        self.tensors |= {"semantic.weights": weights, "semantic.bias": bias}


PRESETS = {name: (Published, settings) for name, settings in SETTINGS.items()}
