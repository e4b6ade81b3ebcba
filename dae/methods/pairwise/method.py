"""PNN and its baselines: ScSPM for scans and LD-SIFT words for meshes, mapped into one space.

Every one of them ends as an inner product for each domain, then one fixed function. They differ
in that function, and in how the weights are learned.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dae.data.dataset import TrainingData
from dae.data.labelled import ScanSet
from dae.data.scan import Scan
from dae.methods.base import Description, Method
from dae.methods.pairwise import ldsift, scspm, sift
from dae.methods.pairwise.extract import FEATURES, Extractor, learn
from dae.methods.settings import Amount, Count, Settings, TrainingSettings
from dae.methods.trainer import Task, Trainer, make_schedule, shuffled
from dae.nn import AdaDelta, Layer, Schedule, Stack, Tick
from dae.nn.layers import scaled_gaussian, sigmoid
from dae.support.errors import InputError
from render.mesh import Mesh
from retrieval import evaluate
from retrieval.spaces import Projection, fit_cca, fit_logistic, posteriors

DOMAINS = ("scan", "mesh")


@dataclass(frozen=True)
class CorrelationSettings(Settings):
    """`ridge` is added to each domain's covariance."""

    ridge: Amount = 0.1


@dataclass(frozen=True)
class LogisticSettings(Settings):
    """`decay` weighs the penalty on the classifiers' weights."""

    decay: Amount = 1e-5


@dataclass(frozen=True)
class CombinedSettings(CorrelationSettings, LogisticSettings):
    """Both of those."""


@dataclass(frozen=True)
class PairSettings(TrainingSettings):
    """`hidden` is the number of units in each network's hidden layer."""

    hidden: Count = 100
    shared_output: bool = True


class Samples(NamedTuple):
    """One domain's features (N, D) and class numbers (N,)."""

    x: np.ndarray
    labels: np.ndarray


class Pairwise(Method):
    """What the five methods share."""

    encoded_by = scspm, sift, ldsift

    def fit(self, data: TrainingData, trainer: Trainer) -> None:
        if len({record.label for record in data.scans.records}) < 2:
            raise InputError(
                f"{self.name} learns from real scans and needs training scans of at least "
                "two classes",
                "scans",
            )
        self.classes = data.classes
        self.tensors, of_scans, of_meshes = learn(data.scans, [m.mesh for m in data.models])
        self.extractor = Extractor(self.tensors)
        scans = Samples(of_scans, data.class_numbers([r.label for r in data.scans.records]))
        meshes = Samples(of_meshes, data.class_numbers([m.label for m in data.models]))
        for domain, found in zip(DOMAINS, self.learn(scans, meshes, data, trainer), strict=False):
            self.tensors[f"{domain}.weights"] = found.weights.astype(np.float32)
            self.tensors[f"{domain}.bias"] = found.bias.astype(np.float32)

    @abstractmethod
    def learn(
        self, scans: Samples, meshes: Samples, data: TrainingData, trainer: Trainer
    ) -> list[Projection]:
        """The inner product of each of DOMAINS."""

    @cached_property
    def extractor(self) -> Extractor:
        """Gives the features of scans and meshes; made on first use after loading a run."""
        return Extractor(self.tensors)

    def embed(self, x: np.ndarray, domain: str) -> np.ndarray:
        """The descriptors (..., D) of a domain's features (..., FEATURES)."""
        return self.projection(domain).apply(x)

    def projection(self, domain: str) -> Projection:
        """A domain's learned inner product."""
        return Projection(self.tensors[f"{domain}.weights"], self.tensors[f"{domain}.bias"])

    def describe_scan(self, scan: Scan) -> np.ndarray:
        return self.embed(self.extractor.scan(scan), "scan")

    def describe_scans(self, scans: ScanSet) -> np.ndarray:
        return self.embed(self.extractor.scans(scans), "scan")

    def describe_model(self, mesh: Mesh) -> Description:
        descriptor = self.embed(self.extractor.mesh(mesh)[None], "mesh")
        return Description(descriptor, descriptor)


class NoTransfer(Pairwise):
    """`nt`: compare the two features as they are."""

    def learn(self, *_: object) -> list[Projection]:
        return []

    def embed(self, x: np.ndarray, domain: str) -> np.ndarray:
        return x


class CorrelationMatching(Pairwise):
    """`cm`: canonical correlation analysis on all same-class pairs."""

    settings: CorrelationSettings

    def learn(self, scans: Samples, meshes: Samples, *_: object) -> list[Projection]:
        return _correlate(scans, meshes, self.settings.ridge)


class SemanticMatching(Pairwise):
    """`sm`: class posteriors, from a logistic regression in each domain."""

    settings: LogisticSettings

    def learn(self, scans: Samples, meshes: Samples, *_: object) -> list[Projection]:
        return [self.classifier(scans), self.classifier(meshes)]

    def classifier(self, samples: Samples) -> Projection:
        """The logits of one domain."""
        decay = self.settings.decay
        return Projection(
            *fit_logistic(*samples, len(self.classes), decay=decay, standardise=False)
        )

    def embed(self, x: np.ndarray, domain: str) -> np.ndarray:
        return posteriors(x, *self.projection(domain))

    def probabilities(self, descriptor: np.ndarray) -> dict[str, float]:
        return dict(zip(self.classes, descriptor.tolist(), strict=True))


class SemanticCorrelationMatching(SemanticMatching):
    """`scm`: `sm` on the output of `cm`."""

    settings: CombinedSettings

    def learn(self, scans: Samples, meshes: Samples, *_: object) -> list[Projection]:
        spaces = _correlate(scans, meshes, self.settings.ridge)
        return [
            space.then(self.classifier(Samples(space.apply(x), labels)))
            for (x, labels), space in zip((scans, meshes), spaces, strict=True)
        ]


class PairwiseNetworks(Pairwise):
    """`pnn`: a sigmoid network for each domain, trained towards one target vector for each class.

    The descriptor is the hidden layer. Only a `shared_output` layer gives the two networks a
    reason to use their hidden units alike.
    """

    settings: PairSettings

    def check(self) -> None:
        if self.settings.stop == "accuracy":
            raise ValueError("pnn has no classifier, so it stops by steps or by validation")

    def embed(self, x: np.ndarray, domain: str) -> np.ndarray:
        return sigmoid(super().embed(x, domain))

    def learn(
        self, scans: Samples, meshes: Samples, data: TrainingData, trainer: Trainer
    ) -> list[Projection]:
        ops, settings, rng = self.ops, self.settings, np.random.default_rng(trainer.seed)
        units, solver = settings.hidden, AdaDelta(decay=settings.decay)

        def stack(inputs: int, outputs: int) -> Stack:
            layer = ops.load_layer(Layer.fresh(scaled_gaussian(inputs, outputs, rng)))
            return Stack(ops, [layer], "sigmoid", "sigmoid")

        heads = ("output",) * 2 if settings.shared_output else ("scan_output", "mesh_output")
        stacks = {domain: stack(FEATURES, units) for domain in DOMAINS}
        stacks |= {head: stack(units, FEATURES) for head in dict.fromkeys(heads)}
        scalings = [_scaling(samples.x) for samples in (scans, meshes)]
        pools = [
            ops.load_images(scaling.apply(samples.x).astype(np.float32))
            for samples, scaling in zip((scans, meshes), scalings, strict=True)
        ]
        class_targets = rng.integers(2, size=(len(self.classes), FEATURES)).astype(np.float32)
        targets = ops.load_images(class_targets[scans.labels])

        def step(tick: Tick) -> list[Any]:
            target, losses = ops.gather(targets, tick.rows), []
            batches = zip(DOMAINS, heads, pools, (tick.rows, tick.partners), strict=True)
            for domain, head, pool, rows in batches:
                encoded = stacks[domain].forward(ops.gather(pool, rows))
                decoded = stacks[head].forward(encoded[-1])
                loss, delta = ops.squared_error(decoded[-1], target, 1.0)
                delta = stacks[head].learn(decoded, delta, solver, tick.rate, "sigmoid")
                stacks[domain].learn(encoded, delta, solver, tick.rate)
                losses.append(loss)
            return losses

        def projections() -> list[Projection]:
            layers = [ops.read_layer(stacks[domain].layers[0]) for domain in DOMAINS]
            found = [Projection(layer.weights, layer.bias) for layer in layers]
            return list(map(Projection.then, scalings, found))

        def validate() -> float:
            queries, gallery = map(sigmoid, map(Projection.apply, projections(), (held, meshes.x)))
            return evaluate(queries, held_labels, gallery, meshes.labels, metric=self.metric).map

        stops_early = settings.stop == "validation"
        if stops_early:
            if not len(data.validation):
                raise ValueError("stopping by validation needs training scans from more rooms")
            held = self.extractor.scans(data.validation)
            held_labels = data.class_numbers([r.label for r in data.validation.records])
        schedule = _paired_schedule(scans.labels, meshes.labels, settings, rng)
        real = np.ones(schedule.rows.shape, bool)  # no rendered view takes part
        check = validate if stops_early else None
        trainer.train(Task(stacks, step, DOMAINS, schedule, real, validate=check))
        return projections()


def _paired_schedule(
    scans: np.ndarray, meshes: np.ndarray, settings: PairSettings, rng: np.random.Generator
) -> Schedule:
    """Batches of scans as `rows`, and as `partners` a random mesh of each scan's class."""
    steps = settings.steps
    rows = shuffled(len(scans), steps * settings.batch, rng).reshape(steps, -1)
    partners = np.empty(rows.shape, np.int32)
    for label in np.unique(scans):
        wanted = scans[rows] == label
        partners[wanted] = rng.choice(np.flatnonzero(meshes == label), wanted.sum())
    return make_schedule(rows, scans, settings.rate, rng, partners)


def _correlate(scans: Samples, meshes: Samples, ridge: float) -> list[Projection]:
    """Pairs made by class are correlated along one direction fewer than there are classes."""
    components = min(len(np.unique(scans.labels)) - 1, FEATURES)
    labels = scans.labels, meshes.labels
    return list(fit_cca(scans.x, meshes.x, components, ridge=ridge, labels=labels)[:2])


def _scaling(x: np.ndarray) -> Projection:
    """Centres `x`, and scales all its columns alike to a mean variance of 1."""
    factor = 1 / (np.sqrt(x.var(axis=0).mean()) or 1)
    return Projection(factor * np.eye(x.shape[1], dtype=x.dtype), -factor * x.mean(axis=0))


PRESETS: dict[str, tuple[type[Method], Settings]] = {
    "pnn": (PairwiseNetworks, PairSettings(metric="cosine", decay=5e-3)),
    "nt": (NoTransfer, Settings(metric="cosine")),
    "cm": (CorrelationMatching, CorrelationSettings()),
    "sm": (SemanticMatching, LogisticSettings(metric="correlation")),
    "scm": (
        SemanticCorrelationMatching,
        CombinedSettings(metric="correlation", ridge=1.0, decay=0.03),
    ),
}
