"""One L-shaped block, written by hand in every form, against its true geometry."""

import base64
import json
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import example, given
from hypothesis import strategies as st

import render.formats.limits
from render.camera import transform
from render.collection import UP_AXES, Collection
from render.formats.polygons import triangulate
from render.formats.read import read_triangles
from render.formats.rows import read_rows

# A fan from the outline's first corner would cover the notch.
OUTLINE = [(3, 0), (3, 1), (1, 1), (1, 2), (0, 2), (0, 0)]
POINTS = np.array([(x, y, z) for z in (0, 4) for x, y in OUTLINE], float)
SIDES = [[i, (i + 1) % 6, (i + 1) % 6 + 6, i + 6] for i in range(6)]
POLYGONS = [list(range(6)), list(range(6, 12)), *SIDES]
CAP = [[0, 1, 2], [0, 2, 5], [2, 3, 4], [2, 4, 5]]
TRIANGLES = np.array(
    [*CAP, *np.add(CAP, 6), *(s[:3] for s in SIDES), *(s[2:] + s[:1] for s in SIDES)]
)
MIXED = [*TRIANGLES[:8].tolist(), *SIDES]
AREA = 2 * 4 + 10 * 4
Y_UP = POINTS[:, [0, 2, 1]] * (1, 1, -1)
BOM = b"\xef\xbb\xbf"


def words(values):
    return " ".join(map(str, values))


def body(points, faces, vertex_tail="", face_tail=""):
    lines = [words(p) + vertex_tail for p in points]
    return "\n".join(lines + [words([len(f), *f]) + face_tail for f in faces]) + "\n"


def off(points=POINTS, faces=POLYGONS, header="OFF\n", **tails):
    return f"{header}{len(points)} {len(faces)} 0\n{body(points, faces, **tails)}".encode()


def obj(corner="{}", head=""):
    lines = [f"v {words(p)}" for p in POINTS]
    lines += ["f " + words(corner.format(i + 1) for i in f) for f in POLYGONS]
    return (head + "\n".join(lines)).encode()


def obj_counting_back():
    parts = [
        "".join(f"v {words(p)}\n" for p in POINTS[f]) + f"f {words(range(-len(f), 0))}\n"
        for f in POLYGONS
    ]
    return "".join(parts).encode()


def ply(order=None, faces=POLYGONS, length="uchar"):
    form = {None: "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    head = (
        f"ply\nformat {form} 1.0\ncomment TextureFile gone é.png\nelement vertex 12\n"
        "property float x\nproperty double y\nproperty float z\nproperty uchar red\n"
        f"element face {len(faces)}\nproperty list {length} int vertex_indices\n"
        "property list uchar float texcoord\nelement edge 0\nproperty int a\nend_header\n"
    ).encode()
    if order is None:
        return head + body(POINTS, faces, " 7", " 2 0.5 0.5").encode()
    code = {"uchar": "B", "int": "i"}[length]
    records = [struct.pack(f"{order}fdfB", *p, 7) for p in POINTS]
    records += [struct.pack(f"{order}{code}{len(f)}iB2f", len(f), *f, 2, 0, 0) for f in faces]
    return head + b"".join(records)


def stl_binary(header=b""):
    records = [struct.pack("<12fH", 0, 0, 0, *t.ravel(), 0) for t in POINTS[TRIANGLES]]
    return header.ljust(80) + struct.pack("<I", len(records)) + b"".join(records)


def stl_text(triangles=TRIANGLES):
    loops = ["".join(f"  vertex {words(p)}\n" for p in t) for t in POINTS[triangles]]
    facets = "".join(f"facet normal 0 0 0\n outer loop\n{v} endloop\nendfacet\n" for v in loops)
    return f"solid pièce\n{facets}endsolid pièce\n".encode("latin-1")


def gltf_parts(points=Y_UP, faces=TRIANGLES, nodes=({"mesh": 0},), **more):
    data = np.float32(points).tobytes() + np.uint32(faces).tobytes()
    split = 12 * len(points)
    primitive = {"attributes": {"POSITION": 0}, "indices": 1, "material": 0}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": list(nodes),
        "meshes": [{"primitives": [primitive]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": "../gone.png"}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": len(points), "type": "VEC3"},
            {"bufferView": 1, "componentType": 5125, "count": np.size(faces), "type": "SCALAR"},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": split},
            {"buffer": 0, "byteOffset": split, "byteLength": len(data) - split},
        ],
        "buffers": [{"byteLength": len(data)}],
    }
    return document | more, data


def gltf(uri=None, **options):
    document, data = gltf_parts(**options)
    embedded = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    document["buffers"][0]["uri"] = uri or embedded
    return json.dumps(document).encode()


def glb(**options):
    document, data = gltf_parts(**options)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(data), b"BIN\0") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def crlf(content):
    return content.replace(b"\n", b"\r\n")


# Under a parent that turns z-up into y-up and doubles, the child undoes an offset.
NESTED = [
    {"children": [1], "rotation": [-(0.5**0.5), 0, 0, 0.5**0.5], "scale": [2, 2, 2], "camera": 0},
    {"mesh": 0, "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -5, -6, -7, 1]},
]
FORMS = {
    "polygons.off": off(),
    "Fauteuil à bras.OFF": BOM + crlf(off(faces=TRIANGLES)),
    "glued.off": off(header="OFF"),
    "old mac.off": off().replace(b"\n", b"\r"),
    "comments.off": off(header="# OFF 1 2\n\nOFF # é\n# 3\n", face_tail=" # 4", vertex_tail="#5"),
    "colours.off": off(header="COFF\n", vertex_tail=" 1 2 3 4", face_tail=" 0.5 0.5 0.5"),
    "unused.off": off(points=[*POINTS, (1e6, 0, 0), (np.nan,) * 3]),
    "millimetres.off": off(POINTS * 1000),
    "inches.off": off(POINTS / 0.0254),
    "tiny.off": off(POINTS * 1e-9),
    "far.off": off(POINTS + np.array([4e8, -5e8, 1e7])),
    "plain.obj": obj(),
    "windows.OBJ": BOM + crlf(obj()),
    "materials.obj": obj("{}/1/1", "mtllib ../gone.mtl\nusemtl x\nvt 0 0\nvn 0 0 1\nl 1 2\n"),
    "normals.obj": obj("{}//1", "vn 0 0 1\n# C:\\models\\\n"),
    "continued.obj": obj("\\\n{}"),
    "negative.obj": obj_counting_back(),
    "two corners.obj": obj() + b"\nf 1 2\n",
    "text.ply": ply(),
    "strips.ply": ply("<", [[i for t in TRIANGLES for i in (*t, -1)]], "int").replace(
        b"element face", b"element tristrips"
    ),
    "uncounted.stl": stl_binary()[:80] + struct.pack("<I", 3) + stl_binary()[84:],
    "no normals.stl": stl_text().replace(b"normal 0 0 0", b"normal -1.#IND00 -nan(ind) 1.#QNAN"),
    "windows.PLY": BOM + crlf(ply()),
    "mixed.ply": ply("<", MIXED),
    "big endian.ply": ply(">", length="int"),
    "trimesh.ply": trimesh.Trimesh(POINTS, TRIANGLES).export(file_type="ply"),
    "binary.stl": stl_binary(),
    "solid.STL": stl_binary(b"solid made by CAD\nendsolid"),
    "padded.stl": stl_binary() + b"\0\0",
    "text.stl": stl_text(),
    "windows.stl": BOM + crlf(stl_text()).upper(),
    "two solids.stl": stl_text(TRIANGLES[:5]) + stl_text(TRIANGLES[5:]),
    "plain.glb": glb(),
    "trimesh.GLB": trimesh.Trimesh(Y_UP, TRIANGLES).export(file_type="glb"),
    "embedded.gltf": BOM + gltf(),
    "no scene.gltf": gltf(scenes=[]),
    "nested.glb": glb(points=POINTS / 2 + (5, 6, 7), nodes=NESTED),
}


def load(folder, name, content, up=None):
    (folder / name).write_bytes(content)
    return Collection(folder / name).load(name, up)


def area(vertices, faces):
    return trimesh.Trimesh(vertices, faces, process=False).area


def assert_same_points(found, expected, tolerance=1e-6):
    distances = np.linalg.norm(found[:, None] - expected, axis=2)
    assert distances.min(axis=0).max() < tolerance
    assert distances.min(axis=1).max() < tolerance


def assert_is_block(mesh):
    diagonal = np.linalg.norm((3, 2, 4))
    assert_same_points(mesh.vertices, (POINTS - (1.5, 1, 0)) / diagonal)
    assert area(mesh.vertices, mesh.faces) == pytest.approx(AREA / diagonal**2, rel=1e-5)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_shape(tmp_path, name):
    assert_is_block(load(tmp_path, name, FORMS[name]).mesh)


@pytest.mark.parametrize("up", UP_AXES)
def test_up_is_a_rotation_and_from_file_includes_it(tmp_path, up):
    model = load(tmp_path, "a.off", off(), up)
    assert_same_points(transform(model.from_file, POINTS), model.mesh.vertices)
    upward = np.eye(3)["xyz".index(up[-1])] * (-1 if "-" in up else 1)
    assert model.from_file[:3, :3] @ upward == pytest.approx([0, 0, 29**-0.5])
    assert np.linalg.det(model.from_file) > 0


def test_gltf_is_y_up_unless_another_axis_is_named(tmp_path):
    model = load(tmp_path, "a.glb", FORMS["nested.glb"])
    assert_is_block(model.mesh)
    assert_is_block(load(tmp_path, "z.glb", glb(points=POINTS), up="z").mesh)
    assert_same_points(transform(model.from_file, Y_UP), model.mesh.vertices)


def test_gltf_instances_all_count():
    nodes = [{"mesh": 0, "children": [1]}, {"mesh": 0, "translation": [10, 0, 0]}, {"mesh": 0}]
    vertices, faces = read_triangles(glb(nodes=nodes), ".glb", {})
    assert_same_points(vertices, np.vstack([Y_UP, np.add(Y_UP, (10, 0, 0))]))
    assert area(vertices, faces) == pytest.approx(2 * AREA)


def test_gltf_strips_count_and_lines_do_not():
    strip = {"attributes": {"POSITION": 0}, "indices": 1, "mode": 5}
    content = glb(faces=[0, 1, 6, 7], meshes=[{"primitives": [strip, strip | {"mode": 1}]}])
    assert area(*read_triangles(content, ".glb", {})) == pytest.approx(4)


BROKEN = {
    "empty.off": (b"", "empty"),
    "empty.glb": (b"", "empty"),
    "short.off": (off().rsplit(b"\n", 2)[0], "truncated"),
    "cut.off": (off()[:-4], "line 22 .*truncated"),
    "faceless.off": (off(faces=[]), "no faces"),
    "flat.off": (off(POINTS * (1, 0, 0)), "no face with an area"),
    "index.off": (off(faces=[[0, 1, 12]]), "not among its 12"),
    "nan.off": (off(POINTS * (1, np.nan, 1)), "not a finite"),
    "huge.off": (off(POINTS * 1e200), "not a finite"),
    "commas.off": (off().replace(b".", b","), "line 3 .*3,0"),
    "limit.off": (b"OFF\n3 999999999999 0\n", "limit is 5,000,000"),
    "page.off": (b"<html>", "web page"),
    "words.off": (b"hello", "does not begin with OFF"),
    "wide.obj": (obj().decode().encode("utf-16"), "UTF-16"),
    "first.gltf": (b'{"asset": {"version": "1.0"}, "buffers": {"b": {}}}', "glTF 1"),
    "lfs.glb": (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    "more.stl": (stl_binary() + b"x" * 999, "more follows"),
    "lfs.stl": (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    "points.obj": (b"v 0 0 0\n", "no faces"),
    "zero.obj": (obj() + b"\nf 0 1 2", "not among"),
    "before.obj": (obj() + b"\nf -13 1 2", "not among"),
    "cut.obj": (obj()[:-5], "truncated"),
    "cut.ply": (ply("<")[:-1], "truncated"),
    "cut text.ply": (ply()[:-30], "truncated"),
    "cloud.ply": (ply("<", []), "no faces"),
    "many.ply": (ply("<").replace(b"vertex 12", b"vertex 99999999999999"), "truncated"),
    "cut.stl": (stl_binary(b"solid")[:-50], "truncated"),
    "cut text.stl": (stl_text() + stl_text()[:300], "truncated"),
    "faceless.stl": (b"solid a\nendsolid a\n", "no faces"),
    "cut.glb": (glb()[:-4], "truncated"),
    "cut.gltf": (gltf()[:-4], "truncated"),
    "list.gltf": (b"[1]", "not valid glTF"),
    "index.glb": (glb(faces=[[0, 1, 99]]), "not among its 12"),
    "cycle.glb": (glb(nodes=[{"children": [0], "mesh": 0}]), "tree"),
    "lost.gltf": (gltf("gone.bin"), "gone.bin.*no such file"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_cause(tmp_path, name):
    content, cause = BROKEN[name]
    with pytest.raises(ValueError, match=f"^{name}: .*{cause}"):
        load(tmp_path, name, content)


@pytest.mark.parametrize("name", FORMS)
def test_the_face_limit_holds_in_every_form(tmp_path, monkeypatch, name):
    monkeypatch.setattr(render.formats.limits, "MAX_FACES", len(TRIANGLES) - 1)
    with pytest.raises(ValueError, match="limit is 19"):
        load(tmp_path, name, FORMS[name])


@pytest.mark.parametrize("uri", ["../a.bin", "%2E%2E/a.bin", "b/../../a.bin", "..\\a.bin", "{}"])
def test_a_buffer_outside_the_meshs_folder_is_refused(tmp_path, uri):
    (tmp_path / "a.bin").write_bytes(gltf_parts()[1])
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.gltf").write_bytes(gltf(uri.format(tmp_path / "a.bin")))
    with pytest.raises(ValueError, match="outside its folder"):
        Collection(tmp_path).load("in/a.gltf")


def test_a_buffer_is_part_of_the_stamp_and_the_digest(tmp_path):
    (tmp_path / "à b.bin").write_bytes(gltf_parts()[1])
    assert_is_block(load(tmp_path, "a.gltf", gltf("%C3%A0%20b.bin")).mesh)
    collection = Collection(tmp_path)
    stamp, digest = collection.stamp("a.gltf"), collection.digest("a.gltf")
    (tmp_path / "à b.bin").write_bytes(b"other")
    assert collection.stamp("a.gltf") != stamp
    assert collection.digest("a.gltf") != digest


@given(st.floats(-1e30, 1e30).filter(lambda x: x == 0 or abs(x) > 1e-200), st.integers(0, 25))
@example(0.1, 25)
def test_numbers_read_as_python_reads_them(number, digits):
    texts = [repr(number), f"{number:.{digits}f}", f"{number:+.{digits}E}", f"{number:g}"]
    found = read_rows(" ".join(texts).encode()).values
    assert found.tolist() == pytest.approx([float(text) for text in texts], rel=1e-15, abs=0)


@given(st.integers(4, 40), st.integers(0, 999))
def test_triangles_cover_a_concave_polygon_exactly(count, seed):
    rng = np.random.default_rng(seed)
    angles = (np.arange(count) + 0.9 * rng.random(count)) * 2 * np.pi / count
    x, y = rng.uniform(0.1, 1, count) * np.array([np.cos(angles), np.sin(angles)])
    shoelace = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
    vertices = np.column_stack([x, y, 0 * x]) @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    faces = triangulate(vertices, np.arange(count), np.array([count]))
    assert area(vertices, faces) == pytest.approx(shoelace)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=30), st.booleans())
def test_triangles_cover_a_skyline_with_many_corners_in_line(heights, turned):
    top = [(x + side, height, 0) for x, height in enumerate(heights) for side in (0, 1)]
    vertices = np.array([*top, *((x, 0, 0) for x in range(len(heights), -1, -1))], float)
    if turned:
        vertices = vertices @ np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    faces = triangulate(vertices, np.arange(len(vertices)), np.array([len(vertices)]))
    assert area(vertices, faces) == pytest.approx(sum(heights))


def test_a_polygon_may_have_a_bridged_hole_and_straight_corners():
    outer, hole = [(0, 0), (2, 0), (4, 0), (4, 4), (0, 4)], [(1, 1), (1, 3), (3, 3), (3, 1)]
    vertices = np.pad(np.array(outer + hole, float), ((0, 0), (0, 1)))
    for shift in range(11):
        corners = np.roll([0, 1, 2, 3, 4, 0, 5, 6, 7, 8, 5], shift)
        assert area(vertices, triangulate(vertices, corners, np.array([11]))) == pytest.approx(12)


@pytest.mark.parametrize(
    "name", ["polygons.off", "negative.obj", "mixed.ply", "text.ply", "text.stl", "nested.glb"]
)
def test_damage_gives_a_sound_mesh_or_a_value_error(tmp_path, name):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(60):
        content = np.frombuffer(FORMS[name], np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.choice(list(b"09-.e \n\xff\0"), 2)
        try:
            mesh = load(tmp_path, name, content.tobytes()).mesh
        except ValueError as error:
            refused += str(error).startswith(name)
        else:
            assert np.linalg.norm(mesh.extents) == pytest.approx(1, rel=1e-5)
    assert refused
