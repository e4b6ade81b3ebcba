"""docs/extending.md, followed in a copy of the source, and the refusals that it promises."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from dae.kernels.agreement import check_activation, check_training
from dae.kernels.cpu import CpuBackend
from dae.nn import layers, losses
from dae.support.errors import InputError
from tests import backend_checks, small_data
from tests.commands import ROOT, dae
from tests.test_docs import blocks

ACTIVATION, LOSS, *KERNELS = blocks(ROOT / "docs" / "extending.md", "diff")
TINY = "--method ssdaa --arch 32-8/16 --steps 100 --set width=16 --set rate=1 --set beta=1"
NEW = "--set activation=tanh --set loss=squares"
AGREEMENT = """
from dataclasses import replace
from dae.kernels.agreement import check_activation, check_training
from dae.kernels.cpu import CpuBackend
from tests import backend_checks, cuda_emulator
design = replace(backend_checks.DESIGNS["reconstruction"], activation="tanh", loss="squares")
check_training(CpuBackend(), design)
with cuda_emulator.installed():
    from dae.kernels.gpu.backend import GpuBackend
    check_training(GpuBackend("bf16"), design)
    check_activation(GpuBackend("bf16"), "tanh")
"""


def edited(*diffs):
    """The new text of each file that they name."""
    texts = {}
    for path, body in re.findall(r"^--- (.*)\n((?:(?!--- ).*\n)+)", "".join(diffs), re.MULTILINE):
        lines, text = body.splitlines(keepends=True), texts.get(path) or (ROOT / path).read_text()
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1, f"{path}: {old}"
        texts[path] = text.replace(old, new)
    return texts


@pytest.fixture
def formulas(monkeypatch, tmp_path_factory):
    """The page's first step, in this process."""
    names = {}
    for text in edited(ACTIVATION, LOSS).values():
        exec(text, names := names | {"__name__": layers.__name__})
    monkeypatch.setitem(layers.ACTIVATIONS, "tanh", names["ACTIVATIONS"]["tanh"])
    monkeypatch.setitem(losses.RECONSTRUCTION_LOSSES, "squares", names["squares"])
    with small_data.as_builtin(tmp_path_factory):
        yield


def train(out, device, options=NEW):
    return dae("train", *f"{TINY} {options}".split(), "--device", device, "--out", out)


def test_one_edit_trains_in_numpy_and_is_refused_by_the_kernels(formulas, tmp_path):
    assert train(tmp_path / "run", "numpy").status == 0
    first, last = json.loads((tmp_path / "run" / "history.json").read_text())
    assert last["reconstruction"] < first["reconstruction"]
    assert dae("evaluate", tmp_path / "run", "--device", "numpy").status == 0

    for outcome, name in (
        (dae("evaluate", tmp_path / "run", "--device", "cpu"), "activation tanh"),
        (train(tmp_path / "other", "cpu"), "activation tanh"),
        (train(tmp_path / "other", "cpu", "--set loss=squares"), "loss squares"),
    ):
        assert outcome.status == 1 and f"no kernel for the {name}" in outcome.err
        assert "--device numpy" in outcome.err and not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("table", "name", "number"),
    [
        ("activations", "tanh", 3),
        ("activations", "tanh", 0),
        ("reconstruction_losses", "squares", 1),
    ],
)
def test_a_name_without_its_formulas_is_refused(
    formulas, monkeypatch, tmp_path, table, name, number
):
    monkeypatch.setitem(getattr(CpuBackend, table), name, number)
    option = "activation" if table == "activations" else "loss"
    outcome = train(tmp_path / "run", "cpu", f"--set {option}={name}")
    assert outcome.status == 1 and "as dae.nn does" in outcome.err


@pytest.mark.parametrize("design", backend_checks.DESIGNS.values(), ids=backend_checks.DESIGNS)
def test_kernels_that_an_edit_has_left_behind_are_refused(design, monkeypatch):
    check_training(CpuBackend(), design)
    leaky = layers.Formulas(lambda z: np.maximum(z, z / 20), lambda y: np.where(y > 0, 1, 0.05))
    monkeypatch.setitem(layers.ACTIVATIONS, design.activation, leaky)
    with pytest.raises(InputError, match=r"as dae\.nn does"):
        check_training(CpuBackend(), design)
    with pytest.raises(InputError, match=r"as dae\.nn does"):
        check_activation(CpuBackend(), design.activation)


def test_the_kernels_of_the_page_agree_with_its_formulas(tmp_path):
    for package in "dae", "render", "retrieval", "tests":
        shutil.copytree(ROOT / package, tmp_path / package)
    for path, text in edited(ACTIVATION, LOSS, *KERNELS).items():
        (tmp_path / path).write_text(text)
    for command in (
        ["-c", AGREEMENT],
        ["-m", "pytest", "tests/nn/test_gradients.py", "-k", "tanh or squares"],
    ):
        done = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    assert "2 passed" in done.stdout
