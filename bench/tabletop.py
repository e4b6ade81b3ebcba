"""Real scans of small objects whose true model and pose are known, against Open3D.

    python -m bench.tabletop RUN DATA [--no-peer]

DATA holds `models.zip`, in metres, and for each frame NAME_depth.png, NAME_instance.png and
NAME.json: the camera, with `objects` that each have an `instance`, a `model` and a `pose`.
It prints the table of docs/fitting.md.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from dae import Index, update_index
from dae.data.formats.masks import read_instances
from dae.data.frames import read_frame
from dae.data.scan import Scan
from dae.support.progress import say, track
from dae.support.tables import table
from render.camera import transform
from render.mesh import Mesh, sample_surface

POSE_TOLERANCE = 0.1  # of the diagonal: the mean distance between the surfaces, in each direction
PROBES = 3000


class Answer(NamedTuple):
    """A model, the matrix from its file to the camera, and whether it is marked as poor."""

    model: str
    transform: np.ndarray
    poor: bool = False


def cases(folder: Path) -> Iterator[tuple[Scan, Answer]]:
    """Each object, with no ground given, and the truth."""
    for path in sorted(folder.glob("*.json")):
        depth, camera = read_frame(folder / f"{path.stem}_depth.png", path)
        instances = read_instances(folder / f"{path.stem}_instance.png", depth.shape)
        for thing in json.loads(path.read_text())["objects"]:
            scan = Scan(depth, instances == thing["instance"], camera)
            yield scan, Answer(thing["model"], np.array(thing["pose"]))


def in_metres(index: Index, name: str) -> Mesh:
    """A model in its file's own coordinates."""
    model = index.model(name)
    return Mesh(transform(np.linalg.inv(model.from_file), model.mesh.vertices), model.mesh.faces)


def is_posed(mesh: Mesh, found: np.ndarray, truth: np.ndarray) -> bool:
    probes = sample_surface(mesh, PROBES, np.random.default_rng(0))[0]
    one, other = transform(found, probes), transform(truth, probes)
    apart = max(KDTree(a).query(b)[0].mean() for a, b in ((one, other), (other, one)))
    return apart < POSE_TOLERANCE * np.linalg.norm(mesh.extents)


def figures(name: str, ask: Callable[[Scan], Answer], index: Index, folder: Path) -> list[object]:
    """One row of the table."""
    ask(next(cases(folder))[0])  # kernels are loaded or compiled before the clock starts
    every, outcomes, seconds = list(cases(folder)), [], 0.0
    for scan, truth in track(every, name, len(every)):
        start = time.process_time()
        answer = ask(scan)
        seconds += time.process_time() - start
        right, mesh = answer.model == truth.model, in_metres(index, truth.model)
        posed = right and is_posed(mesh, answer.transform, truth.transform)
        outcomes.append((right, posed, not (right or answer.poor), right and answer.poor))
    right, posed, unmarked, marked = np.sum(outcomes, axis=0).tolist()
    return [name, right / len(every), posed / len(every), unmarked, marked, seconds / len(every)]


def ours(index: Index) -> Callable[[Scan], Answer]:
    def ask(scan: Scan) -> Answer:
        [match] = index.search(scan, 1, rerank=True).matches
        return Answer(match.model, match.transform, match.poor_fit)

    return ask


def peer(index: Index) -> Callable[[Scan], Answer]:
    from bench.peers.open3d_registration import Open3DMatcher

    matcher = Open3DMatcher([in_metres(index, name) for name in index.names])

    def ask(scan: Scan) -> Answer:
        points = scan.camera.back_project(scan.depth)[scan.mask & (scan.depth > 0)]
        best, pose = matcher.match(points)
        return Answer(index.names[best], pose)

    return ask


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--no-peer", action="store_true", help="leave Open3D out")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        update_index(given.run, given.data / "models.zip", out, units="m")
        opened = Index.open(out)
        rows = [figures("depth-dae", ours(opened), opened, given.data)]
        if not find_spec("open3d"):
            say("Open3D is left out; it comes with the extra `bench`")
        elif not given.no_peer:
            rows.append(figures("Open3D", peer(opened), opened, given.data))
    header = "Model", "Pose too", "Wrong, not marked poor", "Right, marked poor", "Processor s"
    print(table(["Method", *header], rows))
