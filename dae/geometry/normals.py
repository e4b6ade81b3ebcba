"""Surface normals from a depth image.

The pixel (u, v) at depth z is the point z·(x, y, 1), where x = (u - cx) / fx and y = (v - cy) / fy.
Its derivatives along u and v span the surface, and their cross product is `normal_from_slopes`.
What differs between uses is how the slopes ∂z/∂u and ∂z/∂v are estimated:

    fitted   by least squares over a window: steady under noise, but it rounds creases off
    sharp    towards the smoother neighbour: it keeps creases, and needs denoised depth
    planar   between opposite neighbours, and only where they lie in one plane
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from dae.geometry.tolerance import NEXT_PIXEL, Tolerance, limit_at
from render.camera import Camera
from retrieval.compiled.jit import inner, kernel

Lens = tuple[float, float, float, float]  # fx, fy, cx, cy

RIDGE = 1e-3  # keeps the least squares solvable for a pixel without neighbours
BENT = 0.02  # inverse depth this far from a straight line, as a share, is no plane


def lens_of(camera: Camera) -> Lens:
    """A camera's intrinsics as kernels take them."""
    return float(camera.fx), float(camera.fy), float(camera.cx), float(camera.cy)


@register_jitable
def normal_from_slopes(lens: Lens, v: Any, u: Any, z: Any, along_u: Any, along_v: Any) -> Any:
    """The unit normal in camera coordinates, facing the camera, as three numbers or arrays."""
    fx, fy, cx, cy = lens
    nx, ny = fx * along_u, fy * along_v
    nz = -z - (u - cx) / fx * nx - (v - cy) / fy * ny
    length = np.sqrt(nx * nx + ny * ny + nz * nz)
    return nx / length, ny / length, nz / length


@inner
def fitted_slopes(
    depth: np.ndarray, mask: np.ndarray, v: int, u: int, reach: int, limit: float
) -> tuple[float, float]:
    """∂z/∂u and ∂z/∂v from the readings within `reach` pixels, `limit` metres and the mask."""
    z = depth[v, u]
    uu, uv, vv, uz, vz = RIDGE, 0.0, RIDGE, 0.0, 0.0
    for dv in range(-min(v, reach), min(depth.shape[0] - v, reach + 1)):
        for du in range(-min(u, reach), min(depth.shape[1] - u, reach + 1)):
            dz = depth[v + dv, u + du] - z
            if mask[v + dv, u + du] == mask[v, u] and abs(dz) < limit and abs(dz) < z:
                uu, uv, vv = uu + du * du, uv + du * dv, vv + dv * dv
                uz, vz = uz + du * dz, vz + dv * dz
    determinant = uu * vv - uv * uv
    return (vv * uz - uv * vz) / determinant, (uu * vz - uv * uz) / determinant


def fitted_normals(depth: np.ndarray, camera: Camera, reach: int, tolerance: Tolerance) -> Any:
    """The normals (H, W, 3) of a whole image, and zeros where there is no reading."""
    normals = np.zeros((*depth.shape, 3))
    _fit_all(depth, depth > 0, lens_of(camera), reach, tolerance, normals)
    return normals


def sharp_normals(depth: np.ndarray, camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """The normals (N, 3) at pixels (N, 2), given as row and column; zeros at a hole."""
    normals = np.zeros((len(pixels), 3))
    _sharp_at(depth, lens_of(camera), pixels, normals)
    return normals


def planar_normals(depth: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The points (N, 3) and normals (N, 3) of the flat parts of an image."""
    z = depth[1:-1, 1:-1]
    neighbours = (depth[1:-1, :-2], depth[1:-1, 2:]), (depth[:-2, 1:-1], depth[2:, 1:-1])
    flat = z > 0
    for a, b in neighbours:
        flat &= np.abs(z * (a + b) - 2 * a * b) < BENT * a * b  # on a plane, 1/z is linear
    v, u = np.add(np.nonzero(flat), 1)
    slopes = ((z * (b - a))[flat] / (a + b)[flat] for a, b in neighbours)
    normals = np.column_stack(normal_from_slopes(lens_of(camera), v, u, z[flat], *slopes))
    return camera.back_project(depth)[v, u], normals.astype(np.float32)


@kernel
def _fit_all(
    depth: np.ndarray,
    read: np.ndarray,
    lens: Lens,
    reach: int,
    tolerance: Tolerance,
    normals: np.ndarray,
) -> None:
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            if read[v, u]:
                z = np.float64(depth[v, u])
                along_u, along_v = fitted_slopes(depth, read, v, u, reach, limit_at(tolerance, z))
                normal = normal_from_slopes(lens, v, u, z, along_u, along_v)
                normals[v, u, 0], normals[v, u, 1], normals[v, u, 2] = normal


@kernel
def _sharp_at(depth: np.ndarray, lens: Lens, pixels: np.ndarray, normals: np.ndarray) -> None:
    for i in range(len(pixels)):
        v, u = pixels[i, 0], pixels[i, 1]
        z = np.float64(depth[v, u])
        if z > 0:
            along_u, along_v = (
                _smoother_slope(depth, v, u, 0, 1),
                _smoother_slope(depth, v, u, 1, 0),
            )
            normal = normal_from_slopes(lens, v, u, z, along_u, along_v)
            normals[i, 0], normals[i, 1], normals[i, 2] = normal


@inner
def _smoother_slope(depth: np.ndarray, v: int, u: int, dv: int, du: int) -> float:
    """The slope of the chord to the next pixel, by the smaller step; 0 between two edges."""
    z, before, after = np.float64(depth[v, u]), 0.0, 0.0
    if v >= dv and u >= du:
        before = depth[v - dv, u - du]
    if v + dv < depth.shape[0] and u + du < depth.shape[1]:
        after = depth[v + dv, u + du]
    step = z - before if abs(z - before) < abs(after - z) else after - z
    return step * z / (z + step) if abs(step) < limit_at(NEXT_PIXEL, z) else 0.0
