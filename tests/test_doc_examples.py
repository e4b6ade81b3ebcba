"""The Python in the docs runs, and their shell examples use options that exist."""

import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest

from dae.cli import main
from dae.data.builtin import builtin_models, builtin_scans
from tests.commands import ROOT, write_mesh

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    for page in PAGES:
        for code in re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
            yield page.name, code


def commands():
    for _, code in blocks("sh"):
        for line in code.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:dae |python -m dae\.)(\w+.*)", line):
                yield found[1]


@pytest.mark.parametrize("page", sorted({page for page, _ in blocks("python")}))
def test_the_python_of_each_page_runs(page, request, tmp_path, monkeypatch):
    """It finds the files that the pages name, and the variables that they take as given."""
    code = "\n".join(code for name, code in blocks("python") if name == page)
    meshes, scan = [model.mesh for model in builtin_models(1)], next(iter(builtin_scans(1, 0)))
    monkeypatch.chdir(tmp_path)
    write_mesh(Path("meshes/chair.off"), meshes[2])
    Path("DATA").mkdir()
    with zipfile.ZipFile("DATA/ModelNet10-605.zip", "w") as archive:
        archive.write("meshes/chair.off")
    if "runs/dae" in code:
        Path("runs").mkdir()
        Path("runs/dae").symlink_to(request.getfixturevalue("builtin_run"))
    given = {"meshes": meshes, "priors": np.zeros(len(meshes)), "scan": scan, **vars(scan)}
    exec(compile(code, page, "exec"), given)


@pytest.mark.parametrize("command", sorted(set(commands())))
def test_each_command_line_is_understood(command, monkeypatch):
    words = shlex.split(command, comments=True)
    monkeypatch.setattr(f"dae.cli.{words[0]}.run", lambda _: None)
    assert main(words) == 0
