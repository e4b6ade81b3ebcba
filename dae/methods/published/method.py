"""The published autoencoders, as presets of one network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from dae.data.scan import Scan
from dae.methods.autoencoder import AutoencoderMethod, NetworkSettings, Pool
from dae.methods.published import images as encoder
from dae.methods.published.images import Encoding, cached_view_images, depth_image, view_images
from dae.methods.published.semantic import fit_semantics
from dae.methods.settings import Amount, PartShare, Range, Steps
from dae.nn import Design
from dae.support.parallel import thread_map
from dae.support.progress import track
from render.mesh import Mesh, Model
from render.views import VIEW_COUNT
from retrieval.spaces import posteriors

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

PIXELS = 19_200


@dataclass(frozen=True)
class PublishedSettings(NetworkSettings):
    """SSDAA. The sources give its layers, losses, dropout, rate, steps and image size.

    They leave the rest open, and docs/reproduction.md has the validation figures. `beta` is the
    published one times PIXELS, which weighs a label against the mean pixel, and not their sum.
    """

    steps: Steps = 7000
    rate: Amount = 0.01
    beta: Amount = float(PIXELS)
    epsilon: Annotated[float, Range(1e-30, 1)] = 1e-6
    width: Annotated[int, Range(4, 640)] = 160
    encoding: Encoding = "crop"
    real_share: PartShare = 0.25  # of a batch, at least. With 0, all images are one shuffled pool
    semantic: bool = False


# The summed loss, the solver of Caffe's autoencoder example, and one shuffled pool.
AS_IN_CAFFE: dict[str, Any] = {"beta": 1.0, "epsilon": 1e-8, "real_share": 0.0}
SSDAA = PublishedSettings()
SSDA1 = replace(SSDAA, arch="1000-500-250-30/250-500-1000", reads="code")
SSDA2 = replace(SSDAA, arch="1000-500-30/250-500-1000", batch=80)
SETTINGS = {
    "sda": replace(replace(SSDA1, **AS_IN_CAFFE), reads="none", beta=0.0, steps=12_000),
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
    ("ssda1", 5): {"alpha": 0.8, "beta": 0.2 * PIXELS},
    ("ssda1", 7): {"alpha": 0.8, "beta": 0.2 * PIXELS},
}


def first_settings(name: str, classes: int) -> dict[str, Any]:
    """How a preset differed in the first release, whose runs do not list all their settings."""
    beta = BY_CLASS_COUNT.get((name, classes), {}).get("beta", SETTINGS[name].beta)
    return AS_IN_CAFFE | {"beta": beta / PIXELS}


class Published(AutoencoderMethod):
    """Real and rendered depth images, in one network. The code is the descriptor, or with
    semantic modelling the class posteriors of a logistic regression on it.
    """

    settings: PublishedSettings
    encoded_by = (encoder,)
    tells_classes = False  # whether the outputs are class posteriors already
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

    def pictures(self, image: np.ndarray) -> dict[str, np.ndarray]:
        return {"": image.reshape(-1, self.settings.width)}

    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        if "semantic.bias" not in self.tensors:  # none is wanted, or the network is still learning
            return outputs
        return posteriors(outputs, self.tensors["semantic.weights"], self.tensors["semantic.bias"])

    def mesh_images(self, mesh: Mesh) -> np.ndarray:
        # A catalogue may be vast and is described once, so only training fills the cache.
        source = cached_view_images if mesh.digest in self.trained_on else view_images
        return source(mesh, self.settings.encoding, self.settings.width, self.renderer)

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        if not (self.settings.semantic or self.tells_classes):
            return {}
        return dict(zip(self.classes, descriptor.tolist(), strict=True))

    def fit(self, data: "TrainingData", trainer: "Trainer") -> None:
        pool = self.pool(data)
        self.fit_network(data, trainer, pool)
        if self.settings.semantic:
            self.fit_semantics(self.outputs(pool.images), pool.labels, trainer.seed)

    def pool(self, data: "TrainingData") -> Pool:
        """Every model's views, in order, and then the real scans."""
        rendered, images = (
            VIEW_COUNT * len(data.models),
            self.view_pool(data.models, len(data.scans)),
        )
        images[rendered:] = self.images(data.scans)
        self.trained_on = frozenset(model.mesh.digest for model in data.models)
        labels = [model.label for model in data.models for _ in range(VIEW_COUNT)]
        labels += [record.label for record in data.scans.records]
        return Pool(images, data.class_numbers(labels), rendered)

    def view_pool(self, models: Sequence[Model], spare: int = 0) -> np.ndarray:
        """Every model's views through the cache, (M · V + spare, I), the last rows unfilled."""
        how = self.settings.encoding, self.settings.width, self.renderer
        images = np.empty((VIEW_COUNT * len(models) + spare, self.inputs), np.uint8)
        views = thread_map(lambda model: cached_view_images(model.mesh, *how), models)
        for i, block in enumerate(track(views, "rendering views", len(models))):
            images[i * VIEW_COUNT : (i + 1) * VIEW_COUNT] = block
        return images

    def fit_network(self, data: "TrainingData", trainer: "Trainer", pool: Pool) -> None:
        """Train on what `pool` returned."""
        self.classes = data.classes
        rows = self.batches(pool.rendered, len(pool.images), self.settings.steps, trainer.seed)
        self.train(data, trainer, pool, rows, self.settings.rate, len(data.classes))

    def batches(self, rendered: int, images: int, steps: int, seed: int) -> np.ndarray:
        """The rows (steps, B) to learn from, in a pool whose first `rendered` images are views."""
        from dae.methods.trainer import shuffled

        batch, rng = self.settings.batch, np.random.default_rng([seed, 1])
        scans, real = images - rendered, int(self.settings.real_share * batch)
        if not scans or real * images <= scans * batch:
            return shuffled(images, steps * batch, rng).reshape(steps, batch)
        views = shuffled(rendered, steps * (batch - real), rng).reshape(steps, -1)
        return np.hstack([views, rendered + shuffled(scans, steps * real, rng).reshape(steps, -1)])

    def fit_semantics(self, codes: np.ndarray, labels: np.ndarray, seed: int) -> None:
        """Semantic modelling: a logistic regression on the training images' codes (N, D)."""
        weights, bias = fit_semantics(self.ops, codes, labels, len(self.classes), seed)
        self.tensors |= {"semantic.weights": weights, "semantic.bias": bias}


PRESETS = {name: (Published, settings) for name, settings in SETTINGS.items()}
