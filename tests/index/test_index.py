"""`dae index`, `dae query` and `Index`, on catalogues as users bring them."""

import os
import resource
import shutil
import signal
import sqlite3
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from PIL import Image

import retrieval
from dae import Index, update_index
from dae.data.builtin import builtin_models
from dae.data.scan import Scan
from dae.evaluation.scores import evaluate_simulated
from dae.index import catalogue, describe
from dae.simulated import pose_is_right, scan_of
from dae.support.storage import sole_writer
from render.camera import placement
from render.collection import Collection
from render.furniture.others import floor_lamp, make_other
from render.mesh import Mesh, Model, normalise
from tests.commands import dae, start, write_mesh, write_scan

UNSEEN = builtin_models(2, seed=5)
CHAIR = next(model for model in UNSEEN if model.label == "chair")
SCAN = scan_of(CHAIR, np.random.default_rng(3), clean=True)
SMALL = "--arch", "8/", "--steps", 1, "--set", "views=2", "--categories", "bed,sofa"
Z_TO_Y = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))


def write_catalogue(folder, models):
    """A flat folder of anonymous files, each in units of its own and far from the origin."""
    for number, model in enumerate(models):
        write_mesh(
            folder / f"{number}.off", model.mesh, placement(0, 7.0 ** (number % 5), (50, 0, 9))
        )
    return folder


def ask(folder, **options):
    index = folder if isinstance(folder, Index) else Index.open(folder)
    return index.query(SCAN.depth, SCAN.mask, SCAN.camera, **options).as_dict()


def rows(folder):
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as db:
        tables = "models", "contents", "parts"
        return [sorted(db.execute(f"SELECT * FROM {table}")) for table in tables]


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    return write_catalogue(tmp_path_factory.mktemp("meshes"), UNSEEN)


@pytest.fixture(scope="module")
def index(builtin_run, meshes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    outcome = dae("index", builtin_run, meshes, "--out", folder, "--device", "cpu")
    assert outcome.status == 0 and "20 added" in outcome.out
    return folder


def test_a_query_finds_the_file_and_poses_its_own_coordinates(index, meshes, tmp_path):
    picture = tmp_path / "matches.png"
    arguments = "query", index, *write_scan(tmp_path, SCAN), "--top", 3
    answer = dae(*arguments, "--json", "--picture", picture).json
    best, *others = answer["matches"]
    assert best["model"] == f"{UNSEEN.index(CHAIR)}.off" and len(others) == 2
    assert best["score"] > others[0]["score"] >= others[1]["score"]
    assert best["fit_error_cm"] < 1 and not best["poor_fit"]
    assert max(answer["probabilities"], key=answer["probabilities"].get) == "chair"
    file = trimesh.load(meshes / best["model"], process=False)
    found = Mesh(np.array(file.vertices), np.array(file.faces))
    assert pose_is_right(found, np.array(best["transform"]), CHAIR.mesh, SCAN.pose)
    assert len(Image.open(picture).getcolors(1 << 20)) > 500
    assert best["model"] in dae(*arguments).out


def test_the_descriptor_alone_knows_shapes_that_training_never_saw(builtin_run):
    method, models = Index.open(builtin_run).method, builtin_models(4, seed=5)
    gallery = retrieval.Gallery([method.describe_model(m.mesh).keys for m in models], "dot")
    scans = (scan_of(model, np.random.default_rng(i)) for i, model in enumerate(models))
    queries = [method.describe_scan(Scan(s.depth, s.mask, s.camera)) for s in scans]
    _, found = retrieval.search(queries, gallery, 1)
    assert np.mean(found[:, 0] == np.arange(len(models))) > 0.5  # the class alone gives 0.25


def test_a_thing_of_no_known_class_is_given_none(builtin_run):
    method, rng = Index.open(builtin_run).method, np.random.default_rng(0)
    for _ in range(3):
        thing = make_other(rng, [floor_lamp])
        lamp = Model("lamp", "", *normalise(thing.vertices, thing.faces))
        seen = scan_of(lamp, rng, size=float(np.linalg.norm(thing.extents)))
        descriptor = method.describe_scan(Scan(seen.depth, seen.mask, seen.camera))
        assert sum(method.probabilities(descriptor).values()) < 0.5


def test_stray_pixels_in_a_mask_do_not_move_the_model(index):
    opened = Index.open(index)
    loose = SCAN.mask | np.roll(SCAN.mask, 1, axis=0) | np.roll(SCAN.mask, -1, axis=0)
    [best] = opened.query(SCAN.depth, loose, SCAN.camera, top=1).matches
    assert pose_is_right(opened.model(best.model).mesh, best.pose, CHAIR.mesh, SCAN.pose)


def test_units_keep_a_model_rigid_are_remembered_and_can_be_overridden(builtin_run, tmp_path):
    size, meshes, out = np.linalg.norm(SCAN.pose[:3, 0]), tmp_path / "m", tmp_path / "index"
    for name, centimetres in ("true", 100), ("larger", 115), ("toy", 10):
        write_mesh(meshes / f"{name}.off", CHAIR.mesh, placement(0, size * centimetres))
    update_index(builtin_run, meshes, out)
    before = Index.open(out)
    assert "3 unchanged" in dae("index", builtin_run, meshes, "--out", out, "--units", "cm").out
    update_index(builtin_run, meshes, out)
    true, larger = matches = ask(before.latest())["matches"]
    assert [match["model"] for match in matches] == ["true.off", "larger.off"]
    assert true["confidence"] > 0.9 and larger["poor_fit"]
    assert true["dimensions"] == pytest.approx(size * CHAIR.mesh.extents[[0, 2, 1]], rel=1e-4)
    for match in matches:
        rotation = 100 * np.array(match["transform"])[:3, :3]
        assert rotation.T @ rotation == pytest.approx(np.eye(3))
    scaled = dae("query", out, *write_scan(tmp_path, SCAN), "--scale", "uniform", "--json").json
    assert len(scaled["matches"]) == 3
    assert scaled["matches"][1]["dimensions"] == pytest.approx(true["dimensions"], abs=0.02)
    with pytest.raises(ValueError, match="units are one of"):
        update_index(builtin_run, meshes, out, units="ell")
    with pytest.raises(ValueError, match="scale is one of"):
        ask(out, scale="any")
    with pytest.warns(UserWarning, match="taken to be in metres"):
        ask(before, scale="fixed")


def test_a_poor_fit_is_reported(builtin_run, tmp_path):
    update_index(builtin_run, write_catalogue(tmp_path / "m", [CHAIR]), tmp_path / "index")
    bed = scan_of(next(m for m in UNSEEN if m.label == "bed"), np.random.default_rng(0), clean=True)
    outcome = dae("query", tmp_path / "index", *write_scan(tmp_path, bed))
    assert "poor" in outcome.out and "fits poorly" in outcome.err


def test_a_query_says_what_it_lacks(index, tmp_path):
    depth, *mask = write_scan(tmp_path, SCAN)
    assert "--mask, --click" in dae("query", index, depth).err
    assert "either" in dae("query", index, depth, *mask, "--click", "1,1").err
    assert "--top" in dae("query", index, depth, *mask, "--top", 0).err
    assert "not a run or an index" in dae("query", tmp_path, depth, *mask).err
    assert "no such folder" in dae("query", tmp_path / "no", depth, *mask).err
    given = "--up-vector=0,-2,0", "--camera-height", 1.25, "--json"
    answer = dae("query", index, depth, *mask, *given).json
    assert (answer["up"], answer["camera_height"]) == ([0, -1, 0], 1.25)


def test_one_shape_matches_alike_in_every_format_and_folder(builtin_run, tmp_path):
    forms = {
        "bed/é 1.OFF": placement(0, 1000),
        "sofa/a.obj": placement(0, 39.4, (1e4, -2e4, 30)),
        "deep/er/a.stl": placement(0, 0.01),
        "a.ply": np.eye(4),
        "a.glb": Z_TO_Y,
    }
    for name, matrix in forms.items():
        write_mesh(tmp_path / "meshes" / name, CHAIR.mesh, matrix)
    update_index(builtin_run, tmp_path / "meshes", tmp_path / "index")
    matches = ask(tmp_path / "index")["matches"]
    assert {match["model"] for match in matches} == set(forms)
    poses = [match["transform"] @ forms[match["model"]] for match in matches]
    assert np.ptp(poses, axis=0).max() < 0.01
    assert np.ptp([match["fit_error_cm"] for match in matches]) < 0.05


def test_an_update_describes_only_what_changed(builtin_run, tmp_path, monkeypatch):
    folder, out, described = write_catalogue(tmp_path / "m", UNSEEN[:4]), tmp_path / "index", []
    update_index(builtin_run, folder, out)
    content_of = describe.content_of
    monkeypatch.setattr(
        describe, "content_of", lambda method, m: described.append(m.name) or content_of(method, m)
    )
    os.utime(folder / "0.off", (1, 1))
    write_mesh(folder / "1.off", UNSEEN[5].mesh)
    (folder / "2.off").rename(folder / "renamed.off")
    (folder / "3.off").unlink()
    write_mesh(folder / "new.ply", CHAIR.mesh)
    changes = update_index(builtin_run, folder, out)
    assert sorted(described) == ["1.off", "new.ply"]
    assert str(changes) == "2 added, 1 updated, 2 removed, 1 unchanged, 0 skipped"
    update_index(builtin_run, folder, tmp_path / "fresh")
    assert rows(out) == rows(tmp_path / "fresh")


def test_an_update_keeps_the_up_axis(builtin_run, tmp_path):
    write_mesh(tmp_path / "m" / "a.obj", CHAIR.mesh, Z_TO_Y)
    command = "index", builtin_run, tmp_path / "m", "--out", tmp_path / "index"
    assert "1 added" in dae(*command, "--up", "y").out
    assert ask(tmp_path / "index")["matches"][0]["fit_error_cm"] < 1
    assert "1 unchanged" in dae(*command).out
    assert "1 updated" in dae(*command, "--up", "z").out


def test_broken_files_are_named_and_the_rest_is_indexed(builtin_run, tmp_path):
    folder = write_catalogue(tmp_path / "m", UNSEEN[:2])
    (folder / "cut.off").write_bytes((folder / "0.off").read_bytes()[:-200])
    for name in "empty.stl", "also \x1b[2J.stl", "._0.off":
        (folder / name).touch()
    outcome = dae("index", builtin_run, folder, "--out", tmp_path / "index")
    assert outcome.status == 3 and "2 added" in outcome.out and "3 skipped" in outcome.out
    assert all(name in outcome.err for name in ("cut.off:", "empty.stl:", r"also \x1b[2J.stl:"))
    for name in "0.off", "1.off":
        (folder / name).write_text("OFF")
    assert (
        "no mesh can be read" in dae("index", builtin_run, folder, "--out", tmp_path / "index").err
    )
    assert Index.open(tmp_path / "index").names == ["0.off", "1.off"]


def test_a_name_that_is_not_utf8_costs_only_its_own_file(builtin_run, tmp_path):
    folder = write_catalogue(tmp_path / "m", UNSEEN[:2])
    (folder / "0.off").rename(folder / os.fsdecode(b"caf\xe9.off"))
    outcome = dae("index", builtin_run, folder, "--out", tmp_path / "index")
    assert outcome.status == 3 and "1 added" in outcome.out and "rename" in outcome.err


@pytest.fixture
def small(tmp_path_factory):
    """A run that describes meshes quickly."""
    folder = tmp_path_factory.getbasetemp() / "small-run"
    assert folder.exists() or dae("train", *SMALL, "--out", folder).status == 0
    return folder


@pytest.fixture
def eight(small, tmp_path):
    """A folder of eight meshes, and a function that runs `dae index` into their index."""

    def update(source, *options):
        return dae("index", small, source, "--out", tmp_path / "index", *options)

    folder = write_catalogue(tmp_path / "m", UNSEEN[:8])
    assert update(folder).status == 0
    return folder, update


def test_another_source_or_a_large_loss_changes_nothing_without_prune(eight, tmp_path):
    (folder, update), before = eight, rows(tmp_path / "index")
    other = write_catalogue(tmp_path / "other", UNSEEN[8:16])  # the same names
    for source in folder / "0.off", other:
        outcome = update(source, "--up", "y")
        assert outcome.status == 1 and "another source" in outcome.err and "--add" in outcome.err
    for number in range(3):
        (folder / f"{number}.off").unlink()
    outcome = update(folder, "--up", "y")
    assert outcome.status == 1 and "lacks 3 of its 8" in outcome.err and "--prune" in outcome.err
    assert rows(tmp_path / "index") == before
    assert "3 removed, 5 unchanged" in update(folder, "--prune").out
    assert "3 added, 5 updated" in update(other, "--prune").out


def test_a_source_may_move_and_its_files_may_all_be_renamed(eight, tmp_path):
    folder, update = eight
    moved = folder.rename(tmp_path / "moved")
    assert "8 unchanged" in update(moved).out
    for path in list(moved.iterdir()):
        path.rename(path.with_stem(f"new {path.stem}"))
    assert "8 added, 0 updated, 8 removed" in update(moved).out


def test_a_second_source_has_its_own_names_axis_and_updates(eight, tmp_path):
    (folder, update), shop = eight, tmp_path / "shop"
    write_mesh(shop / "0.off", CHAIR.mesh, Z_TO_Y)
    assert "1 added, 0 updated, 0 removed" in update(shop, "--add", "--up", "y").out
    assert "0 removed, 8 unchanged" in update(folder).out
    write_mesh(shop / "1.off", UNSEEN[9].mesh, Z_TO_Y)
    assert "1 added, 0 updated, 0 removed, 1 unchanged" in update(shop).out
    index = Index.open(tmp_path / "index")
    assert index.names == [*(f"{n}.off" for n in range(8)), "shop/0.off", "shop/1.off"]
    assert index.model("shop/1.off").mesh.extents == pytest.approx(UNSEEN[9].mesh.extents, abs=1e-4)


def test_a_file_that_breaks_keeps_its_model(eight, tmp_path):
    (folder, update), before = eight, rows(tmp_path / "index")
    (folder / "3.off").write_bytes((folder / "3.off").read_bytes()[:-200])
    for _ in range(2):
        outcome = update(folder)
        assert outcome.status == 3 and "0 removed, 7 unchanged, 1 skipped" in outcome.out
        assert "3.off: " in outcome.err and "earlier model is kept" in outcome.err
    assert rows(tmp_path / "index") == before


def test_a_file_that_goes_while_it_is_indexed_keeps_its_model(eight, tmp_path, monkeypatch):
    (folder, update), before, load = eight, rows(tmp_path / "index"), Collection.load
    write_mesh(folder / "3.off", UNSEEN[9].mesh)
    monkeypatch.setattr(
        Collection, "load", lambda c, n, *up: (folder / n).unlink(True) or load(c, n, *up)
    )
    assert "3.off: there is no such file; its earlier" in update(folder).err
    assert rows(tmp_path / "index") == before


def test_an_open_index_keeps_its_snapshot(eight, tmp_path):
    (folder, update), expected = eight, ask(tmp_path / "index")
    opened = Index.open(tmp_path / "index")
    write_mesh(folder / "4.off", UNSEEN[9].mesh)
    (folder / "5.off").unlink()
    process = start("index", tmp_path / "index", folder, "--out", tmp_path / "index")
    assert process.communicate() and process.returncode == 0
    assert ask(opened) == expected and len(opened.latest()) == 7
    del opened
    update(folder)
    assert len(rows(tmp_path / "index")[1]) == 7  # with no reader left, the old contents go


@pytest.mark.parametrize(("table", "column"), [("contents", "summary"), ("parts", "data")])
def test_a_flipped_bit_is_named_and_mended(eight, tmp_path, table, column):
    (folder, update), before = eight, rows(tmp_path / "index")
    with closing(sqlite3.connect(tmp_path / "index" / "catalogue.sqlite")) as db, db:
        query = f"SELECT {table}.rowid FROM {table} JOIN models USING (key) WHERE name = '2.off'"
        with db.blobopen(table, column, db.execute(query).fetchone()[0]) as blob:
            blob[100] ^= 4
    with pytest.raises(ValueError, match=r"the model 2\.off is damaged"):
        ask(tmp_path / "index")
    assert "1 updated, 0 removed, 7 unchanged" in update(folder).out
    assert rows(tmp_path / "index") == before


def test_an_interrupted_first_index_remembers_its_axis(small, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_mesh(tmp_path / "m" / "a.obj", CHAIR.mesh, Z_TO_Y)
    command = "index", small, tmp_path / "m", "--out", tmp_path / "index"
    with monkeypatch.context() as patch:
        patch.setattr(describe, "content_of", interrupt)
        assert dae(*command, "--up", "y").status == 130
    assert dae(*command).status == 0
    assert ask(tmp_path / "index")["matches"][0]["fit_error_cm"] < 1


def test_a_picture_replaces_only_an_earlier_one(index, tmp_path):
    depth, _, mask = files = write_scan(tmp_path, SCAN)
    mine, link = Path(shutil.copy(mask, tmp_path / "mine.png")), tmp_path / "link.png"
    link.symlink_to(depth)
    command, kept = ("query", index, *files, "--top", 1, "--picture"), mask.read_bytes()
    for path in depth, mask, link:
        assert "is an input" in dae(*command, path, "--force").err
    assert "--force" in dae(*command, mine).err and mine.read_bytes() == mask.read_bytes() == kept
    assert dae(*command, mine, "--force").status == dae(*command, mine).status == 0


def test_a_windows_share_has_no_host_in_its_address(tmp_path):
    address = catalogue.sqlite_uri(PureWindowsPath(r"\\server\share\a b.sqlite"))
    assert address == "file:////server/share/a%20b.sqlite"
    assert catalogue.sqlite_uri(PureWindowsPath(r"C:\runs\a")) == "file:///C:/runs/a"
    as_share = PureWindowsPath(f"/{tmp_path}/a.sqlite")  # POSIX reads its two slashes as one
    sqlite3.connect(catalogue.sqlite_uri(as_share), uri=True).close()
    assert (tmp_path / "a.sqlite").exists()


def test_simulated_scans_hold_few_meshes_at_a_time(small, monkeypatch):
    monkeypatch.setattr("dae.index.search.MESH_BYTES_KEPT", 1)
    index, alive, most = Index.open(small), weakref.WeakSet(), []

    def search(*_):
        most.append(len(alive))
        return SimpleNamespace(matches=[SimpleNamespace(model=index.names[0], pose=np.eye(4))])

    read = index._mesh
    monkeypatch.setattr(index, "_mesh", lambda i: alive.add(mesh := read(i)) or mesh)
    monkeypatch.setattr(index, "search", search)
    monkeypatch.setattr("dae.support.parallel.cores", lambda: 2)
    assert evaluate_simulated(index, 0)["scans"] == len(index) == 12 and max(most) <= 4


def test_a_cluster_without_workers_is_reported(small, meshes, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("dae.index.cluster.NO_WORKER_SECONDS", 0)
    with distributed.LocalCluster(n_workers=0, dashboard_address=None, host="127.0.0.1") as cluster:
        outcome = dae(
            "index", small, meshes, "--out", tmp_path, "--scheduler", cluster.scheduler_address
        )
    assert outcome.status == 1 and "error: the cluster has no workers" in outcome.err


def test_an_index_goes_only_where_it_belongs(builtin_run, index, meshes, tmp_path):
    assert "is a run" in dae("index", builtin_run, meshes, "--out", builtin_run).err
    assert "holds other files" in dae("index", builtin_run, meshes, "--out", meshes).err
    dae("train", *SMALL, "--out", tmp_path / "other")
    assert "another run" in dae("index", tmp_path / "other", meshes, "--out", index).err
    with sole_writer(index):
        second = start("index", builtin_run, meshes, "--out", index)
        assert "another process is writing" in second.communicate()[1]


def test_a_moved_index_answers_alike_from_many_threads(index, tmp_path):
    moved = Index.open(shutil.copytree(index, tmp_path / "else where ?#%"))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, [moved] * 8)) == [ask(index)] * 8


def test_kills_and_a_full_disk_leave_the_last_index(small, meshes, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    command = "index", small, meshes, "--out", tmp_path / "index", "--device", "cpu", "--prune"
    update_index(small, meshes, tmp_path / "unbroken", device="cpu")
    update_index(small, write_catalogue(tmp_path / "m", [CHAIR]), tmp_path / "index")
    before = ask(tmp_path / "index")

    starved = start(*command, preexec_fn=small_disk)
    assert "catalogue.sqlite" in starved.communicate()[1] and starved.returncode == 1
    assert ask(tmp_path / "index") == before
    for delay in np.random.default_rng(0).uniform(0, 0.004, 2):
        with start(*command) as process:
            while process.poll() is None and not any(tmp_path.glob("index/*-journal")):
                time.sleep(0.0002)
            time.sleep(delay)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert ask(tmp_path / "index") == before  # so the kill came before the end
        for journal in tmp_path.glob("index/*-journal"):  # an empty one, which nothing rolls back
            journal.unlink()
    assert dae(*command).status == 0
    assert rows(tmp_path / "index") == rows(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 3", "has format 3"),
        ("UPDATE contents SET summary = substr(summary, 2)", "damaged"),
        ("UPDATE parts SET data = zeroblob(100)", "damaged"),
        ("UPDATE method SET digest = 'x'", "another method"),
    ],
)
def test_a_spoilt_catalogue_is_refused(index, tmp_path, statement, message):
    copy = shutil.copytree(index, tmp_path / "index")
    with closing(sqlite3.connect(copy / "catalogue.sqlite")) as db, db:
        db.execute(statement)
    with pytest.raises(ValueError, match=rf"catalogue\.sqlite: .*{message}"):
        ask(copy)


def test_a_cluster_makes_the_same_index_though_a_worker_dies(builtin_run, index, meshes, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        victim, killed = cluster.workers[0], threading.Event()

        def kill_when_busy():
            busy = cluster.scheduler.workers[victim.worker_address]
            while not killed.wait(0.01):
                if busy.processing:
                    os.kill(victim.pid, 9)
                    killed.set()

        threading.Thread(target=kill_when_busy, daemon=True).start()
        address = "--scheduler", cluster.scheduler_address, "--device", "cpu"
        outcome = dae("index", builtin_run, meshes, "--out", tmp_path, *address)
    assert outcome.status == 0 and killed.is_set(), outcome.err
    assert rows(tmp_path) == rows(index)
