"""The default method: a supervised, denoising autoencoder whose code knows shape and class.

Three heads read the code. The decoder restores the clean, whole view from a rough one. The
embedding makes the two agree, and other shapes differ. The classifier tells the classes, and one
more for things of none of them.

A scan's descriptor is its hints, then its embedding. A model has a key for each of its gallery
views: its class posterior, then that view's embedding. So their dot product is

    the expected hint for the model's class  +  shape_weight · the cosine of the two shapes
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dae.data.scan import Scan
from dae.methods.autoencoder import AutoencoderMethod, Pool, chain
from dae.methods.base import Description
from dae.methods.default import encoding, staging, surface, traits
from dae.methods.default.encoding import blanked, clean_image, image_of, own_crop
from dae.methods.default.settings import DefaultSettings
from dae.methods.default.sizes import Stance
from dae.nn import Contrast, Design, Stack
from dae.nn.losses import SHORTEST, log_softmax
from render.mesh import Mesh
from retrieval.ranking import Prior, shape_prior

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

EMBEDDING = 48  # numbers
LEAST_CHANCE = 0.01  # added to each class's, so that no class can be ruled out
SHORTLIST_SHAPE = 3.0  # times the usual weight
SHARPNESS = 10  # a mesh's class is as sure as if this many of its views were independent


class Default(AutoencoderMethod):
    """See the module's text, and `dae.methods.default.pool` for what it trains on."""

    settings: DefaultSettings
    encoded_by = surface, traits, encoding
    parts = ("encoder", "classifier", "embedding")
    reranks = True
    candidates = 96
    inputs = encoding.grids.size

    @property
    def design(self) -> Design:
        s = self.settings
        contrast = Contrast(EMBEDDING, s.pairs, s.contrast, s.temperature)
        return replace(super().design, denoises=True, contrast=contrast)

    def image(self, scan: Scan) -> np.ndarray:
        return blanked(image_of(own_crop(scan)), self.settings.without)

    def run(self, stacks: list[Stack], images: np.ndarray) -> np.ndarray:
        """The classifier's logits, and beside them the embedding."""
        encoder, *heads = stacks
        codes = super().run([encoder], images)
        return np.hstack([self.ops.infer(partial(chain, [head]), codes) for head in heads])

    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        """A class's hint is the logarithm of the chance that the object is of it, or of none.

        So an object of no known class favours none over another.
        """
        chances = np.exp(log_softmax(outputs[:, :-EMBEDDING]))
        chances[:, :-1] += chances[:, -1:]
        hints = np.log(chances + LEAST_CHANCE)
        return np.hstack([hints, self.settings.shape_weight * _directions(outputs)])

    def view_descriptors(self, outputs: np.ndarray) -> np.ndarray:
        return np.hstack([np.exp(log_softmax(outputs[:, :-EMBEDDING])), _directions(outputs)])

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        """What they lack of 1 is the chance that the object is of no known class."""
        *known, other = np.exp(descriptor[:-EMBEDDING].astype(float))
        return dict(zip(self.classes, np.subtract(known, other).clip(0, 1).tolist(), strict=True))

    def for_shortlist(self, descriptor: np.ndarray) -> np.ndarray:
        """Shape counts for more, so that a wrong class does not lose the very model."""
        return np.append(descriptor[:-EMBEDDING], SHORTLIST_SHAPE * descriptor[-EMBEDDING:])

    def prior(self, descriptor: np.ndarray, keys: np.ndarray) -> Prior:
        terms = keys * descriptor
        hints, shapes = terms[:, 0, :-EMBEDDING], terms[:, :, -EMBEDDING:]
        return shape_prior(hints.sum(axis=1), shapes.sum(axis=2).max(axis=1))

    def describe_model(self, mesh: Mesh) -> Description:
        return self.description(self.outputs(self.key_images(mesh)))

    def key_images(self, mesh: Mesh) -> np.ndarray:
        """The inputs (KEYS, I) of a mesh's gallery views."""
        yaws = np.linspace(0, 2 * np.pi, staging.KEYS, endpoint=False)
        shots = [staging.key_shot(yaw, i, np.ones(3)) for i, yaw in enumerate(yaws)]
        views = staging.clean_views(mesh, shots, self.renderer)
        return blanked(np.array(list(map(clean_image, views))), self.settings.without)

    def description(self, outputs: np.ndarray) -> Description:
        """A mesh, from the outputs of its gallery views. All of them vote on its class."""
        votes = log_softmax(outputs[:, :-EMBEDDING]).mean(axis=0)
        posterior, keys = np.exp(log_softmax(SHARPNESS * votes)), self.view_descriptors(outputs)
        keys[:, :-EMBEDDING] = posterior
        sizes = [*self.tensors["stances"][:, 0].tolist(), None]
        return Description(keys, keys, sizes[posterior.argmax()])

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
        blanked(pool.images, self.settings.without)
        self.tensors["stances"] = np.array([stances[label] for label in data.classes])
        rows = draw_batches(pool, self.settings, np.random.default_rng([trainer.seed, 1]))
        rates = self.settings.rate * np.linspace(1, 0, len(rows), endpoint=False)
        self.train(data, trainer, pool, rows, rates, len(data.classes) + 1)


def _directions(outputs: np.ndarray) -> np.ndarray:
    embeddings = outputs[:, -EMBEDDING:]
    return embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + SHORTEST)


PRESETS = {"dae": (Default, DefaultSettings())}
