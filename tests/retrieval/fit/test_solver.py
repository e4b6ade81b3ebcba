"""The reference against finite differences and the truth, and the kernels against the reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from retrieval.compiled.jit import kernel
from retrieval.fit import reference, solver
from retrieval.fit.evidence import NO_SUPPORT
from retrieval.fit.pose import unpacked
from retrieval.fit.reference import UNKNOWNS, Scaling, free_unknowns
from retrieval.fit.vectors import row

SOFTNESS, CAP = 0.03, 0.1
FOOT = np.array([0.1, -0.2, -0.05])


def pose_of(turn, scales, origin):
    return np.vstack([Rotation.from_rotvec(turn).as_matrix().T * np.c_[list(scales)], origin])


POSE = pose_of((0.2, -0.1, 0.7), (1.4, 1.2, 1.5), (0.3, 2.0, 0.05))


def placed(pose, points):
    return points @ pose[:3] + pose[3]


def points_and_directions(seed):
    points, directions = np.random.default_rng(seed).normal(0, 0.3, (2, 40, 3))
    return points, directions / np.linalg.norm(directions, axis=1, keepdims=True)


def descend(pose, truth, free, support=NO_SUPPORT):
    points, directions = points_and_directions(1)
    for _ in range(25):
        residuals = ((placed(truth, points) - placed(pose, points)) * directions).sum(axis=1)
        j = reference.jacobian(pose, points @ pose[:3], directions)
        weights = reference.robust_weights(residuals, SOFTNESS, CAP)
        pose = reference.step(pose, j, residuals, weights, free, np.zeros(3), support, 0)
    return pose


@kernel
def compiled_step(pose, arms, directions, residuals, free, foot, support, oversize, equations):
    at = unpacked(pose)
    for i, residual in enumerate(residuals):
        weight = solver.robust_weight(residual, SOFTNESS, CAP)
        solver.set_row(equations.rows, i, at, row(arms, i), row(directions, i), residual, weight)
    solver.step(equations, len(arms), at, free, foot, support, oversize, pose)


def test_the_jacobian_matches_finite_differences():
    points, directions = points_and_directions(0)
    found = reference.jacobian(POSE, points @ POSE[:3], directions)
    for column, change in enumerate(1e-6 * np.eye(UNKNOWNS)):
        after, before = (placed(reference.moved(POSE, s * change), points) for s in (1, -1))
        slope = ((after - before) * directions).sum(axis=1) / 2e-6
        assert found[:, column] == pytest.approx(slope, abs=1e-7)


def test_steps_reach_the_true_pose_and_change_only_what_is_free():
    start = pose_of((0, 0, 0.7), (1.4, 1.4, 1.4), (0.3, 2.0, 0.05))
    truth = pose_of((0.1, 0.1, 0.8), (1.3, 1.3, 1.3), (0.35, 1.95, 0))
    assert descend(start, truth, free_unknowns(Scaling.UNIFORM, True)) == pytest.approx(
        truth, abs=1e-6
    )
    rigid = descend(start, truth, free_unknowns(Scaling.FIXED, False))
    assert rigid[:3] @ rigid[:3].T == pytest.approx(1.4**2 * np.eye(3))
    assert rigid[2] == pytest.approx([0, 0, 1.4])
    assert descend(start, POSE, free_unknowns(Scaling.AXES, True)) == pytest.approx(POSE, abs=0.01)


def test_a_model_stops_on_its_support():
    sunk = POSE - np.outer([0, 0, 0, 1], [0, 0, 0.1])
    assert descend(POSE, sunk, free_unknowns(Scaling.FIXED, False), 0.0)[3, 2] == pytest.approx(0)


@given(
    st.integers(0, 999),
    st.sampled_from([0.001, 0.05, 2]),
    st.builds(free_unknowns, st.sampled_from(Scaling), st.booleans()),
    st.sampled_from([NO_SUPPORT, -0.05, 0.0, 0.05]),
    st.floats(-0.5, 0.5),
)
def test_the_kernels_take_the_references_step(seed, spread, free, support, oversize):
    arms, directions = points_and_directions(seed)
    residuals = np.random.default_rng(seed).normal(0, spread, len(arms))
    weights = reference.robust_weights(residuals, SOFTNESS, CAP)
    j, found = reference.jacobian(POSE, arms, directions), POSE.copy()
    expected = reference.step(POSE, j, residuals, weights, free, FOOT, support, oversize)
    rest = free, tuple(FOOT), support, oversize, solver.room_for(len(arms))
    compiled_step(found, arms, directions, residuals, *rest)
    assert found == pytest.approx(expected, abs=1e-9)
