"""What format 1 saved still opens, whole, and gives its old probabilities and as good a fit.

fixtures/format1.tar.xz was written by commit 715502a, from built-in data. It holds `meshes` and
`scans`; the runs `dae`, `s3daa` and `unfinished`; an `index`; a `room`; and that commit's
encodings and cuts (pins.npz) and matches (answers.json) for the room. Tolerances allow for the
rounding of another processor.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dae import Index, decode, encode, update_index
from dae.data.frames import read_frame
from dae.data.scan import Scan
from dae.methods import make_method
from dae.methods.saved import load_method, save_method
from dae.nn import Backend
from dae.segment import overlap, segment
from dae.simulated import scan_of
from tests.commands import dae


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "fixtures" / "format1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scans():
    (depth, camera), objects = read_frame("room/depth.png"), Image.open("room/objects.png")
    return [Scan(depth, np.array(objects) == number, camera) for number in (1, 2, 4, 5)]


@pytest.mark.parametrize("name", ["grids", "crops"])
def test_encodings(scans, name):
    method = Index.open("dae").method
    if name == "crops":
        method = make_method("ssdaa", Backend(), {"width": 40})
    apart = np.abs(np.load("pins.npz")[name].astype(int) - [method.image(scan) for scan in scans])
    assert apart.mean() < 0.01


def test_cuts(scans):
    prompts = [
        {"clicks": [(265, 152)]},
        {"clicks": [(100, 115)]},
        {"box": (240, 107, 307, 202)},
    ]
    for prompt, pinned in zip(prompts, np.load("pins.npz")["cuts"][:3], strict=True):
        assert overlap(segment(scans[0], **prompt), pinned) > 0.995


@pytest.mark.parametrize("folder", ["dae", "index", "s3daa"])
def test_probabilities_and_fits(scans, folder):
    index, answers = Index.open(folder), json.loads(Path("answers.json").read_text())[folder]
    gains = []
    for scan, pinned in zip(scans, answers, strict=True):
        answer = index.search(scan, 4, rerank=True).as_dict()
        assert answer["probabilities"] == pytest.approx(pinned["probabilities"], abs=1e-3)
        assert answer["up"] == pytest.approx(pinned["up"], abs=1e-5)
        assert answer["camera_height"] == pytest.approx(pinned["camera_height"], abs=1e-4)
        best, was = answer["matches"][0], pinned["matches"][0]
        assert len(answer["matches"]) == 4
        gains.append(was["fit_error_cm"] - best["fit_error_cm"])
    assert np.mean(gains) >= 0


@pytest.mark.parametrize("run", ["dae", "s3daa"])
def test_a_run_repeats_its_metrics(run):
    found, was = dae("evaluate", run, "--json").json, Path(run, "metrics.json").read_text()
    for gallery in "views", "models":
        assert found[gallery]["map"] == pytest.approx(json.loads(was)[gallery]["map"], abs=1e-3)


def test_an_unfinished_run_resumes():
    outcome = dae("train", "--out", "unfinished", "--resume", "--device", "cpu")
    assert outcome.status == 0 and "after step 50" in outcome.err and "mAP" in outcome.out
    resumed, finished = (Index.open(run).method.settings for run in ("unfinished", "s3daa"))
    assert (resumed.beta, resumed.real_share) == (finished.beta, finished.real_share) == (1, 0)


def test_a_run_has_codes_but_no_decoder(scans):
    for run in "dae", "s3daa":
        found, index = encode(run), Index.open(run)
        views = found.descriptors[found.splits == "view"]
        assert views == pytest.approx(np.concatenate(index.views()), abs=1e-3)
        with pytest.raises(ValueError, match="has no decoder"):
            decode(run, encode(run, scans[0]).codes)


def test_an_unfinished_run_of_the_old_default_method_starts_again():
    state = json.loads(Path("unfinished/run.json").read_text())
    state["request"] |= {"method": "dae", "settings": {"steps": 50, "views": 8, "copies": 1}}
    Path("unfinished/run.json").write_text(json.dumps(state))
    outcome = dae("train", "--out", "unfinished", "--resume", "--device", "cpu")
    assert outcome.status == 0 and "starts again" in outcome.err and "mAP" in outcome.out


def test_an_index_is_updated_without_describing_anything_again():
    Path("meshes/chair/chair_0001.off").rename("meshes/chair/renamed.off")
    changes = update_index("dae", "meshes", "index", device="cpu")
    assert str(changes) == "1 added, 0 updated, 1 removed, 5 unchanged, 0 skipped"
    assert "chair/renamed.off" in Index.open("index").names


def test_an_index_that_never_recorded_its_source_is_guarded_too():
    with pytest.raises(ValueError, match="lacks 4 of its 6"):
        update_index("dae", "meshes/sofa", "index", device="cpu")
    assert len(Index.open("index")) == 6


def test_a_method_refuses_another_encoding_than_it_was_trained_with(monkeypatch):
    method = Index.open("dae").method
    Path("again").mkdir()
    save_method(method, Path("again"))
    monkeypatch.setattr("dae.methods.upright.traits.CEILING", 2.0)
    for folder in "dae", "again":
        with pytest.raises(ValueError, match=r"traits\.CEILING = 1\.7, and this code has 2\.0"):
            load_method(Path(folder), Backend())


def test_signatures_choose_the_candidates_of_a_large_catalogue(monkeypatch):
    index = Index.open("dae")
    monkeypatch.setattr(index.method, "candidates", 1)
    monkeypatch.setattr("dae.index.search.SHORTLIST", 1)
    by_descriptor = by_signature = 0
    for number, name in enumerate(index.names):
        scan = scan_of(index.model(name), np.random.default_rng(number), clean=True)
        scan = Scan(scan.depth, scan.mask, scan.camera)
        by_descriptor += name == index.search(scan, 1, False).matches[0].model
        by_signature += name == index.search(scan, 1).matches[0].model
    assert by_signature > by_descriptor
