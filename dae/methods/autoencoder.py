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
from dae.kernels import agreement
from dae.methods.base import Description, Method
from dae.methods.settings import Amount, PartShare, Range, Share, TrainingSettings
from dae.nn import AdaDelta, Arch, Autoencoder, Design, Stack
from dae.nn.arch import Reads
from dae.nn.backend import Matrix
from dae.nn.layers import ACTIVATIONS, Activation
from dae.nn.losses import RECONSTRUCTION_LOSSES
from dae.support.errors import InputError
from dae.support.storage import Tensors
from render.mesh import Mesh

if TYPE_CHECKING:
    from dae.data.dataset import TrainingData
    from dae.methods.trainer import Trainer

VALIDATION_VIEWS = 3000  # rendered images that validation scans are ranked against


@dataclass(frozen=True)
class NetworkSettings(TrainingSettings):
    """The fields of a `Design` and of its solver. The defaults are SSDAA's."""

    arch: str = "1000-500-30/500"
    reads: Reads = "reconstruction"
    activation: Annotated[str, ACTIVATIONS] = "relu"
    loss: Annotated[str, RECONSTRUCTION_LOSSES] = "cross_entropy"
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
    shows = ""  # what `pictures` are, if not depth images

    @property
    def parts(self) -> tuple[str, ...]:
        """The parts of the network that describe."""
        return ("encoder",)

    @property
    def design(self) -> Design:
        """The network that the settings ask for."""
        s = self.settings
        names = "reads", "activation", "loss", "initial", "alpha", "beta", "dropout", "smoothing"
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
    def mesh_images(self, mesh: Mesh) -> np.ndarray:
        """The inputs (V, I) of a unit mesh's gallery views."""

    @abstractmethod
    def descriptors(self, outputs: np.ndarray) -> np.ndarray:
        """Descriptors (N, D) from `outputs`."""

    def view_descriptors(self, outputs: np.ndarray) -> np.ndarray:
        """What a scan's descriptor is compared with, (N, D), from the `outputs` of views."""
        return self.descriptors(outputs)

    def check(self) -> None:
        try:
            self.design.shapes(self.inputs, 2)
        except ValueError as error:
            raise InputError(str(error), "arch") from error

    def check_kernels(self, training: bool = True) -> None:
        if training:
            agreement.check_training(self.ops, self.design)
        else:
            agreement.check_activation(self.ops, self.settings.activation)

    def describe_scan(self, scan: Scan) -> np.ndarray:
        return self.descriptors(self.outputs(self.image(scan)[None]))[0]

    def describe_scans(self, scans: ScanSet) -> np.ndarray:
        return self.descriptors(self.outputs(self.images(scans)))

    def describe_model(self, mesh: Mesh) -> Description:
        return self.description(self.outputs(self.mesh_images(mesh)))

    def description(self, outputs: np.ndarray) -> Description:
        """A mesh, from the `outputs` of its gallery views."""
        views = self.view_descriptors(outputs)
        return Description(views, views)

    def encode_scans(self, scans: ScanSet) -> tuple[np.ndarray, np.ndarray]:
        images = self.images(scans)
        return self.codes(images), self.descriptors(self.outputs(images))

    def encode_scan(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        return self.codes(self.image(scan)[None]), self.describe_scan(scan)[None]

    def encode_mesh(self, mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
        images = self.mesh_images(mesh)
        return self.codes(images), self.description(self.outputs(images)).views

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

    @property
    def code_length(self) -> int:
        """The length of a row of `codes`."""
        return self.design.arch.encoder[-1]

    @property
    def decodes(self) -> bool:
        """Whether there is a decoder for `decode`."""
        return bool(self.decoder)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """The reconstructions (N, I) of float32 codes, from 0 to 1."""
        decoder = self.kept("decoder", self.settings.activation, "sigmoid")
        return self.ops.infer(partial(chain, [decoder]), codes)

    def pictures(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """An input or a reconstruction (I,) as named pictures (H, W), all from 0 to 1."""
        return {"": image[None]}

    def train(
        self,
        data: "TrainingData",
        trainer: "Trainer",
        pool: Pool,
        rows: np.ndarray,
        rates: float | np.ndarray,
        classes: int,
        labels: np.ndarray | None = None,
    ) -> None:
        """Train on the batches `rows` (T, B) of the pool, and keep `parts` and the decoder.

        `labels` (T, B) stand in for the pool's own.
        """
        from dae.methods.trainer import Task, make_schedule

        self.check_kernels()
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
        if "decoder" in network.stacks:
            self.decoder = self.tensors_of("decoder", network.stacks["decoder"])

    def tensors_of(self, part: str, stack: Stack) -> Tensors:
        """A trained stack's weights, by the names that `kept` looks for."""
        return {
            f"{part}.{i}.{name}": getattr(layer, name)
            for i, layer in enumerate(map(self.ops.read_layer, stack.layers))
            for name in ("weights", "bias")
        }

    def keep(self, part: str, stack: Stack) -> None:
        """Put a trained stack's weights among the method's tensors."""
        self.tensors |= self.tensors_of(part, stack)

    def kept(self, part: str, inner: Activation, last: Activation = "linear") -> Stack:
        """A stack that was kept, for running only."""
        tensors = self.tensors | self.decoder
        names = takewhile(lambda n: f"{n}.bias" in tensors, (f"{part}.{i}" for i in count()))
        pairs = ((tensors[f"{n}.weights"], tensors[f"{n}.bias"]) for n in names)
        return Stack(self.ops, (self.ops.load_frozen(*pair) for pair in pairs), inner, last)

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
