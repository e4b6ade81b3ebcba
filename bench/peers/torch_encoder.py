"""An encoder in PyTorch, from host memory to host memory."""

import torch
from torch.nn import functional

from bench.peers.torch_setup import set_up

BATCH = {"cpu": 512, "cuda": 4096}


class Encoder:
    """Batches of uint8 go to the device, and the first layer's weights hold the 1/255.

    An x86 CPU calls oneDNN, with the weights packed beforehand. A GPU computes in bf16, from
    images in pinned memory.
    """

    def __init__(self, device, weights, images):
        set_up(device)
        self.device, self.dtype = device, torch.bfloat16 if device.is_gpu else torch.float32
        self.packed = not device.is_gpu and torch.backends.mkl.is_available()
        self.images = torch.from_numpy(images)
        if device.is_gpu:
            self.images = self.images.pin_memory()
        self.layers = [self.layer(w if i else w / 255) for i, w in enumerate(weights)]

    def layer(self, weights):
        weights = torch.tensor(weights.T).contiguous().to(self.device.kind, self.dtype)
        bias = weights.new_zeros(len(weights))
        if self.packed:
            batch = min(len(self.images), BATCH["cpu"])
            weights = torch.ops.mkldnn._reorder_linear_weight(weights, batch)
        return weights, bias

    def encode(self, x):
        x = x.to(self.device.kind, non_blocking=True).to(self.dtype)
        for i, (weights, bias) in enumerate(self.layers):
            x = x.sigmoid_() if i else x
            if self.packed:
                x = torch.ops.mkldnn._linear_pointwise(x, weights, bias, "none", [], "")
            else:
                x = functional.linear(x, weights, bias)
        return x

    @torch.inference_mode()
    def run(self, count=None):
        """The codes of the first `count` images, or of all."""
        batches = self.images[:count].split(BATCH[self.device.kind])
        return torch.cat([self.encode(x) for x in batches]).float().cpu().numpy()
