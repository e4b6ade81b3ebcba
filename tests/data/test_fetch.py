"""`dae fetch` against a loopback server."""

import hashlib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

import dae.data.fetch
from dae.cli import main
from dae.data.fetch import Download

CONTENT = bytes(range(256)) * 9000
FILES = {"modelnet10": "ModelNet10.zip", "nyu": "splits.mat"}


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """The folder that stands in for the official hosts."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        datasets, checksum = {}, hashlib.sha256(CONTENT).hexdigest()
        for dataset, name in FILES.items():
            (folder / name).write_bytes(CONTENT)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            datasets[dataset] = (Download(url, len(CONTENT), checksum),)
        monkeypatch.setattr(dae.data.fetch, "DATASETS", datasets)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield folder
        server.shutdown()


def test_files_are_fetched_once_with_progress(tmp_path, served, capsys):
    assert main(["fetch", "nyu"]) == 0
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["splits.mat"]
    assert "splits.mat (MiB) 3/3" in capsys.readouterr().err
    (served / "splits.mat").unlink()
    assert main(["fetch"]) == 0
    assert [path.read_bytes() for path in (tmp_path / "data").iterdir()] == [CONTENT] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [(CONTENT[::-1], "checksum"), (CONTENT[:99], "checksum"), (CONTENT * 2, "more"), (None, "404")],
    ids=["changed", "short", "long", "missing"],
)
def test_a_bad_download_leaves_no_file(tmp_path, served, capsys, content, message):
    (served / "splits.mat").unlink()
    if content:
        (served / "splits.mat").write_bytes(content)
    assert main(["fetch", "nyu", "--out", "here"]) == 1
    assert message in capsys.readouterr().err.partition("dae fetch: error:")[2]
    assert not list((tmp_path / "here").iterdir())


def test_another_file_of_the_same_name_is_kept(tmp_path, capsys):
    (tmp_path / "splits.mat").write_text("mine")
    assert main(["fetch", "nyu", "--out", "."]) == 1
    assert "another checksum" in capsys.readouterr().err
    assert (tmp_path / "splits.mat").read_text() == "mine"
