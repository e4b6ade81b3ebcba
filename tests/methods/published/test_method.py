"""All methods but the default through the commands, when they stop, and semantic modelling."""

import json

import numpy as np
import pytest
from sklearn import decomposition, linear_model

from dae.data.scan import Scan
from dae.kernels.cpu import CpuBackend
from dae.methods import METHODS, ON_IMAGES, make_method
from dae.methods import trainer as training
from dae.methods.published import semantic
from dae.methods.published.images import depth_image
from dae.nn import Backend
from dae.support.storage import load_tensors
from render.camera import NYU
from retrieval.spaces import posteriors
from tests import small_data
from tests.commands import dae, write_scan
from tests.retrieval.test_spaces import blobs

TINY = ["--arch", "32-8/16", "--set", "width=16", "--set", "rate=1", "--set", "epsilon=1e-6"]
SEMANTIC = ("s3da", "s3daa", "sm", "scm", "classwise", "joint")


@pytest.fixture(scope="module", autouse=True)
def dataset(tmp_path_factory):
    with small_data.as_builtin(tmp_path_factory) as small:
        yield small


def train(run, method, *options):
    """The run's history."""
    tiny = TINY if METHODS[method] in ON_IMAGES else []
    outcome = dae("train", "--method", method, *tiny, *options, "--device", "cpu", "--out", run)
    assert outcome.status == 0, outcome.err
    return json.loads((run / "history.json").read_text())


@pytest.mark.parametrize("method", [name for name in METHODS if name != "dae"])
def test_each_method_trains_saves_evaluates_and_answers(method, dataset, tmp_path):
    run, has_steps = tmp_path / "run", METHODS[method] in ON_IMAGES or method == "pnn"
    history = train(run, method, *["--steps", 150] * has_steps)
    networks = len(small_data.CLASSES) if method == "classwise" else has_steps
    assert [row["step"] for row in history] == list(range(50, 150 * networks + 1, 50))
    report = (run / "report.html").read_text("utf-8")
    assert "The codes, of" in report and "best models" in report
    assert ("reconstructions" in report) == (METHODS[method] in ON_IMAGES)
    assert ("Training" in report) == has_steps

    metrics = dae("evaluate", run, "--json", "--device", "cpu").json
    assert metrics == json.loads((run / "metrics.json").read_text())
    assert metrics["queries"] == len(dataset.test)
    assert method == "nt" or metrics["models"]["map"] > 0.6  # a random ranking has 0.49

    scan = write_scan(tmp_path, next(iter(dataset.test)))
    answer = dae("query", run, *scan, "--top", 3, "--json").json
    scores = [match["score"] for match in answer["matches"]]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    assert sum(answer["probabilities"].values()) == pytest.approx(float(method in SEMANTIC))


def test_semantic_modelling_leaves_the_network_and_its_history_alone(tmp_path):
    histories = [train(tmp_path / name, name, "--steps", 60) for name in ("ssdaa", "s3daa")]
    assert histories[0][-1] | {"seconds": 0} == histories[1][-1] | {"seconds": 0}
    plain, full = (load_tensors(tmp_path / n / "method.safetensors")[0] for n in ("ssdaa", "s3daa"))
    assert full.pop("semantic.weights").shape == (8, 3) and full.pop("semantic.bias").shape == (3,)
    np.testing.assert_equal(plain, full)


def test_training_stops_once_real_scans_are_classified_well_enough(tmp_path):
    history = train(
        tmp_path, "ssda1", "--stop", "accuracy", "--set", "enough=0.6", "--set", "beta=50"
    )
    accuracy = [row["accuracy_real"] for row in history]
    smoothed = np.convolve(accuracy, np.ones(training.SMOOTHING) / training.SMOOTHING, "valid")
    assert smoothed[-1] >= 0.6 > smoothed[:-1].max(initial=0)
    assert history[-1]["step"] < 7000


def test_sda_has_no_accuracy_to_stop_by(tmp_path):
    outcome = dae("train", "--method", "sda", *TINY, "--stop", "accuracy", "--out", tmp_path)
    assert outcome.status == 1 and "needs a classifier" in outcome.err


def test_validation_stops_training_and_keeps_the_best_step(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECK_EVERY", training.CHUNK)
    monkeypatch.setattr(training, "PATIENCE", 2)
    history = train(tmp_path / "long", "s3daa", "--stop", "validation")
    best = max(history, key=lambda row: row["validation"])
    assert best is history[-3] and history[-1]["step"] < 7000

    kept, info = load_tensors(tmp_path / "long" / "method.safetensors")
    method = make_method("ssdaa", CpuBackend(), info["settings"] | {"stop": "steps"})
    trainer = training.Trainer()
    data = small_data.small_dataset().training(validate=True)
    monkeypatch.setattr(training.Trainer, "_can_stop", lambda self, _: self.steps == best["step"])
    method.fit(data, trainer)
    np.testing.assert_equal(method.tensors, kept)


@pytest.mark.parametrize(
    ("method", "classes", "expected"),
    [
        ("sda", 7, ("1000-500-250-30/250-500-1000", "none", 1, 0, 100, 10_000)),
        ("sda", 10, ("1000-500-250-30/250-500-1000", "none", 1, 0, 100, 12_000)),
        ("ssda1", 5, ("1000-500-250-30/250-500-1000", "code", 0.8, 0.2, 100, 7000)),
        ("s3da", 10, ("1000-500-30/250-500-1000", "reconstruction", 1, 1, 80, 7000)),
        ("ssdaa", 10, ("1000-500-30/500", "reconstruction", 1, 1, 100, 7000)),
    ],
)
def test_the_presets_are_as_published(method, classes, expected):
    made = make_method(method, Backend(), {}, classes)
    design, settings = made.design, made.settings
    found = str(design.arch), design.reads, design.alpha, design.beta / made.inputs  # by pixel
    assert (*found, settings.batch, settings.steps) == expected
    assert (made.inputs, settings.rate, design.dropout) == (19_200, 0.01, 0.5)


@pytest.mark.parametrize(("share", "scans"), [(0.0, 3), (0.02, 3), (0.25, 25)])
def test_scans_take_at_least_their_share_of_the_batches(share, scans):
    rows = make_method("ssdaa", Backend(), {"real_share": share}).batches(970, 1000, 40, 0)
    assert np.mean(rows >= 970) == scans / 100 and len(np.unique(rows)) == 1000


def test_a_crop_ignores_place_and_distance_and_a_frame_does_not():
    def image(encoding, left, distance):
        depth = np.zeros((NYU.height, NYU.width), np.float32)
        depth[100:220, left : left + 60] = distance + np.linspace(0, 0.5, 120)[:, None]
        return depth_image(Scan(depth, depth > 0, NYU), encoding, 40).reshape(30, 40).astype(int)

    crop = image("crop", 50, 1)
    assert np.abs(crop - image("crop", 400, 3)).max() <= 1
    assert crop[:, 20].all() and abs(np.count_nonzero(crop[0]) - 15) <= 1  # the aspect is kept
    assert (np.diff(crop[:, 20]) < 0).all()  # near is bright
    assert np.abs(image("metres", 50, 2) - image("metres", 400, 3)).max() <= 1
    assert np.ptp(image("metres", 50, 2)[:, 20]) == pytest.approx(191 * 0.5 / 2, abs=3)
    assert (image("distance", 50, 1) - image("distance", 400, 3)).max() == pytest.approx(38, abs=1)
    near, far = image("frame", 50, 1), image("frame", 400, 3)
    assert near.max() > far.max() > 0 and not (near * far).any()


@pytest.mark.parametrize("ops", [Backend(), CpuBackend()], ids=lambda ops: ops.name)
def test_semantic_modelling_matches_scikit_learn(ops):
    codes, labels = blobs(np.random.default_rng(0), 3000, 8, 5)
    codes = (codes * np.geomspace(0.1, 30, 8) + 100).astype(np.float32)
    white = decomposition.PCA(whiten=True).fit_transform(codes.astype(np.float64))
    oracle = linear_model.LogisticRegression(C=1 / (semantic.SOLVER.decay * len(codes)), tol=1e-9)
    found = posteriors(codes, *semantic.fit_semantics(ops, codes, labels, 5))
    assert found == pytest.approx(oracle.fit(white, labels).predict_proba(white), abs=0.01)


def test_semantic_modelling_of_collapsed_codes_gives_the_priors():
    codes, labels = np.full((400, 3), 0.1, np.float32), np.repeat([0, 2], [300, 100])
    found = posteriors(codes[0] + 5, *semantic.fit_semantics(Backend(), codes, labels, 3))
    assert found == pytest.approx([0.75, 0, 0.25], abs=0.01)
