"""The operations of `dae.nn`, made fast, and the choice between the CPU's and the GPU's."""

from dae.nn.backend import Backend
from dae.support.errors import InputError

DEVICES = ("auto", "cpu", "cuda", "numpy")
PRECISIONS = ("auto", "fp32", "bf16", "bf16-state")


def choose_backend(device: str = "auto", precision: str = "auto") -> tuple[Backend, str]:
    """The back end for a device and a precision, and a line that says which it is and why.

    The device "numpy" runs the formulas of `dae.nn` themselves. The precisions are:

    fp32        plain fp32 kernels. The only precision of the CPU and of cards older than Ampere.
    bf16        tensor cores: bf16 operands, with fp32 sums, weights and solver state.
    bf16-state  the same, with AdaDelta's H and S stored as bf16.
    auto        bf16-state where there are tensor cores for it, else fp32.
    """
    for name, given, known in ("device", device, DEVICES), ("precision", precision, PRECISIONS):
        if given not in known:
            raise InputError(f"the {name} is one of {', '.join(known)}, not {given!r}", about=name)

    why = "the CPU was asked for"
    if device in ("auto", "cuda"):
        try:
            return _open_gpu(precision)
        except InputError:  # the card lacks this precision, and so does the CPU
            raise
        except Exception as error:  # drivers, CuPy and NVRTC each fail in ways of their own
            why = f"there is no usable GPU ({_cause(error)})"
            if device == "cuda":
                raise InputError(why, about="device") from error
    if precision.startswith("bf16"):
        raise InputError(f"{precision} needs a GPU, but {why}", about="precision")
    if device == "numpy":
        return Backend(), "NumPy, fp32: the formulas of dae.nn, with no kernels"

    from dae.kernels.cpu import CpuBackend

    return CpuBackend(), f"CPU, fp32: {why}"


def _open_gpu(precision: str) -> tuple[Backend, str]:
    from dae.kernels.gpu.backend import GpuBackend
    from dae.kernels.gpu.check import check

    backend = GpuBackend(precision)
    check(backend)
    return backend, f"{backend.card}, {backend.precision}: every kernel passed its test"


def _cause(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed; it comes with the extra `gpu`, or `gpu-cuda13`"
    return next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))
