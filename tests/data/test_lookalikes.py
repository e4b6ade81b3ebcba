"""Images that hold no distances are refused, and their true counterparts are not."""

from functools import cache

import numpy as np
import pytest

from dae.data.formats.lookalikes import check_is_distance
from render.camera import NYU, tilted_up, world_to_camera
from render.raster import rasterise
from render.shapes import box, join
from render.simulate import floor, wall


@cache
def room(tilt):
    y = 1.3 / np.tan(np.radians(tilt))
    mesh = join([floor(), wall(y + 0.8), box((-0.3, 0.3), (y - 0.2, y + 0.2), (0, 0.6))])
    pose = world_to_camera(tilted_up(np.radians(tilt), 0.05), 1.5)
    depth = rasterise(mesh, pose[None], NYU.resized(320, 240))[0]
    return np.where(depth > 0, depth, depth.max())


def whole(values):
    return np.rint(values).astype(np.uint16)


LOOKALIKES = {
    "z-buffer": (lambda d: (1 - 0.1 / d) / (1 - 0.1 / 100), "z-buffer"),
    "z-buffer with a far near plane": (lambda d: (1 - 0.9 / d) / (1 - 0.9 / 20), "z-buffer"),
    "reversed z-buffer": (lambda d: 0.5 / d, "z-buffer"),
    "kinect": (lambda d: whole((3.3309 - 1 / d) / 0.00307), "Kinect's raw disparity"),
    "stereo": (lambda d: 20 / d, "disparity"),
    "16-bit stereo": (lambda d: whole(256 * 20 / d), "disparity"),
    "by its largest": (lambda d: d / d.max(), "scaled to 0..1"),
    "by its range": (lambda d: (d - d.min()) / np.ptp(d), "scaled to 0..1"),
    "8 bits over 255": (lambda d: np.rint(d * 30) / 255, "scaled to 0..1"),
    "8 bits in 16": (lambda d: whole(d * 30) * 257, "picture of depth"),
}
DISTANCES = {
    "metres": lambda d: d,
    "millimetres": lambda d: whole(1000 * d),
    "a close-up": lambda d: 0.99 * d / d.max(),
    "a close-up in millimetres": lambda d: whole(1000 * d / d.max()),
    "cut off at a metre": lambda d: np.minimum(d / np.median(d), 1),
    "a sensor's, up to a metre": lambda d: whole(1000 * d / d.max()) / 1000,
    "a ramp": lambda d: np.linspace(1, 3, d.size).reshape(d.shape),
}


@pytest.mark.parametrize("tilt", [20, 35])
@pytest.mark.parametrize("form", LOOKALIKES)
def test_what_is_no_distance_is_refused_with_its_cause(form, tilt):
    convert, cause = LOOKALIKES[form]
    with pytest.raises(ValueError, match=f"holds no distances.*{cause}"):
        check_is_distance(convert(room(tilt)), "a")


@pytest.mark.parametrize("tilt", [20, 35, 80])
@pytest.mark.parametrize("form", DISTANCES)
def test_distances_pass(form, tilt):
    assert check_is_distance(DISTANCES[form](room(tilt)), "a") is None


def test_a_noisy_z_buffer_is_refused_unless_the_user_vouches_for_it():
    values = 1 - 0.1 / (room(20) + np.random.default_rng(0).normal(0, 0.03, (240, 320)))
    with pytest.raises(ValueError, match=r"crowd below 1.*z-buffer"):
        check_is_distance(values, "a")
    assert check_is_distance(values, "a", has_unit=True) is None
