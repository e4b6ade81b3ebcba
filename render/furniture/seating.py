"""Further styles of chair and sofa. Each recipe draws its dimensions, in metres."""

import numpy as np
from numpy.random import Generator

from render.camera import placement
from render.furniture.parts import (
    ROUND,
    ROUNDED,
    centred,
    curved_panel,
    cushion,
    divided,
    ends,
    leaned,
    legs,
    pad,
    pedestal,
    slab,
    stretchers,
)
from render.mesh import Mesh
from render.shapes import Span, box, join, moved, rod, tube


def dining_chair(rng: Generator) -> list[Mesh]:
    """A curved rail over a splat, spindles or a ladder, with stretchers."""
    width, depth, seat, top, bend = rng.uniform(
        (0.42, 0.4, 0.43, 0.82, 0.01), (0.54, 0.5, 0.5, 1.1, 0.07)
    )
    x, y, kind = centred(width), centred(depth), rng.integers(3)
    parts = [
        cushion(x, y, (seat - rng.uniform(0.04, 0.1), seat)),
        *legs(rng, x, y, seat - 0.03, 0.042),
    ]
    if rng.random() < 0.6:
        parts += stretchers(x, y, rng.uniform(0.12, 0.26))
    rear = y[1] + bend - 0.02
    back = [box(post, (y[1] - 0.04, y[1]), (seat - 0.03, top - 0.02)) for post in ends(x, 0.04)]
    back.append(curved_panel(width, rear, (top - rng.uniform(0.07, 0.16), top), bend, 0.03, 0.03))
    if kind == 0:
        back.append(
            box(centred(rng.uniform(0.1, 0.25)), (rear - 0.02, rear), (seat - 0.02, top - 0.05))
        )
    elif kind == 1:
        for u in np.linspace(-0.6, 0.6, rng.integers(3, 7)):
            back.append(
                rod(
                    (0.4 * u * width, y[1] - 0.02, seat),
                    (u * width / 2, rear - bend * u**2, top - 0.04),
                    0.014,
                )
            )
    else:
        back += [
            curved_panel(width, rear, z, bend, 0.02)
            for z in divided((seat + 0.1, top - 0.2), 2, 0.07)
        ]
    return parts + _arms(rng, width, y, seat, 0.2) + leaned(back, rng.uniform(0.05, 0.2), seat)


def shell_chair(rng: Generator) -> list[Mesh]:
    """A moulded seat and back on thin legs or a sled, as in schools and waiting rooms."""
    width, depth, seat, top, bend = rng.uniform(
        (0.4, 0.4, 0.4, 0.72, 0.03), (0.52, 0.5, 0.48, 0.9, 0.1)
    )
    x, y = centred(width), centred(depth)
    parts, sled = [box(x, y, (seat - 0.035, seat), ROUNDED)], rng.random() < 0.35
    for side in centred(width - 0.03):
        path = [
            (side, y[1] + 0.05, 0.012),
            (side, y[1] - 0.06, seat - 0.03),
            (side, y[0] + 0.06, seat - 0.03),
            (side, y[0], 0.012),
        ]
        parts += tube(path + path[:1] if sled else path, 0.012)
    low = seat - 0.02 if rng.random() < 0.5 else top - rng.uniform(0.16, 0.28)
    back = [curved_panel(width, y[1] + 0.02, (low, top), bend, 0.025, rng.uniform(0.02, 0.08))]
    back += [
        rod((side, y[1] - 0.02, seat - 0.03), (side, y[1], top - 0.1), 0.012)
        for side in centred(0.7 * width)
    ]
    return parts + _arms(rng, width, y, seat, 0.25) + leaned(back, rng.uniform(0.1, 0.3), seat)


def padded_chair(rng: Generator) -> list[Mesh]:
    """An upholstered dining chair."""
    width, depth, seat, top, thick = rng.uniform(
        (0.44, 0.46, 0.45, 0.82, 0.05), (0.58, 0.56, 0.52, 1.08, 0.11)
    )
    x, y = centred(width), centred(depth)
    parts = [cushion(x, y, (seat - 1.3 * thick, seat)), *legs(rng, x, y, seat - 0.05, 0.05)]
    back = curved_panel(
        width, y[1], (seat - 0.08, top), rng.uniform(0, 0.06), thick, rng.uniform(0, 0.1)
    )
    return parts + _arms(rng, width, y, seat, 0.3) + leaned([back], rng.uniform(0.08, 0.22), seat)


def executive_chair(rng: Generator) -> list[Mesh]:
    """A swivel chair with a rounded back, low or high."""
    width, depth, seat, top, gap = rng.uniform(
        (0.45, 0.45, 0.44, 0.85, -0.03), (0.58, 0.54, 0.56, 1.22, 0.14)
    )
    y = centred(depth)
    parts = [pad(centred(width), y, (seat - 0.11, seat)), *pedestal(seat - 0.08, 0.32, 5)]
    back = [
        pad(
            centred(width * rng.uniform(0.8, 1)),
            (y[1] - 0.06, y[1] + 0.05),
            (seat + gap, top),
            rng.uniform(3, 6),
        ),
        box(centred(0.07), (y[1], y[1] + 0.04), (seat - 0.1, seat + 0.25)),
    ]
    return parts + _arms(rng, width, y, seat, 0.75) + leaned(back, rng.uniform(0.05, 0.25), seat)


def club_chair(rng: Generator) -> list[Mesh]:
    """A stuffed armchair with a high back."""
    return _upholstered(
        rng, 1, rng.uniform(0.46, 0.58), rng.uniform(0.72, 0.88), rng.uniform(0.8, 1.05)
    )


def tub_chair(rng: Generator) -> list[Mesh]:
    """The back curves round into the arms."""
    width, seat, top, foot = rng.uniform((0.6, 0.42, 0.7, 0.03), (0.78, 0.48, 0.9, 0.3))
    x = centred(0.9 * width)
    shell = curved_panel(width, width / 2, (foot, top), 0.7 * width, 0.2, top - seat - 0.17)
    return [
        shell,
        box(x, x, (foot, seat), ROUNDED),
        *legs(rng, centred(0.7 * width), centred(0.7 * width), foot, 0.05),
    ]


def stuffed_sofa(rng: Generator) -> list[Mesh]:
    """Deep and soft, with rolled arms."""
    return _upholstered(
        rng, int(rng.integers(2, 4)), *rng.uniform((0.54, 0.85, 0.78), (0.7, 1.05, 1.0))
    )


def futon(rng: Generator) -> list[Mesh]:
    """One folded mattress in an open frame."""
    width, depth, seat, top = rng.uniform((1.4, 0.7, 0.38, 0.75), (2.1, 0.9, 0.48, 0.95))
    x, y = centred(width), centred(depth)
    parts = [cushion(x, y, (seat - 0.2, seat)), *legs(rng, x, y, seat - 0.18, 0.06)]
    back = cushion(x, (y[1] - 0.2, y[1]), (seat - 0.1, top))
    return parts + _arms(rng, width, y, seat, 0.7) + leaned([back], rng.uniform(0.15, 0.45), seat)


def corner_sofa(rng: Generator) -> list[Mesh]:
    """Two rows of seats at a right angle."""
    place, depth, seat, top = rng.uniform((0.52, 0.8, 0.4, 0.72), (0.6, 0.92, 0.47, 0.92))

    def row(seats: int) -> Mesh:
        """From the corner at the origin along +x, with its back on y = 0."""
        length = depth + seats * place
        parts = [
            box((0, length), (-depth, 0), (0, seat - 0.13)),
            box((0, length), (-0.15, 0), (0, top - 0.1)),
        ]
        for x in divided((0.15, length), seats + 1, 0.0):
            parts += [
                cushion(x, (-depth, -0.15), (seat - 0.14, seat)),
                pad(x, (-0.38, -0.08), (seat - 0.03, top)),
            ]
        return join([*parts, cushion((length, length + 0.17), (-depth, 0), (0, seat + 0.18))])

    mirror = np.diag([-1.0, 1, 1, 1])
    whole = join(
        [
            row(int(rng.integers(2, 4))),
            moved(row(int(rng.integers(1, 3))), placement(np.pi / 2) @ mirror),
        ]
    )
    return [moved(whole, mirror) if rng.random() < 0.5 else whole]


def _upholstered(rng: Generator, seats: int, place: float, depth: float, top: float) -> list[Mesh]:
    seat, arm, elbow, foot = rng.uniform((0.42, 0.12, 0.12, 0.02), (0.5, 0.26, 0.24, 0.12))
    x, y, outer = centred(seats * place), centred(depth), centred(seats * place + 2 * arm)
    parts = [box(outer, (y[0] + 0.04, y[1]), (foot, seat - 0.14)), *legs(rng, outer, y, foot, 0.07)]
    back = [cushion(outer, (y[1] - 0.18, y[1]), (seat - 0.16, top - rng.uniform(0, 0.12)))]
    for across in divided(x, seats, -0.03):
        parts.append(pad(across, (y[0] - 0.02, y[1] - 0.2), (seat - 0.18, seat), 7))
        back.append(pad(across, (y[1] - 0.38, y[1] - 0.08), (seat - 0.04, top), 5))
    for side in ends(outer, arm):
        middle, level = sum(side) / 2, seat + elbow - 0.55 * arm
        parts.append(box(side, (y[0] + 0.04, y[1]), (foot, level)))
        parts.append(rod((middle, y[0] + 0.02, level), (middle, y[1], level), 0.6 * arm))
    return parts + leaned(back, rng.uniform(0.08, 0.28), seat)


def _arms(rng: Generator, width: float, y: Span, seat: float, chance: float) -> list[Mesh]:
    """Two open arms, or none."""
    if rng.random() > chance:
        return []
    elbow, front = seat + rng.uniform(0.17, 0.25), y[0] + rng.uniform(0.02, 0.14)
    parts = []
    for side in ends(centred(width + 0.08), 0.05):
        parts += [
            slab(side, (front, y[1] + 0.02), elbow),
            box(side, (front, front + 0.04), (seat - 0.06, elbow), ROUND),
        ]
    return parts
