"""Every CUDA source compiles with NVRTC alone, as CuPy compiles it, and keeps to its registers."""

import ctypes
import re
from importlib.metadata import PackageNotFoundError, files

import pytest

from dae.kernels.gpu import source

CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


@pytest.fixture(scope="module")
def nvrtc():
    try:
        paths = {path.name: path.locate() for path in files("nvidia-cuda-nvrtc-cu12")}
    except PackageNotFoundError:
        pytest.skip("nvidia-cuda-nvrtc-cu12 is not installed")
    return ctypes.CDLL(paths["libnvrtc.so.12"])


def compile_for(nvrtc, card, precision):
    """NVRTC's status and its log, which holds the assembler's report on each kernel."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    text = source.source(precision).encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, b"dae.cu", 0, None, None) == 0
    for name in source.KERNELS:
        assert nvrtc.nvrtcAddNameExpression(program, name.encode()) == 0
    options = [*source.OPTIONS, *CUPY_OPTIONS, f"-arch={card}", "--ptxas-options=-v"]
    array = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    status = nvrtc.nvrtcCompileProgram(program, len(options), array)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status, log.value.decode()


@pytest.mark.parametrize(
    ("card", "precision"),
    [("sm_75", "fp32"), ("sm_80", "bf16"), ("sm_90", "bf16"), ("sm_90", "bf16-state")],
)
def test_compiles_without_warnings_or_local_memory(nvrtc, card, precision):
    status, log = compile_for(nvrtc, card, precision)
    assert status == 0, log
    assert "warning" not in log, log
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores", log)
    assert frames == [("0", "0")] * len(source.KERNELS), log


def test_every_file_and_kernel_is_listed():
    folder = source.files("dae.kernels.gpu") / "cuda"
    assert {path.name for path in folder.iterdir()} == set(source.FILES)
    pattern = r"__global__ void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)\("
    defined = re.findall(pattern, source.source("bf16"))
    assert set(defined) == {name.partition("<")[0] for name in source.KERNELS}
