"""The default method's view of a scan: the ground, the grids, the sizes and the rooms."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dae import Index
from dae.data.builtin import builtin_models, builtin_scans
from dae.data.dataset import load_dataset
from dae.data.scan import Scan
from dae.geometry.ground import USUAL_HEIGHT
from dae.methods.default import augment, encoding, pool, staging
from dae.methods.default.settings import DefaultSettings
from dae.methods.default.sizes import class_sizes
from dae.methods.default.surface import AROUND, CUT_OFF, OCCLUDED, crop_of, surface_of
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
    return encoding.image_of(encoding.own_crop(scan)).astype(float)


def degrees(a, b):
    return np.degrees(np.arccos(min(a @ b, 1)))


@given(st.floats(0.05, 0.8), st.floats(-0.2, 0.2), st.floats(0.7, 1.5))
def test_up_and_the_floor_are_found(tilt, roll, height):
    found = room(tilt=tilt, roll=roll, height=height, camera=NYU.resized(320, 240)).frame.ground
    assert degrees(found.up, tilted_up(tilt, roll)) < 1.5
    assert found.height == pytest.approx(height, abs=0.06)


def test_a_frame_without_floor_is_upright_and_at_the_usual_height():
    found = room(box((-0.4, 0.4), (2.6, 3.1), (0, 1.5)), tilt=-0.15, roll=0.1).frame.ground
    assert degrees(found.up, tilted_up(-0.15, 0.1)) < 2
    assert found.height == USUAL_HEIGHT


def test_what_the_user_knows_of_the_ground_is_kept():
    scan = room()
    assert replace(scan, height=2.0).frame.ground.height == 2.0
    assert replace(scan, up=(0, -3, 0)).frame.ground.up.tolist() == [0, -1, 0]
    for up, height in ((0, 0, 0), None), ((0, np.nan, 1), None), (None, np.nan), (None, 1300):
        with pytest.raises(ValueError, match=r"up direction|height"):
            replace(scan, up=up, height=height)


def test_points_are_in_metres_above_the_floor():
    points = surface_of(crop_of(room(tilt=0.5, height=2.0)))
    own = points.points[points.kinds < AROUND]
    assert np.quantile(own, 0.005, axis=0) == pytest.approx((-0.4, 2.6, 0), abs=0.06)
    assert np.quantile(own, 0.995, axis=0) == pytest.approx((0.4, 3.1, 0.7), abs=0.08)


def test_mask_edges_tell_occlusion_from_the_frames_end():
    def share(scan, kind):
        kinds = surface_of(crop_of(scan)).kinds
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
    scan = encoding.own_crop(Scan(depth, mask, NYU.resized(columns, rows)))
    for varied in scan, augment.roughened(augment.occluded(scan, rng), rng):
        points = augment.reshaped(surface_of(varied), scan.unit, 0.1, rng)
        assert np.isfinite(points.points).all()
        assert encoding.encode(points, scan.unit, scan.ground.height).shape == (
            encoding.grids.size,
        )


def test_hiding_again_and_again_leaves_readings_of_a_mask_that_is_mostly_holes():
    whole = encoding.own_crop(room())
    for seed in range(30):
        rng, depth = np.random.default_rng(seed), whole.depth.copy()
        depth[:, np.nonzero(whole.mask)[1].min() + seed % 8 + 1 :] = 0
        crop = replace(whole, depth=depth)
        for _ in range(10):
            crop = augment.occluded(crop, rng)
        assert crop.depth[crop.mask].any()


@pytest.mark.parametrize("size", [0.03, 0.2, 5.0])
def test_the_shape_is_encoded_alike_at_any_size(size):
    def seen(label, size):
        shot = staging.Shot(size, np.ones(3), 0.5, 0.0, 2.2 * size, 0.4, 66)
        [view] = staging.clean_views(MODELS[label].mesh, [shot], "cpu")
        return encoding.clean_image(view).astype(float)

    usual = {label: seen(label, 1.0) for label in MODELS}
    for label in "chair", "toilet", "desk":
        apart = {other: np.linalg.norm(seen(label, size) - usual[other]) for other in usual}
        assert apart.pop(label) < 0.2 * min(apart.values())


def test_sizes_come_from_the_user_the_scans_or_the_meshes():
    def renamed(label, name, metres_a_unit=1.0):
        from_file = np.diag([*[metres_a_unit / TYPICAL[label][0]] * 3, 1])
        return Model(name, name, MODELS[label].mesh, from_file)

    models = [renamed("chair", "a"), renamed("monitor", "b"), renamed("sofa", "c", 0.001)]
    shots = [staging.Shot(0.9, np.ones(3), yaw, 0.75, 2.0, 0.2, 70) for yaw in np.arange(12) / 2]
    scans = list(map(encoding.own_crop, staging.clean_views(models[1].mesh, shots, "cpu")))
    found = class_sizes(models, scans, ["b"] * 12, {"a": [3.0, 0.0]})
    found = {label: size.stance for label, size in found.items()}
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


@pytest.mark.parametrize("steps", [(2, 2), (1, 2), (3, 3), (4, 4)])
@pytest.mark.parametrize("first", [0, 1])
def test_sparse_readings_give_the_dense_frames_answer(builtin_run, steps, first):
    index, dense = Index.open(builtin_run), furnished("sofa")
    lattice = np.zeros_like(dense.mask)
    lattice[first :: steps[0], first :: steps[1]] = True
    expected = index.search(dense, 1)
    for mask in dense.mask, dense.mask & lattice:
        found = index.search(Scan(dense.depth * lattice, mask, NYU), 1)
        assert found.probabilities == pytest.approx(expected.probabilities, abs=0.1)
        assert found.matches[0].model == expected.matches[0].model
        assert np.abs(found.matches[0].pose - expected.matches[0].pose).max() < 0.05


def test_an_object_between_the_centres_of_blocks_is_not_lost():
    scan = room()
    for column in range(300, 306):
        line = np.zeros_like(scan.mask)
        line[260:330, column] = True
        assert surface_of(crop_of(scan.frame.scan(line))).own.sum() >= 10


def test_a_frame_finds_its_ground_and_patches_once_for_all_its_objects():
    scan = room()
    other = replace(scan, mask=~scan.mask)
    assert other.frame.ground is scan.frame.ground and other.frame.patches is scan.frame.patches
    assert replace(scan, depth=2 * scan.depth).frame.ground.height == pytest.approx(2.6, abs=0.1)


def test_one_more_mesh_is_the_only_one_rendered(monkeypatch, tmp_path):
    monkeypatch.setenv("DAE_CACHE", str(tmp_path))
    monkeypatch.setattr(pool, "FEWEST_OTHERS", 20)
    data = load_dataset(categories="bed,chair").training()
    lamps = [replace(model, label="lamp") for model in builtin_models(3)[-3:]]
    data = replace(data, classes=(*data.classes, "lamp"), models=[*data.models, *lamps])
    settings, rendered, views = DefaultSettings(views=8, copies=1), [], pool.training_views
    before, _ = pool.make_pool(replace(data, models=data.models[1:]), settings, 0, "cpu")
    monkeypatch.setattr(pool, "training_views", lambda *a: rendered.append(a[0]) or views(*a))
    after, _ = pool.make_pool(data, settings, 0, "cpu")
    assert rendered == [data.models[0].mesh]
    assert np.array_equal(after.images[8:], before.images)
