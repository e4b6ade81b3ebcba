"""What is particular to each of the thesis's next steps."""

import numpy as np
import pytest
from scipy import special

from dae.kernels.cpu import CpuBackend
from dae.methods import make_method
from dae.methods import trainer as training
from tests import small_data

TINY = {"arch": "32-8/16", "width": 16, "rate": 1.0, "beta": 10.0, "dropout": 0.0, "steps": 300}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    with small_data.as_builtin(tmp_path_factory) as small:
        yield small.training()


def fitted(name, data, trainer=None, **changes):
    method = make_method(name, CpuBackend(), TINY | changes)
    method.fit(data, trainer or training.Trainer())
    return method, method.pool(data)


def test_each_classs_network_restores_its_own_class_best(data):
    method, pool = fitted("classwise", data)
    errors = method.outputs(pool.images)
    means = np.array([errors[pool.labels == c].mean(axis=0) for c in range(3)])
    assert means.argmin(axis=1).tolist() == [0, 1, 2]
    restored = method.decode(method.codes(pool.images))
    least = np.log(np.mean((restored - pool.images / 255) ** 2, axis=1))
    assert least == pytest.approx(errors.min(axis=1), abs=1e-3)


def test_the_networks_resume_in_their_turn(data, tmp_path, monkeypatch):
    whole, _ = fitted("classwise", data, steps=100)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", -1)
    with monkeypatch.context() as patch:
        patch.setattr(training.Trainer, "_can_stop", lambda self, _: self.steps == 200)
        fitted("classwise", data, training.Trainer(0, tmp_path / "checkpoint"), steps=100)
    resumed, _ = fitted("classwise", data, training.Trainer(0, tmp_path / "checkpoint"), steps=100)
    np.testing.assert_equal(resumed.tensors, whole.tensors)


@pytest.mark.parametrize("reads", ["code", "reconstruction"])
def test_one_layer_tells_the_class_from_the_second_code(data, reads):
    method, pool = fitted("twocode", data, second=2, reads=reads)
    second = method.outputs(pool.images)
    logits = second @ method.tensors["classifier.2.weights"] + method.tensors["classifier.2.bias"]
    assert second.shape == (len(pool.images), 2) and method.codes(pool.images).shape[1] == 8
    assert np.mean(logits.argmax(axis=1) == pool.labels) > 0.8


def test_joint_posteriors_are_a_logistic_regression_on_the_code(data):
    method, pool = fitted("joint", data)
    weights, bias = (method.tensors[f"classifier.0.{name}"] for name in ("weights", "bias"))
    expected = special.softmax(method.codes(pool.images) @ weights + bias, axis=1)
    assert method.descriptors(method.outputs(pool.images)) == pytest.approx(expected, abs=1e-4)
    assert np.mean(expected.argmax(axis=1) == pool.labels) > 0.8
