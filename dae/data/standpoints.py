"""Depth frames of a point cloud, from where someone would stand to scan its furniture.

The network and the fit know frames, so a cloud becomes a walk. All lengths are in metres, in a room
whose floor is z = 0.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from dae.data.survey import FARTHEST
from dae.geometry.voxels import tangent_planes, voxel_means, voxel_numbers
from dae.support.parallel import thread_map
from render.camera import NYU, Camera, placement, tilted_up, transform, world_to_camera
from render.mesh import Mesh
from render.raster import rasterise

CAMERA, GLANCE = NYU.resized(320, 240), NYU.resized(40, 30)
HEIGHT, TILT = 1.4, math.radians(18)
STRIDE, HEADINGS = 0.7, 8  # between the standpoints that are tried, and at each
MARGIN = 1.5  # around the cloud, in which cameras may stand if it has no room for them
ELBOW_ROOM = 0.3
OUTSIDE = 0.3  # the worth of a view from where nothing was scanned, such as behind a wall
COARSE = 0.12  # the spacing of the points by which views are chosen
FURNITURE = 0.15, 1.2  # heights
WELL_SEEN = 1.1, 3.5  # distances
AGAIN = 0.6  # the worth of seeing a point once more
ENOUGH = 0.06  # of the first view's worth: a view worth less is not taken
MOST_VIEWS = 400
HALVES = np.array([[0, 1, 2], [0, 2, 3]], np.int32)  # of a square
OVERLAP = 0.9  # half a surfel's side, as a share of the spacing


class Surfels(NamedTuple):
    """A small square (N, 4, 3) on the surface around each point (N, 3)."""

    points: np.ndarray
    corners: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, axes: np.ndarray, spacings: np.ndarray) -> "Surfels":
        """From `tangent_planes`. A stray point does not grow to reach its neighbours."""
        halves = OVERLAP * np.minimum(spacings, 1.5 * np.median(spacings))[:, None]
        a, b = axes[:, :, 1] * halves, axes[:, :, 2] * halves
        corners = points[:, None] + np.stack([a + b, a - b, -a - b, b - a], axis=1)
        return cls(points, corners.astype(np.float32))

    def mesh(self, chosen: np.ndarray | slice = np.s_[:]) -> Mesh:
        """Some of the squares, as triangles."""
        vertices = self.corners[chosen].reshape(-1, 3)
        firsts = np.arange(0, len(vertices), 4, dtype=np.int32)[:, None, None]
        return Mesh(vertices, (firsts + HALVES).reshape(-1, 3))

    def draw(self, pose: np.ndarray, camera: Camera) -> np.ndarray:
        """The depth (H, W) from a camera whose `pose` leads to the room."""
        view = np.linalg.inv(pose)
        x, y, z = transform(view, self.points).T
        wide, high = 0.6 * camera.width / camera.fx, 0.6 * camera.height / camera.fy
        shown = (z < FARTHEST) & (np.abs(x) < wide * z) & (np.abs(y) < high * z)
        if not shown.any():
            return np.zeros((camera.height, camera.width), np.float32)
        return rasterise(self.mesh(shown), view[None], camera)[0]


def standing(x: float, y: float, heading: float, height: float, tilt: float) -> np.ndarray:
    """The pose (4, 4) of a camera that looks along +y, turned by `heading`."""
    own = np.linalg.inv(world_to_camera(tilted_up(tilt), height))
    return placement(heading, position=(x, y, 0)) @ own


def choose_views(points: np.ndarray) -> np.ndarray:
    """Poses (N, 4, 4) that show all that may be furniture from several sides.

    Each next view is the one that adds most, where a point counts for less each time it is seen.
    """
    coarse = voxel_means(points, COARSE)
    surfels, z = Surfels.of(coarse, *tangent_planes(coarse)), coarse[:, 2]
    tall = KDTree(coarse[np.abs(z - HEIGHT - 0.3) < 0.2, :2]).query(coarse[:, :2])[0] < COARSE
    wanted = (FURNITURE[0] < z) & (z < FURNITURE[1])
    worths = wanted * np.where(tall, 0.1, 1.0)  # what reaches that high is mostly wall
    if not wanted.any():
        return np.zeros((0, 4, 4))
    targets, everything = KDTree(coarse[wanted]), KDTree(coarse)

    near = coarse[wanted, None, :2] + [
        (x, y) for x in (-MARGIN, 0, MARGIN) for y in (-MARGIN, 0, MARGIN)
    ]
    spots = np.pad(near.reshape(-1, 2), [(0, 0), (0, 1)])
    spots = spots[np.unique(voxel_numbers(spots, STRIDE), return_index=True)[1]]
    spots = (spots // STRIDE + 0.5) * STRIDE * (1, 1, 0) + (0, 0, HEIGHT)
    spots = spots[everything.query(spots)[0] > ELBOW_ROOM]
    inside = KDTree(coarse[z < FURNITURE[1], :2]).query(spots[:, :2])[0] < 2 * COARSE

    def look(spot: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        turns = 2 * np.pi * np.arange(HEADINGS) / HEADINGS
        poses = np.array([standing(spot[0], spot[1], turn, HEIGHT, TILT) for turn in turns])
        around = surfels.mesh(np.array(everything.query_ball_point(spot, 2 * WELL_SEEN[1]), int))
        seen = []
        for pose, depth in zip(poses, rasterise(around, np.linalg.inv(poses), GLANCE), strict=True):
            hits = GLANCE.back_project(depth)[(WELL_SEEN[0] < depth) & (depth < WELL_SEEN[1])]
            apart, which = targets.query(transform(pose, hits), distance_upper_bound=COARSE)
            seen.append((pose, np.unique(which[np.isfinite(apart)])))
        return seen

    views = [view for each in thread_map(look, spots) for view in each]
    if not views:
        return np.zeros((0, 4, 4))
    columns = np.concatenate([seen for _, seen in views])
    starts = np.cumsum([0, *(len(seen) for _, seen in views)])
    shows = csr_array((np.ones(len(columns)), columns, starts), (len(views), targets.n))
    worths, weights = worths[wanted], np.where(inside, 1, OUTSIDE).repeat(HEADINGS)
    chosen, least = list[np.ndarray](), ENOUGH * (weights * (shows @ worths)).max()
    while len(chosen) < MOST_VIEWS and (gains := weights * (shows @ worths)).max() > least:
        pose, seen = views[best := int(gains.argmax())]
        chosen.append(pose)
        worths[seen] *= AGAIN
        weights[best] = 0
    return np.array(chosen).reshape(-1, 4, 4)
