"""What the default method trains on: rough views with their clean originals, and real scans."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dae.data.dataset import TrainingData
from dae.data.scan import Scan
from dae.methods.autoencoder import Pool
from dae.methods.default import augment, staging
from dae.methods.default.cuts import Examples
from dae.methods.default.encoding import clean_image, encode, grids, image_of, own_crop
from dae.methods.default.settings import DefaultSettings
from dae.methods.default.sizes import ClassSize, Stance, class_sizes
from dae.methods.default.surface import Crop, surface_of
from dae.support.cache import cached
from dae.support.errors import InputError
from dae.support.parallel import thread_map
from dae.support.progress import track
from dae.support.storage import Tensors
from render import sensor
from render.collection import UP_AXES
from render.depth import choose_renderer
from render.furniture import make_other
from render.mesh import Mesh, normalise

SET = 4  # views that belong together: a clean one, then rough ones from about the same side
STRETCH = 0.08  # standard deviation of the log of each side, which makes every set a new shape
SIZE_SPREAD = 0.1  # and of the log of a rough view's size
SIZE_STEP = 2**0.25  # to powers of which a class's diagonal is rounded, if no more is known of it
BY_HEIGHT = 0.6, 1.6  # the least and the most by which keeping a class's height may scale a mesh
OTHERS = 0.25  # views of things of no known class, for each view of a mesh
FEWEST_OTHERS = 150  # so that each kind of them comes several times, however few the meshes
OTHER_SETS, TIPPED_CHANCE = 2, 0.2  # of each such thing; and that it lies on another side
TABLE_HEIGHTS = 0.4, 1.0  # metres, on which small things stand
INPAINTED_CHANCE = 0.3  # that a rough view is smeared, in place of having a raw sensor's errors
CLUTTER_CHANCE = 0.3
VIEW_OCCLUSIONS, SCAN_OCCLUSIONS = (3, 0.35), (1, 0.4)  # how many tries, and the chance of each
SCAN_STRETCH = 0.1
ALIKE_SHARE = 0.5  # of a batch's pairs are of one class, which makes them harder to tell apart
WHOLE_SHARE = 0.15  # of a batch's cuts are drawn as whole objects
MAX_POOL_BYTES = 10**9  # past this, meshes get fewer views and scans fewer copies


class Staging(NamedTuple):
    """All that decides a mesh's training views, besides the mesh and the renderer.

    Nothing here follows from the other meshes, so adding one leaves the cached views valid.
    """

    size: ClassSize
    sets: int
    augment: bool
    seed: int


def make_pool(
    data: TrainingData,
    settings: DefaultSettings,
    seed: int,
    renderer: str,
    make_cuts: Callable[[], list[Examples]] = list,
) -> tuple[Pool, dict[str, Stance]]:
    """The training images, and each class's stance. Things of no known class get the last label."""
    if unknown := sorted(set(settings.sizes) - {model.label for model in data.models}):
        raise InputError(f"there is no mesh of {', '.join(unknown)} to give a size to", "sizes")
    crops = list(data.scans.map(lambda scan, _: own_crop(scan)))
    scan_labels = [record.label for record in data.scans.records]
    sizes = class_sizes(data.models, crops, scan_labels, settings.sizes)
    cuts = make_cuts()  # which takes a while, so a bad size is refused first
    meshes, sets, copies = _affordable(settings, len(data.models), len(crops))
    models = [data.models[i * len(data.models) // meshes] for i in range(meshes)]
    others = max(FEWEST_OTHERS, round(OTHERS * meshes * sets / OTHER_SETS))

    model_labels = data.class_numbers([model.label for model in models]).repeat(SET * sets)
    other_labels = np.full(SET * OTHER_SETS * others, len(data.classes))
    labels = np.concatenate(
        [model_labels, other_labels, data.class_numbers(scan_labels).repeat(copies)]
        + [each.labels for each in cuts]
    )
    rendered = len(model_labels) + len(other_labels)
    originals = np.append(
        np.arange(rendered) // SET * SET, rendered + np.arange(len(crops)).repeat(copies) * copies
    )

    originals = np.append(originals, np.arange(len(originals), len(labels)))

    def of_model(i: int) -> np.ndarray:
        how = Staging(_steadied(sizes[models[i].label]), sets, settings.augment, seed)
        return _cached_views(models[i].mesh, how, renderer)

    images, row = np.empty((len(labels), grids.size), np.uint8), 0
    for make, count, title in (
        (of_model, meshes, "rendering views"),
        (lambda i: _other_views(i, settings.augment, seed, renderer), others, "rendering others"),
        (lambda i: _copies(crops[i], copies, [seed, 3, i]), len(crops), "augmenting scans"),
    ):
        for block in track(thread_map(make, range(count)), title, count):
            images[row : row + len(block)] = block
            row += len(block)
    for each in cuts:
        images[row : row + len(each.images)] = each.images
        row += len(each.images)
    wholeness = np.concatenate([[], *(each.wholeness for each in cuts)])
    stances = {label: size.stance for label, size in sizes.items()}
    return Pool(images, labels, rendered, originals, wholeness), stances


def draw_batches(
    pool: Pool, settings: DefaultSettings, rng: np.random.Generator, no_object: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and labels (T, B): rough views, each followed by its clean original, real scans, cuts.

    Rare classes are drawn more often than they come. Without scans, more views take their place.
    A cut is drawn under its class as often as it is whole, and else under the label `no_object`.
    """
    assert pool.originals is not None
    steps, pairs, rows = settings.steps, settings.pairs, np.arange(len(pool.labels))
    scans, cuts = np.split(rows[pool.rendered :], [len(rows) - pool.rendered - len(pool.wholeness)])
    rough = rows[(rows < pool.rendered) & (rows != pool.originals)]

    def draw(among: np.ndarray, count: int) -> np.ndarray:
        labels = pool.labels[among]
        weights = np.bincount(labels)[labels] ** -settings.balance
        return rng.choice(among, (steps, count), p=weights / weights.sum())

    views, alike = draw(rough, pairs), int(ALIKE_SHARE * pairs)
    classes = pool.labels[views[:, -1]] if alike else np.empty(0, int)
    for label in np.unique(classes):
        members = rough[pool.labels[rough] == label]
        views[classes == label, :alike] = rng.choice(members, (np.sum(classes == label), alike))
    paired = np.stack([views, pool.originals[views]], axis=2).reshape(steps, 2 * pairs)
    count = settings.cuts * bool(len(cuts))
    real = draw(scans if len(scans) else rough, settings.batch - 2 * pairs - count)
    drawn = np.hstack([paired, real])
    if not count:
        return drawn, pool.labels[drawn]

    labels, whole, broken = pool.labels[cuts], pool.wholeness + 1e-9, 1 + 1e-9 - pool.wholeness
    whole *= np.bincount(labels, whole).clip(1)[labels] ** -settings.balance
    odds = np.append(WHOLE_SHARE * whole / whole.sum(), (1 - WHOLE_SHARE) * broken / broken.sum())
    as_broken, which = np.divmod(rng.choice(len(odds), (steps, count), p=odds), len(cuts))
    cut_labels = np.where(as_broken, no_object, labels[which])
    return np.hstack([drawn, cuts[which]]), np.hstack([pool.labels[drawn], cut_labels])


def _affordable(settings: DefaultSettings, meshes: int, scans: int) -> tuple[int, int, int]:
    """The meshes, the sets of each and the copies of each scan that the pool has room for."""
    copies, room = settings.copies if settings.augment else 1, MAX_POOL_BYTES / grids.size
    share = min(room / (settings.views * meshes * (1 + OTHERS) + copies * scans), 1)
    sets = settings.views * share / SET
    kept = meshes if share == 1 else max(1, int(meshes * min(sets, 1)))
    return kept, max(1, int(sets)), max(1, int(copies * share))


def _steadied(size: ClassSize) -> ClassSize:
    """A diagonal alone may be the meshes' median, which one more mesh would shift a little."""
    if size.height is not None:
        return size
    rounded = SIZE_STEP ** round(np.log(size.stance.size) / np.log(SIZE_STEP))
    return ClassSize(size.stance._replace(size=rounded))


def _cached_views(mesh: Mesh, how: Staging, renderer: str) -> np.ndarray:
    def compute() -> Tensors:
        return {"images": training_views(mesh, how, renderer)}

    return cached("staged", (mesh.digest, how, choose_renderer(renderer)), compute)["images"]


def _other_views(number: int, rough: bool, seed: int, renderer: str) -> np.ndarray:
    rng = np.random.default_rng([seed, 4, number])
    thing, turn = make_other(rng), UP_AXES["z"]
    if rng.random() < TIPPED_CHANCE:
        turn = list(UP_AXES.values())[rng.integers(len(UP_AXES))]
    size = float(np.linalg.norm(thing.extents))
    raised = rng.random() > size / (2 * staging.HAND_SIZED)
    stance = Stance(size, rng.uniform(*TABLE_HEIGHTS) * raised)
    mesh = normalise(thing.vertices @ np.transpose(turn), thing.faces)[0]
    return _cached_views(mesh, Staging(ClassSize(stance), OTHER_SETS, rough, seed), renderer)


def training_views(mesh: Mesh, how: Staging, renderer: str) -> np.ndarray:
    """A mesh's images (sets · SET, I), going once round it."""
    rng, shots = np.random.default_rng([how.seed, 2, int(mesh.digest, 16)]), []
    for yaw in 2 * np.pi * (np.arange(how.sets) + rng.random(how.sets)) / how.sets:
        key = staging.key_shot(yaw, int(rng.integers(staging.KEYS)), rng.lognormal(0, STRETCH, 3))
        stances = (_stance(mesh, how.size, rng) for _ in range(SET - 1))
        shots += [key, *(staging.hand_held_shot(mesh, *stance, key, rng) for stance in stances)]
    images = np.empty((len(shots), grids.size), np.uint8)
    for i, view in enumerate(staging.clean_views(mesh, shots, renderer)):
        if i % SET:
            scan = staging.in_a_room(view, mesh, shots[i], rng)
            images[i] = _rough_image(scan, rng) if how.augment else image_of(own_crop(scan))
        else:
            images[i] = clean_image(view)
    return images


def _stance(mesh: Mesh, typical: ClassSize, rng: np.random.Generator) -> Stance:
    """A size from the class's typical diagonal to its typical height, whichever the mesh keeps."""
    size, elevation = typical.stance
    if typical.height is not None:
        by_height = typical.height / max(size * float(mesh.extents[2]), 1e-6)
        size *= min(max(by_height, BY_HEIGHT[0]), BY_HEIGHT[1]) ** rng.random()
    return Stance(size * rng.lognormal(0, SIZE_SPREAD), elevation * rng.uniform(0.9, 1.2))


def _rough_image(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    inpainted = rng.random() < INPAINTED_CHANCE
    if not inpainted:
        depth, mask = sensor.scanned(scan.depth, scan.mask, scan.camera, rng, rng.uniform(0.5, 1.3))
        scan = replace(scan, depth=depth, mask=mask) if depth[mask].any() else scan
    crop = own_crop(scan)
    crop = augment.cluttered(crop, rng) if rng.random() < CLUTTER_CHANCE else crop
    crop = _occluded(crop, VIEW_OCCLUSIONS, rng)
    return _varied(augment.roughened(crop, rng) if inpainted else crop, 0.0, rng)


def _copies(crop: Crop, count: int, seed: Sequence[int]) -> np.ndarray:
    """The images (count, I) of a real scan: itself, and then variations."""
    rng = np.random.default_rng(seed)
    crops = (augment.holed(_occluded(crop, SCAN_OCCLUSIONS, rng), rng) for _ in range(count - 1))
    return np.array([image_of(crop), *(_varied(each, SCAN_STRETCH, rng) for each in crops)])


def _occluded(crop: Crop, tries: tuple[int, float], rng: np.random.Generator) -> Crop:
    for _ in range(rng.binomial(*tries)):
        crop = augment.occluded(crop, rng)
    return crop


def _varied(crop: Crop, stretch: float, rng: np.random.Generator) -> np.ndarray:
    surface = augment.reshaped(surface_of(crop), crop.unit, stretch, rng)
    return encode(surface, crop.unit, crop.ground.height)
