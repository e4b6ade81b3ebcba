"""Parts that several kinds of furniture share. Lengths are in metres, and the front faces -y."""

import itertools
from collections.abc import Callable

import numpy as np

from render.camera import placement
from render.mesh import Mesh
from render.shapes import RECTANGLE, Span, box, loft, moved, oval

Recipe = Callable[[np.random.Generator], list[Mesh]]

ROUND = oval()
ROUNDED = oval(6)
_CUSHION = oval(10)
_PAD_LEVELS = np.array([-0.97, -0.75, -0.3, 0.3, 0.75, 0.97])  # shares of half the height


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
    return loft(_CUSHION, [(a, b, level, half_x - cut, half_y - cut) for level, cut in levels])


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


def stretchers(x: Span, y: Span, level: float, thickness: float = 0.025) -> list[Mesh]:
    """A level frame of four bars, as between legs."""
    z = (level, level + thickness)
    return [box(end, y, z) for end in ends(x, thickness)] + [
        box(x, end, z) for end in ends(y, thickness)
    ]


def pad(x: Span, y: Span, z: Span, power: float = 4.0) -> Mesh:
    """A stuffed box, rounded all over: an ellipsoid at a `power` of 2, and squarer above."""
    (a, half_x), (b, half_y), (c, half_z) = (((s + e) / 2, (e - s) / 2) for s, e in (x, y, z))
    widths = (1 - np.abs(_PAD_LEVELS) ** power) ** (1 / power)
    rings = zip(c + half_z * _PAD_LEVELS / _PAD_LEVELS[-1], widths, strict=True)
    return loft(oval(power), [(a, b, level, half_x * w, half_y * w) for level, w in rings])


def curved_panel(
    width: float, y: float, z: Span, bend: float, thickness: float, dome: float = 0.0
) -> Mesh:
    """An upright panel at `y`, whose sides come forward by `bend` and are lower by `dome`."""
    across = np.linspace(-1, 1, 7)
    rings = [
        (
            sum(z) / 2 - dome * u**4 / 2,
            y - bend * u**2,
            u * width / 2,
            (z[1] - z[0] - dome * u**4) / 2,
            thickness / 2,
        )
        for u in across
    ]
    lying = loft(RECTANGLE, rings)  # lofts run along z, so exchange x and z
    return Mesh(lying.vertices[:, ::-1], lying.faces)


def drape(rng: np.random.Generator, x: Span, y: Span, z: Span, folds: float) -> Mesh:
    """A cloth that lies on a box and hangs down to its lower edge, with folds about that high."""
    inner = np.array([0, 0.04, 0.17, 0.33, 0.5, 0.67, 0.83, 0.96, 1])
    shares = np.concatenate([[-0.015], inner, [1.015]])
    count = len(shares)
    u, v = np.meshgrid(x[0] + shares * (x[1] - x[0]), y[0] + shares * (y[1] - y[0]))
    heights = np.full((count, count), z[0])
    heights[1:-1, 1:-1] = z[1]
    heights[2:-2, 2:-2] += folds * (0.5 + np.abs(rng.standard_normal((count - 4, count - 4))))
    vertices = np.stack([u, v, heights], axis=-1)
    vertices[..., :2] += rng.normal(0, 0.4 * folds, (count, count, 2))
    corner = np.arange(count**2, dtype=np.int32).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    faces = corner + np.array([0, 1, count + 1, 0, count + 1, count], np.int32)
    return Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3))
