"""Cutting objects out of rendered rooms, whose true masks are known."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dae.cli import main
from dae.data.builtin import builtin_room
from dae.data.folder import read_scans
from dae.data.scan import Frame, Scan
from dae.index import Index
from dae.segment import PROMPTS, overlap, prompted, segment
from dae.segment.graph import USUAL_DEPTH, WALL_LOSS, build_graph, spreader
from render import sensor
from render.camera import NYU, tilted_up, world_to_camera
from render.raster import draw, rasterise
from render.shapes import box, join
from render.simulate import floor, wall

UP, HEIGHT = tilted_up(0.3), 1.3
VIEW = world_to_camera(UP, HEIGHT)
CRATE = box((-0.9, -0.2), (2.6, 3.1), (0, 0.6))
TWIN = box((-0.2, 0.5), (2.6, 3.1), (0, 0.6))
APART = box((0.4, 1.0), (2.9, 3.5), (0, 0.8))


def stage(*pieces, camera=NYU):
    """A noisy scan of pieces before a wall, and each one's mask."""
    depth = rasterise(join([floor(), wall(3.5)]), VIEW[None], camera)[0]
    instances = np.zeros(depth.shape, int)
    for number, piece in enumerate(pieces, 1):
        instances[draw(depth, piece, VIEW, camera)] = number
    depth = sensor.add_noise(depth, np.random.default_rng(0))
    masks = [instances == number + 1 for number in range(len(pieces))]
    return Scan(depth, instances < 0, camera, UP, HEIGHT), *masks


def middle(mask):
    return tuple(int(np.median(axis)) for axis in np.nonzero(mask)[::-1])


def around(mask):
    rows, columns = np.nonzero(mask)
    return columns.min(), rows.min(), columns.max(), rows.max()


@pytest.mark.parametrize("size", [(160, 120), (333, 251), (640, 480), (1280, 960)])
def test_either_prompt_cuts_a_piece_from_floor_wall_and_neighbour(size):
    scan, *masks = stage(CRATE, APART, camera=NYU.resized(*size))
    for mask in masks:
        assert overlap(segment(scan, [middle(mask)]), mask) > 0.8
        assert overlap(segment(scan, box=around(mask)), mask) > 0.8


def test_a_monitor_comes_off_its_desk():
    desk, screen = (
        box((-0.7, 0.7), (1.9, 2.6), (0, 0.74)),
        box((-0.3, 0.3), (2.3, 2.35), (0.74, 1.2)),
    )
    scan, *masks = stage(desk, screen)
    for mask in masks:
        assert overlap(segment(scan, [middle(mask)]), mask) > 0.8


def test_a_clicked_wardrobe_is_not_a_wall():
    scan, wardrobe = stage(box((-0.5, 0.5), (2.9, 3.5), (0, 2.2)))
    assert overlap(segment(scan, [middle(wardrobe)]), wardrobe) > 0.8


def test_more_clicks_add_and_excluded_points_take_away():
    scan, crate, apart = stage(CRATE, APART)
    assert overlap(segment(scan, [middle(crate), middle(apart)]), crate | apart) > 0.8
    both = around(crate | apart)
    assert overlap(segment(scan, [middle(crate)], box=both), crate) > 0.8
    assert overlap(segment(scan, excluded=[middle(crate)], box=both), apart) > 0.8

    scan, crate, twin = stage(CRATE, TWIN)
    assert overlap(segment(scan, [middle(crate)]), crate) < 0.6
    assert overlap(segment(scan, [middle(crate)], [middle(twin)]), crate) > 0.7
    assert (
        overlap(segment(scan, [middle(crate)], [middle(twin)], around(crate | twin)), crate) > 0.7
    )


def test_holes_stay_out_of_the_mask_and_do_not_split_it():
    scan, crate = stage(CRATE)
    depth = sensor.add_holes(scan.depth, NYU, np.random.default_rng(1))
    x, y = middle(crate)
    depth[:, x + 10 : x + 18] = 0
    cut = segment(replace(scan, depth=depth), [(x, y)])
    assert depth[cut].all() and overlap(cut, crate & (depth > 0)) > 0.8


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({}, "give a click"),
        ({"clicks": [(640, 10)]}, "outside the 640x480 frame"),
        ({"clicks": [(-1, 10)]}, "outside the 640x480 frame"),
        ({"clicks": [(np.nan, 10)]}, "outside the 640x480 frame"),
        ({"clicks": [(1, 2, 3)]}, "two numbers"),
        ({"clicks": [(5, 5)]}, "no depth reading at 5,5"),
        ({"clicks": [(320, 470)]}, "on the floor"),
        ({"clicks": [(50, 50)] * 101}, "at most 100"),
        ({"clicks": [(50, 50)], "excluded": [(50, 50)]}, "both clicked and excluded"),
        ({"clicks": [(50, 50)], "box": (100, 100, 200, 200)}, "outside the box"),
        ({"box": (700, 0, 800, 50)}, "outside the 640x480 frame"),
        ({"box": (0, 0, np.inf, 50)}, "four numbers"),
        ({"box": (0, 0, 9, 9)}, "no depth reading in the box"),
        ({"box": (400, 440, 500, 479)}, "nothing but floor"),
    ],
)
def test_a_bad_prompt_gets_its_own_message(prompt, message):
    scan, _ = stage(CRATE)
    scan.depth[:10, :10] = 0
    with pytest.raises(ValueError, match=message):
        segment(scan, **prompt)


def test_a_box_may_be_dragged_backwards_and_past_the_frame():
    scan, crate = stage(CRATE)
    _, y0, x1, y1 = around(crate)
    assert np.array_equal(segment(scan, box=(x1, y1, -30, y0)), segment(scan, box=(0, y0, x1, y1)))


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 0.95), st.integers(0, 999))
def test_any_frame_gives_a_cut_that_obeys_its_points(width, height, holes, seed):
    rng = np.random.default_rng(seed)
    depth = rng.uniform(0.5, rng.choice([0.51, 9]), (height, width)).astype(np.float32)
    depth[rng.random(depth.shape) < holes] = 0
    depth[0, 0] = 0.5
    scan = Scan(depth, depth > 0, NYU.resized(width, height), UP, rng.choice([0.01, 1.3]))
    for prompt in PROMPTS:
        cut = prompted(scan, prompt)
        assert cut.any() and depth[cut].all()
    others = [(x, y) for x, y in rng.integers((width, height), size=(3, 2)) if x or y]
    scan = replace(scan, height=10.0)  # so that nothing is floor
    for bounds in (None, (0, 0, width, height)):
        cut = segment(scan, [(0, 0)], others, bounds)
        assert cut[0, 0] and not any(cut[y, x] for x, y in others)


@pytest.mark.parametrize("seed", range(3))
def test_the_example_rooms_are_cut_well(seed):
    depth, instances, camera = builtin_room(seed)
    scan = Scan(depth, instances > 0, camera)
    for prompt in PROMPTS:
        for number in range(1, instances.max() + 1):
            mask = instances == number
            assert overlap(prompted(replace(scan, mask=mask), prompt), mask) > 0.6, number


def test_no_cut_takes_in_what_lies_far_behind_a_thin_object():
    depth, instances, camera = builtin_room(1)
    cut = segment(Scan(depth, instances > 0, camera), [(530, 305)])
    assert np.mean(depth[cut] > depth[instances == 5].max() + 0.2) < 0.005


@pytest.mark.parametrize(("sureness", "taken"), [((0.5, 0.9), 1), ((0.8, 0.85), 0), (None, 0)])
def test_a_method_takes_another_cut_only_if_it_is_much_surer_of_it(sureness, taken):
    depth, instances, camera = builtin_room(1)
    scan, desk = Scan(depth, instances > 0, camera), [(405, 250)]
    first = segment(scan, desk)
    method = SimpleNamespace(
        finder=None,
        describe_scan=lambda scan: int(scan.mask.sum() < first.sum()),
        probabilities=lambda smaller: {"desk": sureness[smaller]} if sureness else {},
    )
    assert (segment(scan, desk, method=method).sum() < first.sum()) == taken


def test_the_command_finds_a_chair_in_a_raw_frame(builtin_run, tmp_path, capsys):
    depth, instances, camera = builtin_room(1)
    np.save(tmp_path / "raw.npy", sensor.add_holes(depth, camera, np.random.default_rng(2)))
    start = ["query", str(builtin_run), str(tmp_path / "raw.npy"), "--camera", "nyu", "--json"]
    chair = ",".join(map(str, around(instances == 5)))
    for prompt in ["--click", "530,305"], ["--box", chair, "--exclude", "500,218"]:
        assert main(start + prompt) == 0
        assert json.loads(capsys.readouterr().out)["matches"][0]["label"] == "chair"


def test_real_training_scans_are_cut_well(real_data):
    scans = read_scans(real_data / "nyu").where(lambda record: record.split == "train")
    rng = np.random.default_rng(0)
    sample = [  # with the holes of a raw sensor
        replace(scan, depth=sensor.add_holes(scan.depth, scan.camera, rng))
        for scan in replace(scans, records=scans.records[::40])
    ]
    for prompt, least in ("click", 0.45), ("box", 0.58):
        assert np.mean([overlap(prompted(scan, prompt), scan.mask) for scan in sample]) > least


@pytest.mark.parametrize("prompt", [{"clicks": [(405, 250)]}, {"box": (330, 170, 600, 400)}])
def test_each_excluded_point_only_takes_pixels_away(builtin_run, prompt):
    depth, _, camera = builtin_room(1)
    frame, method, excluded = Frame(depth, camera), Index.open(builtin_run).method, []
    mask, rng = segment(frame, **prompt, method=method), np.random.default_rng(0)
    for _ in range(3):
        y, x = rng.choice(np.argwhere(mask))
        excluded.append((x, y))
        smaller = segment(frame, **prompt, excluded=excluded, method=method)
        assert not smaller[y, x] and not (smaller & ~mask).any()
        mask = smaller


def test_a_box_without_area_is_too_small():
    depth, _, camera = builtin_room(1)
    with pytest.raises(ValueError, match="too small"):
        segment(Frame(depth, camera), box=(530, 305, 530, 306))


def test_heat_from_many_sources_solves_the_dense_equations():
    depth, _, camera = builtin_room(1)
    graph = build_graph(Frame(depth, camera).patches, [])
    patches, (i, j) = graph.patches, graph.links.T
    losses = patches.cells * USUAL_DEPTH / patches.depths * np.where(graph.wall, WALL_LOSS, 1)
    flows = np.zeros((len(losses),) * 2)
    np.add.at(flows, (i, j), 12**2 * graph.conductances)
    system = np.diag(losses + (flows + flows.T).sum(axis=1)) - flows - flows.T
    sources = np.random.default_rng(0).random((5, len(losses)))
    assert np.allclose(
        spreader(graph, 12)(sources), np.linalg.solve(system, (losses * sources).T).T
    )
