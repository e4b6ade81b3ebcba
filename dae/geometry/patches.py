"""A depth frame as a graph of small surface patches, in upright metres."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dae.data.scan import Scan
from render.camera import transform, world_to_camera
from retrieval.compiled.jit import kernel

CELLS = 160 * 120  # the frame is reduced to about this many cells
PATCH_CELLS = 24  # the most that a patch takes of its own accord
FEWEST_CELLS = 4  # smaller patches join a neighbour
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


def split_into_patches(scan: Scan) -> Patches:
    """Group the pixels of a grounded scan into patches that follow its edges and creases."""
    assert scan.up is not None and scan.height is not None
    height, width = scan.depth.shape
    step = max(1, round((height * width / CELLS) ** 0.5))
    full = np.ascontiguousarray(scan.depth, np.float32)
    depth = _reduce(full, step)
    rows, columns = depth.shape
    grown = replace(scan.camera, width=columns * step, height=rows * step)
    camera = grown.resized(columns, rows)
    view = world_to_camera(scan.up, scan.height)
    to_world = np.linalg.inv(view)
    points = transform(to_world, camera.back_project(depth)).reshape(-1, 3)
    normals = _normals(depth, camera.fx, camera.fy, camera.cx, camera.cy).reshape(-1, 3)
    normals = normals @ to_world[:3, :3].T

    z, index = depth.ravel(), np.arange(depth.size).reshape(depth.shape)
    a = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    b = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    a, b = (side[(z[a] > 0) & (z[b] > 0)] for side in (a, b))
    steps = np.abs(z[a] - z[b]) / np.minimum(z[a], z[b]) * camera.fx
    turns = np.linalg.norm(normals[a] - normals[b], axis=1)
    order = np.argsort(turns + STEP_AS_TURN * steps, kind="stable")
    order = order[steps[order] < JUMP * camera.fx]
    roots = _merge(a[order], b[order], depth.size)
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
    image = _enlarge(labels.reshape(depth.shape), depth, full, step)
    places = scan.camera.project(transform(view, centres))
    return Patches(
        image, scan.camera.fx, centres, facing, mean(z), places, cells, pairs, lengths, gaps
    )


@kernel
def _tolerance(z: float) -> float:
    """The largest step in depth between neighbouring cells of one surface."""
    return 0.02 + 0.025 * z


@kernel
def _reduce(depth: np.ndarray, step: int) -> np.ndarray:
    """Average each block of step x step pixels over one surface: its centre's, if that is read."""
    height, width = depth.shape
    small = np.zeros((-(-height // step), -(-width // step)), np.float32)
    for row in range(small.shape[0]):
        for column in range(small.shape[1]):
            top, left = row * step, column * step
            bottom, right = min(top + step, height), min(left + step, width)
            z, count, total = depth[(top + bottom) // 2, (left + right) // 2], 0, 0.0
            for v in range(top, bottom):
                for u in range(left, right):
                    z = z if z > 0 else depth[v, u]
                    if depth[v, u] > 0 and abs(depth[v, u] - z) < _tolerance(z):
                        count += 1
                        total += depth[v, u]
            small[row, column] = total / max(count, 1)
    return small


@kernel
def _enlarge(labels: np.ndarray, small: np.ndarray, depth: np.ndarray, step: int) -> np.ndarray:
    """Give each pixel its cell's label or, if it lies off that surface, the best neighbour's."""
    large = np.full(depth.shape, -1, np.int32)
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            z, row, column = depth[v, u], v // step, u // step
            if z > 0:
                large[v, u], least = labels[row, column], abs(small[row, column] - z)
                if least > _tolerance(z):
                    for r in range(max(row - 1, 0), min(row + 2, small.shape[0])):
                        for c in range(max(column - 1, 0), min(column + 2, small.shape[1])):
                            if small[r, c] > 0 and abs(small[r, c] - z) < least:
                                large[v, u], least = labels[r, c], abs(small[r, c] - z)
    return large


@kernel
def _normals(depth: np.ndarray, fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """Unit normals (H, W, 3), by least squares over the 5 x 5 neighbours on the same surface."""
    height, width = depth.shape
    normals = np.zeros((height, width, 3))
    for v in range(height):
        for u in range(width):
            z = depth[v, u]
            if z <= 0:
                continue
            uu, uv, vv, uz, vz = 1e-3, 0.0, 1e-3, 0.0, 0.0
            for dv in range(-min(v, 2), min(height - v, 3)):
                for du in range(-min(u, 2), min(width - u, 3)):
                    dz = depth[v + dv, u + du] - z
                    if abs(dz) < min(z, _tolerance(z)):
                        uu, uv, vv = uu + du * du, uv + du * dv, vv + dv * dv
                        uz, vz = uz + du * dz, vz + dv * dz
            determinant = uu * vv - uv * uv
            x, y = fx * (vv * uz - uv * vz) / determinant, fy * (uu * vz - uv * uz) / determinant
            w = -z - x * (u - cx) / fx - y * (v - cy) / fy
            length = (x * x + y * y + w * w) ** 0.5
            for axis, part in enumerate((x, y, w)):
                normals[v, u, axis] = part / length
    return normals


@kernel
def _merge(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    """Join cells a[i] and b[i] in order while patches stay small. Return each cell's root."""
    parent, size = np.arange(count), np.ones(count, np.int64)
    for tidying in range(2):
        for edge in range(len(a)):
            i, j = _root(parent, a[edge]), _root(parent, b[edge])
            fits, tiny = size[i] + size[j] <= PATCH_CELLS, min(size[i], size[j]) < FEWEST_CELLS
            if i != j and (tiny if tidying else fits):
                parent[j] = i
                size[i] += size[j]
    for cell in range(count):
        parent[cell] = _root(parent, cell)
    return parent


@kernel
def _root(parent: np.ndarray, cell: int) -> int:
    while parent[cell] != cell:
        cell = parent[cell]
    return cell
