"""A picture of a scene over its scan."""

import math

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from dae.data.standpoints import Surfels, standing
from dae.geometry.solid import ends
from dae.geometry.voxels import tangent_planes
from dae.pictures import WARNING, as_image, shaded_frame
from dae.scene.placed import Scene
from dae.support.tables import printable
from render.camera import Camera, transform
from render.raster import draw, rasterise
from render.sheet import INK, PAPER, lighting

WIDTH = 720  # pixels, of each half
COLOURS = 255 * np.array(colormaps["tab10"].colors)[[0, 1, 2, 3, 4, 5, 6, 8, 9]]  # type: ignore[attr-defined]
CUT_AWAY = 1.5  # metres, above which a room is not drawn
TILT, BACK = math.radians(58), 2.5  # of a room's view, and its distance in diagonals
SHOWN = 0.8  # how opaque a model is


def scene_picture(scene: Scene) -> Image.Image:
    """The scan, and beside it the scan with the numbered models. What is left out is in red."""
    scanned, camera, from_room = _view(scene)
    plain = shaded_frame(scanned, camera) if scanned.any() else np.zeros((*scanned.shape, 3))
    plain[scanned == 0] = PAPER
    depth, painted, notes = np.zeros_like(scanned), np.zeros_like(plain), []
    for number, match in scene.matches.items():
        pose = from_room @ scene.survey.to_room @ match.pose
        won = draw(depth, scene.index.model(match.model).mesh, pose, camera)
        painted[won] = COLOURS[(number - 1) % len(COLOURS)]
        middle = transform(pose, scene.index.samples(match.model)).mean(axis=0)
        notes.append((middle, f"{number} {match.label or match.model.rpartition('/')[2]}", INK))
    for thing in scene.unexplained:
        middle = transform(from_room, thing.points(scene.survey)).mean(axis=0)
        notes.append((middle, f"{thing.label}?", WARNING))
    painted *= (0.55 + 0.45 * lighting(depth, camera))[..., None]
    both = np.where(depth[..., None] > 0, SHOWN * painted + (1 - SHOWN) * plain, plain)

    picture = as_image(np.hstack([plain, both]))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    for point, text, colour in notes:
        x, y = camera.project(point).clip(20, (camera.width - 40, camera.height - 20))
        label = printable(text)[:24]
        pen.text((WIDTH + x, y), label, colour, font, "mm", stroke_width=2, stroke_fill=PAPER)
    return picture


def _view(scene: Scene) -> tuple[np.ndarray, Camera, np.ndarray]:
    """The scan's depth, from its own camera or from above; that camera; and its view matrix."""
    survey = scene.survey
    if frame := survey.only_frame:
        camera = frame.camera.resized(WIDTH, max(WIDTH * len(frame.depth) // len(frame.depth.T), 1))
        resized = Image.fromarray(frame.depth).resize(
            (WIDTH, camera.height), Image.Resampling.NEAREST
        )
        return np.array(resized), camera, np.linalg.inv(survey.to_room @ survey.poses[0])
    points = survey.points[survey.points[:, 2] <= max(CUT_AWAY, survey.points[:, 2].min())]
    low, high = ends(points.T, 0.01)
    middle, distance = (low + high) / 2, BACK * float(np.linalg.norm(high - low)) + 1
    pose = standing(
        middle[0],
        middle[1] - distance * math.cos(TILT),
        0,
        middle[2] + distance * math.sin(TILT),
        TILT,
    )
    x, y, z = transform(np.linalg.inv(pose), points).T
    left, right = ends(np.array([x / z, y / z]), 0.002)
    focal = 0.95 * WIDTH / max((right - left).max(), 1e-3)
    height = max(round(focal * (right - left)[1] / 0.95), WIDTH // 4)
    centre = np.array([WIDTH, height]) / 2 - focal * (left + right) / 2
    camera, surfels = (
        Camera(WIDTH, height, focal, focal, *centre),
        Surfels.of(points, *tangent_planes(points)),
    )
    return (
        rasterise(surfels.mesh(), np.linalg.inv(pose)[None], camera)[0],
        camera,
        np.linalg.inv(pose),
    )
