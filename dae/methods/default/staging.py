"""Rendered views of a mesh at a real size, in a room, as `Scan`s."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from dae.support.errors import InputError
from render.camera import placement, tilted_up, world_to_camera
from render.depth import render_depth
from render.mesh import Mesh
from render.raster import draw
from render.shapes import box, join
from render.simulate import floor, wall
from render.views import VIEW_CAMERA

SIZE_LIMITS = (0.1, 10.0)  # metres, of a diagonal
HIGHEST = 2.0  # metres, of an underside
CAMERA_HEIGHT = (1.0, 1.6)  # metres
CLEARANCE = (0.7, 3.2)  # metres from the camera to the object's side
TILT = np.radians([0, 35])
AIM = (0.3, 0.35)  # radians by which an untidy view misses the object, sideways and upwards
WALL_GAP = 0.5  # the mean gap behind the object, in metres
TABLE_CHANCE = 0.3  # that an untidy view has a table before the object

ROOM = join([floor(), wall(0.0)])
SLAB = box((-0.5, 0.5), (-0.5, 0.5), (0.94, 1))  # a table's top, in the unit cube


class Stance(NamedTuple):
    """How an object stands in a room, in metres: its diagonal, and the height of its underside."""

    size: float
    elevation: float


def check_stance(label: str, given: object) -> None:
    """Refuse a user's [size, elevation] unless it is one that can be staged."""
    match given:
        case [int() | float() as size, int() | float() as elevation]:
            if SIZE_LIMITS[0] <= size <= SIZE_LIMITS[1] and 0 <= elevation <= HIGHEST:
                return
    raise InputError(
        f"the size of {label}: expected a diagonal from {SIZE_LIMITS[0]} to {SIZE_LIMITS[1]:g} "
        f"metres, and at most {HIGHEST:g} above the floor, not {given}",
        "sizes",
    )


def staged_views(
    mesh: Mesh,
    stances: list[Stance],
    rng: np.random.Generator,
    renderer: str = "auto",
    untidy: bool = False,
) -> Iterator[Scan]:
    """One view of a unit mesh for each stance, going once round it, with a floor and a wall.

    Untidy views are badly aimed and may have a table in the way. A view that would show nothing
    has its centre pixel masked instead, so that there is always a scan.
    """
    if not stances:
        return
    width, length, tall = mesh.extents.tolist()
    shots = []
    for i, (size, elevation) in enumerate(stances):
        height, clearance, sideways, upwards, turn = rng.random(5).tolist()
        height = _mix(CAMERA_HEIGHT, height)
        distance = size * (width + length) / 4 + _mix(CLEARANCE, clearance**1.3)
        tilt = np.arctan2(height - elevation - size * tall / 2, distance)
        x = 0.0
        if untidy:
            x, tilt = distance * AIM[0] * (2 * sideways - 1), tilt - AIM[1] * (1.3 * upwards - 0.3)
            tilt = min(max(tilt, TILT[0]), TILT[1])
        up, yaw = tilted_up(tilt), 2 * np.pi * (i + turn) / len(stances)
        view = world_to_camera(up, height)
        pose = view @ placement(yaw, size, (x, distance, elevation))
        # The room's axes are the object's, turned by quarters until the wall faces the camera.
        quarters = round(yaw / (np.pi / 2))
        room = view @ placement(yaw - quarters * np.pi / 2, 1, (x, distance, 0))
        half = (length, width)[quarters % 2] * size / 2
        shots.append((pose, room, half, up, height))

    depths = render_depth(mesh, np.array([shot[0] for shot in shots]), VIEW_CAMERA, renderer)
    for depth, (_, room, half, up, height), stance in zip(depths, shots, stances, strict=True):
        mask = depth > 0
        behind = half + 0.02 + rng.exponential(WALL_GAP)
        draw(depth, ROOM, room @ placement(position=(0, behind, -0.002)), VIEW_CAMERA)
        if stance.elevation:
            desk = np.diag([stance.size + 0.6, 2 * half + 0.5, stance.elevation - 0.002, 1])
            draw(depth, SLAB, room @ desk, VIEW_CAMERA)
        elif untidy and rng.random() < TABLE_CHANCE:
            x, gap, across, deep, high = rng.uniform(
                (-0.6, -0.2, 0.6, 0.5, 0.4), (0.6, 0.3, 1.8, 1, 0.8)
            )
            table = placement(position=(x, -half - gap - deep / 2, 0)) * (across, deep, high, 1)
            behind_table = mask & ~draw(depth, SLAB, room @ table, VIEW_CAMERA)
            mask = behind_table if behind_table.any() else mask
        if not mask.any():
            centre = VIEW_CAMERA.height // 2, VIEW_CAMERA.width // 2
            mask[centre], depth[centre] = True, depth[centre] or 1.0
        yield Scan(depth, mask, VIEW_CAMERA, up, height)


def _mix(ends: tuple[float, float], share: float) -> float:
    return ends[0] + share * (ends[1] - ends[0])
