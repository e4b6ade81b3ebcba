"""A wheel and a git install hold everything, and run from outside the checkout."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from dae.data.builtin import builtin_models
from dae.simulated import scan_of
from tests.commands import ROOT, write_scan

PACKAGES = "dae", "render", "retrieval"
OFFLINE = "--quiet", "--no-deps", "--no-index", "--no-build-isolation"

pytest.importorskip("pip")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(source, target):
    run(
        sys.executable, "-m", "pip", "install", *OFFLINE, "--no-compile", "--target", target, source
    )
    return target


def sources(folder):
    found = (path for package in PACKAGES for path in (folder / package).rglob("*"))
    kept = (path for path in found if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in kept}


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in "pyproject.toml", "setup.py", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.mark.skipif(not shutil.which("git"), reason="git is absent")
def test_a_git_install_has_every_source(project, tmp_path):
    git = "git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for arguments in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]:
        run(*git, *arguments)
    assert sources(install(f"git+{project.as_uri()}", tmp_path / "site")) == sources(ROOT)


def test_a_wheel_trains_and_answers_without_writing_into_itself(project, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, project)
    site = install(next(tmp_path.glob("*.whl")), tmp_path / "site")
    assert sources(site) == sources(ROOT)
    for folder in {(site / path).parent for path in sources(site)}:
        (folder / "__pycache__").touch()  # blocks the caches even for root, unlike permissions
    before = set(site.rglob("*"))
    environment = os.environ | {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def python(*arguments):
        return run(sys.executable, *arguments, cwd=tmp_path, env=environment)

    assert str(site) in python("-c", "import dae; print(dae.__file__)")
    options = "--steps=100", "--set=views=8", "--set=copies=1", "--categories=bed,chair"
    assert "mAP" in python("-m", "dae.train", *options, "--set=cut_share=0")
    chair = next(model for model in builtin_models(1) if model.label == "chair")
    files = write_scan(tmp_path, scan_of(chair, np.random.default_rng(0), clean=True))
    assert chair.name in python(site / "bin" / "dae", "query", "runs/dae", *files, "--top", 1)
    assert set(site.rglob("*")) == before
