import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dae.data.standpoints import standing
from dae.data.surveys import MOST_KEYS, NOVEL, key_frames
from dae.geometry import voxels
from dae.geometry.upright import find_up, to_room
from render.rooms.arrangements import KINDS, furnish
from render.shapes import box, join


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(KINDS)))
def test_the_floor_of_a_closed_room_is_found_however_it_is_turned(seed, kind):
    room = furnish(kind, np.random.default_rng(seed))
    front = min(item.low[1] for item in room.items) - 0.5
    mesh = join([box(room.sides, (front, 0), (0, 2.5)), *(item.mesh for item in room.items)])
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces)
    points, faces = trimesh.sample.sample_surface(surface, 20_000, seed=0)
    turn = Rotation.random(random_state=seed).as_matrix()
    turned, normals = points @ turn.T + 4e5, surface.face_normals[faces] @ turn.T
    matrix = to_room(turned, normals, find_up(turned, normals))
    in_room = turned @ matrix[:3, :3].T + matrix[:3, 3]
    assert np.abs(in_room[:, 2] - points[:, 2]).max() < 0.05
    assert np.abs(in_room).max() < 20


@given(st.integers(1, 300), st.floats(0.05, 2), st.integers(0, 99))
def test_voxel_means_agree_with_a_dictionary(count, side, seed):
    points, cubes = np.random.default_rng(seed).normal(size=(count, 3)), {}
    for point in points:
        cubes.setdefault(tuple(np.floor(point / side)), []).append(point)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(voxels, "AT_A_TIME", 64)
        means = voxels.voxel_means(points, side)
    assert np.allclose(means, [np.mean(cubes[cube], axis=0) for cube in sorted(cubes)])


def test_a_slower_walk_has_no_more_key_frames():
    def circle(count):
        turns = np.linspace(0, 2 * np.pi, count)
        return np.array([standing(2 * np.sin(a), -2 * np.cos(a), a, 1.4, 0.3) for a in turns])

    poses = circle(3000)
    keys = key_frames(poses)
    assert len(keys) <= 1.3 * len(key_frames(circle(300))) < MOST_KEYS
    apart = np.linalg.norm(poses[:, None, :3, 3] - poses[keys, :3, 3], axis=2)
    assert apart.min(axis=1).max() <= NOVEL
