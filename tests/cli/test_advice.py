"""Options are named by the command line alone."""

import ast
import re

from dae.cli.advice import ADVICE
from dae.web import guards
from tests.commands import ROOT

LIBRARY = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for package in ("dae", "render", "retrieval")
    for path in (ROOT / package).rglob("*.py")
    if path.parent.name != "cli"
}


def test_the_library_names_no_option():
    commands = "".join(path.read_text("utf-8") for path in (ROOT / "dae" / "cli").glob("*.py"))
    options = "|".join(set(re.findall(r'"(--[a-z-]+)"', commands)))
    assert not [name for name, text in LIBRARY.items() if re.search(rf"({options})\b", text)]


def test_all_that_the_library_speaks_about_has_advice():
    about = {
        call.args[1].value
        for text in LIBRARY.values()
        for call in ast.walk(ast.parse(text))
        if isinstance(call, ast.Call) and ast.unparse(call.func) in ("InputError", "warn")
        if len(call.args) == 2 and isinstance(call.args[1], ast.Constant)
    }
    assert len(about) > 15 and about | set(guards.ADVICE) <= set(ADVICE)
