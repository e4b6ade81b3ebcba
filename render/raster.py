"""The CPU renderer: a scan-line rasteriser that writes linear depth.

The kernels release the GIL and use one thread, so callers spread meshes over threads. Inside them
a vertex is (u, v, q): its column, its row and its inverse depth, which is linear on the screen.
"""

import math

import numpy as np
from numba import njit, uint64

from render.camera import Camera
from render.jit import cached
from render.mesh import Mesh

NEAR = 0.05  # metres; surface closer to the camera's plane is cut away
SLACK = 1e-7  # pixels added to both ends of a span, so that rounding opens no crack at an edge
STEP_COST = 8  # starting a span costs about as much as filling this many pixels out of order

# The kernels allocate nothing, and compile faster without reference counts and spare wrappers.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

Vertex = tuple[float, float, float]


def rasterise(mesh: Mesh, poses: np.ndarray, camera: Camera) -> np.ndarray:
    """Depth images (N, H, W) in float32, 0 for background, under mesh-to-camera poses (N, 4, 4).

    Both sides of every face are drawn.
    """
    vertices, faces, matrices = prepared(mesh, poses, camera)
    depth = np.zeros((len(matrices), camera.height, camera.width), np.float32)
    xyz, images = (
        np.ascontiguousarray(vertices.T, np.float64),
        depth.reshape(len(depth), camera.height * camera.width),
    )
    scratch = (
        np.empty_like(xyz),
        np.empty((2, len(vertices)), np.int32),
        np.empty(len(faces) + 1, np.uint32),
    )
    _rasterise(xyz, faces, matrices, camera.width, camera.height, *scratch, images)
    return depth


def draw(depth: np.ndarray, mesh: Mesh, pose: np.ndarray, camera: Camera) -> np.ndarray:
    """Draw a mesh into `depth` (H, W), in place, and return the mask of the pixels that it won."""
    layer = rasterise(mesh, pose[None], camera)[0]
    won = (layer > 0) & ((layer < depth) | (depth == 0))
    np.copyto(depth, layer, where=won)
    return won


def prepared(
    mesh: Mesh, poses: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Check a renderer's input: vertices, uint32 faces, and matrices (N, 3, 4) to (u·z, v·z, z)."""
    poses = np.asarray(poses, np.float64)
    if poses.ndim != 3 or poses.shape[1:] != (4, 4):
        raise ValueError(f"poses must have shape (N, 4, 4), not {poses.shape}")
    if mesh.vertices.shape[1:] != (3,) or mesh.faces.shape[1:] != (3,):
        raise ValueError("a mesh needs vertices of shape (V, 3) and faces of shape (F, 3)")
    intrinsics = camera.matrix
    if not all(np.isfinite(array).all() for array in (poses, intrinsics, mesh.vertices)):
        raise ValueError("poses, intrinsics and vertices must be finite numbers")
    if mesh.faces.size and not 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices):
        raise ValueError("a face refers to a vertex that the mesh does not have")
    return mesh.vertices, np.array(mesh.faces, np.uint32, order="C"), intrinsics @ poses[:, :3]


@cached
@njit(nogil=True, **OPTIONS)
def _rasterise(
    xyz: np.ndarray,
    faces: np.ndarray,
    matrices: np.ndarray,
    width: int,
    height: int,
    projected: np.ndarray,
    centres: np.ndarray,
    pending: np.ndarray,
    images: np.ndarray,
) -> None:
    """Vertices (3, V), faces (F, 3) and matrices (N, 3, 4) into zeroed images (N, H·W).

    `projected` (3, V), `centres` (2, V) and `pending` (F + 1,) are scratch space.
    """
    u, v, q, column, row = projected[0], projected[1], projected[2], centres[0], centres[1]
    for view in range(len(images)):
        m, image = matrices[view], images[view]
        behind = _project(xyz, m, width, height, u, v, q, column, row)

        # Most faces of a CAD model fall between pixel centres. Drop them without a branch.
        kept = 0
        for face in range(len(faces)):
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            wide = (column[a] != column[b]) | (column[a] != column[c])
            tall = (row[a] != row[b]) | (row[a] != row[c])
            pending[uint64(kept)] = face
            kept += wide & tall

        for index in range(kept):
            face = pending[index]
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            if not behind or min(q[a], q[b], q[c]) > 0:
                first, second, third = (u[a], v[a], q[a]), (u[b], v[b], q[b]), (u[c], v[c], q[c])
                _fill(image, width, height, first, second, third)
        if behind:
            _fill_clipped(image, width, height, xyz, faces, m, q)
        for pixel in range(len(image)):
            image[pixel] = np.float32(1) / image[pixel] if image[pixel] > 0 else np.float32(0)


@njit(no_cpython_wrapper=True, **OPTIONS)
def _homogeneous(xyz: np.ndarray, i: int, m: np.ndarray) -> Vertex:
    x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@njit(no_cpython_wrapper=True, **OPTIONS)
def _project(
    xyz: np.ndarray,
    m: np.ndarray,
    width: int,
    height: int,
    u: np.ndarray,
    v: np.ndarray,
    q: np.ndarray,
    column: np.ndarray,
    row: np.ndarray,
) -> int:
    """Fill in every vertex and the next pixel centre. Count those too near, which get q = 0."""
    behind = 0
    for i in range(len(q)):
        x, y, z = _homogeneous(xyz, i, m)
        inverse = 1 / z if z >= NEAR else 0.0
        behind += z < NEAR
        u[i], v[i], q[i] = x * inverse, y * inverse, inverse
    for i in range(len(q)):
        column[i], row[i] = _next_centre(u[i], width), _next_centre(v[i], height)
    return behind


@njit(no_cpython_wrapper=True, **OPTIONS)
def _next_centre(position: float, size: int) -> int:
    """The first pixel centre at or after `position`, within 0 to `size`."""
    position = position if position > 0 else 0.0
    return math.ceil(position if position < size else float(size))


@njit(no_cpython_wrapper=True, **OPTIONS)
def _fill(image: np.ndarray, width: int, height: int, a: Vertex, b: Vertex, c: Vertex) -> None:
    """Keep the larger inverse depth in `image` (H·W,) at each pixel centre inside a triangle."""
    (x0, y0, q0), (x1, y1, q1), (x2, y2, q2) = a, b, c
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)  # twice over, signed
    if area == 0:
        return

    # A tall sliver is walked by columns, where it has far fewer spans: exchange x and y.
    rows, columns = max(y0, y1, y2) - min(y0, y1, y2), max(x0, x1, x2) - min(x0, x1, x2)
    by_columns = STEP_COST * (rows - columns) > abs(area)
    along, across = (width, 1) if by_columns else (1, width)
    length, lines = (height, width) if by_columns else (width, height)
    x0, y0, x1, y1, x2, y2 = (y0, x0, y1, x1, y2, x2) if by_columns else (x0, y0, x1, y1, x2, y2)
    area = -area if by_columns else area

    dq_dx = ((q1 - q0) * (y2 - y0) - (q2 - q0) * (y1 - y0)) / area
    dq_dy = ((q2 - q0) * (x1 - x0) - (q1 - q0) * (x2 - x0)) / area
    origin = q0 - dq_dx * x0 - dq_dy * y0
    least, most = min(q0, q1, q2), max(q0, q1, q2)

    # With y0 <= y1 <= y2, a span runs from edge 0-2 to edge 0-1, and further down to edge 1-2.
    x0, y0, x1, y1 = (x0, y0, x1, y1) if y0 <= y1 else (x1, y1, x0, y0)
    x1, y1, x2, y2 = (x1, y1, x2, y2) if y1 <= y2 else (x2, y2, x1, y1)
    x0, y0, x1, y1 = (x0, y0, x1, y1) if y0 <= y1 else (x1, y1, x0, y0)
    whole, upper, lower = (x2 - x0) / (y2 - y0), (x1 - x0) / (y1 - y0), (x2 - x1) / (y2 - y1)
    for y in range(_next_centre(y0, lines), _next_centre(y2, lines)):
        one, other = x0 + (y - y0) * whole, x1 + (y - y1) * (upper if y < y1 else lower)
        start = _next_centre(min(one, other) - SLACK, length)
        stop = _next_centre(max(one, other) + SLACK, length)
        line = origin + dq_dy * y
        for x in range(start, stop):
            pixel = uint64(y * across + x * along)
            inverse = min(max(line + dq_dx * x, least), most)  # edge-on faces have wild slopes
            image[pixel] = max(image[pixel], np.float32(inverse))


@njit(no_cpython_wrapper=True, **OPTIONS)
def _fill_clipped(
    image: np.ndarray,
    width: int,
    height: int,
    xyz: np.ndarray,
    faces: np.ndarray,
    m: np.ndarray,
    q: np.ndarray,
) -> None:
    """Draw what lies beyond the near plane of each face that crosses it: 3 or 4 corners."""
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if min(q[a], q[b], q[c]) > 0 or max(q[a], q[b], q[c]) == 0:
            continue
        while q[a] == 0 or q[c] > 0:  # turn until a is kept and c is cut
            a, b, c = b, c, a
        first, second, third = (
            _homogeneous(xyz, np.int64(a), m),
            _homogeneous(xyz, np.int64(b), m),
            _homogeneous(xyz, np.int64(c), m),
        )
        start, middle, end = _towards(first, first), _towards(first, second), _towards(first, third)
        _fill(image, width, height, start, middle, end)
        if q[b] > 0:
            _fill(image, width, height, middle, _towards(second, third), end)


@njit(no_cpython_wrapper=True, **OPTIONS)
def _towards(kept: Vertex, goal: Vertex) -> Vertex:
    """Go from one homogeneous point to another, stop at the near plane, and give (u, v, q)."""
    x, y, z = goal
    if z < NEAR:
        share = (kept[2] - NEAR) / (kept[2] - z)
        x, y, z = kept[0] + share * (x - kept[0]), kept[1] + share * (y - kept[1]), NEAR
    inverse = 1 / z
    return x * inverse, y * inverse, inverse
