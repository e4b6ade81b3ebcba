"""The upright method's input: an object's surface, upright and in metres, poured into grids."""

import numpy as np

from dae.methods.default.grids import Grids, Layout
from dae.methods.default.surface import Surface, aligned
from dae.methods.upright import traits

EDGE_KINDS = ("silhouette", "contact", "occluded", "cut_off")

GRIDS: Layout = {
    "metres": [
        (("area_x", "area_y", "area_z"), {"x": 7, "y": 7, "z": 9}),
        (("share",), {"radius": 6, "z": 16, "slope": 4}),
        (("share",), {"z": 48, "slope": 6}),
    ],
    "shape": [
        (("share_x", "share_y", "share_z"), {"box_x": 5, "box_y": 5, "box_z": 5}),
        (("share",), {"facing": 12, "slope": 6, "box_z": 3}),
        (("share_across",), {"bend_across": 9, "box_z": 4, "slope": 3}),
        (("share_down",), {"bend_down": 9, "box_z": 4, "slope": 3}),
    ],
    "pairs": [
        (("pair",), {"span": 10, "agreement": 6, "convexity": 5}),
        (("pair",), {"level_span": 7, "z": 9, "other_z": 9}),
    ],
    "edges": [
        (EDGE_KINDS, {"box_x": 4, "box_y": 2, "box_z": 4}),
        (EDGE_KINDS, {"z": 14, "slope": 3}),
        (("edge",), {"box_x": 4, "box_z": 4, "outward": 9}),
        (("stray",), {"box_y": 7, "z": 10, "slope": 3}),
    ],
    "surroundings": [
        (("around_x", "around_y", "around_z"), {"box_x": 6, "box_y": 6, "z": 6}),
        (("around",), {"gap": 5, "z": 18, "slope": 4}),
        (("around",), {"gap": 5, "above": 13, "slope": 4}),
    ],
}
BAR = 16  # cells of the bar that shows each single measure of the object

grids = Grids(GRIDS, {"measures": traits.MEASURES}, BAR)


def encode(surface: Surface) -> np.ndarray:
    """The uint8 vector of a surface: the groups of grids, then the measures."""
    surface, aside = aligned(surface)
    box = surface.box(surface.own)
    rows = np.zeros(traits.PAIRS + len(surface.points), grids.row)
    traits.fill(rows, surface, box)
    return grids.image(rows, traits.measures(surface, box, aside))
