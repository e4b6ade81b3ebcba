"""3MF, through its consortium's lib3mf."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from render.formats.limits import check_face_count
from render.formats.parts import Part, Scene, library
from render.formats.polygons import check_corners
from render.sources import open_package


def read_3mf(content: bytes, painted: bool = False) -> Scene:
    """The items of the build, with their components, in the file's own unit."""
    open_package(content, "3MF")
    lib3mf, scene = library("lib3mf", "formats", "3MF"), Scene("z")
    try:
        model = _wrapper().CreateModel()
        with tempfile.TemporaryDirectory() as folder:  # its reader of bytes copies them one by one
            (path := Path(folder, "model.3mf")).write_bytes(content)
            model.QueryReader("3mf").ReadFromFile(str(path))
        waiting, items = [], model.GetBuildItems()
        while items.MoveNext():
            item = items.GetCurrent()
            waiting.append((item.GetObjectResource(), _matrix(item.GetObjectTransform())))
        parts = cache(lambda number: _part(model, model.GetMeshObjectByID(number), painted))
        while waiting:
            thing, matrix = waiting.pop()
            if thing.IsMeshObject():
                if thing.GetType() == lib3mf.ObjectType.Model:  # and no support for printing
                    scene.add([parts(thing.GetUniqueResourceID())], matrix)
            elif thing.IsComponentsObject():
                for each in map(thing.GetComponent, range(thing.GetComponentCount())):
                    scene.visit()
                    waiting.append(
                        (each.GetObjectResource(), matrix @ _matrix(each.GetTransform()))
                    )
    except lib3mf.ELib3MFException as error:
        raise ValueError("it is not valid 3MF: its model is missing or damaged") from error
    return scene


@cache
def _wrapper() -> Any:
    return library("lib3mf", "formats", "3MF").get_wrapper()


def _matrix(transform: Any) -> np.ndarray:
    return np.vstack([np.ctypeslib.as_array(transform.Fields).T, (0, 0, 0, 1)])


def _rows(structures: list[Any], dtype: type, width: int = 3) -> np.ndarray:
    return np.frombuffer(b"".join(map(bytes, structures)), dtype).reshape(-1, width)


def _part(model: Any, mesh: Any, painted: bool) -> Part:
    check_face_count(mesh.GetTriangleCount())
    vertices = _rows(mesh.GetVertices(), np.float32)
    faces = check_corners(_rows(mesh.GetTriangleIndices(), np.uint32), len(vertices))
    return Part(vertices[faces], colours=_colours(model, mesh) if painted else None)


def _colours(model: Any, mesh: Any) -> np.ndarray | None:
    """Each corner's colour (F, 3, 3), from a base material or a colour group."""
    kinds = library("lib3mf", "formats", "3MF").PropertyType
    rows = _rows(mesh.GetAllTriangleProperties(), np.uint32, 4).copy()  # a group, three entries
    group, entry, _ = mesh.GetObjectLevelProperty()
    rows[rows[:, 0] == 0] = group, entry, entry, entry
    if not rows[:, 0].any():
        return None

    @cache
    def colour(group: int, entry: int) -> tuple[int, int, int]:
        kind = model.GetPropertyTypeByID(group) if group else None
        if kind == kinds.BaseMaterial:
            found = model.GetBaseMaterialGroupByID(group).GetDisplayColor(entry)
        elif kind == kinds.Colors:
            found = model.GetColorGroupByID(group).GetColor(entry)
        else:
            return 255, 255, 255
        return found.Red, found.Green, found.Blue

    return np.array([[colour(row[0], entry) for entry in row[1:]] for row in rows.tolist()]) / 255
