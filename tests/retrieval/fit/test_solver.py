"""The reference against finite differences and the truth, and the kernels against the reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from render.camera import placement, transform
from retrieval.compiled.jit import kernel
from retrieval.fit import reference, solver
from retrieval.fit.reference import UprightPose
from retrieval.fit.vectors import row

POSE = UprightPose(0.3, 2.0, 0.05, 0.7, 1.4)


def placed(pose, points):
    return transform(placement(pose.yaw, pose.scale, pose[:3]), points)


def points_and_directions(seed):
    points, directions = np.random.default_rng(seed).normal(0, 0.3, (2, 40, 3))
    return points, directions / np.linalg.norm(directions, axis=1, keepdims=True)


@kernel
def compiled_step(pose, arms, directions, residuals, oversize, system):
    for i in range(len(arms)):
        solver.add_residual(system, row(arms, i), row(directions, i), residuals[i], 1.0, 0.03)
    return solver.step(system, pose, oversize)


def test_the_jacobian_matches_finite_differences():
    points, directions = points_and_directions(0)
    found = reference.jacobian(placed(POSE, points) - POSE[:3], directions)
    for column, change in enumerate(1e-6 * np.diag([1, 1, 1, 1, POSE.scale])):
        after, before = (placed(UprightPose(*(POSE + s * change)), points) for s in (1, -1))
        slope = ((after - before) * directions).sum(axis=1) / 2e-6
        assert found[:, column] == pytest.approx(slope, abs=1e-7)


def test_steps_reach_the_true_pose():
    (points, directions), truth = points_and_directions(1), UprightPose(0.35, 1.95, 0, 0.8, 1.3)
    pose = POSE
    for _ in range(15):
        residuals = ((placed(truth, points) - placed(pose, points)) * directions).sum(axis=1)
        j = reference.jacobian(placed(pose, points) - pose[:3], directions)
        pose = reference.step(pose, j, residuals, reference.robust_weights(residuals, 0.03), 0)
    assert pose == pytest.approx(truth, abs=1e-6)


@given(st.integers(0, 999), st.sampled_from([0.001, 0.05, 2]), st.floats(-0.5, 0.5))
def test_the_kernels_take_the_references_step(seed, spread, oversize):
    arms, directions = points_and_directions(seed)
    residuals = np.random.default_rng(seed).normal(0, spread, len(arms))
    weights = reference.robust_weights(residuals, 0.03)
    expected = reference.step(
        POSE, reference.jacobian(arms, directions), residuals, weights, oversize
    )
    found = compiled_step(POSE, arms, directions, residuals, oversize, solver.new_system())
    assert found == pytest.approx(expected, abs=1e-9)
