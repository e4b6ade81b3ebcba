"""The published methods' input: the object's depth as a small 8-bit image, 0 off the object."""

from typing import Literal

import numpy as np

from dae.data.scan import Scan
from dae.support.cache import cached
from render.depth import choose_renderer, render_depth
from render.mesh import Mesh
from render.views import VIEW_CAMERA, standard_views
from retrieval.compiled.jit import kernel

Encoding = Literal["crop", "metres", "distance", "frame"]
Box = tuple[int, int, int, int]  # top, bottom, left, right

FARTHEST = 10.0  # metres: the frame encoding's darkest depth
SPREAD = 2.5  # the crop encoding's range, in standard deviations of the object's depth
REACH = 1.0  # the metres encoding's range, to either side of the object's mean depth
DARKEST = 64  # grey level of the far end, which keeps it apart from the background


def depth_image(scan: Scan, encoding: Encoding, width: int) -> np.ndarray:
    """A 4:3 image of the given width, flattened to uint8 (width² · 3/4,). Near is bright.

    "crop" fills it with the object's box, keeping the aspect, and spreads the object's own depths
    over the grey levels. "metres" is that box with a fixed range about the object's mean depth,
    and "distance" with a fixed range from the camera. "frame" is "distance" for the whole frame.
    """
    top, bottom, left, right, _ = scan.bounds
    if encoding == "frame":
        top, bottom, left, right = 0, scan.camera.height, 0, scan.camera.width
    image = np.zeros((width * 3 // 4, width), np.uint8)
    box, aspect = (top, bottom, left, right), scan.camera.fy / scan.camera.fx
    near, far = 0.0, FARTHEST
    if encoding in ("crop", "metres"):
        least, mean, most, deviation = _depths(scan.depth, scan.mask, box)
        near, far = max(least, mean - SPREAD * deviation), min(most, mean + SPREAD * deviation)
        if encoding == "metres":
            near, far = mean - REACH, mean + REACH
    _resample(scan.depth, scan.mask, box, aspect, near, far, image)
    return image.ravel()


def view_images(mesh: Mesh, encoding: Encoding, width: int, renderer: str = "auto") -> np.ndarray:
    """`depth_image` of each standard view of a unit mesh, (95, width² · 3/4)."""
    depths = render_depth(mesh, standard_views(mesh), VIEW_CAMERA, renderer)
    images = np.zeros((len(depths), width * (width * 3 // 4)), np.uint8)
    for image, depth in zip(images, depths, strict=True):
        if depth.any():  # a flat mesh, seen edge-on, shows nothing
            image[:] = depth_image(Scan(depth, depth > 0, VIEW_CAMERA), encoding, width)
    return images


def cached_view_images(
    mesh: Mesh, encoding: Encoding, width: int, renderer: str = "auto"
) -> np.ndarray:
    """`view_images`, cached by the mesh's content and the settings."""
    key = mesh.digest, encoding, width, choose_renderer(renderer)
    return cached("views", key, lambda: {"images": view_images(mesh, encoding, width, renderer)})[
        "images"
    ]


@kernel
def _depths(depth: np.ndarray, mask: np.ndarray, box: Box) -> tuple[float, float, float, float]:
    """The least, the mean and the greatest depth of the object, and their standard deviation."""
    top, bottom, left, right = box
    count, total, squares, least, most = 0, 0.0, 0.0, np.inf, 0.0
    for v in range(top, bottom):
        for u in range(left, right):
            z = float(depth[v, u])
            if mask[v, u] and z > 0:
                count, total, squares = count + 1, total + z, squares + z * z
                least, most = min(least, z), max(most, z)
    mean = total / count
    return least, mean, most, np.sqrt(max(squares / count - mean * mean, 0.0))


@kernel
def _resample(
    depth: np.ndarray,
    mask: np.ndarray,
    box: Box,
    aspect: float,
    near: float,
    far: float,
    image: np.ndarray,
) -> None:
    top, bottom, left, right = box
    rows, columns = image.shape
    step = max((bottom - top) / rows, (right - left) * aspect / columns)
    for row in range(rows):
        v = int(np.floor((top + bottom) / 2 + (row + 0.5 - rows / 2) * step))
        for column in range(columns if top <= v < bottom else 0):
            u = int(np.floor((left + right) / 2 + (column + 0.5 - columns / 2) * step / aspect))
            if left <= u < right and mask[v, u] and depth[v, u] > 0:
                share = min(max((depth[v, u] - near) / (far - near + 1e-3), 0.0), 1.0)
                image[row, column] = int(255.5 - share * (255 - DARKEST))
