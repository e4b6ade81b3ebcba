"""Two published autoencoders with another head, whose output is the descriptor."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from dae.methods.published.method import Published, PublishedSettings
from dae.methods.settings import Range
from dae.nn import Design, Stack
from dae.nn.arch import CLASSIFIER_WIDTH
from dae.nn.losses import log_softmax


@dataclass(frozen=True)
class JointSettings(PublishedSettings):
    """Semantic modelling reads the code."""

    reads: Literal["code"] = "code"


class Joint(Published):
    """Semantic modelling as the network's own classifier: one layer on the code, whose loss trains
    the encoder too. The descriptor is its posteriors.
    """

    parts = ("encoder", "classifier")
    tells_classes = True

    @property
    def design(self) -> Design:
        return replace(super().design, classifier=())

    def run(self, stacks: list[Stack], images: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(super().run(stacks, images)))


@dataclass(frozen=True)
class TwoCodeSettings(PublishedSettings):
    """`second` is the number of numbers in the second code."""

    reads: Literal["code", "reconstruction"] = "reconstruction"
    second: Annotated[int, Range(1, 1000)] = 3


class TwoCode(Published):
    """A second encoder ends in a few numbers, from which one layer must tell the class. So the
    classification loss pushes the classes apart in that code, which is the descriptor.
    """

    settings: TwoCodeSettings

    @property
    def parts(self) -> tuple[str, ...]:
        decodes = self.settings.reads == "reconstruction" and self.design.arch.decoder is not None
        return "encoder", *["decoder"] * decodes, "classifier"

    @property
    def design(self) -> Design:
        hidden = CLASSIFIER_WIDTH, self.settings.second
        return replace(super().design, classifier=hidden, second_code=True)

    def run(self, stacks: list[Stack], images: np.ndarray) -> np.ndarray:
        (encoder, *decoder, classifier), inner = stacks, self.settings.activation
        between = [Stack(self.ops, stack.layers, inner, "sigmoid") for stack in decoder]
        second = Stack(self.ops, classifier.layers[:-1], inner)
        return super().run([encoder, *between, second], images)
