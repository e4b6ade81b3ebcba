"""Depth images from whichever renderer suits the machine."""

import sys
import threading
from functools import cache
from pathlib import Path

import numpy as np

from render.camera import Camera
from render.furniture import make_furniture
from render.mesh import Mesh, normalise
from render.raster import rasterise
from render.views import VIEW_CAMERA, standard_views

RENDERERS = ("auto", "gl", "cpu")
SOFTWARE_GL = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render")
GPU_DEVICES = ("dri/renderD*", "nvidiactl", "dxg")  # under /dev

# OpenGL snaps vertices to a grid, which moves outlines and faces that are seen nearly edge-on.
SAME_DEPTH = 0.01  # metres
MOST_DIFFERING = 0.03  # of the covered pixels

_choosing = threading.Lock()


class Renderer:
    """OpenGL on a `device`, or the CPU's rasteriser if that is None, and `why` it is that one.

    Under "auto", OpenGL's first failure of any kind hands the work to the rasteriser for good.
    Otherwise a failure is an OSError.
    """

    def __init__(self, choice: str) -> None:
        if choice not in RENDERERS:
            raise ValueError(f"the renderer must be one of {', '.join(RENDERERS)}, not {choice!r}")
        self.choice, self.why = choice, "it was asked for"
        self.device: str | None = None
        if choice != "cpu":
            try:
                self.device = _tested_device(hardware_only=choice == "auto")
                self.why = "a test draw agreed with the CPU's"
            except Exception as error:  # drivers and moderngl fail in ways of their own
                self._give_up(error)

    def __repr__(self) -> str:
        """What draws the images. Caches and records of them must tell this apart."""
        return f"gl ({self.device})" if self.device else "cpu"

    def describe(self) -> str:
        """Which renderer this is, and why."""
        return f"{self!r}: {self.why}"

    def render(self, mesh: Mesh, poses: np.ndarray, camera: Camera) -> np.ndarray:
        """See `render_depth`."""
        if not self.device:
            return rasterise(mesh, poses, camera)
        from render.gl import render_gl

        try:
            return render_gl(mesh, poses, camera)
        except Exception as error:
            depth = rasterise(mesh, poses, camera)  # first, as bad input is no fault of OpenGL's
            self._give_up(error)
            return depth

    def _give_up(self, error: Exception) -> None:
        cause = " ".join(str(error).split()) or repr(error)
        if self.choice == "gl":
            raise OSError(f"{cause}; use the cpu renderer") from error
        self.device, self.why = None, cause


def render_depth(
    mesh: Mesh, poses: np.ndarray, camera: Camera, renderer: str = "auto"
) -> np.ndarray:
    """Depth images (N, H, W) in float32, 0 for background, under mesh-to-camera poses (N, 4, 4).

    It may be called from any number of threads.
    """
    return choose_renderer(renderer).render(mesh, poses, camera)


def choose_renderer(choice: str = "auto") -> Renderer:
    """This process's renderer for one of RENDERERS. "auto" takes OpenGL only on a graphics card."""
    with _choosing:
        return _renderer(choice)


_renderer = cache(Renderer)


def _tested_device(hardware_only: bool) -> str:
    """The name of OpenGL's device, once it has drawn a chair as the rasteriser does."""
    # Without a device file, opening a context would only load Mesa's software driver, slowly.
    device_files = (path for name in GPU_DEVICES for path in Path("/dev").glob(name))
    if hardware_only and sys.platform == "linux" and not any(device_files):
        raise OSError("there is no graphics card")
    from render import gl

    device = gl.device_name()
    if hardware_only and any(word in device.lower() for word in SOFTWARE_GL):
        raise OSError(f"OpenGL runs in software here ({device}), which is slower")
    chair = make_furniture("chair", 0, np.random.default_rng(0))
    mesh = normalise(chair.vertices, chair.faces)[0]
    poses = standard_views(mesh)
    poses[::5, :3, 3] *= 0.3  # these overflow the frame, and must be cut at its edge
    expected, drawn = (draw(mesh, poses, VIEW_CAMERA) for draw in (rasterise, gl.render_gl))
    differing = np.count_nonzero(~(np.abs(drawn - expected) < SAME_DEPTH), axis=(1, 2))
    if (differing > MOST_DIFFERING * np.count_nonzero(expected, axis=(1, 2))).any():
        raise OSError(f"OpenGL on {device} drew a test wrongly")
    return device
