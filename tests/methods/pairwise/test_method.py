from dataclasses import replace

import numpy as np
import pytest

import retrieval
from dae.kernels.cpu import CpuBackend
from dae.methods import make_method
from dae.methods.pairwise import coding, extract
from dae.methods.pairwise.method import PRESETS
from dae.methods.saved import load_method, save_method
from dae.methods.trainer import Trainer
from dae.nn import Backend
from tests.small_data import CLASSES, as_builtin

SMALL_PNN = {"steps": 150, "hidden": 16, "batch": 12}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    with as_builtin(tmp_path_factory) as small:
        yield small


def fitted(name, data, ops=None, trainer=None, **settings):
    settings = (SMALL_PNN if name == "pnn" else {}) | settings
    method = make_method(name, ops or CpuBackend(), settings)
    method.fit(data, trainer or Trainer())
    return method


def figures(method, dataset, scans):
    gallery = [method.describe_model(model.mesh).keys for model in dataset.models]
    queries, labels = method.describe_scans(scans), [r.label for r in scans.records]
    return retrieval.evaluate(
        queries, labels, gallery, [m.label for m in dataset.models], metric=method.metric
    )


@pytest.mark.parametrize("name", PRESETS)
def test_each_method_learns_saves_and_answers(name, dataset, tmp_path):
    method = fitted(name, dataset.training())
    save_method(method, tmp_path)
    loaded, mesh = load_method(tmp_path, Backend()), dataset.models[0].mesh
    query = loaded.describe_scan(next(iter(dataset.test)))
    assert query == pytest.approx(method.describe_scans(dataset.test)[0], abs=1e-4)
    views, keys, *_ = loaded.describe_model(mesh)
    assert views.shape == keys.shape == (1, len(query))
    assert keys.dtype == query.dtype == np.float32
    assert keys == pytest.approx(method.describe_model(mesh).keys)
    assert tuple(loaded.probabilities(query)) == (CLASSES if name in ("sm", "scm") else ())
    if name != "nt":  # which learns nothing
        assert figures(loaded, dataset, dataset.test).nn > 0.7  # chance is 1/3


def test_only_a_shared_output_aligns_the_hidden_layers(dataset):
    data, scores = dataset.training(), {}
    for shared in True, False:
        trainer = Trainer()
        method = fitted("pnn", data, trainer=trainer, shared_output=shared)
        assert all(trainer.history[-1][d] < trainer.history[0][d] for d in ("scan", "mesh"))
        scores[shared] = figures(method, dataset, data.scans).map
    assert scores[True] > 0.95 > 0.8 > scores[False]


def test_pnn_on_the_kernels_follows_the_reference(dataset):
    fast, plain = (fitted("pnn", dataset.training(), o, steps=5) for o in (CpuBackend(), Backend()))
    for name in "scan.weights", "mesh.weights":
        np.testing.assert_allclose(fast.tensors[name], plain.tensors[name], 0, 1e-3, False)


def test_pnn_can_stop_by_validation_rooms(dataset):
    data, trainer = replace(dataset.training(), validation=dataset.test), Trainer()
    method = fitted("pnn", data, trainer=trainer, stop="validation")
    score = figures(method, dataset, dataset.test).map
    assert trainer.history[-1]["validation"] == pytest.approx(score)
    with pytest.raises(ValueError, match="more rooms"):
        fitted("pnn", dataset.training(), stop="validation")
    with pytest.raises(ValueError, match="no classifier"):
        fitted("pnn", data, stop="accuracy")


def test_methods_and_class_subsets_share_the_slow_work(dataset, monkeypatch):
    fitted("nt", dataset.training())
    monkeypatch.setattr(extract, "ld_sift", None)
    assert fitted("cm", dataset.of_classes(CLASSES[:2]).training()).classes == CLASSES[:2]
    for name in "learn_words", "learn_dictionary", "_feature_sign":
        monkeypatch.setattr(coding, name, None)
    assert fitted("sm", dataset.training()).classes == CLASSES


def test_the_cache_follows_the_scans_content(dataset):
    method = fitted("nt", dataset.training())

    def mirrored(name):
        depth, instances, camera = dataset.scans.read_frame(name)
        return depth[:, ::-1], instances[:, ::-1], camera

    before = method.describe_scans(dataset.test)
    after = method.describe_scans(replace(dataset.test, read_frame=mirrored))
    assert np.abs(after - before).max() > 0.01


def test_principal_axes_match_the_singular_vectors():
    x = np.random.default_rng(0).normal(size=(6, 40)).astype(np.float32)
    components = extract._principal_axes(x)["components"]
    expected = np.linalg.svd(x - x.mean(axis=0))[2][:5]
    assert np.abs(expected @ components) == pytest.approx(np.eye(5, extract.FEATURES), abs=1e-4)


@pytest.mark.parametrize("name", PRESETS)
def test_without_real_scans_there_is_a_clear_error(name, dataset):
    with pytest.raises(ValueError, match=f"{name} learns from real scans"):
        fitted(name, dataset.training(share=0))
