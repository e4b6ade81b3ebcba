"""Single operations in PyTorch, each a function of tensors, and the peer that repeats one."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from bench.peers.torch_setup import captured, set_up


class Repeated:
    """One of the functions below. `counts` are the steps, and the repeats in each.

    On a GPU a step is one CUDA graph, as ours is, and `factors`, a product's operands, are in bf16.
    The arguments in `rest` follow as they are.
    """

    def __init__(self, device, name, compiled, counts, factors, rest):
        set_up(device)
        self.device, (self.steps, repeats) = device, counts
        dtype = torch.bfloat16 if device.is_gpu else torch.float32
        arguments = [self.tensor(array).to(dtype) for array in factors]
        arguments += [self.tensor(each) if isinstance(each, np.ndarray) else each for each in rest]
        function = torch.compile(OPERATIONS[name], dynamic=False, disable=not compiled)
        once = partial(function, *arguments)
        self.first = once().float().cpu().numpy().copy()

        def repeat():
            for _ in range(repeats):
                once()

        self.repeat = captured(repeat) if device.is_gpu else repeat

    def tensor(self, array):
        return torch.tensor(np.ascontiguousarray(array), device=self.device.kind)

    def result(self):
        """What the first call returned."""
        return self.first

    def run(self):
        for _ in range(self.steps):
            self.repeat()
        if self.device.is_gpu:
            torch.cuda.synchronize()


def forward(x, weights, bias):
    return functional.linear(x, weights, bias).sigmoid_()


def input_gradient(delta, weights, x):
    return torch.ops.aten.sigmoid_backward(delta @ weights, x)


def update(x, delta, w, h, s, solver):
    """Returns S, which sums up the step whatever the rate."""
    g = x.T @ delta
    torch._dynamo.graph_break()  # or the compiler would fold the decay into the product
    g = g.float().add_(w, alpha=solver.decay)
    h.mul_(solver.rho).addcmul_(g, g, value=1 - solver.rho)
    u = (s + solver.epsilon).div_(h + solver.epsilon).sqrt_().mul_(g)
    w.sub_(u)
    return s.mul_(solver.rho).addcmul_(u, u, value=1 - solver.rho)


def dropout(x):
    return functional.dropout(x, 0.5)


def sigmoid_cross_entropy(logits, target, losses):
    terms = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    losses.copy_(terms.sum(1))
    return (logits.sigmoid() - target).div_(len(logits))


def softmax_loss(logits, target, losses):
    log_p = logits.log_softmax(1)
    losses.copy_(-(log_p * target).sum(1))
    return log_p.exp_().sub_(target).div_(len(logits))


OPERATIONS = {
    function.__name__: function
    for function in (forward, input_gradient, update, dropout, sigmoid_cross_entropy, softmax_loss)
}
