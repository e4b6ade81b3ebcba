import pytest

from dae.kernels.cpu import CpuBackend
from tests import backend_checks as checks

OPS = CpuBackend()
each_design = pytest.mark.parametrize("design", checks.DESIGNS.values(), ids=checks.DESIGNS)


@pytest.mark.parametrize("sizes", checks.SIZES, ids=str)
@pytest.mark.parametrize("check", checks.OPERATION_CHECKS)
def test_operation_matches_the_reference(check, sizes):
    check(OPS, *sizes, tolerance=3e-6)


@each_design
def test_training_follows_the_reference(design):
    checks.check_training(OPS, design, tolerance=1e-4)


@each_design
def test_training_resumes_exactly(design):
    checks.check_resume(OPS, design)


@each_design
def test_nan_reaches_the_loss(design):
    checks.check_nan_reaches_the_loss(OPS, design)


@pytest.mark.parametrize("count", [1, 133, 700])
def test_inference_in_batches(count):
    checks.check_infer(OPS, count, tolerance=3e-6)
