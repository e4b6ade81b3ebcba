import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """One worker starts on `builtin_run`. The others meanwhile take files that do not need it."""
    needing = {item.path for item in items if "builtin_run" in item.fixturenames}
    items.sort(key=lambda item: (item.path.name != "test_run.py", item.path in needing))


def common_folder(tmp_path_factory):
    """The temporary folder that all workers share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DAE_CACHE", str(common_folder(tmp_path_factory) / "cache"))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder with ModelNet10-605.zip, nyu/ and examples/."""
    folder = Path(os.environ.get("DAE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "nyu").is_dir():
        pytest.skip("the real data is absent; set DAE_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def builtin_run(tmp_path_factory, private_cache):
    """A short run of the default method on built-in data. Tests share it, and never change it."""
    from dae.run import Request, train
    from tests.small_data import few_shapes

    folder = common_folder(tmp_path_factory) / "runs" / "dae"
    with FileLock(folder.parent.with_suffix(".lock")), few_shapes():
        if not folder.exists():  # one worker trains it for all
            train(Request(settings={"steps": 400, "views": 32, "copies": 4}), folder, "cpu")
    return folder
