"""STEP, which OpenCASCADE turns into triangles.

It runs in a process of its own: it prints its complaints, and on a bad file may crash or never end.
"""

import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from render.formats.gltf import read_gltf
from render.formats.parts import Scene, library

MAX_SECONDS = 300
# Triangles stray from a curve by at most this share of its edge's length, and this many radians.
TOLERANCES = 0.01, 0.3
PROGRAM = f"""
import pathlib, sys, cascadio
glb = cascadio.load(sys.stdin.buffer.read(), "step", *{TOLERANCES}, True, use_parallel=False)
pathlib.Path("out.glb").write_bytes(glb)
"""
METRIC = {b"MILLI": 1e-3, b"CENTI": 1e-2, b"DECI": 0.1, b"MICRO": 1e-6, b"KILO": 1e3, b"$": 1.0}
IMPERIAL = {b"INCH": 0.0254, b"FOOT": 0.3048}


def read_step(content: bytes, painted: bool = False) -> Scene:
    """The solids and surfaces of a STEP file, in its own unit."""
    if b"ISO-10303-21" not in content[:1000]:
        raise ValueError("it does not begin with `ISO-10303-21`, as STEP does")
    if b"END-ISO-10303-21" not in content:
        raise ValueError("it is truncated: `END-ISO-10303-21` is missing")
    if re.search(rb"DOCUMENT_FILE|_ASSOCIATED_DOCUMENTS|EXTERNAL_IDENTIFICATION", content, re.I):
        raise ValueError("it refers to other files; export the assembly as one file")
    in_metres, scene = read_gltf(_as_glb(content), {}, painted), Scene("z")
    scene.add(in_metres.parts, np.diag([*[1 / _unit(content)] * 3, 1]))
    return scene


def _as_glb(content: bytes) -> bytes:
    if not find_spec("cascadio"):
        library("cascadio", "step", "STEP")
    with tempfile.TemporaryDirectory() as folder:
        try:
            subprocess.run(
                [sys.executable, "-P", "-c", PROGRAM],
                input=content,
                cwd=folder,
                capture_output=True,
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ValueError(
                f"meshing it takes over {MAX_SECONDS} s; export it as a mesh"
            ) from None
        out = Path(folder, "out.glb")
        if not out.exists() or not out.stat().st_size:
            raise ValueError("it is damaged, or holds no solid or surface")
        return out.read_bytes()


def _unit(content: bytes) -> float:
    """The file's unit of length in metres. An inch is itself defined by a metric unit."""
    if found := re.search(rb"CONVERSION_BASED_UNIT\s*\(\s*'(INCH|FOOT)", content, re.I):
        return IMPERIAL[found[1].upper()]
    found = re.search(rb"SI_UNIT\s*\(\s*\.?(\w+|\$)\.?\s*,\s*\.METRE\.", content)
    return METRIC.get(found[1] if found else b"", METRIC[b"MILLI"])
