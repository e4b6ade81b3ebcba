"""The default method's accuracy, with each ingredient taken out in turn, and on unseen meshes.

    python -m bench.accuracy --meshes ModelNet10.zip --scans nyu [ablation] [unseen]

It prints the tables of docs/accuracy.md.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from dae import Index, update_index
from dae.data.dataset import load_dataset
from dae.evaluation.scores import evaluate_index, evaluate_simulated, rank_galleries
from dae.geometry.ground import USUAL_HEIGHT, USUAL_TILT
from dae.kernels import choose_backend
from dae.methods.default import grids
from dae.methods.default.method import Upright
from dae.methods.default.pool import make_pool
from dae.methods.default.settings import DefaultSettings
from dae.methods.default.sizes import USUAL_SIZE
from dae.methods.default.surface import crop_of, surface_of
from dae.methods.trainer import Trainer
from dae.run import Request, train
from dae.support.parallel import thread_map
from dae.support.progress import say
from dae.support.tables import table
from render.camera import tilted_up
from render.collection import Collection

RETRAINED = {
    **{f"No `{group}` grids": {"without": [group]} for group in grids.GROUPS},
    "No reconstruction loss": {"alpha": 0.0},
    "Classes not balanced": {"balance": 0.0},
    "Real scans 3% of a batch": {"real_share": 0.03},
    "No augmentation": {"augment": False},
}


class Ablated(Upright):
    """Renders each gallery view once for all variants, and blanks groups only afterwards."""

    rendered = {}  # noqa: RUF012

    def view_images(self, mesh, stances):
        key = mesh.digest, *stances
        if key not in self.rendered:
            self.rendered[key] = super().view_images(mesh, stances)
        return self.rendered[key]

    def image(self, scan):
        return grids.encode(surface_of(crop_of(scan)))

    def codes(self, images):
        return np.zeros((1, 1))  # only re-ranking reads them

    def outputs(self, images):
        return super().outputs(self.blank(images.copy()))


def ablation(arguments):
    dataset, ops = (
        load_dataset(arguments.meshes, arguments.scans),
        choose_backend("auto", "fp32")[0],
    )
    data, scans = dataset.training(), dataset.test
    asked, labels = [r.label for r in scans.records], [m.label for m in dataset.models]
    images, pools, rows = Ablated("dae", DefaultSettings(), ops).images(scans), {}, []

    def fitted(overrides, seed=0):
        method = Ablated("dae", DefaultSettings(**overrides), ops)
        if (augment := method.settings.augment) not in pools:
            pools[augment] = make_pool(data, method.settings, 0, "auto")
        pool, stances = pools[augment]
        method.fit_network(data, Trainer(seed), pool._replace(images=pool.images.copy()), stances)
        return method

    def score(name, method, images=images):
        described = list(thread_map(lambda m: method.describe_model(m.mesh), dataset.models))
        views, keys = np.array([d.views for d in described]), np.array([d.keys for d in described])
        queries = method.descriptors(method.outputs(images))
        found = rank_galleries(queries, asked, views, keys, labels, method.metric)
        class_nn = np.mean([figures.nn for figures in found["models"].per_class.values()])
        rows.append([name, found["models"].nn, class_nn, found["models"].map, found["views"].map])
        say(str(rows[-1]))

    def fixed_ground(scan, _):
        scan = replace(scan, up=tilted_up(USUAL_TILT), height=USUAL_HEIGHT)
        return whole.image(scan)

    whole = fitted({})
    score("Everything", whole)
    for seed in 1, 2:
        score(f"Everything, network seed {seed}", fitted({}, seed))
    score("Queries assume the usual ground", whole, np.stack(list(scans.map(fixed_ground))))
    whole.tensors["stances"][:] = USUAL_SIZE, 0.0
    score("Every gallery mesh at one size", whole)
    for name, overrides in RETRAINED.items():
        score(name, fitted(overrides))
    print(table(["Variant", "NN", "NN, mean of classes", "mAP", "mAP, `views`"], rows))


def unseen(arguments):
    """Train on every other mesh, and index the rest from a flat folder under anonymous names."""
    collection, true_labels = Collection(arguments.meshes), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = arguments.meshes
        if source.is_file():
            shutil.unpack_archive(source, source := folder / "all")
        files = {path.name: path for path in source.rglob("*")}
        numbers = np.random.default_rng(0).permutation(len(collection))
        for i, name in enumerate(collection.names):
            file, label = files[Path(name).name], collection.label(name)
            copy = folder / (f"flat/{numbers[i]}{file.suffix}" if i % 2 else f"seen/{name}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            true_labels[shutil.copy(file, copy).name] = label
        request = Request(meshes=str(folder / "seen"), scans=str(arguments.scans))
        seen = train(request, folder / "run")
        update_index(folder / "run", folder / "flat", folder / "index")
        index = Index.open(folder / "index")
        labels = [true_labels[name] for name in index.names]
        other = evaluate_index(index, request.dataset().test, False, labels)["models"]
        exact = evaluate_simulated(index, 0.0, labels=labels)
    rows = [
        ["Training meshes", seen["models"]["nn"], seen["models"]["map"], "", ""],
        ["Unseen meshes", other["nn"], other["map"], exact["first_share"], exact["posed_share"]],
    ]
    print(table(["Gallery", "NN", "mAP", "True model first", "Posed rightly"], rows))


if __name__ == "__main__":
    experiments = {"ablation": ablation, "unseen": unseen}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--meshes", type=Path, required=True)
    parser.add_argument("--scans", type=Path, required=True)
    parser.add_argument("names", nargs="*", default=list(experiments), help="ablation, unseen")
    given = parser.parse_args()
    for chosen in given.names:
        experiments[chosen](given)
