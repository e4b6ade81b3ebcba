"""A layer as the CUDA kernels store it: see cuda/matrix.cuh and cuda/update.cu."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dae.kernels.gpu.program import upload
from dae.kernels.gpu.source import pitch
from dae.nn.layers import Layer

HALF = 0x8000  # half a unit in bf16's last place


@dataclass(eq=False)
class GpuLayer:
    """Device arrays with padded rows. A frozen layer has only `weights` and `bias`."""

    inputs: int
    outputs: int
    weights: Any  # (I, O): floats, or their upper halves
    bias: Any  # (3, O): the bias, its H and its S
    lower: Any = None  # (I, O): the weights' lower halves, if they are split
    h: Any = None  # (I, O)
    s: Any = None  # (I, O)

    @classmethod
    def frozen(cls, weights: np.ndarray, bias: np.ndarray, precision: str) -> "GpuLayer":
        """What the forward product reads."""
        stored = _rounded(_padded(weights), precision != "fp32")
        inputs, outputs = weights.shape
        return cls(inputs, outputs, upload(stored), upload(_padded(bias[None])))

    @classmethod
    def trainable(cls, layer: Layer, precision: str) -> "GpuLayer":
        """The whole layer, exactly, except that bf16-state rounds H and S."""
        result = cls.frozen(layer.weights, layer.bias, precision)
        result.bias = upload(_padded(np.stack([layer.bias, layer.bias_h, layer.bias_s])))
        result.h = upload(_rounded(_padded(layer.weights_h), precision == "bf16-state"))
        result.s = upload(_rounded(_padded(layer.weights_s), precision == "bf16-state"))
        if precision != "fp32":
            result.lower = upload(_offset_bits(_padded(layer.weights)).astype(np.uint16))
        return result

    def read(self) -> Layer:
        """The host's copy of a trainable layer."""
        weights = self._floats(self.weights)
        if self.lower is not None:
            bits = weights.view(np.uint32)
            bits |= self.lower.get()[:, : self.outputs]
            bits -= HALF
        bias, bias_h, bias_s = self._floats(self.bias)
        return Layer(weights, bias, self._floats(self.h), self._floats(self.s), bias_h, bias_s)

    def _floats(self, array: Any) -> np.ndarray:
        numbers = array.get()[:, : self.outputs]
        if numbers.dtype == np.uint16:
            return (numbers.astype(np.uint32) << 16).view(np.float32)
        return np.ascontiguousarray(numbers)


def _padded(matrix: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(matrix), pitch(matrix.shape[1])), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    padded[np.isnan(padded)] = np.nan  # adding HALF would turn some other NaNs into zeros
    return padded


def _offset_bits(floats: np.ndarray) -> np.ndarray:
    """Words whose upper halves are the nearest bf16s, and from which the floats can be had back."""
    return floats.view(np.uint32) + HALF


def _rounded(floats: np.ndarray, to_bf16: bool) -> np.ndarray:
    return (_offset_bits(floats) >> 16).astype(np.uint16) if to_bf16 else floats
