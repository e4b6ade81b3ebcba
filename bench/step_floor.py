"""The least time that a training step can take. docs/performance.md gives the formulas."""

from copy import copy

import numpy as np

from bench.ceilings import floor
from bench.workloads import BYTES_A_WEIGHT
from dae.nn import Backend, Stack, Tick


class Tally(Backend):
    """The reference, counting the multiply-adds and the bytes that a step needs. It learns nothing.

    A CPU can skip the zeros of one factor in each product, or the results that a ReLU stops.
    """

    def __init__(self, device):
        super().__init__()
        self.count = np.size if device.is_gpu else np.count_nonzero
        self.operand_bytes, self.update_bytes = BYTES_A_WEIGHT[device.precision]
        self.multiply_adds = self.traffic = 0

    def forward(self, x, layer, activation):
        self.product(x, layer.weights.shape[1])
        return super().forward(x, layer, activation)

    def backward(self, delta, layer, x, activation, add=None):
        needed = self.count(x) * delta.shape[1] if activation == "relu" else np.inf
        self.product(delta, len(layer.weights), needed)
        return super().backward(delta, layer, x, activation, add)

    def update(self, x, delta, layer, solver, rate):
        inputs, outputs = layer.weights.shape
        self.multiply_adds += min(self.count(x) * outputs, self.count(delta) * inputs)
        self.traffic += self.update_bytes * layer.weights.size

    def product(self, left, width, at_most=np.inf):
        self.multiply_adds += min(self.count(left) * width, at_most)
        self.traffic += self.operand_bytes * self.count(left.any(axis=0)) * width


def step_floor(network, job, device):
    """The floor of the job's first step."""
    counted, tally = copy(network), Tally(device)
    counted.ops = tally
    counted.stacks = {
        part: Stack(tally, layers, job.design.activation) for part, layers in job.layers.items()
    }
    counted.step(job.images, Tick(*(field[0] for field in job.schedule)))
    return floor(2 * tally.multiply_adds, tally.traffic, *device)
