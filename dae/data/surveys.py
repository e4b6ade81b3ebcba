"""Surveys from walks, point clouds and room meshes, and from one object's points."""

import math
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from dae.data.formats.cameras import CameraSpec
from dae.data.formats.clouds import Cloud, read_cloud
from dae.data.formats.depth import DepthScale
from dae.data.formats.pixels import Source, source_name
from dae.data.lengths import METRES
from dae.data.scan import Frame, unit_up
from dae.data.standpoints import CAMERA, Surfels, choose_views, standing
from dae.data.survey import FARTHEST, SPACING, Survey
from dae.data.walks import Walk, read_walk
from dae.geometry import upright
from dae.geometry.resample import downsample
from dae.geometry.solid import ends
from dae.geometry.tolerance import NEXT_CELL
from dae.geometry.voxels import tangent_planes, voxel_means
from dae.support.errors import InputError
from dae.support.parallel import thread_map
from render.camera import Camera, placement, transform
from render.mesh import Mesh
from render.raster import rasterise

UNITS = METRES | {"ft": 0.3048}  # metres in each
ROOM_SIDES = 0.5, 7.0  # metres: a room's middle side is above the one, its least below the other
OBJECT_SIZES = 0.02, 6.0  # metres across
LONGEST = 200.0  # metres, of a room whose unit is given
MOST_POINTS = 3_000_000  # once thinned: about 1,900 square metres of surface
FEWEST_POINTS = 50

NOVEL, TURN = 0.4, 1.0  # metres between key frames, where a radian of turn counts as that many
FEWEST_KEYS, MOST_KEYS = 20, 300

AROUND, TILT, DISTANCE = 8, math.radians(25), 1.6  # views of one object, and in its diagonals
OBJECT_CELLS = 150  # along its diagonal
USUAL_UPS = (0, 0, 1), (0, 1, 0), (0, -1, 0)  # of z-up programs, of y-up ones, and of cameras


def read_survey(
    source: Source,
    camera: CameraSpec | None = None,
    depth_scale: DepthScale | None = None,
    units: str | None = None,
    up: ArrayLike | None = None,
) -> Survey:
    """A walk's folder, with its `camera` and `depth_scale`, or a cloud or mesh in those `units`.

    `up` (3,), in the file's own coordinates, is else found.
    """
    if isinstance(source, str | PathLike) and Path(source).is_dir():
        return walk_survey(read_walk(source, camera, depth_scale), up)
    return cloud_survey(read_cloud(source), units, up, source_name(source))


def walk_survey(walk: Walk, up: ArrayLike | None = None) -> Survey:
    """A walk's key frames, on one floor."""
    numbers = key_frames(walk.poses)
    frames = list(thread_map(lambda number: _reduced(*walk.frame(number)), numbers))
    useful = [i for i, frame in enumerate(frames) if len(frame.flats.points)]
    if not useful:
        raise ValueError(f"{walk.files[0].parent}: no frame shows a surface")
    frames, poses = [frames[i] for i in useful], walk.poses[numbers][useful]
    points, normals, ups = [], [], []
    for frame, pose in zip(frames, poses, strict=True):
        near = frame.flats.points[:, 2] < max(FARTHEST, frame.flats.points[:, 2].min() + 1)
        points.append(transform(pose, frame.flats.points[near]))
        normals.append(frame.flats.normals[near] @ pose[:3, :3].T)
        ups.append(pose[:3, :3] @ frame.ground.up)
    if up is None:  # the frames' own estimates mostly agree
        agreed = ups[(np.array(ups) @ np.transpose(ups)).sum(axis=1).argmax()]
        up = upright.refined_up(np.vstack(normals), agreed)
    to_room = upright.to_room(np.vstack(points), np.vstack(normals), unit_up(up))
    return Survey.grounded([(frame.depth, frame.camera) for frame in frames], poses, to_room)


def key_frames(poses: np.ndarray) -> list[int]:
    """The numbers of the different viewpoints among poses (N, 4, 4), by farthest-point sampling."""
    places = np.hstack([poses[:, :3, 3], TURN * poses[:, :3, 2]])
    chosen, gaps = [0], np.linalg.norm(places - places[0], axis=1)
    while len(chosen) < MOST_KEYS and gaps.max() > NOVEL * (len(chosen) >= FEWEST_KEYS):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return sorted(chosen)


def cloud_survey(
    cloud: Cloud | ArrayLike,
    units: str | None = None,
    up: ArrayLike | None = None,
    name: str = "the cloud",
) -> Survey:
    """Views of a room's points (N, 3) or mesh."""
    cloud, middle, sides = _centred(cloud, units, name)
    plausible = sides[1] > ROOM_SIDES[0] and sides[0] < ROOM_SIDES[1]
    if not (plausible or units) or sides[2] > LONGEST:
        raise _implausible(name, sides, units, "a room")
    points = _thinned(cloud, SPACING, name)
    axes, spacings = tangent_planes(points)
    normals = axes[:, :, 0]
    direction = upright.find_up(points, normals) if up is None else unit_up(up)
    to_room = upright.to_room(points + middle, normals, direction)
    centred_to_room = to_room @ placement(position=tuple(middle))
    points = transform(centred_to_room, points)
    in_room = choose_views(points)
    if cloud.faces is None:
        surfels = Surfels.of(points, to_room[:3, :3] @ axes, spacings)
        depths = thread_map(lambda pose: surfels.draw(pose, CAMERA), in_room)
    else:
        mesh = Mesh(cloud.points, cloud.faces.astype(np.int32))
        views = np.linalg.inv(in_room) @ centred_to_room
        depths = thread_map(lambda view: rasterise(mesh, view[None], CAMERA)[0], views)
    images = [(depth, CAMERA) for depth in depths]
    return Survey.grounded(images, np.linalg.inv(to_room) @ in_room, to_room, points)


def object_surveys(
    cloud: Cloud | ArrayLike,
    units: str | None = None,
    up: ArrayLike | None = None,
    name: str = "the points",
) -> list[Survey]:
    """Views from all round one object's points (N, 3), for `up` or else for each usual one."""
    cloud, middle, sides = _centred(cloud, units, name)
    size = float(np.linalg.norm(sides))
    if not (OBJECT_SIZES[0] < size < OBJECT_SIZES[1] or (units and 0 < size < LONGEST)):
        raise _implausible(name, sides, units, "one object")
    points = _thinned(cloud, size / OBJECT_CELLS, name)
    axes, spacings = tangent_planes(points)
    mesh, surveys = Surfels.of(points, axes, spacings).mesh(), []
    ups = [upright.refined_up(axes[:, :, 0], np.array(u, float)) for u in USUAL_UPS]
    for direction in ups if up is None else [unit_up(up)]:
        centred_to_room = np.eye(4)
        centred_to_room[:3, :3] = upright.turn_onto(direction, np.eye(3)[2])
        low, high = ends(transform(centred_to_room, points).T, upright.STRAYS)
        centred_to_room[:3, 3] = -(low + high * (1, 1, 0)) / (2, 2, 1)
        back, height = DISTANCE * size * math.cos(TILT), DISTANCE * size * math.sin(TILT)
        in_room = np.array(
            [
                standing(
                    back * math.sin(a), -back * math.cos(a), a, height + (high - low)[2] / 2, TILT
                )
                for a in 2 * np.pi * np.arange(AROUND) / AROUND
            ]
        )
        depths = rasterise(mesh, np.linalg.inv(in_room) @ centred_to_room, CAMERA)
        to_room, own = (
            centred_to_room @ placement(position=tuple(-middle)),
            transform(centred_to_room, points),
        )
        images = [(depth, CAMERA) for depth in depths]
        surveys.append(Survey.grounded(images, np.linalg.inv(to_room) @ in_room, to_room, own))
    return surveys


def _reduced(depth: np.ndarray, camera: Camera) -> Frame:
    """A frame of about as many pixels as CAMERA has."""
    step = max(round((depth.size / (CAMERA.width * CAMERA.height)) ** 0.5), 1)
    rows, columns = camera.height // step, camera.width // step
    window = np.s_[: rows * step, : columns * step]
    small, _ = downsample(Frame(depth, camera).depth[window], step, NEXT_CELL)
    return Frame(small, camera.window(*window).resized(columns, rows))


def _centred(
    cloud: Cloud | ArrayLike, units: str | None, name: str
) -> tuple[Cloud, np.ndarray, np.ndarray]:
    """A cloud in metres around its middle, that middle, and the sorted sides (3,) of its box."""
    if units is not None and units not in UNITS:
        raise InputError(f"the units are one of {', '.join(UNITS)}, not {units!r}", "cloud_units")
    if not isinstance(cloud, Cloud):
        points = np.asarray(cloud, float)
        if points.ndim != 2 or points.shape[1] != 3:
            raise ValueError(f"{name}: points have the shape (N, 3), not {points.shape}")
        cloud = Cloud(points[np.isfinite(points).all(axis=1)])
    if cloud.faces is None and len(cloud.points) < FEWEST_POINTS:
        raise ValueError(
            f"{name}: has {len(cloud.points)} points; a scan has {FEWEST_POINTS} or more"
        )
    some, scale = cloud.points[:: len(cloud.points) // upright.SAMPLE + 1], UNITS[units or "m"]
    middle = np.median(some, axis=0)
    own = np.linalg.eigh(np.cov(some.T))[1]
    trim = upright.STRAYS * (cloud.faces is None)
    boxes = (np.subtract(*ends(axes.T @ some.T, trim)[::-1]) for axes in (np.eye(3), own))
    points = cloud.points - middle
    points *= scale
    return Cloud(points, cloud.faces), middle * scale, np.sort(min(boxes, key=np.prod)) * scale


def _implausible(name: str, sides: np.ndarray, units: str | None, what: str) -> InputError:
    size = " x ".join(f"{side:,.3g}" if side < 100 else f"{side:,.0f}" for side in sides[::-1])
    read = f"read in {units}" if units else "if its unit is the metre"
    return InputError(f"{name}: measures {size} m, {read}, which is not {what}", "cloud_units")


def _thinned(cloud: Cloud, spacing: float, name: str) -> np.ndarray:
    """Points about that far apart, on a mesh's faces if it has any."""
    points, too_large = cloud.points, f"{name}: covers more surface than the limit of one building"
    if cloud.faces is not None:
        import trimesh

        surface = trimesh.Trimesh(points, cloud.faces, process=False)
        if (count := surface.area / spacing**2) > MOST_POINTS:
            raise ValueError(too_large)
        if not count:
            raise ValueError(f"{name}: its faces have no area")
        points = trimesh.sample.sample_surface(surface, int(2 * count) + FEWEST_POINTS, seed=0)[0]
    if len(points := voxel_means(points, spacing)) > MOST_POINTS:
        raise ValueError(too_large)
    return points
