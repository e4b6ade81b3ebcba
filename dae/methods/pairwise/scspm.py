"""ScSPM: dense SIFT of a depth crop, sparse codes, and max pooling over a spatial pyramid."""

import numpy as np
from PIL import Image

from dae.data.scan import Scan
from dae.methods.pairwise.coding import SparseCoder
from dae.methods.pairwise.sift import PATCH, WIDTH, dense_sift

SIDE = 76  # pixels of the square crop
MARGIN = 4  # pixels of background around the object, so that its outline has a gradient
STRIDE = 4
GRID = (SIDE - PATCH) // STRIDE + 1
LEVELS = (1, 2, 4)  # cells along a side of the pyramid's levels
FARTHEST = 0.25  # the brightness of the object's far end; its near end is 1, the background 0
OUTLIERS = 2  # percent of depths at each end that do not set that range
SHALLOWEST = 0.1  # metres: a flatter object's range is not stretched further


def depth_crop(scan: Scan) -> np.ndarray:
    """The masked object as a float32 image (SIDE, SIDE): centred, its aspect kept, near bright."""
    if not scan.depth[scan.mask].any():
        raise ValueError("the mask covers no pixel that has a depth reading")
    rows, columns = (np.flatnonzero(scan.mask.any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    depth, mask = scan.depth[box], scan.mask[box]
    known = mask & (depth > 0)
    near, far = np.percentile(depth[known], [OUTLIERS, 100 - OUTLIERS])
    if (known != mask).any():  # a hole's rim would look like an outline: use the nearest reading
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
        depth = depth[tuple(nearest)]
    away = np.clip((depth - near) / max(far - near, SHALLOWEST), 0, 1)
    image = Image.fromarray((mask * (1 - (1 - FARTHEST) * away)).astype(np.float32))
    inner = SIDE - 2 * MARGIN
    width, height = (max(1, round(side * inner / max(image.size))) for side in image.size)
    top, left = (SIDE - height) // 2, (SIDE - width) // 2
    crop = np.zeros((SIDE, SIDE), np.float32)
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    crop[top : top + height, left : left + width] = np.asarray(resized)
    return crop


def local_descriptors(crop: np.ndarray) -> np.ndarray:
    """SIFT (GRID², WIDTH) of a crop's patches, row by row."""
    return dense_sift(crop[None], STRIDE).reshape(-1, WIDTH)


def pyramid(crop: np.ndarray, coder: SparseCoder) -> np.ndarray:
    """Each atom's largest |code| in each cell of each level, as one vector of unit length."""
    sizes = np.abs(coder(local_descriptors(crop)))
    cells = [sizes.reshape(n, GRID // n, n, GRID // n, -1).max(axis=(1, 3)).ravel() for n in LEVELS]
    pooled = np.concatenate(cells)
    return pooled / max(np.linalg.norm(pooled), 1e-20)
