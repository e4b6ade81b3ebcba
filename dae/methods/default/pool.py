"""What the default method trains on: staged views and real scans, both augmented and balanced."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dae.data.dataset import TrainingData
from dae.methods.autoencoder import Pool
from dae.methods.default import augment, grids
from dae.methods.default.settings import DefaultSettings
from dae.methods.default.sizes import ClassSize, class_sizes
from dae.methods.default.staging import Stance, staged_views
from dae.methods.default.surface import Crop, Surface, crop_of, surface_of
from dae.support.cache import cached
from dae.support.parallel import thread_map
from dae.support.progress import track
from dae.support.storage import Tensors
from render.depth import choose_renderer
from render.mesh import Mesh

SIZE_SPREAD = 0.1  # standard deviation of the log of a view's size
SIZE_STEP = 2**0.25  # to powers of which a class's diagonal is rounded, if no more is known of it
BY_HEIGHT = 0.6, 1.6  # the least and the most by which keeping a class's height may scale a mesh
WRONG_SHARE = 0.12  # of the views, which show a mesh in another class's stance
WRONG_RATIO = 1.3  # sizes further apart than this count as different
TIDY_SHARE = 0.25  # of the views, which are whole and clean as the gallery's are
VIEW_OCCLUSIONS, SCAN_OCCLUSIONS = (5, 0.6), (1, 0.4)  # how many tries, and the chance of each
CLUTTER_CHANCE = 0.6
MAX_POOL_BYTES = 2 * 10**9  # past this, each mesh gets fewer views and each scan fewer copies


class Staging(NamedTuple):
    """All that decides a mesh's training views, besides the mesh and the renderer.

    Nothing here follows from the other meshes, so adding one leaves the cached views valid.
    """

    own: ClassSize
    wrong: list[Stance]  # those of other classes that differ from it
    views: int
    augment: bool
    seed: int


def make_pool(
    data: TrainingData, settings: DefaultSettings, seed: int, renderer: str
) -> tuple[Pool, dict[str, Stance]]:
    """The training images, and each class's stance. Views at a wrong size get the last label."""
    crops = list(data.scans.map(lambda scan, _: crop_of(scan)))
    scan_labels = [record.label for record in data.scans.records]
    sizes = class_sizes(data.models, crops, scan_labels, settings.sizes)
    views, copies = _affordable(settings, len(data.models), len(crops))
    steady = {label: _steadied(size) for label, size in sorted(sizes.items())}
    stagings = {
        label: Staging(own, _unlike(own.stance, steady.values()), views, settings.augment, seed)
        for label, own in steady.items()
    }

    rendered = views * len(data.models)
    images = np.empty((rendered + copies * len(crops), grids.SIZE), np.uint8)
    model_labels = data.class_numbers([model.label for model in data.models])
    labels = np.append(model_labels.repeat(views), data.class_numbers(scan_labels).repeat(copies))

    blocks = thread_map(lambda m: _cached_views(m.mesh, stagings[m.label], renderer), data.models)
    for i, block in enumerate(track(blocks, "rendering views", len(data.models))):
        rows = slice(i * views, (i + 1) * views)
        images[rows] = block["images"]
        labels[rows][block["wrong"]] = len(data.classes)

    varied = thread_map(lambda i: _copies(crops[i], copies, [seed, 3, i]), range(len(crops)))
    for i, encoded in enumerate(track(varied, "augmenting scans", len(crops))):
        images[rendered + i * copies :][:copies] = encoded
    return Pool(images, labels, rendered), {label: size.stance for label, size in sizes.items()}


def draw_batches(pool: Pool, settings: DefaultSettings, rng: np.random.Generator) -> np.ndarray:
    """Rows (T, B) with a fixed share of real scans, and with rare classes drawn more often."""
    views, scans = np.split(np.arange(len(pool.labels)), [pool.rendered])
    real = round(settings.real_share * settings.batch) if len(scans) else 0

    def draw(rows: np.ndarray, count: int) -> np.ndarray:
        labels = pool.labels[rows]
        weights = np.bincount(labels)[labels] ** -settings.balance
        return rng.choice(rows, (settings.steps, count), p=weights / weights.sum())

    shares = (views, settings.batch - real), (scans, real)
    return np.hstack([draw(rows, count) for rows, count in shares if count])


def _affordable(settings: DefaultSettings, meshes: int, scans: int) -> tuple[int, int]:
    """The views of each mesh and the copies of each scan that the pool has room for."""
    views, copies = settings.views, settings.copies if settings.augment else 1
    share = min(MAX_POOL_BYTES / grids.SIZE / (views * meshes + copies * scans), 1)
    return max(1, int(views * share)), max(1, int(copies * share))


def _steadied(size: ClassSize) -> ClassSize:
    """A diagonal alone may be the meshes' median, which one more mesh would shift a little."""
    if size.height is not None:
        return size
    rounded = SIZE_STEP ** round(np.log(size.stance.size) / np.log(SIZE_STEP))
    return ClassSize(size.stance._replace(size=rounded))


def _unlike(own: Stance, sizes: Iterable[ClassSize]) -> list[Stance]:
    return [
        other
        for other, _ in sizes
        if max(other.size / own.size, own.size / other.size) > WRONG_RATIO
        or bool(other.elevation) != bool(own.elevation)
    ]


def _cached_views(mesh: Mesh, staging: Staging, renderer: str) -> Tensors:
    key = mesh.digest, staging, choose_renderer(renderer)
    return cached("staged", key, lambda: _views(mesh, staging, renderer))


def _views(mesh: Mesh, staging: Staging, renderer: str) -> Tensors:
    """A mesh's `images` (V, I), and which of them (V,) show it at a `wrong` size."""
    rng = np.random.default_rng([staging.seed, 2, int(mesh.digest, 16)])
    wrong = int(WRONG_SHARE * staging.views) if staging.wrong else 0
    tidy = round(TIDY_SHARE * staging.views) if staging.augment else staging.views - wrong
    others = [staging.wrong[rng.integers(len(staging.wrong))] for _ in range(wrong)]
    own = _own_stances(mesh, staging.own, staging.views - wrong, rng)

    clean = staged_views(mesh, own[:tidy] + others, rng, renderer)
    surfaces = [surface_of(crop_of(view)) for view in clean]
    for view in staged_views(mesh, own[tidy:], rng, renderer, untidy=True):
        crop = crop_of(view)
        crop = augment.cluttered(crop, rng) if rng.random() < CLUTTER_CHANCE else crop
        surfaces.append(_varied(augment.roughened(_occluded(crop, VIEW_OCCLUSIONS, rng), rng), rng))
    is_wrong = np.repeat([False, True, False], [tidy, wrong, len(own) - tidy])
    return {"images": np.array(list(map(grids.encode, surfaces))), "wrong": is_wrong}


def _copies(crop: Crop, count: int, seed: Sequence[int]) -> np.ndarray:
    """The images (count, I) of a real scan: itself, and then variations."""
    rng = np.random.default_rng(seed)
    varied = (_varied(_occluded(crop, SCAN_OCCLUSIONS, rng), rng) for _ in range(count - 1))
    return np.array([grids.encode(surface) for surface in (surface_of(crop), *varied)])


def _occluded(crop: Crop, tries: tuple[int, float], rng: np.random.Generator) -> Crop:
    for _ in range(rng.binomial(*tries)):
        crop = augment.occluded(crop, rng)
    return crop


def _varied(crop: Crop, rng: np.random.Generator) -> Surface:
    return augment.reshaped(surface_of(augment.holed(crop, rng)), rng)


def _own_stances(
    mesh: Mesh, typical: ClassSize, count: int, rng: np.random.Generator
) -> list[Stance]:
    """Sizes from the class's typical diagonal to its typical height, whichever the mesh keeps."""
    (size, elevation), by_height = typical.stance, 1.0
    if typical.height is not None:
        by_height = np.clip(typical.height / max(size * mesh.extents[2], 1e-6), *BY_HEIGHT)
    sizes = size * by_height ** rng.random(count) * rng.lognormal(0, SIZE_SPREAD, count)
    elevations = elevation * rng.uniform(0.9, 1.2, count)
    return list(map(Stance, sizes.tolist(), elevations.tolist()))
