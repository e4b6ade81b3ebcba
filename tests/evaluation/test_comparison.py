"""`dae evaluate RUN RUN...`."""

import json
import shutil

import pytest

from tests import small_data
from tests.commands import dae

OPTIONS = "--method ssdaa --set width=16 --set rate=1 --set beta=1 --steps 300 --device cpu"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with small_data.as_builtin(tmp_path_factory):
        for name, arch in ("wide", "64-16/32"), ("narrow", "64-1/32"):
            assert (
                dae("train", *OPTIONS.split(), "--arch", arch, "--out", folder / name).status == 0
            )
        yield folder / "wide", folder / "narrow"


def test_the_figures_are_each_runs_own_and_a_gain_is_their_difference(runs):
    galleries = dae("evaluate", *runs, "--json").json["galleries"]
    first, second = (json.loads((run / "metrics.json").read_text()) for run in runs)
    assert list(galleries) == ["views", "models", "shapes"]
    for gallery, rows in galleries.items():
        row = rows[str(runs[1])]
        for name, gain in row["gains"].items():
            assert row["figures"][name]["value"] == pytest.approx(second[gallery][name])
            assert gain["value"] == pytest.approx(second[gallery][name] - first[gallery][name])
            assert gain["low"] <= gain["value"] <= gain["high"]
    assert galleries["shapes"][str(runs[1])]["gains"]["map"]["high"] < 0


def test_the_interval_is_paired(runs, tmp_path):
    copy = shutil.copytree(runs[0], tmp_path / "copy")
    outcome = dae("evaluate", runs[0], copy, "--per-class", "--rerank")
    assert outcome.out.count("+0.000 (+0.000 to +0.000)") == 2 * 4
    assert "synthetic" in outcome.out and "mAP by class" in outcome.out


def test_what_cannot_be_compared_is_refused(runs, tmp_path):
    other = shutil.copytree(runs[0], tmp_path / "other")
    state = json.loads((other / "run.json").read_text())
    state["request"]["scans"] = str(tmp_path)
    (other / "run.json").write_text(json.dumps(state))
    for arguments, message in (
        ([other], "different scans"),
        ([runs[0]], "named twice"),
        ([runs[1], "--simulated"], "--simulated goes with one run"),
        ([tmp_path / "none"], "no such folder"),
    ):
        outcome = dae("evaluate", runs[0], *arguments)
        assert outcome.status == 1 and message in outcome.err
