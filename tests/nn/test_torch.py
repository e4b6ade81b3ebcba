"""Ten training steps in float64, against PyTorch's autograd, losses and AdaDelta."""

import numpy as np
import pytest

from dae.nn import AdaDelta, Arch, Autoencoder, Backend, Contrast, Design, layers
from tests.backend_checks import assert_close, depth_like, random_schedule, read_layers, train

torch = pytest.importorskip("torch")
functional = torch.nn.functional

BATCH, INPUTS, CLASSES, CODE = 9, 40, 4, 6


def sequential(stack, activation):
    modules = []
    for layer in stack.layers:
        linear = torch.nn.Linear(*layer.weights.shape, dtype=torch.float64)
        linear.weight.data = torch.tensor(layer.weights.T)
        linear.bias.data = torch.tensor(layer.bias)
        modules += [linear, {"sigmoid": torch.nn.Sigmoid, "relu": torch.nn.ReLU}[activation]()]
    return torch.nn.Sequential(*modules[:-1])


@pytest.mark.parametrize(("activation", "initial"), [("sigmoid", "sparse"), ("relu", "scaled")])
@pytest.mark.parametrize("reads", ["code", "reconstruction", "none"])
@pytest.mark.parametrize("contrast", [None, Contrast(5, 3, 0.6, 0.2)])
def test_ten_steps(reads, activation, initial, contrast):
    solver = AdaDelta(rho=0.9, epsilon=1e-6, decay=0.01)
    arch = Arch.parse(f"20-12-{CODE}/15")
    design = Design(
        arch, reads, activation, initial, 0.8, 0.3, 0.25, 0.1, solver, bool(contrast), contrast
    )
    network = Autoencoder(Backend(np.float64), design, INPUTS, CLASSES)
    rng = np.random.default_rng(0)
    images, schedule = depth_like(rng, 30, INPUTS), random_schedule(rng, 10, BATCH, 30, CLASSES)

    parts = {part: sequential(stack, activation) for part, stack in network.stacks.items()}
    linears = [linear for part in parts.values() for linear in part[::2]]
    groups = [
        {"params": [linear.weight for linear in linears], "weight_decay": solver.decay},
        {"params": [linear.bias for linear in linears]},
    ]
    optimiser = torch.optim.Adadelta(groups, rho=solver.rho, eps=solver.epsilon)
    expected = []
    for rows, labels, rate, seed, partners in zip(*schedule, strict=True):
        x, labels = torch.tensor(images[rows] / 255), torch.tensor(labels).long()
        kept = torch.tensor(layers.dropout(np.ones((BATCH, CODE)), design.dropout, seed) > 0)
        code = parts["encoder"](x) * kept / (1 - design.dropout)
        logits = parts["decoder"](code)
        target = torch.tensor(images[partners] / 255) if contrast else x
        figures = [
            functional.binary_cross_entropy_with_logits(logits, target, reduction="none").sum(1)
        ]
        loss = design.alpha * figures[0].mean()
        if contrast:
            u = functional.normalize(parts["embedding"](code)[: 2 * contrast.pairs])
            alike = (u @ u.T / contrast.temperature).fill_diagonal_(-np.inf)
            apart = functional.cross_entropy(alike, torch.arange(len(u)) ^ 1, reduction="none")
            figures.append(functional.pad(apart, (0, BATCH - len(u))))
            loss = loss + contrast.weight * figures[-1].mean()
        if reads != "none":
            scores = parts["classifier"](code if reads == "code" else logits.sigmoid())
            wrong = functional.cross_entropy(
                scores, labels, reduction="none", label_smoothing=design.smoothing
            )
            figures += [wrong, (scores.argmax(1) == labels).double()]
            loss = loss + design.beta * wrong.mean()
        expected.append(torch.stack(figures).detach().numpy())
        for group in optimiser.param_groups:
            group["lr"] = float(rate)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    assert_close(train(network, images, schedule), np.array(expected), 1e-11, "figures")
    for layer, linear in zip(read_layers(network), linears, strict=True):
        for name, parameter in ("weights", linear.weight), ("bias", linear.bias):
            state = optimiser.state[parameter]
            theirs = {"": parameter.data, "_h": state["square_avg"], "_s": state["acc_delta"]}
            for suffix, tensor in theirs.items():
                assert_close(getattr(layer, name + suffix), tensor.numpy().T, 1e-9, name + suffix)
