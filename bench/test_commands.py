"""The commands and the Python API as users call them, start-up included."""

import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from bench.workloads import GPU_BF16
from dae import Index
from dae.data.formats.masks import read_mask
from dae.data.frames import read_frame
from dae.data.scan import Frame
from dae.data.surveys import read_survey
from dae.index.catalogue import CATALOGUE_FILE
from dae.scene import furnish
from dae.support.storage import pack, unpack

MANY = 50_000


def dae(*arguments, **environment):
    command = [sys.executable, "-m", "dae", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def data_options(data):
    return "--meshes", data / "ModelNet10-605.zip", "--scans", data / "nyu"


@pytest.fixture(scope="module")
def run(real_data, tmp_path_factory):
    """The default method on the real data: the run that $DAE_RUN names, or else a new one."""
    if "DAE_RUN" in os.environ:
        return Path(os.environ["DAE_RUN"])
    folder = tmp_path_factory.mktemp("run")
    dae("train", *data_options(real_data), "--out", folder)
    return folder


@pytest.fixture(scope="module")
def examples(real_data):
    """Depth, mask and camera of each 640x480 example."""
    found = []
    for path in sorted((real_data / "examples").glob("*_depth.png")):
        depth, camera = read_frame(path)
        mask = read_mask(path.with_name(path.name.replace("depth", "mask")), depth.shape)
        found.append((depth, mask, camera))
    return found


def replicate(folder, count):
    """Grow a catalogue with copies whose codes are perturbed. Copies share their bulky parts."""
    rng, path = np.random.default_rng(0), folder / CATALOGUE_FILE
    with closing(sqlite3.connect(path)) as db, db:
        originals = db.execute("SELECT key, summary FROM contents").fetchall()
        db.executescript("""
            ALTER TABLE parts RENAME TO shared;
            CREATE TABLE copies (key TEXT PRIMARY KEY, original TEXT);
            CREATE VIEW parts AS SELECT copies.key, kind, data FROM copies
                JOIN shared ON shared.key = original;
            DELETE FROM models;
        """)
        for number, (original, packed) in zip(range(count), itertools.cycle(originals)):
            key, summary = f"copy {number}", unpack(packed)
            summary["keys"] *= rng.lognormal(0, 0.05, summary["keys"].shape)
            db.execute("INSERT INTO contents VALUES (?, ?)", (key, pack(summary)))
            db.execute("INSERT INTO copies VALUES (?, ?)", (key, original))
            db.execute("INSERT INTO models VALUES (?, '', '', ?)", (key, key))


def test_help(race):
    race("`dae --help`", lambda: dae("--help"), limit=0.3)


@pytest.mark.parametrize("count", [None, MANY])
def test_query(race, run, examples, tmp_path, count):
    if count:
        run = shutil.copytree(run, tmp_path / "index")
        replicate(run, count)
    index = Index.open(run)
    race(
        f"A warm query with fitting, {len(index):,} models",
        lambda: [index.query(*example) for example in examples],
        per=len(examples),
        limit=0.1 if count else 0.08,
    )


def test_scene_of_a_frame(race, run, examples):
    index = Index.open(run)
    race(
        "A warm scene from a 640x480 frame, with no prompt",
        lambda: [furnish(index, Frame(depth, camera)) for depth, _, camera in examples],
        per=len(examples),
        limit=1.5,
    )


def test_scene_of_a_cloud(race, run, real_data):
    index, flat = Index.open(run), real_data / "room" / "flat.ply"
    race(
        "A warm scene from a flat's cloud",
        lambda: furnish(index, read_survey(flat)),
        limit=20,
        rounds=1,
    )


def test_query_process(race, run, real_data):
    folder = real_data / "examples"
    arguments = "query", run, folder / "chair_depth.png", "--mask", folder / "chair_mask.png"
    race("A second `dae query` process", lambda: dae(*arguments), limit=2)


def test_first_query(race, run, real_data, tmp_path):
    folder = real_data / "examples"
    arguments = "query", run, folder / "chair_depth.png", "--mask", folder / "chair_mask.png"
    race(
        "The first `dae query`, which compiles",
        lambda: dae(*arguments, NUMBA_CACHE_DIR=str(tmp_path)),
        limit=15,
        rounds=1,
    )


def test_files_to_metrics_on_a_gpu(race, real_data, tmp_path):
    GPU_BF16.backend()
    options = "--method", "ssdaa", "--device", "cuda", "--out", tmp_path / "run"
    caches = {name: str(tmp_path / name) for name in ("DAE_CACHE", "CUPY_CACHE_DIR")}
    race(
        "Files to metrics table, SSDAA, GPU, cold caches",
        lambda: dae("train", *options, *data_options(real_data), **caches),
        limit=30,
        rounds=1,
    )
