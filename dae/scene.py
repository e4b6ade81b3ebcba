"""A frame furnished with posed models, as a GLB file and a list of placements.

Scene coordinates are glTF's: metres, with y up. The floor is y = 0, and the camera stands above
the origin and faces along -z. See docs/scenes.md.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import trimesh

from dae.data.scan import Frame, Scan, frame_of
from dae.index import Index, Match
from dae.methods.base import Method
from dae.pictures import shaded_frame
from dae.segment import segment
from dae.support.parallel import thread_map
from render.camera import transform
from render.mesh import Mesh
from render.sheet import PAINT

MOST_OBJECTS = 100
MOST_POINTS = 640 * 480  # in a GLB file
Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])  # from z up
GLTF_CAMERA = np.diag([1.0, -1, -1, 1])  # it has y up and looks along -z


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame, and the match chosen for each of its numbered objects."""

    index: Index
    frame: Frame
    matches: Mapping[int, Match]

    def placements(self) -> list[dict[str, Any]]:
        """Each object's `describe`, with its number and the name of its node in the GLB file."""
        return [
            {"object": number, "node": _node_name(number, match)} | describe(self.frame, match)
            for number, match in self.matches.items()
        ]

    def glb(self, points: bool = False) -> bytes:
        """A node for each model, one for the camera and, with `points`, one for the scan."""
        to_scene, lens = camera_to_scene(self.frame), self.frame.camera
        scene = trimesh.Scene(metadata={"camera": asdict(lens)})
        scene.camera = trimesh.scene.Camera("camera", (lens.width, lens.height), (lens.fx, lens.fy))
        scene.camera_transform = to_scene @ GLTF_CAMERA
        for number, match in self.matches.items():
            name, surface = _node_name(number, match), _surface(self.index.model(match.model).mesh)
            scene.add_geometry(surface, name, name, transform=to_scene @ match.pose @ Y_UP.T)
        if points:
            places, greys = point_cloud(self.frame, MOST_POINTS)
            cloud = trimesh.PointCloud(places, np.repeat(greys[:, None], 3, axis=1))
            scene.add_geometry(cloud, "scan", "scan")
        return _export(scene)


def furnish(
    index: Index, frame: Frame | Scan, masks: Mapping[int, np.ndarray], scale: str | None = None
) -> Scene:
    """The scene with the best model for each numbered mask (H, W). `scale` is `Index.search`'s."""
    whole = frame_of(frame)
    results = thread_map(lambda m: index.search(whole.scan(m), 1, scale=scale), masks.values())
    return Scene(index, whole, {n: r.matches[0] for n, r in zip(masks, results, strict=True)})


def instance_masks(instances: np.ndarray, numbers: Iterable[int] = ()) -> dict[int, np.ndarray]:
    """The masks of those `numbers` in an instance image (H, W), or of all but 0."""
    present = np.unique(instances[instances != 0]).tolist()
    wanted = list(numbers) or present
    _check_count(len(wanted))
    if missing := sorted(set(wanted) - set(present)):
        raise ValueError(f"there is no instance {missing[0]}")
    return {number: instances == number for number in wanted}


def prompt_masks(
    frame: Frame | Scan,
    clicks: Sequence[Sequence[float]] = (),
    boxes: Sequence[Sequence[float]] = (),
    method: Method | None = None,
) -> dict[int, np.ndarray]:
    """`segment` one object for each click and then for each box, numbered from 1.

    Each clicked object leaves out the other clicks, which parts neighbours that touch.
    """
    _check_count(len(clicks) + len(boxes))
    clicks = list(dict.fromkeys(map(tuple, clicks)))
    cut = partial(segment, frame, method=method)
    masks = [cut([click], [other for other in clicks if other != click]) for click in clicks]
    return dict(enumerate(masks + [cut(box=box) for box in boxes], 1))


def describe(frame: Frame, match: Match) -> dict[str, Any]:
    """A match as plain JSON values, with where it stands in the scene."""
    to_scene = camera_to_scene(frame)
    pose = to_scene @ match.pose
    return match.as_dict() | {
        "scene_transform": (to_scene @ match.transform).tolist(),
        "position": pose[:3, 3].tolist(),
        "yaw_degrees": math.degrees(math.atan2(-pose[2, 0], pose[0, 0])),
        "axes": (pose @ Y_UP.T)[:3, :3].T.tolist(),
        "size": math.hypot(*match.dimensions),
    }


def camera_to_scene(frame: Frame) -> np.ndarray:
    """The (4, 4) matrix from a frame's camera coordinates to the scene's."""
    return Y_UP @ np.linalg.inv(frame.ground.to_camera)


def point_grid(frame: Frame, most: int) -> tuple[slice, slice]:
    """Evenly spaced rows and columns that keep about `most` pixels at most, with a reading."""
    step = min(math.ceil(math.sqrt(frame.depth.size / most)), max(min(frame.depth.shape) // 2, 1))
    row, column = divmod(int((frame.depth > 0).argmax()), frame.camera.width)
    return np.s_[row % step :: step, column % step :: step]


def point_cloud(frame: Frame, most: int) -> tuple[np.ndarray, np.ndarray]:
    """A frame's readings on its `point_grid`: places (N, 3) in the scene, greys (N,)."""
    grid = point_grid(frame, most)
    depth, camera = frame.depth[grid], frame.camera.window(*grid)
    places = transform(camera_to_scene(frame), camera.back_project(depth)[depth > 0])
    return places, shaded_frame(depth, camera)[depth > 0, 0].astype(np.uint8)


def model_glb(index: Index, name: str, scales: Sequence[float]) -> bytes:
    """One unit mesh with y up, standing on the origin, and scaled along x, y and z."""
    scene = trimesh.Scene()
    scene.add_geometry(_surface(index.model(name).mesh, scales), name, name)
    return _export(scene)


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_OBJECTS:
        raise ValueError(f"a scene takes from 1 to {MOST_OBJECTS} objects, and there are {count:,}")


def _node_name(number: int, match: Match) -> str:
    return f"{number} {match.model}"


def _surface(mesh: Mesh, scales: Sequence[float] = (1, 1, 1)) -> trimesh.Trimesh:
    """Winding carries no meaning, so both sides show. Without normals, viewers shade it flat."""
    paint = trimesh.visual.material.PBRMaterial(
        "model", baseColorFactor=PAINT, metallicFactor=0, roughnessFactor=0.8, doubleSided=True
    )
    vertices, visual = transform(Y_UP, mesh.vertices) * scales, trimesh.visual.TextureVisuals()
    visual.material = paint
    return trimesh.Trimesh(vertices, mesh.faces, visual=visual, process=False)


def _export(scene: trimesh.Scene) -> bytes:
    def mend(document: dict[str, Any]) -> None:
        """trimesh paints points black, and takes a camera's aspect for the ratio of its angles."""
        for camera in document.get("cameras", []):
            across, down = np.tan(np.radians(scene.camera.fov) / 2)
            camera["perspective"]["aspectRatio"] = across / down
        for material in document.get("materials", []):
            if "name" not in material:
                material["pbrMetallicRoughness"] = {"metallicFactor": 0}

    return trimesh.exchange.gltf.export_glb(scene, False, tree_postprocessor=mend)
