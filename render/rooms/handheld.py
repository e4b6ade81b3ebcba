"""A frame of a room from the hand of someone who stands in it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from render import sensor
from render.camera import NYU, Camera, placement, tilted_up, world_to_camera
from render.mesh import Mesh
from render.raster import draw, rasterise
from render.rooms.arrangements import furnish
from render.rooms.room import LENGTH, Item, Room
from render.shapes import join
from render.simulate import floor, side_wall, wall

CAMERA = NYU.resized(320, 240)
FEWEST_PIXELS = 500  # with a reading, of an object that is asked for
GLANCE = 4  # a view is first tried at every fourth pixel

# These follow the training frames of NYU Depth V2. Pairs are a mean and a standard deviation.
HEIGHT = 1.33, 0.1  # metres
TILT = math.radians(12), math.radians(6.5)
ROLL = 0.0, math.radians(2)
PAN = 0.0, math.radians(20)  # away from the objects
LOG_DISTANCE = math.log(2.55), 0.4  # metres along the floor, to the objects' centre
ELBOW_ROOM = 0.15  # metres between the camera and anything else

IN_PAINTED = 0.65  # the share of frames whose holes are filled in
SMEAR = 0.7  # pixels, the blur that in-painting leaves
STRENGTHS = 0.6, 1.1  # of the sensor's errors
VIEWS_PER_ROOM, ROOMS = 60, 200  # that are tried before giving up


def scan_room(
    kind: str, labels: Sequence[str], rng: Generator
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Depth (H, W) of a new room by `CAMERA`, an image that numbers its items from 1, and their
    labels. The first items have the given `labels`, and show in at least `FEWEST_PIXELS` each.
    """
    for _ in range(ROOMS):
        room = furnish(kind, rng)
        choices = [[item for item in room.items if item.label == label] for label in labels]
        if not all(choices):
            continue
        wanted = [items[rng.integers(len(items))] for items in choices]
        items = wanted + [item for item in room.items if item not in wanted]
        shell = shell_of(room)
        rest = join([shell, *(item.mesh for item in items[len(wanted) :])])
        for _ in range(VIEWS_PER_ROOM):
            view = _view(room, wanted, rng)
            if view is None:
                continue
            glance = CAMERA.window(np.s_[::GLANCE], np.s_[::GLANCE])
            if (
                _least_area(*_render(rest, wanted, view, glance), len(labels)) * GLANCE**2
                < FEWEST_PIXELS
            ):
                continue
            depth, instances = _render(shell, items, view, CAMERA)
            depth, instances = sensor.scanned(
                depth, instances, CAMERA, rng, rng.uniform(*STRENGTHS)
            )
            instances = sensor.ragged(instances, rng)
            if _least_area(depth, instances, len(labels)) >= FEWEST_PIXELS:
                depth = in_painted(depth) if rng.random() < IN_PAINTED else depth
                return depth, instances, [item.label for item in items]
    raise ValueError(f"no view of a {kind} shows all of {', '.join(labels)}")


def shell_of(room: Room) -> Mesh:
    """A room's floor and four walls."""
    return join([floor(), wall(0), wall(-LENGTH), *map(side_wall, room.sides)])


def in_painted(depth: np.ndarray) -> np.ndarray:
    """Depth (H, W) with each hole filled from the nearest reading, and its edges smeared."""
    holes = depth == 0
    nearest = ndimage.distance_transform_cdt(holes, return_distances=False, return_indices=True)
    return ndimage.gaussian_filter(depth[tuple(nearest)], SMEAR, truncate=2)


def _view(room: Room, wanted: Sequence[Item], rng: Generator) -> np.ndarray | None:
    """Room to camera (4, 4), roughly towards these items, or None if nobody could stand there."""
    centre = np.mean([item.centre[:2] for item in wanted], axis=0)
    heading, distance = rng.uniform(-np.pi, np.pi), math.exp(rng.normal(*LOG_DISTANCE))
    spot = centre - distance * np.array([-math.sin(heading), math.cos(heading)])
    if not room.is_free(spot - ELBOW_ROOM, spot + ELBOW_ROOM):
        return None
    stance = placement(heading + rng.normal(*PAN), position=(spot[0], spot[1], 0))
    up = tilted_up(rng.normal(*TILT), rng.normal(*ROLL))
    return world_to_camera(up, rng.normal(*HEIGHT)) @ np.linalg.inv(stance)


def _render(
    rest: Mesh, wanted: Sequence[Item], view: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    depth = rasterise(rest, view[None], camera)[0]
    instances = np.zeros(depth.shape, np.uint8)
    for number, item in enumerate(wanted, 1):
        instances[draw(depth, item.mesh, view, camera)] = number
    return depth, instances


def _least_area(depth: np.ndarray, instances: np.ndarray, count: int) -> int:
    """The fewest readings that any of the instances 1 to `count` has."""
    return min(int(np.count_nonzero((instances == n + 1) & (depth > 0))) for n in range(count))
