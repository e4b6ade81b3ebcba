"""Depth images from whichever renderer suits the machine."""

import sys
from functools import cache
from pathlib import Path

import numpy as np

from render.camera import Camera
from render.mesh import Mesh
from render.raster import rasterise

RENDERERS = ("auto", "gl", "cpu")
SOFTWARE_GL = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render")
GPU_DEVICES = ("dri/renderD*", "nvidiactl", "dxg")  # under /dev


def render_depth(
    mesh: Mesh, poses: np.ndarray, camera: Camera, renderer: str = "auto"
) -> np.ndarray:
    """Depth images (N, H, W) in float32, 0 for background, under mesh-to-camera poses (N, 4, 4).

    It may be called from any number of threads.
    """
    if choose_renderer(renderer) == "cpu":
        return rasterise(mesh, poses, camera)
    from render.gl import render_gl

    return render_gl(mesh, poses, camera)


def choose_renderer(renderer: str = "auto") -> str:
    """Resolve "auto": "gl" on hardware OpenGL, else "cpu", which outruns OpenGL in software."""
    if renderer not in RENDERERS:
        raise ValueError(f"the renderer must be one of {', '.join(RENDERERS)}, not {renderer!r}")
    if renderer == "auto":
        return "gl" if has_hardware_gl() else "cpu"
    return renderer


@cache
def has_hardware_gl() -> bool:
    """Whether a graphics card draws OpenGL here."""
    # Without a device file, opening a context would only load Mesa's software driver, slowly.
    if sys.platform == "linux" and not any(any(Path("/dev").glob(name)) for name in GPU_DEVICES):
        return False
    from render.gl import device_name

    try:
        name = device_name().lower()
    except OSError:
        return False
    return not any(word in name for word in SOFTWARE_GL)
