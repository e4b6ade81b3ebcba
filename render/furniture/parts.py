"""Parts that several kinds of furniture share. Lengths are in metres, and the front faces -y."""

import itertools

import numpy as np

from render.camera import placement
from render.mesh import Mesh
from render.shapes import RECTANGLE, Span, box, loft, moved, oval

ROUND = oval()
ROUNDED = oval(6)


def centred(length: float) -> Span:
    """A span of that length about 0."""
    return -length / 2, length / 2


def divided(span: Span, count: int, gap: float) -> list[Span]:
    """`count` equal spans within one, `gap` apart."""
    edges = np.linspace(span[0] - gap / 2, span[1] + gap / 2, count + 1)
    return [(start + gap / 2, end - gap / 2) for start, end in itertools.pairwise(edges)]


def ends(span: Span, thickness: float) -> list[Span]:
    """The two ends of a span, each `thickness` long."""
    return [(span[0], span[0] + thickness), (span[1] - thickness, span[1])]


def legs(rng: np.random.Generator, x: Span, y: Span, top: float, thickness: float) -> list[Mesh]:
    """Four legs under a rectangle: square or round, straight or tapered and splayed."""
    outline = ROUND if rng.random() < 0.4 else RECTANGLE
    taper, splay = (0.6, 0.06 * top) if rng.random() < 0.4 else (1.0, 0.0)
    r = thickness / 2
    return [
        loft(outline, [(a + i * splay, b + j * splay, 0, r * taper, r * taper), (a, b, top, r, r)])
        for i, a in ((-1, x[0] + r), (1, x[1] - r))
        for j, b in ((-1, y[0] + r), (1, y[1] - r))
    ]


def cushion(x: Span, y: Span, z: Span) -> Mesh:
    """A box with soft edges."""
    a, b, half_x, half_y = sum(x) / 2, sum(y) / 2, (x[1] - x[0]) / 2, (y[1] - y[0]) / 2
    r = min(0.04, 0.4 * (z[1] - z[0]), 0.5 * half_x, 0.5 * half_y)
    levels = [(z[0], r), (z[0] + r, 0), (z[1] - r, 0), (z[1], r)]
    return loft(oval(10), [(a, b, level, half_x - cut, half_y - cut) for level, cut in levels])


def leaned(parts: list[Mesh], slope: float, base: float) -> list[Mesh]:
    """Parts sheared backwards by `slope` for each metre above the height `base`."""
    shear = np.eye(4)
    shear[1, 2:] = slope, -slope * base
    return [moved(part, shear) for part in parts]


def pedestal(top: float, radius: float, spokes: int) -> list[Mesh]:
    """A column on a star of `spokes` feet, or on a disc where there are none."""
    column = box(centred(0.07), centred(0.07), (0.02, top), ROUND)
    if not spokes:
        return [column, loft(ROUND, [(0, 0, 0, radius, radius), (0, 0, 0.06, 0.04, 0.04)])]
    foot = [
        box((0, radius), centred(0.045), (0.05, 0.09)),
        box((radius - 0.05, radius), centred(0.05), (0, 0.05), ROUND),
    ]
    turns = 2 * np.pi * np.arange(spokes) / spokes
    return [column, *(moved(part, placement(turn)) for turn in turns for part in foot)]


def drawers(x: Span, y: Span, z: Span, rows: int, columns: int = 1) -> list[Mesh]:
    """A case with drawer fronts and handles."""
    parts = [box(x, y, z)]
    for across in divided((x[0] + 0.02, x[1] - 0.02), columns, 0.025):
        for up in divided((z[0] + 0.02, z[1] - 0.02), rows, 0.025):
            a, b = sum(across) / 2, sum(up) / 2
            parts.append(box(across, (y[0] - 0.018, y[0]), up))
            parts.append(box((a - 0.05, a + 0.05), (y[0] - 0.045, y[0]), (b - 0.01, b + 0.01)))
    return parts


def slab(x: Span, y: Span, top: float, overhang: float = 0.0, thickness: float = 0.03) -> Mesh:
    """A level board whose upper face is at `top`."""
    x, y = (x[0] - overhang, x[1] + overhang), (y[0] - overhang, y[1] + overhang)
    return box(x, y, (top - thickness, top))
