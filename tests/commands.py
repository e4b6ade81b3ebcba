"""Run `dae` as users do, and write the files that they would bring."""

import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from PIL import Image

from dae.cli import main

ROOT = Path(__file__).parents[1]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def dae(*arguments):
    """In this process."""
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        status = main(list(map(str, arguments)))
    return Outcome(status, out.getvalue(), err.getvalue())


def start(*arguments, **options):
    """In a process of its own."""
    command = [sys.executable, "-m", "dae", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


def write_mesh(path, mesh, matrix=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    shape = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    shape.apply_transform(np.eye(4) if matrix is None else matrix).export(path)


def write_scan(folder, scan):
    """The arguments of `dae query` that name the scan."""
    Image.fromarray(np.rint(scan.depth * 1000).astype(np.uint16)).save(folder / "depth.png")
    Image.fromarray(scan.mask).save(folder / "mask.png")
    (folder / "camera.json").write_text(json.dumps(asdict(scan.camera) | {"depth_scale": 1000}))
    return folder / "depth.png", "--mask", folder / "mask.png"
