"""A depth frame as a graph of small surface patches, in upright metres."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dae.geometry.ground import Ground
from dae.geometry.normals import fitted_normals
from dae.geometry.resample import downsample
from dae.geometry.tolerance import NEXT_CELL, limit_at
from render.camera import Camera, transform
from retrieval.compiled.jit import inner, kernel

CELLS = 160 * 120  # the frame is reduced to about this many cells
PATCH_CELLS = 24  # the most that a patch takes of its own accord
FEWEST_CELLS = 4  # smaller patches join a neighbour
NORMAL_REACH = 2  # cells on each side from which a normal is fitted
JUMP = 0.06  # no patch spans a step of this share of the depth
STEP_AS_TURN = 0.1  # a step of one cell's width parts two cells as a turn of 0.1 radians does


class Patches(NamedTuple):
    """P patches and the E borders between them. The floor is z = 0."""

    labels: np.ndarray  # (H, W): each pixel's patch, and -1 where there is no reading
    focal: float  # the frame's focal length, in pixels
    centres: np.ndarray  # (P, 3)
    normals: np.ndarray  # (P, 3), facing the camera
    depths: np.ndarray  # (P,)
    places: np.ndarray  # (P, 2): in the image, as column and row
    cells: np.ndarray  # (P,): how much of the image each covers
    pairs: np.ndarray  # (E, 2): the patches on the two sides of a border
    lengths: np.ndarray  # (E,) in cells
    gaps: np.ndarray  # (E,): the mean step across a border, in cell widths

    def pixel_counts(self, part: np.ndarray | tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
        """How many pixels (P,) each patch has: in all, under a mask, or in a window."""
        return np.bincount(self.labels[part].ravel() + 1, minlength=len(self.cells) + 1)[1:]


def split_into_patches(full: np.ndarray, full_camera: Camera, ground: Ground) -> Patches:
    """Group the pixels of a depth frame (H, W) into patches that follow its edges and creases."""
    step = max(1, round((full.size / CELLS) ** 0.5))
    depth, _ = downsample(full, step, NEXT_CELL)
    rows, columns = depth.shape
    camera = replace(full_camera, width=columns * step, height=rows * step).resized(columns, rows)
    to_world = np.linalg.inv(ground.to_camera)
    points = transform(to_world, camera.back_project(depth)).reshape(-1, 3)
    normals = fitted_normals(depth, camera, NORMAL_REACH, NEXT_CELL).reshape(-1, 3)
    normals = normals @ to_world[:3, :3].T

    z, index = depth.ravel(), np.arange(depth.size).reshape(depth.shape)
    a = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    b = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    a, b = (side[(z[a] > 0) & (z[b] > 0)] for side in (a, b))
    steps = np.abs(z[a] - z[b]) / np.minimum(z[a], z[b]) * camera.fx
    turns = np.linalg.norm(normals[a] - normals[b], axis=1)
    order = np.argsort(turns + STEP_AS_TURN * steps, kind="stable")
    order = order[steps[order] < JUMP * camera.fx]
    roots = np.arange(depth.size)
    _merge(a[order], b[order], roots, np.ones_like(roots))
    labels = np.full(depth.size, -1)
    _, labels[z > 0], cells = np.unique(roots[z > 0], return_inverse=True, return_counts=True)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels[z > 0], values[z > 0]) / cells

    centres, facing = (np.column_stack([mean(x) for x in v.T]) for v in (points, normals))
    facing /= np.maximum(np.linalg.norm(facing, axis=1, keepdims=True), 1e-9)

    first, second = np.minimum(labels[a], labels[b]), np.maximum(labels[a], labels[b])
    across = first != second
    keys, border, lengths = np.unique(
        (first * len(cells) + second)[across], return_inverse=True, return_counts=True
    )
    pairs = np.column_stack(np.divmod(keys, len(cells)))
    gaps = np.bincount(border, steps[across]) / lengths
    image = np.full(full.shape, -1, np.int32)
    _enlarge(labels.reshape(depth.shape), depth, full, step, image)
    places = full_camera.project(transform(ground.to_camera, centres))
    return Patches(
        image, full_camera.fx, centres, facing, mean(z), places, cells, pairs, lengths, gaps
    )


@kernel
def _enlarge(
    labels: np.ndarray, small: np.ndarray, depth: np.ndarray, step: int, large: np.ndarray
) -> None:
    """Give each pixel its cell's label or, if it lies off that surface, the best neighbour's."""
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            z, row, column = depth[v, u], v // step, u // step
            if z > 0:
                large[v, u], least = labels[row, column], abs(small[row, column] - z)
                if least > limit_at(NEXT_CELL, z):
                    for r in range(max(row - 1, 0), min(row + 2, small.shape[0])):
                        for c in range(max(column - 1, 0), min(column + 2, small.shape[1])):
                            if small[r, c] > 0 and abs(small[r, c] - z) < least:
                                large[v, u], least = labels[r, c], abs(small[r, c] - z)


@kernel
def _merge(a: np.ndarray, b: np.ndarray, parent: np.ndarray, size: np.ndarray) -> None:
    """Join cells a[i] and b[i] in order while patches stay small. `parent` ends as the roots."""
    for tidying in range(2):
        for edge in range(len(a)):
            i, j = _root(parent, a[edge]), _root(parent, b[edge])
            fits, tiny = size[i] + size[j] <= PATCH_CELLS, min(size[i], size[j]) < FEWEST_CELLS
            if i != j and (tiny if tidying else fits):
                parent[j] = i
                size[i] += size[j]
    for cell in range(len(parent)):
        parent[cell] = _root(parent, cell)


@inner
def _root(parent: np.ndarray, cell: int) -> int:
    while parent[cell] != cell:
        cell = parent[cell]
    return cell
