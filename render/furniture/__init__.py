"""Procedural furniture of the ten ModelNet10 classes, and things that are of none of them."""

import math

import numpy as np

from render.furniture.others import make_other
from render.furniture.styles import RECIPES
from render.mesh import Mesh
from render.shapes import join

__all__ = ["STYLES", "TYPICAL", "TYPICAL_HEIGHT", "make_furniture", "make_other"]

STYLES = {label: tuple(recipes) for label, recipes in RECIPES.items()}  # the names, by number

# An everyday piece's width, depth and height in metres, and the height of what it stands on.
_EVERYDAY = {
    "bathtub": (1.65, 0.78, 0.55, 0.0),
    "bed": (1.5, 2.1, 1.0, 0.0),
    "chair": (0.55, 0.57, 0.9, 0.0),
    "desk": (1.45, 0.72, 0.8, 0.0),
    "dresser": (1.1, 0.48, 1.0, 0.0),
    "monitor": (0.52, 0.2, 0.44, 0.74),
    "night_stand": (0.5, 0.42, 0.6, 0.0),
    "sofa": (2.05, 0.95, 0.85, 0.0),
    "table": (1.35, 0.85, 0.68, 0.0),
    "toilet": (0.44, 0.72, 0.77, 0.0),
}

# Each class's typical diagonal and elevation, in metres.
TYPICAL: dict[str, tuple[float, float]] = {
    label: (round(math.hypot(*sides), 2), elevation)
    for label, (*sides, elevation) in _EVERYDAY.items()
}
TYPICAL_HEIGHT = {label: height for label, (_, _, height, _) in _EVERYDAY.items()}


def make_furniture(label: str, style: int | str, rng: np.random.Generator) -> Mesh:
    """A piece in metres that stands on z = 0 and faces -y.

    `style` is one of the names in `STYLES[label]`, or a number, which counts round them.
    """
    if label not in TYPICAL:
        raise ValueError(f"there is no built-in {label!r}; the classes are {', '.join(TYPICAL)}")
    names = STYLES[label]
    name = style if isinstance(style, str) else names[style % len(names)]
    if name not in names:
        raise ValueError(f"a {label} has no style {name!r}; its styles are {', '.join(names)}")
    piece = join(RECIPES[label][name](rng))
    return Mesh(piece.vertices - (0, 0, piece.vertices[:, 2].min()), piece.faces)
