"""Simulated scans: one object in a room, with its true mask and pose.

The camera stands above the world's origin and faces along +y.
"""

import math
from typing import NamedTuple

import numpy as np

from render import sensor
from render.camera import NYU, Camera, placement, tilted_up, transform, world_to_camera
from render.mesh import Mesh
from render.raster import NEAR, draw, rasterise
from render.shapes import Span, box, join

WALL_GAP = (0.05, 0.6)  # metres behind the object
BOARD_GAP = (0.1, 0.4)  # metres before it
ROOM_REACH = 12.0  # metres that floors and walls extend, which is out of any camera's sight
SMALLEST_FRAMED = 0.12  # metres; a camera comes no nearer for a smaller thing
ATTEMPTS = 50  # to find a camera that sees the object; only a flat one is ever missed


class Viewpoint(NamedTuple):
    """The ranges from which a camera is drawn."""

    tilt: Span  # radians down
    height: Span  # metres above the floor
    distance: Span  # metres along the floor, to the object's centre


STANDING = Viewpoint((math.radians(10), math.radians(25)), (1.1, 1.5), (2.0, 3.5))


def close_up(size: float, elevation: float) -> Viewpoint:
    """Looking down on a small thing of that diagonal, which spans about a third of the frame."""
    size = max(size, SMALLEST_FRAMED)
    heights = elevation + 1.8 * size, elevation + 3.0 * size
    return Viewpoint((math.radians(30), math.radians(40)), heights, (2.4 * size, 3.6 * size))


class SimulatedScan(NamedTuple):
    """Depth (H, W) in metres, the object's mask, and the truth that a query is not given.

    `pose` (4, 4) takes the mesh to the camera, scale included. `up` (3,) is in camera coordinates,
    and `height` is the camera's above the floor.
    """

    depth: np.ndarray
    mask: np.ndarray
    camera: Camera
    pose: np.ndarray
    up: np.ndarray
    height: float


def simulate_scan(
    mesh: Mesh,
    size: float,
    rng: np.random.Generator,
    *,
    elevation: float = 0.0,
    hidden: float = 0.0,
    camera: Camera = NYU,
    viewpoint: Viewpoint = STANDING,
    rough: bool = False,
    real_sensor: bool = False,
) -> SimulatedScan:
    """Scan a unit mesh, scaled to a diagonal of `size` metres, at a random yaw before a wall.

    It stands on the floor, or on a desk `elevation` metres high. A board hides the share `hidden`
    of its pixels from the left or the right. Depth has Gaussian noise. `rough` adds a side wall,
    clutter, holes and a ragged mask. `real_sensor` puts all the errors of `sensor.scanned` in the
    place of that noise, those holes and that mask.
    """
    if not (0 < size < math.inf and 0 <= elevation < math.inf and 0 <= hidden < 1):
        raise ValueError(
            "a scan needs size > 0, elevation >= 0 and 0 <= hidden < 1, "
            f"not {size}, {elevation} and {hidden}"
        )
    for _ in range(ATTEMPTS):
        up, height = tilted_up(rng.uniform(*viewpoint.tilt)), rng.uniform(*viewpoint.height)
        view = world_to_camera(up, height)
        yaw, distance = rng.uniform(0, 2 * np.pi), rng.uniform(*viewpoint.distance)
        placed = placement(yaw, size, (0, distance, elevation))
        depth = rasterise(mesh, (view @ placed)[None], camera)[0]
        if depth.any():
            break
    else:
        raise ValueError(f"at a size of {size} m the mesh covers no pixel")

    mask = depth > 0
    points = transform(placed, mesh.vertices)
    low, high = points.min(axis=0), points.max(axis=0)
    back = high[1] + rng.uniform(*WALL_GAP)
    room = [floor(), wall(y=back)]
    if elevation:
        room.append(desk_under(low, high))
    if hidden:
        seen = transform(np.linalg.inv(view), camera.back_project(depth)[mask])
        room.append(_board(seen, low[1], height, hidden, rng))
    if rough:
        room += _clutter(low, high, back, rng)
    mask &= ~draw(depth, join(room), view, camera)
    if real_sensor:
        depth, mask = sensor.scanned(depth, mask, camera, rng)
    else:
        depth = sensor.add_noise(depth, rng)
        if rough:
            depth, mask = sensor.add_holes(depth, camera, rng), sensor.ragged(mask, rng)
    return SimulatedScan(depth, mask, camera, view @ placed, up, height)


def floor() -> Mesh:
    """The floor, a hair below z = 0 so that an object's underside is never lost in it."""
    r = ROOM_REACH
    return _sheet([(-r, -r, -1e-4), (r, -r, -1e-4), (r, r, -1e-4), (-r, r, -1e-4)])


def wall(y: float) -> Mesh:
    """A wall that faces the origin from `y`."""
    return _upright((-ROOM_REACH, y), (ROOM_REACH, y), ROOM_REACH)


def side_wall(x: float) -> Mesh:
    """A wall that faces the origin from `x`."""
    return _upright((x, -ROOM_REACH), (x, ROOM_REACH), ROOM_REACH)


def desk_under(low: np.ndarray, high: np.ndarray) -> Mesh:
    """A plain desk that carries the box between the corners `low` (3,) and `high`."""
    left, right, front, back = low[0] - 0.35, high[0] + 0.35, low[1] - 0.25, high[1] + 0.04
    top = low[2] - 1e-4
    legs = [
        box((x, x + 0.05), (y, y + 0.05), (0, top - 0.03))
        for x in (left, right - 0.05)
        for y in (front, back - 0.05)
    ]
    return join([box((left, right), (front, back), (top - 0.03, top)), *legs])


def _board(
    seen: np.ndarray, front: float, height: float, share: float, rng: np.random.Generator
) -> Mesh:
    """An upright board, nearer than y = `front`, that hides a share of the points `seen` (P, 3)."""
    y = max(front - rng.uniform(*BOARD_GAP), front / 2, 4 * NEAR)
    side = rng.choice([-1, 1])
    crossings = (seen - (0, 0, height)) * (y / seen[:, 1:2])  # of the lines of sight, in its plane
    outward = side * crossings[:, 0]
    inner, outer = np.quantile(outward, 1 - share), outward.max() + 0.1
    return _upright((side * inner, y), (side * outer, y), height + crossings[:, 2].max() + 0.1)


def _clutter(
    low: np.ndarray, high: np.ndarray, back: float, rng: np.random.Generator
) -> list[Mesh]:
    """A side wall and a few crates on the floor, beside the object that spans `low` to `high`."""
    side = rng.choice([-1, 1])
    parts = [side_wall(side * (max(-low[0], high[0]) + rng.uniform(0.1, 2)))]
    for _ in range(rng.integers(1, 5)):
        width, length, tall = rng.uniform((0.2, 0.2, 0.15), (0.6, 0.5, 0.9))
        gap = rng.uniform(0.03, 0.9)
        x = high[0] + gap if rng.random() < 0.5 else low[0] - gap - width
        y = rng.uniform(low[1] - 0.8, back - length)
        parts.append(box((x, x + width), (y, y + length), (0, tall)))
    return parts


def _upright(start: tuple[float, float], end: tuple[float, float], top: float) -> Mesh:
    return _sheet([(*start, -0.01), (*end, -0.01), (*end, top), (*start, top)])


def _sheet(corners: list[tuple[float, float, float]]) -> Mesh:
    return Mesh(np.array(corners), np.array([(0, 1, 2), (0, 2, 3)], np.int32))
