"""A model with its own materials and textures, as meshes that trimesh can export."""

import io
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from render.collection import Collection
from render.formats.parts import Material, Part
from render.mesh import Model, unique_rows

IMAGE_FORMATS = "PNG", "JPEG", "WEBP", "BMP", "TGA", "TIFF", "GIF"
MAX_PIXELS = 8192**2  # of a texture that is read...
LONGEST_SIDE = 2048  # ...and the pixels that it is shrunk to
MAX_KEPT_PIXELS = 64 * LONGEST_SIDE**2  # of all a model's textures
SAME_PLACE = 1e-4  # of the diagonal
GREY, WHITE = Material.plain((0.8, 0.8, 0.8)), Material.plain((1, 1, 1))


def appearance(collection: Collection, name: str, model: Model) -> list[trimesh.Trimesh] | None:
    """A mesh for each material of a file, in the coordinates of `model`'s unit mesh.

    None if the file has no colours, cannot be read, or no longer has the model's shape. A texture
    that is missing, damaged or outside the collection is left out.
    """
    try:
        with np.errstate(all="ignore"):
            parts = [part.placed(model.from_file) for part in collection.parts(name)]
            parts = [part for part in map(_with_area, parts) if len(part.corners)]
            if not any(part.material or part.colours is not None for part in parts):
                return None
            if not _same_shape(parts, model):
                return None
            image = _image_reader(lambda path: collection.beside(name, path))
            paint = cache(lambda material: _paint(material, image))
            return [_mesh(part, paint) for part in parts]
    except (ValueError, OSError, TypeError, IndexError):  # the last two, from odd materials
        return None


def _with_area(part: Part) -> Part:
    a, b, c = part.corners.transpose(1, 0, 2)
    return part.select(np.linalg.norm(np.cross(b - a, c - a), axis=1) > 0)


def _same_shape(parts: list[Part], model: Model) -> bool:
    """Whether the parts and the model have the same vertices, or very nearly all.

    Rounding decides whether a sliver has an area, so either may have some that the other lacks.
    """
    points, _ = unique_rows(np.concatenate([part.corners for part in parts]).reshape(-1, 3))
    vertices = model.mesh.vertices
    pairs = (points, vertices), (vertices, points)
    apart = (KDTree(one).query(other, distance_upper_bound=SAME_PLACE)[0] for one, other in pairs)
    return all(np.isfinite(distances).mean() > 0.99 for distances in apart)


def _mesh(part: Part, paint: Callable[[Material], PBRMaterial]) -> trimesh.Trimesh:
    material = part.material or (GREY if part.colours is None else WHITE)
    columns = {"corners": part.corners}
    if material.textures:
        columns["uv"] = np.zeros((len(part.corners), 3, 2)) if part.uv is None else part.uv
    if part.normals is not None:
        normals = part.normals / np.linalg.norm(part.normals, axis=2, keepdims=True)
        columns |= {"normals": normals} if np.isfinite(normals).all() else {}
    if part.colours is not None:
        columns["colours"] = part.colours
    table = np.nan_to_num(np.concatenate(list(columns.values()), axis=2), posinf=0, neginf=0)
    rows, faces = unique_rows(table.reshape(-1, table.shape[2]))
    ends = np.cumsum([values.shape[2] for values in columns.values()])
    at = dict(zip(columns, np.split(rows, ends[:-1], axis=1), strict=True))
    visual = TextureVisuals(at.get("uv"), paint(material))
    if "colours" in at:
        rgba = np.column_stack([at["colours"], np.ones(len(rows))])[:, :4]
        visual.vertex_attributes["color"] = np.rint(255 * rgba.clip(0, 1)).astype(np.uint8)
    return trimesh.Trimesh(
        at["corners"],
        faces.reshape(-1, 3),
        vertex_normals=at.get("normals"),
        visual=visual,
        process=False,
    )


def _paint(material: Material, image: Callable[[bytes | str], Image.Image | None]) -> PBRMaterial:
    """Winding carries no meaning, so both sides show."""
    given: dict[str, Any] = {slot: image(texture) for slot, texture in material.textures.items()}
    for name, value in material.factors.items():
        given[name] = value if name == "alphaMode" else np.nan_to_num(np.float64(value)).clip(0, 1)
    return PBRMaterial("material", doubleSided=True, **given)


def _image_reader(
    read: Callable[[str], bytes | None],
) -> Callable[[bytes | str], Image.Image | None]:
    """A function from a texture to its pixels alone, which decodes each once."""
    room = MAX_KEPT_PIXELS

    @cache
    def image(texture: bytes | str) -> Image.Image | None:
        nonlocal room
        content = read(texture) if isinstance(texture, str) else texture
        try:
            opened = Image.open(io.BytesIO(content or b""), formats=IMAGE_FORMATS)
            if opened.width * opened.height > MAX_PIXELS or room <= 0:
                return None
            pixels = opened.convert("RGBA" if opened.has_transparency_data else "RGB")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return None
        pixels.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        room -= pixels.width * pixels.height
        pixels.info = {}
        pixels.format = "JPEG" if opened.format == "JPEG" else None  # trimesh makes PNGs of others
        return pixels

    return image
