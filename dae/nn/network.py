"""The supervised autoencoder: its structure and its training step, on any back end.

image ─ encoder ─ code ─ dropout ─ decoder ─ reconstruction
                             ├──── classifier ────┘  (it reads one of the two)
                             └──── embedding
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from dae.nn.adadelta import AdaDelta
from dae.nn.arch import Arch, Reads
from dae.nn.backend import Backend, Matrix, Tick
from dae.nn.layers import Activation, Layer, scaled_gaussian, sparse_gaussian

INITIALISERS = {"sparse": sparse_gaussian, "scaled": scaled_gaussian}


@dataclass(frozen=True)
class Contrast:
    """A linear embedding of the code, in which a batch's first `pairs` must find each other."""

    width: int
    pairs: int
    weight: float
    temperature: float


@dataclass(frozen=True)
class Design:
    """A network and its loss: `alpha`·reconstruction + `beta`·classification, and any contrast."""

    arch: Arch
    reads: Reads = "reconstruction"
    activation: Activation = "sigmoid"
    initial: Literal["sparse", "scaled"] = "sparse"
    alpha: float = 1.0
    beta: float = 1.0
    dropout: float = 0.5
    smoothing: float = 0.0
    solver: AdaDelta = field(default_factory=AdaDelta)
    denoises: bool = False  # the decoder restores each image's partner, in place of the image
    contrast: Contrast | None = None
    loss: str = "cross_entropy"  # of the reconstruction
    classifier: tuple[int, ...] | None = None  # its hidden widths, if not the published one
    second_code: bool = False  # the last of those is linear, and so a code of its own

    def shapes(self, inputs: int, classes: int) -> dict[str, list[tuple[int, int]]]:
        """(I, O) of each layer, for each part that the network has."""
        layout = self.arch.shapes(inputs, classes, self.reads, self.classifier)
        if self.contrast:
            layout["embedding"] = [(self.arch.encoder[-1], self.contrast.width)]
        return {part: shapes for part, shapes in layout.items() if shapes}

    def weights(self, inputs: int, classes: int) -> int:
        """How many weights the network has."""
        return sum(i * o for part in self.shapes(inputs, classes).values() for i, o in part)


class Stack:
    """Inner-product layers in a row. All but the last have the activation `inner`."""

    def __init__(
        self, ops: Backend, layers: Iterable[Any], inner: Activation, last: Activation = "linear"
    ) -> None:
        self.ops = ops
        self.layers = list(layers)
        self.activations = [inner] * (len(self.layers) - 1) + [last]

    def forward(self, x: Matrix) -> list[Matrix]:
        """The input, followed by each layer's output."""
        values = [x]
        for layer, activation in zip(self.layers, self.activations, strict=True):
            values.append(self.ops.forward(values[-1], layer, activation))
        return values

    def learn(
        self,
        values: list[Matrix],
        delta: Matrix,
        solver: AdaDelta,
        rate: Any,
        below: Activation | None = None,
        add: Matrix = None,
    ) -> Matrix:
        """Carry the last layer's `delta` back through `forward`'s values, updating each layer.

        Returns the delta of whatever made the input with the activation `below`, plus `add`.
        With `below` None the input is data, and needs no gradient.
        """
        for i in reversed(range(len(self.layers))):
            layer, x = self.layers[i], values[i]
            activation = self.activations[i - 1] if i else below
            lower = None
            if activation is not None:  # first, as it needs the weights from before the update
                lower = self.ops.backward(delta, layer, x, activation, None if i else add)
            self.ops.update(x, delta, layer, solver, rate)
            delta = lower
        return delta


class Autoencoder:
    """A network being trained. `stacks` holds the parts that its design has."""

    def __init__(
        self, ops: Backend, design: Design, inputs: int, classes: int, seed: int = 0
    ) -> None:
        self.ops, self.design = ops, design
        rng, initial = np.random.default_rng(seed), INITIALISERS[design.initial]
        layout = design.shapes(inputs, classes)
        self.stacks = {
            part: Stack(
                ops,
                (ops.load_layer(Layer.fresh(initial(i, o, rng))) for i, o in shapes),
                design.activation,
            )
            for part, shapes in layout.items()
        }
        if design.second_code:
            self.stacks["classifier"].activations[-2] = "linear"

    @property
    def figures(self) -> list[str]:
        """The names of what `step` returns."""
        names = ["reconstruction"] if "decoder" in self.stacks else []
        names += ["contrast"] if self.design.contrast else []
        return names + (["classification", "accuracy"] if "classifier" in self.stacks else [])

    def step(self, images: Any, tick: Tick) -> list[Matrix]:
        """Learn from one batch of the pool `images`, and return each sample's `figures`."""
        ops, design = self.ops, self.design
        encoder = self.stacks["encoder"]
        decoder, classifier = self.stacks.get("decoder"), self.stacks.get("classifier")
        solver, rate = design.solver, tick.rate
        figures = []

        x = ops.gather(images, tick.rows)
        encoded = encoder.forward(x)
        code = ops.dropout(encoded[-1], design.dropout, tick.seed)
        to_code = None

        if decoder:
            decoded = decoder.forward(code)
            target = ops.gather(images, tick.partners) if design.denoises else x
            loss, to_logits, image = ops.reconstruction_loss(
                decoded[-1], target, design.alpha, design.loss
            )
            figures.append(loss)

        if contrast := design.contrast:
            embedded = self.stacks["embedding"].forward(code)
            how = contrast.pairs, contrast.weight, contrast.temperature
            loss, delta = ops.contrastive_loss(embedded[-1], *how)
            figures.append(loss)
            to_code = self.stacks["embedding"].learn(embedded, delta, solver, rate, "linear")

        if classifier:
            on_image = decoder and design.reads == "reconstruction"
            judged = classifier.forward(image if on_image else code)
            loss, delta, hit = ops.softmax_loss(
                judged[-1], tick.labels, design.beta, design.smoothing
            )
            figures += [loss, hit]
            if on_image:
                to_logits = classifier.learn(judged, delta, solver, rate, "sigmoid", to_logits)
            else:
                to_code = classifier.learn(judged, delta, solver, rate, "linear", to_code)

        if decoder:
            to_code = decoder.learn(decoded, to_logits, solver, rate, "linear", to_code)
        encoder.learn(encoded, ops.dropout(to_code, design.dropout, tick.seed), solver, rate)
        return figures
