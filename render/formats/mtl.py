"""OBJ's material libraries."""

import posixpath
import re
from contextlib import suppress

from render.formats.parts import Material

# Each takes numbers or one word, and they come before a texture's path, which may hold spaces.
OPTIONS = re.compile(r"(?:-(?:imfchan|type)\s+\S+\s+|-\w+\s+(?:(?:[-+.\d]+|on|off)\s+)+)*")


def read_mtl(content: bytes, folder: str) -> dict[str, Material]:
    """The materials by name. `folder` is the library's own, where its textures' paths begin."""
    statements: dict[str, dict[str, str]] = {}
    current: dict[str, str] = {}
    for line in content.decode("utf-8-sig", "replace").splitlines():
        keyword, rest = [*line.strip().split(None, 1), "", ""][:2]
        if keyword.lower() == "newmtl":
            current = statements[rest] = {}
        else:
            current[keyword.lower()] = rest
    return {name: _material(given, folder) for name, given in statements.items()}


def _material(given: dict[str, str], folder: str) -> Material:
    def numbers(keyword: str, default: float) -> list[float]:
        with suppress(ValueError):
            if words := given.get(keyword, "").partition("#")[0].split():
                return [float(word) for word in words]
        return [default]

    opacity = numbers("d", 1 - numbers("tr", 0)[0])[0] or 1.0  # some programs mean the opposite
    if path := OPTIONS.sub("", given.get("map_kd", ""), 1).strip('"').replace("\\", "/"):
        return Material.plain((1, 1, 1), opacity, posixpath.join(folder, path))
    return Material.plain(numbers("kd", 0.8) * 3, opacity)
