"""What a device and a precision pick, with the emulator as the GPU."""

import sys

import numpy as np
import pytest

from dae.kernels import choose_backend
from dae.nn import Autoencoder
from dae.support.errors import DeviceError, InputError
from tests import backend_checks as checks
from tests import cuda_emulator
from tests.cuda_emulator import faults


@pytest.fixture
def emulated_gpu():
    with cuda_emulator.installed() as gpu:
        yield gpu


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.delitem(sys.modules, "dae.kernels.gpu.backend", raising=False)


def refusal(*arguments):
    """What the error is about, and its message."""
    with pytest.raises(InputError) as caught:
        choose_backend(*arguments)
    return f"{caught.value.about}: {caught.value}"


def test_auto_picks_a_working_gpu(emulated_gpu):
    ops, why = choose_backend()
    assert (ops.name, ops.precision) == ("cuda", "bf16-state")
    assert why == "Emulator, bf16-state: every kernel passed its test"
    assert choose_backend("cpu")[1] == "CPU, fp32: the CPU was asked for"


def test_a_card_older_than_ampere_gets_plain_kernels(emulated_gpu, monkeypatch):
    monkeypatch.setitem(cuda_emulator.device, "major", 7)
    assert choose_backend()[0].precision == "fp32"
    assert refusal("auto", "bf16") == "precision: bf16 needs Ampere or newer, not Emulator"


def test_a_gpu_that_computes_wrongly_is_not_picked():
    with faults.planted("no bias update"):
        ops, why = choose_backend()
    assert ops.name != "cuda" and "wrong answer" in why


def test_a_driver_error_is_passed_on(emulated_gpu, monkeypatch):
    def fail():
        raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")

    monkeypatch.setattr(cuda_emulator.cuda.runtime, "getDevice", fail)
    assert "cudaErrorNoDevice" in choose_backend()[1]
    assert refusal("cuda").startswith("device: there is no usable GPU (cudaErrorNoDevice")


def test_without_cupy(no_cupy):
    ops, why = choose_backend()
    assert ops.name != "cuda" and "CuPy is not installed" in why
    assert refusal("cuda").startswith("device: ") and "extra `gpu`" in refusal("cuda")
    assert refusal("auto", "bf16").startswith("precision: bf16 needs a GPU, but there is no usable")


def test_unknown_names_are_refused():
    assert refusal("gpu") == "device: the device is one of auto, cpu, cuda, numpy, not 'gpu'"
    assert refusal("cpu", "fp16").startswith("precision: the precision is one of auto, fp32")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (cuda_emulator.CUDARuntimeError("cudaErrorLaunchFailure"), r"failed \(cudaErrorLaunch"),
        (cuda_emulator.CUDADriverError("CUDA_ERROR_UNKNOWN"), r"failed \(CUDA_ERROR_UNKNOWN"),
        (cuda_emulator.OutOfMemoryError("Out of memory allocating 8 bytes."), "memory is full"),
    ],
)
def test_a_later_cuda_error_becomes_a_device_error(emulated_gpu, monkeypatch, error, message):
    ops, rng = emulated_gpu.GpuBackend(), np.random.default_rng(0)
    network, images = Autoencoder(ops, checks.DESIGNS["code"], 9, 7), checks.depth_like(rng, 5, 9)
    pool, loaded = ops.load_images(images), network.stacks["encoder"].layers[0]
    layer, schedule = ops.read_layer(loaded), checks.random_schedule(rng, 1, 5, 5, 7)

    def fail(*_):
        raise error

    for name in "get", "set":
        monkeypatch.setattr(cuda_emulator.ndarray, name, fail)
    for method, *arguments in [
        (ops.load_layer, layer),
        (ops.load_frozen, layer.weights, layer.bias),
        (ops.read_layer, loaded),
        (ops.load_images, images),
        (ops.train, lambda tick: network.step(pool, tick), schedule),
        (ops.infer, lambda x: ops.forward(x, loaded, "linear"), images),
    ]:
        with pytest.raises(DeviceError, match=message):
            method(*arguments)
