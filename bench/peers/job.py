"""What the peers of `Autoencoder.step` share: their starting point, and the network's formulas.

A peer is built from a `Job` and a device. `run(steps)` takes the schedule's first steps, or all,
waits for the device and returns the last loss. `first_weights()` is the encoder's first layer,
(I, O). Images and dropout masks are ready on the device, and no figure but the loss is computed.
"""

from typing import NamedTuple

import numpy as np

from dae.nn import Design, Layer, Schedule
from dae.nn.layers import dropout


class Job(NamedTuple):
    design: Design
    layers: dict[str, list[Layer]]
    images: np.ndarray
    schedule: Schedule

    def batches(self):
        """Rows, the decoder's target rows, labels and dropout masks, each with one entry a step."""
        ones = np.ones((self.schedule.rows.shape[1], self.design.arch.encoder[-1]), np.float32)
        masks = np.array([dropout(ones, self.design.dropout, seed) for seed in self.schedule.seeds])
        return self.schedule.rows, self.schedule.partners, self.schedule.labels, masks

    def state(self, convert):
        """Three lists, of the parameters, their H and their S. Weights and biases alternate."""
        layers = [layer for stack in self.layers.values() for layer in stack]
        return [
            [convert(getattr(each, name + end)) for each in layers for name in ("weights", "bias")]
            for end in ("", "_h", "_s")
        ]

    def outputs(self, parameters, x, mask, linear, functions):
        """The reconstruction's logits, the classifier's, and the paired embeddings. Or None."""
        remaining = iter(parameters)

        def stack(part, x):
            for i in range(len(self.layers[part])):
                x = getattr(functions, self.design.activation)(x) if i else x
                x = linear(x, next(remaining), next(remaining))
            return x

        code = stack("encoder", x) * mask
        logits = stack("decoder", code)
        if self.design.reads == "none":
            return logits, None, None
        source = code if self.design.reads == "code" else functions.sigmoid(logits)
        scores, contrast = stack("classifier", source), self.design.contrast
        return logits, scores, contrast and stack("embedding", code[: 2 * contrast.pairs])

    @property
    def rate(self):
        return float(self.schedule.rates[0])

    def adadelta(self, w, g, h, s):
        """The new w, H and S."""
        solver = self.design.solver
        g = g + solver.decay * w if w.ndim == 2 else g
        h = solver.rho * h + (1 - solver.rho) * g * g
        u = g * ((s + solver.epsilon) / (h + solver.epsilon)) ** 0.5
        return w - self.rate * u, h, solver.rho * s + (1 - solver.rho) * u * u
