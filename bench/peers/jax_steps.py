"""`Autoencoder.step` in JAX. See `job.py`."""

from functools import partial

import jax
import numpy as np


class Jitted:
    """All the steps in one compiled loop, updating the state in place."""

    operands = jax.numpy.float32  # which a GPU multiplies as TF32

    def __init__(self, job, device):
        put = partial(jax.device_put, device=jax.devices(device.kind)[0])
        self.state = job.state(lambda array: put(array.copy()))
        self.data = put(job.images), tuple(map(put, job.batches()))
        design = job.design

        def linear(x, w, bias):
            return (x.astype(self.operands) @ w.astype(self.operands)).astype(bias.dtype) + bias

        def loss(parameters, images, rows, partners, labels, mask):
            x = images[rows] / 255
            logits, scores, paired = job.outputs(parameters, x, mask, linear, jax.nn)
            x = images[partners] / 255 if design.denoises else x
            total = design.alpha * (jax.nn.softplus(logits) - logits * x).sum()
            if contrast := design.contrast:
                u = paired * jax.lax.rsqrt((paired * paired).sum(1, keepdims=True))
                each = np.arange(len(u))
                alike = u @ u.T / contrast.temperature - 1e9 * np.eye(len(u), dtype=np.float32)
                total -= contrast.weight * jax.nn.log_softmax(alike)[each, each ^ 1].sum()
            if scores is not None:
                classes = scores.shape[1]
                target = jax.nn.one_hot(labels, classes) * (1 - design.smoothing)
                target += design.smoothing / classes
                total -= design.beta * (target * jax.nn.log_softmax(scores)).sum()
            return total / len(x)

        @partial(jax.jit, static_argnums=0, donate_argnums=1)
        def take(steps, state, images, batches):
            def step(state, batch):
                value, gradients = jax.value_and_grad(loss)(state[0], images, *batch)
                new = map(job.adadelta, state[0], gradients, *state[1:])
                return list(map(list, zip(*new, strict=True))), value

            return jax.lax.scan(step, state, [field[:steps] for field in batches])

        self.take = take

    def run(self, steps=None):
        self.state, losses = self.take(steps, self.state, *self.data)
        return float(np.asarray(losses)[-1])

    def first_weights(self):
        return np.array(self.state[0][0])


class JittedBf16(Jitted):
    """The same with products in bf16."""

    operands = jax.numpy.bfloat16
