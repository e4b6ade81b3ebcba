"""What the readers of whole scenes give: triangles in place, each part with its own look."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from render.camera import transform
from render.formats.limits import MAX_PARTS, check_face_count


@dataclass(frozen=True, eq=False)
class Material:
    """`factors` and `textures` go by their names in glTF, such as "baseColorFactor".

    A texture is an image file's content, or its path from the mesh file's folder.
    """

    factors: dict[str, Any] = field(default_factory=dict)
    textures: dict[str, bytes | str] = field(default_factory=dict)

    @classmethod
    def plain(
        cls, colour: Iterable[float], opacity: float = 1.0, texture: bytes | str | None = None
    ) -> "Material":
        """A dull surface of one colour (red, green, blue), or with a texture."""
        factors = {
            "baseColorFactor": [*list(colour)[:3], opacity],
            "alphaMode": "BLEND" if opacity < 1 else "OPAQUE",
            "metallicFactor": 0.0,
            "roughnessFactor": 0.8,
        }
        return cls(factors, {"baseColorTexture": texture} if texture else {})


class Part(NamedTuple):
    """The `corners` (F, 3, 3) of some triangles, and what else is known at each corner.

    `uv` (F, 3, 2) starts at an image's lower left, and `colours` (F, 3, 3 or 4) run from 0 to 1.
    """

    corners: np.ndarray
    material: Material | None = None
    uv: np.ndarray | None = None
    normals: np.ndarray | None = None
    colours: np.ndarray | None = None

    def placed(self, matrix: np.ndarray) -> "Part":
        """The part under a (4, 4) matrix. A mirror keeps its triangles facing outwards."""
        x, y, z = np.asarray(matrix, float)[:3, :3].T
        cofactors = np.array([np.cross(y, z), np.cross(z, x), np.cross(x, y)])
        mirrored = x @ cofactors[0] < 0
        part = self._replace(corners=transform(matrix, self.corners.astype(float)))
        if self.normals is not None:
            part = part._replace(normals=self.normals @ (-cofactors if mirrored else cofactors))
        return part.select(np.s_[:, ::-1]) if mirrored else part

    def select(self, which: Any) -> "Part":
        """Index each array alike."""
        return Part._make(x[which] if isinstance(x, np.ndarray) else x for x in self)


class Scene:
    """Parts, within the limits however often a file repeats them, and the axis that it calls up."""

    def __init__(self, up: str) -> None:
        self.up, self.parts = up, list[Part]()
        self._faces = self._visits = 0

    def visit(self) -> None:
        """Count a node. A few that each repeat the next can stand for billions."""
        self._visits += 1
        if self._visits > MAX_PARTS:
            raise ValueError(f"it has more than the limit of {MAX_PARTS:,} parts; merge them")

    def add(self, parts: Iterable[Part], matrix: np.ndarray) -> None:
        """Place parts by a (4, 4) matrix."""
        for part in parts:
            self.visit()
            self._faces += len(part.corners)
            check_face_count(self._faces)
            self.parts.append(part.placed(matrix))


def library(module: str, extra: str, feature: str) -> Any:
    """Import what only some files need."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ValueError(
            f"{feature} needs the extra `{extra}`: pip install 'depth-dae[{extra}]'"
        ) from error
