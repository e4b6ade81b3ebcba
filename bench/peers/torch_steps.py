"""`Autoencoder.step` in PyTorch. See `job.py`."""

from functools import partial
from itertools import chain

import numpy as np
import torch
from torch.nn import functional

from bench.peers.torch_setup import captured, set_up


class Eager:
    """Autograd and `torch.optim.Adadelta`, which on a GPU takes all tensors at once."""

    bf16 = False

    def __init__(self, job, device):
        set_up(device)
        self.job, self.device = job, device
        tensor = partial(torch.tensor, device=device.kind)
        self.state = job.state(lambda array: tensor(np.ascontiguousarray(array.T)))
        self.parameters = [parameter.requires_grad_() for parameter in self.state[0]]
        self.images = tensor(job.images)
        *numbers, masks = map(tensor, job.batches())
        self.batches = *(each.long() for each in numbers), masks
        self.position = tensor([0])  # in the schedule: on the device, for a CUDA graph to advance
        self.step = self.make_step()

    def loss(self):
        rows, partners, labels, mask = (field[self.position][0] for field in self.batches)
        x, design = self.images[rows] / 255, self.job.design
        with torch.autocast(self.device.kind, torch.bfloat16, self.bf16, cache_enabled=False):
            outputs = self.job.outputs(self.parameters, x, mask, functional.linear, functional)
        logits, scores, paired = outputs
        x = self.images[partners] / 255 if design.denoises else x
        total = functional.binary_cross_entropy_with_logits(logits.float(), x, reduction="sum")
        loss = design.alpha / len(x) * total
        if contrast := design.contrast:
            u, each = (
                functional.normalize(paired.float()),
                torch.arange(len(paired), device=x.device),
            )
            alike = (u @ u.T / contrast.temperature).masked_fill(each[:, None] == each, -torch.inf)
            apart = functional.cross_entropy(alike, each ^ 1, reduction="sum")
            loss = loss + contrast.weight / len(x) * apart
        if scores is None:
            return loss
        wrong = functional.cross_entropy(scores.float(), labels, label_smoothing=design.smoothing)
        return loss + design.beta * wrong

    def make_step(self):
        solver = self.job.design.solver
        groups = [
            {"params": self.parameters[::2], "weight_decay": solver.decay},
            {"params": self.parameters[1::2]},
        ]
        optimiser = torch.optim.Adadelta(groups, self.job.rate, solver.rho, solver.epsilon)
        for w, h, s in zip(*self.state, strict=True):
            optimiser.state[w] = {"step": torch.zeros(()), "square_avg": h, "acc_delta": s}

        def step():
            optimiser.zero_grad()
            loss = self.loss()
            loss.backward()
            optimiser.step()
            self.position.add_(1)
            return loss.detach()

        return step

    def run(self, steps=None):
        self.position.zero_()
        return [self.step() for _ in self.job.schedule.rates[:steps]][-1].item()

    def first_weights(self):
        return self.parameters[0].detach().cpu().numpy().T


class Compiled(Eager):
    """The loss and AdaDelta, each compiled. A GPU replays the whole step as a CUDA graph.

    Compiled as one they are slower: the weight decay is then folded into the gradient's product,
    which needs decay·W written out first.
    """

    def make_step(self):
        compiled = partial(torch.compile, fullgraph=True, dynamic=False)
        compiled_loss = compiled(self.loss)

        @compiled
        def update(gradients):
            for g, w, h, s in zip(gradients, *self.state, strict=True):
                for old, new in zip((w, h, s), self.job.adadelta(w, g, h, s), strict=True):
                    old.copy_(new)
            self.position.add_(1)

        def step():
            loss = compiled_loss()
            gradients = torch.autograd.grad(loss, self.parameters)
            with torch.no_grad():
                update(gradients)
            return loss.detach()

        return captured(step, [self.position, *chain(*self.state)]) if self.device.is_gpu else step


class CompiledBf16(Compiled):
    """The same with products in bf16, by autocast."""

    bf16 = True
