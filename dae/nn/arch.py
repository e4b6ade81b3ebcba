"""The grammar of an architecture, and the layer shapes that it stands for."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

Reads = Literal["code", "reconstruction", "none"]

CLASSIFIER_WIDTH = 500
MAX_WEIGHTS = 500_000_000  # 6 GB with AdaDelta's state
MAX_WIDTH = 100_000
MAX_LAYERS = 64


@dataclass(frozen=True)
class Arch:
    """The encoder's widths, ending in the code's, and the decoder's hidden widths.

    The decoder's last layer has the input's size and is implied. None means no decoder.
    """

    encoder: tuple[int, ...]
    decoder: tuple[int, ...] | None

    @classmethod
    def parse(cls, text: str) -> "Arch":
        """Read `1000-500-30/500`, `1000-500-30/` (one decoding layer) or `1000-500-30` (none)."""
        widths = r"[1-9][0-9]*(?:-[1-9][0-9]*)*"
        if not re.fullmatch(rf"{widths}(?:/(?:{widths})?)?", text):
            raise ValueError(
                f"the architecture {text!r}: expected the encoder's widths, a slash, then the "
                "decoder's hidden widths, all above zero, as in 1000-500-30/500"
            )
        encoder, slash, decoder = text.partition("/")
        if text.count("-") >= MAX_LAYERS or max(_widths(text)) > MAX_WIDTH:
            raise ValueError(
                f"the architecture {text}: the limits are {MAX_LAYERS} layers and "
                f"{MAX_WIDTH:,} units a layer"
            )
        return cls(_widths(encoder), _widths(decoder) if slash else None)

    def __str__(self) -> str:
        parts = [self.encoder] if self.decoder is None else [self.encoder, self.decoder]
        return "/".join("-".join(map(str, part)) for part in parts)

    def shapes(
        self, inputs: int, classes: int, reads: Reads, hidden: tuple[int, ...] | None = None
    ) -> dict[str, list[tuple[int, int]]]:
        """(I, O) of each layer of the encoder, the decoder and the classifier.

        Without a decoder there is no reconstruction, so a classifier then reads the code.
        `hidden` are the classifier's hidden widths, by default the published one.
        """
        if self.decoder is None and reads == "none":
            raise ValueError(
                f"the architecture {self}: a network without a classifier needs a decoder"
            )
        code, hidden = self.encoder[-1], (CLASSIFIER_WIDTH,) if hidden is None else hidden
        source = inputs if reads == "reconstruction" and self.decoder is not None else code
        widths = {
            "encoder": (inputs, *self.encoder),
            "decoder": () if self.decoder is None else (code, *self.decoder, inputs),
            "classifier": () if reads == "none" else (source, *hidden, classes),
        }
        shapes = {part: list(pairwise(sizes)) for part, sizes in widths.items()}
        count = sum(i * o for part in shapes.values() for i, o in part)
        if count > MAX_WEIGHTS:
            raise ValueError(
                f"the architecture {self}: {count:,} weights need {12 * count / 1e9:.0f} GB to "
                f"train, and the limit is {MAX_WEIGHTS:,} weights"
            )
        return shapes


def _widths(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", text)))
