"""The pictures of what a run's method has learnt: reconstructions, codes and matches."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from PIL.ImageOps import pad
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

import retrieval
from dae.data.dataset import Dataset
from dae.data.labelled import ScanSet
from dae.index import Index
from dae.methods.autoencoder import AutoencoderMethod
from dae.methods.base import Method
from dae.methods.published.images import depth_image
from dae.report import plots
from dae.report.matches import YAW, match_sheet, varied
from dae.report.page import Part, Picture
from dae.support.parallel import thread_map
from render.mesh import Model
from render.sheet import portrait

RESTORED = 5  # scans, and as many views
TILE = 96, 72  # pixels
MAPPED_SCANS, MAPPED_MODELS, MAPPED_VIEWS = 300, 100, 5  # the last is for each model
FEW = 3  # numbers, of which two principal components show almost all
PERPLEXITY, ROUNDS = 20, 400
QUERIES, TOP = 6, 8


def learned(index: Index, dataset: Dataset) -> Iterator[Part]:
    """The scans that are shown are test scans, if there are any."""
    method, scans = index.method, dataset.test or dataset.scans
    kind = "test scans" if dataset.test else "training scans"
    if isinstance(method, AutoencoderMethod) and method.decodes:
        shown = _some_scans(scans, RESTORED), _some_models(dataset.models, RESTORED)
        caption = f"Inputs and their reconstructions, for {kind} and rendered views. {method.shows}"
        yield Picture(caption.rstrip(), _reconstructions(method, *shown))
    mapped = _some_scans(scans, MAPPED_SCANS), _some_models(dataset.models, MAPPED_MODELS)
    yield from _maps(method, *mapped, kind)
    if asked := _some_scans(scans, QUERIES):
        top = retrieval.search(method.describe_scans(asked), index.gallery, min(TOP, len(index)))[1]
        yield Picture(
            f"Some {kind}, drawn at random, each with its best models by descriptor. Models of "
            "another class are marked in red.",
            match_sheet(asked, top, lambda i: index.model(index.names[i])),
        )


def _reconstructions(method: AutoencoderMethod, scans: ScanSet, models: Sequence[Model]) -> bytes:
    views = [method.mesh_images(model.mesh) for model in models]
    images = np.stack([*method.images(scans), *(each[len(each) // 8] for each in views)])
    titles = [f"scan\n{r.label}" for r in scans.records] + [f"view\n{m.label}" for m in models]
    made = {"input": images / 255, "restored": method.decode(method.codes(images))}
    rows: dict[str, list[np.ndarray]] = {}
    for name in method.pictures(images[0] / 255):
        for stage, each in made.items():
            rows[f"{stage}{name}"] = [_tile(method.pictures(image)[name]) for image in each]
    if method.shows:  # the input is no picture of the object, so show that too
        depths = [depth_image(scan, "crop", TILE[0]).reshape(TILE[::-1]) for scan in scans]
        portraits = (portrait(model.mesh, YAW, TILE[1]).convert("L") for model in models)
        rows = {"object": depths + [np.asarray(pad(p, TILE, color=255)) for p in portraits]} | rows
    return plots.image_rows({name: np.stack(tiles) for name, tiles in rows.items()}, titles)


def _tile(picture: np.ndarray) -> np.ndarray:
    grey = Image.fromarray(np.rint(255 * picture.clip(0, 1)).astype(np.uint8))
    return np.asarray(grey.resize(TILE, Image.Resampling.BICUBIC))


def _maps(method: Method, scans: ScanSet, models: Sequence[Model], kind: str) -> Iterator[Part]:
    """Of the codes, and also of descriptors that are short enough to be seen almost whole."""

    def some_views(model: Model) -> list[np.ndarray]:
        return [x[:: -(-len(x) // MAPPED_VIEWS)] for x in method.encode_mesh(model.mesh)]

    views = list(thread_map(some_views, models))
    labels = [m.label for m, (codes, _) in zip(models, views, strict=True) for _ in codes]
    domains = ["rendered views"] * len(labels) + [kind] * len(scans)
    labels += [record.label for record in scans.records]
    found = [*views, method.encode_scans(scans)] if scans else views
    codes, descriptors = map(np.concatenate, zip(*found, strict=True))
    spaces = {"codes": codes}
    if descriptors.shape[1] <= FEW < codes.shape[1]:
        spaces["descriptors"] = descriptors
    for name, points in spaces.items():
        flat, how = _flattened(points)
        yield Picture(
            f"The {name}, of {points.shape[1]:,} numbers, {how}. Scans are retrieved well where "
            "they lie among the views of their class.",
            plots.code_map(flat, np.array(labels), np.array(domains)),
        )


def _flattened(points: np.ndarray) -> tuple[np.ndarray, str]:
    """Points (N, 2), and how they were made."""
    left, spread, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    principal = np.pad(left[:, :2] * spread[:2], [(0, 0), (0, 1)])[:, :2]  # D may be 1
    if points.shape[1] <= FEW or len(points) <= 3 * PERPLEXITY or not spread[0]:
        return principal, "on their first two principal components"
    start = 1e-4 * principal / principal[:, 0].std()
    mapper = TSNE(perplexity=PERPLEXITY, max_iter=ROUNDS, init=start, random_state=0)
    with threadpool_limits(1):  # more threads would mostly wait for each other
        return mapper.fit_transform(points), "by t-SNE, which keeps neighbours and not distances"


def _some_scans(scans: ScanSet, count: int) -> ScanSet:
    rows = varied(np.arange(len(scans)), [record.label for record in scans.records], count)
    return scans.where({scans.records[row] for row in rows}.__contains__)


def _some_models(models: Sequence[Model], count: int) -> list[Model]:
    return [models[i] for i in varied(np.arange(len(models)), [m.label for m in models], count)]
