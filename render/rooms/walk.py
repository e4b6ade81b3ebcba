"""A walk through a room: posed frames with a real sensor's errors."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from render import sensor
from render.camera import Camera, placement, tilted_up, world_to_camera
from render.raster import rasterise
from render.rooms.handheld import ELBOW_ROOM, HEIGHT, ROLL, shell_of
from render.rooms.room import Room
from render.shapes import join

DISTANCES = 1.3, 3.0  # metres from the piece that a frame is aimed at
AIM = math.radians(8)  # the standard deviation of the aim
DRIFT = 0.01, math.radians(0.4)  # the same, of a tracked pose's position in metres and of its turn
TRIES = 200  # to find a place to stand


def walk_through(
    room: Room, frames: int, camera: Camera, rng: Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's depth (H, W), and its pose (4, 4) from camera to room as a tracker gives it.

    The frames are aimed at each piece of furniture in turn, from any side that one can stand on.
    """
    everything = join([shell_of(room), *(item.mesh for item in room.items)])
    pieces = [item for item in room.items if item.label]
    for number in range(frames):
        target = pieces[number % len(pieces)].centre
        for _ in range(TRIES):
            heading, distance = rng.uniform(-np.pi, np.pi), rng.uniform(*DISTANCES)
            x, y = spot = target[:2] + distance * np.array([math.sin(heading), -math.cos(heading)])
            if room.is_free(spot - ELBOW_ROOM, spot + ELBOW_ROOM):
                break
        height = rng.normal(*HEIGHT)
        up = tilted_up(rng.normal(math.atan2(height - target[2], distance), AIM), rng.normal(*ROLL))
        own = np.linalg.inv(world_to_camera(up, height))
        pose = placement(rng.normal(heading, AIM), position=(x, y, 0)) @ own
        [depth] = rasterise(everything, np.linalg.inv(pose)[None], camera)
        drift = placement(rng.normal(0, DRIFT[1]), position=tuple(rng.normal(0, DRIFT[0], 3)))
        yield sensor.scanned(depth, depth > 0, camera, rng)[0], pose @ drift
