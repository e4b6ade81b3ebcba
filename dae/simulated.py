"""The simulated-scan test: is the very model that was scanned found, and posed rightly?"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from dae.data.scan import Scan
from dae.support.parallel import stop_if_abandoned, thread_map
from dae.support.progress import track
from render.camera import placement, transform
from render.furniture import TYPICAL
from render.mesh import Mesh, Model, sample_surface
from render.simulate import STANDING, SimulatedScan, close_up, simulate_scan
from retrieval.fit.field import surface_distances

SEED = 7_919_605  # for reported figures alone: neither training nor tuning uses it
SIZE_RANGE = 0.85, 1.15  # times the class's typical size
OTHER_CLASSES = 1.4, 0.0  # size and elevation in metres, for a class that has no typical ones
SMALL = 0.7  # metres; at its true size, a thing with a shorter diagonal stands on a table...
TABLE_HEIGHT = 0.74  # ...of this height
LARGE = 2.5  # metres; the camera steps back from a thing with a longer one
POSE_TOLERANCE = 0.05  # metres, on average...
RELATIVE_POSE_TOLERANCE = 0.05  # ...and at true sizes, also no more than this share of the diagonal
SAME_TOLERANCE = 1e-3  # of the diagonal, everywhere
FACES_AT_A_TIME = 20_000
PROBES = 500  # points on each surface at which distances are measured


def simulated_test(
    models: Sequence[Model],
    query: Callable[[Scan], tuple[str, np.ndarray]],
    *,
    hidden: float = 0.0,
    seed: int = SEED,
    count: int | None = None,
    sizes: Sequence[float] | None = None,
    clean: bool = False,
) -> dict[str, Any]:
    """Scan each model once, or a random `count` of them, and judge the answers of `query`.

    `query` gets depth, mask and camera alone, on several threads at once. It returns the name of
    one of `models` and that model's pose (4, 4) from unit mesh to camera. `hidden` is the share of
    each object behind a board. `sizes` are the models' true diagonals in metres, where they are
    known. Scans have a real sensor's errors, or with `clean` only Gaussian noise.

    The result counts the `scans`, those with the true model `first`, and those of them that are
    rightly `posed`. `first_share` is of the scans, and `posed_share` is of the correct matches
    (None if there are none). `per_class` holds the same for each label.
    """
    if not models or (count is not None and count < 1):
        raise ValueError("the simulated-scan test needs at least one model to scan")
    if sizes is not None and len(sizes) != len(models):
        raise ValueError(f"there are {len(sizes)} sizes for {len(models)} models")
    listed = [(model.name, model.label) for model in models]  # they may be loaded one at a time
    places = {name: place for place, (name, _) in enumerate(listed)}
    chosen = sorted(np.random.default_rng(seed).permutation(len(models))[:count].tolist())

    def judge(index: int) -> tuple[bool, bool]:
        model, size = models[index], None if sizes is None else sizes[index]
        truth = scan_of(model, np.random.default_rng([seed, index]), hidden, size=size, clean=clean)
        tolerance = min(POSE_TOLERANCE, RELATIVE_POSE_TOLERANCE * (size or math.inf))
        name, pose = query(Scan(truth.depth, truth.mask, truth.camera))
        if name not in places:
            raise ValueError(f"the query answered {name!r}, which is not among the models")
        found = models[places[name]].mesh
        first = name == model.name or same_geometry(found, model.mesh)
        return first, first and pose_is_right(found, pose, model.mesh, truth.pose, tolerance)

    outcomes = np.array(list(track(thread_map(judge, chosen), "simulated scans", len(chosen))))
    labels = np.array([listed[index][1] for index in chosen])
    per_class = {label: _tally(outcomes[labels == label]) for label in np.unique(labels).tolist()}
    return {**_tally(outcomes), "hidden": hidden, "per_class": per_class}


def scan_of(
    model: Model,
    rng: np.random.Generator,
    hidden: float = 0.0,
    *,
    size: float | None = None,
    clean: bool = False,
) -> SimulatedScan:
    """A scan of a model at its true diagonal `size` in metres, or else about its class's usual one.

    It has a real sensor's errors, or with `clean` only Gaussian noise.
    """
    if size is None:
        typical, elevation = TYPICAL.get(model.label, OTHER_CLASSES)
        size, viewpoint = typical * rng.uniform(*SIZE_RANGE), STANDING
    elif size < SMALL:
        elevation, viewpoint = TABLE_HEIGHT, close_up(size, TABLE_HEIGHT)
    else:
        near, far = (distance * max(1, size / LARGE) for distance in STANDING.distance)
        elevation, viewpoint = 0.0, STANDING._replace(distance=(near, far))
    return simulate_scan(
        model.mesh,
        size,
        rng,
        elevation=elevation,
        hidden=hidden,
        viewpoint=viewpoint,
        real_sensor=not clean,
    )


def pose_is_right(
    mesh: Mesh,
    pose: np.ndarray,
    true_mesh: Mesh,
    true_pose: np.ndarray,
    tolerance: float = POSE_TOLERANCE,
) -> bool:
    """Whether each posed surface lies near the other on average, which allows for symmetry."""
    if not np.isfinite(pose).all():
        return False
    posed, truth = _moved(mesh, pose), _moved(true_mesh, true_pose)
    pairs = (posed, truth), (truth, posed)
    return all(_distances(_probes(a), b).mean() <= tolerance for a, b in pairs)


def same_geometry(one: Mesh, other: Mesh) -> bool:
    """Whether two unit meshes are one surface, however it is triangulated or quarter-turned."""

    def lies_on(a: Mesh, b: Mesh) -> bool:
        corners = a.vertices[:: len(a.vertices) // PROBES + 1]  # small parts have little area
        return bool(_distances(np.vstack([_probes(a), corners]), b).max() <= SAME_TOLERANCE)

    return any(
        np.abs(turned.extents - other.extents).max() <= 2 * SAME_TOLERANCE
        and lies_on(turned, other)
        and lies_on(other, turned)
        for turned in (_moved(one, placement(turn * np.pi / 2)) for turn in range(4))
    )


def _moved(mesh: Mesh, pose: np.ndarray) -> Mesh:
    return Mesh(transform(pose, mesh.vertices), mesh.faces)


def _probes(mesh: Mesh) -> np.ndarray:
    return sample_surface(mesh, PROBES, np.random.default_rng(0))[0]


def _distances(points: np.ndarray, mesh: Mesh) -> np.ndarray:
    """A few faces at a time, which keeps memory flat and lets Ctrl-C through."""
    some = mesh.vertices[mesh.faces[:: -(-len(mesh.faces) // FACES_AT_A_TIME), 0]]
    least = KDTree(some).query(points)[0]  # a good first bound rules most faces out at once
    for start in range(0, len(mesh.faces), FACES_AT_A_TIME):
        stop_if_abandoned()
        faces = mesh.faces[start : start + FACES_AT_A_TIME]
        least = surface_distances(points, mesh.vertices[faces], least)
    return least


def _tally(outcomes: np.ndarray) -> dict[str, Any]:
    """Counts and shares of the outcomes (N, 2): true model first, and rightly posed."""
    first, posed = outcomes.sum(axis=0).tolist()
    return {
        "scans": len(outcomes),
        "first": first,
        "posed": posed,
        "first_share": first / len(outcomes),
        "posed_share": posed / first if first else None,
    }
