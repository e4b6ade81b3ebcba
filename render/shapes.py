"""Simple solids, from which the built-in furniture and the simulated rooms are put together."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from render.camera import placement, transform
from render.mesh import Mesh

Span = tuple[float, float]
Point = Sequence[float] | np.ndarray

SEGMENTS = 16  # of a round outline
RECTANGLE = np.array([(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)])


def oval(power: float = 2.0, sides: int = SEGMENTS) -> np.ndarray:
    """The outline (S, 2) of |x|^power + |y|^power = 1: a circle at 2, and squarer above."""
    angles = 2 * np.pi * np.arange(sides) / sides
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.sign(circle) * np.abs(circle) ** (2 / power)


OCTAGON = oval(sides=8)
_MERIDIAN = [(-math.cos(angle), math.sin(angle)) for angle in np.linspace(0.25, np.pi - 0.25, 6)]


def loft(outline: np.ndarray, rings: Sequence[tuple[float, float, float, float, float]]) -> Mesh:
    """A closed surface through level copies of a convex outline (S, 2).

    Each ring is (x, y, z, half width, half depth). Rings that go up and then back down inside
    make a bowl.
    """
    table = np.array(rings, np.float64)
    vertices = table[:, None, :3].repeat(len(outline), axis=1)
    vertices[..., :2] += outline * table[:, None, 3:]
    return Mesh(vertices.reshape(-1, 3), _loft_faces(len(outline), len(table)).copy())


@cache
def _loft_faces(sides: int, rings: int) -> np.ndarray:
    last = sides * (rings - 1)
    faces = [(end, end + i, end + i + 1) for end in (0, last) for i in range(1, sides - 1)]
    for a in range(last):
        b = a - a % sides + (a + 1) % sides
        faces += [(a, b, b + sides), (a, b + sides, a + sides)]
    return np.array(faces, np.int32)


def box(x: Span, y: Span, z: Span, outline: np.ndarray = RECTANGLE) -> Mesh:
    """The box between the given coordinates, or the upright prism of another outline within it."""
    middle, half = (sum(x) / 2, sum(y) / 2), (abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2)
    return loft(outline, [(*middle, level, *half) for level in z])


def lathe(profile: Iterable[Span], outline: np.ndarray | None = None) -> Mesh:
    """The solid of revolution about the z axis through the points (height, radius)."""
    return loft(oval() if outline is None else outline, [(0, 0, z, r, r) for z, r in profile])


def ball(centre: Point, radii: Point) -> Mesh:
    """An ellipsoid."""
    (x, y, z), (a, b, c) = centre, radii
    return loft(OCTAGON, [(x, y, z + c * up, a * out, b * out) for up, out in _MERIDIAN])


def rod(start: Point, end: Point, radius: float, taper: float = 1.0) -> Mesh:
    """A round bar between two points. Its radius at the end is `taper` times `radius`."""
    x, y, z = (float(b - a) for a, b in zip(start, end, strict=True))
    bar = lathe([(0, radius), (math.hypot(x, y, z), radius * taper)], OCTAGON)
    pose = placement(math.atan2(y, x), position=(start[0], start[1], start[2]))
    return moved(bar, pose @ tipped(math.atan2(math.hypot(x, y), z)))


def tube(points: Iterable[Point], radius: float) -> list[Mesh]:
    """Rods from each point to the next."""
    return [rod(start, end, radius) for start, end in itertools.pairwise(points)]


def tipped(angle: float) -> np.ndarray:
    """The turn (4, 4) about the y axis that leans +z towards +x."""
    c, s = math.cos(angle), math.sin(angle)
    return np.array([[c, 0, s, 0], [0, 1, 0, 0], [-s, 0, c, 0], [0, 0, 0, 1]])


def grounded(mesh: Mesh) -> Mesh:
    """The mesh moved to stand on z = 0, with its bounding box centred in x and y."""
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    return Mesh(mesh.vertices - (*(low + high)[:2] / 2, low[2]), mesh.faces)


def moved(mesh: Mesh, matrix: np.ndarray) -> Mesh:
    """The mesh under an affine (4, 4) matrix."""
    return Mesh(transform(matrix, mesh.vertices), mesh.faces)


def join(parts: Iterable[Mesh]) -> Mesh:
    """Several meshes as one."""
    vertices, faces, count = [], [], 0
    for part in parts:
        vertices.append(part.vertices)
        faces.append(part.faces + count)
        count += len(part.vertices)
    return Mesh(np.concatenate(vertices), np.concatenate(faces))
