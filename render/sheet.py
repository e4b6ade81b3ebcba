"""The contact sheet: a mesh standing on a floor, above thumbnails of its depth views."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from render.camera import Camera, placement, tilted_up, transform, world_to_camera
from render.mesh import Mesh
from render.raster import draw, rasterise
from render.shapes import box, oval

COLUMNS = 10  # of thumbnails
PORTRAIT_YAWS = np.radians([30, 120, 210, 300])
CAPTION_HEIGHT = 44  # pixels
LIGHT = np.array([-0.35, -0.7, -0.62])  # towards the lamp, in camera coordinates
TILE = 0.125  # of the floor, in units of the mesh's diagonal
PAPER, INK, PAINT, TILES = (250, 250, 248), (30, 30, 30), (235, 150, 70), (200, 222)


def contact_sheet(mesh: Mesh, views: np.ndarray, caption: str) -> Image.Image:
    """Four portraits of a unit mesh, on which a wrong up axis shows, and its views (N, H, W)."""
    count, height, width = views.shape
    side = COLUMNS * width // len(PORTRAIT_YAWS)
    top = CAPTION_HEIGHT + side
    sheet = Image.new("RGB", (COLUMNS * width, top + -(-count // COLUMNS) * height), PAPER)
    for index, yaw in enumerate(PORTRAIT_YAWS):
        sheet.paste(portrait(mesh, yaw, side), (index * side, CAPTION_HEIGHT))
    for index, view in enumerate(views):
        row, column = divmod(index, COLUMNS)
        sheet.paste(_thumbnail(view), (column * width, top + row * height))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    pen.text((12, CAPTION_HEIGHT // 2), caption, INK, font, anchor="lm")
    pen.line([(24, top - side + 110), (24, top - side + 30)], INK, 3)
    pen.regular_polygon((24, top - side + 30, 10), 3, fill=INK)
    pen.text((38, top - side + 70), "up", INK, font, anchor="lm")
    return sheet


def portrait(mesh: Mesh, yaw: float, side: int) -> Image.Image:
    """A square, shaded picture of a unit mesh on a chequered floor."""
    fine = 2 * side  # drawn at twice the size, to smooth the edges
    camera = Camera(fine, fine, 2.1 * fine, 2.1 * fine, fine / 2, fine / 2)
    tilt, distance = np.radians(22), 2.4
    view = world_to_camera(tilted_up(tilt), 0.4 * mesh.extents[2] + distance * np.tan(tilt))
    pose = view @ placement(yaw, position=(0, distance, 0))
    floor = box((-4 * TILE, 4 * TILE), (-4 * TILE, 4 * TILE), (-0.02, -1e-3), oval())
    depth = rasterise(floor, pose[None], camera)[0]
    on_mesh = draw(depth, mesh, pose, camera)

    points, lit = camera.back_project(depth), lighting(depth, camera)
    squares = np.floor(transform(np.linalg.inv(pose), points)[..., :2] / TILE).sum(axis=2)
    picture = np.where(depth[..., None] > 0, np.take(TILES, squares[..., None] % 2 > 0), PAPER)
    picture[on_mesh] = (0.6 + 0.4 * lit[on_mesh, None]) * PAINT
    return Image.fromarray(picture.astype(np.uint8)).reduce(2)


def lighting(depth: np.ndarray, camera: Camera) -> np.ndarray:
    """The cosine (H, W) between each pixel's surface and the way to the lamp."""
    points = camera.back_project(depth)
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    return normals @ LIGHT / np.maximum(np.linalg.norm(normals, axis=2), 1e-20)


def _thumbnail(view: np.ndarray) -> Image.Image:
    """Near is bright, over the view's own range of depths, and the background is black."""
    seen, grey = view > 0, np.zeros(view.shape, np.uint8)
    if seen.any():
        grey[seen] = np.interp(view[seen], (view[seen].min(), view.max()), (255, 70))
    return Image.fromarray(grey)
