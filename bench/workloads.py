"""The devices and the images that the network's benchmarks run on."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from dae.data.builtin import builtin_models
from dae.data.models import load_models
from dae.kernels import choose_backend
from dae.methods import make_method
from dae.methods.default.pool import SET, Staging, training_views
from dae.methods.default.sizes import ClassSize, Stance
from dae.methods.published.images import view_images
from dae.nn import Backend
from dae.support.parallel import thread_map
from render.collection import Collection
from render.furniture import TYPICAL
from render.views import VIEW_COUNT

DATA = Path(os.environ.get("DAE_DATA", Path(__file__).parents[2] / "shared" / "data"))
CLASSES = 10
EVERY = 15  # one real mesh in this many, which covers all ten classes

# The least traffic for a weight: in a product, and in an update, which reads and writes W, H and S.
BYTES_A_WEIGHT = {"fp32": (4, 24), "bf16": (2, 24), "bf16-state": (2, 16)}


class Device(NamedTuple):
    kind: str
    precision: str

    @property
    def is_gpu(self):
        return self.kind == "cuda"

    def __str__(self):
        return f"GPU {self.precision}" if self.is_gpu else "CPU"

    def backend(self):
        """Our back end, or a skipped test that says why there is none."""
        try:
            return choose_backend(*self)[0]
        except ValueError as error:
            pytest.skip(str(error))

    def torch(self):
        """PyTorch on this device, with TF32 products on a GPU, or a skipped test."""
        torch = pytest.importorskip("torch")
        if self.is_gpu and not torch.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        torch.set_float32_matmul_precision("high" if self.is_gpu else "highest")
        return torch

    def jax(self):
        """JAX and its name for this device, or a skipped test."""
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # we share the card
        jax = pytest.importorskip("jax")
        try:
            return jax, jax.devices(self.kind)[0]
        except RuntimeError:
            pytest.skip("this JAX has no CUDA")


CPU = Device("cpu", "fp32")
GPU_FP32, GPU_BF16, GPU_BF16_STATE = (Device("cuda", p) for p in ("fp32", "bf16", "bf16-state"))


def method(name):
    """An untrained autoencoder method, for its design and its input."""
    return make_method(name, Backend())


@cache
def models():
    """A sample of ModelNet10, or built-in furniture where the real data is absent."""
    archive = DATA / "ModelNet10-605.zip"
    if not archive.exists():
        return builtin_models(per_class=4)
    collection = Collection(archive)
    return list(load_models(collection, collection.names[::EVERY]))


def _labelled(images_of):
    labels = [list(TYPICAL).index(model.label) for model in models()]
    images = np.concatenate(list(thread_map(images_of, models())))
    return images, np.repeat(labels, VIEW_COUNT).astype(np.int32)


@cache
def crops():
    """The published methods' images (N, 19200) of every view of `models`, and their labels."""
    return _labelled(lambda model: view_images(model.mesh, "crop", 160))


@cache
def grids():
    """The same for the default method."""

    def images_of(model):
        how = Staging(ClassSize(Stance(*TYPICAL[model.label])), VIEW_COUNT // SET + 1, True, 0)
        return training_views(model.mesh, how, "auto")[:VIEW_COUNT]

    return _labelled(images_of)
