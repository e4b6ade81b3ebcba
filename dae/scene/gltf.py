"""Scenes and models as GLB files."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import trimesh

from dae.data.survey import Survey
from dae.index import Index, Match
from dae.scene.coordinates import Y_UP, point_cloud, to_scene
from render.sheet import PAINT

MOST_POINTS = 640 * 480
GLTF_CAMERA = np.diag([1.0, -1, -1, 1])  # it has y up and looks along -z


def scene_glb(index: Index, survey: Survey, nodes: Mapping[str, Match], points: bool) -> bytes:
    """A node for each match, for a single frame's camera and, with `points`, for the scan."""
    scene, matrix = trimesh.Scene(), to_scene(survey)
    if frame := survey.only_frame:
        lens = frame.camera
        scene.metadata["camera"] = asdict(lens)
        scene.camera = trimesh.scene.Camera("camera", (lens.width, lens.height), (lens.fx, lens.fy))
        scene.camera_transform = matrix @ survey.poses[0] @ GLTF_CAMERA
    for name, match in nodes.items():
        _add(scene, name, _parts(index, match.model), matrix @ match.pose @ Y_UP.T)
    if points:
        places, greys = point_cloud(survey, MOST_POINTS)
        cloud = trimesh.PointCloud(places, np.repeat(greys[:, None], 3, axis=1))
        scene.add_geometry(cloud, "scan", "scan")
    return _export(scene)


def model_glb(index: Index, name: str, scales: Sequence[float]) -> bytes:
    """One unit mesh with y up, standing on the origin, and scaled along x, y and z."""
    scene, stretch = trimesh.Scene(), np.diag([*scales, 1.0])
    _add(scene, name, [part.apply_transform(stretch) for part in _parts(index, name)], np.eye(4))
    return _export(scene)


def _parts(index: Index, name: str) -> list[trimesh.Trimesh]:
    """A unit mesh with y up: in its own materials if they are at hand, and else in one colour."""
    if not (parts := index.appearance(name)):
        mesh, visual = index.model(name).mesh, trimesh.visual.TextureVisuals()
        visual.material = trimesh.visual.material.PBRMaterial(  # winding carries no meaning
            "model", baseColorFactor=PAINT, metallicFactor=0, roughnessFactor=0.8, doubleSided=True
        )
        parts = [trimesh.Trimesh(mesh.vertices, mesh.faces, visual=visual, process=False)]
    return [part.apply_transform(Y_UP) for part in parts]


def _add(scene: trimesh.Scene, name: str, parts: list[trimesh.Trimesh], pose: np.ndarray) -> None:
    """The first part is the node `name`, and the others are its children."""
    scene.add_geometry(parts[0], name, name, transform=pose)
    for number, part in enumerate(parts[1:], 2):
        scene.add_geometry(part, f"{name}, part {number}", f"{name}, part {number}", name)


def _export(scene: trimesh.Scene) -> bytes:
    def mend(document: dict[str, Any]) -> None:
        """trimesh paints points black, and takes a camera's aspect for the ratio of its angles."""
        for camera in document.get("cameras", []):
            across, down = np.tan(np.radians(scene.camera.fov) / 2)
            camera["perspective"]["aspectRatio"] = across / down
        for material in document.get("materials", []):
            if "name" not in material:
                material["pbrMetallicRoughness"] = {"metallicFactor": 0}

    return trimesh.exchange.gltf.export_glb(scene, None, tree_postprocessor=mend)
