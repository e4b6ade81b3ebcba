"""The default scene of a glTF or GLB file."""

import io
from collections.abc import Iterator, Mapping
from functools import cache
from urllib.parse import unquote

import numpy as np

from render.formats.gltf_data import Data, Document, embedded, malformed, read_document
from render.formats.limits import MAX_PARTS, check_face_count
from render.formats.parts import Material, Part, Scene
from render.formats.polygons import check_corners, strip_triangles

CHUNK_HEADER_BYTES = 8
TRIANGLES, STRIP, FAN = 4, 5, 6  # lower modes are points and lines
INSTANCING = "EXT_mesh_gpu_instancing"
STILL = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
FACTORS = (
    *("baseColorFactor", "metallicFactor", "roughnessFactor", "emissiveFactor"),
    *("alphaMode", "alphaCutoff"),
)
TEXTURES = (
    *("baseColorTexture", "metallicRoughnessTexture", "emissiveTexture"),
    *("normalTexture", "occlusionTexture"),
)


def read_gltf(content: bytes, companions: Mapping[str, bytes], painted: bool = False) -> Scene:
    """Every instance of every mesh. Only if `painted` do the parts have more than corners."""
    with malformed():
        file = io.BytesIO(content)
        document = read_document(file)
        own = memoryview(content)[file.tell() + CHUNK_HEADER_BYTES :]
        data, scene = Data(document, {"": own, **companions}), Scene("y")
        poses, shown = _poses(document)
        materials = cache(lambda number: _material(data, number))

        @cache
        def parts(mesh: int, skin: int | None) -> list[Part]:
            joints, found = None if skin is None else _joints(data, skin, poses), []
            for primitive in document["meshes"][mesh]["primitives"]:
                mode, number = primitive.get("mode", TRIANGLES), primitive.get("material")
                if mode in (TRIANGLES, STRIP, FAN) and "POSITION" in primitive["attributes"]:
                    look = (None, {}) if number is None or not painted else materials(number)
                    found.append(_part(data, primitive, joints, painted, *look))
                    check_face_count(sum(len(part.corners) for part in found))
            return found

        for number in shown:
            node = document["nodes"][number]
            if "mesh" in node:
                pose = np.eye(4) if "skin" in node else poses[number]  # its joints place a skin
                for instance in _instances(data, node):
                    scene.visit()
                    scene.add(parts(node["mesh"], node.get("skin")), pose @ instance)
    return scene


def _poses(document: Document) -> tuple[dict[int, np.ndarray], list[int]]:
    """Each node's matrix to the world, and the nodes of the default scene."""
    nodes = document.get("nodes", [])
    children = [child for node in nodes for child in node.get("children", [])]
    roots = tops = sorted(set(range(len(nodes))).difference(children))
    if document.get("scenes"):
        roots = document["scenes"][document.get("scene", 0)].get("nodes", [])
    if len({*roots, *children}) < len(roots) + len(children):
        raise ValueError("its nodes do not form a tree")
    if len(nodes) > MAX_PARTS:
        raise ValueError(f"it has more than the limit of {MAX_PARTS:,} parts; merge them")
    poses, shown, in_scene = {}, [], set(roots)
    waiting = [(top, np.eye(4), top in in_scene) for top in {*tops, *roots}]
    while waiting:
        number, above, is_shown = waiting.pop()
        poses[number] = above @ _matrix(nodes[number])
        shown += [number] * is_shown
        waiting += [(child, poses[number], is_shown) for child in nodes[number].get("children", [])]
    return poses, shown


def _matrix(node: Document) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    try:
        if "matrix" in node:
            return np.array(node["matrix"], float).reshape(4, 4).T
        shift, turn, scale = (np.array(node.get(key, still), float) for key, still in STILL.items())
        matrix = np.diag([*scale, 1])
        if "rotation" in node and turn.any():
            matrix[:3] = Rotation.from_quat(turn).as_matrix() @ matrix[:3]
        matrix[:3, 3] = shift
    except ValueError:
        raise ValueError("it is not valid glTF: a node has a malformed transform") from None
    return matrix


def _instances(data: Data, node: Document) -> Iterator[np.ndarray]:
    """The matrices by which a node repeats its mesh."""
    numbers = node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {})
    arrays = {key: data.array(numbers[key.upper()]) for key in STILL if key.upper() in numbers}
    for i in range(max(map(len, arrays.values()), default=1)):
        yield _matrix({key: values[i] for key, values in arrays.items()})


def _joints(data: Data, number: int, poses: Mapping[int, np.ndarray]) -> np.ndarray:
    """The matrix (J, 4, 4) by which each joint of a skin moves its vertices."""
    skin = data.document["skins"][number]
    joints = np.array([poses[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return joints
    inverses = data.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
    return joints @ inverses[np.arange(len(joints))]


def _part(
    data: Data,
    primitive: Document,
    joints: np.ndarray | None,
    painted: bool,
    material: Material | None,
    mapping: Document,
) -> Part:
    """One primitive. `mapping` says how its material's textures lie on it."""
    uv_name = f"TEXCOORD_{mapping.get('texCoord', 0)}"
    names = ["POSITION", *["JOINTS_0", "WEIGHTS_0"] * (joints is not None)]
    arrays = data.attributes(primitive, names + ["NORMAL", "COLOR_0", uv_name] * painted)
    points = arrays.pop("POSITION").astype(float)
    if points.shape[1] != 3:
        raise ValueError("it is not valid glTF: its positions lack three coordinates")
    indices = arrays.pop("indices", np.arange(len(points))).ravel()
    faces = _triangles(check_corners(indices, len(points)), primitive.get("mode", TRIANGLES))
    if joints is not None and "JOINTS_0" in arrays:
        points = _skinned(points, joints[:, :3], arrays["JOINTS_0"], arrays["WEIGHTS_0"])
        arrays.pop("NORMAL", None)  # they are those of another pose
    if uv_name in arrays:
        cos, sin = np.cos(mapping.get("rotation", 0)), np.sin(mapping.get("rotation", 0))
        uv = (arrays[uv_name] * np.array(mapping.get("scale", 1.0))) @ [[cos, -sin], [sin, cos]]
        arrays[uv_name] = (uv + mapping.get("offset", 0)) * (1, -1) + (0, 1)
    others = (arrays[n][faces] if n in arrays else None for n in (uv_name, "NORMAL", "COLOR_0"))
    return Part(points[faces], material, *others)


def _triangles(indices: np.ndarray, mode: int) -> np.ndarray:
    if mode == STRIP:
        return strip_triangles(indices)
    if mode == FAN:
        rim = indices[1:]
        return np.column_stack([indices[np.zeros_like(rim[1:])], rim[:-1], rim[1:]])
    return indices[: len(indices) // 3 * 3].reshape(-1, 3)


def _skinned(
    points: np.ndarray, matrices: np.ndarray, joints: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each point p becomes Σ w·M·p / Σ w, over its joints' matrices M (3, 4)."""
    rows, moved = np.arange(len(points)), np.zeros_like(points)
    homogeneous = np.column_stack([points, np.ones(len(points))])
    for joint, weight in zip(joints[rows].T, weights[rows].T, strict=False):
        moved += weight[:, None] * np.einsum("nij,nj->ni", matrices[joint], homogeneous)
    total = weights[rows].sum(axis=1, keepdims=True)
    return np.divide(moved, total, out=points, where=total > 0)


def _material(data: Data, number: int) -> tuple[Material, Document]:
    """A material, and the coordinates and transform of its first texture."""
    given = data.document["materials"][number]
    given = given | given.get("pbrMetallicRoughness", {})
    if older := given.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        kinds = (kind for kind in ("Factor", "Texture") if f"diffuse{kind}" in older)
        given |= {f"baseColor{kind}": older[f"diffuse{kind}"] for kind in kinds}
        given |= {"metallicFactor": 0.0, "roughnessFactor": 1 - older.get("glossinessFactor", 1)}
    uses = {name: given[name] for name in TEXTURES if name in given}
    first: Document = next(iter(uses.values()), {})
    textures = {
        name: image
        for name, use in uses.items()
        if use.get("texCoord", 0) == first.get("texCoord", 0)
        if (image := _image(data, use["index"]))
    }
    material = Material({name: given[name] for name in FACTORS if name in given}, textures)
    return material, first | first.get("extensions", {}).get("KHR_texture_transform", {})


def _image(data: Data, number: int) -> bytes | str | None:
    texture = data.document["textures"][number]
    texture = texture.get("extensions", {}).get("EXT_texture_webp", {}) | texture
    if "source" not in texture:
        return None
    image = data.document["images"][texture["source"]]
    if "bufferView" in image:
        return bytes(data.view(image["bufferView"]))
    return embedded(image["uri"]) if image["uri"].startswith("data:") else unquote(image["uri"])
