"""Folders as users fill them: with any axis up, with other formats, and with materials."""

import shutil

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from dae import Index, update_index
from dae.data.builtin import builtin_models
from dae.data.models import load_models
from dae.index import describe
from dae.methods.default.sizes import class_sizes
from render.collection import UP_AXES, Collection, axis_of
from render.mesh import Model
from render.upright import defy_claim
from tests.commands import dae, write_mesh
from tests.render.test_appearance import MTL, OBJ, PNG
from tests.render.test_collection import triangle, write_folder, write_zip

MODELS = builtin_models(1, seed=5)
CHAIR = next(model for model in MODELS if model.label == "chair")
Z_TO_Y = np.eye(4)
Z_TO_Y[:3, :3] = np.transpose(UP_AXES["y"])

pytestmark = pytest.mark.filterwarnings("ignore:Going by their shapes")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    small = "--arch", "8/", "--steps", 1, "--set", "views=2", "--categories", "bed,sofa"
    assert dae("train", *small, "--out", folder).status == 0
    return folder


@pytest.fixture
def described(monkeypatch):
    names, content_of = [], describe.content_of
    monkeypatch.setattr(
        describe, "content_of", lambda method, m: names.append(m.name) or content_of(method, m)
    )
    return names


def axes(folder):
    index = Index.open(folder)
    return {name: axis_of(index.model(name)) for name in index.names}


def test_a_mixed_folder_loads_upright(tmp_path):
    kinds = {"y.obj": Z_TO_Y, "z.stl": None, "z.glb": None, "y.ply": Z_TO_Y, "z.off": None}
    for model in MODELS:
        for kind, matrix in kinds.items():
            write_mesh(tmp_path / model.label / kind, model.mesh, matrix)
    collection = Collection(tmp_path)
    for model in load_models(collection, collection.names):
        assert axis_of(model) == model.name.partition("/")[2][0], model.name


def test_things_that_hang_on_a_wall_keep_their_neighbours_axis(tmp_path):
    for number, model in enumerate(MODELS):
        write_mesh(tmp_path / f"{number}.glb", model.mesh, Z_TO_Y)
        lamp = trimesh.creation.cone(1 + number / 20, 0.3)  # its flat back is on the wall z = 0
        write_mesh(tmp_path / f"lamp {number}.glb", lamp)
    collection = Collection(tmp_path)
    assert {axis_of(model) for model in load_models(collection, collection.names)} == {"y"}


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=5), st.booleans())
def test_clear_files_decide_their_unclear_neighbours(unclear, defy):
    evidence = np.array(unclear + [5.0 if defy else -5.0] * 10)
    assert (defy_claim(evidence, 0.1) == defy).all()
    assert not defy_claim(np.array(unclear[:1]), 0.1).any()


def test_a_guess_is_kept_until_another_axis_is_named(run, tmp_path, described):
    folder, out = tmp_path / "m", tmp_path / "i"
    write_mesh(folder / "y.obj", CHAIR.mesh, Z_TO_Y)
    write_mesh(folder / "z.obj", CHAIR.mesh)
    write_mesh(folder / "y.glb", CHAIR.mesh, Z_TO_Y)
    assert "y is up in 1 of the .obj files" in dae("index", run, folder, "--out", out).err
    assert axes(out) == (guessed := {"y.glb": "y", "y.obj": "y", "z.obj": "z"})
    described.clear()
    (tmp_path / "t.csv").write_text("file,up\ny.obj,Y\nz.obj,\ny.glb,\n")
    update_index(run, folder, out, table=tmp_path / "t.csv")
    assert not described
    update_index(run, folder, out, up="z")
    assert axes(out) == {"y.glb": "z", "y.obj": "y", "z.obj": "z"} and described == ["y.glb"]
    update_index(run, folder, out, up="auto")
    assert axes(out) == guessed


def test_files_of_other_formats_are_named(run, tmp_path):
    files = dict.fromkeys(["a.FBX", "b.zip", "notes.txt", "a.png"], b"?") | {"a.off": triangle()}
    outcome = dae("index", run, write_folder(tmp_path / "m", files), "--out", tmp_path / "i")
    assert outcome.status == 3 and "1 added" in outcome.out and "2 skipped" in outcome.out
    assert "a.FBX: the format .fbx is not read" in outcome.err and "unpack" in outcome.err


def test_renaming_a_folder_in_a_zip_describes_nothing(run, tmp_path, described):
    for folder in "old", "new":
        files = {f"{folder}/{height}.off": triangle(height) for height in (1, 2, 3)}
        update_index(run, write_zip(tmp_path / "m.zip", files), tmp_path / "i")
    assert len(described) == 3 and Index.open(tmp_path / "i").labels == ["new"] * 3


def test_an_index_finds_the_materials_while_its_sources_are_there(run, tmp_path):
    files = {"a.obj": OBJ, "my paint.mtl": MTL.format("a.png").encode(), "a.png": PNG}
    update_index(run, write_folder(tmp_path / "first", {"a.off": triangle()}), tmp_path / "i")
    update_index(run, write_folder(tmp_path / "shop", files), tmp_path / "i", add=True)
    index = Index.open(tmp_path / "i")
    assert index.appearance("shop/a.obj")[0].visual.material.baseColorTexture.size == (16, 16)
    assert index.appearance("a.off") is None
    shutil.rmtree(tmp_path / "shop")
    assert index.appearance("shop/a.obj") is None
    assert Index.open(tmp_path / "i").appearance("shop/a.obj") is None


@pytest.mark.parametrize("unit", [1, 0.01, 0.001, 0.0254])
@pytest.mark.parametrize("sizes", [{"stool": 0.78}, {"vase": 0.35, "wardrobe": 2.4, "chair": 1.1}])
def test_training_finds_the_unit_that_the_meshes_share(unit, sizes):
    models = [
        Model(name, name, CHAIR.mesh, np.eye(4) * unit / size) for name, size in sizes.items()
    ]
    with pytest.warns(UserWarning, match="Taking the"):
        found = class_sizes(models, [], [], {})
    for name in sizes.keys() - {"chair"}:
        assert found[name].stance.size == pytest.approx(sizes[name])
