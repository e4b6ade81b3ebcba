"""`Autoencoder.step` in PyTorch and in JAX, as fast as we know how to make them.

Each peer is built from our network's layers and a schedule. `run(steps)` takes the schedule's first
steps and waits for the device, and `first_weights()` gives the encoder's first layer, (I, O).
Their images and dropout masks are ready on the device, and only their loss is computed.
"""

from functools import partial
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
        """Rows, labels and dropout masks, each with one entry a step."""
        ones = np.ones((self.schedule.rows.shape[1], self.design.arch.encoder[-1]), np.float32)
        masks = np.array([dropout(ones, self.design.dropout, key) for key in self.schedule.keys])
        return self.schedule.rows, self.schedule.labels, masks

    def state(self, convert):
        """Three lists, of the parameters, their H and their S. Weights and biases alternate."""
        layers = [layer for stack in self.layers.values() for layer in stack]
        return [
            [convert(getattr(each, name + end)) for each in layers for name in ("weights", "bias")]
            for end in ("", "_h", "_s")
        ]

    def outputs(self, parameters, x, mask, linear, functions):
        """The reconstruction's logits, and the classifier's or None."""
        remaining = iter(parameters)

        def stack(part, x):
            for i in range(len(self.layers[part])):
                x = getattr(functions, self.design.activation)(x) if i else x
                x = linear(x, next(remaining), next(remaining))
            return x

        code = stack("encoder", x) * mask
        logits = stack("decoder", code)
        if self.design.reads == "none":
            return logits, None
        source = code if self.design.reads == "code" else functions.sigmoid(logits)
        return logits, stack("classifier", source)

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


class TorchEager:
    """Autograd and `torch.optim.Adadelta`, with denormals flushed."""

    name = "PyTorch, eager"

    def __init__(self, job, device):
        self.job, self.device, self.torch = job, device, device.torch()
        tensor = partial(self.torch.tensor, device=device.kind)
        self.state = job.state(lambda array: tensor(np.ascontiguousarray(array.T)))
        self.images = tensor(job.images)
        rows, labels, masks = map(tensor, job.batches())
        self.batches = rows.long(), labels.long(), masks
        self.step = self.make_step()

    def loss(self, parameters, rows, labels, mask):
        functional, design = self.torch.nn.functional, self.job.design
        x = self.images[rows] / 255
        logits, scores = self.job.outputs(parameters, x, mask, functional.linear, functional)
        total = functional.binary_cross_entropy_with_logits(logits, x, reduction="sum")
        loss = design.alpha / len(x) * total
        if scores is None:
            return loss
        wrong = functional.cross_entropy(scores, labels, label_smoothing=design.smoothing)
        return loss + design.beta * wrong

    def make_step(self):
        parameters, solver = self.state[0], self.job.design.solver
        groups = [
            {"params": parameters[::2], "weight_decay": solver.decay},
            {"params": parameters[1::2]},
        ]
        optimiser = self.torch.optim.Adadelta(groups, self.job.rate, solver.rho, solver.epsilon)
        for w, h, s in zip(*self.state, strict=True):
            state = {"step": self.torch.zeros(()), "square_avg": h, "acc_delta": s}
            optimiser.state[w.requires_grad_()] = state

        def step(t):
            optimiser.zero_grad()
            loss = self.loss(parameters, *(field[t] for field in self.batches))
            loss.backward()
            optimiser.step()
            return loss.detach()

        return step

    def run(self, steps):
        """Returns the last step's loss."""
        self.torch.set_flush_denormal(True)
        try:
            return [self.step(t) for t in range(steps)][-1].item()
        finally:
            self.torch.set_flush_denormal(False)

    def first_weights(self):
        return self.state[0][0].detach().cpu().numpy().T


class TorchCompiled(TorchEager):
    """The whole step, AdaDelta included, compiled as one. A GPU replays it as a CUDA graph."""

    name = "PyTorch, compiled"

    def make_step(self):
        torch = self.torch
        torch.compiler.reset()  # or it would stop compiling after a few different networks
        position = torch.zeros(1, dtype=torch.long, device=self.device.kind)

        @torch.compile(fullgraph=True, dynamic=False)
        def compiled():
            batch = [field[position][0] for field in self.batches]
            gradients, loss = torch.func.grad_and_value(self.loss)(self.state[0], *batch)
            for g, w, h, s in zip(gradients, *self.state, strict=True):
                for old, new in zip((w, h, s), self.job.adadelta(w, g, h, s), strict=True):
                    old.copy_(new)
            position.add_(1)
            return loss

        advance = self.captured(compiled) if self.device.is_gpu else compiled

        def step(t):
            if t == 0:
                position.zero_()
            return advance()

        return step

    def captured(self, function):
        """`function` as a CUDA graph. The step that compiles it beforehand is undone."""
        tensors = [tensor for tensors in self.state for tensor in tensors]
        saved = [tensor.clone() for tensor in tensors]
        function()
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            result = function()
        for tensor, start in zip(tensors, saved, strict=True):
            tensor.copy_(start)

        def replay():
            graph.replay()
            return result

        return replay


class Jax:
    """All the steps in one compiled loop, updating the state in place."""

    name = "JAX"

    def __init__(self, job, device):
        jax, where = device.jax()
        put = partial(jax.device_put, device=where)
        self.state = job.state(lambda array: put(array.copy()))
        self.data = put(job.images), tuple(map(put, job.batches()))
        design = job.design

        def loss(parameters, x, labels, mask):
            logits, scores = job.outputs(parameters, x, mask, lambda x, w, b: x @ w + b, jax.nn)
            total = design.alpha * (jax.nn.softplus(logits) - logits * x).sum()
            if scores is not None:
                classes = scores.shape[1]
                target = jax.nn.one_hot(labels, classes) * (1 - design.smoothing)
                target += design.smoothing / classes
                total -= design.beta * (target * jax.nn.log_softmax(scores)).sum()
            return total / len(x)

        @partial(jax.jit, static_argnums=0, donate_argnums=1)
        def take(steps, state, images, batches):
            def step(state, batch):
                value, gradients = jax.value_and_grad(loss)(
                    state[0], images[batch[0]] / 255, *batch[1:]
                )
                new = map(job.adadelta, state[0], gradients, *state[1:])
                return list(map(list, zip(*new, strict=True))), value

            return jax.lax.scan(step, state, [field[:steps] for field in batches])

        self.take = take

    def run(self, steps):
        """Returns the last step's loss."""
        self.state, losses = self.take(steps, self.state, *self.data)
        return float(np.asarray(losses)[-1])

    def first_weights(self):
        return np.array(self.state[0][0])
