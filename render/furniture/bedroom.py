"""Further styles of bed, dresser and night stand. Each recipe draws its dimensions, in metres."""

from numpy.random import Generator

from render.furniture.parts import (
    ROUND,
    centred,
    curved_panel,
    divided,
    drape,
    drawers,
    ends,
    leaned,
    legs,
    pad,
    slab,
)
from render.mesh import Mesh
from render.shapes import Span, box

BED_WIDTHS = 0.97, 1.37, 1.52, 1.52, 1.9  # single, double, queen (the commonest) and king


def made_bed(rng: Generator) -> list[Mesh]:
    """Under a duvet, with an arched headboard."""
    parts, x, y, top = _bedding(rng, rng.uniform(0.008, 0.025))
    head = (0, top + rng.uniform(0.35, 0.8))
    return [
        *parts,
        curved_panel(x[1] - x[0] + 0.08, y[1] + 0.04, head, 0, 0.07, rng.uniform(0, 0.25)),
    ]


def unmade_bed(rng: Generator) -> list[Mesh]:
    """A mattress with rumpled covers, and no headboard."""
    return _bedding(rng, rng.uniform(0.025, 0.06))[0]


def poster_bed(rng: Generator) -> list[Mesh]:
    """With boards at both ends, between posts that may be tall."""
    parts, x, y, top = _bedding(rng, rng.uniform(0.008, 0.035))
    head, foot, post = rng.uniform((0.45, -0.05, 0.02), (0.8, 0.25, 0.12))
    for end, tall in ((y[1] + 0.05, top + head), (y[0] - 0.08, top + foot)):
        parts.append(curved_panel(x[1] - x[0], end, (0.2, tall), 0, 0.05, 0.12))
        reach = top + head + 0.4 if post > 0.1 else tall + post
        parts += [box(side, (end - 0.04, end + 0.04), (0, reach), ROUND) for side in ends(x, 0.08)]
    return parts


def tallboy(rng: Generator) -> list[Mesh]:
    """A high chest on a plinth, under a cornice."""
    return _chest(rng, *rng.uniform((0.65, 0.4, 1.05), (1.05, 0.52, 1.48)))


def sideboard(rng: Generator) -> list[Mesh]:
    """A long, low chest."""
    return _chest(rng, *rng.uniform((1.2, 0.42, 0.72), (1.8, 0.54, 1.0)))


def plain_chest(rng: Generator) -> list[Mesh]:
    """Three or four drawers, one above another."""
    return _chest(rng, *rng.uniform((0.7, 0.4, 0.75), (1.1, 0.52, 1.1)))


def bedside_chest(rng: Generator) -> list[Mesh]:
    """A small chest, as high as a mattress."""
    return _chest(rng, *rng.uniform((0.45, 0.36, 0.55), (0.75, 0.48, 0.78)))


def bedside_cubby(rng: Generator) -> list[Mesh]:
    """An open compartment above a drawer."""
    width, depth, top, opening = rng.uniform((0.38, 0.34, 0.5, 0.14), (0.6, 0.45, 0.72, 0.28))
    x, y, z = centred(width), centred(depth), (top - opening, top)
    parts = [slab(x, y, top, 0.01), *drawers(x, y, (0, top - opening), 1)]
    return [*parts, box(x, (y[1] - 0.02, y[1]), z), *(box(end, y, z) for end in ends(x, 0.02))]


def _bedding(rng: Generator, folds: float) -> tuple[list[Mesh], Span, Span, float]:
    """A mattress with its cover and pillows, then its spans in x and y and its height."""
    width = rng.choice(BED_WIDTHS) + rng.uniform(0, 0.1)
    length, top, hem, pillow = rng.uniform((1.92, 0.45, 0.03, 0.12), (2.1, 0.75, 0.3, 0.4))
    x, y = centred(width), centred(length)
    inner = centred(width - 0.1), centred(length - 0.1)
    parts = [
        drape(rng, x, y, (hem, top), folds),
        box(*inner, (0.15, top - 0.02)),
        *legs(rng, *inner, 0.15, 0.06),
    ]
    rest = (y[1] - 0.67 + pillow, y[1] - 0.15)  # a pillow that stands higher is thinner
    pillows = [
        pad(across, rest, (top, top + pillow), 3)
        for across in divided(inner[0], round(width / 0.75), 0.04)
    ]
    return parts + leaned(pillows, 0.35, top), x, y, top


def _chest(rng: Generator, width: float, depth: float, top: float) -> list[Mesh]:
    x, y = centred(width), centred(depth)
    foot, overhang, thick = rng.uniform((0.04, 0, 0.02), (0.14, 0.03, 0.05))
    parts = drawers(
        x, y, (foot, top - thick), round((top - foot) / 0.24), max(1, int(width / 0.58))
    )
    parts.append(slab(x, y, top, overhang, thick))
    return parts + (
        [slab(x, y, foot, overhang, foot)] if rng.random() < 0.6 else legs(rng, x, y, foot, 0.07)
    )
