"""Scan folders, and a small file in the layout of nyu_depth_v2_labeled.mat."""

import json

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from dae.data.dataset import Dataset
from dae.data.folder import read_scans
from dae.data.formats.table import Record
from dae.data.labelled import inspect_scans
from dae.support.errors import InputWarning
from render.camera import NYU

TABLE = """frame,instance,class,split,scene
0012,1,night_stand,train,kitchen
0007,1,bed,test,
0012,2,chair,train,kitchen
"""
RECORDS = (
    Record("0007", 1, "bed", "test", "0007"),
    Record("0012", 1, "night_stand", "train", "kitchen"),
    Record("0012", 2, "chair", "train", "kitchen"),
)


@pytest.fixture
def folder(tmp_path):
    camera = {"width": 8, "height": 6, "fx": 7, "fy": 7, "cx": 3.5, "cy": 2.5, "depth_scale": 500}
    (tmp_path / "camera.json").write_text(json.dumps(camera))
    (tmp_path / "objects.csv").write_text(TABLE)
    instances = np.zeros((6, 8), np.uint8)
    instances[0], instances[2:4] = 1, 2
    for kind in ("depth", "instance"):
        (tmp_path / kind).mkdir()
    for frame in (7, 12):
        depth = np.full((6, 8), 100 * frame, np.uint16)
        Image.fromarray(depth).save(tmp_path / "depth" / f"{frame:04}.png")
        Image.fromarray(instances).save(tmp_path / "instance" / f"{frame:04}.png")
    return tmp_path


def test_a_scan_folder(folder):
    scans = read_scans(folder)
    assert scans.records == RECORDS
    assert [scan.mask.sum() for scan in scans] == [8, 8, 16]
    assert [scan.depth[0, 0] for scan in scans] == pytest.approx([1.4, 2.4, 2.4])


TABLES = {
    "excel": ("\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n")).encode(),
    "title": ("sep=;\nMy scans;;\n\n" + TABLE.replace(",", ";")).encode(),
    "tabs": TABLE.replace(",", "\t").replace("\n", "\r").encode(),
    "case": TABLE.upper().replace("KITCHEN", "kitchen").replace("_", " ").encode(),
    "empty rows": TABLE.replace("\n", "\n,,,,\n\n").encode(),
    "lost zeros": TABLE.replace("00", "").replace(",1,", ",1.0,").encode(),
    "exponents": TABLE.replace("0012", "1.2E+01").encode(),
    "spaces and quotes": TABLE.replace(",", " , ").replace("bed ", '"bed"').encode(),
    "another column": "".join(f'"é,;",{line}\n' for line in TABLE.splitlines()).encode("cp1252"),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_as_a_spreadsheet_saves_it(folder, form):
    (folder / "objects.csv").write_bytes(TABLES[form])
    assert read_scans(folder).records == RECORDS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0007", "0008", "line 3: the frame '0008' has no image"),
        ("0007", "../instance/0007", "line 3: the frame .* has no image"),
        ("2,chair", "1,chair", "line 4: repeats .* line 2"),
        ("2,chair", "2.5,chair", "line 4: the instance must be"),
        ("chair,train", "chair,test", "line 4: puts the frame 0012 in test, and line 2 .* train"),
        ("test", "other", "line 3: the split must be"),
        ("bed", "", "line 3: the class is missing"),
        ("class", "kind", "has no column class;"),
        (TABLE.partition("\n")[2], "", "lists no objects"),
    ],
)
def test_a_fault_in_the_table_is_reported_at_opening(folder, old, new, message):
    (folder / "objects.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(ValueError, match=f"objects.csv: {message}"):
        read_scans(folder)


def test_val_rows_are_the_validation_rooms(folder):
    (folder / "objects.csv").write_text(TABLE.replace("test", "Validation"))
    dataset = Dataset((), [], read_scans(folder))
    chosen, plain = dataset.training(validate=True), dataset.training()
    assert [record.frame for record in chosen.validation.records] == ["0007"]
    assert chosen.scans.records == plain.scans.records == RECORDS[1:] and not len(dataset.test)


def test_lost_zeros_are_not_guessed_between_two_frames(folder):
    (folder / "depth" / "07.png").touch()
    assert read_scans(folder).records == RECORDS
    (folder / "objects.csv").write_text(TABLE.replace("0007", "7"))
    with pytest.raises(ValueError, match=r"could be .*0007.png or .*07.png"):
        read_scans(folder)


def test_an_instance_that_the_image_lacks(folder):
    (folder / "objects.csv").write_text(TABLE.replace("2,chair", "9,chair"))
    with pytest.raises(ValueError, match=r"line 4: .*0012.png has no instance 9"):
        list(read_scans(folder))


@pytest.mark.parametrize("holes", [np.s_[:1], np.s_[:]])
def test_an_object_without_readings_is_left_out_with_a_note(folder, holes):
    depth = np.full((6, 8), 700, np.uint16)
    depth[holes] = 0
    Image.fromarray(depth).save(folder / "depth" / "0007.png")
    with pytest.warns(InputWarning, match="leaving out instance 1 of the frame 0007"):
        assert inspect_scans(read_scans(folder), folder)[0].records == RECORDS[1:]


def test_one_image_under_two_names_cannot_be_in_both_splits(folder):
    (folder / "depth" / "0007.png").write_bytes((folder / "depth" / "0012.png").read_bytes())
    with pytest.raises(ValueError, match="0007 and 0012 are the same image"):
        inspect_scans(read_scans(folder), folder)


def test_what_is_no_scan_folder(folder):
    with pytest.raises(ValueError, match=r"lacks camera\.json, objects\.csv"):
        read_scans(folder / "depth")


def test_the_real_scans(real_data):
    splits = [record.split for record in read_scans(real_data / "nyu").records]
    assert (splits.count("train"), splits.count("test")) == (1729, 1063)


@pytest.fixture
def mat(tmp_path):
    labels, instances = np.zeros((2, 480, 640), np.uint16), np.zeros((2, 480, 640), np.uint8)
    for frame, label, instance, top, rows in [
        (0, 5, 1, 0, 20),
        (0, 5, 2, 100, 30),
        (0, 300, 1, 200, 40),
        (1, 5, 1, 0, 19),  # under 2,000 pixels
        (1, 158, 1, 100, 50),
    ]:
        labels[frame, top : top + rows, 500:600] = label
        instances[frame, top : top + rows, 500:600] = instance
    depths = np.broadcast_to(np.linspace(1, 3, 640, dtype=np.float32), labels.shape)
    raw = np.where(labels == 300, 0, depths + 1)
    names = [{5: "chair", 158: "night stand"}.get(label, "wall") for label in range(1, 301)]
    path = tmp_path / "nyu_depth_v2_labeled.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        images = {"depths": depths, "rawDepths": raw, "labels": labels, "instances": instances}
        for key, image in images.items():
            file[key] = image.transpose(0, 2, 1)
        for key, texts in {"names": names, "scenes": ["office_0003", "bedroom_0001"]}.items():
            codes = [np.array([[ord(letter)] for letter in text], np.uint16) for text in texts]
            cells = [file.create_dataset(f"#refs#/{key}{i}", data=c) for i, c in enumerate(codes)]
            file.create_dataset(key, data=[[cell.ref for cell in cells]], dtype=h5py.ref_dtype)
    savemat(tmp_path / "splits.mat", {"trainNdxs": [[2]], "testNdxs": [[1]]})
    return path


def test_the_official_layout(mat):
    scans = read_scans(mat)
    assert [(r.frame, r.label, r.split, r.scene) for r in scans.records] == [
        ("0001", "chair", "test", "office_0003"),
        ("0001", "chair", "test", "office_0003"),
        ("0001", "wall", "test", "office_0003"),
        ("0002", "night_stand", "train", "bedroom_0001"),
    ]
    assert [scan.mask[:, 500:600].sum() for scan in scans] == [2000, 3000, 4000, 5000]
    scan = next(iter(scans))
    assert scan.camera == NYU and scan.depth[7, [0, 639]].tolist() == [1, 3]


def test_raw_depth_leaves_out_objects_without_a_reading(mat):
    scans = read_scans(mat, raw=True)
    assert [record.label for record in scans.records] == ["chair", "chair", "night_stand"]
    assert next(iter(scans)).depth[7, 0] == 2


def test_incomplete_official_files(mat):
    mat.with_name("splits.mat").write_bytes(b"<html>")
    with pytest.raises(ValueError, match=r"splits\.mat: holds no trainNdxs"):
        read_scans(mat)
    mat.with_name("splits.mat").unlink()
    with pytest.raises(ValueError, match=r"splits\.mat: is missing"):
        read_scans(mat)
    mat.write_bytes(mat.read_bytes()[:9999])
    with pytest.raises(ValueError, match="is incomplete"):
        read_scans(mat)
