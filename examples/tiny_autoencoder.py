"""Train a tiny autoencoder with the formulas of `dae.nn`, and every step in plain sight.

The images are 8 × 8 and show one horizontal and one vertical bar. The code has 8 numbers.
"""

import numpy as np

from dae.nn import AdaDelta, Layer, layers, losses

rng = np.random.default_rng(0)
bars = np.eye(8, dtype=np.float32)
images = np.array([np.maximum.outer(row, column).ravel() for row in bars for column in bars])

shapes = [(64, 32), (32, 8), (8, 32), (32, 64)]
activations = ["relu", "linear", "relu", "linear"]  # the loss applies the last sigmoid itself
network = [Layer.fresh(layers.scaled_gaussian(*shape, rng)) for shape in shapes]
solver = AdaDelta(epsilon=1e-6)

for step in range(1001):
    # Forward: keep each layer's input, because its gradient needs it.
    values = [images]
    for layer, activation in zip(network, activations, strict=True):
        z = layers.inner_product(values[-1], layer.weights, layer.bias)
        values.append(layers.activate(z, activation))
    loss, gradient, reconstruction = losses.sigmoid_cross_entropy(values[-1], images, weight=1.0)

    # Backward: from the gradient of a layer's output to those of its weights and its input.
    for i, layer in reversed(list(enumerate(network))):
        delta = layers.activation_gradient(gradient, values[i + 1], activations[i])
        gradient = layers.input_gradient(delta, layer.weights)  # before the weights move
        to_weights, to_bias = layers.parameter_gradients(values[i], delta)
        to_weights += solver.decay * layer.weights
        solver.step(layer.weights, to_weights, layer.weights_h, layer.weights_s, rate=1.0)
        solver.step(layer.bias, to_bias, layer.bias_h, layer.bias_s, rate=1.0)

    if step % 200 == 0:
        print(f"step {step:4}   loss {loss.mean():7.3f}")

for pair in zip(images[21].reshape(8, 8), reconstruction[21].reshape(8, 8), strict=True):
    print("    ".join("".join("#" if pixel > 0.5 else "." for pixel in row) for row in pair))
