"""USD and USDZ, through Pixar's library."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from render.formats.parts import Material, Part, Scene
from render.formats.polygons import corner_triangles
from render.formats.usd_layers import ASSET, LAYER_SUFFIXES, stage_of, usd
from render.sources import open_package

FIRST = -np.finfo(float).max  # the time code of an attribute's first value
NO_SURFACE = "Points", "BasisCurves", "NurbsCurves", "HermiteCurves", "Volume"
AXES = {"X": [2, 0, 1], "Y": [1, 2, 0], "Z": [0, 1, 2]}  # from a shape along z to one along each

Texture = Callable[[str], bytes | str | None]  # from an image's path to what a `Material` holds


def read_usd(content: bytes, companions: Mapping[str, bytes], painted: bool = False) -> Scene:
    """What the stage shows at its start, in its own unit. `companions` are its other layers."""
    if not content.startswith(b"PK"):
        return _read(content, "", companions, str if painted else None)
    members = open_package(content, "USDZ")
    root = next((name for name in members if name.lower().endswith(LAYER_SUFFIXES)), None)
    if root is None:
        raise ValueError("it is a package that holds no USD layer")
    return _read(members[root], posixpath.dirname(root), members, members.get if painted else None)


def _read(root: bytes, folder: str, layers: Mapping[str, bytes], texture: Texture | None) -> Scene:
    def layer(path: str) -> bytes:
        if path not in layers:
            raise ValueError(f"its layer {path!r} is missing")
        return layers[path]

    geometry, instances = usd("UsdGeom"), usd("Usd").TraverseInstanceProxies()
    with stage_of(root, folder, layer) as stage:
        scene = Scene(geometry.GetStageUpAxis(stage).lower())
        waiting = [(stage.GetPseudoRoot(), np.eye(4))]
        while waiting:
            prim, matrix = waiting.pop()
            scene.visit()
            if _value(prim, "visibility") == "invisible":
                continue
            if _value(prim, "purpose") in ("guide", "proxy"):
                continue
            if movable := geometry.Xformable(prim):
                own = np.array(movable.GetLocalTransformation(FIRST)).T
                matrix = own if movable.GetResetXformStack() else matrix @ own
            if instancer := geometry.PointInstancer(prim):
                waiting += [(each, matrix @ pose) for each, pose in _instances(instancer, scene)]
                continue
            if prim.IsA(geometry.Mesh):
                scene.add(_mesh_parts(prim, texture), matrix)
            elif prim.IsA(geometry.Gprim) and prim.GetTypeName() not in NO_SURFACE:
                scene.add([Part(_solid(prim), _material(prim, texture))], matrix)
            waiting += [(child, matrix) for child in prim.GetFilteredChildren(instances)]
    return scene


def _value(prim: Any, name: str) -> Any:
    attribute = prim.GetAttribute(name)
    return attribute.Get(FIRST) if attribute else None


def _instances(instancer: Any, scene: Scene) -> Iterator[tuple[Any, np.ndarray]]:
    prim, prototypes = instancer.GetPrim(), instancer.GetPrototypesRel().GetTargets()
    poses = instancer.ComputeInstanceTransformsAtTime(
        FIRST, FIRST, instancer.ExcludeProtoXform, instancer.IgnoreMask
    )
    mask = instancer.ComputeMaskAtTime(FIRST)
    for i, number in enumerate(_value(prim, "protoIndices") or ()):
        scene.visit()
        if not mask or mask[i]:
            yield prim.GetStage().GetPrimAtPath(prototypes[number]), np.array(poses[i]).T


def _solid(prim: Any) -> np.ndarray:
    """The corners (F, 3, 3) of a shape that is given by its measures."""
    from trimesh import creation

    radius, height = _value(prim, "radius"), _value(prim, "height")
    match prim.GetTypeName():
        case "Cube":
            shape = creation.box([_value(prim, "size")] * 3)
        case "Sphere":
            shape = creation.icosphere(radius=radius)
        case "Cylinder":
            shape = creation.cylinder(radius, height)
        case "Cone":
            shape = creation.cone(radius, height)
        case "Capsule":
            shape = creation.capsule(height, radius)
        case other:
            raise ValueError(f"it has a {other}, which cannot be read; export it as a mesh")
    return (shape.triangles - shape.bounds.mean(axis=0))[..., AXES[_value(prim, "axis") or "Z"]]


def _mesh_parts(prim: Any, texture: Texture | None) -> Iterator[Part]:
    """A mesh, split by the subsets of its faces that have materials of their own."""
    names = "points", "faceVertexIndices", "faceVertexCounts"
    points, indices, sizes = (np.array(_value(prim, name) or []) for name in names)
    if not len(sizes):
        return
    triangles = corner_triangles(points, indices, sizes)
    part = Part(points[indices[triangles]], _material(prim, texture))
    if not texture:
        yield part
        return
    polygon = np.repeat(np.arange(len(sizes)), sizes)

    def at_corners(values: Any, interpolation: str) -> np.ndarray | None:
        places: dict[str, Any] = {
            "constant": 0 * polygon,
            "uniform": polygon,
            "faceVarying": slice(None),
        }
        return np.array(values)[places.get(interpolation, indices)][triangles] if values else None

    mesh = usd("UsdGeom").Mesh(prim)
    normals = at_corners(_value(prim, "normals"), mesh.GetNormalsInterpolation())
    for variable in usd("UsdGeom").PrimvarsAPI(prim).GetPrimvarsWithValues():
        name, kind = variable.GetPrimvarName(), str(variable.GetTypeName())
        values = variable.ComputeFlattened(FIRST), variable.GetInterpolation()
        if name == "normals":
            normals = at_corners(*values)
        elif name == "displayColor" and not part.material:
            part = part._replace(colours=at_corners(*values))
        elif kind in ("texCoord2f[]", "float2[]") and (part.uv is None or name == "st"):
            part = part._replace(uv=at_corners(*values))
    part, left = part._replace(normals=normals), np.ones(len(triangles), bool)
    if _value(prim, "orientation") == "leftHanded":
        part = part.select(np.s_[:, ::-1])
    for subset in usd("UsdShade").MaterialBindingAPI(prim).GetMaterialBindSubsets():
        own = left & np.isin(polygon[triangles[:, 0]], _value(subset.GetPrim(), "indices"))
        left &= ~own
        yield part.select(own)._replace(material=_material(subset.GetPrim(), texture))
    yield part.select(left)


def _material(prim: Any, texture: Texture | None) -> Material | None:
    """The colour and opacity of the preview surface that is bound to a prim."""
    if not texture:
        return None
    bound = usd("UsdShade").MaterialBindingAPI(prim).ComputeBoundMaterial()[0]
    shader = bound.ComputeSurfaceSource()[0] if bound else None
    if not shader:
        return None

    def source(shader: Any, name: str) -> Any:
        given = shader.GetInput(name)
        return next(iter(given.GetValueProducingAttributes()), None) if given else None

    colour, opacity = source(shader, "diffuseColor"), source(shader, "opacity")
    alpha = opacity.Get() if opacity and opacity.Get() is not None else 1.0
    if colour and (file := source(usd("UsdShade").Shader(colour.GetPrim()), "file")):
        return Material.plain((1, 1, 1), alpha, texture(file.Get().path.removeprefix(ASSET)))
    return Material.plain(colour.Get() if colour and colour.Get() else (0.18,) * 3, alpha)
