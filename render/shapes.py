"""Simple solids, from which the built-in furniture and the simulated rooms are put together."""

from collections.abc import Iterable, Sequence

import numpy as np

from render.camera import transform
from render.mesh import Mesh

Span = tuple[float, float]

SEGMENTS = 16  # of a round outline
RECTANGLE = np.array([(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)])


def oval(power: float = 2.0) -> np.ndarray:
    """The outline (S, 2) of |x|^power + |y|^power = 1: a circle at 2, and squarer above."""
    angles = 2 * np.pi * np.arange(SEGMENTS) / SEGMENTS
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.sign(circle) * np.abs(circle) ** (2 / power)


def loft(outline: np.ndarray, rings: Sequence[tuple[float, float, float, float, float]]) -> Mesh:
    """A closed surface through level copies of a convex outline (S, 2).

    Each ring is (x, y, z, half width, half depth). Rings that go up and then back down inside
    make a bowl.
    """
    table = np.array(rings, np.float64)
    sides = len(outline)
    vertices = np.repeat(table[:, None, :3], sides, axis=1)
    vertices[..., :2] += outline * table[:, None, 3:]
    last = sides * (len(table) - 1)
    faces = [(end, end + i, end + i + 1) for end in (0, last) for i in range(1, sides - 1)]
    for a in range(last):
        b = a - a % sides + (a + 1) % sides
        faces += [(a, b, b + sides), (a, b + sides, a + sides)]
    return Mesh(vertices.reshape(-1, 3), np.array(faces, np.int32))


def box(x: Span, y: Span, z: Span, outline: np.ndarray = RECTANGLE) -> Mesh:
    """The box between the given coordinates, or the upright prism of another outline within it."""
    middle, half = (sum(x) / 2, sum(y) / 2), (abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2)
    return loft(outline, [(*middle, level, *half) for level in z])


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
