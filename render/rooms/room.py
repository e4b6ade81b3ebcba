"""A room that is being furnished. Its back wall is y = 0, and the room lies at y < 0."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.random import Generator

from render.camera import placement
from render.furniture import STYLES, make_furniture, make_other
from render.furniture.parts import Recipe
from render.mesh import Mesh
from render.shapes import Span, grounded, moved

LENGTH = 8.0  # metres from the back wall to the front wall
CLUTTER_KINDS = 256  # things of each sort that are built once and then used in every room
SURFACES = 0.3, 1.5  # the heights, in metres, between which things are put down
TRIES = 4  # to find a free place


@dataclass(frozen=True, eq=False)
class Item:
    """A mesh in the room's coordinates, its class or "", and the `pose` that put it there."""

    label: str
    mesh: Mesh
    pose: np.ndarray

    @cached_property
    def low(self) -> np.ndarray:
        """The lower corner (3,) of the bounding box."""
        return self.mesh.vertices.min(axis=0)

    @cached_property
    def high(self) -> np.ndarray:
        """The upper corner (3,) of the bounding box."""
        return self.mesh.vertices.max(axis=0)

    @property
    def centre(self) -> np.ndarray:
        """The middle (3,) of the bounding box."""
        return (self.low + self.high) / 2

    @cached_property
    def top(self) -> np.ndarray:
        """The triangles (F, 3, 3) of the largest level surface, if there is any within reach."""
        corners = self.mesh.vertices[self.mesh.faces]
        a, b, c = corners.transpose(1, 2, 0)
        level = (a[2] == b[2]) & (a[2] == c[2]) & (a[2] > SURFACES[0]) & (a[2] < SURFACES[1])
        area = np.abs((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) * level
        heights, which = np.unique(a[2], return_inverse=True)
        best = np.argmax(np.bincount(which, area) * heights)  # a board's top beats its underside
        return corners[level & (which == best)]


@dataclass
class Room:
    """The items so far, and the x of the two side walls."""

    rng: Generator
    sides: Span = (-np.inf, np.inf)
    items: list[Item] = field(default_factory=list)

    def piece(self, label: str, styles: Sequence[str] = ()) -> Mesh:
        """New furniture in one of these styles, or in any, centred on the origin."""
        styles = styles or STYLES[label]
        return grounded(
            make_furniture(label, styles[int(self.rng.integers(len(styles)))], self.rng)
        )

    def thing(self, recipes: tuple[Recipe, ...]) -> Mesh:
        """Something of no class, by one of these recipes."""
        return _clutter(recipes, int(self.rng.integers(CLUTTER_KINDS)))

    def put(
        self, label: str, mesh: Mesh, x: float, y: float, yaw: float = 0.0, z: float = 0.0
    ) -> Item:
        """Add a mesh, whatever is there already."""
        pose = placement(yaw, position=(x, y, z))
        self.items.append(Item(label, moved(mesh, pose), pose))
        return self.items[-1]

    def put_at_back(self, label: str, mesh: Mesh, x: float) -> Item:
        """Add a mesh with its back to the back wall."""
        return self.put(label, mesh, x, -mesh.extents[1] / 2 - self.rng.uniform(0.02, 0.12))

    def put_beside(self, label: str, mesh: Mesh, other: Item, side: int, gap: Span) -> Item:
        """Add a mesh at the back wall, to the left (-1) or the right (1) of another item."""
        apart = (other.mesh.extents[0] + mesh.extents[0]) / 2 + self.rng.uniform(*gap)
        return self.put_at_back(label, mesh, other.centre[0] + side * apart)

    def put_if_free(self, label: str, mesh: Mesh, x: float, y: float, yaw: float) -> bool:
        """Add a mesh, unless it would meet an item or a wall."""
        new = self.put(label, mesh, x, y, yaw)
        self.items.pop()
        if free := self.is_free(new.low, new.high):
            self.items.append(new)
        return free

    def put_along_a_wall(self, label: str, mesh: Mesh, reach: float = 3.0) -> None:
        """Add a mesh with its back to any wall, within `reach` of the origin, if it finds room."""
        out, (left, right) = mesh.extents[1] / 2 + 0.04, self.sides
        for _ in range(TRIES):
            x, y = self.rng.uniform((max(left, -reach), -reach), (min(right, reach), 0))
            places = (x, -out, 0.0), (left + out, y, np.pi / 2), (right - out, y, -np.pi / 2)
            if self.put_if_free(label, mesh, *places[self.rng.integers(3)]):
                return

    def put_on(self, item: Item, meshes: Sequence[Mesh]) -> None:
        """Scatter meshes over an item's top."""
        for mesh in meshes if len(item.top) else ():
            spot = self.rng.dirichlet((1, 1, 1)) @ item.top[self.rng.integers(len(item.top))]
            x, y, z = 0.8 * spot + 0.2 * item.top.mean(axis=(0, 1))
            self.put("", mesh, x, y, self.rng.uniform(0, 2 * np.pi), z)

    def is_free(self, low: np.ndarray, high: np.ndarray) -> bool:
        """Whether the floor between two corners is within the walls, and clear."""
        left, right = self.sides
        inside = left <= low[0] and high[0] <= right and low[1] >= -LENGTH and high[1] <= 0
        return bool(inside) and not any(
            low[0] < item.high[0]
            and item.low[0] < high[0]
            and low[1] < item.high[1]
            and item.low[1] < high[1]
            for item in self.items
        )

    def close_in(self, near: Span) -> None:
        """Set the side walls: one at a gap in the range `near` from the items, and one far off."""
        left, right = self.rng.permutation([self.rng.uniform(*near), self.rng.uniform(1.2, 3.5)])
        self.sides = (
            min(item.low[0] for item in self.items) - left,
            max(item.high[0] for item in self.items) + right,
        )


@cache
def _clutter(recipes: tuple[Recipe, ...], number: int) -> Mesh:
    return make_other(np.random.default_rng(number), recipes)
