"""Further styles of table and desk. Each recipe draws its dimensions, in metres."""

from numpy.random import Generator

from render.furniture.parts import (
    ROUND,
    ROUNDED,
    centred,
    divided,
    drape,
    drawers,
    ends,
    legs,
    pedestal,
    slab,
    stretchers,
)
from render.mesh import Mesh
from render.shapes import RECTANGLE, box, oval, rod


def oval_table(rng: Generator) -> list[Mesh]:
    """Round or oval, on four legs."""
    depth, top = rng.uniform((0.85, 0.72), (1.2, 0.78))
    width = depth * (1 if rng.random() < 0.5 else rng.uniform(1.2, 1.65))
    x, y = centred(0.66 * width), centred(0.66 * depth)
    parts = [box(centred(width), centred(depth), (top - 0.035, top), oval(rng.uniform(2, 2.8)))]
    return [*parts, slab(x, y, top - 0.03, thickness=0.07), *legs(rng, x, y, top - 0.03, 0.065)]


def covered_table(rng: Generator) -> list[Mesh]:
    """Under a cloth."""
    width, depth, top, hang = rng.uniform((0.9, 0.8, 0.73, 0.12), (1.9, 1.05, 0.78, 0.4))
    cloth = drape(rng, centred(width), centred(depth), (top - hang, top), 0.0)
    return [cloth, *legs(rng, centred(width - 0.15), centred(depth - 0.15), top - 0.01, 0.06)]


def chest_table(rng: Generator) -> list[Mesh]:
    """A heavy coffee table: a block, or two boards with legs or panels between."""
    width, depth, top, thick = rng.uniform((0.95, 0.55, 0.36, 0.04), (1.35, 0.9, 0.5, 0.13))
    x, y, kind = centred(width), centred(depth), rng.integers(3)
    parts = [slab(x, y, top, 0.02, thick), slab(x, y, rng.uniform(0.06, 0.16))]
    if kind == 0:
        return [*parts, box(x, y, (0, top - thick))]
    return parts + (
        [box(end, y, (0, top)) for end in ends(x, 0.05)]
        if kind == 1
        else legs(rng, x, y, top, 0.08)
    )


def long_table(rng: Generator) -> list[Mesh]:
    """For a classroom or a meeting, on thin legs or two T-shaped feet."""
    width, depth, top = rng.uniform((1.4, 0.6, 0.62), (2.15, 1.1, 0.76))
    x, y = centred(width - 0.25), centred(depth - 0.12)
    parts = [
        box(
            centred(width),
            centred(depth),
            (top - 0.035, top),
            ROUNDED if rng.random() < 0.3 else RECTANGLE,
        )
    ]
    if rng.random() < 0.6:
        return parts + legs(rng, x, y, top - 0.03, 0.04)
    return parts + [
        part
        for end in ends(x, 0.06)
        for part in (box(end, centred(0.08), (0, top)), slab(end, y, 0.04))
    ]


def side_table(rng: Generator) -> list[Mesh]:
    """Small, square or round, on legs or a pedestal."""
    width, top = rng.uniform((0.42, 0.45), (0.75, 0.7))
    x, is_round = centred(width), rng.random() < 0.45
    parts = [box(x, x, (top - rng.uniform(0.025, 0.07), top), ROUND if is_round else RECTANGLE)]
    if is_round and rng.random() < 0.5:
        return parts + pedestal(top - 0.02, 0.35 * width, int(rng.choice([0, 3])))
    inner = centred(width * (0.68 if is_round else 0.94))
    parts += legs(rng, inner, inner, top - 0.02, 0.045)
    return [*parts, slab(inner, inner, 0.18)] if rng.random() < 0.4 else parts


def round_coffee_table(rng: Generator) -> list[Mesh]:
    """Low, round or oval, on slanting legs."""
    depth, stretch, top = rng.uniform((0.6, 1, 0.38), (0.9, 1.6, 0.5))
    width = depth * stretch
    parts = [box(centred(width), centred(depth), (top - 0.04, top), ROUND)]
    feet = RECTANGLE * (0.3 * width, 0.3 * depth)
    return parts + [rod((x, y, 0), (0.8 * x, 0.8 * y, top - 0.03), 0.018, 1.6) for x, y in feet]


def writing_desk(rng: Generator) -> list[Mesh]:
    """Shallow drawers on legs."""
    width, depth, top = rng.uniform((0.95, 0.48, 0.73), (1.5, 0.68, 0.79))
    x, y = centred(width), centred(depth)
    parts = [slab(x, y, top, 0.02), *legs(rng, x, y, top - 0.03, 0.05)]
    parts += drawers(x, y, (top - 0.16, top - 0.03), 1, int(rng.integers(1, 4)))
    if rng.random() < 0.4:
        parts += drawers(ends(x, 0.38)[rng.integers(2)], y, (top - 0.45, top - 0.15), 2)
    return parts


def office_desk(rng: Generator) -> list[Mesh]:
    """A long top on a metal frame, often with a filing cabinet below."""
    width, depth, top = rng.uniform((1.3, 0.6, 0.7), (2.1, 0.85, 0.76))
    x, y = centred(width), centred(depth)
    parts = [
        slab(x, y, top),
        *stretchers(x, y, top - 0.07, 0.04),
        *legs(rng, x, y, top - 0.03, 0.045),
    ]
    if rng.random() < 0.5:
        parts.append(box(x, (y[1] - 0.06, y[1] - 0.04), (0.3, top)))
    if rng.random() < 0.7:
        parts += drawers(
            ends(centred(width - 0.15), 0.42)[rng.integers(2)],
            (y[0] + 0.05, y[1]),
            (0, top - 0.1),
            3,
        )
    return parts


def computer_desk(rng: Generator) -> list[Mesh]:
    """Side panels, a keyboard tray and open shelves."""
    width, depth, top = rng.uniform((0.85, 0.48, 0.72), (1.35, 0.62, 0.78))
    x, y = centred(width), centred(depth)
    bay = (x[1] - 0.3, x[1])
    parts = [
        slab(x, y, top),
        slab((x[0], bay[0]), (y[0] - rng.uniform(0, 0.2), 0.1), top - 0.11, thickness=0.02),
    ]
    parts += [box(panel, y, (0, top)) for panel in (*ends(x, 0.025), ends(bay, 0.025)[0])]
    parts += [slab(bay, y, 0.08), slab(bay, y, rng.uniform(0.35, 0.58))]
    return [*parts, box(x, (y[1] - 0.02, y[1]), (rng.uniform(0.2, 0.5), top))]


def hutch_desk(rng: Generator) -> list[Mesh]:
    """A pedestal desk under tall pigeonholes."""
    width, depth, top, tall = rng.uniform((1.05, 0.52, 0.74, 1.2), (1.55, 0.68, 0.78, 1.7))
    x, y = centred(width), centred(depth)
    shelf, low = (y[1] - 0.28, y[1]), tall - rng.uniform(0.2, 0.35)
    parts = [slab(x, y, top), *drawers(ends(x, 0.4)[rng.integers(2)], y, (0, top - 0.03), 3)]
    parts += [
        box(end, side, (0, z)) for end in ends(x, 0.025) for side, z in ((y, top), (shelf, tall))
    ]
    parts += [box(x, (y[1] - 0.015, y[1]), (0.35, tall)), slab(x, shelf, tall), slab(x, shelf, low)]
    return parts + [
        box((a, a + 0.02), shelf, (low, tall)) for a, _ in divided(x, int(rng.integers(2, 5)), 0)
    ]


def corner_desk(rng: Generator) -> list[Mesh]:
    """Two tops at a right angle."""
    width, reach, depth, top = rng.uniform((1.4, 1.2, 0.55, 0.72), (1.9, 1.7, 0.7, 0.76))
    x, y = centred(width), centred(reach)
    main, side = (y[1] - depth, y[1]), int(rng.integers(2))
    wing, z = ends(x, depth)[side], (0, top - 0.03)
    parts = [
        slab(x, main, top),
        slab(wing, (y[0], main[0]), top),
        box(wing, (y[0], y[0] + 0.03), z),
    ]
    parts += [
        box(ends(x, 0.03)[side], y, (0.3, top)),
        box(x, (y[1] - 0.03, y[1]), (rng.uniform(0, 0.4), top)),
    ]
    return parts + drawers(ends(x, 0.4)[1 - side], main, z, 3)
