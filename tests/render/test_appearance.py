"""Materials and textures, from a collection's files into an exported GLB."""

import io

import numpy as np
import pytest
import trimesh
from PIL import Image

from render.appearance import appearance
from render.collection import Collection
from tests.render.test_collection import write_folder, write_zip
from tests.render.test_formats import POINTS, TRIANGLES, assert_same_points, off
from tests.render.test_scenes import LIBRARIES, SCENES, package, usd_block

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
PIXELS = np.uint8([[RED, GREEN], [BLUE, WHITE]]).repeat(8, axis=0).repeat(8, axis=1)
Image.fromarray(PIXELS).save(file := io.BytesIO(), "PNG")
PNG = file.getvalue()
# An upright square that shows the picture, and a plain triangle beside it.
OBJ = b"""mtllib my paint.mtl
v 0 0 0\nv 1 0 0\nv 1 0 1\nv 0 0 1\nv 0 1 0
vt .1 .1\nvt .9 .1\nvt .9 .9\nvt .1 .9\nvn 0 -1 0
usemtl picture\nf 1/-4/1 2/-3/1 3/-2/1 4/-1/1
usemtl plain one\nf 1 4 5
"""
MTL = "newmtl picture\nKd 0 0 0\nmap_Kd -s 1 1 1 -clamp on {}\nnewmtl plain one\nKd 0 1 0\nd 0.5\n"


def exported(collection, name):
    """The parts as a viewer gets them."""
    model = collection.load(name)
    parts = appearance(collection, name, model)
    glb = trimesh.Scene(parts).export(file_type="glb")
    parts = list(trimesh.load(io.BytesIO(glb), "glb", process=False).geometry.values())
    assert_same_points(np.vstack([part.vertices for part in parts]), model.mesh.vertices)
    return parts


def assert_shows_the_picture(part):
    colours = trimesh.visual.uv_to_color(part.visual.uv, part.visual.material.baseColorTexture)
    right, top = (part.vertices > part.vertices.mean(axis=0)).T[[0, 2]]
    assert np.array_equal(colours[:, :3], PIXELS[15 * ~top, 15 * right])


@pytest.mark.parametrize("write", [write_folder, write_zip])
def test_an_obj_keeps_its_materials_also_through_gltf(tmp_path, write):
    files = {"a/a.obj": OBJ, "a/my paint.mtl": MTL.format("..\\maps\\a b.png").encode()}
    collection = Collection(write(tmp_path / "m.zip", files | {"maps/a b.png": PNG}))
    picture, plain = parts = exported(collection, "a/a.obj")
    assert_shows_the_picture(picture)
    assert plain.visual.material.baseColorFactor == pytest.approx([*GREEN, 128], abs=1)

    trimesh.Scene(parts).export(tmp_path / "a.glb")
    again = Collection(tmp_path / "a.glb")
    parts = appearance(again, "a.glb", again.load("a.glb", "z"))
    assert_shows_the_picture(next(p for p in parts if p.visual.material.baseColorTexture))


@pytest.mark.parametrize("path", ["../a.png", "{}", "file://{}", "link.png", "bad.png"])
def test_a_texture_outside_the_collection_or_damaged_is_left_out(tmp_path, path):
    mtl = MTL.format(path.format(tmp_path / "a.png")).encode()
    files = {"m/a.obj": OBJ, "m/my paint.mtl": mtl, "a.png": PNG, "m/bad.png": PNG[:60]}
    (write_folder(tmp_path, files) / "m" / "link.png").symlink_to("../a.png")
    parts = exported(Collection(tmp_path / "m"), "a.obj")
    assert [part.visual.material.baseColorTexture for part in parts] == [None, None]


@pytest.mark.parametrize("name", ["z.dae", "a.3mf", "y.usda", "a.ply"])
def test_other_formats_keep_their_colours(tmp_path, name):
    pytest.importorskip(LIBRARIES.get(name.partition(".")[2], "trimesh"))
    ply = trimesh.Trimesh(POINTS, TRIANGLES, vertex_colors=RED).export(file_type="ply")
    [part] = exported(Collection(write_folder(tmp_path, {name: SCENES.get(name, [ply])[0]})), name)
    tint = part.visual.vertex_attributes.get("color", np.array([WHITE]))[:, :3] / 255
    assert (tint * part.visual.material.baseColorFactor[:3] == RED).all()


def test_a_usdz_keeps_its_texture(tmp_path):
    pytest.importorskip("pxr")
    material = """rel material:binding = </Thing/Block/M>
    texCoord2f[] primvars:st = [(0.1, 0.9)]
    def Material "M" {
        token outputs:surface.connect = </Thing/Block/M/S.outputs:surface>
        def Shader "S" {
            uniform token info:id = "UsdPreviewSurface"
            color3f inputs:diffuseColor.connect = </Thing/Block/M/T.outputs:rgb>
            token outputs:surface
        }
        def Shader "T" {
            uniform token info:id = "UsdUVTexture"
            asset inputs:file = @0/a.png@
            float3 outputs:rgb
        }
    }"""
    files = {"a.usdz": package({"a.usda": usd_block(more=material), "0/a.png": PNG})}
    [part] = exported(Collection(write_folder(tmp_path, files)), "a.usdz")
    assert (part.visual.to_color().vertex_colors[:, :3] == RED).all()


def test_a_file_with_no_colours_or_another_shape_has_no_appearance(tmp_path):
    files = {"a.off": off(), "a.obj": OBJ, "my paint.mtl": MTL.encode()}
    collection = Collection(write_folder(tmp_path, files))
    assert appearance(collection, "a.off", collection.load("a.off")) is None
    model = collection.load("a.obj")
    assert appearance(collection, "a.obj", model)
    (tmp_path / "a.obj").write_bytes(OBJ.replace(b"v 0 1 0", b"v 0 2 0"))
    assert appearance(collection, "a.obj", model) is None
