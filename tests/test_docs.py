"""The docs' links lead somewhere, and their examples run on built-in data."""

import re
import shlex
import shutil
from contextlib import chdir

import numpy as np
import pytest
from PIL import Image

from dae import Index
from dae.cli import parse
from dae.data.builtin import builtin_models, builtin_room
from dae.data.scan import Scan
from tests.commands import ROOT, dae, write_mesh, write_scan

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Commands that need the real data, download it, train for long or never end are only parsed.
ONLY_PARSED = re.compile(r"dae (train|fetch|serve|reproduce)|runs/(?!dae\b)|--simulated|--prompt")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def reader(builtin_run, tmp_path_factory):
    """A folder with the files that the examples name, and the variables that they assume."""
    folder = tmp_path_factory.mktemp("reader")
    shutil.copytree(builtin_run, folder / "runs" / "dae")
    depth, instances, camera = builtin_room(1)
    scan = Scan(depth, instances == instances[305, 530], camera)
    write_scan(folder, scan)
    Image.fromarray(instances).save(folder / "objects.png")
    models = builtin_models(1)[:3]
    for model in models:
        write_mesh(folder / "meshes" / f"{model.name}.off", model.mesh)
    names = {"scan": scan, "frame": scan, "instances": instances, "index": Index.open(builtin_run)}
    return folder, names | {"meshes": [model.mesh for model in models], "priors": np.zeros(3)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, reader):
    folder, names = reader
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    with chdir(folder):
        for line in (line.replace("python -m dae.", "dae ") for line in lines):
            if line.startswith("dae "):
                arguments = shlex.split(line, comments=True)[1:]
                assert parse(arguments).command == arguments[0]
                if not ONLY_PARSED.search(line):
                    outcome = dae(*arguments)
                    assert outcome.status == 0, f"{line}: {outcome.err}"
        for block in blocks(page, "python"):
            exec(block, dict(names))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
