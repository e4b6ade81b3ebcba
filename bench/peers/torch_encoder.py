"""An encoder in PyTorch, from host memory to host memory."""

import torch
from torch.nn import functional

from bench.peers.torch_setup import set_up

BATCH = {"cpu": 1024, "cuda": 4096}


class Encoder:
    """Batches of uint8 go to the device, and the first layer's weights hold the 1/255.

    A GPU computes in bf16, from images in pinned memory.
    """

    def __init__(self, device, weights, images):
        set_up(device)
        self.device, self.dtype = device, torch.bfloat16 if device.is_gpu else torch.float32
        self.images = torch.from_numpy(images)
        if device.is_gpu:
            self.images = self.images.pin_memory()
        self.layers = [self.layer(w if i else w / 255) for i, w in enumerate(weights)]

    def layer(self, weights):
        weights = torch.tensor(weights.T).contiguous().to(self.device.kind, self.dtype)
        return weights, weights.new_zeros(len(weights))

    def encode(self, x):
        x = x.to(self.device.kind, non_blocking=True).to(self.dtype)
        for i, (weights, bias) in enumerate(self.layers):
            x = functional.linear(x.sigmoid_() if i else x, weights, bias)
        return x

    @torch.inference_mode()
    def run(self, count=None):
        """The codes of the first `count` images, or of all."""
        batches = self.images[:count].split(BATCH[self.device.kind])
        return torch.cat([self.encode(x) for x in batches]).float().cpu().numpy()
