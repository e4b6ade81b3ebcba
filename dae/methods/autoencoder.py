"""What all autoencoder methods share: training a network on a pool of images, and running it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, takewhile
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import numpy as np

import retrieval
from dae.data.labelled import ScanSet
from dae.data.scan import Scan
from dae.methods.base import Method
from dae.methods.settings import Amount, PartShare, Range, Share, TrainingSettings
from dae.nn import AdaDelta, Arch, Autoencoder, Design, Stack
from dae.nn.arch import Reads
from dae.nn.backend import Matrix
from dae.nn.layers import Activation
from dae.support.errors import InputError

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

VALIDATION_VIEWS = 3000  # rendered images that validation scans are ranked against


@dataclass(frozen=True)
class NetworkSettings(TrainingSettings):
    """The fields of a `Design` and of its solver. The defaults are SSDAA's."""

    arch: str = "1000-500-30/500"
    reads: Reads = "reconstruction"
    activation: Activation = "relu"
    initial: Literal["sparse", "scaled"] = "scaled"
    alpha: Amount = 1.0
    beta: Amount = 1.0
    dropout: PartShare = 0.5
    smoothing: Share = 0.0
    rho: PartShare = 0.95
    epsilon: Annotated[float, Range(1e-30, 1)] = 1e-8
    enough: Share = 0.6  # the accuracy on real scans at which stop="accuracy" ends training


class Pool(NamedTuple):
    """Training images (N, I) with their class numbers (N,). The first `rendered` are views.

    `originals` (N,) gives the row of each one's clean original, if there are such. The last K
    images may be automatic cuts, each with its `wholeness` (K,).
    """

    images: np.ndarray
    labels: np.ndarray
    rendered: int
    originals: np.ndarray | None = None
    wholeness: np.ndarray = np.zeros(0)


class AutoencoderMethod(Method):
    """A subclass says how a scan becomes an image, and which parts of the network describe it."""

    settings: NetworkSettings
    parts: tuple[str, ...] = ("encoder",)  # those that describe, and are saved

    @property
    def design(self) -> Design:
        """The network that the settings ask for."""
        s = self.settings
        names = ("reads", "activation", "initial", "alpha", "beta", "dropout", "smoothing")
        solver = AdaDelta(s.rho, s.epsilon, s.decay)
        return Design(Arch.parse(s.arch), **{n: getattr(s, n) for n in names}, solver=solver)

    @property
    @abstractmethod
    def inputs(self) -> int:
        """The length I of an image."""

    @abstractmethod
    def image(self, scan: Scan) -> np.ndarray:
        """The network's uint8 input (I,)."""

    @abstractmethod
    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        """Descriptors (N, D) from `outputs`."""

    def view_descriptors(self, outputs: np.ndarray) -> np.ndarray:
        """What a scan's descriptor is compared with, (N, D), from the `outputs` of views."""
        return self.descriptors(outputs)

    def check(self) -> None:
        try:
            self.design.arch.shapes(self.inputs, 2, self.design.reads)
        except ValueError as error:
            raise InputError(str(error), "arch") from error

    def describe_scan(self, scan: Scan) -> np.ndarray:
        return self.descriptors(self.outputs(self.image(scan)[None]))[0]

    def describe_scans(self, scans: ScanSet) -> np.ndarray:
        return self.descriptors(self.outputs(self.images(scans)))

    def images(self, scans: ScanSet) -> np.ndarray:
        """The inputs (N, I) of many scans."""
        images = scans.map(lambda scan, _: self.image(scan))
        return np.fromiter(images, (np.uint8, self.inputs), len(scans))

    def outputs(self, images: np.ndarray) -> np.ndarray:
        """Run images (N, I) through the trained `parts`."""
        return self.run(self._frozen, images)

    def run(self, stacks: list[Stack], images: np.ndarray) -> np.ndarray:
        """The outputs (N, O) of the stacks of `parts`, for images (N, I)."""
        return self.ops.infer(partial(chain, stacks), images)

    def codes(self, images: np.ndarray) -> np.ndarray:
        """Run images (N, I) through the trained encoder alone."""
        return self.ops.infer(partial(chain, self._frozen[:1]), images)

    def train(
        self,
        data: "TrainingData",
        trainer: "Trainer",
        pool: Pool,
        rows: np.ndarray,
        rates: float | np.ndarray,
        classes: int,
        labels: np.ndarray | None = None,
    ) -> Autoencoder:
        """Train on the batches `rows` (T, B) of the pool, and keep the weights of `parts`.

        `labels` (T, B) stand in for the pool's own.
        """
        from dae.methods.trainer import Task, make_schedule

        network = Autoencoder(self.ops, self.design, self.inputs, classes, trainer.seed)
        stop = self.settings.stop
        if stop == "accuracy" and not (len(data.scans) and "accuracy" in network.figures):
            raise InputError("stopping by accuracy needs a classifier and real training scans")
        partners = None if pool.originals is None else pool.originals[rows]
        rng = np.random.default_rng(trainer.seed)
        schedule = make_schedule(rows, pool.labels, rates, rng, partners)
        task = Task(
            network.stacks,
            partial(network.step, self.ops.load_images(pool.images)),
            network.figures,
            schedule if labels is None else schedule._replace(labels=labels.astype(np.int32)),
            real=rows >= pool.rendered,
            enough=self.settings.enough if stop == "accuracy" else None,
            validate=self._validator(network, data, pool) if stop == "validation" else None,
        )
        trainer.train(task)
        for part in self.parts:
            self.keep(part, network.stacks[part])
        return network

    def keep(self, part: str, stack: Stack) -> None:
        """Put a trained stack's weights among the method's tensors."""
        for i, layer in enumerate(map(self.ops.read_layer, stack.layers)):
            self.tensors[f"{part}.{i}.weights"] = layer.weights
            self.tensors[f"{part}.{i}.bias"] = layer.bias

    def kept(self, part: str, activation: Activation) -> Stack:
        """The stack that `keep` kept, for running only."""
        names = takewhile(lambda n: f"{n}.bias" in self.tensors, (f"{part}.{i}" for i in count()))
        pairs = ((self.tensors[f"{n}.weights"], self.tensors[f"{n}.bias"]) for n in names)
        return Stack(self.ops, (self.ops.load_frozen(*pair) for pair in pairs), activation)

    @cached_property
    def _frozen(self) -> list[Stack]:
        return [self.kept(part, self.settings.activation) for part in self.parts]

    def _validator(
        self, network: Autoencoder, data: "TrainingData", pool: Pool
    ) -> Callable[[], float]:
        """A function that gives the validation scans' mAP under the network as it then is."""
        if not len(data.validation):
            raise InputError("stopping by validation needs training scans of more rooms")
        queries = self.images(data.validation)
        labels = data.class_numbers([record.label for record in data.validation.records])
        views = np.flatnonzero(pool.labels[: pool.rendered] < len(self.classes))
        views = views[:: -(-len(views) // VALIDATION_VIEWS)]
        stacks = [network.stacks[part] for part in self.parts]

        def validate() -> float:
            asked = self.descriptors(self.run(stacks, queries))
            offered = self.view_descriptors(self.run(stacks, pool.images[views]))
            result = retrieval.evaluate(
                asked, labels, offered, pool.labels[views], metric=self.metric
            )
            return result.map

        return validate


def chain(stacks: Iterable[Stack], x: Matrix) -> Matrix:
    """Run x through one stack after another."""
    for stack in stacks:
        x = stack.forward(x)[-1]
    return x
