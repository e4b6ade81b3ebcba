"""AdaDelta, in the order of operations that Caffe uses."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class AdaDelta:
    """The solver's constants. `decay` applies to weights and not to biases."""

    rho: float = 0.95
    epsilon: float = 1e-8
    decay: float = 5e-4

    def step(self, w: np.ndarray, g: np.ndarray, h: np.ndarray, s: np.ndarray, rate: float) -> None:
        """Move w against its gradient g, in place.

        H is a running mean of squared gradients and S one of squared steps. The step u is g
        scaled by the ratio of their roots, so it has the units of w whatever the loss's scale.
        """
        h[...] = self.rho * h + (1 - self.rho) * g * g
        u = g * np.sqrt((s + self.epsilon) / (h + self.epsilon))
        s[...] = self.rho * s + (1 - self.rho) * u * u
        w -= rate * u
