"""Both renderers against analytic depth, a ray caster and each other."""

from concurrent.futures import ThreadPoolExecutor

import moderngl
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from dae.data.builtin import builtin_models
from render import depth as choice
from render import gl
from render.camera import Camera, placement
from render.depth import render_depth
from render.mesh import Mesh
from render.raster import NEAR, draw, rasterise
from render.shapes import box
from render.views import VIEW_CAMERA, standard_views

CAMERA = Camera(61, 47, 50.0, 55.0, 29.3, 24.1)
RAYS = CAMERA.back_project(np.ones((47, 61))).astype(np.float64)
STILL = np.eye(4)[None]
CUBE = box((-1, 1), (-1, 1), (2, 4))


@pytest.fixture
def opengl():
    try:
        gl.device_name()
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["cpu", "gl"])
def renderer(request):
    if request.param == "gl":
        request.getfixturevalue("opengl")
    return request.param


def quad(*corners):
    return Mesh(np.array(corners, np.float32), np.array([(0, 1, 2), (0, 3, 2)], np.int32))


def cast(triangles):
    """The nearest hit of each pixel's ray, by solving ray = a + s·(b - a) + t·(c - a)."""
    nearest = np.full(RAYS.shape[:2], np.inf)
    for a, b, c in triangles:
        system = np.stack(np.broadcast_arrays(RAYS, a - b, a - c), axis=-1)
        z, s, t = np.moveaxis(np.linalg.solve(system, a), -1, 0)
        hit = (s >= 0) & (t >= 0) & (s + t <= 1) & (z >= NEAR)
        nearest = np.minimum(nearest, np.where(hit, z, np.inf))
    return np.where(np.isfinite(nearest), nearest, 0)


def test_a_tilted_plane_has_its_analytic_depth(renderer):
    plane = quad(*[(x, y, 3 + x / 4 - y / 8) for x, y in [(-4, -4), (4, -4), (4, 4), (-4, 4)]])
    expected = 3 / (1 - RAYS[..., 0] / 4 + RAYS[..., 1] / 8)
    depth = render_depth(plane, STILL, CAMERA, renderer)
    assert depth.dtype == np.float32
    assert np.abs(depth[0] - expected).max() < (1e-5 if renderer == "cpu" else 1e-3)


def test_a_sphere_has_its_analytic_depth(renderer):
    ball, centre, radius = trimesh.creation.icosphere(5), np.array([0.2, -0.1, 2.5]), 0.8
    pose = placement(0.3, radius, centre)[None]
    depth = render_depth(Mesh(ball.vertices, ball.faces), pose, CAMERA, renderer)[0]
    a, b = (RAYS**2).sum(axis=2), RAYS @ centre
    discriminant = b**2 - a * (centre @ centre - radius**2)
    inside = discriminant > 0.02
    assert inside.sum() > 500
    assert np.abs(depth - (b - np.sqrt(discriminant.clip(0))) / a)[inside].max() < 2e-3
    assert not depth[discriminant < -0.002].any()


def test_a_floor_that_passes_behind_the_camera_is_cut_at_the_near_plane(renderer):
    drop = 0.01
    floor = quad((-9, drop, -1), (9, drop, -1), (9, drop, 5), (-9, drop, 5))
    expected = drop / RAYS[..., 1]
    assert ((expected > 0) & (expected < NEAR)).any()
    expected[expected < NEAR] = 0
    depth = render_depth(floor, np.repeat(STILL, 3, axis=0), CAMERA, renderer)
    assert np.allclose(depth, expected, rtol=1e-5 if renderer == "cpu" else 1e-2, atol=0)


@given(st.integers(0, 2**32 - 1), st.sampled_from([0.03, 0.3, 3.0]), st.booleans())
def test_the_rasteriser_matches_a_ray_caster(seed, spread, slivers):
    rng = np.random.default_rng(seed)
    triangles = rng.normal((0, 0, 1), 0.5, (8, 1, 3)) + rng.normal(0, spread, (8, 3, 3))
    if slivers:
        triangles[:, 2] = triangles[:, 1] + rng.normal(0, 0.02, (8, 3))
    mesh = Mesh(triangles.reshape(-1, 3), np.arange(24).reshape(8, 3))
    assert np.allclose(rasterise(mesh, STILL, CAMERA)[0], cast(triangles), rtol=1e-5, atol=0)


@pytest.mark.parametrize("cell", [(1, 1), (0.5, 0.5), (1, 12), (12, 1), (3, 7)])
def test_no_crack_opens_where_edges_pass_through_pixel_centres(cell):
    u, v = np.meshgrid(np.arange(-12, 80, cell[0]), np.arange(-12, 66, cell[1]))
    z = 2 + np.sin(u + 3 * v)
    points = np.stack([(u - CAMERA.cx) / CAMERA.fx * z, (v - CAMERA.cy) / CAMERA.fy * z, z], -1)
    index = np.arange(u.size).reshape(u.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    faces = np.stack([a, b, d, a, c, d], axis=-1).reshape(-1, 3)
    assert (rasterise(Mesh(points.reshape(-1, 3), faces), STILL, CAMERA) > 0.99).all()


def test_the_inside_of_a_closed_box_has_no_gaps(renderer):
    poses = np.array([trimesh.transformations.euler_matrix(k, 2 * k, 3 * k) for k in range(20)])
    depth = render_depth(box((-1, 1), (-2, 2), (-3, 3)), poses, CAMERA, renderer)
    assert (depth > 0.7).all()


@pytest.mark.usefixtures("opengl")
def test_the_renderers_agree_on_furniture():
    for model in builtin_models(1)[1:4]:
        poses = standard_views(model.mesh)
        poses[::5, :3, 3] *= 0.3  # these overflow their place in the atlas
        ours, theirs = (render_depth(model.mesh, poses, VIEW_CAMERA, r) for r in ("cpu", "gl"))
        assert (np.abs(ours - theirs) < 2e-3).sum() > ours.size - 0.003 * (ours > 0).sum()


@pytest.mark.usefixtures("opengl")
def test_more_views_than_one_atlas_holds(monkeypatch):
    poses = np.array([placement(k, position=(0, 0, k / 4)) for k in range(7)])
    whole = render_depth(CUBE, poses, CAMERA, "gl")
    monkeypatch.setattr(gl, "MOST_ATLAS_PIXELS", 3 * 61 * 47)
    assert np.isclose(render_depth(CUBE, poses, CAMERA, "gl"), whole, atol=1e-3).mean() > 0.999


@pytest.mark.usefixtures("opengl")
def test_every_gl_object_is_released(monkeypatch):
    made = []

    def recording(make):
        def method(*arguments, **options):
            made.append(make(*arguments, **options))
            return made[-1]

        return method

    for kind in ("buffer", "renderbuffer", "depth_renderbuffer", "framebuffer", "vertex_array"):
        monkeypatch.setattr(moderngl.Context, kind, recording(getattr(moderngl.Context, kind)))
    for _ in range(20):
        render_depth(CUBE, STILL, CAMERA, "gl")
    assert len(made) == 20 * 7
    assert all(isinstance(resource.mglo, moderngl.InvalidObject) for resource in made)


def test_threads_get_the_same_images(renderer):
    def render(k):
        return render_depth(CUBE, placement(k)[None], CAMERA, renderer)

    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(render, range(24))), [render(k) for k in range(24)])


def test_nothing_to_draw(renderer):
    assert render_depth(CUBE, STILL[:0], CAMERA, renderer).shape == (0, 47, 61)
    assert not render_depth(Mesh(CUBE.vertices, CUBE.faces[:0]), STILL, CAMERA, renderer).any()
    assert not render_depth(CUBE, placement(position=(0, 0, -9))[None], CAMERA, renderer).any()


@pytest.mark.parametrize(
    ("mesh", "poses", "message"),
    [
        (CUBE, np.eye(4), "shape"),
        (CUBE, STILL * np.nan, "finite"),
        (Mesh(CUBE.vertices * np.nan, CUBE.faces), STILL, "finite"),
        (Mesh(CUBE.vertices, CUBE.faces + 1), STILL, "refers to a vertex"),
        (Mesh(CUBE.vertices, CUBE.faces - 1), STILL, "refers to a vertex"),
    ],
)
def test_bad_input_is_refused(renderer, mesh, poses, message):
    with pytest.raises(ValueError, match=message):
        render_depth(mesh, poses, CAMERA, renderer)


def test_draw_keeps_the_nearer_surface():
    depth = np.zeros((47, 61), np.float32)
    depth[:20], depth[30:] = 1, 3
    before = depth.copy()
    won = draw(depth, CUBE, np.eye(4), CAMERA)
    front = (np.abs(2 * RAYS)[..., :2] < 1).all(axis=2)
    assert np.array_equal(won, front & (before != 1))
    assert np.array_equal(depth, np.where(won, 2, before))


@pytest.fixture
def card(opengl, monkeypatch):
    """Whatever OpenGL there is, passed off as a graphics card's."""
    monkeypatch.setattr(choice, "GPU_DEVICES", ("null",))
    monkeypatch.setattr(gl, "device_name", lambda: "NVIDIA")


@pytest.mark.usefixtures("card")
def test_auto_takes_only_hardware_opengl(monkeypatch):
    assert repr(choice.Renderer("auto")) == "gl (NVIDIA)"
    monkeypatch.setattr(gl, "device_name", lambda: "llvmpipe (LLVM 15)")
    assert choice.Renderer("auto").describe().startswith("cpu: OpenGL runs in software")
    with pytest.raises(ValueError, match="auto, gl, cpu"):
        choice.choose_renderer("vulkan")


def rejected_shader(depth):
    raise moderngl.Error("GLSL Compiler failed")


FAULTS = {
    "rejected shader": rejected_shader,
    "blank": lambda depth: 0 * depth,
    "upside down": lambda depth: depth[:, ::-1],
    "one view": lambda depth: depth * (np.arange(len(depth)) < 94)[:, None, None],
    "not numbers": lambda depth: depth * np.nan,
}


@pytest.mark.usefixtures("card")
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_opengl_is_not_used(monkeypatch, fault):
    monkeypatch.setattr(gl, "render_gl", lambda *job: FAULTS[fault](rasterise(*job)))
    assert repr(choice.Renderer("auto")) == "cpu"
    with pytest.raises(OSError, match="use the cpu renderer"):
        choice.Renderer("gl")


@pytest.mark.usefixtures("card")
def test_a_later_failure_hands_the_work_over_and_bad_input_does_not(monkeypatch):
    renderer = choice.Renderer("auto")
    with pytest.raises(ValueError, match="finite"):
        renderer.render(CUBE, STILL * np.nan, CAMERA)
    assert renderer.device
    monkeypatch.setattr(gl, "render_gl", lambda *_: rejected_shader(None))
    assert np.array_equal(renderer.render(CUBE, STILL, CAMERA), rasterise(CUBE, STILL, CAMERA))
    assert renderer.describe() == "cpu: GLSL Compiler failed"


@pytest.mark.usefixtures("opengl")
def test_a_stale_error_does_not_fail_a_draw():
    gl._gl_thread.submit(lambda: gl._open()[0].enable_direct(0xDEAD)).result()
    assert gl.render_gl(CUBE, STILL, CAMERA).any()
