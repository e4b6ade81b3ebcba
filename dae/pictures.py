"""Pictures of a scan, and of models posed in it."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dae.data.scan import Scan
from dae.geometry.tolerance import Tolerance, limit_at
from dae.support.storage import write_atomically
from dae.support.tables import fit_text, size_text
from render.camera import Camera
from render.mesh import Mesh
from render.raster import rasterise
from render.sheet import INK, PAINT, PAPER, lighting, portrait

if TYPE_CHECKING:
    from dae.index import Index, Result

TILE = 240  # pixels a side of one panel
CAPTION = 62
COLUMNS = 5  # of matches
MOST_SHOWN = 20
SHADED_ALIKE = Tolerance(constant=0.01, quadratic=0.005)
HIGHLIGHT, HOLE, WARNING = (90, 160, 235), (35, 35, 45), (190, 40, 30)


def shaded_frame(depth: np.ndarray, camera: Camera) -> np.ndarray:
    """A frame (H, W) as a grey relief (H, W, 3) in floats up to 255. Near is bright."""
    seen = depth > 0
    smooth = _smoothed(
        depth, min(camera.fx, camera.width) / 170
    )  # a sensor's noise would drown the shading
    near, far = np.quantile(depth[seen], [0.02, 0.98])
    grey = np.interp(depth, (near, far + 1e-3), (255, 175)) * (
        0.62 + 0.38 * lighting(smooth, camera)
    )
    return np.where(seen[..., None], grey[..., None], HOLE)


def query_picture(index: "Index", result: "Result") -> Image.Image:
    """The scan, and beside it each match: posed in the scan, above a portrait of its own."""
    scan, matches = result.scan, result.moved(np.linalg.inv(result.to_world)).matches[:MOST_SHOWN]
    camera, plain, marked = _close_up(scan, 2 * TILE)
    frame = np.asarray(plain)
    columns, height = min(COLUMNS, len(matches)), 2 * TILE + CAPTION
    size = (2 + columns) * TILE, -(-len(matches) // columns) * height
    sheet = Image.new("RGB", size, PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    sheet.paste(marked)
    likeliest = sorted(result.probabilities.items(), key=lambda item: -item[1])[:3]
    classes = ", ".join(f"{name} {chance:.0%}" for name, chance in likeliest)
    pen.text((6, 2 * TILE + 4), f"The scan\n{classes}", INK, font)
    for rank, match in enumerate(matches):
        x, y = (2 + rank % columns) * TILE, rank // columns * height
        mesh = index.model(match.model).mesh
        sheet.paste(as_image(_overlaid(frame, mesh, match.pose, camera)).reduce(2), (x, y))
        facing = np.arctan2(-match.pose[0, 1], match.pose[0, 0])  # about as the camera sees it
        stretched = mesh.vertices * np.linalg.norm(match.pose[:3, :3], axis=0)
        fitted = Mesh(stretched / np.linalg.norm(match.dimensions), mesh.faces)
        sheet.paste(portrait(fitted, facing, TILE), (x, y + TILE))
        fit = f"fit error {fit_text(match.fit_error_cm, match.poor_fit)}"
        name, sides = match.model.rpartition("/")[2][-24:], size_text(match.dimensions)
        text = f"{rank + 1}. {name}\n{sides} m, {match.confidence:.0%} sure\n{fit}"
        pen.text((x + 6, y + 2 * TILE + 4), text, WARNING if match.poor_fit else INK, font)
    return sheet


def save_picture(picture: Image.Image, path: Path) -> None:
    """Write a picture atomically, in the format that its name asks for."""
    content = io.BytesIO()
    picture.save(content, picture_format(path))
    write_atomically(path, content.getvalue())


def picture_format(path: Path) -> str:
    """The format that a picture's name asks for."""
    kind = Image.registered_extensions().get(path.suffix.lower(), "")
    if kind not in Image.SAVE:
        raise ValueError(f"{path}: is not the name of a picture; end it in .png or .jpg")
    return kind


def _smoothed(depth: np.ndarray, reach: float) -> np.ndarray:
    """Average each reading with those of its own surface within `reach` pixels."""
    shifts = np.unique(np.linspace(-reach, reach, 9).round().astype(int))
    for _ in range(4):  # down, across, and both again
        total, count = np.zeros_like(depth), np.zeros_like(depth)
        tolerance = limit_at(SHADED_ALIKE, depth)
        for shift in shifts:
            other = depth.take(np.arange(len(depth)) + shift, axis=0, mode="clip")
            alike = np.abs(other - depth) < tolerance
            total, count = total + other * alike, count + alike
        depth = (total / count).T.copy()
    return depth


def _close_up(scan: Scan, side: int) -> tuple[Camera, Image.Image, Image.Image]:
    """A square view of the object and a little more: its camera, and it plain and marked."""
    top, bottom, left, right, _ = scan.bounds
    span = int(1.3 * max(bottom - top, right - left)) + 2
    c = scan.camera
    x, y = (  # centred on the object, but as much in the frame as can be
        sorted([0, (low + high - span) // 2, limit - span])[1]
        for low, high, limit in ((left, right, c.width), (top, bottom, c.height))
    )
    camera = Camera(span, span, c.fx, c.fy, c.cx - x, c.cy - y).resized(side, side)
    plain = shaded_frame(scan.depth, c)
    marked = np.where(scan.mask[..., None], plain * HIGHLIGHT / 235, plain)
    box = x, y, x + span, y + span
    first, second = (
        as_image(colours).crop(box).resize((side, side)) for colours in (plain, marked)
    )
    return camera, first, second


def _overlaid(frame: np.ndarray, mesh: Mesh, pose: np.ndarray, camera: Camera) -> np.ndarray:
    depth = rasterise(mesh, pose[None], camera)[0]
    paint = (0.6 + 0.4 * lighting(depth, camera))[..., None] * PAINT
    return np.where(depth[..., None] > 0, 0.8 * paint + 0.2 * frame, frame)


def as_image(colours: np.ndarray) -> Image.Image:
    """Colours (H, W, 3) in floats up to 255, as a picture."""
    return Image.fromarray(colours.clip(0, 255).astype(np.uint8))
