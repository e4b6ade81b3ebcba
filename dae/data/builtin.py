"""Synthetic data that needs no download: procedural furniture, and simulated scans of it.

The catalogue, the scans and the rooms draw on separate random streams, so no scanned piece is in
the catalogue.
"""

import math

import numpy as np

from dae.data.formats.table import Record
from dae.data.labelled import LabelledFrame, ScanSet
from dae.support.cache import cached
from dae.support.storage import Tensors
from render import sensor
from render.camera import NYU, placement, tilted_up, world_to_camera
from render.furniture import TYPICAL, make_furniture
from render.mesh import Model, normalise
from render.raster import draw, rasterise
from render.rooms.handheld import CAMERA, scan_room
from render.shapes import join, moved
from render.simulate import floor, side_wall, wall

CATALOGUE, TRAIN, TEST, ROOM = range(4)  # the random streams

HOMES_PER_SPLIT = 8  # groups of frames, by which validation data is set apart

# A tour shows every class once. Each frame is a kind of room and the classes labelled in it.
TOURS = (
    (
        ("bathroom", "bathtub"),
        ("bathroom", "toilet"),
        ("bedroom", "bed", "night_stand"),
        ("bedroom", "dresser"),
        ("dining room", "chair"),
        ("living room", "sofa", "table"),
        ("office", "desk"),
        ("office", "monitor"),
    ),
    (
        ("bathroom", "bathtub", "toilet"),
        ("bedroom", "bed", "night_stand"),
        ("bedroom", "dresser"),
        ("dining room", "table", "chair"),
        ("living room", "sofa"),
        ("office", "desk", "monitor"),
    ),
    (
        ("bathroom", "bathtub"),
        ("bathroom", "toilet"),
        ("bedroom", "bed", "dresser"),
        ("bedroom", "night_stand"),
        ("living room", "sofa", "table"),
        ("office", "desk", "chair"),
        ("office", "monitor"),
    ),
    (
        ("bathroom", "bathtub", "toilet"),
        ("bedroom", "bed", "night_stand"),
        ("bedroom", "dresser"),
        ("dining room", "table"),
        ("living room", "sofa", "chair"),
        ("office", "desk", "monitor"),
    ),
    (
        ("bathroom", "bathtub", "toilet"),
        ("bedroom", "bed"),
        ("bedroom", "night_stand", "dresser"),
        ("dining room", "table", "chair"),
        ("living room", "sofa"),
        ("office", "desk", "monitor"),
    ),
)

# Pieces that stand along the back wall, left to right, and pieces that stand before them.
LAYOUTS = (
    (("dresser", "night_stand", "bed"), ()),
    (("sofa", "desk"), ("table", "chair")),
    (("toilet", "bathtub", "dresser"), ()),
)


def builtin_models(per_class: int = 6, seed: int = 0) -> list[Model]:
    """A catalogue sorted by class, with names like `chair/chair_0001`."""
    models = []
    for index, label in enumerate(TYPICAL):
        for number in range(per_class):
            piece = make_furniture(label, number, _stream(seed, CATALOGUE, index, number))
            name = f"{label}/{label}_{number + 1:04d}"
            models.append(Model(name, label, *normalise(piece.vertices, piece.faces)))
    return models


def builtin_scans(train_per_class: int = 20, test_per_class: int = 10, seed: int = 0) -> ScanSet:
    """Labelled 320x240 scans of furnished rooms. A frame is simulated when it is first read."""
    records, recipes = [], {}
    for split, stream, count in (("train", TRAIN, train_per_class), ("test", TEST, test_per_class)):
        for number in range(count):
            scene = f"{split}_home_{number % HOMES_PER_SPLIT + 1}"
            for index, (kind, *labels) in enumerate(TOURS[number % len(TOURS)]):
                frame = f"{split}_{number + 1:04d}_{index + 1}"
                records += [
                    Record(frame, n, name, split, scene) for n, name in enumerate(labels, 1)
                ]
                recipes[frame] = kind, labels, (seed, stream, index, number)

    def read_whole(frame: str) -> tuple[LabelledFrame, dict[int, str]]:
        room = cached("rooms", recipes[frame], lambda: _simulated(*recipes[frame]))
        every = room["labels"].tobytes().decode().split("\n")
        return LabelledFrame(room["depth"], room["instances"], CAMERA), dict(enumerate(every, 1))

    def read_frame(frame: str) -> LabelledFrame:
        depth, instances, camera = read_whole(frame)[0]
        return LabelledFrame(depth, instances * (instances <= len(recipes[frame][1])), camera)

    return ScanSet(tuple(records), read_frame, read_whole)


def builtin_room(seed: int = 0) -> LabelledFrame:
    """A 640x480 frame of a furnished room. Its objects are numbered from 1.

    Seeds take turns at a bedroom, a living room and a bathroom.
    """
    rng = _stream(seed, ROOM)
    along_wall, in_front = LAYOUTS[seed % len(LAYOUTS)]
    row = [make_furniture(label, int(rng.integers(2)), rng) for label in along_wall]
    gap = 0.3
    width = sum(piece.extents[0] + gap for piece in row) + gap
    back = max(4.0, 0.75 * width + 1.2)  # far enough for the whole row to be in view

    objects, left = [], gap - width / 2
    for label, piece in zip(along_wall, row, strict=True):
        x, y = left + piece.extents[0] / 2, back - 0.12 - piece.vertices[:, 1].max()
        objects.append(moved(piece, placement(position=(x, y, 0))))
        if label == "desk":
            screen = make_furniture("monitor", 0, rng)
            objects.append(moved(screen, placement(0.2, position=(x, y, piece.extents[2]))))
        left += piece.extents[0] + gap
    for label in in_front:
        x, style, yaw = (-0.6, 2, 0.1) if label == "table" else (1.15, 0, -0.8)
        pose = placement(yaw + rng.uniform(-0.2, 0.2), position=(x, 2.6, 0))
        objects.append(moved(make_furniture(label, style, rng), pose))

    view = world_to_camera(tilted_up(math.radians(16)), 1.45)
    shell = join([floor(), wall(back), side_wall(-width / 2), side_wall(max(width / 2, 1.8))])
    depth = rasterise(shell, view[None], NYU)[0]
    instances = np.zeros(depth.shape, np.uint8)
    for number, piece in enumerate(objects, 1):
        instances[draw(depth, piece, view, NYU)] = number
    return LabelledFrame(sensor.add_noise(depth, rng), instances, NYU)


def _simulated(kind: str, labels: list[str], key: tuple[int, ...]) -> Tensors:
    depth, instances, every = scan_room(kind, labels, _stream(*key))
    text = np.frombuffer("\n".join(every).encode(), np.uint8)
    return {"depth": depth, "instances": instances, "labels": text}


def _stream(*key: int) -> np.random.Generator:
    return np.random.default_rng(key)
