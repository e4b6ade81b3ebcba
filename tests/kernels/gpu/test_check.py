"""The trial before first use reaches every kernel, and refuses a back end with a fault."""

import pytest

from dae.kernels.gpu import source
from dae.kernels.gpu.check import check
from tests.cuda_emulator import faults


def test_it_launches_every_kernel_in_every_manner(monkeypatch):
    with faults.planted(None) as gpu:
        launches, make = [], gpu.Program

        def program(recording, *rest):
            launches.extend(recording.launches)
            return make(recording, *rest)

        monkeypatch.setattr(gpu, "Program", program)
        check(ops := gpu.GpuBackend("bf16-state"))

    assert {launch.kernel for launch in launches} == set(source.KERNELS)
    products = [launch for launch in launches if "ward<" in launch.kernel]
    assert len({(launch.kernel, launch.grid[2] > 1) for launch in products}) == 4 * 2
    assert len({launch.kernel for launch in products if launch.args[-1]}) == 4  # with dropout
    batches = [launch.args[2] for launch in launches if launch.kernel == "update"]
    assert min(batches) > ops.tiles["Update"].depth
    assert all(launch.grid[1] > 1 for launch in launches if "reconstruction" in launch.kernel)


@pytest.mark.parametrize("fault", faults.IN_ARITHMETIC)
def test_it_refuses_a_faulty_back_end(fault):
    with faults.planted(fault) as gpu, pytest.raises(RuntimeError, match="wrong answer"):
        check(gpu.GpuBackend("bf16-state"))
