"""The default method's view of a scan: the ground, the grids, the sizes and the rooms."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dae.data.builtin import builtin_models, builtin_scans
from dae.data.dataset import load_dataset
from dae.data.scan import Scan
from dae.geometry.ground import USUAL_HEIGHT, grounded, with_ground
from dae.methods.default import augment, grids
from dae.methods.default.sizes import typical_stances
from dae.methods.default.staging import Stance, staged_views
from dae.methods.default.surface import AROUND, CUT_OFF, OCCLUDED, focused, surface
from render import sensor
from render.camera import NYU, Camera, placement, tilted_up, world_to_camera
from render.furniture import TYPICAL
from render.mesh import Model
from render.raster import draw, rasterise
from render.shapes import box, join
from render.simulate import floor, side_wall, wall

MODELS = {model.label: model for model in builtin_models(1)}
CRATE = box((-0.4, 0.4), (2.6, 3.1), (0, 0.7))


def room(piece=CRATE, tilt=0.3, roll=0.0, height=1.3, camera=NYU, pose=None, before=None):
    view = world_to_camera(tilted_up(tilt, roll), height)
    depth = rasterise(join([floor(), wall(4), side_wall(-1.8)]), view[None], camera)[0]
    mask = draw(depth, piece, view if pose is None else view @ pose, camera)
    if before:
        mask &= ~draw(depth, before, view, camera)
    return Scan(sensor.add_noise(depth, np.random.default_rng(0)), mask, camera)


def furnished(label, **options):
    return room(MODELS[label].mesh, pose=placement(0.5, TYPICAL[label][0], (0, 2.8, 0)), **options)


def image(scan):
    return grids.encode(surface(focused(scan))).astype(float)


def degrees(a, b):
    return np.degrees(np.arccos(min(a @ b, 1)))


@given(st.floats(0.05, 0.8), st.floats(-0.2, 0.2), st.floats(0.7, 1.5))
def test_up_and_the_floor_are_found(tilt, roll, height):
    found = grounded(room(tilt=tilt, roll=roll, height=height, camera=NYU.resized(320, 240)))
    assert degrees(found.up, tilted_up(tilt, roll)) < 1.5
    assert found.height == pytest.approx(height, abs=0.06)


def test_a_frame_without_floor_is_upright_and_at_the_usual_height():
    found = grounded(room(box((-0.4, 0.4), (2.6, 3.1), (0, 1.5)), tilt=-0.15, roll=0.1))
    assert degrees(found.up, tilted_up(-0.15, 0.1)) < 2
    assert found.height == USUAL_HEIGHT


def test_what_the_user_knows_of_the_ground_is_kept():
    scan = room()
    assert grounded(with_ground(scan, None, 2.0)).height == 2.0
    assert grounded(with_ground(scan, (0, -3, 0), None)).up.tolist() == [0, -1, 0]
    for up, height in ((0, 0, 0), None), ((0, np.nan, 1), None), (None, np.nan), (None, 1300):
        with pytest.raises(ValueError, match=r"up direction|height"):
            with_ground(scan, up, height)


def test_points_are_in_metres_above_the_floor():
    points = surface(focused(room(tilt=0.5, height=2.0)))
    own = points.points[points.kinds < AROUND]
    assert np.quantile(own, 0.005, axis=0) == pytest.approx((-0.4, 2.6, 0), abs=0.06)
    assert np.quantile(own, 0.995, axis=0) == pytest.approx((0.4, 3.1, 0.7), abs=0.08)


def test_mask_edges_tell_occlusion_from_the_frames_end():
    def share(scan, kind):
        kinds = surface(focused(scan)).kinds
        return np.mean(kinds[kinds < AROUND] == kind)

    assert share(room(), OCCLUDED) < 0.005 and share(room(), CUT_OFF) == 0
    assert share(room(before=box((0, 0.5), (2, 2.1), (0, 1))), OCCLUDED) > 0.02
    assert share(room(tilt=-0.1), CUT_OFF) > 0.02


@pytest.mark.parametrize(
    "camera", [NYU.resized(320, 240), NYU.resized(1280, 960), Camera(512, 424, 365, 365, 256, 212)]
)
def test_the_grids_show_the_object_and_not_the_camera(camera):
    usual = {label: image(furnished(label)) for label in MODELS}
    for label in "chair", "toilet", "night_stand", "desk":
        seen = image(furnished(label, camera=camera))
        assert min(usual, key=lambda other: np.linalg.norm(seen - usual[other])) == label


@given(st.integers(0, 2**32 - 1), st.integers(1, 30), st.integers(1, 30))
def test_any_scan_with_a_reading_can_be_encoded_and_augmented(seed, rows, columns):
    rng = np.random.default_rng(seed)
    depth = rng.uniform(0.3, 8, (rows, columns)).astype(np.float32) * (rng.random((rows, 1)) < 0.8)
    mask = rng.random((rows, columns)) < 0.5
    depth[0, 0], mask[0, 0] = 2, True
    scan = focused(Scan(depth, mask, NYU.resized(columns, rows)))
    for varied in scan, augment.roughened(augment.hidden(scan, rng), rng):
        points = augment.reshaped(surface(varied), rng)
        assert np.isfinite(points.points).all() and grids.encode(points).shape == (grids.SIZE,)


def test_sizes_come_from_the_user_the_scans_or_the_meshes():
    def renamed(label, name, metres_a_unit=1.0):
        from_file = np.diag([*[metres_a_unit / TYPICAL[label][0]] * 3, 1])
        return Model(name, name, MODELS[label].mesh, from_file)

    models = [renamed("chair", "a"), renamed("monitor", "b"), renamed("sofa", "c", 0.001)]
    stances = [Stance(0.9, 0.75)] * 12
    scans = list(map(focused, staged_views(models[1].mesh, stances, np.random.default_rng(0))))
    found = typical_stances(models, scans, ["b"] * 12, {"a": [3.0, 0.0]})
    assert found["a"] == (3.0, 0.0)
    assert found["b"] == pytest.approx((0.9, 0.75), abs=0.15)
    assert found["c"] == pytest.approx((TYPICAL["sofa"][0], 0))


def test_validation_rooms_are_whole_and_come_from_the_training_scans():
    dataset = load_dataset(categories="5")
    data = dataset.training(validate=True)
    rooms = [{record.scene for record in s.records} for s in (data.scans, data.validation)]
    assert rooms[1] and not rooms[0] & rooms[1]
    both = sorted(data.scans.records + data.validation.records)
    assert both == sorted(dataset.training().scans.records)
    assert {record.split for record in both} == {"train"}
    assert not len(dataset.training(share=0).scans)


def test_only_the_objects_own_mask_is_an_input():
    scans = builtin_scans(1, 0).where(lambda record: record.label == "chair")

    def with_neighbours(name):
        frame = scans.read_frame(name)
        return frame._replace(instances=np.where(frame.instances, 1, 2))

    [alone], [among] = scans, replace(scans, read_frame=with_neighbours)
    assert (image(alone) == image(among)).all()
