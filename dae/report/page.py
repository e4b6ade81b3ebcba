"""What a report is made of, and its forms in files. All text is escaped here, and only here."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import NamedTuple

from dae.support import tables
from dae.support.intervals import Estimate

FORMULA_STARTS = tuple("=+-@")  # a spreadsheet would evaluate text that begins with one
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Table(NamedTuple):
    """`name` is that of its CSV file. A cell is text, a number, an `Estimate`, or None if empty."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        rows = (["" if cell is None else cell for cell in row] for row in self.rows)
        return f"{tables.printable(self.caption)}\n\n{tables.table(self.header, rows)}"


class Picture(NamedTuple):
    """The content of a PNG file."""

    caption: str
    png: bytes


Part = str | Table | Picture  # a string is a paragraph


class Section(NamedTuple):
    """Parts under a heading."""

    title: str
    parts: Sequence[Part]


def html_page(title: str, summary: str, sections: Sequence[Section]) -> str:
    """A page that needs no other file, and has no script."""
    links = (f'<a href="#s{i}">{_text(s.title)}</a>' for i, s in enumerate(sections))
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        _tag("title", title),
        f"<style>{files(__package__).joinpath('page.css').read_text('utf-8')}</style></head><body>",
        _tag("h1", title),
        f'<p class="summary">{_text(summary)}</p><nav>{" ".join(links)}</nav>',
    ]
    for i, section in enumerate(sections):
        lines += [f'<h2 id="s{i}">{_text(section.title)}</h2>', *map(_part, section.parts)]
    return "\n".join([*lines, "</body></html>\n"])


def csv_text(table: Table, **constants: str) -> str:
    """A table for a spreadsheet, with a further column for each of `constants`.

    Each end of an interval gets a column of its own.
    """
    columns: list[Sequence[object]] = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        if any(isinstance(cell, Estimate) for cell in cells):
            triples = (c if isinstance(c, Estimate) else (c, None, None) for c in cells)
            columns += zip((name, f"{name} low", f"{name} high"), *triples, strict=True)
        else:
            columns.append((name, *cells))
    columns += [(name, *[value] * len(table.rows)) for name, value in constants.items()]
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in zip(*columns, strict=True))
    return text.getvalue()


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return round(cell, 6) if isinstance(cell, float) else cell
    text = tables.printable(cell)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def _part(part: Part) -> str:
    if isinstance(part, str):
        return _tag("p", part)
    if isinstance(part, Picture):
        source = f"data:image/png;base64,{base64.b64encode(part.png).decode()}"
        content = f'<img alt="{_text(part.caption)}" src="{source}">'
    else:
        header = _row(_tag("th", name) for name in part.header)
        content = f"<table>{header}{''.join(_row(map(_cell, row)) for row in part.rows)}</table>"
    return f"<figure>{_tag('figcaption', part.caption)}{content}</figure>"


def _row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>\n"


def _cell(cell: object) -> str:
    if isinstance(cell, Estimate):
        return f"<td>{cell.value:.3f}<small>{cell.low:.3f} to {cell.high:.3f}</small></td>"
    return _tag("td", f"{cell:.3f}" if isinstance(cell, float) else "" if cell is None else cell)


def _tag(name: str, content: object) -> str:
    return f"<{name}>{_text(content)}</{name}>"


def _text(content: object) -> str:
    return escape(tables.printable(str(content)))
