"""Distance matrices as spreadsheets, pandas and R save them."""

import numpy as np
import pytest

from dae.evaluation.matrices import score_matrix

PLACES = np.array([0, 1, 2.5, 10])
ROWS = [",".join(map(str, row)) for row in np.abs(PLACES - PLACES[:, None])]
PLAIN = "\n".join(ROWS) + "\n"


def named(header, names="0123"):
    return "\n".join([header, *map(",".join, zip(names, ROWS, strict=True))])


@pytest.fixture
def score(tmp_path):
    def of(text):
        (tmp_path / "classes.txt").write_text('"a";\na\nb\nb\n;\n')
        (tmp_path / "d.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return score_matrix(tmp_path / "d.csv", tmp_path / "classes.txt")

    return of


FORMS = {
    "pandas": named(",0,1,2,3"),
    "pandas without an index": "0,1,2,3\n" + PLAIN,
    "identifiers": named(",17,4,9,8", ["17", "4", "9", "8"]),
    "a named index": named("id,17,4,9,8", ["17", "4", "9", "8"]),
    "names": named("query,a 1,a 2,b 1,b 2", ["a 1", "a 2", '"b, 1"', "b 2"]).replace(",0.0", ","),
    "names with tabs": named(",a 1,a 2,b 1,b 2", ["a 1", "a 2", "b 1", "b 2"]).replace(",", "\t"),
    "r": named('"V1","V2","V3","V4"', ['"1"', '"2"', '"3"', '"4"']).replace(",", " "),
    "german": "\ufeffsep=;\nAbstand\n" + PLAIN.replace(",", ";").replace(".", ",") + ";;;\n",
    "padded": PLAIN.replace("\n", ",,\r\n,,,,,\r\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_figures(score, form):
    result = score(FORMS[form])
    assert (result.nn, result.map) == pytest.approx((3 / 4, (3 + 1 / 3) / 4))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + ROWS[0], "has 5 rows, and the classes call for 4"),
        (named("q,a,b,c,d", "abcd") + "\nTotal,1,2,3,4", "has 6 rows"),
        (PLAIN.replace("\n", ",7\n"), "holds 4 x 5 distances"),
        (PLAIN.replace("7.5", "far"), "line 3 has 'far' in place of a number"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        ("0;987;1,234;2,000\n" * 4, "'1,234', which has two readings"),
    ],
)
def test_each_bad_matrix_has_its_message(score, text, message):
    with pytest.raises(ValueError, match=f"d.csv: .*{message}"):
        score(text)
