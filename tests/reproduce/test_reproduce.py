"""`dae reproduce` at a tiny size, and its statistics."""

import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from dae.data.builtin import builtin_models
from dae.data.dataset import load_dataset
from dae.kernels.cpu import CpuBackend
from dae.methods import METHODS, make_method
from dae.methods.pairwise.method import PRESETS
from dae.methods.published import semantic
from dae.methods.published.method import Published
from dae.reproduce import TITLES, trials
from dae.reproduce.claims import verdict
from dae.reproduce.experiments import experiments
from dae.reproduce.forecast import Forecast, duration
from dae.reproduce.lab import Lab
from dae.reproduce.unseen import unseen_models
from dae.support.intervals import Estimate, bootstrap
from tests import small_data
from tests.commands import dae, write_mesh
from tests.report.test_report import Page

CLASSES = ",".join(small_data.CLASSES)
TINY = trials.Size("reduced", 8, 0.0003, {"views": 8, "copies": 2, "steps": 60, "arch": "16-8/8"})


@pytest.fixture(scope="module", autouse=True)
def dataset(tmp_path_factory):
    with small_data.as_builtin(tmp_path_factory) as small, pytest.MonkeyPatch.context() as patch:
        patch.setitem(trials.SIZES, "reduced", TINY)
        patch.setattr(semantic, "STEPS", 100)
        kind, settings = PRESETS["pnn"]
        patch.setitem(PRESETS, "pnn", (kind, replace(settings, steps=50)))
        yield small


@pytest.fixture
def trained(monkeypatch):
    """The settings of each published network that gets trained."""
    calls, fit = [], Published.fit_network

    def counted(method, *arguments):
        calls.append(method.settings)
        return fit(method, *arguments)

    monkeypatch.setattr(Published, "fit_network", counted)
    return calls


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    outcome = reproduce(out)
    assert outcome.status == 0, outcome.err
    assert "Synthetic data" in outcome.out and "reduced size" in outcome.out
    return out


def reproduce(out, *options):
    return dae("reproduce", *options, "--categories", CLASSES, "--device", "cpu", "--out", out)


def table(out, name):
    with (out / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        reader = csv.DictReader(file)
        assert len(set(reader.fieldnames)) == len(reader.fieldnames)
        return list(reader)


def test_the_report_holds_every_experiment(study):
    page = Page((study / "report.html").read_text("utf-8"))
    assert all(title in page.text for title in TITLES.values())
    assert "Synthetic data" in page.text and "failures" in page.text
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    assert len(page.pictures) >= 18
    assert all(np.ptp(Image.open(io.BytesIO(png)).convert("L")) > 100 for png in page.pictures)
    assert all(table(study, path.stem) for path in (study / "tables").iterdir())
    assert len(table(study, "grid")) == 4 * 6
    assert [row["training scans"] for row in table(study, "scans")] == ["36", "18", "0"]


def test_the_tables_agree_with_dae_train(study, tmp_path):
    options = "--method s3da --set width=8 --steps 2 --device cpu --out"
    assert dae("train", *options.split(), tmp_path).status == 0
    metrics = dae("evaluate", tmp_path, "--json", "--device", "cpu").json
    for gallery in "views", "models":
        rows = {row["method"]: row for row in table(study, f"methods-bed_chair_monitor-{gallery}")}
        assert set(METHODS) < set(rows)
        assert float(rows["s3da"]["mAP"]) == pytest.approx(metrics[gallery]["map"], abs=1e-3)
        assert float(rows["commonest class"]["NN"]) == pytest.approx(1 / 3, abs=1e-6)
        assert (rows["dae"]["size"], rows["dae"]["data"]) == ("reduced", "synthetic")
        for row in rows.values():
            assert float(row["mAP low"]) <= float(row["mAP"]) <= float(row["mAP high"])


def test_every_method_ranks_unseen_meshes(study):
    seen, unseen = (table(study, f"methods-bed_chair_monitor-{g}") for g in ("models", "unseen"))
    assert len(unseen) > len(METHODS)
    for before, after in zip(seen, unseen, strict=True):
        change = float(after["mAP less that on the training meshes"])
        assert float(after["mAP"]) - float(before["mAP"]) == pytest.approx(change, abs=1e-5)
        assert change or after["method"] not in ("chance", "nt", "sda", "dae")  # another gallery


def test_unseen_meshes_are_new_and_as_many(dataset, tmp_path):
    new = [model for model in builtin_models(4, 5) if model.label in dataset.classes]
    for folder, models in ("old", dataset.models), ("new", new):
        for model in models:
            write_mesh(tmp_path / model.label / f"{folder}-{Path(model.name).name}.off", model.mesh)
    every = load_dataset(tmp_path, up="z")
    trained = replace(
        every, models=[m for m in every.models if "/new-" in m.name and "4" not in m.name]
    )
    found = unseen_models(trained, tmp_path, "z")
    assert [m.name.split("/")[1][:3] for m in found] == ["new", "old", "old"] * 3
    with pytest.raises(ValueError, match="lacks 7 of bed, 7 of chair, 7 of monitor"):
        unseen_models(every, tmp_path, "z")


def test_steps_apply_to_every_network_after_a_forecast(tmp_path, trained):
    outcome = reproduce(tmp_path, "reconstructions", "--steps", 3)
    assert [settings.steps for settings in trained] == [3] * 4
    assert outcome.err.index("Trials to run: 4. Expect") < outcome.err.index("[1/4")
    assert "every network takes 3 steps" in outcome.out
    assert "another size" in reproduce(tmp_path, "reconstructions").err
    size = replace(TINY, fixed_steps=3)
    for name in "dae", "pnn", "sda":
        assert size.method(trials.Trial(name, "5"), CpuBackend(), 5).settings.steps == 3


def test_a_forecast_follows_the_steps_and_counts_rendering_once(dataset):
    forecast, data = Forecast(CpuBackend(), 1200), dataset.training()
    methods = (make_method("ssdaa", CpuBackend(), {"steps": n}) for n in (100, 100, 200, 400))
    first, short, middle, long = (forecast.seconds(method, data, 10, 0) for method in methods)
    assert first > short and long - middle == pytest.approx(2 * (middle - short))
    assert [duration(s) for s in (0, 60, 1234, 3e4)] == [
        "under a minute",
        "about a minute",
        "about 21 minutes",
        "about 8 hours",
    ]


def test_a_claims_gain_is_the_difference_of_its_two_rows(study):
    rows = table(study, "methods-bed_chair_monitor-models")
    scores = {row["method"]: float(row["mAP"]) for row in rows}
    [row] = (row for row in table(study, "claims") if row["comparison"] == "s3daa over pnn")
    assert float(row["models gain"]) == pytest.approx(scores["s3daa"] - scores["pnn"], abs=1e-5)


def test_an_interrupted_study_goes_on_and_ends_the_same(study, tmp_path, trained, monkeypatch):
    with monkeypatch.context() as patch:
        pool = Published.pool

        def interrupt_the_second(*arguments):
            if trained:
                raise KeyboardInterrupt
            return pool(*arguments)

        patch.setattr(Published, "pool", interrupt_the_second)
        outcome = reproduce(tmp_path, "scans")
    assert outcome.status == 130 and "same command" in outcome.err and len(trained) == 1
    assert reproduce(tmp_path, "scans").status == 0 and len(trained) == 3
    assert table(tmp_path, "scans") == table(study, "scans")
    assert [path.name for path in (tmp_path / "tables").iterdir()] == ["scans.csv"]

    assert reproduce(tmp_path, "reconstructions").status == 0
    assert len(trained) == 6  # ssda2 was there already
    assert TITLES["scans"] in (tmp_path / "report.html").read_text("utf-8")
    small = small_data.small_dataset()
    lab = Lab(small, TINY, CpuBackend(), tmp_path / "trials", unseen=unseen_models(small, None))
    assert lab.done(trials.Trial("s3da", CLASSES)) and lab.done(trials.Trial("s3daa", CLASSES))


def test_a_damaged_trial_is_named(study, tmp_path):
    out = shutil.copytree(study, tmp_path / "copy")
    damaged = next((out / "trials").glob("chance-*"))
    damaged.write_bytes(damaged.read_bytes()[:-9])
    outcome = reproduce(out, "methods")
    assert outcome.status == 1 and damaged.name in outcome.err and "delete it" in outcome.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["grids"], "no experiment 'grids'"),
        (["--categories", "bed,piano"], "no mesh of piano"),
        (["--categories", "bed"], "two classes"),
        (["--steps", "0"], "steps must be from 1"),
        (["--unseen", "nowhere"], "no such file"),
        (["--meshes", "."], "--scans"),
    ],
)
def test_bad_options_are_named_and_leave_nothing(tmp_path, options, message):
    outcome = reproduce(tmp_path / "out", *options)
    assert outcome.status == 1 and message in outcome.err
    assert not (tmp_path / "out").exists()


def test_nothing_else_is_overwritten(study, tmp_path, dataset, monkeypatch):
    (tmp_path / "report.html").write_text("mine")
    assert "holds other files" in reproduce(tmp_path).err
    assert "another size" in reproduce(study, "--size", "full").err
    monkeypatch.setattr("dae.data.dataset.builtin_models", lambda: dataset.models[1:])
    assert "other data" in reproduce(study).err


def test_the_full_size_is_as_published():
    for trial in experiments(["5", "7", "10"])["methods"].trials.values():
        if trial.method in METHODS:
            classes, ops = int(trial.categories), CpuBackend()
            preset = make_method(trial.method, ops, trial.changes, classes)
            assert trials.SIZES["full"].method(trial, ops, classes).settings == preset.settings


def test_the_bootstrap_draws_whole_rooms():
    rng = np.random.default_rng(0)
    by_room, sizes = rng.random(60), rng.integers(1, 30, 60)
    found = bootstrap(by_room.repeat(sizes), np.arange(60).repeat(sizes).astype(str))

    def mean(values, weights, axis):
        return np.average(values, axis, weights)

    oracle = stats.bootstrap((by_room, sizes), mean, paired=True, method="percentile", rng=rng)
    assert found == pytest.approx((mean(by_room, sizes, 0), *oracle.confidence_interval), abs=0.01)


def test_a_verdict_must_clear_both_kinds_of_noise():
    gain = Estimate(0.02, 0.01, 0.03)
    assert verdict(gain, 0.01) == "held"
    assert verdict(gain, 0.03) == verdict(gain._replace(low=-0.01), 0) == "within noise"
    assert verdict(Estimate(-0.02, -0.03, -0.01), 0.01) == "reversed"
