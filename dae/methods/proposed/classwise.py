"""One small autoencoder for each class. An image is told by which of them restore it best."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from dae.methods.autoencoder import Pool, chain
from dae.methods.published.method import Published, PublishedSettings
from dae.methods.settings import MAX_SAMPLES, Amount
from dae.nn import Autoencoder, Stack, Tick
from dae.nn.arch import MAX_WEIGHTS
from dae.nn.backend import Matrix
from dae.support.errors import InputError

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

BLOCK = 1024  # images whose reconstructions are held at a time
LEAST_ERROR = 1e-8  # keeps the logarithm finite


@dataclass(frozen=True)
class ClasswiseSettings(PublishedSettings):
    """Each network takes `steps`, rounded up to whole turns. Ten cost about as much as SSDAA."""

    arch: str = "100-30/100"
    reads: Literal["none"] = "none"
    beta: Amount = 0.0
    stop: Literal["steps"] = "steps"
    semantic: bool = True


class Classwise(Published):
    """The outputs are the logarithm of each network's error, which semantic modelling then reads.

    A code has a block for each class. The best network fills its own, and the rest are zero.
    """

    def fit_network(self, data: "TrainingData", trainer: "Trainer", pool: Pool) -> None:
        """The networks take turns of CHUNK steps, so that they share a history and a checkpoint."""
        from dae.methods.trainer import CHUNK, Task, make_schedule

        self.classes, classes = data.classes, len(data.classes)
        steps, batch = -(-self.settings.steps // CHUNK) * CHUNK, self.settings.batch
        weights = self.design.weights(self.inputs, classes)
        if classes * steps * batch > MAX_SAMPLES or classes * weights > MAX_WEIGHTS:
            raise InputError(
                f"{classes} networks together may have {MAX_WEIGHTS:,} weights, and steps times "
                f"batch of {MAX_SAMPLES:,}"
            )
        self.check_kernels()
        networks, turns, images = [], [], self.ops.load_images(pool.images)
        for c in range(classes):
            networks.append(Autoencoder(self.ops, self.design, self.inputs, classes, trainer.seed))
            own = np.flatnonzero(pool.labels == c)
            rows = own[
                self.batches(int(np.sum(own < pool.rendered)), len(own), steps, trainer.seed)
            ]
            turns.append(rows.reshape(-1, CHUNK, batch))
        rows = np.stack(turns, axis=1).reshape(-1, batch)

        def step(tick: Tick) -> list[Matrix]:
            return networks[trainer.steps // CHUNK % classes].step(images, tick)

        stacks = {f"{p}{c}": s for c, n in enumerate(networks) for p, s in n.stacks.items()}
        rng = np.random.default_rng(trainer.seed)
        schedule = make_schedule(rows, pool.labels, self.settings.rate, rng)
        trainer.train(Task(stacks, step, networks[0].figures, schedule, rows >= pool.rendered))
        for name, stack in stacks.items():
            self.keep(name, stack)

    def outputs(self, images: np.ndarray) -> np.ndarray:
        errors = np.empty((len(images), len(self.classes)), np.float32)
        for start in range(0, len(images), BLOCK):
            block = images[start : start + BLOCK]
            target = block / np.float32(255)
            for c, stacks in enumerate(self._networks):
                gaps = self.ops.infer(partial(chain, stacks), block) - target
                errors[start : start + BLOCK, c] = np.einsum("ni,ni->n", gaps, gaps)
        return np.log(errors / self.inputs + LEAST_ERROR)

    def codes(self, images: np.ndarray) -> np.ndarray:
        best = self.outputs(images).argmin(axis=1)
        blocks = (self.run(stacks[:1], images) for stacks in self._networks)
        return np.hstack([codes * (best == c)[:, None] for c, codes in enumerate(blocks)])

    @property
    def code_length(self) -> int:
        return len(self.classes) * super().code_length

    @property
    def decodes(self) -> bool:
        return True

    def decode(self, codes: np.ndarray) -> np.ndarray:
        blocks = codes.reshape(len(codes), len(self.classes), -1)
        best = np.abs(blocks).sum(axis=2).argmax(axis=1)
        images = np.empty((len(codes), self.inputs), np.float32)
        for c in np.unique(best):
            images[best == c] = self.run(self._networks[c][1:], blocks[best == c, c])
        return images

    @cached_property
    def _networks(self) -> list[list[Stack]]:
        inner = self.settings.activation
        return [
            [self.kept(f"encoder{c}", inner), self.kept(f"decoder{c}", inner, "sigmoid")]
            for c in range(len(self.classes))
        ]
