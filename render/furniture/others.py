"""Things of none of the ten classes. Each recipe draws its own proportions, in metres."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from render.camera import placement
from render.furniture.parts import (
    ROUND,
    ROUNDED,
    Recipe,
    centred,
    cushion,
    divided,
    ends,
    pedestal,
    slab,
)
from render.mesh import Mesh
from render.shapes import (
    OCTAGON,
    RECTANGLE,
    ball,
    box,
    grounded,
    join,
    lathe,
    loft,
    moved,
    oval,
    rod,
    tipped,
    tube,
)

DIAGONALS = 0.03, 5.0  # metres, the least and the greatest
ABSTRACT_DIAGONALS = 0.04, 4.0  # of the shapes that have no size of their own
HEXAGON = oval(sides=6)


def make_other(rng: Generator, recipes: Sequence[Recipe] | None = None) -> Mesh:
    """A thing in metres that stands on z = 0, by any of `recipes` or else of all there are."""
    recipes = recipes or ALL
    thing = grounded(join(recipes[int(rng.integers(len(recipes)))](rng)))
    diagonal = float(np.linalg.norm(thing.extents))
    return moved(thing, placement(scale=np.clip(diagonal, *DIAGONALS) / diagonal))


def floor_lamp(rng: Generator) -> list[Mesh]:
    """On a disc or a tripod, straight or arched."""
    top, foot, shade = rng.uniform((1.1, 0.12, 0.1), (1.7, 0.25, 0.28))
    reach = rng.uniform(0.2, 0.7) if rng.random() < 0.3 else 0.0
    if rng.random() < 0.25:
        parts = _around(rod((1.5 * foot, 0, 0), (0, 0, 0.8 * top), 0.015), 3)
        parts += tube([(0, 0, 0.8 * top), (reach, 0, top + 0.05)], 0.015)
    else:
        path = [(0, 0, 0), (0, 0, 0.85 * top), (reach / 2, 0, top), (reach, 0, top + 0.05)]
        parts = [lathe([(0, foot), (0.03, foot)]), *tube(path, rng.uniform(0.01, 0.025))]
    return [*parts, moved(_shade(rng, shade), placement(position=(reach, 0, top)))]


def table_lamp(rng: Generator) -> list[Mesh]:
    """A shade on a turned body, or on a jointed arm."""
    top, foot, shade = rng.uniform((0.2, 0.05, 0.08), (0.45, 0.1, 0.2))
    if rng.random() < 0.3:
        path = [(0, 0, 0), (-0.1, 0, 0.7 * top), (0.15, 0, top + 0.05)]
        head = moved(_shade(rng, 0.5 * shade), placement(position=(0.15, 0, top)))
        return [lathe([(0, foot), (0.02, foot)]), *tube(path, 0.01), head]
    radii = [foot, *rng.uniform(0.15, 1.2, 3) * foot, 0.012]
    body = lathe(zip(np.linspace(0, top + 0.02, len(radii)), radii, strict=True))
    return [body, moved(_shade(rng, shade), placement(position=(0, 0, top)))]


def plant(rng: Generator, height: float | None = None) -> list[Mesh]:
    """Long leaves or a bush, in a pot."""
    height = height or _log_uniform(rng, 0.4, 2.0)
    rim, radius, spread = height * rng.uniform((0.15, 0.08, 0.15), (0.35, 0.17, 0.4))
    parts, bushy = [lathe([(0, 0.7 * radius), (rim, radius)], _outline(rng))], rng.random() < 0.5
    for _ in range(rng.integers(4, 10)):
        tip = np.array([*rng.uniform(-spread, spread, 2), height * rng.uniform(0.5, 1)])
        if bushy:
            parts += [
                rod((0, 0, rim), tip, 0.01 * height),
                ball(tip, spread * rng.uniform(0.2, 0.6, 3)),
            ]
        else:
            x, y, z = tip
            rings = [
                (0, 0, rim, 0.01 * height),
                (0.4 * x, 0.4 * y, 0.8 * z, 0.05 * height),
                (x, y, z, 0.004),
            ]
            parts.append(loft(RECTANGLE, [(a, b, c, w, 0.3 * w) for a, b, c, w in rings]))
    return parts


def house_plant(rng: Generator) -> list[Mesh]:
    """A plant that fits on a table."""
    return plant(rng, rng.uniform(0.15, 0.5))


def bottle(rng: Generator) -> list[Mesh]:
    """Round or flat, sometimes with a spray head."""
    top, radius, shoulder, neck = rng.uniform((0.1, 0.02, 0.45, 0.2), (0.34, 0.055, 0.8, 0.6))
    profile = [(0, radius), (0.25 * top, radius * rng.uniform(0.8, 1.1)), (shoulder * top, radius)]
    profile += [((shoulder + 0.13) * top, neck * radius), (top, neck * radius)]
    flat = rng.random() < 0.35
    parts = [lathe(profile, ROUNDED * (1.2, 0.6) if flat else ROUND)]
    if rng.random() < 0.2:
        parts.append(box((-0.02, 0.05), centred(0.025), (top, top + 0.03)))
    return parts


def cup(rng: Generator) -> list[Mesh]:
    """A mug, a beaker, a jug or a pan."""
    radius = _log_uniform(rng, 0.03, 0.11)
    top, base = radius * rng.uniform((0.8, 0.6), (3.0, 1.0))
    parts, handle = [_vessel(base, radius, top, ROUND)], rng.random()
    if handle < 0.6:
        arc = np.linspace(0, np.pi, 6)
        x, z = (
            0.9 * (base + radius) / 2 + 0.8 * radius * np.sin(arc),
            top * (0.52 + 0.3 * np.cos(arc)),
        )
        parts += tube(np.column_stack([x, 0 * x, z]), 0.13 * radius)
    elif handle < 0.75:
        parts.append(rod((radius, 0, 0.9 * top), (2.8 * radius, 0, top), 0.12 * radius))
    return parts


def bowl(rng: Generator) -> list[Mesh]:
    """A bowl, a plate or a tray."""
    radius = _log_uniform(rng, 0.05, 0.18)
    top, base = radius * rng.uniform((0.15, 0.35), (0.9, 0.8))
    return [_vessel(base, radius, top, _outline(rng))]


def basket(rng: Generator) -> list[Mesh]:
    """A bin, a bucket or a laundry basket."""
    radius, top, base = rng.uniform((0.11, 0.25, 0.7), (0.24, 0.7, 1.0))
    return [_vessel(base * radius, radius, top, _outline(rng))]


def can(rng: Generator) -> list[Mesh]:
    """A tin, a jar or a roll."""
    radius, top, lid = rng.uniform((0.02, 0.03, 0.7), (0.07, 0.24, 1.05))
    return [
        lathe([(0, radius), (0.88 * top, radius), (0.92 * top, lid * radius), (top, lid * radius)])
    ]


def books(rng: Generator) -> list[Mesh]:
    """A packet, a pile of books or papers, or a row of them."""
    if rng.random() < 0.35:
        return [
            box(x, centred(rng.uniform(0.14, 0.22)), (0, rng.uniform(0.18, 0.3)))
            for x in divided((0, rng.uniform(0.08, 0.4)), int(rng.integers(2, 7)), 0.002)
        ]
    width, depth, thick = rng.uniform((0.06, 0.04, 0.015), (0.35, 0.25, 0.1))
    return [
        moved(
            box(centred(width), centred(depth), (n * thick, (n + 1) * thick)),
            placement(rng.normal(0, 0.2)),
        )
        for n in range(rng.integers(1, 4))
    ]


def bundle(rng: Generator) -> list[Mesh]:
    """A bag, a pillow or a heap of clothes."""
    size = rng.uniform(0.12, 0.3)
    return [
        ball(rng.uniform(-0.5, 0.5, 3) * size * (1, 1, 0.3), size * rng.uniform(0.3, (1, 1, 0.7)))
        for _ in range(rng.integers(1, 5))
    ]


def tool(rng: Generator) -> list[Mesh]:
    """A handle with a head, as of a hammer or a drill, standing or lying."""
    length, grip, reach, head = rng.uniform((0.1, 0.008, 0.02, 0.01), (0.3, 0.022, 0.11, 0.035))
    parts = [
        rod((0, 0, 0), (rng.uniform(0, 0.03), 0, length), grip, rng.uniform(0.5, 1.2)),
        rod(
            (-reach * rng.uniform(0.3, 1), 0, length), (reach, 0, length), head, rng.uniform(0.3, 1)
        ),
    ]
    if rng.random() < 0.4:
        return [*parts, box((-0.03, 0.07), centred(0.06), (0, 0.04), ROUNDED)]
    return [moved(join(parts), tipped(np.pi / 2) @ placement(np.pi / 2))]


def machine_part(rng: Generator) -> list[Mesh]:
    """A gear, a flange or a bracket, with bosses and ribs."""
    thick = rng.uniform(0.08, 0.4)
    if rng.random() < 0.5:
        bore, hub, top = rng.uniform((0.1, 0.35, 0.45), (0.3, 0.7, 2.0))
        profile = [(0, 1), (thick, 1), (thick, hub), (top, hub), (top, bore), (0.01, bore)]
        tooth = box((0.8, rng.uniform(1.1, 1.6)), centred(rng.uniform(0.15, 0.4)), (0, thick))
        parts = [
            lathe(profile, HEXAGON if rng.random() < 0.3 else ROUND),
            *_around(tooth, int(rng.integers(11))),
        ]
    else:
        y = centred(rng.uniform(0.5, 2))
        parts = [box((-1, 1), y, (0, thick))]
        for _ in range(rng.integers(1, 5)):
            x, across, top, radius = rng.uniform((-1, y[0], 0.5, 0.1), (1 - thick, y[1], 1.6, 0.4))
            if rng.random() < 0.5:
                parts.append(box((x, x + thick), (y[0], max(across, 0)), (0, top)))
            else:
                parts.append(rod((x, across / 2, 0), (x, across / 2, top), radius))
    return _sized(parts, _log_uniform(rng, 0.035, 0.4))


def gadget(rng: Generator) -> list[Mesh]:
    """A toaster, a printer, a camera or a speaker: a case with knobs, a lens or a tray."""
    width, depth, top = _log_uniform(rng, 0.1, 0.45) * rng.uniform(0.4, 1.1, 3)
    parts = [
        box(centred(width), centred(depth), (0, top), ROUNDED if rng.random() < 0.5 else RECTANGLE)
    ]
    for _ in range(rng.integers(1, 4)):
        x, z, out, radius = rng.uniform((-0.3, 0.3, 0.55, 0.05), (0.3, 0.7, 1.1, 0.3))
        if rng.random() < 0.5:
            parts.append(
                rod((x * width, 0, z * top), (x * width, -out * depth, z * top), radius * top)
            )
        else:
            parts.append(
                box(
                    (x * width, (x + radius) * width), centred(z * depth), (top, top * (1 + radius))
                )
            )
    return parts


def appliance(rng: Generator) -> list[Mesh]:
    """A refrigerator or a wardrobe, or a washing machine with its round door."""
    width, depth = rng.uniform((0.55, 0.55), (0.95, 0.72))
    x, front = centred(width), -depth / 2
    if rng.random() < 0.3:
        door = rod((0, 0, 0.45), (0, front - 0.06, 0.45), 0.24, 0.9)
        panel = box(x, (-front - 0.1, -front), (0.85, rng.uniform(0.87, 1.05)))
        return [box(x, centred(depth), (0, 0.85)), door, panel]
    top = rng.uniform(1.6, 2.2)
    parts = [box(x, centred(depth), (0, top))]
    for leaf in divided(x, int(rng.integers(1, 3)), 0.02):
        parts.append(box(leaf, (front - 0.04, front), (0.08, top)))
        parts.append(box((leaf[0] + 0.03, leaf[0] + 0.06), (front - 0.09, front), (0.9, 1.3)))
    return parts


def shelving(rng: Generator) -> list[Mesh]:
    """A tall bookcase or a rack, partly filled."""
    width, depth, top = rng.uniform((0.5, 0.25, 1.4), (1.8, 0.5, 2.3))
    x, y = centred(width), centred(depth)
    sides = [y] if rng.random() < 0.65 else ends(y, 0.035)
    parts = [box(post, side, (0, top)) for post in ends(x, 0.03) for side in sides]
    if len(sides) == 1:
        parts.append(box(x, (y[1] - 0.015, y[1]), (0, top)))
    for level in np.linspace(0.08, top, rng.integers(4, 7)):
        parts.append(slab(x, y, level))
        if level < top - 0.1 and rng.random() < 0.7:
            left, right = np.sort(rng.uniform(*x, 2))
            parts.append(
                box((left, right), (y[0] + 0.04, y[1]), (level, level + rng.uniform(0.1, 0.25)))
            )
    return parts


def ladder(rng: Generator) -> list[Mesh]:
    """A ladder, a step ladder or a flight of stairs."""
    top, half, lean = rng.uniform((0.9, 0.18, 0.15), (3.2, 0.3, 0.35))
    levels, kind = np.arange(0.25, top, 0.27), rng.integers(3)
    if kind == 0:
        return [box(centred(4 * half), (z, top + 0.25), (z - 0.25, z + 0.02)) for z in levels]
    side = [rod((x, -lean * top, 0), (x, 0, top), 0.025) for x in (-half, half)]
    side += [
        slab(centred(2 * half), (lean * (z - top) - 0.04, lean * (z - top) + 0.04), z)
        for z in levels
    ]
    return _around(join(side), int(kind))


def pillar(rng: Generator) -> list[Mesh]:
    """A column, a post or a bollard."""
    top = _log_uniform(rng, 0.7, 4.5)
    radius, base, capital = rng.uniform((0.03 * top, 1, 0.5), (0.1 * top, 1.8, 1.8))
    profile = [
        (0, base),
        (0.06, base),
        (0.09, 1),
        (0.9, rng.uniform(0.7, 1)),
        (0.95, capital),
        (1, capital),
    ]
    return [lathe([(z * top, r * radius) for z, r in profile], _outline(rng))]


def stand(rng: Generator) -> list[Mesh]:
    """A coat stand, a fan or a sign on a post."""
    top, radius = rng.uniform((1.0, 0.15), (1.9, 0.28))
    parts = pedestal(top, radius, int(rng.choice([0, 3, 4])))
    if rng.random() < 0.5:
        return [*parts, rod((0, -0.12, top), (0, 0, top), radius)]
    return parts + _around(
        rod((0, 0, top - 0.25), (radius, 0, top), 0.015), int(rng.integers(3, 7))
    )


def panel(rng: Generator) -> list[Mesh]:
    """A door, a radiator or a fence."""
    if rng.random() < 0.4:
        width, top = rng.uniform((0.7, 1.9), (1.2, 2.3))
        return [
            box(centred(width), centred(0.05), (0, top)),
            ball((0.4 * width, -0.06, 1), (0.06, 0.04, 0.03)),
        ]
    width, top, thick = rng.uniform((0.5, 0.5, 0.03), (2.5, 1.4, 0.15))
    bars = divided(centred(width), int(rng.integers(5, 14)), 0.03)
    rails = [box(centred(width), centred(0.04), z) for z in ends((0.1 * top, 0.9 * top), 0.05)]
    return rails + [box(bar, centred(thick), (0, top)) for bar in bars]


def figure(rng: Generator) -> list[Mesh]:
    """A person or an animal, from a figurine to life size."""
    plump, limb, head = rng.uniform((0.1, 0.03, 0.07), (0.22, 0.07, 0.17))
    if rng.random() < 0.5:
        hip = rng.uniform(0.2, 0.5)
        parts = [
            ball((0, 0, hip + 0.18), (plump, 0.7 * plump, 0.24)),
            ball((0, 0, hip + 0.4 + head / 2), [head] * 3),
        ]
        for side in (-1, 1):
            hand = (
                side * rng.uniform(0.15, 0.35),
                rng.uniform(-0.25, 0.05),
                hip + rng.uniform(0, 0.5),
            )
            parts.append(
                rod(
                    (side * 0.06, 0, hip + 0.05),
                    (side * 0.1, rng.normal(0, 0.06), 0),
                    1.4 * limb,
                    0.7,
                )
            )
            parts.append(rod((side * 0.8 * plump, 0, hip + 0.33), hand, limb, 0.7))
    else:
        back, half, neck = rng.uniform((0.15, 0.2, 0.05), (0.5, 0.4, 0.4))
        face = (half + head, 0, back + neck)
        parts = [ball((0, 0, back), (half, plump, plump)), ball(face, (1.3 * head, head, head))]
        parts += [rod((0.7 * half, 0, back), face, 1.5 * limb)]
        parts += [
            rod((-0.8 * half, 0, back), (-half - 0.15, 0, back + rng.uniform(-0.1, 0.2)), limb, 0.3)
        ]
        parts += [
            rod((x, y, back), (x, y, 0), limb, 0.7)
            for x in centred(1.3 * half)
            for y in centred(plump)
        ]
    return _sized(parts, _log_uniform(rng, 0.06, 2.0))


def vehicle(rng: Generator) -> list[Mesh]:
    """A cart or a car, from a toy to life size."""
    width, wheel, bonnet, roof, cabin = rng.uniform(
        (0.35, 0.06, 0.2, 0.1, -0.45), (0.5, 0.13, 0.3, 0.25, -0.1)
    )
    y = centred(width)
    parts = [
        cushion(centred(1), y, (wheel, bonnet)),
        cushion((cabin, cabin + 0.5), y, (wheel, bonnet + roof)),
    ]
    parts += [
        rod((x, 0.7 * side, wheel), (x, 1.1 * side, wheel), wheel)
        for x in centred(0.62)
        for side in y
    ]
    return _sized(parts, _log_uniform(rng, 0.06, 5.0))


def vase(rng: Generator) -> list[Mesh]:
    """Any solid of revolution."""
    count = rng.integers(3, 9)
    heights = np.cumsum(rng.uniform(0.05, 1, count))
    radii = rng.uniform(0.2, 1, count) * np.ptp(heights) * rng.uniform(0.15, 0.7)
    return _sized(
        [lathe(zip(heights, radii, strict=True), _outline(rng))], _log_uniform(rng, 0.05, 1.5)
    )


def assembly(rng: Generator) -> list[Mesh]:
    """Blocks, balls and bars, each of which grows out of an earlier one. Half are symmetric."""
    parts, square = [_primitive(rng)], rng.random() < 0.6
    for _ in range(rng.integers(1, 7)):
        host = parts[rng.integers(len(parts))].vertices
        x, y, z = 0.8 * host[rng.integers(len(host))] + 0.2 * host.mean(axis=0)
        yaw, tip = rng.integers(4, size=2) * np.pi / 2 if square else rng.uniform(0, 2 * np.pi, 2)
        parts.append(
            moved(_primitive(rng), placement(yaw, rng.uniform(0.4, 1), (x, y, z)) @ tipped(tip))
        )
    if rng.random() < 0.5:
        parts.append(moved(join(parts), np.diag([-1.0, 1, 1, 1])))
    return _sized(parts, _log_uniform(rng, *ABSTRACT_DIAGONALS))


def pipework(rng: Generator) -> list[Mesh]:
    """A bent pipe, or a frame of bars."""
    steps = np.eye(3)[np.cumsum(rng.integers(1, 3, 8)) % 3] * rng.uniform(0.3, 1, (8, 1))
    path = np.cumsum(steps * rng.choice([-1, 1], (8, 1)), axis=0)[: rng.integers(3, 9)]
    return _sized(tube(path, rng.uniform(0.04, 0.2)), _log_uniform(rng, *ABSTRACT_DIAGONALS))


def _primitive(rng: Generator) -> Mesh:
    a, b, c = np.exp(rng.uniform(-2, 0, 3))
    if rng.random() < 0.2:
        return ball((0, 0, 0), (a, b, c))
    taper = rng.uniform(0.1, 1) if rng.random() < 0.35 else 1
    return loft(_outline(rng), [(0, 0, -c, a, b), (0, 0, c, taper * a, taper * b)])


def _shade(rng: Generator, radius: float) -> Mesh:
    """A drum, a cone, an upturned cone or a globe, which starts at z = 0."""
    if rng.random() < 0.2:
        return ball((0, 0, 0.8 * radius), [radius] * 3)
    lower, upper = ((1, 1), (1, 0.55), (1, 0.25), (0.25, 1))[rng.integers(4)]
    return lathe(
        [(0, lower * radius), (radius * rng.uniform(0.7, 1.6), upper * radius)], _outline(rng)
    )


def _vessel(base: float, rim: float, top: float, outline: np.ndarray) -> Mesh:
    """An open vessel between the radii `base` and `rim`, with a slight belly."""
    wall, belly = 0.07 * min(rim, top), 0.35 * base + 0.65 * rim
    outside = [(0, base), (top / 2, belly), (top, rim)]
    return lathe(outside + [(max(z, wall), r - wall) for z, r in reversed(outside)], outline)


def _outline(rng: Generator) -> np.ndarray:
    return (ROUND, ROUND, ROUND, RECTANGLE, ROUNDED, OCTAGON)[rng.integers(6)]


def _around(part: Mesh, count: int) -> list[Mesh]:
    """Copies at even turns about the z axis."""
    return [moved(part, placement(2 * np.pi * n / count)) for n in range(count)]


def _sized(parts: list[Mesh], diagonal: float) -> list[Mesh]:
    whole = join(parts)
    return [moved(whole, placement(scale=diagonal / float(np.linalg.norm(whole.extents))))]


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


# What a room has on its tables and on its floor, and every recipe. The freest ones count twice.
ON_TABLES = table_lamp, house_plant, bottle, cup, bowl, can, books, tool, gadget
ON_FLOORS = floor_lamp, plant, basket, bundle, appliance, shelving, stand, panel
ALL = (
    *ON_TABLES,
    *ON_FLOORS,
    ladder,
    pillar,
    vehicle,
    pipework,
    *2 * (machine_part, figure, vase, assembly),
)
