"""What the default method trains on: staged views and real scans, both augmented and balanced."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dae.data.scan import Scan
from dae.methods.autoencoder import Pool
from dae.methods.base import TrainingData
from dae.methods.default import augment, grids
from dae.methods.default.sizes import typical_stances
from dae.methods.default.staging import Stance, staged_views
from dae.methods.default.surface import Surface, focused, surface
from dae.support.parallel import thread_map
from dae.support.progress import track
from dae.support.storage import Tensors, cached
from render.mesh import Model

VERSION = 1  # raise it when staging, augmentation or the grids change, to pass the cache over
SIZE_SPREAD = 0.1  # standard deviation of the log of a view's size
WRONG_SHARE = 0.12  # of the views, which show a mesh in another class's stance
WRONG_RATIO = 1.3  # sizes further apart than this count as different
TIDY_SHARE = 0.25  # of the views, which are whole and clean as the gallery's are
HIDINGS = {"rendered": (5, 0.6), "real": (1, 0.4)}  # how many tries, and the chance of each
CLUTTER_CHANCE = 0.6
MAX_POOL_BYTES = 2 * 10**9  # past this, each mesh gets fewer views and each scan fewer copies


def make_pool(
    data: TrainingData, settings: dict[str, Any], seed: int
) -> tuple[Pool, dict[str, Stance]]:
    """The training images, and each class's stance. Views at a wrong size get the last label."""
    scans = list(data.scans.map(lambda scan, _: focused(scan)))
    scan_labels = [record.label for record in data.scans.records]
    stances = typical_stances(data.models, scans, scan_labels, settings["sizes"])
    heights = {
        label: float(np.median([m.mesh.extents[2] for m in data.models if m.label == label]))
        for label in data.classes
    }
    views, copies = settings["views"], settings["copies"] if settings["augment"] else 1
    room = MAX_POOL_BYTES / grids.SIZE / (views * len(data.models) + copies * len(scans))
    views, copies = (max(1, int(n * min(room, 1))) for n in (views, copies))

    def varied(scan: Scan, rng: np.random.Generator, domain: str) -> Surface:
        if domain == "rendered" and rng.random() < CLUTTER_CHANCE:
            scan = augment.cluttered(scan, rng)
        for _ in range(rng.binomial(*HIDINGS[domain])):
            scan = augment.hidden(scan, rng)
        if domain == "rendered":
            scan = augment.roughened(scan, rng)
        return augment.reshaped(surface(augment.holed(scan, rng)), rng)

    def of_model(index: int) -> Tensors:
        model = data.models[index]
        key = VERSION, model.mesh.digest, model.label, index, seed, views, settings["augment"]
        return cached("staged", (key, data.classes, stances, heights), lambda: staged(index))

    def staged(index: int) -> Tensors:
        model, rng = data.models[index], np.random.default_rng([seed, 2, index])
        own = data.classes.index(model.label)
        right = _own_stances(model, stances[model.label], heights[model.label], views, rng)
        wrong = _wrong_stances(stances[model.label], list(stances.values()), views, rng)
        tidy = round(TIDY_SHARE * views) if settings["augment"] else views - len(wrong)
        clean = staged_views(model.mesh, right[:tidy] + wrong, rng)
        untidy = staged_views(model.mesh, right[tidy : views - len(wrong)], rng, untidy=True)
        surfaces = [surface(focused(view)) for view in clean]
        surfaces += [varied(focused(view), rng, "rendered") for view in untidy]
        labels = [own] * views
        labels[tidy : tidy + len(wrong)] = [len(data.classes)] * len(wrong)
        return _encoded(surfaces, labels)

    def of_scan(index: int) -> Tensors:
        scan, rng = scans[index], np.random.default_rng([seed, 3, index])
        surfaces = [surface(scan), *(varied(scan, rng, "real") for _ in range(copies - 1))]
        return _encoded(surfaces, [data.classes.index(scan_labels[index])] * copies)

    rendered = views * len(data.models)
    total = rendered + copies * len(scans)
    pool = Pool(np.empty((total, grids.SIZE), np.uint8), np.empty(total, np.int32), rendered)
    row = 0
    for make, count, title in (
        (of_model, len(data.models), "rendering views"),
        (of_scan, len(scans), "augmenting scans"),
    ):
        for block in track(thread_map(make, range(count)), title, count):
            rows = slice(row, row := row + len(block["labels"]))
            pool.images[rows], pool.labels[rows] = block["images"], block["labels"]
    return pool, stances


def draw_batches(pool: Pool, settings: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    """Rows (T, B) with a fixed share of real scans, and with rare classes drawn more often."""
    steps, batch = settings["steps"], settings["batch"]
    views, scans = np.split(np.arange(len(pool.labels)), [pool.rendered])
    real = round(settings["real_share"] * batch) if len(scans) else 0

    def draw(rows: np.ndarray, count: int) -> np.ndarray:
        labels = pool.labels[rows]
        weights = np.bincount(labels)[labels] ** -float(settings["balance"])
        return rng.choice(rows, (steps, count), p=weights / weights.sum())

    return np.hstack([draw(rows, n) for rows, n in ((views, batch - real), (scans, real)) if n])


def _encoded(surfaces: list[Surface], labels: list[int]) -> Tensors:
    return {"images": np.array([grids.encode(s) for s in surfaces]), "labels": np.array(labels)}


def _own_stances(
    model: Model, typical: Stance, usual_height: float, count: int, rng: np.random.Generator
) -> list[Stance]:
    """Sizes from the class's typical diagonal to its typical height, whichever the mesh keeps."""
    by_height = np.clip(usual_height / max(float(model.mesh.extents[2]), 1e-6), 0.6, 1.6)
    sizes = typical.size * by_height ** rng.random(count) * rng.lognormal(0, SIZE_SPREAD, count)
    elevations = typical.elevation * rng.uniform(0.9, 1.2, count)
    return list(map(Stance, sizes.tolist(), elevations.tolist()))


def _wrong_stances(
    own: Stance, stances: Sequence[Stance], views: int, rng: np.random.Generator
) -> list[Stance]:
    others = [
        other
        for other in stances
        if max(other.size / own.size, own.size / other.size) > WRONG_RATIO
        or bool(other.elevation) != bool(own.elevation)
    ]
    count = int(WRONG_SHARE * views) if others else 0
    return [others[int(lot * len(others))] for lot in rng.random(count)]
