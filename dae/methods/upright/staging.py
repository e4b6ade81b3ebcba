"""Rendered views of a mesh at a real size, in a room, as `Scan`s."""

from collections.abc import Iterator

import numpy as np

from dae.data.scan import Scan
from dae.methods.default.sizes import Stance
from dae.methods.default.staging import SLAB
from render.camera import placement, tilted_up, world_to_camera
from render.depth import render_depth
from render.mesh import Mesh
from render.raster import draw
from render.shapes import join
from render.simulate import floor, wall
from render.views import VIEW_CAMERA

CAMERA_HEIGHT = (1.0, 1.6)  # metres
CLEARANCE = (0.7, 3.2)  # metres from the camera to the object's side
WALL_GAP = 0.5  # the mean gap behind the object, in metres

ROOM = join([floor(), wall(0.0)])


def staged_views(
    mesh: Mesh, stances: list[Stance], rng: np.random.Generator, renderer: str
) -> Iterator[Scan]:
    """One view of a unit mesh for each stance, going once round it, with a floor and a wall.

    A view that would show nothing has its centre pixel masked instead.
    """
    width, length, tall = mesh.extents.tolist()
    shots = []
    for i, (size, elevation) in enumerate(stances):
        height, clearance, _, _, turn = rng.random(5).tolist()
        height = _mix(CAMERA_HEIGHT, height)
        distance = size * (width + length) / 4 + _mix(CLEARANCE, clearance**1.3)
        tilt = np.arctan2(height - elevation - size * tall / 2, distance)
        up, yaw = tilted_up(tilt), 2 * np.pi * (i + turn) / len(stances)
        view = world_to_camera(up, height)
        pose = view @ placement(yaw, size, (0, distance, elevation))
        # The room's axes are the object's, turned by quarters until the wall faces the camera.
        quarters = round(yaw / (np.pi / 2))
        room = view @ placement(yaw - quarters * np.pi / 2, 1, (0, distance, 0))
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
        if not mask.any():
            centre = VIEW_CAMERA.height // 2, VIEW_CAMERA.width // 2
            mask[centre], depth[centre] = True, depth[centre] or 1.0
        yield Scan(depth, mask, VIEW_CAMERA, up, height)


def _mix(ends: tuple[float, float], share: float) -> float:
    return ends[0] + share * (ends[1] - ends[0])
