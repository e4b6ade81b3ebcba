"""The four basic styles of each class. A recipe takes 0 to 3, and draws its sizes in metres."""

from numpy.random import Generator

from render.furniture.parts import (
    ROUND,
    ROUNDED,
    centred,
    cushion,
    divided,
    drawers,
    ends,
    leaned,
    legs,
    pedestal,
    slab,
)
from render.mesh import Mesh
from render.shapes import RECTANGLE, box, loft, oval


def bathtub(style: int, rng: Generator) -> list[Mesh]:
    """Built in, free-standing, on claw feet, or a wide tub in a surround."""
    a, b, height = rng.uniform((0.72, 0.34, 0.45), (0.92, 0.44, 0.64))
    b *= 1.45 if style == 3 else 1
    outline = oval((12, 2.3, 3, 5)[style])
    base, waist = ((0, 1), (0, rng.uniform(0.6, 0.8)), (0.13, 0.7), (0, 1))[style]
    rim = rng.uniform(0.04, 0.08) * (2 if style == 3 else 1)
    belly = (1 + 2 * waist) / 3 + (1 - waist) / 2
    rings = [
        (0, 0, base, a * waist, b * waist),
        (0, 0, (base + height) / 2, a * belly, b * belly),
        (0, 0, height, a, b),
        (0, 0, height, a - rim, b - rim),
        (0, 0, base + 0.08, 0.9 * waist * (a - rim), 0.8 * waist * (b - rim)),
    ]
    parts = [loft(outline, rings)]
    if style == 2:
        parts += legs(rng, centred(1.15 * a), centred(1.05 * b), base + 0.04, 0.07)
    if rng.random() < 0.6:
        parts.append(box((a - 0.05, a - 0.01), centred(0.04), (height, height + 0.14), ROUND))
        parts.append(box((a - 0.2, a - 0.01), centred(0.04), (height + 0.11, height + 0.14)))
    return parts


def bed(style: int, rng: Generator) -> list[Mesh]:
    """A divan, a bed with head and foot boards, a railed bed, or a low platform."""
    width, length, top, head = rng.uniform((0.95, 1.95, 0.45, 0.85), (1.9, 2.2, 0.65, 1.35))
    top, head = (0.7 * top, 0.75 * head) if style == 3 else (top, head)
    x, y = centred(width), centred(length)
    parts = [cushion(x, y, (top - 0.22, top))]
    parts += [
        cushion(across, (y[1] - 0.5, y[1] - 0.08), (top, top + 0.13))
        for across in divided((x[0] + 0.1, x[1] - 0.1), 1 if width < 1.25 else 2, 0.08)
    ]
    back, front = (y[1], y[1] + 0.06), (y[0] - 0.06, y[0])
    if style == 0:
        return [*parts, box(x, y, (0, top - 0.2)), cushion(x, (y[1], y[1] + 0.12), (0, head))]
    if style == 3:
        wide = centred(width + 0.5)
        return [*parts, slab(x, y, top - 0.2, 0.14, top - 0.2), box(wide, back, (0, head))]
    parts.append(slab(x, y, top - 0.2, thickness=0.1))
    for end, tall in ((back, head), (front, top + rng.uniform(0.05, 0.3))):
        parts += [box(post, end, (0, tall + 0.06)) for post in ends(x, 0.07)]
        if style == 1:
            parts.append(box(x, end, (top - 0.3, tall)))
        else:
            rails = divided(x, round(width / 0.15), 0.12)
            parts += [box(rail, end, (top - 0.3, tall), ROUND) for rail in rails]
            parts.append(box(x, end, (tall - 0.05, tall)))
    return parts


def chair(style: int, rng: Generator) -> list[Mesh]:
    """A slatted dining chair, an office chair, an armchair, or a chair with a panel back."""
    width, depth, seat, top = rng.uniform((0.4, 0.4, 0.42, 0.78), (0.54, 0.52, 0.5, 1.08))
    x, y = centred(width), centred(depth)
    rear = (y[1] - 0.035, y[1])
    posts = [box(post, rear, (seat - 0.02, top)) for post in ends(x, 0.04)]
    if style == 1:
        parts = [cushion(x, y, (seat - 0.08, seat)), *pedestal(seat - 0.05, 0.3, 5)]
        back = [
            box(centred(0.07), rear, (seat - 0.05, top - 0.1)),
            cushion(x, (y[1] - 0.08, y[1]), (seat + rng.uniform(0.03, 0.16), top)),
        ]
    elif style == 2:
        arm, foot = rng.uniform((0.07, 0.08), (0.16, 0.25))
        outer = centred(width + 2 * arm)
        parts = [cushion(x, y, (foot, seat)), *legs(rng, outer, y, foot + 0.04, 0.05)]
        parts += [cushion(side, y, (foot, seat + 0.19)) for side in ends(outer, arm + 0.02)]
        back = [cushion(outer, (y[1] - 0.05, y[1] + 0.1), (foot, top))]
    else:
        parts = [slab(x, y, seat, thickness=0.045), *legs(rng, x, y, seat, 0.04)]
        if style == 3:
            back = [*posts, box(x, rear, (rng.uniform(seat, top - 0.15), top))]
        elif rng.random() < 0.5:
            slats = divided(x, int(rng.integers(4, 7)), 0.05)
            back = [box(slat, rear, (seat, top)) for slat in slats]
            back.append(box(x, rear, (top - 0.07, top)))
        else:
            back = [*posts, *(box(x, rear, z) for z in divided((seat + 0.1, top), 3, 0.06))]
    if style != 2 and rng.random() < (0.7 if style == 1 else 0.25):
        for side in ends(centred(width + 0.08), 0.05):
            parts.append(slab(side, (y[0] + 0.06, y[1]), seat + 0.22))
            parts.append(box(side, (y[0] + 0.08, y[0] + 0.12), (seat - 0.04, seat + 0.2)))
    return parts + leaned(back, rng.uniform(0.03, 0.25), seat)


def desk(style: int, rng: Generator) -> list[Mesh]:
    """With one pedestal, with two, L-shaped, or with shelves on top."""
    width, depth, top, case = rng.uniform((1.1, 0.55, 0.72, 0.34), (1.75, 0.8, 0.78, 0.46))
    x, y, z = centred(width), centred(depth), (0, top - 0.03)
    rear = (y[1] - 0.025, y[1])
    side, rows = int(rng.integers(2)), int(rng.integers(2, 5))
    parts = [slab(x, y, top, 0.02), box(x, rear, (rng.uniform(0.1, 0.45), top - 0.03))]
    parts += [box(panel, y, z) for panel in ends(x, 0.03)]
    if style != 3:
        parts += drawers(ends(x, case)[side], y, z, rows)
    if style == 1:
        parts += drawers(ends(x, case)[1 - side], y, z, rows)
    elif style == 2:
        wing, reach = ends(x, 0.5)[1 - side], y[0] - rng.uniform(0.5, 0.9)
        parts += [slab(wing, (reach, y[0]), top), box(wing, (reach, reach + 0.03), z)]
    elif style == 3:
        tall, shelf = top + rng.uniform(0.25, 0.6), (y[1] - 0.25, y[1])
        parts += [box(panel, shelf, (top, tall)) for panel in ends(x, 0.03)]
        parts += [slab(x, shelf, tall), slab(x, shelf, (top + tall) / 2)]
        parts += drawers(x, y, (top - 0.15, top - 0.03), 1, 2)
    return parts


def dresser(style: int, rng: Generator) -> list[Mesh]:
    """A wide dresser, a tall chest, a chest on legs, or a dresser with a mirror."""
    width, top = ((1.45, 0.82), (0.8, 1.25), (1.0, 0.92), (1.2, 0.8))[style]
    width, top, depth = rng.uniform(0.86, 1.14, 3) * (width, top, 0.47)
    x, y = centred(width), centred(depth)
    foot = rng.uniform(0.12, 0.24) if style == 2 else 0.05
    parts = drawers(x, y, (foot, top - 0.03), round((top - foot) / 0.23), round(width / 0.62))
    parts += [slab(x, y, top, rng.uniform(0, 0.035)), *legs(rng, x, y, foot, 0.06)]
    if style == 3:
        glass = centred(width * rng.uniform(0.5, 0.85))
        parts.append(box(glass, (y[1] - 0.04, y[1]), (top, top + rng.uniform(0.45, 0.7))))
    return parts


def monitor(style: int, rng: Generator) -> list[Mesh]:
    """A flat screen on a disc, on a plate or on two feet, or a cathode-ray tube."""
    width, aspect, lift = rng.uniform((0.4, 0.52, 0.06), (0.64, 0.8, 0.16))
    if style == 3:
        half, depth = 0.42 * width, rng.uniform(0.3, 0.42)
        front, top = -depth / 2, 0.05 + 1.75 * half
        return [
            box(centred(0.25), centred(0.25), (0, 0.07), ROUND),
            box(centred(2 * half), (front, front + 0.13), (0.05, top)),
            cushion(centred(1.5 * half), (front + 0.05, -front), (0.07, top - 0.05)),
        ]
    top = lift + width * aspect
    screen = [
        box(centred(width), (-0.04, -0.015), (lift, top)),
        box(centred(0.6 * width), (-0.015, 0.015), (lift + 0.04, top - 0.06)),
    ]
    foot, reach = rng.uniform((0.18, 0.15), (0.3, 0.23))
    if style == 2:
        feet = ends(centred(0.75 * width), 0.03)
        stand = [box(x, centred(reach), (0, 0.015)) for x in feet]
        stand += [box(x, (-0.04, -0.015), (0, lift)) for x in feet]
    else:
        stand = [
            box(centred(foot), centred(reach), (0, 0.018), RECTANGLE if style else ROUND),
            box(centred(rng.uniform(0.04, 0.1)), (0.005, 0.04), (0, (lift + top) / 2)),
        ]
    return stand + leaned(screen, rng.uniform(0, 0.14), lift)


def night_stand(style: int, rng: Generator) -> list[Mesh]:
    """All drawers, a drawer on legs, a drawer over an open shelf, or a cabinet on short legs."""
    width, depth, top = rng.uniform((0.38, 0.33, 0.48), (0.62, 0.48, 0.72))
    x, y = centred(width), centred(depth)
    bottom = (0, top - 0.2, top - 0.19, rng.uniform(0.1, 0.2))[style]
    rows = (int(rng.integers(2, 4)), 1, 1, 2)[style]
    parts = [slab(x, y, top, rng.uniform(0, 0.03)), *drawers(x, y, (bottom, top - 0.03), rows)]
    if style in (1, 3):
        parts += legs(rng, x, y, bottom, 0.04)
    if style == 2:
        parts += [box(panel, y, (0, bottom)) for panel in ends(x, 0.025)]
        parts += [box(x, (y[1] - 0.02, y[1]), (0, bottom)), slab(x, y, 0.08, thickness=0.08)]
    elif style == 1 and rng.random() < 0.6:
        parts.append(slab(x, y, 0.16, thickness=0.02))
    return parts


def sofa(style: int, rng: Generator) -> list[Mesh]:
    """With three seats, with two, with a chaise at one end, or without arms."""
    seats = (3, 2, 3, int(rng.integers(2, 4)))[style]
    place, depth, seat, top = rng.uniform((0.52, 0.8, 0.4, 0.72), (0.7, 1.0, 0.48, 0.98))
    arm, elbow, foot = rng.uniform((0.1, 0.12, 0.03), (0.26, 0.26, 0.17))
    x, y = centred(seats * place), centred(depth)
    outer = x if style == 3 else centred(seats * place + 2 * arm)
    places = divided(x, seats, 0.0)
    parts = [box(outer, y, (foot, seat - 0.13)), *legs(rng, outer, y, foot, 0.06)]
    parts += [cushion(across, (y[0] - 0.02, y[1] - 0.2), (seat - 0.14, seat)) for across in places]
    if style != 3:
        parts += [cushion(side, y, (foot, seat + elbow)) for side in ends(outer, arm)]
    if style == 2:
        chaise = (y[0] - rng.uniform(0.5, 0.8), y[0] + 0.05)
        parts.append(cushion(places[rng.choice([0, -1])], chaise, (0, seat)))
    back = [box(outer, (y[1] - 0.14, y[1]), (seat - 0.14, top - 0.08))]
    back += [cushion(across, (y[1] - 0.3, y[1] - 0.1), (seat, top)) for across in places]
    return parts + leaned(back, rng.uniform(0.02, 0.25), seat)


def table(style: int, rng: Generator) -> list[Mesh]:
    """A dining table, a round table on a pedestal, a coffee table, or a trestle table."""
    width, depth, top, thick = rng.uniform((1.1, 0.7, 0.7, 0.025), (1.9, 1.0, 0.78, 0.06))
    if style == 1:
        across = centred(depth * 1.25)
        foot = pedestal(top - thick, 0.4 * depth, int(rng.choice([0, 3, 4])))
        return [box(across, across, (top - thick, top), ROUND), *foot]
    if style == 2:
        width, depth, top = 0.75 * width, 0.7 * depth, rng.uniform(0.38, 0.5)
    outline = ROUNDED if rng.random() < 0.35 else RECTANGLE
    parts = [box(centred(width), centred(depth), (top - thick, top), outline)]
    x, y = centred(width - 0.16), centred(depth - 0.16)
    if style == 3:
        x = centred(0.7 * width)
        parts += [box(end, centred(0.25 * depth), (0, top - thick)) for end in ends(x, 0.06)]
        parts += [box(end, y, (0, 0.06)) for end in ends(x, 0.08)]
        return [*parts, box(x, centred(0.04), (0.25, 0.33))]
    parts += legs(rng, x, y, top - thick, rng.uniform(0.04, 0.09))
    if rng.random() < 0.6:
        parts.append(slab(x, y, 0.15) if style == 2 else slab(x, y, top - thick, thickness=0.08))
    return parts


def toilet(style: int, rng: Generator) -> list[Mesh]:
    """With the lid down, with the lid up, in one low piece, or with no cistern."""
    a, b, seat, top = rng.uniform((0.17, 0.21, 0.38, 0.7), (0.21, 0.28, 0.45, 0.86))
    waist = 0.85 if style == 2 else rng.uniform(0.5, 0.7)
    rings = [
        (0, 0.06, 0, 1.1 * waist * a, 0.85 * b),
        (0, 0.06, 0.4 * seat, waist * a, 0.75 * b),
        (0, 0, 0.85 * seat, a, b),
        (0, 0, seat, a, b),
    ]
    if style in (1, 3):
        rings += [(0, 0, seat, a - 0.05, b - 0.05), (0, 0.03, 0.6 * seat, 0.3 * a, 0.3 * b)]
    back = b + rng.uniform(0.15, 0.22)
    parts = [
        loft(oval(rng.uniform(2, 3)), rings),
        box(centred(1.6 * waist * a), (b - 0.08, back - 0.02), (0, seat), ROUNDED),
    ]
    if style == 3:
        return [*parts, box(centred(0.05), (back - 0.1, back - 0.05), (seat, top - 0.08), ROUND)]
    x, top = centred(rng.uniform(0.36, 0.5)), top - (0.13 if style == 2 else 0)
    parts += [box(x, (b, back), (seat - 0.03, top), ROUNDED), slab(x, (b, back), top + 0.02, 0.005)]
    if style == 1:
        lid = [(0, b - 0.02, seat + 2 * b * z, a * w, 0.012) for z, w in _LID]
        parts.append(loft(RECTANGLE, lid))
    return parts


_LID = ((0, 0.6), (0.25, 0.95), (0.55, 1.0), (0.8, 0.75), (0.95, 0.3))  # (height, width) shares
