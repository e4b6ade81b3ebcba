"""`dae train` and `dae evaluate`: results, seeds, resuming and refusals."""

import json
import resource
import shutil
import signal
import time

import numpy as np
import pytest

import retrieval
from dae.data.builtin import builtin_models
from dae.methods import trainer as training
from dae.support.storage import load_tensors
from tests.commands import dae, start, write_mesh

TINY = "--arch 16-8/8 --categories chair,bed --steps 200 --set views=8 --set copies=2 --device cpu"
TINY = TINY.split()


def weights(run):
    return load_tensors(run / "method.safetensors")[0]


def assert_same_run(one, other):
    np.testing.assert_equal(weights(one), weights(other))
    assert (one / "metrics.json").read_text() == (other / "metrics.json").read_text()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    outcome = dae("train", *TINY, "--out", run)
    assert outcome.status == 0, outcome.err
    assert "synthetic" in outcome.out and "mAP" in outcome.out
    assert "CPU" in outcome.err and "accuracy on scans" in outcome.err
    return run


def test_the_default_method_learns(builtin_run):
    metrics = json.loads((builtin_run / "metrics.json").read_text())
    assert metrics["queries"] == 100 and metrics["synthetic"]
    for gallery in "views", "models", "reranked":
        assert min(metrics[gallery][name] for name in ("nn", "ft", "st", "dcg", "map")) > 0.6
    errors = metrics["reranked"]["median_fit_error_cm"]
    assert errors["after"] < errors["before"]
    confusion = metrics["models"]["confusion"]
    assert sum(confusion[c][c] for c in confusion) == round(100 * metrics["models"]["nn"])


def test_evaluate_repeats_the_runs_metrics(unbroken):
    saved = json.loads((unbroken / "metrics.json").read_text())
    assert dae("evaluate", unbroken, "--json").json == saved
    assert "averaged over classes" in dae("evaluate", unbroken, "--per-class", "--no-rerank").out


def test_the_seed_decides_and_arch_is_honoured(unbroken, tmp_path):
    dae("train", *TINY, "--seed", 1, "--out", tmp_path)
    first, other = (weights(run)["encoder.1.weights"] for run in (unbroken, tmp_path))
    assert first.shape == (16, 8) and not np.allclose(first, other)


def test_ctrl_c_saves_and_resume_ends_as_an_unbroken_run(unbroken, tmp_path, monkeypatch):
    def note(trainer):
        if trainer.steps == 100:
            signal.raise_signal(signal.SIGINT)
        return ""

    with monkeypatch.context() as patch:
        patch.setattr(training.Trainer, "_note", note)
        outcome = dae("train", *TINY, "--out", tmp_path)
    assert outcome.status == 130 and "Step 100 is saved" in outcome.err
    assert "--resume" in dae("evaluate", tmp_path).err
    assert "--resume" in dae("train", *TINY, "--out", tmp_path).err
    assert "steps as 200, not as 9" in dae("train", "--steps", 9, "--out", tmp_path, "--resume").err
    assert "after step 100" in dae("train", "--out", tmp_path, "--resume", "--device", "cpu").err
    assert_same_run(tmp_path, unbroken)
    assert not (tmp_path / "checkpoint.safetensors").exists()


def test_a_run_survives_kills_and_a_full_disk(unbroken, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    command = "train", *TINY, "--out", tmp_path, "--resume"
    starved = start(*command, preexec_fn=small_disk)
    assert "method.safetensors" in starved.communicate()[1] and starved.returncode == 1
    for awaited in "method.safetensors", "catalogue.sqlite":
        with start(*command) as process:
            while process.poll() is None and not (tmp_path / awaited).exists():
                time.sleep(0.002)
            process.kill()
    assert dae(*command).status == 0
    assert_same_run(tmp_path, unbroken)


def test_nothing_is_overwritten(unbroken, tmp_path):
    before = (unbroken / "method.safetensors").stat().st_mtime_ns
    assert "finished run" in dae("train", *TINY, "--out", unbroken).err
    assert "mAP" in dae("train", "--out", unbroken, "--resume").out
    assert (unbroken / "method.safetensors").stat().st_mtime_ns == before
    (tmp_path / "thesis.tex").touch()
    assert "holds other files" in dae("train", *TINY, "--out", tmp_path, "--resume").err


def test_default_folders_are_numbered(unbroken, tmp_path, monkeypatch):
    shutil.copytree(unbroken, tmp_path / "runs" / "dae")
    monkeypatch.chdir(tmp_path)
    assert "runs/dae-2" in dae("train", *TINY, "--steps", 1).err
    assert "runs/dae-2" in dae("train", "--resume").err


def test_a_diverging_run_stops_with_a_message(tmp_path):
    outcome = dae("train", *TINY, "--set", "rate=1e30", "--out", tmp_path)
    assert outcome.status == 1 and "not finite" in outcome.err
    assert dae("train", *TINY, "--steps", 1, "--out", tmp_path).status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--arch 10-x", "--arch"),
        ("--arch 99999-99999/", "limit"),
        ("--steps 0", "steps must be"),
        ("--set nope=1", "no setting 'nope'"),
        ("--size chair=1000", "--size chair"),
        ("--size lamp=1", "no mesh of lamp"),
        ("--categories chair,lamp", "no mesh of lamp"),
        ("--meshes nowhere", "no such file"),
        ("--seed -1", "--seed"),
    ],
)
def test_bad_options_are_named_and_leave_no_run(tmp_path, options, message):
    outcome = dae("train", *options.split(), "--out", tmp_path / "run")
    assert outcome.status == 1 and message in outcome.err
    assert not (tmp_path / "run" / "run.json").exists()


def test_other_classes_train_without_scans(tmp_path):
    names = {"chair": "seat", "bed": "cot"}
    for model in builtin_models(3):
        if model.label in names:
            size = {"chair": 1100, "bed": 2700}[model.label]
            path = tmp_path / "meshes" / names[model.label] / f"{model.name[-1]}.stl"
            write_mesh(path, model.mesh, np.diag([size, size, size, 1]))
    run = tmp_path / "run"
    options = ["--steps", "100", "--set", "views=16", "--arch", "32-8/8"]
    outcome = dae("train", "--meshes", tmp_path / "meshes", *options, "--out", run)
    assert outcome.status == 0 and "millimetres" in outcome.err and "no test scans" in outcome.err
    assert weights(run)["stances"][:, 0] == pytest.approx([2.7, 1.1])
    assert "--scans" in dae("evaluate", run).err
    assert dae("evaluate", run, "--simulated", "--json").json["first_share"] > 0.6


@pytest.mark.parametrize("name", ["run.json", "method.safetensors", "catalogue.sqlite"])
def test_a_damaged_file_is_named(unbroken, tmp_path, name):
    run = shutil.copytree(unbroken, tmp_path / "run")
    content = (run / name).read_bytes()
    (run / name).write_bytes(content[: len(content) // 2])
    outcome = dae("evaluate", run)
    assert outcome.status == 1 and f"{name}: the file is damaged" in outcome.err


def test_a_newer_format_is_refused(unbroken, monkeypatch):
    monkeypatch.setattr("dae.support.storage.FORMAT", 0)
    for command in ("evaluate", unbroken), ("train", "--resume", "--out", unbroken):
        assert "upgrade depth-dae" in dae(*command).err


def test_exported_distances_score_the_same(unbroken, tmp_path):
    own = dae("evaluate", unbroken, "--export", tmp_path, "--no-rerank", "--json").json["models"]
    classes = "--gallery", tmp_path / "models.cla", "--queries", tmp_path / "queries.cla"
    again = dae("evaluate", tmp_path / "distances.matrix", *classes, "--json").json
    assert [again[name] for name in retrieval.FIGURES] == pytest.approx(
        [own[name] for name in retrieval.FIGURES]
    )


@pytest.mark.parametrize("name", ["d.npy", "d.CSV", "d.txt"])
def test_anyones_matrix_is_scored(tmp_path, name):
    places = np.array([0, 1, 2.5, 10])
    distances, path = np.abs(places - places[:, None]), tmp_path / name
    if name == "d.npy":
        np.save(path, distances)
    else:
        np.savetxt(path, distances, delimiter="," if name == "d.CSV" else " ", newline="\r\n")
    (tmp_path / "classes.txt").write_text("\ufeffa\na\nb\nb\n\n")
    figures = dae("evaluate", path, "--gallery", tmp_path / "classes.txt", "--json").json
    assert (figures["nn"], figures["map"]) == pytest.approx((3 / 4, (3 + 1 / 3) / 4))
    (tmp_path / "classes.txt").write_text("a\na\nb\n")
    assert name in dae("evaluate", path, "--gallery", tmp_path / "classes.txt").err
