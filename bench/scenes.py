"""Whole rooms: `python -m bench.scenes RUN [--rooms 15] [--frames 30] [--scale]`.

It furnishes simulated walks, and counts the objects that get a model of their class within 20 cm,
20 degrees and 20% of scale, as Scan2CAD does. RUN is trained on built-in data, whose catalogue has
none of the rooms' pieces. `--scale` times one room as 100 and 1,000 frames, and as a large cloud.
"""

import json
import resource
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from PIL import Image

from dae import Index
from dae.data.surveys import cloud_survey, read_survey
from dae.scene import furnish
from dae.support.tables import table
from render.camera import NYU, transform
from render.rooms import arrangements
from render.rooms.walk import walk_through

LIMITS = 0.2, np.radians(20), 0.2
HALF_TURN = {"table", "bathtub"}  # look the same from behind
SQUARE = 0.15  # such a piece whose sides differ by less also looks the same from the side


def write_walk(folder, room, frames, rng, camera=NYU):
    """Save a simulated walk as `dae scene` reads it."""
    for part in "depth", "pose":
        (folder / part).mkdir(parents=True)
    (folder / "camera.json").write_text(json.dumps(asdict(camera) | {"depth_scale": 1000}))
    for number, (depth, pose) in enumerate(walk_through(room, frames, camera, rng)):
        image = Image.fromarray((1000 * depth).round().clip(0, 65535).astype(np.uint16))
        image.save(folder / "depth" / f"{number}.png", compress_level=1)
        np.savetxt(folder / "pose" / f"{number}.txt", pose)
    return folder


def errors(index, match, item):
    """Of the position, the yaw and the mean scale, as shares of LIMITS."""
    own = transform(np.linalg.inv(item.pose), item.mesh.vertices)
    middle, sides = transform(item.pose, (own.min(0) + own.max(0)) / 2), np.ptp(own, axis=0)
    centre = transform(match.pose, index.model(match.model).mesh.extents * (0, 0, 0.5))
    turn = np.linalg.inv(item.pose[:3, :3]) @ match.pose[:3, :3]
    yaw, period = np.arctan2(turn[1, 0], turn[0, 0]), 2 * np.pi
    if item.label in HALF_TURN:
        period /= 4 if abs(sides[0] / sides[1] - 1) < SQUARE else 2
    scales = np.array(match.dimensions)[[0, 2, 1]] / sides
    off = (
        np.linalg.norm(centre - middle),
        (yaw + period / 2) % period - period / 2,
        scales.mean() - 1,
    )
    return np.abs(off) / LIMITS


def accuracy(index, rooms, frames, seed):
    counts, kinds = {}, list(arrangements.KINDS)
    for number in range(rooms):
        rng = np.random.default_rng([seed, number])
        room = arrangements.furnish(kinds[number % len(kinds)], rng)
        with TemporaryDirectory() as folder:
            walk = write_walk(Path(folder), room, frames, rng, NYU.resized(320, 240))
            spare = list(furnish(index, read_survey(walk)).matches.values())
        for item in filter(lambda item: item.label, room.items):
            tried = {m: errors(index, m, item) for m in spare if m.label == item.label}
            best = min(tried, key=lambda match: tried[match][0], default=None)
            found = best is not None and tried[best][0] < 3
            passed = tried[best] <= 1 if found else np.zeros(3, bool)
            counts.setdefault(item.label, []).append([found, *passed, passed.all()])
            spare = [match for match in spare if match is not best or not found]
        counts.setdefault("", []).extend(spare)
    false, counts["all"] = counts.pop(""), [row for k, rows in counts.items() if k for row in rows]
    rows = ([name, len(rows), *np.mean(rows, axis=0)] for name, rows in counts.items())
    print(table(["class", "objects", "found", "20 cm", "20°", "20%", "all three"], rows))
    print(f"\n{len(false)} other models were placed, some of them on things of no class")


def scale(index):
    def timed(name, read):
        started = perf_counter()
        scene = furnish(index, read())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        return name, len(scene.survey.frames), len(scene.matches), perf_counter() - started, peak

    rng, rows = np.random.default_rng(0), []
    room = arrangements.furnish("living room", rng)
    for frames in 10, 100, 1000:
        with TemporaryDirectory() as folder:
            walk = write_walk(Path(folder), room, frames, rng)
            rows.append(timed(f"{frames:,} frames", lambda walk=walk: read_survey(walk)))
            points = read_survey(walk).points if frames == 100 else None
        for count in (1_000_000, 10_000_000) if points is not None else ():
            cloud = points[rng.integers(len(points), size=count)] + rng.normal(0, 0.004, (count, 3))
            rows.append(timed(f"{count:,} points", lambda cloud=cloud: cloud_survey(cloud)))
    print(table(["scan", "views", "placed", "seconds", "peak GB so far"], rows[1:]))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--rooms", type=int, default=15)
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", action="store_true")
    given = parser.parse_args()
    opened = Index.open(given.run)
    scale(opened) if given.scale else accuracy(opened, given.rooms, given.frames, given.seed)
