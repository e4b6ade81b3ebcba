"""Further styles of bathtub, toilet and monitor. Each recipe draws its dimensions, in metres."""

from numpy.random import Generator

from render.furniture.parts import ROUND, ROUNDED, centred, cushion, leaned, pad
from render.mesh import Mesh
from render.shapes import box, loft, oval, rod


def alcove_tub(rng: Generator) -> list[Mesh]:
    """Low and square, with a flat apron, to be set between three walls."""
    a, b, height, rim = rng.uniform((0.72, 0.35, 0.35, 0.05), (0.85, 0.41, 0.52, 0.11))
    return [_sunken(rng, a, b, height, rim, rng.uniform(4, 8))]


def deck_tub(rng: Generator) -> list[Mesh]:
    """An oval basin, sunk into a broad deck."""
    a, b, height, rim = rng.uniform((0.78, 0.45, 0.45, 0.1), (0.98, 0.62, 0.6, 0.2))
    tap = rod((a - 0.07, 0, height), (a - 0.22, 0, height + 0.14), 0.02)
    return [_sunken(rng, a, b, height, rim, rng.uniform(2, 3)), tap]


def close_coupled_toilet(rng: Generator) -> list[Mesh]:
    """A long bowl under a domed lid, and a cistern that widens upwards."""
    a, b, seat, top, half = rng.uniform(
        (0.18, 0.22, 0.38, 0.7, 0.19), (0.2, 0.26, 0.43, 0.84, 0.26)
    )
    tank = [(0, b + 0.11, seat, 0.85 * half, 0.085), (0, b + 0.11, top - 0.03, half, 0.1)]
    return [
        *_bowl(rng, a, b, seat),
        box(centred(0.22), (0, b + 0.16), (0, seat), ROUNDED),
        loft(oval(rng.uniform(4, 10)), tank),
        cushion(centred(2 * half + 0.02), (b, b + 0.22), (top - 0.04, top)),
    ]


def flush_valve_toilet(rng: Generator) -> list[Mesh]:
    """As in public buildings, with a pipe in place of a cistern."""
    a, b, seat, top = rng.uniform((0.18, 0.23, 0.4, 0.65), (0.2, 0.27, 0.47, 0.85))
    pipe = [
        rod((0, b + 0.08, seat), (0, b + 0.08, top), 0.025),
        rod((0, b + 0.08, top - 0.06), (0.12, b + 0.17, top - 0.06), 0.025),
    ]
    return [*_bowl(rng, a, b, seat), box(centred(0.26), (0, b + 0.18), (0, seat), ROUNDED), *pipe]


def thick_monitor(rng: Generator) -> list[Mesh]:
    """An early, nearly square flat screen with a bulging back."""
    width, aspect, lift = rng.uniform((0.36, 0.72, 0.06), (0.48, 0.86, 0.14))
    top = lift + width * aspect
    screen = [
        box(centred(width), (-0.05, -0.015), (lift, top)),
        pad(centred(0.9 * width), (-0.04, 0.04), (lift, top)),
    ]
    stand = [
        box(centred(0.24), centred(0.19), (0, 0.025), ROUND),
        box(centred(0.08), (0.02, 0.06), (0, lift + 0.12)),
    ]
    return stand + leaned(screen, rng.uniform(0, 0.2), lift)


def wide_monitor(rng: Generator) -> list[Mesh]:
    """A large, thin screen on a bent foot."""
    width, aspect, lift = rng.uniform((0.5, 0.58, 0.07), (0.7, 0.72, 0.2))
    screen = box(centred(width), (-0.05, -0.02), (lift, lift + width * aspect))
    neck = box(centred(0.13), (0.07, 0.085), (0, lift + 0.15))
    parts = [
        box(centred(0.2), (-0.1, 0.085), (0, 0.012)),
        *leaned([neck], -0.09 / (lift + 0.15), 0),
    ]
    return parts + leaned([screen], rng.uniform(0, 0.15), lift)


def _sunken(rng: Generator, a: float, b: float, height: float, rim: float, power: float) -> Mesh:
    """A block of half sides `a` and `b`, with a basin whose outline is `oval(power)`."""
    slope = rng.uniform(0.05, 0.12)  # of the end that one leans on
    basin = [
        (0, 0, height, a - rim, b - rim),
        (slope, 0, 0.07, a - rim - slope - 0.05, b - rim - 0.07),
    ]
    rings = [(0, 0, 0, a, b), (0, 0, height, a, b), *basin]
    block, hollow = loft(oval(60), rings), loft(oval(power), rings)
    outside = len(block.vertices) // 2
    block.vertices[outside:] = hollow.vertices[outside:]
    return block


def _bowl(rng: Generator, a: float, b: float, seat: float) -> list[Mesh]:
    """Of half sides `a` and `b`, with the lid down or up."""
    rings = [(0, 0.05, 0, 0.62 * a, 0.8 * b), (0, 0.06, 0.45 * seat, 0.55 * a, 0.7 * b)]
    rings += [(0, 0.01, 0.75 * seat, 0.9 * a, 0.92 * b), (0, 0, seat, a, b)]
    if rng.random() < 0.6:
        return [
            loft(ROUND, rings),
            pad(centred(2.05 * a), centred(2.05 * b), (seat - 0.01, seat + 0.045), 2.4),
        ]
    rings += [(0, 0, seat, a - 0.06, b - 0.06), (0, 0.03, 0.55 * seat, 0.3 * a, 0.3 * b)]
    return [loft(ROUND, rings), pad(centred(2 * a), (b - 0.04, b), (seat, seat + 1.75 * b), 2.4)]
