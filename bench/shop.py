"""A shop's catalogue of all kinds of things at their true size, and the simulated test on it.

    apt-get download sweethome3d-furniture && dpkg -x sweethome3d-furniture_*.deb package
    python -m bench.shop shop --make package
    dae index RUN shop --units m --out INDEX
    python -m bench.shop INDEX

The meshes are Sweet Home 3D's, under CC0 and CC BY. They are written in metres with z up, into one
flat folder, so they have no class.
"""

import argparse
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh

from dae import Index
from dae.simulated import simulated_test
from render.camera import transform
from render.collection import Collection
from render.mesh import Mesh
from render.shapes import grounded

MODELS = 300
DIAGONALS = 0.03, 5.0  # metres
LARGEST_FILE = 2**20  # bytes
Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
NO_ROTATION = "1 0 0 0 1 0 0 0 1"


def entries(library: zipfile.ZipFile) -> Iterator[dict[str, str]]:
    """The properties of each piece in a `.sh3f` file, whose lines read `name#number=value`."""
    text, pieces = (
        library.read("PluginFurnitureCatalog.properties").decode("latin-1"),
        defaultdict(dict),
    )
    for name, number, value in re.findall(r"^(\w+)#(\d+)=(.*)$", text, re.MULTILINE):
        pieces[number][name] = value.strip()
    yield from pieces.values()


def sides(entry: dict[str, str]) -> np.ndarray:
    """Width, depth and height in metres."""
    return np.array([float(entry[name]) for name in ("width", "depth", "height")]) / 100


def true_mesh(obj: bytes, entry: dict[str, str]) -> Mesh:
    """An OBJ file's mesh, turned and stretched as its entry says."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "piece.obj").write_bytes(obj)
        model = Collection(folder).load("piece.obj")
    in_file = transform(np.linalg.inv(model.from_file), model.mesh.vertices)
    rotation = np.array(entry.get("modelRotation", NO_ROTATION).split(), float).reshape(3, 3)
    upright = in_file @ (Y_UP_TO_Z_UP @ rotation).T
    stretch = sides(entry) / np.maximum(np.ptp(upright, axis=0), 1e-9)
    return grounded(Mesh(upright * stretch, model.mesh.faces))


def make(package: Path, out: Path) -> None:
    """Write a fixed random choice of the pieces, apart from doors, windows and large files."""
    pieces = [
        (library, entry)
        for library in map(zipfile.ZipFile, sorted(package.rglob("*.sh3f")))
        for entry in entries(library)
        if entry["category"] != "Doors and windows"
        and DIAGONALS[0] <= np.linalg.norm(sides(entry)) <= DIAGONALS[1]
        and library.getinfo(entry["model"].lstrip("/")).file_size <= LARGEST_FILE
    ]
    if len(pieces) < MODELS:
        raise SystemExit(f"{package} holds {len(pieces)} usable pieces, and {MODELS} are needed")
    out.mkdir(parents=True)
    written = 0
    for number in np.random.default_rng(0).permutation(len(pieces)):
        library, entry = pieces[number]
        name = re.sub(r"\W+", "_", f"{entry['name'].lower()} {number}")
        try:
            mesh = true_mesh(library.read(entry["model"].lstrip("/")), entry)
        except ValueError as error:
            print(f"Leaving out {name}: {error}")
            continue
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(out / f"{name}.ply")
        if (written := written + 1) == MODELS:
            break
    print(f"Wrote {written} of {len(pieces)} pieces to {out}")


def measure(folder: Path, count: int | None, hidden: float, clean: bool) -> None:
    """Print the simulated test's figures for an index of meshes whose files are in metres."""
    index = Index.open(folder)
    models = [index.model(name) for name in index.names]
    sizes = [1 / float(np.linalg.norm(model.from_file[:3, 0])) for model in models]

    def query(scan):
        [best] = index.search(scan, 1).matches
        return best.model, best.pose

    found = simulated_test(models, query, hidden=hidden, count=count, sizes=sizes, clean=clean)
    print(
        f"{found['scans']} scans among {len(models)} models: the true model is first in "
        f"{found['first']} ({found['first_share']:.3f}), and rightly posed in {found['posed']}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the index, or with --make the folder to write")
    parser.add_argument("--make", type=Path, metavar="PACKAGE", help="the unpacked package")
    parser.add_argument("--count", type=int, help="scan only this many models")
    parser.add_argument("--hidden", type=float, default=0.0, help="the share behind a board")
    parser.add_argument("--clean", action="store_true", help="with Gaussian noise alone")
    given = parser.parse_args()
    if given.make:
        make(given.make, given.folder)
    else:
        measure(given.folder, given.count, given.hidden, given.clean)
