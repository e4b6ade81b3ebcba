"""Point clouds and room meshes in the forms that scanners and their programs write."""

import laspy
import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from dae.data.formats import points as bare
from dae.data.formats.clouds import is_cloud, read_cloud
from tests.data.files import npy, refused, saved, upload

POINTS = np.random.default_rng(0).uniform(-3, 3, (150, 3)).round(3)
BOX = trimesh.creation.box((1, 2, 3))
MOVE = trimesh.transformations.rotation_matrix(0.7, (1, 2, 3), (4, 0, 1))


def lines(form, header="", points=POINTS):
    return header + "".join(form.format(*point, i=i) + "\n" for i, point in enumerate(points))


def ply(form, count=150, more=""):
    fields = "".join(f"property double {name}\n" for name in ("nx", "x", "y", "z"))
    return f"ply\nformat {form} 1.0\nelement vertex {count}\n{fields}{more}end_header\n"


def pcd(encoding):
    holed = np.vstack([POINTS[:9], [[np.nan] * 3], POINTS[9:]])
    cloud = PointCloud.from_xyzi_points(np.column_stack([holed, np.ones(151)]))
    return saved(lambda file: cloud.save(file, encoding))


def las(compress=False):
    data = laspy.create(point_format=3)
    data.header.scales, data.header.offsets = np.full(3, 0.001), np.array([100.0, -50, 0])
    data.x, data.y, data.z = POINTS.T
    return saved(lambda file: data.write(file, do_compress=compress))


def glb(*parts):
    scene = trimesh.Scene()
    for part in parts:
        scene.add_geometry(part.copy().apply_transform(np.linalg.inv(MOVE)), transform=MOVE)
    return scene.export(file_type="glb")


WIDE = np.column_stack([np.ones(150), POINTS])
OLD_PCD = "VERSION .5\nFIELDS h x y z\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 2 1 1 1\nWIDTH 150\n"
CLOUDS = {
    "trimesh.PLY": trimesh.PointCloud(POINTS, np.full((150, 4), 9)).export(file_type="ply"),
    "big-endian.ply": ply("binary_big_endian").encode() + WIDE.astype(">f8").tobytes() + b"\n",
    "text.ply": lines("1 {} {} {} ", ply("ascii", more="element camera 1\nproperty int k\n")) + "7",
    "windows.ply": "\ufeff" + lines("1 {} {} {}", ply("ascii")).replace("\n", "\r\n"),
    "text.pcd": pcd(Encoding.ASCII),
    "binary.pcd": pcd(Encoding.BINARY),
    "compressed.pcd": pcd(Encoding.BINARY_COMPRESSED),
    "old.pcd": lines("7 7  {} {} {} ", OLD_PCD + "HEIGHT 1\nPOINTS 150\nDATA ascii\n"),
    "plain.xyz": lines("{} {} {}"),
    "aligned.xyz": lines("  {:9.4f}\t{:e}  {}  255 0 0", "# made on 4 1 2027\n\n"),
    "gaps.xyz": lines("{} {} {}\n0 0 0\nnan nan nan"),
    "two scans.pts": "".join(lines("{} {} {} -9", "75\n", half) for half in np.split(POINTS, 2)),
    "cloudcompare.asc": lines("{},{},{},1,2,3", "//X,Y,Z,R,G,B\n150\n"),
    "spaced.txt": lines("{}, {}, {}"),
    "german.csv": lines("{};{};{}", "\ufeffRaum 1\nX [m];Y [m];Z [m]\n").replace(".", ",") + ";;\n",
    "german.txt": lines("{}\t{}\t{}").replace(".", ","),
    "quoted.csv": lines('"{}","{}","{}"').replace(".", ","),
    "pandas.csv": lines("{i},{},{},{}", ",0,1,2\n"),
    "unnamed.csv": lines("{},{},{}", "0,1,2\n"),
    "named.csv": lines("wall,{2},{0},{1},1", "label,z,x,y,nx\n"),
    "paraview.csv": lines("1,{},{},{}", '"Normals:0","Points:0","Points:1","Points:2"\n'),
    "r.txt": lines('"{i}" {} {} {}', '"x" "y" "z"\n'),
    "plain.las": las(),
    "plain.npy": npy(POINTS),
    "colours.npy": npy(np.asfortranarray(np.hstack([POINTS, POINTS + 1]), ">f4")),
    "records.npy": npy(np.rec.fromarrays(WIDE.T, names="i,x,y,z")),
    "points.obj": lines("v {} {} {} 1 0 0"),
    "with a camera.glb": glb(trimesh.PointCloud(POINTS), BOX),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_every_form_gives_the_points(name, tmp_path):
    file = upload(CLOUDS[name], name)
    (tmp_path / name).write_bytes(file.getvalue())
    for source in file, file, tmp_path / name:
        assert is_cloud(source)
        points, faces = read_cloud(source)
        assert faces is None and points.dtype == np.float64
        np.testing.assert_allclose(points, POINTS, atol=1e-5)


def test_laz_is_read_with_its_extra(monkeypatch):
    pytest.importorskip("lazrs")
    file = upload(las(compress=True), "a.laz")
    np.testing.assert_allclose(read_cloud(file).points, POINTS, atol=1e-9)
    monkeypatch.setattr(laspy.LazBackend, "detect_available", tuple)
    with refused(r"depth-dae\[laz\]"):
        read_cloud(file)


@pytest.mark.parametrize("kind", ["ply", "obj", "glb", "stl", "off"])
def test_a_mesh_keeps_its_faces(kind):
    content = glb(BOX) if kind == "glb" else BOX.export(file_type=kind)
    mesh = trimesh.Trimesh(*read_cloud(upload(content, f"room.{kind}")))
    assert mesh.area == pytest.approx(22) and np.allclose(mesh.bounds, BOX.bounds, atol=1e-5)


def test_faces_at_a_missing_point_go_with_it():
    text = "v nan nan nan\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 2 3 4\n"
    points, faces = read_cloud(upload(text, "a.obj"))
    assert points[faces].tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]


def test_an_image_is_no_cloud():
    for content, name in (npy(np.ones((48, 64))), "a.npy"), (b"?", "a.npy"), (b"?", "a.png"):
        assert not is_cloud(upload(content, name))


@pytest.mark.parametrize("name", [name for name in CLOUDS if name.endswith(("ply", "pcd", "las"))])
def test_a_truncated_file_is_refused(name):
    with refused(f"^{name}: .*(truncated|line)"):
        read_cloud(upload(CLOUDS[name][:-300], name))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ply", ply("binary_little_endian", 10**9), "limit of 50,000,000 points"),
        ("a.xyz", lines("{} {} {}") + "1 two 3\n", "line 151 has 'two'"),
        ("a.xyz", lines("{} {} {}").encode("utf-16"), "not UTF-8"),
        ("a.csv", lines("{},{},{}", "x,y,z\nn/a,1.5,2\n"), "line 2 has 'n/a'"),
        ("a.las", las()[:100] + b"\xff" * 4 + las()[104:], "damaged"),
        ("a.xyz", "nan nan nan\n", "no points"),
        ("a.txt", "Dear reader\n", "no lines of three numbers"),
        ("depth.csv", ("1.5," * 63 + "1.5\n") * 48, "64 columns"),
        ("a.npy", npy(np.full((5, 3), None)), "not points"),
        *((f"a.{kind}", "hello", "is no") for kind in ("pcd", "las", "glb", "npy", "e57")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_bad_cloud_has_its_message(name, content, message):
    with refused(f"^{name}: .*{message}"):
        read_cloud(upload(content, name))


@pytest.mark.parametrize("name", CLOUDS)
def test_every_form_keeps_to_the_limit(name, monkeypatch):
    monkeypatch.setattr(bare, "MAX_POINTS", 149)
    with refused("limit of 149 points"):
        read_cloud(upload(CLOUDS[name], name))
