"""A depth frame, and one object in it.

An object that several cameras saw is several scans, in the frames of one `Survey`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dae.geometry.bounds import Bounds, mask_bounds
from dae.geometry.ground import Flats, Ground, estimate_ground, flats_of
from dae.geometry.patches import Patches, split_into_patches
from dae.geometry.solid import Solid, solid_of
from dae.geometry.sparse import closed_mask, filled_depth
from dae.geometry.support import Support, find_support
from dae.support.errors import InputError
from render.camera import Camera
from retrieval.compiled.jit import plain

HIGHEST = 10.0  # metres, of a camera


@dataclass(frozen=True, eq=False)
class Frame:
    """What one camera saw: `depth` (H, W) in float32 metres, and 0 where there is no reading.

    `up` (3,), in camera coordinates, and the camera's `height` above the floor are given where
    they are known. What follows from a frame is computed once, for all the objects in it.
    """

    depth: np.ndarray
    camera: Camera
    up: np.ndarray | None = None
    height: float | None = None

    def __post_init__(self) -> None:
        if self.up is not None:
            object.__setattr__(self, "up", unit_up(self.up))
        if self.height is not None and not 0 <= self.height <= HIGHEST:
            message = f"the camera's height is from 0 to {HIGHEST:g} metres, not {self.height}"
            raise InputError(message, "ground")
        object.__setattr__(self, "depth", filled_depth(plain(self.depth, np.float32)))

    @cached_property
    def flats(self) -> Flats:
        """The flat parts, which show floors, tables and walls."""
        return flats_of(self.depth, self.camera)

    @cached_property
    def ground(self) -> Ground:
        """The given up direction and height, with an estimate for whichever is missing."""
        if self.up is not None and self.height is not None:
            return Ground(self.up, self.height)
        return estimate_ground(self.flats, self.up, self.height)

    @cached_property
    def patches(self) -> Patches:
        """The small pieces of surface from which objects are cut."""
        return split_into_patches(self.depth, self.camera, self.ground)

    def scan(self, mask: np.ndarray) -> "Scan":
        """The object under `mask` (H, W), which shares this frame's work."""
        return Scan(self.depth, mask, self.camera, self.up, self.height, self)


@dataclass(frozen=True, eq=False)
class Scan:
    """One object, real or rendered: a `Frame`'s fields, and the boolean `mask` (H, W) of it."""

    depth: np.ndarray
    mask: np.ndarray
    camera: Camera
    up: np.ndarray | None = None
    height: float | None = None
    frame: Frame = None  # type: ignore[assignment]  # made from the fields, unless it has them

    def __post_init__(self) -> None:
        frame, names = self.frame, ("depth", "camera", "up", "height")
        if not frame or any(getattr(frame, name) is not getattr(self, name) for name in names):
            frame = Frame(self.depth, self.camera, self.up, self.height)
        if np.shape(self.mask) != frame.depth.shape:
            raise ValueError(f"the mask is {np.shape(self.mask)}, and depth {frame.depth.shape}")
        mask = closed_mask(plain(self.mask, bool))
        vars(self).update(depth=frame.depth, up=frame.up, frame=frame, mask=mask)

    @cached_property
    def bounds(self) -> Bounds:
        """Where the object's readings lie. It is an error if there are none."""
        if not (bounds := mask_bounds(self.depth, self.mask)).distance:
            raise ValueError("the mask covers no pixel that has a depth reading")
        return bounds

    @cached_property
    def solid(self) -> Solid:
        """A sample of the object's own points, and its size."""
        return solid_of(self.depth, self.mask, self.camera, self.bounds)

    @cached_property
    def support(self) -> Support:
        """What the object stands on: the frame's floor, or a table or shelf."""
        frame, seen = self.frame, (self.depth, self.mask, self.camera, self.bounds)
        return find_support(self.solid, frame.ground, frame.flats, *seen, self.up is not None)


def unit_up(up: ArrayLike) -> np.ndarray:
    """A given up direction, checked, as a unit vector (3,)."""
    direction = np.asarray(up, np.float64)
    if direction.shape != (3,) or not 0 < np.linalg.norm(direction) < np.inf:
        raise InputError("the up direction is three finite numbers, not all zero", "ground")
    return direction / np.linalg.norm(direction)


def frame_of(seen: Frame | Scan) -> Frame:
    """A frame itself, or the one that a scan lies in."""
    return seen.frame if isinstance(seen, Scan) else seen
