"""`pytest` runs tests/, and `pytest --benchmark` runs bench/."""

import os
from importlib.util import find_spec

import pytest

pytest.register_assert_rewrite("tests.backend_checks")


def pytest_addoption(parser):
    parser.addoption("--benchmark", action="store_true", help="run the benchmarks in bench/")


def pytest_configure(config):
    if config.getoption("numprocesses", None):  # BLAS's threads would spin on other workers' cores
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    if not config.getoption("benchmark"):
        return
    if not find_spec("pytest_benchmark"):
        raise pytest.UsageError("--benchmark needs the extra `bench`: pip install -e '.[bench]'")
    if config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args = [str(config.rootpath / "bench")]


def pytest_ignore_collect(collection_path, config):
    in_bench = collection_path.is_relative_to(config.rootpath / "bench")
    return True if in_bench and not config.getoption("benchmark") else None
