"""Small things on tables, stretched look-alikes, and poses that a person would accept."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from dae.data.scan import Scan
from render.camera import NYU, placement, tilted_up, transform, world_to_camera
from render.furniture import make_furniture
from render.mesh import Mesh
from render.raster import draw
from render.sensor import add_noise
from render.shapes import box, join
from render.simulate import floor, wall
from tests.posing.test_posing import VIEW, fit_all, room_with, unit

CAMERA = NYU.resized(320, 240)
PIECES = [
    unit(make_furniture(label, 0, np.random.default_rng(0))) for label in ("toilet", "sofa", "bed")
]
ON_ITS_SIDE = Rotation.from_euler("yz", (90, 40), degrees=True).as_matrix()
ASKEW = Rotation.from_rotvec((0.9, -1.7, 0.4)).as_matrix()


def on_a_table(rotation, size, tilt, table=True):
    """A scan of the first piece with no ground given, and its true pose."""
    pose = np.eye(4)
    pose[:3, :3] = size * rotation
    corners = transform(pose, PIECES[0].vertices)
    distance, tilt = max(3 * size, 0.15), np.radians(tilt)
    pose[:3, 3] = np.subtract(
        (0, distance * np.cos(tilt), 0), [*corners.mean(0)[:2], corners[:, 2].min()]
    )
    view = world_to_camera(tilted_up(tilt), distance * np.sin(tilt) + size / 4)
    depth = np.zeros((CAMERA.height, CAMERA.width), np.float32)
    mask = draw(depth, PIECES[0], view @ pose, CAMERA)
    if table:
        mask &= ~draw(depth, floor(), view, CAMERA)
    return Scan(add_noise(depth, np.random.default_rng(0)), mask, CAMERA), view @ pose


def apart(one, other, mesh=PIECES[0]):
    return np.linalg.norm(
        transform(one, mesh.vertices) - transform(other, mesh.vertices), axis=1
    ).max()


@pytest.mark.parametrize(
    ("rotation", "size", "tilt", "table"),
    [
        (np.eye(3), 0.03, 60, True),
        (ON_ITS_SIDE, 0.2, 35, True),
        (ON_ITS_SIDE, 0.1, 90, True),
        (ASKEW, 0.1, 40, False),
    ],
)
@pytest.mark.parametrize("scale", ["fixed", "axes"])
def test_a_small_thing_is_found_however_it_lies_and_whatever_the_prior(
    rotation, size, tilt, table, scale
):
    scan, truth = on_a_table(rotation, size, tilt, table)
    assert scan.support.loose and scan.support.known == table
    sizes = np.full(3, size * (scale == "fixed"))
    best, second, _ = fit_all(scan, PIECES, [-14, 0, 0], sizes=sizes, scale=scale)
    assert best.candidate == 0 and apart(best.pose, truth) < 0.03 * size
    assert not best.poor and second.poor


def test_furniture_may_be_tipped_over():
    corners = 1.2 * PIECES[0].vertices @ ON_ITS_SIDE.T
    shift = np.array([0, 2.6, -corners[:, 2].min()])
    truth = placement(position=shift)
    truth[:3, :3] = 1.2 * ON_ITS_SIDE
    best = fit_all(room_with(Mesh(corners + shift, PIECES[0].faces)), PIECES)[0]
    assert best.candidate == 0 and apart(best.pose, VIEW @ truth) < 0.03


def test_a_look_alike_stretches_and_the_true_model_wins_in_its_own_proportions():
    wider = unit(Mesh(PIECES[1].vertices * (1.25, 1, 1), PIECES[1].faces))
    truth = placement(0.5, 2.0, (0, 3, 0))
    scan = room_with(Mesh(transform(truth, PIECES[1].vertices), PIECES[1].faces))
    true, other = fit_all(scan, [wider, PIECES[1]], scale="axes")
    assert true.candidate == 1 and np.ptp(np.linalg.norm(true.pose[:3, :3], axis=0)) < 1e-9
    sides = np.linalg.norm(other.pose[:3, :3], axis=0) * wider.extents
    assert sides == pytest.approx(2 * PIECES[1].extents, abs=0.03)
    assert other.error < fit_all(scan, [wider])[0].error / 2


@pytest.mark.parametrize("elevation", [0.0, 0.7])
def test_a_model_that_is_too_tall_does_not_sink(elevation):
    desk = [box((-1, 1), (1.4, 3), (0, elevation))] if elevation else []
    scan = room_with(box((-0.25, 0.25), (2, 2.4), (elevation, elevation + 0.4)), *desk)
    tall = box((0, 0.5), (0, 0.4), (0, 0.47))
    [fit] = fit_all(scan, [unit(tall)], sizes=[np.linalg.norm(tall.extents)], scale="fixed")
    heights = transform(np.linalg.inv(VIEW) @ fit.pose, unit(tall).vertices)[:, 2]
    assert heights.min() == pytest.approx(elevation, abs=0.01)


def test_a_dresser_turns_its_drawers_away_from_the_wall():
    knobs = [box((x, x + 0.2), (-0.02, 0), (z, z + 0.03)) for x in (0.1, 0.7) for z in (0.3, 0.6)]
    dresser = unit(join([box((0, 1), (0, 0.5), (0, 0.8)), *knobs]))
    scan = room_with(box((-0.5, 0.5), (2.5, 3), (0, 0.8)), wall(3.02))
    scan = replace(scan, depth=add_noise(scan.depth, np.random.default_rng(0)))
    [fit] = fit_all(scan, [dresser], scale="axes")
    assert (np.linalg.inv(VIEW) @ fit.pose)[1, 1] > 0


def test_one_pixel_and_a_figurine_ten_times_its_size_are_poor():
    scan = room_with(box((-0.5, 0.5), (2.5, 3), (0, 0.8)))
    pixel = np.zeros_like(scan.mask)
    pixel[tuple(np.argwhere(scan.mask)[5000])] = True
    assert all(fit.poor for fit in fit_all(replace(scan, mask=pixel), PIECES, scale="axes"))
    figurine = on_a_table(np.eye(3), 0.1, 35)[0]
    enlarged = replace(figurine, depth=10 * figurine.depth)
    assert all(fit.poor for fit in fit_all(enlarged, PIECES, sizes=np.full(3, 0.1), scale="fixed"))
