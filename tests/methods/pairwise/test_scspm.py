from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dae.data.scan import Scan
from dae.methods.pairwise import scspm
from dae.methods.pairwise.coding import SparseCoder, learn_dictionary, learn_words, nearest_words
from dae.methods.pairwise.sift import dense_sift


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def naive_sift(down, right):
    counts = np.zeros((4, 4, 8))
    for v, u in product(range(16), repeat=2):
        turn = np.arctan2(down[v, u], right[v, u]) / (np.pi / 4)
        window = np.exp(-((v - 7.5) ** 2 + (u - 7.5) ** 2) / (2 * 8**2))
        place = np.array([(v - 1.5) / 4, (u - 1.5) / 4, turn])
        for corner in product((0, 1), repeat=3):
            row, column, direction = cell = np.floor(place).astype(int) + corner
            if 0 <= row < 4 and 0 <= column < 4:
                share = np.prod(1 - np.abs(place - cell)) * window
                counts[row, column, direction % 8] += share * np.hypot(down[v, u], right[v, u])
    return unit(np.minimum(unit(counts.ravel()), 0.2))


def test_dense_sift_matches_a_loop_over_pixels():
    image = np.random.default_rng(0).random((20, 28))
    image[:, 12:] += 5  # an edge strong enough to be clipped
    found = dense_sift(image[None], 4)[0]
    assert found.shape == (2, 4, 128)
    gradients = np.array(np.gradient(image))
    for row, column in (0, 0), (1, 3):
        patch = gradients[:, 4 * row : 4 * row + 16, 4 * column : 4 * column + 16]
        assert found[row, column] == pytest.approx(naive_sift(*patch), abs=1e-5)


def test_sift_ignores_contrast_but_not_blankness():
    image = np.random.default_rng(1).random((1, 16, 16))
    assert dense_sift(3 * image + 2) == pytest.approx(dense_sift(image), abs=1e-5)
    assert not dense_sift(0 * image + 1).any()
    assert np.linalg.norm(dense_sift(1e-4 * image)) < 0.01


@given(st.integers(0, 999), st.integers(2, 40), st.integers(1, 90), st.floats(0.003, 0.5))
def test_sparse_codes_meet_the_optimality_conditions(seed, width, count, penalty):
    rng = np.random.default_rng(seed)
    atoms = unit(rng.normal(size=(count, width)) + seed % 3)  # often strongly correlated
    atoms[-1] = atoms[0]
    x = unit(rng.normal(size=(20, width)) + seed % 3)
    codes = SparseCoder(atoms, penalty)(x)
    pull = (x - codes @ atoms) @ atoms.T
    assert (np.abs(pull) <= penalty + 1e-5).all()
    assert pull[codes != 0] == pytest.approx(penalty * np.sign(codes[codes != 0]), abs=1e-5)


def test_sparse_codes_match_scikit_learn():
    decomposition = pytest.importorskip("sklearn.decomposition")
    rng = np.random.default_rng(2)
    atoms, x = unit(rng.normal(size=(50, 20))), unit(rng.normal(size=(9, 20)))
    expected = decomposition.sparse_encode(x, atoms, algorithm="lasso_cd", alpha=0.1)
    assert SparseCoder(atoms, 0.1)(x) == pytest.approx(expected, abs=1e-4)


def test_dictionary_learning_recovers_planted_atoms():
    rng = np.random.default_rng(3)
    planted = unit(rng.normal(size=(12, 30)))
    x = (planted[rng.integers(12, size=(1500, 2))] * rng.normal(size=(1500, 2, 1))).sum(axis=1)
    atoms = learn_dictionary(x, 16, 0.1, 25)
    assert np.linalg.norm(atoms, axis=1) == pytest.approx(1)
    assert (np.abs(planted @ atoms.T).max(axis=1) > 0.97).all()


def test_words_are_the_means_of_their_nearest_descriptors():
    x = np.random.default_rng(4).random((200, 3), np.float32)
    words = learn_words(x, 6, 40)
    nearest = np.linalg.norm(x[:, None] - words, axis=2).argmin(axis=1)
    assert (nearest_words(x, words) == nearest).all()
    assert words == pytest.approx(np.array([x[nearest == k].mean(0) for k in range(6)]), abs=1e-5)


def test_the_pyramid_pools_each_cell_by_its_maximum():
    rng = np.random.default_rng(5)
    crop, coder = rng.random((76, 76)), SparseCoder(unit(rng.random((7, 128))), 0.15)
    codes = np.abs(coder(scspm.local_descriptors(crop))).reshape(16, 16, 7)
    cells = [
        codes[top : top + side, left : left + side].max(axis=(0, 1))
        for side in (16, 8, 4)
        for top, left in product(range(0, 16, side), repeat=2)
    ]
    assert scspm.pyramid(crop, coder) == pytest.approx(unit(np.concatenate(cells)), abs=1e-6)


def ramp(top=10, left=20, zoom=1, distance=2.0, wall=9.0):
    depth, mask = np.full((200, 300), wall, np.float32), np.zeros((200, 300), bool)
    box = slice(top, top + 34 * zoom), slice(left, left + 68 * zoom)
    depth[box], mask[box] = distance + np.linspace(0, 1, 68 * zoom), True
    return Scan(depth, mask, None)


def test_the_crop_sees_only_the_object():
    crop = scspm.depth_crop(ramp())
    assert np.count_nonzero(crop) == 34 * 68
    assert (crop[38, 4], crop[38, 71]) == pytest.approx((1, 0.25))
    other = ramp(top=50, left=0, zoom=3, distance=4, wall=1)
    other.depth[80:86, 100:106] = 0
    assert scspm.depth_crop(other) == pytest.approx(crop, abs=0.02)
    other.depth[other.mask] = 0
    with pytest.raises(ValueError, match="no pixel that has a depth reading"):
        scspm.depth_crop(other)
