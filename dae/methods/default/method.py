"""The default method: a supervised, denoising autoencoder whose code knows shape and class.

Three heads read the code. The decoder restores the clean, whole view from a rough one. The
embedding makes the two agree, and other shapes differ. The classifier tells the classes, one more
for things of none of them, and a last for what is no whole object.

A scan's descriptor is its hints, its chance of being whole, and its embedding. A model has a key
for each of its gallery views: its class posterior, a zero, and that view's embedding. So their dot
product is

    the expected hint for the model's class  +  shape_weight · the cosine of the two shapes
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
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
from dae.segment.finder import Finder
from render.mesh import Mesh
from retrieval.ranking import Prior, shape_prior

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

EMBEDDING = 48  # numbers
WHOLE = -EMBEDDING - 1  # the place of "no whole object" among the outputs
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
    shows = (
        "The input is a set of grids. Shown is the one of where the surface lies in the object's "
        "box, summed along each axis."
    )

    @property
    def design(self) -> Design:
        s = self.settings
        contrast = Contrast(EMBEDDING, s.pairs, s.contrast, s.temperature)
        return replace(super().design, denoises=True, contrast=contrast)

    def image(self, scan: Scan) -> np.ndarray:
        return blanked(image_of(own_crop(scan)), self.settings.without)

    def pictures(self, image: np.ndarray) -> dict[str, np.ndarray]:
        return encoding.projections(image)

    def run(self, stacks: list[Stack], images: np.ndarray) -> np.ndarray:
        """The classifier's logits, and beside them the embedding."""
        encoder, *heads = stacks
        codes = super().run([encoder], images)
        return np.hstack([self.ops.infer(partial(chain, [head]), codes) for head in heads])

    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        """A class's hint is the logarithm of the chance that the object is of it, or of none.

        So an object of no known class favours none over another.
        """
        chances = np.exp(_if_whole(outputs))
        chances[:, :-1] += chances[:, -1:]
        hints, whole = np.log(chances + LEAST_CHANCE), _chances(outputs).sum(axis=1, keepdims=True)
        return np.hstack([hints, whole, self.settings.shape_weight * _directions(outputs)])

    def view_descriptors(self, outputs: np.ndarray) -> np.ndarray:
        posteriors = np.pad(np.exp(_if_whole(outputs)), [(0, 0), (0, 1)])
        return np.hstack([posteriors, _directions(outputs)])

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        """What they lack of 1 is the chance that the object is of no known class, or not whole."""
        *known, other = np.exp(descriptor[:WHOLE].astype(float))
        chances = (np.subtract(known, other) * descriptor[WHOLE]).clip(0, 1)
        return dict(zip(self.classes, chances.tolist(), strict=True))

    @cached_property
    def finder(self) -> Finder | None:
        def chances(scans: Sequence[Scan]) -> np.ndarray:
            return _chances(self.outputs(np.array([self.image(scan) for scan in scans])))

        learnt = "ties.0.bias" in self.tensors
        return Finder(self.classes, self._ties(), chances) if learnt else None

    def _ties(self) -> Callable[[np.ndarray], np.ndarray]:
        run = partial(chain, [self.kept("ties", "relu")])
        return lambda rows: np.exp(log_softmax(self.ops.infer(run, rows)))

    def for_shortlist(self, descriptor: np.ndarray) -> np.ndarray:
        """Shape counts for more, so that a wrong class does not lose the very model."""
        return np.append(descriptor[:-EMBEDDING], SHORTLIST_SHAPE * descriptor[-EMBEDDING:])

    def prior(self, descriptor: np.ndarray, keys: np.ndarray) -> Prior:
        terms = keys * descriptor
        hints, shapes = terms[:, 0, :-EMBEDDING], terms[:, :, -EMBEDDING:]
        return shape_prior(hints.sum(axis=1), shapes.sum(axis=2).max(axis=1))

    def mesh_images(self, mesh: Mesh) -> np.ndarray:
        yaws = np.linspace(0, 2 * np.pi, staging.KEYS, endpoint=False)
        shots = [staging.key_shot(yaw, i, np.ones(3)) for i, yaw in enumerate(yaws)]
        views = staging.clean_views(mesh, shots, self.renderer)
        return blanked(np.array(list(map(clean_image, views))), self.settings.without)

    def description(self, outputs: np.ndarray) -> Description:
        """All of a mesh's gallery views vote on its class."""
        votes = _if_whole(outputs).mean(axis=0)
        posterior, keys = np.exp(log_softmax(SHARPNESS * votes)), self.view_descriptors(outputs)
        keys[:, :WHOLE] = posterior
        sizes = [*self.tensors["stances"][:, 0].tolist(), None]
        return Description(keys, keys, sizes[posterior.argmax()])

    def fit(self, data: "TrainingData", trainer: "Trainer") -> None:
        if not len(data.scans):  # staged rooms are too bare to learn real surroundings from
            without = sorted({*self.settings.without, "surroundings"})
            self.settings = replace(self.settings, without=without)
        self.fit_network(data, trainer, *self.pool(data, trainer.seed))

    def pool(self, data: "TrainingData", seed: int) -> tuple[Pool, dict[str, Stance]]:
        """Learn to cut frames, and then `make_pool` with those cuts."""
        from dae.methods.default.cuts import Examples, Lessons
        from dae.methods.default.pool import make_pool

        def make_cuts() -> list[Examples]:
            lessons = Lessons(data, self.settings.steps, seed)
            self.keep("ties", lessons.tie_network(self.ops))
            return lessons.examples(self._ties())

        cuts = make_cuts if self.settings.cuts else list
        return make_pool(data, self.settings, seed, self.renderer, cuts)

    def fit_network(
        self, data: "TrainingData", trainer: "Trainer", pool: Pool, stances: dict[str, Stance]
    ) -> None:
        """Train on what `pool` returned."""
        from dae.methods.default import decoder
        from dae.methods.default.pool import draw_batches

        self.classes = data.classes
        blanked(pool.images, self.settings.without)
        self.tensors["stances"] = np.array([stances[label] for label in data.classes])
        rng, no_object = np.random.default_rng([trainer.seed, 1]), len(data.classes) + 1
        rows, labels = draw_batches(pool, self.settings, rng, no_object)
        rates = self.settings.rate * np.linspace(1, 0, len(rows), endpoint=False)
        self.train(data, trainer, pool, rows, rates, no_object + 1, labels)
        if self.decodes and pool.originals is not None:
            some = rng.choice(rows.ravel(), decoder.IMAGES)
            pairs = self.codes(pool.images[some]), pool.images[pool.originals[some]]
            fitted = decoder.fit_decoder(self.ops, self.design, *pairs, len(rows), trainer.seed)
            self.decoder = self.tensors_of("decoder", fitted)


def _chances(outputs: np.ndarray) -> np.ndarray:
    """Of a whole object of each class, and of another kind."""
    return np.exp(log_softmax(outputs[:, :-EMBEDDING]))[:, :-1]


def _if_whole(outputs: np.ndarray) -> np.ndarray:
    """The log posterior of the same, given that the object is whole."""
    return log_softmax(outputs[:, :WHOLE])


def _directions(outputs: np.ndarray) -> np.ndarray:
    embeddings = outputs[:, -EMBEDDING:]
    return embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + SHORTEST)


PRESETS = {"dae": (Default, DefaultSettings())}
