"""Camera intrinsics from files and presets."""

import json

from dae.data.images import Source, read_bytes
from render.camera import Camera


def read_camera(spec: Source) -> tuple[Camera, float | str | None]:
    """The intrinsics, and the depth scale if they come with one."""
    fields = json.loads(read_bytes(spec, 1 << 20))
    scale = fields.pop("depth_scale", None)
    return Camera(**fields), scale
