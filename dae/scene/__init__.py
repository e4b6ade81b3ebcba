"""A frame or a whole room, furnished with posed models. See docs/scenes.md."""

from dae.scene.choice import furnish, matches_for, search_points
from dae.scene.coordinates import Y_UP, point_cloud, point_grid, to_scene
from dae.scene.gltf import model_glb
from dae.scene.named import MOST_OBJECTS, instance_masks, prompt_masks
from dae.scene.placed import Scene, describe

__all__ = [
    "MOST_OBJECTS",
    "Y_UP",
    "Scene",
    "describe",
    "furnish",
    "instance_masks",
    "matches_for",
    "model_glb",
    "point_cloud",
    "point_grid",
    "prompt_masks",
    "search_points",
    "to_scene",
]
