"""The operations of `dae.nn`, made fast, and the choice between the CPU's and the GPU's."""

from dae.nn.backend import Backend

DEVICES = ("auto", "cpu", "cuda")
PRECISIONS = ("auto", "fp32", "bf16", "bf16-state")


def choose_backend(device: str = "auto", precision: str = "auto") -> tuple[Backend, str]:
    """The back end for `--device` and `--precision`, and a line that says which it is and why.

    fp32        plain fp32 kernels. The only precision of the CPU and of cards older than Ampere.
    bf16        tensor cores: bf16 operands, with fp32 sums, weights and solver state.
    bf16-state  the same, with AdaDelta's H and S stored as bf16.
    auto        bf16 where there are tensor cores for it, else fp32.
    """
    if device not in DEVICES:
        raise ValueError(f"--device {device}: expected one of {', '.join(DEVICES)}")
    if precision not in PRECISIONS:
        raise ValueError(f"--precision {precision}: expected one of {', '.join(PRECISIONS)}")

    why = "--device cpu was given"
    if device != "cpu":
        try:
            return _open_gpu(precision)
        except Exception as error:  # drivers, CuPy and NVRTC each fail in ways of their own
            why = f"no usable GPU ({_cause(error)})"
            if device == "cuda":
                raise ValueError(f"--device cuda: {why}") from error
    if precision.startswith("bf16"):
        raise ValueError(f"--precision {precision} needs a GPU, but {why}")

    from dae.kernels.cpu import CpuBackend

    return CpuBackend(), f"CPU, fp32: {why}"


def _open_gpu(precision: str) -> tuple[Backend, str]:
    from dae.kernels.gpu.backend import GpuBackend
    from dae.kernels.gpu.check import check

    backend = GpuBackend(precision)
    check(backend)
    return backend, f"{backend.card}, {backend.precision}: a test kernel gave the right answer"


def _cause(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed; it comes with the extra `gpu`, or `gpu-cuda13`"
    return next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))
