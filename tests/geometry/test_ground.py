"""Up, for cameras that are not held as usual."""

import numpy as np
import pytest

from dae.data.scan import Frame
from render.camera import NYU, Camera, tilted_up, world_to_camera
from render.raster import rasterise
from render.shapes import box, join
from render.simulate import floor, wall

LANDSCAPE, PORTRAIT = NYU.resized(320, 240), Camera(240, 320, 260, 260, 119.5, 159.5)


@pytest.mark.parametrize(
    ("tilt", "roll", "camera"),
    [
        (60, 0, LANDSCAPE),
        (90, 0, LANDSCAPE),
        (20, 90, PORTRAIT),
        (40, -90, LANDSCAPE),
        (20, 0, PORTRAIT),
    ],
)
def test_the_floor_is_not_taken_for_a_wall(tilt, roll, camera):
    up, y = tilted_up(*np.radians([tilt, roll])), 1.3 / np.tan(np.radians(tilt))
    room = join([floor(), wall(y + 0.8), box((-0.3, 0.3), (y - 0.2, y + 0.2), (0, 0.6))])
    ground = Frame(rasterise(room, world_to_camera(up, 1.6)[None], camera)[0], camera).ground
    assert ground.up == pytest.approx(up, abs=0.02) and ground.height == pytest.approx(
        1.6, abs=0.03
    )
