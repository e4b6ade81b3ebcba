"""A scan as the fit's evidence."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from dae.data.frames import checked_scan
from dae.data.scan import Scan
from dae.geometry.noise import roughness
from dae.posing.fitter import Fitter
from render.camera import NYU, Camera, placement, tilted_up, world_to_camera
from render.raster import draw
from render.shapes import box, join
from render.simulate import floor, wall
from retrieval.fit.starts import HIGH, LOW
from tests.commands import ROOT


def evidence_of(depth, mask):
    """With a focal length of 500 pixels, turned back into the camera's own axes."""
    fitter = Fitter(Scan(depth, mask, Camera(320, 240, 500, 500, 160, 120), (0, -1, 0), 0.0))
    turn, evidence = fitter.to_camera[:3, :3].T, fitter.evidence
    return evidence._replace(points=evidence.points @ turn, normals=evidence.normals @ turn)


def test_evidence_averages_noise_and_leaves_a_slope_in_place():
    x = (np.arange(320) - 160) / 500
    depth = 3 / (1 - x) + np.random.default_rng(3).normal(0, 0.01, (240, 320))  # z = 3 + x
    mask = np.zeros(depth.shape, bool)
    mask[40:200, 80:240] = True
    evidence = evidence_of(depth, mask)
    off = evidence.points[:, 2] - 3 - evidence.points[:, 0]
    assert abs(off.mean()) < 0.001 and off.std() < 0.004
    assert evidence.normals.mean(axis=0) == pytest.approx([0.707, 0, -0.707], abs=0.05)


def test_evidence_drops_depth_smeared_along_the_masks_edge():
    depth, mask = np.full((240, 320), 4.0), np.zeros((240, 320), bool)
    depth[99:141, 99:141], mask[99:141, 99:141] = 3.0, True
    depth[100:140, 100:140] = 2.0
    points = evidence_of(depth, mask).points
    assert (points[:, 2] < 2.01).sum() == 1600 and (points[:, 2] > 2.01).sum() <= 4  # the corners


def test_a_striped_mask_is_not_lost_between_the_kept_pixels():
    mask = np.zeros((240, 320), bool)
    mask[1::4], mask[0, 0] = True, True
    assert len(evidence_of(np.full(mask.shape, 2.0), mask & (np.arange(320) < 180)).points) > 2500


@given(st.floats(0.2, 1.3))
def test_outlines_follow_the_sides_of_a_box_and_ignore_what_the_mask_spills_on(yaw):
    camera, up = NYU.resized(320, 240), tilted_up(0.3)
    view, depth = world_to_camera(up, 1.3), np.zeros((240, 320), np.float32)
    crate = box((-0.6, 0.6), (-0.35, 0.35), (0, 0.6))
    mask = draw(depth, crate, view @ placement(yaw, 1, (0, 3, 0)), camera)
    draw(depth, join([floor(), wall(5)]), view, camera)
    first = Fitter(Scan(depth, ndimage.binary_dilation(mask), camera, up, 1.3)).level_outlines()[0]
    assert np.cos(4 * (np.arctan2(first[0, 1], first[0, 0]) - yaw)) > np.cos(4 * np.radians(2.5))
    assert sorted((first[HIGH] - first[LOW])[:2]) == pytest.approx([0.7, 1.2], abs=0.1)


@pytest.mark.parametrize("noise", [0.002, 0.01])
def test_roughness_measures_the_noise_and_not_the_slope(noise):
    x = (np.arange(320) - 160) / 500
    depth = 3 / (1 - x / 4) + np.random.default_rng(3).normal(0, noise, (240, 320))
    assert roughness(depth, Camera(320, 240, 500, 500, 160, 120)) == pytest.approx(noise, rel=0.3)


def test_precompiling_covers_the_kernels_of_a_real_fit():
    program = """
import runpy
from dae.data.builtin import builtin_models, builtin_scans
from dae.posing import rerank, shape_of

scan, mesh = next(iter(builtin_scans(1, 0))), builtin_models(1)[0].mesh
runpy.run_module("dae.posing.precompile", run_name="__main__")
from retrieval.fit import align, compare
rerank(scan, [0], lambda _: shape_of(mesh), lambda _: mesh, 1)
print(len(align._search.signatures), len(compare._compare.signatures))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "1 1\n", done.stderr


def test_a_far_plane_shows_empty_space_and_a_hole_does_not():
    mask = np.zeros((NYU.height, NYU.width), bool)
    mask[200:260, 300:360] = True
    for background, seen_through in (1000.0, True), (20.0, True), (0.0, False), (np.nan, False):
        scan = checked_scan(np.where(mask, 2.0, background), mask, NYU, "m")
        assert not scan.depth[~mask].any()
        assert (Fitter(scan).evidence.depth > 10).any() == seen_through
