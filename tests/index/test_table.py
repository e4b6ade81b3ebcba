"""A shop's table: reading it, and what it does to an index and to a run."""

from argparse import ArgumentParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dae import Index, update_index
from dae.cli.options import add_where
from dae.data.builtin import builtin_models
from dae.data.lengths import metres
from dae.data.products import read_products
from dae.data.scan import Scan
from dae.index import describe
from dae.simulated import scan_of
from render.camera import placement, transform
from render.collection import Collection
from tests.commands import dae, write_mesh

MODELS = {model.label: model for model in builtin_models(1, seed=5)}
SEEN = scan_of(MODELS["chair"], np.random.default_rng(3), clean=True)
SCAN = Scan(SEEN.depth, SEEN.mask, SEEN.camera)
SIDES = np.linalg.norm(SEEN.pose[:3, 0]) * MODELS["chair"].mesh.extents
TINY = "--arch", "8/", "--steps", 1, "--set", "views=2", "--set", "copies=1", "--device", "cpu"
TABLE = """file,SKU,price,class,colour
chair.off,007,"1,299.00",Chair,red
sofa.off,=1+1,49,Sofa,Red
bed.off,#3,12,Day Bed,
"""


@pytest.fixture
def shop(tmp_path):
    """A flat folder of three meshes, and a function that saves its table."""
    for label in "chair", "sofa", "bed":
        write_mesh(tmp_path / "shop" / f"{label}.off", MODELS[label].mesh, placement(0, 37))

    def save(text, encoding="utf-8"):
        (tmp_path / "shop.csv").write_bytes(text.encode(encoding))
        return tmp_path / "shop.csv"

    return tmp_path / "shop", save


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    for label in "chair", "sofa", "bed":
        write_mesh(folder / "shop" / f"{label}.off", MODELS[label].mesh)
    (folder / "shop.csv").write_text(TABLE)
    options = "--meshes", folder / "shop", "--table", folder / "shop.csv", "--out", folder / "run"
    outcome = dae("train", *TINY, *options)
    assert outcome.status == 0, outcome.err
    return folder / "run"


def found(index):
    return {match.model: match for match in index.search(SCAN, 3).matches}


def test_a_table_gives_training_the_classes_of_a_flat_folder(run):
    index = Index.open(run)
    assert set(index.search(SCAN, 1).probabilities) == {"chair", "sofa", "day_bed"}
    assert index.row("chair.off")["SKU"] == "007"


def test_matches_carry_the_columns_and_where_chooses_by_them(run, shop, tmp_path):
    folder, save = shop
    assert dae("index", run, folder, "--table", save(TABLE), "--out", tmp_path / "i").status == 0
    index = Index.open(tmp_path / "i")
    chair = found(index)["chair.off"].as_dict()
    assert chair["columns"] == {"SKU": "007", "price": "1,299.00", "colour": "red"}
    assert chair["label"] == "chair" and index.columns["SKU"] == ["#3", "007", "=1+1"]
    assert set(found(index.where({"Colour": "RED"}))) == {"chair.off", "sofa.off"}
    assert set(found(index.where({"class": ["day bed", "sofa"]}))) == {"bed.off", "sofa.off"}
    view = index.where({"colour": "red"}).where({"price": "49"})
    assert set(found(view)) == {"sofa.off"} and view.model("bed.off").label == "day_bed"
    assert len(found(index)) == 3
    for conditions, cause in [
        ({"size": "L"}, "no column 'size'.*'SKU'"),
        ({"SKU": "7"}, "no model's SKU is '7'.*'007'"),
        ({"SKU": "007", "price": "49"}, "no model meets"),
    ]:
        with pytest.raises(ValueError, match=cause):
            index.where(conditions)


def test_the_option_gathers_each_columns_values():
    add_where(parser := ArgumentParser())
    texts = "a=1", "b=x=y", "A=2"
    arguments = parser.parse_args([word for text in texts for word in ("--where", text)])
    assert arguments.where == {"a": ["1", "2"], "b": ["x=y"]} and parser.parse_args([]).where == {}


def test_an_edit_describes_only_a_mesh_that_it_turns(run, shop, tmp_path, monkeypatch):
    (folder, save), out, described = shop, tmp_path / "i", []
    update_index(run, folder, out, table=save(TABLE))
    view, content_of = Index.open(out).where({"colour": "red"}), describe.content_of
    monkeypatch.setattr(
        describe, "content_of", lambda method, m: described.append(m.name) or content_of(method, m)
    )
    table = save("file,up,colour,height\nchair,z,blue,0.9\nsofa,y,blue,\nbed,,red,0.8\n")
    update_index(run, folder, out)  # it remembers its table
    assert described == ["sofa.off"] and set(found(view.latest())) == {"bed.off"}
    table.unlink()
    with pytest.warns(UserWarning, match="keep the rows"):
        assert update_index(run, folder, out).unchanged == 3
    assert Index.open(out).row("bed.off") == {"colour": "red"}


@pytest.mark.parametrize("stretch", [(1, 1, 1), (1.2, 1, 0.9)])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)])
def test_a_model_takes_the_size_of_its_row(run, shop, tmp_path, stretch, order):
    (folder, save), matrix = shop, np.diag([*stretch, 1]) @ placement(0, 37, (5, 6, 7))
    write_mesh(folder / "chair.off", MODELS["chair"].mesh, matrix)
    cells = ";".join(f"{100 * side:.2f}".replace(".", ",") for side in SIDES[list(order)])
    table = save(f"file;width;depth;height;units\nchair;{cells};cm\nsofa;;;;in\nbed\n")
    update_index(run, folder, tmp_path / "i", table=table)
    index = Index.open(tmp_path / "i")
    match = found(index)["chair.off"]
    assert sorted(match.dimensions) == pytest.approx(sorted(SIDES), rel=1e-3)
    posed = transform(match.transform @ matrix, MODELS["chair"].mesh.vertices)
    assert np.ptp(posed, axis=0) == pytest.approx(
        np.ptp(transform(SEEN.pose, MODELS["chair"].mesh.vertices), axis=0), abs=0.05
    )
    assert index.model("sofa.off").size == pytest.approx(37 * 0.0254)
    assert index.model("bed.off").size is None


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFile;Height (cm);name\r\nCHAIR.OFF;90,5;é\r\n;;\r\n",
        "sep=\t\nSpring list\n\nfile\theight\tname\t\n.\\chair.off\t905 mm\té\t\n",
        'name, file, height, units\r"é", C:\\models\\shop\\chair.off, 0.905, Meters\r',
        "file,height,width,name,units\nchair,905,N/A,é,mm\nTotal,9999\n",
        "file,height,name\nshop/chair,.905,é\nchair.off,0.905,é\n",
    ],
)
def test_a_table_as_spreadsheets_save_it(shop, text):
    with pytest.warns(UserWarning, match="no row for 2 meshes"):
        [(name, product)] = read_products(shop[1](text), Collection(shop[0]), None).items()
    assert (name, product.columns) == ("chair.off", {"name": "é"})
    assert product.sides == pytest.approx([0, 0, 0.905])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name\na\n", "no column `file`"),
        ("file,é\nchair,1\n", "UTF-8"),
        ("file,a,A\nchair,1,2\n", "column A twice"),
        ("file,a\nchair,1,5\n", "line 2: has 3 cells"),
        ('file,a\nchair,"1\nsofa,2\n', "line 2: a quotation mark"),
        ("file,a\nchair,1\nchair.off,2\n", "lines 2 and 3"),
        ("file\nlamp\n", "no row names a mesh"),
        ("file,up\nchair,north\n", "line 2: the up axis"),
        ("file,units\nchair,ell\n", "line 2: the units"),
        ("file,width\nchair,45\n", "line 2: .*column `units`"),
        ("file,width\nchair,-1\n", "line 2: .*no length"),
        ("file,width,units\nchair,0.45,mm\n", "line 2: .*0.45 mm"),
        ("file;width;units\nchair;1.200;mm\n", "line 2: .*thousands"),
    ],
)
def test_a_faulty_table_is_named_with_its_cause(shop, text, cause):
    with pytest.raises(ValueError, match=rf"shop\.csv: .*{cause}"):
        read_products(shop[1](text, "latin-1"), Collection(shop[0]), None)


@given(st.floats(1, 19_000), st.integers(0, 4), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_lengths_read_in_any_locale(millimetres, decimals, marks):
    text = f"{millimetres:,.{decimals}f}".translate(str.maketrans(".,", marks))
    expected = round(millimetres, decimals) / 1000
    assert metres(text, "mm", {marks[0]}) == pytest.approx(expected)
