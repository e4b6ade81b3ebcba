"""The page, the CSV files and a run's own report."""

import base64
import csv
import io
import re
from html.parser import HTMLParser

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from dae import Index, decode
from dae.data.builtin import builtin_models
from dae.methods import make_method
from dae.methods.default.encoding import grids
from dae.nn import Backend
from dae.report import plots
from dae.report.page import Picture, Section, Table, csv_text, html_page
from dae.report.summary import write_run_report
from dae.support.intervals import Estimate
from dae.support.tables import printable


class Page(HTMLParser):
    """A page's tags with their attributes, its text and its decoded pictures."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.pictures = [], "", []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))
        if tag == "img":
            content = dict(attributes)["src"].removeprefix("data:image/png;base64,")
            self.pictures.append(base64.b64decode(content, validate=True))

    def handle_data(self, data):
        self.text += data


def page_of(text):
    parts = [text, Table("name", text, [text], [[text]]), Picture(text, b"png")]
    return Page(html_page(text, text, [Section(text, parts)]))


@given(st.text())
@example('"><script>alert(1)</script><img src=x onerror="1">&amp;\udc80')
def test_text_stays_text_in_a_page(text):
    page = page_of(text)
    assert page.tags == page_of("plain").tags
    assert page.text.count(printable(text)) >= 9


@given(st.text())
@example("=1+1")
@example(' @SUM(A1)",=2')
@example("\t-2+3")
def test_text_stays_text_in_a_spreadsheet(text):
    rows = list(csv.reader(io.StringIO(csv_text(Table("", "", [text], [[text]]), data=text))))
    assert [len(row) for row in rows] == [2, 2]
    for cell in rows[0][0], *rows[1]:
        assert not cell.lstrip().startswith(tuple("=+-@"))
        assert cell in (printable(text), "'" + printable(text))


def test_numbers_stay_numbers_and_intervals_get_columns():
    table = Table("", "", ["name", "gain"], [["a", Estimate(-0.25, -0.5, 0.125)], ["b", None]])
    assert csv_text(table, size="full").splitlines() == [
        "name,gain,gain low,gain high,size",
        "a,-0.25,-0.5,0.125,full",
        "b,,,,full",
    ]


def test_a_class_name_is_no_formula_in_a_plot():
    png = plots.clouds({r"$\nothing$": {r"$\nothing$": np.eye(3), "_b": -np.eye(3)}})
    assert Image.open(io.BytesIO(png)).width > 400


def test_a_run_without_history_or_metrics_has_a_report(tmp_path):
    method = make_method("cm", Backend())
    method.classes = "<b>", "bed"
    write_run_report(tmp_path, method, [], None)
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert "<b>, bed" in page.text and "no test scans" in page.text and "ridge" in page.text
    assert not page.pictures


def test_the_default_methods_decoder_restores_more_than_the_mean(builtin_run):
    method = Index.open(builtin_run).method
    images = np.concatenate([method.mesh_images(model.mesh) for model in builtin_models(1)])
    errors = (decode(builtin_run, method.codes(images)) - images / 255)[:, grids.groups["volume"]]
    assert np.mean(errors**2) < (images / 255)[:, grids.groups["volume"]].var(axis=0).mean()


def test_the_default_methods_report_has_its_figures(builtin_run):
    page = Page((builtin_run / "report.html").read_text("utf-8"))
    assert "synthetic" in page.text and "reranked" in page.text and len(page.pictures) == 5
    assert "shapes" in page.text and not re.search(r"\breal\b", page.text)
