"""A real sensor's errors."""

import numpy as np
import pytest

from render import sensor
from render.camera import NYU


def scanned(depth, camera=NYU, seed=0, strength=1.0):
    """A scan in which the mask is whatever stands before the farthest surface."""
    mask = depth < depth.max() if np.ptp(depth) else depth > 0
    return sensor.scanned(depth, mask, camera, np.random.default_rng(seed), strength)


def board(width=100, near=2.0, far=3.0):
    depth = np.full((480, 640), far, np.float32)
    depth[:, 300 : 300 + width] = near
    return depth


def test_scans_are_repeatable_and_leave_their_input_alone():
    depth = board()
    (one, mask), (again, _), (other, _) = scanned(depth), scanned(depth), scanned(depth, seed=1)
    assert np.array_equal(one, again) and not np.array_equal(one, other)
    assert one.dtype == np.float32 and mask.dtype == bool and np.array_equal(depth, board())
    assert np.array_equal(scanned(depth, strength=0)[0], depth)


def test_depth_comes_in_steps_and_its_error_does_not_average_out():
    depth, _ = scanned(np.full((480, 640), 3, np.float32))
    disparity = sensor.FOCAL * sensor.BASELINE / depth[depth > 0]
    assert np.allclose(np.diff(np.unique(disparity)), sensor.DISPARITY_STEP, atol=1e-4)
    errors = np.where(depth > 0, depth - 3, 0)
    blocks = errors.reshape(30, 16, 40, 16).mean(axis=(1, 3))
    assert abs(errors.mean()) < 0.005 and blocks.std() > 0.5 * errors.std() > 0.005


def test_thin_parts_vanish_and_thick_ones_stay():
    thin, thick = (scanned(board(width))[0] for width in (2, 12))
    assert not ((thin > 0) & (thin < 2.5)).any()
    assert 8 < ((thick > 0) & (thick < 2.5)).sum() / 480 < 12


def test_half_an_edge_is_holes_and_a_shadow_lies_on_one_side():
    holes = np.mean([scanned(board(), seed=seed)[0] == 0 for seed in range(4)], axis=(0, 1))
    assert 0.3 < holes[399:401].mean() < 0.6 and holes[294:303].sum() > holes[397:406].sum() + 0.5
    assert holes[310:390].mean() < 0.06


@pytest.mark.parametrize("step", [1, 2, 3])
def test_errors_are_angular(step):
    window = np.s_[::step, 200:500:step]
    clean, camera = board()[window], NYU.window(*window)
    scans = [scanned(clean, camera, seed) for seed in range(12)]
    wrong = np.mean([(mask != (clean < 3)).sum(axis=1) for _, mask in scans])
    errors = np.array([depth[:, :10] for depth, _ in scans])
    assert 0.5 < wrong * step / 2 < 2  # a full frame's pixels, at each of the two edges
    assert 0.012 < errors[errors > 0].std() < 0.035


@pytest.mark.parametrize("distance", [0.15, 1, 6])
def test_an_object_survives_at_any_distance(distance):
    depth, mask = scanned(board(100, distance, 1.3 * distance))
    readings = depth[mask & (depth > 0)]
    assert len(readings) > 0.9 * mask.sum() and (depth > 0).mean() > 0.95
    assert 0.001 < np.median(np.abs(readings / distance - 1)) < 0.02


def test_background_stays_empty_and_instances_keep_their_numbers():
    depth, rng = board(far=0), np.random.default_rng(0)
    seen, instances = sensor.scanned(depth, np.uint8(7) * (depth > 0), NYU, rng)
    assert not seen[:, :290].any() and np.unique(instances).tolist() == [0, 7]
    assert not sensor.scanned(0 * depth, depth < 0, NYU, rng)[0].any()
    with pytest.raises(ValueError, match="the camera's size"):
        sensor.scanned(depth[:10], depth > 0, NYU, rng)
    with pytest.raises(ValueError, match="at least 0"):
        scanned(depth, strength=np.nan)
