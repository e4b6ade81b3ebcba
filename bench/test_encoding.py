"""SSDAA's encoder on the 57,475 views of ModelNet10, from host memory to host memory."""

import numpy as np
import pytest

from bench import workloads
from bench.workloads import CPU, GPU_BF16
from dae.nn import Stack
from dae.nn.layers import sparse_gaussian
from tests.backend_checks import assert_close

VIEWS = 57_475
PEER_BATCH = {"cpu": 256, "cuda": 4096}


def torch_encoder(weights, device):
    """Batches of uint8 go to the device, and the first layer's weights hold the 1/255.

    On an x86 CPU it calls oneDNN, which on AMD's is twice as fast as the default, MKL.
    """
    torch = device.torch()
    dtype = torch.bfloat16 if device.is_gpu else torch.float32
    layers = [torch.tensor(w.T / (1 if i else 255)).contiguous() for i, w in enumerate(weights)]
    layers = [
        (w.to(device.kind, dtype), torch.zeros(len(w)).to(device.kind, dtype)) for w in layers
    ]

    def linear(x, w, bias):
        if device.is_gpu or not torch.backends.mkl.is_available():
            return torch.nn.functional.linear(x, w, bias)
        return torch.ops.mkldnn._linear_pointwise(x, w, bias, "none", [], "")

    def encode_batch(x):
        x = x.to(device.kind).to(dtype)
        for i, (w, bias) in enumerate(layers):
            x = linear(x.sigmoid_() if i else x, w, bias)
        return x

    @torch.inference_mode()
    def encode(images):
        batches = torch.from_numpy(images).split(PEER_BATCH[device.kind])
        return torch.cat([encode_batch(x) for x in batches]).float().cpu().numpy()

    return encode


@pytest.mark.parametrize("count", [VIEWS, 1])
@pytest.mark.parametrize("device", [CPU, GPU_BF16], ids=str)
def test_encoding(race, device, count):
    ops, method, rng = device.backend(), workloads.method("ssdaa"), np.random.default_rng(0)
    shapes = method.design.arch.shapes(method.inputs, workloads.CLASSES, "code")["encoder"]
    weights = [sparse_gaussian(*shape, rng) for shape in shapes]
    layers = (ops.load_frozen(w, np.zeros(w.shape[1], np.float32)) for w in weights)
    stack, theirs = Stack(ops, layers, "sigmoid"), torch_encoder(weights, device)
    sample = workloads.crops()[0]
    images = sample[np.arange(count) % len(sample)]  # the sample's views, repeated

    def ours(images):
        return ops.infer(lambda x: stack.forward(x)[-1], images)

    some = images[:1000]
    assert_close(ours(some), theirs(some), 0.05 if device.is_gpu else 1e-4)
    race(
        f"Encode {count:,} {'views' if count > 1 else 'view'}, {device}",
        lambda: ours(images),
        {"PyTorch": lambda: theirs(images)},
        target=1.5 if count > 1 else None,
        rounds=1 if count > 1 and not device.is_gpu else None,
    )
