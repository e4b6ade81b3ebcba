import struct

import numpy as np
import pytest

from retrieval import evaluate_distances, psb

TREE = "PSB 1\n4 5\n\nseat 0 1\n40\n\nbench seat 0\n\nstool seat 2\n7\n3\n\nlamp 0 2 12 11\n"


def test_a_hierarchy_is_read_in_file_order(tmp_path):
    path = tmp_path / "tree.cla"
    path.write_text(TREE, "utf-8-sig", newline="\r\n")
    identifiers, labels = psb.read_cla(path)
    assert identifiers == ["40", "7", "3", "12", "11"]
    assert labels == ["seat", "stool", "stool", "lamp", "lamp"]


def test_written_files_have_the_published_layout(tmp_path):
    order = psb.write_cla(tmp_path / "a.cla", ["night stand", "bed", "night stand"])
    assert order.tolist() == [0, 2, 1]
    text = (tmp_path / "a.cla").read_text()
    assert text == "PSB 1\n2 3\n\nnight_stand 0 2\n0\n2\n\nbed 0 1\n1\n"
    psb.write_matrix(tmp_path / "a.matrix", np.array([[0, 3], [1, 4], [2, 5.5]]).T)
    assert (tmp_path / "a.matrix").read_bytes() == struct.pack("<6f", 0, 1, 2, 3, 4, 5.5)


def test_a_round_trip_keeps_the_figures(tmp_path):
    rng = np.random.default_rng(0)
    matrix, labels = rng.random((30, 30), np.float32), rng.integers(0, 3, 30)
    order = psb.write_cla(tmp_path / "a.cla", labels)
    psb.write_matrix(tmp_path / "a.matrix", matrix[np.ix_(order, order)])
    read = psb.read_cla(tmp_path / "a.cla").labels
    mapped = psb.read_matrix(tmp_path / "a.matrix", 30, 30)
    after = evaluate_distances(mapped, read, read, leave_out_self=True)
    before = evaluate_distances(matrix, labels, labels, leave_out_self=True)
    assert after.per_query["map"] == pytest.approx(before.per_query["map"][order])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "starts with 'PSB 1'"),
        (TREE.replace("PSB 1", "PSB 2"), "version 1"),
        ("PSB 1 3", "ends before the number of models"),
        ("PSB 1 0 0", "no models"),
        (TREE.replace("4 5", "4 6"), "announces 4 classes and 6 models, but lists 4 and 5"),
        (TREE.replace("seat 2", "seat two"), "class 'stool' should be an integer"),
        (TREE[:-4], "ends after 1 of the 2 models of 'lamp'"),
        (TREE.replace("lamp", "stool"), "class 'stool' 2 times"),
        (TREE.replace("12", "7"), "model '7' 2 times"),
    ],
)
def test_a_bad_classification_is_named(tmp_path, text, message):
    (tmp_path / "bad.cla").write_text(text)
    with pytest.raises(ValueError, match=f"bad.cla: .*{message}"):
        psb.read_cla(tmp_path / "bad.cla")


def test_bad_matrices_and_names_are_refused(tmp_path):
    path = tmp_path / "bad"
    path.write_bytes(bytes(32))
    with pytest.raises(ValueError, match=r"bad: has 32 bytes.*2 x 2 float32 distances has 16"):
        psb.read_matrix(path, 2, 2)
    with pytest.raises(ValueError, match="finite"):
        psb.write_matrix(path, [[np.nan]])
    with pytest.raises(ValueError, match="more than spaces"):
        psb.write_cla(path, ["a b", "a_b"])
    with pytest.raises(ValueError, match="identifier of its own"):
        psb.write_cla(path, ["a", "b"], [1, 1])
