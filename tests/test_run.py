"""`dae train` and `dae evaluate`: results, seeds, resuming and refusals."""

import json
import resource
import shutil
import signal
import time
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import retrieval
from dae import Index
from dae.data.builtin import builtin_models, builtin_scans
from dae.methods import trainer as training
from dae.support.storage import load_tensors
from tests import small_data
from tests.commands import dae, start, write_mesh, write_scan

TINY = "--arch 16-8/8 --categories chair,bed --steps 200 --set views=8 --set copies=2 --device cpu"
TINY = [*TINY.split(), "--renderer", "cpu", "--set", "cut_share=0"]


def weights(run):
    return load_tensors(run / "method.safetensors")[0]


def assert_same_run(one, other):
    np.testing.assert_equal(weights(one), weights(other))
    np.testing.assert_equal(*(load_tensors(run / "decoder.safetensors") for run in (one, other)))
    assert (one / "metrics.json").read_text() == (other / "metrics.json").read_text()


@pytest.fixture(scope="module", autouse=True)
def few_shapes():
    with small_data.few_shapes():
        yield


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


def test_learning_to_cut_repeats_exactly_and_finding_needs_it(unbroken, scans, tmp_path):
    for name in "one", "other":
        cutting = "--steps", 2, "--set", "cut_share=0.3", "--scans", scans
        assert dae("train", *TINY, *cutting, "--out", tmp_path / name).status == 0
    assert "ties.0.weights" in weights(tmp_path / "one")
    assert_same_run(tmp_path / "one", tmp_path / "other")
    assert "mask AP" in dae("evaluate", tmp_path / "one", "--prompt", "none").out
    refused = dae("scene", unbroken, scans / "depth" / "0.png", "--out", tmp_path / "room.glb")
    assert "has not learnt to find objects" in refused.err and "--click" in refused.err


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
    assert "decoder.safetensors" in starved.communicate()[1] and starved.returncode == 1
    for awaited in "method.safetensors", "catalogue.sqlite":
        with start(*command) as process:
            while process.poll() is None and not (tmp_path / awaited).exists():
                time.sleep(0.002)
            process.kill()
        assert process.returncode == -signal.SIGKILL and (tmp_path / awaited).exists()
        assert not json.loads((tmp_path / "run.json").read_text())["finished"]
    assert dae(*command).status == 0
    assert_same_run(tmp_path, unbroken)


@pytest.fixture
def scans(tmp_path):
    """A scan folder of two beds and two chairs. One room has both a training and a test scan."""
    folder, rows = tmp_path / "scans", ["frame,instance,class,split,scene"]
    builtin = builtin_scans(1, 1).where(lambda record: record.label in ("bed", "chair"))
    for kind in "depth", "instance":
        (folder / kind).mkdir(parents=True)
    for number, (scan, record) in enumerate(zip(builtin, builtin.records, strict=True)):
        write_scan(folder, scan)
        (folder / "depth.png").rename(folder / "depth" / f"{number}.png")
        (folder / "mask.png").rename(folder / "instance" / f"{number}.png")
        rows.append(f"{number},1,{record.label},{record.split},room {number % 3}")
    (folder / "objects.csv").write_text("\n".join(rows))
    return folder


def test_a_bad_test_row_is_found_before_training(scans, tmp_path):
    table = scans / "objects.csv"
    table.write_text(table.read_text().replace("3,1,", "3,7,"))
    outcome = dae("train", *TINY, "--scans", scans, "--out", tmp_path / "run")
    assert outcome.status == 1 and "line 5" in outcome.err and not (tmp_path / "run").exists()


def test_a_shared_room_is_reported_and_an_unread_object_skipped(scans, tmp_path):
    Image.fromarray(np.zeros((240, 320), np.uint16)).save(scans / "depth" / "2.png")
    outcome = dae("train", *TINY, "--steps", 1, "--scans", scans, "--out", tmp_path / "run")
    assert "leaving out instance 1 of the frame 2" in outcome.err
    assert "on 1 test scans" in outcome.out and "flatter these figures: 1 (room 0)" in outcome.out
    saved = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert dae("evaluate", tmp_path / "run", "--json").json == saved


@pytest.mark.parametrize("changed", ["camera.json", "instance/0.png", "depth/0.png"])
def test_a_run_does_not_resume_on_other_pixels_or_cameras(scans, tmp_path, monkeypatch, changed):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("dae.run._fit", interrupt)
    command = "train", *TINY, "--scans", scans, "--out", tmp_path / "run", "--resume"
    assert dae(*command).status == dae(*command).status == 130
    path = scans / changed
    if changed == "camera.json":
        path.write_text(path.read_text().replace("1000", "1100"))
    else:
        Image.fromarray(np.roll(Image.open(path), 1)).save(path)
    assert "have changed since it was started" in dae(*command).err


def test_the_renderer_is_recorded_and_has_its_own_views(unbroken, tmp_path):
    def renderers(run):
        return json.loads((run / "run.json").read_text())["renderers"]

    outcome = dae("train", *TINY, "--renderer", "gl", "--out", tmp_path)
    if "OpenGL 3.3 is not available" in outcome.err:
        pytest.skip("there is no OpenGL")
    assert renderers(unbroken) == ["cpu"] and renderers(tmp_path)[0].startswith("gl (")
    assert not np.array_equal(*(weights(run)["encoder.0.bias"] for run in (unbroken, tmp_path)))


def test_the_metric_does_not_change_the_ranking_rule(unbroken):
    index, scan = Index.open(unbroken), next(iter(builtin_scans(1, 0)))
    method = copy(index.method)
    method.settings = replace(method.settings, metric="cosine")
    usual, other = (each.search(scan, 5).matches for each in (index, Index(unbroken, method)))
    assert [(m.model, m.score) for m in other] == [(m.model, m.score) for m in usual]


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
        ("--size chair=1000", "the size of chair"),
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


def test_an_export_replaces_only_an_earlier_one(unbroken, tmp_path):
    command = "evaluate", unbroken, "--export", tmp_path, "--no-rerank"
    (tmp_path / "names.json").write_text("mine")
    assert "--force" in dae(*command).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert dae(*command, "--force").status == dae(*command).status == 0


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
