"""Where furniture stands in five kinds of room. Lengths are in metres."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from render.furniture import others
from render.furniture.parts import centred, drawers, pad, slab
from render.rooms.room import Room
from render.shapes import box, grounded, join

DINING_CHAIRS = "slatted", "panel", "dining", "dining", "shell", "padded"
DESK_CHAIRS = "office", "executive", "executive", "shell", "dining"
EASY_CHAIRS = "arm", "club", "club", "tub", "padded"
DINING_TABLES = "dining", "dining", "pedestal", "trestle", "oval", "long", "covered"
COFFEE_TABLES = "coffee", "chest", "round coffee"
# Most real beds have covers, and most real tubs are built in.
BEDS = (
    "made",
    "made",
    "made",
    "unmade",
    "unmade",
    "poster",
    "poster",
    "divan",
    "boards",
    "rails",
    "platform",
)
TUBS = "alcove", "alcove", "alcove", "alcove", "built-in", "deck", "free-standing", "claw-foot"
SOFAS = (
    "stuffed",
    "stuffed",
    "stuffed",
    "three-seat",
    "two-seat",
    "chaise",
    "armless",
    "futon",
    "corner",
)
TOILETS = "close-coupled", "close-coupled", "closed", "open", "one-piece", "flush valve"

STRAYS = "chair", "chair", "table", "sofa"
MOST_THINGS = {"desk": 12, "table": 5, "dresser": 5, "night_stand": 2}  # on a top
SIDES = -1, 1  # left and right


def furnish(kind: str, rng: Generator) -> Room:
    """A room of one of the `KINDS`, with things on its tops and around its walls."""
    room = Room(rng)
    KINDS[kind](room)
    for item in [item for item in room.items if item.label in MOST_THINGS]:
        count = rng.integers(MOST_THINGS[item.label] + 1)
        room.put_on(item, [room.thing(others.ON_TABLES) for _ in range(count)])
    if kind != "bathroom":
        for _ in range(rng.integers(1, 5)):
            room.put_along_a_wall("", room.thing(others.ON_FLOORS))
        for _ in range(rng.integers(3)):  # furniture that stands in the way
            x, y, yaw = rng.uniform((-2.5, -4, 0), (2.5, -1.5, 2 * np.pi))
            room.put_if_free("", room.piece(STRAYS[rng.integers(len(STRAYS))]), x, y, yaw)
    for _ in range(rng.integers(3)):
        x, y, yaw = rng.uniform((-2, -2.5, 0), (2, 0, np.pi))
        room.put_if_free("", room.thing((others.basket, others.bundle)), x, y, yaw)
    for _ in range(rng.integers(3)):  # pictures, shelves and cupboards on the wall
        x, width, low, tall, out = rng.uniform((-2, 0.4, 1.2, 0.03, 0.1), (2, 1.3, 1.6, 0.8, 0.6))
        room.put("", box(centred(width), (-(out**2), 0), (low, low + tall)), x, 0)
    return room


def bedroom(room: Room) -> None:
    """A bed between night stands, and a dresser beside them or at another wall."""
    rng, mesh = room.rng, room.piece("bed", BEDS)
    lengthwise = mesh.extents[0] < 1.2 and rng.random() < 0.5
    if lengthwise:
        bed = room.put("bed", mesh, 0, -mesh.extents[0] / 2 - 0.03, np.pi / 2)
    else:
        bed = room.put_at_back("bed", mesh, 0)
    room.put_on(bed, [room.thing((others.bundle,)) for _ in range(rng.integers(5))])
    stand, last = room.piece("night_stand"), bed
    for side in rng.permutation(SIDES)[: rng.integers(1, 3)]:
        last = room.put_beside("night_stand", stand, bed, side, (0.01, 0.2))
        if rng.random() < 0.65:
            room.put_on(last, [room.thing((others.table_lamp,))])
    dresser, in_row = room.piece("dresser"), rng.random() < 0.3
    if in_row:
        room.put_beside("dresser", dresser, last, side, (0.1, 0.7))
    room.close_in((0.03, 0.9))
    if not in_row:
        room.put_along_a_wall("dresser", dresser)


def living_room(room: Room) -> None:
    """A sofa with cushions, a coffee table before it, a side table, and easy chairs."""
    rng, mesh = room.rng, room.piece("sofa", SOFAS)
    away = rng.uniform(1, 2.5) if rng.random() < 0.25 else 0.08  # from the wall
    sofa = room.put("sofa", mesh, 0, -mesh.extents[1] / 2 - away)
    (width, _, _), back = mesh.extents, sofa.high[1]
    for _ in range(rng.integers(4)):
        size, x, yaw = rng.uniform((0.35, -0.38 * width, -0.6), (0.5, 0.38 * width, 0.6))
        room.put("", pad(centred(size), centred(0.18), (0, size), 3), x, back - 0.45, yaw, 0.42)
    table = room.piece("table", COFFEE_TABLES)
    middle = max(sofa.low[1], back - 1.3) - table.extents[1] / 2 - rng.uniform(0.25, 0.6)
    if rng.random() < 0.8:
        room.put("table", table, rng.normal(0, 0.15), middle, rng.normal(0, 0.05))
    if rng.random() < 0.5:
        x = rng.choice(SIDES) * (width / 2 + 0.42)
        end = room.put("table", room.piece("table", ["side"]), x, back - 0.45)
        room.put_on(end, [room.thing((others.table_lamp, others.house_plant))])
    for side in rng.permutation(SIDES)[: rng.integers(3)]:
        x, yaw = side * (width / 2 + rng.uniform(0.2, 0.8)), -side * rng.uniform(0.7, 2.2)
        room.put_if_free(
            "chair", room.piece("chair", EASY_CHAIRS), x, middle - rng.uniform(0, 0.6), yaw
        )
    room.close_in((0.05, 1.2))


def dining_room(room: Room) -> None:
    """A table with chairs around it, some pushed under and some pulled out."""
    rng, table, chair = (
        room.rng,
        room.piece("table", DINING_TABLES),
        room.piece("chair", DINING_CHAIRS),
    )
    half_x, half_y, _ = table.extents / 2
    middle = -half_y - rng.uniform(0.7, 2.5)
    room.put("table", table, 0, middle)
    count = max(1, int(half_x / 0.32))
    along = (np.arange(count) - (count - 1) / 2) * 0.6
    places = [(x, half_y, yaw) for x in along for yaw in (0, np.pi)]  # x, y in the chair's axes
    places += [(0, half_x, side * np.pi / 2) for side in SIDES]
    for x, edge, yaw in places:
        if rng.random() < 0.8:
            y, c, s = edge + rng.exponential(0.14) - 0.12, np.cos(yaw), np.sin(yaw)
            room.put(
                "chair", chair, c * x - s * y, middle + s * x + c * y, yaw + rng.normal(0, 0.2)
            )
    room.close_in((0.2, 1.5))


def office(room: Room) -> None:
    """A desk with one or two monitors and a chair, and sometimes another desk next to it."""
    rng, mesh = room.rng, room.piece("desk")
    free_standing = rng.random() < 0.2
    if free_standing:
        desk = room.put("desk", mesh, 0, -rng.uniform(1.5, 2.5))
    else:
        desk = room.put_at_back("desk", mesh, 0)
    screen, top = room.piece("monitor"), desk.top[0, 0, 2]
    x, y = rng.uniform(-0.2, 0.2) * mesh.extents[0], desk.high[1] - rng.uniform(0.2, 0.36)
    if rng.random() < 0.75:
        for shift in centred(screen.extents[0]) if rng.random() < 0.2 else (0,):
            room.put("monitor", screen, x + shift, y, rng.normal(-x - shift, 0.2), top)
        room.put("", box(centred(0.45), centred(0.15), (0, 0.025)), x, y - 0.22, 0, top)
    if rng.random() < 0.85:
        front = max(desk.low[1], desk.high[1] - 0.8) + 0.05 - rng.exponential(0.2)
        room.put("chair", room.piece("chair", DESK_CHAIRS), x, front, rng.normal(np.pi, 0.6))
    if not free_standing and rng.random() < 0.3:
        room.put_beside("desk", mesh, desk, rng.choice(SIDES), (0.01, 0.4))
    room.close_in((0.02, 1.0))


def bathroom(room: Room) -> None:
    """A narrow room with a tub across its end, and a toilet and a basin along one side."""
    rng, mesh = room.rng, room.piece("bathtub", TUBS)
    tub = room.put("bathtub", mesh, 0, -mesh.extents[1] / 2)
    side, spare = rng.choice(SIDES), rng.uniform(0.3, 1.5) if rng.random() < 0.4 else 0.0
    wall = side * mesh.extents[0] / 2
    room.sides = min(wall, -wall - side * spare), max(wall, -wall - side * spare)
    if rng.random() < 0.6:  # a shower curtain, partly drawn
        end, drawn, hem = rng.choice(SIDES) * wall, *rng.uniform((0.15, 0.1), (0.7, 0.55))
        curtain = box((end, end * (1 - 2 * drawn)), centred(0.1), (hem, 2))
        room.put("", curtain, 0, tub.low[1])
    width, top = rng.uniform((0.55, 0.76), (1.2, 0.9))
    x, y = centred(width), centred(0.5)
    vanity = grounded(join([*drawers(x, y, (0, top - 0.04), 1, 2), slab(x, y, top, 0.02, 0.04)]))
    row, start = [("toilet", room.piece("toilet", TOILETS)), ("", vanity)], tub.low[1]
    for label, fixture in row if rng.random() < 0.75 else row[::-1]:
        width, depth, _ = fixture.extents
        start -= rng.uniform(0.08, 0.3) + width
        item = room.put(
            label, fixture, wall - side * depth / 2, start + width / 2, -side * np.pi / 2
        )
        if not label:
            room.put_on(item, [room.thing((others.bottle, others.can)) for _ in range(3)])


KINDS: dict[str, Callable[[Room], None]] = {
    "bedroom": bedroom,
    "living room": living_room,
    "dining room": dining_room,
    "office": office,
    "bathroom": bathroom,
}
