"""Scene coordinates are glTF's: metres, with y up and the floor at y = 0.

A single frame's camera stands above the origin and faces along -z.
"""

import math

import numpy as np

from dae.data.scan import Frame
from dae.data.survey import Survey, survey_of
from dae.pictures import shaded_frame
from render.camera import transform

Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])  # from z up
GREYS = (0.0, 2.0), (110, 235)  # a cloud's points get lighter with their height in metres


def to_scene(seen: Frame | Survey) -> np.ndarray:
    """The (4, 4) matrix to the scene, from a frame's camera or from a survey's world."""
    return Y_UP @ survey_of(seen).to_room


def point_grid(frame: Frame, most: int) -> tuple[slice, slice]:
    """Evenly spaced rows and columns that keep about `most` pixels at most, with a reading."""
    step = min(math.ceil(math.sqrt(frame.depth.size / most)), max(min(frame.depth.shape) // 2, 1))
    row, column = divmod(int((frame.depth > 0).argmax()), frame.camera.width)
    return np.s_[row % step :: step, column % step :: step]


def point_cloud(seen: Frame | Survey, most: int) -> tuple[np.ndarray, np.ndarray]:
    """About `most` points at most: places (N, 3) in the scene, and greys (N,).

    A frame's are its readings on its `point_grid`.
    """
    survey = survey_of(seen)
    if not (frame := survey.only_frame):
        points = survey.points[np.random.default_rng(0).permutation(len(survey.points))[:most]]
        return transform(Y_UP, points), np.interp(points[:, 2], *GREYS).astype(np.uint8)
    grid = point_grid(frame, most)
    depth, camera = frame.depth[grid], frame.camera.window(*grid)
    places = transform(to_scene(survey) @ survey.poses[0], camera.back_project(depth)[depth > 0])
    return places, shaded_frame(depth, camera)[depth > 0, 0].astype(np.uint8)
