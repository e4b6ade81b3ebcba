"""`dae.nn.losses.contrastive_loss` for P paired samples. A BLAS would wake threads of its own."""

import numpy as np

from dae.kernels.cpu.elementwise import F
from dae.nn.losses import SHORTEST
from retrieval.compiled.jit import kernel


@kernel(fastmath={"contract", "reassoc"})
def contrastive_loss(
    u: np.ndarray, scale: F, temperature: F, p: np.ndarray, losses: np.ndarray, delta: np.ndarray
) -> None:
    """Fill `losses` and add to `delta`. `u` (P, O) starts as z, and `p` (P, P + 1) is scratch."""
    count, width = u.shape
    for i in range(count):
        square = F(SHORTEST**2)
        for o in range(width):
            square += u[i, o] * u[i, o]
        p[i, count] = length = np.sqrt(square)
        for o in range(width):
            u[i, o] /= length

    # A cosine is at most 1, so shifting by that cannot overflow. Both halves share each term.
    for i in range(count):
        p[i, i] = 0
        for j in range(i):
            cosine = F(0)
            for o in range(width):
                cosine += u[i, o] * u[j, o]
            p[i, j] = p[j, i] = np.exp((cosine - F(1)) / temperature)
    for i in range(count):
        total = F(0)
        for j in range(count):
            total += p[i, j]
        for j in range(count):
            p[i, j] /= total
        losses[i] = -np.log(p[i, i ^ 1])
        p[i, i ^ 1] -= 1

    for i in range(count):
        for j in range(count):
            pull = (p[i, j] + p[j, i]) * scale
            for o in range(width):
                delta[i, o] += pull * u[j, o]
        along = F(0)
        for o in range(width):
            along += u[i, o] * delta[i, o]
        for o in range(width):
            delta[i, o] = (delta[i, o] - along * u[i, o]) / p[i, count]
