"""From scans and meshes to vectors of FEATURES numbers, with all the slow steps cached.

LD-SIFT is cached for each mesh, so any choice of classes shares it. (Dense SIFT is quicker to
compute than to store.) What is learned is cached for the whole training set, so all five methods
share it.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from dae.data.labelled import ScanSet
from dae.data.scan import Scan
from dae.methods.pairwise import coding, scspm
from dae.methods.pairwise.ldsift import ld_sift
from dae.support.cache import cached
from dae.support.parallel import thread_map
from dae.support.progress import say, track
from dae.support.storage import Tensors
from render.mesh import Mesh

T = TypeVar("T")

FEATURES = 1000  # the words of the vocabulary, and the principal components of ScSPM
WORD_SAMPLES, WORD_ROUNDS = 60_000, 12
ATOMS, ATOM_SAMPLES, ATOM_ROUNDS = 256, 30_000, 12
PENALTY = 0.15
PCA_SAMPLES = 3000
LEVELS = 255  # LD-SIFT is stored as bytes


class Extractor:
    """Describes scans and meshes by the `tensors` that `learn` found."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors

    @cached_property
    def _coder(self) -> coding.SparseCoder:
        return coding.SparseCoder(self.tensors["atoms"], PENALTY)

    def scan(self, scan: Scan) -> np.ndarray:
        """One scan's ScSPM (FEATURES,). A lone query leaves nothing in the cache."""
        return _reduce(scspm.pyramid(scspm.depth_crop(scan), self._coder), self.tensors)

    def scans(self, scans: ScanSet) -> np.ndarray:
        """Many scans' ScSPM (N, FEATURES)."""
        return _reduce(_pyramids(_crops(scans), self._coder), self.tensors)

    def mesh(self, mesh: Mesh) -> np.ndarray:
        """The square root (FEATURES,) of each word's share of a mesh's descriptors."""
        words = coding.nearest_words(_mesh_descriptors(mesh), self.tensors["words"])
        return np.sqrt(np.bincount(words, minlength=FEATURES) / len(words), dtype=np.float32)


def learn(scans: ScanSet, meshes: Sequence[Mesh]) -> tuple[Tensors, np.ndarray, np.ndarray]:
    """The tensors of an `Extractor`, and its features of these scans and these meshes."""
    crops = _crops(scans)

    def from_scans() -> Tensors:
        sample = _sample(scspm.local_descriptors, crops, ATOM_SAMPLES, "dense SIFT")
        say(f"Learning a dictionary of {ATOMS} atoms")
        atoms = coding.learn_dictionary(sample, ATOMS, PENALTY, ATOM_ROUNDS)
        pyramids = _pyramids(crops, coding.SparseCoder(atoms, PENALTY))
        tensors = {"atoms": atoms, **_principal_axes(pyramids[:: -(-len(crops) // PCA_SAMPLES)])}
        return tensors | {"scans": _reduce(pyramids, tensors)}

    def from_meshes() -> Tensors:
        sample = _sample(_mesh_descriptors, meshes, WORD_SAMPLES, "LD-SIFT")
        say(f"Learning a vocabulary of {FEATURES} words")
        tensors = {"words": coding.learn_words(sample, FEATURES, WORD_ROUNDS)}
        return tensors | {"meshes": np.stack(list(thread_map(Extractor(tensors).mesh, meshes)))}

    tensors = cached("scspm-dictionary", _digest(*crops), from_scans)
    tensors |= cached("ldsift-words", [mesh.digest for mesh in meshes], from_meshes)
    of_scans, of_meshes = tensors.pop("scans"), tensors.pop("meshes")
    return tensors, of_scans, of_meshes


def _crops(scans: ScanSet) -> list[np.ndarray]:
    return list(scans.map(lambda scan, _: scspm.depth_crop(scan)))


def _mesh_descriptors(mesh: Mesh) -> np.ndarray:
    def compute() -> Tensors:
        return {"descriptors": np.rint(ld_sift(mesh) * LEVELS).astype(np.uint8)}

    return cached("ldsift", mesh.digest, compute)["descriptors"] / np.float32(LEVELS)


def _pyramids(crops: list[np.ndarray], coder: coding.SparseCoder) -> np.ndarray:
    def compute() -> Tensors:
        pooled = thread_map(lambda crop: scspm.pyramid(crop, coder), crops)
        return {"pyramids": np.stack(list(track(pooled, "sparse coding", len(crops))))}

    return cached("scspm", _digest(coder.atoms, *crops), compute)["pyramids"]


def _sample(
    describe: Callable[[T], np.ndarray], items: Sequence[T], count: int, title: str
) -> np.ndarray:
    """About `count` descriptors, equally many from each item. Blank ones teach nothing."""
    rng, each = np.random.default_rng(0), -(-count // len(items))
    found = track(thread_map(describe, items), title, len(items))
    return np.concatenate([x[rng.permutation(np.flatnonzero(x.any(axis=1)))[:each]] for x in found])


def _principal_axes(x: np.ndarray) -> Tensors:
    """The mean and the first FEATURES components of few long rows. Missing components are zero."""
    mean = x.mean(axis=0)
    centred = x - mean
    values, vectors = np.linalg.eigh((centred @ centred.T).astype(np.float64))
    kept = np.flatnonzero(values > 1e-5 * values[-1])[::-1][:FEATURES]
    mixes = np.zeros((len(x), FEATURES), np.float32)
    mixes[:, : len(kept)] = vectors[:, kept] / np.sqrt(values[kept])
    return {"mean": mean, "components": centred.T @ mixes}


def _reduce(pyramids: np.ndarray, tensors: Tensors) -> np.ndarray:
    return (pyramids - tensors["mean"]) @ tensors["components"]


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()
