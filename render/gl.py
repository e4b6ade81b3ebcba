"""The OpenGL renderer: many views of a mesh in one instanced draw, without a window.

A GL context belongs to one thread. Ours lives on a thread of its own, so any thread may call in,
and a context that the caller has made current stays current.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from importlib.resources import files
from typing import Any

import moderngl
import numpy as np

from render.camera import Camera
from render.mesh import Mesh
from render.raster import NEAR, prepared

GL_CLIP_DISTANCE0 = 0x3000
GL_ERROR_KINDS = 8
MOST_ATLAS_PIXELS = 1 << 24  # 128 MB of targets; more views than fit take several draws

_gl_thread = ThreadPoolExecutor(1, "opengl")


def render_gl(mesh: Mesh, poses: np.ndarray, camera: Camera) -> np.ndarray:
    """What `render.raster.rasterise` gives, drawn by OpenGL. OSError where there is none."""
    return _gl_thread.submit(_render, *prepared(mesh, poses, camera), camera).result()


def device_name() -> str:
    """What OpenGL calls its renderer. OSError where there is none."""
    return _gl_thread.submit(lambda: _open()[0].info["GL_RENDERER"]).result()


@cache
def _open() -> tuple[moderngl.Context, moderngl.Program, moderngl.Framebuffer]:
    """The context, the program and an idle target, which last as long as the process."""
    headless: dict[str, Any] = {"backend": "egl"} if sys.platform == "linux" else {}
    try:
        context = moderngl.create_context(require=330, standalone=True, **headless)
    except Exception as error:  # moderngl raises nothing more specific
        raise OSError(
            f"OpenGL 3.3 is not available ({error}); it needs libEGL and libGL with a driver"
        ) from error
    shaders = files("render") / "shaders"
    program = context.program(
        vertex_shader=(shaders / "depth.vert").read_text("utf-8"),
        fragment_shader=(shaders / "depth.frag").read_text("utf-8"),
    )
    context.enable_only(moderngl.DEPTH_TEST)  # and so no culling
    context.enable_direct(GL_CLIP_DISTANCE0)
    context.enable_direct(GL_CLIP_DISTANCE0 + 1)
    return context, program, context.simple_framebuffer((1, 1))


def _render(
    vertices: np.ndarray, faces: np.ndarray, matrices: np.ndarray, camera: Camera
) -> np.ndarray:
    context, program, idle = _open()
    width, height = camera.width, camera.height
    limit = min(context.info["GL_MAX_RENDERBUFFER_SIZE"], *context.info["GL_MAX_VIEWPORT_DIMS"])
    if max(width, height) > limit:
        raise ValueError(f"this OpenGL draws at most {limit} pixels a side, not {width}x{height}")
    depth = np.zeros((len(matrices), height, width), np.float32)
    if not depth.size or not len(faces):
        return depth
    views = max(1, min(len(matrices), limit // height, MOST_ATLAS_PIXELS // (width * height)))
    for name, value in (("size", (width, height)), ("views", views), ("near", NEAR)):
        program[name] = value

    for _ in range(GL_ERROR_KINDS):  # an error stays set until it is read, whoever caused it
        if context.error == "GL_NO_ERROR":
            break
    with ExitStack() as stack:

        def owned(resource: Any) -> Any:
            stack.callback(resource.release)
            return resource

        size = width, views * height
        colour = owned(context.renderbuffer(size, components=1, dtype="f4"))
        atlas = owned(context.framebuffer([colour], owned(context.depth_renderbuffer(size))))
        positions = owned(context.buffer(np.ascontiguousarray(vertices, np.float32)))
        instances = owned(context.buffer(reserve=views * 12 * 4, dynamic=True))
        layout = [(positions, "3f", "position"), (instances, "4f 4f 4f/i", "to_u", "to_v", "to_z")]
        triangles = owned(context.vertex_array(program, layout, owned(context.buffer(faces))))
        atlas.use()
        stack.callback(idle.use)  # or moderngl would go on rebinding the released atlas
        for start in range(0, len(matrices), views):
            batch = matrices[start : start + views].astype(np.float32, order="C")
            instances.write(batch)
            atlas.clear()
            triangles.render(moderngl.TRIANGLES, instances=len(batch))
            drawn = 0, 0, width, len(batch) * height
            atlas.read_into(depth[start : start + views], drawn, components=1, dtype="f4")
        if (error := context.error) != "GL_NO_ERROR":
            raise OSError(f"OpenGL failed with {error}")
    return depth
