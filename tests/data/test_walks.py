"""Folders of posed frames."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from dae.data import walks
from dae.data.walks import is_walk, read_walk
from dae.support.errors import InputWarning
from tests.data.files import CAMERA, camera_json, picture, refused

DEPTHS = np.random.default_rng(0).integers(1000, 4000, (12, 48, 64)).astype(np.uint16)
POSES = np.tile(np.eye(4), (12, 1, 1))
POSES[:, :3, :3] = Rotation.random(12, 0).as_matrix()
POSES[:, :3, 3] = np.random.default_rng(1).uniform(-2, 2, (12, 3))


def write_walk(folder, depth="depth/{}.png", pose="pose/{}.txt", depths=DEPTHS, poses=POSES):
    (folder / "camera.json").write_text(camera_json())
    for number in range(12):
        depth_file, pose_file = folder / depth.format(number), folder / pose.format(number)
        depth_file.parent.mkdir(exist_ok=True)
        pose_file.parent.mkdir(exist_ok=True)
        depth_file.write_bytes(picture(depths[number]))
        np.savetxt(pose_file, poses[number], "%.5e", "\t ", "\t\r\n")
    return folder


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"depth": "frame-{:06}.depth.png", "pose": "frame-{:06}.pose.txt"},
        {"depth": "depth/depth_{}.PNG", "pose": "pose/{:03}.txt"},
        {"poses": POSES[:, :3]},
        {"poses": POSES.transpose(0, 2, 1)},
    ],
)
def test_frames_come_in_order_with_their_poses(tmp_path, recwarn, form):
    assert not is_walk(tmp_path) and is_walk(write_walk(tmp_path, **form))
    walk = read_walk(tmp_path)
    np.testing.assert_allclose(walk.poses, POSES, atol=1e-4)
    with ThreadPoolExecutor(2) as pool:
        depths, cameras = zip(*pool.map(walk.frame, range(len(walk))), strict=True)
    assert np.allclose(depths, DEPTHS / 1000) and set(cameras) == {CAMERA} and not recwarn


def test_lost_frames_are_left_out_with_one_warning(tmp_path):
    write_walk(tmp_path)
    (tmp_path / "pose" / "2.txt").write_text("-inf -inf -inf -inf\n" * 4)
    (tmp_path / "pose" / "10.txt").unlink()
    with pytest.warns(InputWarning, match=r"2 of 12 frames.*2\.png") as caught:
        walk = read_walk(tmp_path)
    assert len(caught) == 1 and walk.names == [str(n) for n in range(12) if n not in (2, 10)]


def test_one_unit_serves_blank_and_close_frames_too(tmp_path):
    depths = DEPTHS.copy()
    depths[0], depths[3] = 0, 50
    with pytest.warns(InputWarning, match="scaled") as caught:
        walk = read_walk(write_walk(tmp_path, depths=depths), CAMERA.resized(128, 96), "mm")
        assert np.allclose([walk.frame(number)[0] for number in range(12)], depths / 1000)
    assert len(caught) == 1


def test_bad_walks(tmp_path, monkeypatch):
    for poses, message in [
        (POSES * (1.2, 1.2, 1.2, 1), "0.txt: is no rigid motion"),
        (POSES * (-1, 1, 1, 1), "mirrors"),
        (POSES[:, :2], "no 4x4 matrix"),
        (POSES * np.nan, "no frame has a pose"),
        (POSES * np.where(np.outer([1, 1, 1, 0], [0, 0, 0, 1]), 1000, 1), "must be in metres"),
    ]:
        with refused(message):
            read_walk(write_walk(tmp_path, poses=poses))
    (write_walk(tmp_path) / "camera.json").unlink()
    with refused("has no camera.json. --camera"):
        read_walk(tmp_path)
    monkeypatch.setattr(walks, "MAX_FRAMES", 11)
    with refused("limit of 11 frames"):
        read_walk(tmp_path)
