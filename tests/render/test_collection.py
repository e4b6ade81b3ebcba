import io
import os
import pickle
import shutil
import zipfile

import numpy as np
import pytest
import trimesh

import render.sources
from dae.data.models import load_model, load_models
from render.collection import Collection
from render.mesh import normalise


def triangle(height=1):
    return f"OFF\n3 1 0\n0 0 0\n1 0 0\n0 0 {height}\n3 0 1 2\n".encode()


def write_folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def write_zip(path, files, method=zipfile.ZIP_LZMA):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("write", [write_folder, write_zip])
@pytest.mark.parametrize(
    ("files", "labels"),
    [
        (
            ["Net/bed/train/b.off", "Net/sofa/a.off"],
            {"bed/train/b.off": "bed", "sofa/a.off": "sofa"},
        ),
        (["Net/bed/train/b.off"], {"bed/train/b.off": "bed"}),
        (["bed/train/b.off"], {"bed/train/b.off": "bed"}),
        (["030/1a/models/model.off"], {"030/1a/models/model.off": "030"}),
        (["Net/030/1a/model.off"], {"030/1a/model.off": "030"}),
        (["bed/é b.OFF"], {"bed/é b.OFF": "bed"}),
        (["a.off", "test/bed/b.off"], {"a.off": "", "test/bed/b.off": "bed"}),
    ],
)
def test_names_and_labels(tmp_path, write, files, labels):
    litter = ["__MACOSX/bed/b.off", ".git/c.off", "bed/._b.off", "README.txt"]
    collection = Collection(write(tmp_path / "m.zip", dict.fromkeys(files + litter, triangle())))
    for opened in (collection, pickle.loads(pickle.dumps(collection))):
        assert opened.names == list(labels)
        assert {name: opened.load(name).label for name in labels} == labels


def test_a_digest_follows_the_content_alone(tmp_path):
    files = {"a.off": triangle(), "b.off": triangle(), "c.off": triangle(2)}
    folder = Collection(write_folder(tmp_path / "m", files))
    archive = Collection(write_zip(tmp_path / "m.zip", files))
    assert folder.digest("a.off") == archive.digest("b.off") != archive.digest("c.off")


@pytest.mark.parametrize("write", [write_folder, write_zip])
def test_the_cache_serves_a_file_until_it_changes(tmp_path, monkeypatch, write):
    name = "Night Stand/a.off"
    for height in (1, 2, 30):
        collection = Collection(write(tmp_path / "m.zip", {name: triangle(height)}))
        x, _, z = load_model(collection, name).mesh.extents
        assert z / x == pytest.approx(height)
    assert load_model(collection, name, "y").mesh.extents[2] == 0
    monkeypatch.delattr(Collection, "load")
    assert load_model(collection, name).label == "night_stand"


def test_models_come_in_order_with_errors_in_their_place(tmp_path):
    files = {f"{i:02}.off": triangle(i) for i in range(40)}
    collection = Collection(write_zip(tmp_path / "m.zip", files))
    broken, *models = load_models(collection, collection.names)
    assert str(broken) == "00.off: it has no face with an area"
    assert [m.mesh.extents[2] / m.mesh.extents[0] for m in models] == pytest.approx(range(1, 40))
    with pytest.raises(ValueError, match="the up axis"):
        load_models(collection, collection.names, "north")


def test_links_may_not_lead_outside(tmp_path):
    write_folder(tmp_path, {"private/b.off": triangle(), "m/a.off": triangle()})
    for link, target in {
        "in.off": "a.off",
        "out.off": "../private/b.off",
        "p": "../private",
    }.items():
        (tmp_path / "m" / link).symlink_to(target)
    os.mkfifo(tmp_path / "m" / "pipe.off")
    collection = Collection(tmp_path / "m")
    faults = dict.fromkeys(("out.off", "p", "../private/b.off"), "outside")
    assert collection.names == ["a.off", "in.off", "out.off", "p", "pipe.off"]
    assert len(collection.load("in.off").mesh.faces) == 1
    for name, cause in (faults | {"pipe.off": "no such file"}).items():
        assert collection.stamp(name) == ""
        with pytest.raises(ValueError, match=cause):
            collection.load(name)
    assert len(Collection(tmp_path / "m" / "out.off").load("out.off").mesh.faces) == 1


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read everything")
def test_an_unreadable_folder_is_reported_and_the_rest_is_read(tmp_path):
    write_folder(tmp_path, {"a.off": triangle(), "locked/b.off": triangle()})
    (tmp_path / "locked").chmod(0)
    collection = Collection(tmp_path)
    model, error = load_models(collection, collection.names)
    (tmp_path / "locked").chmod(0o700)
    assert (model.name, str(error)) == ("a.off", "locked: it is a folder that cannot be read")


def test_names_from_a_zip_stay_relative(tmp_path):
    files = dict.fromkeys(["../a.off", "/b.off", "bed\\c.off", "./d.off", "XX.off"], triangle())
    path = write_zip(tmp_path / "m.zip", files)
    path.write_bytes(path.read_bytes().replace(b"XX", "é".encode()))  # as macOS writes it
    assert Collection(path).names == ["b.off", "bed/c.off", "d.off", "é.off"]
    assert len(Collection(path).load("é.off").mesh.faces) == 1


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_damage_in_a_zip_costs_one_file(tmp_path, method):
    path = write_zip(tmp_path / "m.zip", {"a.off": triangle(), "b.off": triangle()}, method)
    content = path.read_bytes()
    path.write_bytes(content[:48] + b"\xff" * 4 + content[52:])
    assert len(Collection(path).load("b.off").mesh.faces) == 1
    with pytest.raises(ValueError, match=r"a\.off: the zip is damaged"):
        Collection(path).load("a.off")
    path.write_bytes(content[:-30])
    with pytest.raises(ValueError, match="damaged or incomplete"):
        Collection(path)


def test_bzip2_is_refused(tmp_path):
    path = write_zip(tmp_path / "m.zip", {"a.off": triangle()}, zipfile.ZIP_BZIP2)
    with pytest.raises(ValueError, match="unpack the zip first"):
        Collection(path).load("a.off")


def test_size_limits(tmp_path, monkeypatch):
    folder = write_folder(tmp_path / "m", {"a.off": triangle()})
    os.truncate(folder / "a.off", 600 << 20)
    with pytest.raises(ValueError, match="limit is 512 MiB"):
        Collection(folder).load("a.off")
    path = write_zip(tmp_path / "m.zip", {"a.off": triangle()})
    monkeypatch.setattr(render.sources, "MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match=r"a\.off: .*limit"):
        Collection(path).load("a.off")
    monkeypatch.setattr(render.sources, "MAX_ARCHIVE_BYTES", 10)
    with pytest.raises(ValueError, match="unpacks to"):
        Collection(shutil.copy(path, tmp_path / "n.zip"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "no such file"), ("a.txt", "no folder, zip"), (".", "no mesh file")],
)
def test_what_is_no_collection(tmp_path, name, cause):
    (tmp_path / "a.txt").touch()
    with pytest.raises(ValueError, match=cause):
        Collection(tmp_path / name)


def test_real_meshes_read_as_trimesh_reads_them(real_data):
    collection = Collection(real_data / "ModelNet10-605.zip")
    assert len(collection) == 605
    with zipfile.ZipFile(collection.path) as archive:
        for name in collection.names[::120]:
            file = io.BytesIO(archive.read(f"ModelNet10/{name}"))
            peer = trimesh.load_mesh(file, "off", process=False)
            expected, mesh = normalise(peer.vertices, peer.faces)[0], collection.load(name).mesh
            assert np.array_equal(mesh.vertices, expected.vertices)
            assert np.array_equal(mesh.faces, expected.faces)
