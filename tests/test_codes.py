"""`dae encode`, `dae.encode` and `dae.decode`, against the saved weights in plain NumPy."""

import numpy as np
import pytest
from scipy import special

from dae import Index, decode, encode, update_index
from dae.support.storage import load_tensors
from tests import small_data
from tests.commands import dae, write_mesh, write_scan

OPTIONS = "--method s3daa --arch 32-8/16 --set width=16 --set rate=1 --set beta=1 --steps 300"


@pytest.fixture(scope="module", autouse=True)
def dataset(tmp_path_factory):
    with small_data.as_builtin(tmp_path_factory) as small:
        yield small


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    assert dae("train", *OPTIONS.split(), "--device", "cpu", "--out", out).status == 0
    return out


def two_layers(path, part, x):
    t = load_tensors(path)[0]
    hidden = np.maximum(x @ t[f"{part}.0.weights"] + t[f"{part}.0.bias"], 0)
    return hidden @ t[f"{part}.1.weights"] + t[f"{part}.1.bias"]


def saved(*arguments):
    outcome = dae("encode", *arguments)
    assert outcome.status == 0, outcome.err
    with np.load(arguments[-1], allow_pickle=False) as file:
        return dict(file)


def test_a_runs_own_codes_and_their_reconstructions(run, dataset, tmp_path):
    found, index = saved(run, "--out", tmp_path / "codes.npz"), Index.open(run)
    scans, images = found["splits"] != "view", index.method.images(dataset.scans) / 255
    assert found["classes"][scans].tolist() == [r.label for r in dataset.scans.records]
    assert found["rooms"][scans].tolist() == [r.scene for r in dataset.scans.records]
    assert found["names"][~scans].tolist() == np.repeat(index.names, 95).tolist()
    assert found["descriptors"][~scans] == pytest.approx(np.concatenate(index.views()), abs=1e-4)
    codes = found["codes"][scans]
    assert codes == pytest.approx(
        two_layers(run / "method.safetensors", "encoder", images), abs=1e-4
    )

    restored = decode(run, codes)
    logits = two_layers(run / "decoder.safetensors", "decoder", codes)
    assert restored == pytest.approx(special.expit(logits), abs=1e-5)
    assert np.mean((restored - images) ** 2) < images.var(axis=0).mean()  # it beats the mean image


def test_one_scan_as_files_and_as_arrays(run, dataset, tmp_path):
    scan = next(iter(dataset.scans))
    from_files = saved(run, *write_scan(tmp_path, scan), "--out", tmp_path / "one.npz")["codes"]
    from_arrays = encode(run, scan.depth, scan.mask, scan.camera).codes
    assert from_arrays == pytest.approx(encode(run).codes[:1], abs=1e-4)
    assert from_files == pytest.approx(from_arrays, abs=0.02)  # the file has whole millimetres


def test_meshes_and_an_index(run, dataset, tmp_path):
    write_mesh(tmp_path / "meshes" / "bed" / "=one.off", dataset.models[0].mesh)
    update_index(run, tmp_path / "meshes", tmp_path / "index", up="z", device="cpu")
    (tmp_path / "meshes" / "bed" / "broken.off").write_text("OFF\n3")
    with pytest.warns(UserWarning, match="broken.off"):
        found = encode(run, tmp_path / "meshes", up="z")
    assert {*zip(found.names, found.classes, strict=True)} == {("bed/=one.off", "bed")}
    assert found.codes == pytest.approx(encode(tmp_path / "index").codes, abs=1e-4)
    with pytest.raises(ValueError, match="index: has no decoder"):
        decode(tmp_path / "index", found.codes)


@pytest.mark.parametrize("codes", [np.ones(8), np.ones((2, 7)), np.ones((0, 8)), [[np.nan] * 8]])
def test_bad_codes_are_refused(run, codes):
    with pytest.raises(ValueError, match=r"finite and \(N, 8\)"):
        decode(run, codes)


def test_bad_options_are_named_and_nothing_is_lost(run, tmp_path):
    (mine := tmp_path / "mine.npz").write_text("mine")
    (tmp_path / "scans" / "depth").mkdir(parents=True)
    (tmp_path / "scans" / "objects.csv").touch()
    for options, message in (
        (["--out", mine], "--force"),
        (["--out", tmp_path / "codes.csv"], "must end in .npz"),
        (["--click", "1,1", "--out", tmp_path / "a.npz"], "go with one depth image"),
        ([tmp_path / "scans", "--out", tmp_path / "a.npz"], "lacks camera.json, instance"),
        ([tmp_path / "none", "--out", tmp_path / "a.npz"], "no such file"),
    ):
        outcome = dae("encode", run, *options)
        assert outcome.status == 1 and message in outcome.err
    assert mine.read_text() == "mine" and not (tmp_path / "a.npz").exists()
