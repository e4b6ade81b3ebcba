"""Synthetic data that needs no download: procedural furniture, and simulated scans of it.

The catalogue, the scans and the rooms draw on separate random streams, so no scanned piece is in
the catalogue.
"""

import math

import numpy as np

from dae.data.formats.table import Record
from dae.data.labelled import LabelledFrame, ScanSet
from render import sensor
from render.camera import NYU, placement, tilted_up, world_to_camera
from render.furniture import STYLES, TYPICAL, make_furniture
from render.mesh import Model, normalise
from render.raster import draw, rasterise
from render.shapes import join, moved
from render.simulate import floor, side_wall, simulate_scan, wall

CATALOGUE, TRAIN, TEST, ROOM = range(4)  # the random streams

SCAN_CAMERA = NYU.resized(320, 240)
ROOMS_PER_SPLIT = 8
HIDDEN_CHANCE = 0.25  # that a board hides part of a scanned object...
MOST_HIDDEN = 0.35  # ...and the largest share that it hides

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
    """Labelled 320x240 scans, one object a frame. A frame is simulated when it is read."""
    records, recipes = [], {}
    for split, stream, count in (("train", TRAIN, train_per_class), ("test", TEST, test_per_class)):
        for number in range(count):
            for index, label in enumerate(TYPICAL):
                frame = f"{split}_{label}_{number + 1:04d}"
                scene = f"{split}_room_{number % ROOMS_PER_SPLIT + 1}"
                records.append(Record(frame, 1, label, split, scene))
                recipes[frame] = label, (seed, stream, index, number)

    def read_frame(frame: str) -> LabelledFrame:
        label, key = recipes[frame]
        rng = _stream(*key)
        piece = make_furniture(label, int(rng.integers(STYLES)), rng)
        scan = simulate_scan(
            normalise(piece.vertices, piece.faces)[0],
            float(np.linalg.norm(piece.extents)),
            rng,
            elevation=TYPICAL[label][1],
            hidden=rng.uniform(0, MOST_HIDDEN) if rng.random() < HIDDEN_CHANCE else 0.0,
            camera=SCAN_CAMERA,
            rough=True,
        )
        return LabelledFrame(scan.depth, scan.mask.astype(np.uint8), SCAN_CAMERA)

    return ScanSet(tuple(records), read_frame)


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


def _stream(*key: int) -> np.random.Generator:
    return np.random.default_rng(key)
