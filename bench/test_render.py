"""The 95 standard views of real meshes, against pyrender."""

import numpy as np
import pytest

from dae.data.models import load_models
from dae.support.parallel import thread_map
from render.collection import Collection
from render.depth import choose_renderer, render_depth
from render.raster import NEAR
from render.views import VIEW_CAMERA, VIEW_COUNT, standard_views

EVERY = 25  # one mesh in this many, which covers all ten classes
TO_OPENGL = np.diag([1.0, -1, -1, 1])  # its camera has y up and looks along -z
GPU_VIEWS_A_SECOND = 25_000

needs_gpu = pytest.mark.skipif(not choose_renderer().device, reason="there is no hardware OpenGL")


@pytest.fixture(scope="module")
def jobs(real_data):
    collection = Collection(real_data / "ModelNet10-605.zip")
    models = load_models(collection, collection.names[::EVERY])
    return [(model.mesh, standard_views(model.mesh)) for model in models]


@pytest.fixture
def peer(monkeypatch):
    """pyrender at its best: depth only, with indexed faces that are sent once a mesh."""
    monkeypatch.setenv("PYOPENGL_PLATFORM", "egl")
    monkeypatch.setattr(np, "infty", np.inf, raising=False)  # gone in NumPy 2
    pyrender = pytest.importorskip("pyrender", exc_type=ImportError)
    gl = pyrender.renderer  # its depth-only pass always culls, which CAD meshes do not survive
    monkeypatch.setattr(gl, "glCullFace", lambda _: gl.glDisable(gl.GL_CULL_FACE))
    c = VIEW_CAMERA
    renderer = pyrender.OffscreenRenderer(c.width, c.height)

    def render(mesh, poses):
        scene = pyrender.Scene()
        scene.add(pyrender.IntrinsicsCamera(c.fx, c.fy, c.cx + 0.5, c.cy + 0.5, NEAR, 100))
        node = scene.add(pyrender.Mesh([pyrender.Primitive(mesh.vertices, indices=mesh.faces)]))
        views = []
        for pose in poses:
            scene.set_pose(node, TO_OPENGL @ pose)
            views.append(renderer.render(scene, pyrender.RenderFlags.DEPTH_ONLY))
        return np.array(views)

    yield render
    renderer.delete()


@pytest.mark.parametrize("renderer", ["cpu", pytest.param("gl", marks=needs_gpu)])
def test_views(race, jobs, peer, renderer):
    # pyrender always multisamples, and its depth is that of a sample off the pixel's centre.
    ours, theirs = render_depth(*jobs[0], VIEW_CAMERA, renderer), peer(*jobs[0])
    both = (ours > 0) & (theirs > 0)
    assert both.sum() > 0.9 * ((ours > 0) | (theirs > 0)).sum()
    assert np.median(np.abs(ours - theirs)[both]) < 0.02

    def render(job):
        return len(render_depth(*job, VIEW_CAMERA, renderer))

    race(
        f"One view of a real mesh, {'OpenGL' if renderer == 'gl' else 'CPU rasteriser'}",
        lambda: sum(thread_map(render, jobs)),
        {"pyrender": lambda: sum(len(peer(*job)) for job in jobs)},
        target=10,
        limit=1 / GPU_VIEWS_A_SECOND if renderer == "gl" else None,
        per=len(jobs) * VIEW_COUNT,
        rounds=3,
    )
