"""COLLADA, through pycollada."""

import io
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np

from render.formats.parts import Material, Part, Scene, library
from render.formats.polygons import corner_triangles

UNUSED = "library_animations", "library_lights", "library_cameras"


def read_collada(content: bytes, painted: bool = False) -> Scene:
    """The default scene, in the file's own unit. A skin is taken in its bind shape."""
    collada = library("collada", "formats", "COLLADA")
    text = _simplified(content, painted)
    try:
        document = collada.Collada(io.BytesIO(text), [collada.common.DaeError] if painted else None)
        scene = Scene((document.assetInfo.upaxis or "y")[0].lower())
        root = document.scene or next(iter(document.scenes), None)
        parts = cache(lambda geometry, instance: list(_parts(geometry, instance, painted)))
        waiting = [(node, np.eye(4)) for node in (root.nodes if root else ())]
        while waiting:
            node, matrix = waiting.pop()
            scene.visit()
            if isinstance(node, collada.scene.GeometryNode):
                scene.add(parts(node.geometry, node), matrix)
            elif isinstance(node, collada.scene.ControllerNode):
                skin = node.controller
                geometry = getattr(skin, "geometry", None) or skin.source_geometry
                bind = getattr(skin, "bind_shape_matrix", np.eye(4))
                scene.add(parts(geometry, node), matrix @ bind)
            elif isinstance(node, collada.scene.Node):
                pose = matrix @ node.matrix
                waiting += [(child, pose) for child in node.children]
    except collada.common.DaeUnsupportedError as error:
        raise ValueError("it has geometry other than polygons; export it as triangles") from error
    except (
        collada.common.DaeError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise ValueError("it is not valid COLLADA: something is missing or malformed") from error
    return scene


def _simplified(content: bytes, painted: bool) -> bytes:
    """The document with no entities, and less all that pycollada could needlessly stumble on."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError("it is truncated, or no COLLADA file") from error
    if not root.tag.endswith("COLLADA"):
        raise ValueError("it is XML, but no COLLADA file")
    if root.find(".//{*}ph") is not None:  # pycollada would pass over them
        raise ValueError("it has polygons with holes; export it as triangles")
    unused = {*UNUSED, "instance_light", "instance_camera", "extra"}
    if not painted:
        unused |= {"library_images", "library_effects", "library_materials", "bind_material"}
    for parent in root.iter():
        parent[:] = [child for child in parent if child.tag.rpartition("}")[2] not in unused]
    return ElementTree.tostring(root)


def _parts(geometry: Any, instance: Any, painted: bool) -> Iterator[Part]:
    effects = {use.symbol: use.target.effect for use in instance.materials}
    for primitive in geometry.primitives:
        if primitive.vertex is None or type(primitive).__name__ == "LineSet":
            continue
        indices = primitive.vertex_index.ravel()
        sizes = np.asarray(getattr(primitive, "vcounts", np.full(len(indices) // 3, 3)))
        triangles = corner_triangles(primitive.vertex, indices, sizes)
        part = Part(primitive.vertex[indices[triangles]])
        if painted and primitive.material in effects:
            part = part._replace(material=_material(effects[primitive.material]))
        if painted and primitive.texcoordset:
            uv = primitive.texcoordset[0][primitive.texcoord_indexset[0].ravel()]
            part = part._replace(uv=uv[triangles, :2])
        if painted and primitive.normal is not None:
            part = part._replace(
                normals=primitive.normal[primitive.normal_index.ravel()][triangles]
            )
        yield part


def _material(effect: Any) -> Material:
    if hasattr(effect.diffuse, "sampler"):
        return Material.plain((1, 1, 1), texture=unquote(effect.diffuse.sampler.surface.image.path))
    return Material.plain(effect.diffuse or (0.8, 0.8, 0.8))
