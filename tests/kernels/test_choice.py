"""What --device and --precision pick, with the emulator as the GPU."""

import sys

import pytest

from dae.kernels import choose_backend
from dae.kernels.gpu import source
from tests import cuda_emulator


@pytest.fixture
def emulated_gpu():
    with cuda_emulator.installed():
        yield


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.delitem(sys.modules, "dae.kernels.gpu.backend", raising=False)


def test_auto_picks_a_working_gpu(emulated_gpu):
    ops, why = choose_backend()
    assert (ops.name, ops.precision) == ("cuda", "bf16")
    assert why == "Emulator, bf16: a test kernel gave the right answer"
    assert choose_backend("cpu")[1] == "CPU, fp32: --device cpu was given"


def test_a_card_older_than_ampere_gets_plain_kernels(emulated_gpu, monkeypatch):
    monkeypatch.setitem(cuda_emulator.device, "major", 7)
    assert choose_backend()[0].precision == "fp32"
    with pytest.raises(ValueError, match="needs Ampere or newer"):
        choose_backend("auto", "bf16")


def test_a_gpu_that_computes_wrongly_is_not_picked(emulated_gpu, monkeypatch):
    read = source.read
    monkeypatch.setattr(source, "read", lambda name: read(name).replace("+ b[i]", "- b[i]"))
    ops, why = choose_backend()
    assert ops.name != "cuda" and "wrong answer" in why


def test_a_driver_error_is_passed_on(emulated_gpu, monkeypatch):
    def fail():
        raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")

    monkeypatch.setattr(cuda_emulator.cuda.runtime, "getDevice", fail)
    assert "cudaErrorNoDevice" in choose_backend()[1]
    with pytest.raises(ValueError, match=r"--device cuda: no usable GPU \(cudaErrorNoDevice"):
        choose_backend("cuda")


def test_without_cupy(no_cupy):
    ops, why = choose_backend()
    assert ops.name != "cuda" and "CuPy is not installed" in why
    with pytest.raises(ValueError, match=r"--device cuda: .*extra `gpu`"):
        choose_backend("cuda")
    with pytest.raises(ValueError, match="--precision bf16 needs a GPU"):
        choose_backend("auto", "bf16")


@pytest.mark.parametrize("arguments", [("gpu", "auto"), ("cpu", "fp16")])
def test_unknown_names_are_refused(arguments):
    with pytest.raises(ValueError, match="expected one of"):
        choose_backend(*arguments)
