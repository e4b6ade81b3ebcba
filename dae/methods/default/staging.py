"""Rendered views of a mesh: clean ones for the gallery, and ones in a room, as a sensor sees them.

Each view is a small window of a larger frame, aimed at the object.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from render.camera import NYU, Camera, placement, tilted_up, world_to_camera
from render.depth import render_depth
from render.mesh import Mesh
from render.raster import draw
from render.shapes import box, join
from render.simulate import floor, wall

SIDE = 104  # pixels of a window
KEYS = 24  # gallery views of a mesh, at even yaws
KEY_TILTS = np.radians([18, 38])  # in turn
KEY_DISTANCE, KEY_PIXELS = 2.2, 66  # in diagonals of the mesh, and across that diagonal

CAMERA_HEIGHT = (1.0, 1.6)  # metres
CLEARANCE = (0.7, 3.0)  # metres from the camera to the side of a piece of furniture
HAND_SIZED = 0.6  # metres: smaller things are seen from nearer, at any of these tilts and distances
NEAR_TILTS, NEAR_DISTANCES = np.radians([10, 70]), (1.5, 5.0)
PIXELS = (55, 85)  # across a diagonal
WALL_GAP = 0.3  # the mean gap behind the object, in diagonals
TABLE_CHANCE = 0.25  # that a table stands before a piece of furniture

WINDOW = Camera(SIDE, SIDE, 1.0, 1.0, (SIDE - 1) / 2, (SIDE - 1) / 2)  # of any focal length
ROOM = join([floor(), wall(0.0)])
SLAB = box((-0.5, 0.5), (-0.5, 0.5), (0.94, 1))  # a table's top, in the unit cube


class Shot(NamedTuple):
    """A mesh of that `size`, stretched along its axes, turned, and raised above the floor; and a
    camera that looks at its middle from a `distance`, `tilt` radians down.
    """

    size: float
    stretch: np.ndarray
    yaw: float
    elevation: float
    distance: float
    tilt: float
    pixels: float  # across its diagonal

    @property
    def camera(self) -> Camera:
        """The window, which is no finer than a Kinect's frame."""
        focal = min(self.pixels * self.distance / self.size, NYU.fx)
        return Camera(SIDE, SIDE, focal, focal, WINDOW.cx, WINDOW.cy)


def key_shot(yaw: float, number: int, stretch: np.ndarray) -> Shot:
    """A gallery view."""
    tilt = KEY_TILTS[number % len(KEY_TILTS)]
    return Shot(1.0, stretch, yaw, 0.0, KEY_DISTANCE, tilt, KEY_PIXELS)


def hand_held_shot(
    mesh: Mesh, size: float, elevation: float, key: Shot, rng: np.random.Generator
) -> Shot:
    """The object of a gallery view at a real size, as someone might scan it from about there."""
    if size < HAND_SIZED and not (elevation and rng.random() < size / HAND_SIZED):
        tilt, distance = rng.uniform(*NEAR_TILTS), max(size * rng.uniform(*NEAR_DISTANCES), 0.2)
    else:
        width, length, tall = (size * mesh.extents).tolist()
        ahead = (width + length) / 4 + rng.uniform(*CLEARANCE)
        down = rng.uniform(*CAMERA_HEIGHT) - elevation - tall / 2
        tilt, distance = math.atan2(down, ahead), math.hypot(down, ahead)
    yaw = key.yaw + rng.uniform(-1, 1) * math.pi / KEYS
    return Shot(size, key.stretch, yaw, elevation, distance, tilt, rng.uniform(*PIXELS))


def clean_views(mesh: Mesh, shots: Sequence[Shot], renderer: str) -> Iterator[Scan]:
    """The mesh alone. A view that would show nothing has its centre pixel masked instead."""
    if not shots:
        return
    grounds = [(tilted_up(shot.tilt), _camera_height(mesh, shot)) for shot in shots]
    poses = []
    for shot, ground in zip(shots, grounds, strict=True):
        placed = placement(shot.yaw, shot.size, (0, _ahead(shot), shot.elevation))
        zoom = np.diag([shot.camera.fx, shot.camera.fy, 1, 1])  # so that one call draws them all
        poses.append(zoom @ world_to_camera(*ground) @ placed @ np.diag([*shot.stretch, 1]))
    depths = render_depth(mesh, np.array(poses), WINDOW, renderer)
    for depth, shot, ground in zip(depths, shots, grounds, strict=True):
        if not depth.any():
            depth[SIDE // 2, SIDE // 2] = shot.distance
        yield Scan(depth, depth > 0, shot.camera, *ground)


def in_a_room(view: Scan, mesh: Mesh, shot: Shot, rng: np.random.Generator) -> Scan:
    """A clean view with a floor and a wall, and a table under the object or perhaps before it."""
    # The room's axes are the object's, turned by quarters until the wall faces the camera.
    quarters = round(shot.yaw / (np.pi / 2))
    turned = placement(shot.yaw - quarters * np.pi / 2, 1, (0, _ahead(shot), 0))
    room, depth, mask = view.frame.ground.to_camera @ turned, view.depth.copy(), view.mask
    half = (shot.size * shot.stretch * mesh.extents)[1 - quarters % 2] / 2
    behind = half + shot.size * (0.02 + rng.exponential(WALL_GAP))
    draw(depth, ROOM, room @ placement(position=(0, behind, -0.002)), view.camera)
    if shot.elevation:
        top = np.diag([shot.size + 0.6, 2 * half + 0.5, shot.elevation - 0.002, 1])
        draw(depth, SLAB, room @ top, view.camera)
    elif shot.size > HAND_SIZED and rng.random() < TABLE_CHANCE:
        x, gap = rng.uniform(-0.6, 0.6), rng.uniform(-0.2, 0.3)
        across, deep, high = rng.uniform(0.6, 1.8), rng.uniform(0.5, 1), rng.uniform(0.4, 0.8)
        table = placement(position=(x, -half - gap - deep / 2, 0)) * (across, deep, high, 1)
        seen = mask & ~draw(depth, SLAB, room @ table, view.camera)
        mask = seen if seen.any() else mask
    return Scan(depth, mask, view.camera, view.up, view.height)


def _ahead(shot: Shot) -> float:
    return shot.distance * math.cos(shot.tilt)


def _camera_height(mesh: Mesh, shot: Shot) -> float:
    middle = shot.elevation + shot.size * shot.stretch[2] * float(mesh.extents[2]) / 2
    return max(middle + shot.distance * math.sin(shot.tilt), 0.0)
