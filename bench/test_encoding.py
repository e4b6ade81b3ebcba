"""SSDAA's encoder on the 57,475 views of ModelNet10, from host memory to host memory."""

import numpy as np
import pytest

from bench import workloads
from bench.peers.apart import Apart
from bench.workloads import CPU, GPU_BF16
from dae.nn import Stack
from dae.nn.layers import sparse_gaussian
from tests.backend_checks import assert_close

VIEWS = 57_475


@pytest.mark.parametrize("count", [VIEWS, 1])
@pytest.mark.parametrize("device", [CPU, GPU_BF16], ids=str)
def test_encoding(race, device, count):
    ops, method, rng = device.backend(), workloads.method("ssdaa"), np.random.default_rng(0)
    shapes = method.design.arch.shapes(method.inputs, workloads.CLASSES, "code")["encoder"]
    weights = [sparse_gaussian(*shape, rng) for shape in shapes]
    layers = (ops.load_frozen(w, np.zeros(w.shape[1], np.float32)) for w in weights)
    stack, sample = Stack(ops, layers, "sigmoid"), workloads.crops()[0]
    images = sample[np.arange(count) % len(sample)]  # the sample's views, repeated
    device.torch()
    theirs = Apart("bench.peers.torch_encoder:Encoder", device, weights, images)

    def ours(images):
        return ops.infer(lambda x: stack.forward(x)[-1], images)

    assert_close(ours(images[:1000]), theirs.call("run", 1000), 0.05 if device.is_gpu else 1e-4)
    race(
        f"Encode {count:,} {'views' if count > 1 else 'view'}, {device}",
        lambda: ours(images),
        {"PyTorch": theirs},
        target=1.5 if count > 1 else None,
        rounds=1 if count > 1 and not device.is_gpu else None,
    )
