"""The default method's accuracy: with each ingredient taken out in turn, and on unseen meshes.

    python -m bench.accuracy ablation DATA
    python -m bench.accuracy unseen DATA RUN [--models 3000]

DATA holds ModelNet10-605.zip, ModelNet10-more.zip and nyu. It prints tables of docs/accuracy.md.
"""

import argparse
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import retrieval
from dae import Index, update_index
from dae.data.dataset import load_dataset
from dae.data.scan import Scan
from dae.evaluation.scores import evaluate_index, evaluate_simulated
from dae.kernels import choose_backend
from dae.methods import make_method
from dae.methods.default.encoding import CONTEXT, blanked
from dae.methods.trainer import Trainer
from dae.simulated import SEED, scan_of
from dae.support.parallel import thread_map
from dae.support.progress import say
from dae.support.tables import table
from render.collection import Collection

MESHES, MORE = "ModelNet10-605.zip", "ModelNet10-more.zip"
TUNED_ON = 605  # the first so many of MORE, once shuffled, served to choose the settings
RETRAINED = {
    "Everything": {},
    "No contrastive loss": {"contrast": 0.0},
    "No reconstruction loss": {"alpha": 0.0},
    "No `volume` grids": {"without": ["volume"]},
    "No context": {"without": list(CONTEXT)},
}


def unseen_names(collection):
    """Those that served neither training nor tuning come first."""
    order = np.roll(np.random.default_rng(5).permutation(len(collection)), -TUNED_ON)
    return np.array(collection.names)[order].tolist()


def simulated_scans(models, hidden=0.0):
    def scan(number):
        truth = scan_of(models[number], np.random.default_rng([SEED, number]), hidden)
        return Scan(truth.depth, truth.mask, truth.camera)

    return scan


def among_first_ten(queries, gallery, truths):
    _, found = retrieval.search(queries, gallery, 10)
    return np.mean((found == np.asarray(truths)[:, None]).any(axis=1))


def ablation(given):
    dataset, ops = load_dataset(given.data / MESHES, given.data / "nyu"), choose_backend()[0]
    data, plain, more = dataset.training(), make_method("dae", ops), Collection(given.data / MORE)
    others = list(thread_map(more.load, unseen_names(more)[: len(data.models)]))
    scan, each = simulated_scans(others), range(len(others))
    real = plain.images(dataset.test)
    simulated = np.array(list(thread_map(lambda i: plain.image(scan(i)), each)))
    seen, unseen = (
        np.array(list(thread_map(lambda model: plain.mesh_images(model.mesh), models)))
        for models in (data.models, others)
    )
    pool, stances = plain.pool(data, 0)
    asked, labels = [r.label for r in dataset.test.records], [m.label for m in data.models]

    def row(name, overrides):
        method = make_method("dae", ops, overrides | {"steps": given.steps})
        method.fit_network(data, Trainer(), pool._replace(images=pool.images.copy()), stances)

        def outputs(images):
            return method.outputs(blanked(images.copy(), method.settings.without))

        def gallery(views):
            return retrieval.Gallery([method.description(outputs(v)).keys for v in views], "dot")

        found = retrieval.evaluate(method.descriptors(outputs(real)), asked, gallery(seen), labels)
        ten = among_first_ten(method.descriptors(outputs(simulated)), gallery(unseen), each)
        say(f"{name}: {found.nn:.3f}, {found.map:.3f}, {ten:.3f}")
        return name, found.nn, found.map, ten

    rows = [row(*variant) for variant in RETRAINED.items()]
    print(table(["Variant", "NN, real", "mAP, real", "In the first ten, simulated"], rows))


def unseen(given):
    """Index meshes from a flat folder under anonymous names. Past MORE, the run's own fill up."""
    more, own = Collection(given.data / MORE), Collection(given.data / MESHES)
    sources = [(MORE, more, name) for name in unseen_names(more)]
    sources = (sources + [(MESHES, own, name) for name in own.names])[: given.models]
    archives = {name: zipfile.ZipFile(given.data / name) for name in (MORE, MESHES)}
    members = {
        Path(member).name: member for each in archives.values() for member in each.namelist()
    }
    with tempfile.TemporaryDirectory() as name:
        flat, labels = Path(name, "flat"), {}
        flat.mkdir()
        for number, (archive, collection, mesh) in enumerate(sources):
            copy = flat / f"{number:04}{Path(mesh).suffix}"
            copy.write_bytes(archives[archive].read(members[Path(mesh).name]))
            labels[copy.name] = collection.label(mesh)
        update_index(given.run, flat, Path(name, "index"))
        index = Index.open(Path(name, "index"))
        labels = [labels[name] for name in index.names]
        real = evaluate_index(index, load_dataset(scans=given.data / "nyu").test, False, labels)
        chosen = np.random.default_rng(0).permutation(len(labels))[: given.scans]
        models = [replace(index.model(index.names[i]), label=labels[i]) for i in chosen]
        scan, describe = simulated_scans(models, given.hidden), index.method.describe_scan
        queries = np.array(list(thread_map(lambda i: describe(scan(i)), range(len(models)))))
        ten = among_first_ten(queries, index.gallery, chosen)
        shortlisting = np.array(list(map(index.method.for_shortlist, queries)))
        listed = among_first_ten(shortlisting, index.gallery, chosen)
        exact = evaluate_simulated(index, given.hidden, labels=labels, count=given.scans)
    figures = [real["models"]["nn"], real["models"]["map"]]
    figures += [ten, listed, exact["first_share"], exact["posed_share"]]
    header = ["Models", "NN, real", "mAP, real", "First ten", "Shortlist's ten", "First", "Posed"]
    print(table(header, [[len(labels), *figures]]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    first, second = commands.add_parser("ablation"), commands.add_parser("unseen")
    for command, run in (first, ablation), (second, unseen):
        command.add_argument("data", type=Path)
        command.set_defaults(experiment=run)
    first.add_argument("--steps", type=int, default=2000)
    second.add_argument("run", type=Path, help="trained on ModelNet10-605.zip")
    second.add_argument("--models", type=int, default=605)
    second.add_argument("--scans", type=int, help="how many of them to scan (default: all)")
    second.add_argument("--hidden", type=float, default=0.0, help="the share behind a board")
    arguments = parser.parse_args()
    arguments.experiment(arguments)
