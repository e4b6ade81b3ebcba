import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special

from dae.nn import AdaDelta, Arch, Autoencoder, Backend, Design, layers, losses
from dae.nn.arch import MAX_LAYERS
from tests import backend_checks as checks

widths = st.lists(st.integers(1, 5000), max_size=5).map(tuple)
logits = arrays(np.float64, (3, 5), elements=st.floats(-1e4, 1e4))
seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize(
    ("text", "reads", "expected"),
    [
        ("1000-500-30/500", "reconstruction", "19200-1000-500-30 30-500-19200 19200-500-10"),
        ("1000-500-30/500", "code", "19200-1000-500-30 30-500-19200 30-500-10"),
        ("1000-30/250-500", "none", "19200-1000-30 30-250-500-19200"),
        ("30/", "code", "19200-30 30-19200 30-500-10"),
        ("1000-30", "reconstruction", "19200-1000-30 30-500-10"),
    ],
)
def test_arch_shapes(text, reads, expected):
    parts = [part for part in Arch.parse(text).shapes(19200, 10, reads).values() if part]
    chains = ["-".join(map(str, [part[0][0]] + [o for _, o in part])) for part in parts]
    assert " ".join(chains) == expected


@given(widths.filter(len), st.none() | widths)
def test_arch_survives_being_written_and_read(encoder, decoder):
    assert Arch.parse(str(Arch(encoder, decoder))) == Arch(encoder, decoder)


@pytest.mark.parametrize(
    "text",
    ["", "/", "/500", "30-", "-30", "30--5", "30/5/5", "0", "30/0", "3.5", " 30", "30\n", "٣"],
)
def test_arch_refuses_bad_grammar(text):
    with pytest.raises(ValueError, match="as in 1000-500-30/500"):
        Arch.parse(text)


@pytest.mark.parametrize("text", ["100001", "5/" + "9" * 30, "-".join("1" * (MAX_LAYERS + 1))])
def test_arch_states_its_limits(text):
    with pytest.raises(ValueError, match="the limits are"):
        Arch.parse(text)


def test_arch_refuses_what_cannot_be_trained():
    with pytest.raises(ValueError, match="GB to train"):
        Arch.parse("100000-30/").shapes(19200, 10, "code")
    with pytest.raises(ValueError, match="needs a decoder"):
        Arch.parse("30").shapes(19200, 10, "none")


@pytest.mark.parametrize("ratio", [0.1, 0.5, 0.9])
def test_dropout_is_unbiased_and_independent(ratio):
    """Across positions, and across consecutive seeds. Each bound is five standard errors."""
    y = np.array([layers.dropout(np.ones((100, 30)), ratio, seed) for seed in range(200)])
    assert set(np.unique(y)) == {0, 1 / (1 - ratio)}
    score = ((y == 0) - ratio) / np.sqrt(ratio * (1 - ratio))  # mean 0 and variance 1
    assert abs(score.mean()) < 5 / np.sqrt(score.size)
    assert np.abs(score.mean(axis=0)).max() < 5 / np.sqrt(len(score))
    for axis in range(3):
        assert abs((score * np.roll(score, 1, axis)).mean()) < 5 / np.sqrt(score.size)


@given(logits, seeds)
def test_dropout_of_nothing_changes_nothing(x, seed):
    assert np.array_equal(layers.dropout(x, 0.0, seed), x)


def test_scramble_is_murmurhash3s_final_mix():
    """The hash of no bytes is the final mix of the seed: these are its usual test vectors."""
    seeds, expected = [0, 1, 0xFFFFFFFF], [0, 0x514E28B7, 0x81F16F39]
    assert layers.scramble(np.array(seeds, np.uint32)).tolist() == expected


@given(logits, st.floats(0, 1))
def test_losses_are_exact_for_any_logits(z, t):
    labels = np.array([0, 4, 2])
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        loss, _, image = losses.sigmoid_cross_entropy(z, np.full_like(z, t), 1.0)
        softmax, delta, _ = losses.softmax_loss(z, labels, 1.0)
    expected = -(t * special.log_expit(z) + (1 - t) * special.log_expit(-z)).sum(axis=1)
    checks.assert_close(1 + loss, 1 + expected, 1e-10)
    checks.assert_close(1 + image, 1 + special.expit(z), 1e-14)
    checks.assert_close(1 + softmax, 1 - special.log_softmax(z, axis=1)[range(3), labels], 1e-12)
    assert np.abs(delta.sum(axis=1)).max() < 1e-12


def test_a_tie_between_classes_goes_to_the_first():
    assert losses.softmax_loss(np.zeros((3, 3)), np.arange(3), 1.0)[2].tolist() == [1, 0, 0]


def test_adadelta_worked_case():
    w, h, s = np.array([1.0]), np.array([4.0]), np.array([1.0])
    AdaDelta(rho=0.5, epsilon=0.0).step(w, np.array([2.0]), h, s, rate=0.25)
    assert (w[0], h[0], s[0]) == (0.75, 4.0, 1.0)  # H = 4, so u = 2·√(1/4) = 1


def test_initial_weights():
    rng = np.random.default_rng(0)
    sparse, scaled = layers.sparse_gaussian(900, 400, rng), layers.scaled_gaussian(900, 400, rng)
    assert np.count_nonzero(sparse) == 15 * 400
    assert sparse[sparse != 0].std() == pytest.approx(1, abs=0.05)
    assert scaled.var() == pytest.approx(2 / 900, rel=0.02)
    assert layers.sparse_gaussian(3, 4, rng).all()


def test_a_seed_fixes_the_network():
    def weights(seed):
        network = Autoencoder(Backend(), Design(Arch.parse("8-3/")), 20, 4, seed)
        return np.concatenate([layer.weights.ravel() for layer in checks.read_layers(network)])

    assert np.array_equal(weights(1), weights(1))
    assert not np.array_equal(weights(1), weights(2))


@pytest.mark.parametrize("design", checks.DESIGNS.values(), ids=checks.DESIGNS)
def test_the_reference_keeps_its_own_promises(design):
    checks.check_training(Backend(), design, tolerance=1e-4)
    checks.check_resume(Backend(), design)
    checks.check_nan_reaches_the_loss(Backend(), design)
