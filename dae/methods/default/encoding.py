"""The default method's input: an object's shape in its own scale, and its context in metres.

The shape serves an object of any size, and a catalogue's mesh of unknown size has nothing else.
The context tells classes apart that differ in size, height or company.
"""

import math

import numpy as np

from dae.data.scan import Scan
from dae.methods.default import traits
from dae.methods.default.grids import Grids, Layout
from dae.methods.default.surface import Crop, Surface, aligned, crop_of, surface_of

DIAGONAL = 1.5  # of the object as it appears, in the unit of its crop: that is 60 pixels
FEWEST_PIXELS = 8  # a smaller object is taken to be this large
BAR = 16  # cells of the bar that shows each measure

EDGE_KINDS = "silhouette", "contact", "occluded", "cut_off"
GRIDS: Layout = {
    "volume": [(("share_x", "share_y", "share_z"), {"x": 7, "y": 7, "z": 9})],
    "profile": [
        (("share",), {"z": 32, "slope": 4}),
        (("share",), {"facing": 12, "slope": 6, "z": 3}),
        (("share",), {"drop": 14, "radius": 8, "slope": 3}),
    ],
    "edges": [
        (("outline",), {"x": 10, "z": 10}),
        (("outline",), {"x": 5, "z": 5, "outward": 9}),
        (("occluded", "cut_off"), {"x": 4, "y": 2, "z": 4}),
    ],
    "pairs": [(("pair",), {"span": 10, "agreement": 6, "convexity": 5})],
    "metres": [
        (("share",), {"height": 48, "slope": 6}),
        (("share",), {"reach": 6, "height": 16, "slope": 4}),
        (("pair",), {"level_span": 7, "height": 9, "other_height": 9}),
    ],
    "texture": [
        (("share_across",), {"bend_across": 9, "z": 4, "slope": 3}),
        (("share_down",), {"bend_down": 9, "z": 4, "slope": 3}),
        (("stray",), {"y": 7, "height": 10, "slope": 3}),
        (EDGE_KINDS, {"height": 14, "slope": 3}),
        (("contact",), {"x": 4, "y": 2, "z": 4}),
    ],
    "surroundings": [
        (("around_x", "around_y", "around_z"), {"x": 6, "y": 6, "height": 6}),
        (("around",), {"gap": 5, "height": 18, "slope": 4}),
        (("around",), {"gap": 5, "drop": 13, "slope": 4}),
    ],
}
CONTEXT = ("metres", "texture", "surroundings", "sizes")

grids = Grids(GRIDS, {"proportions": traits.PROPORTIONS, "sizes": traits.SIZES}, BAR)


def own_crop(scan: Scan) -> Crop:
    """A crop in which the object has about the same number of pixels, whatever its size."""
    top, bottom, left, right, distance = scan.bounds
    pixels = max(math.hypot(bottom - top, right - left), FEWEST_PIXELS)
    return crop_of(scan, pixels * distance / math.sqrt(scan.camera.fx * scan.camera.fy) / DIAGONAL)


def encode(surface: Surface, unit: float, camera_height: float) -> np.ndarray:
    """The uint8 vector of a crop's surface, given the crop's unit and its camera's height."""
    surface, aside = aligned(surface)
    box = surface.box(surface.own)
    rows = np.zeros(traits.PAIRS + len(surface.points), grids.row)
    traits.fill(rows, surface, box, unit)
    return grids.image(rows, traits.measures(surface, box, unit, aside, camera_height))


def clean_image(view: Scan) -> np.ndarray:
    """The input of a gallery view, which has no context."""
    return blanked(image_of(own_crop(view)), CONTEXT)


def image_of(crop: Crop) -> np.ndarray:
    """The input of a crop as it is."""
    return encode(surface_of(crop), crop.unit, crop.ground.height)


def blanked(images: np.ndarray, groups: tuple[str, ...] | list[str]) -> np.ndarray:
    """Clear some groups of grids, in place, in images (..., I)."""
    for group in groups:
        images[..., grids.groups[group]] = 0
    return images


def projections(image: np.ndarray) -> dict[str, np.ndarray]:
    """The volume of an input (I,) from 0 to 1, seen from three sides. The fullest cell is 1."""
    [(_, cells)] = GRIDS["volume"]
    stored = image[grids.groups["volume"]].reshape(-1, *cells.values()).clip(0, 0.99)
    areas = (stored / (1 - stored)).sum(axis=0)
    sums = {", front": areas.sum(axis=1), ", side": areas.sum(axis=0), ", top": areas.sum(axis=2)}
    return {name: np.rot90(seen) / (seen.max() or 1) for name, seen in sums.items()}
