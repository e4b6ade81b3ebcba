"""No stale code runs, and no cache is needed. Each case is a process in a copy of the sources."""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT

FILES = {
    "dae/constant.py": "SIGN = 1\n",
    "dae/callee.py": "from dae import (\n    constant,\n)\n"
    "from retrieval.compiled.jit import inner\n"
    "@inner\ndef signed(x):\n    return constant.SIGN * x\n",
    "dae/caller.py": "from dae.callee import signed\nfrom dae.support.cache import cached\n"
    "from retrieval.compiled.jit import kernel\nimport numpy as np\n"
    "@kernel\ndef twice(x):\n    return 2 * signed(x)\n"
    "kept = cached('kind', 0, lambda: {'a': np.array([twice(3)])})['a'][0]\n"
    "print(twice(3), kept, sum(twice.stats.cache_hits.values()))\n",
}


@pytest.fixture
def python(tmp_path):
    for package in "dae", "render", "retrieval":
        shutil.copytree(ROOT / package, tmp_path / package, ignore=lambda *_: ["__pycache__"])
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def run(*arguments, **more):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), **more}
        environment.pop("NUMBA_CACHE_DIR", None)
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, "-B", *arguments], **options)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_an_edit_two_imports_away_reaches_kernels_and_cached_arrays(python, tmp_path):
    assert python("-c", "import dae.caller").stdout == "6 6 0\n"
    (tmp_path / "dae" / "scene.py").write_text("# nothing that it imports")
    assert python("-c", "import dae.caller").stdout == "6 6 1\n"
    (tmp_path / "dae" / "constant.py").write_text("SIGN = -1\n")
    assert python("-c", "import dae.caller").stdout == "-6 -6 0\n"
    assert len(list(tmp_path.glob("dae/__pycache__/*.nbc"))) == 1


def test_a_command_says_that_it_compiles_and_needs_no_writable_cache(python, tmp_path):
    for folder in {path.parent for path in tmp_path.rglob("*.py")}:
        (folder / "__pycache__").touch()  # blocks a cache even for root, unlike permissions
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "DAE_CACHE"), str(tmp_path / "a.obj"))
    said = python("-m", "dae", "render", "a.obj", **nowhere).stderr
    assert said.startswith("Compiling") and said.count("Compiling") == 1
    assert (tmp_path / "a_views" / "sheet.png").exists()
    assert python("-c", "import dae.caller", **nowhere).stdout == "6 6 0\n"


def test_compiled_code_in_render_uses_its_own_file_alone():
    checked = 0
    for path in (ROOT / "render").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        ours = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("render")]
        imported = {alias.asname or alias.name for node in ours for alias in node.names}
        for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
            if any("njit" in ast.unparse(decorator) for decorator in function.decorator_list):
                inside = (node for statement in function.body for node in ast.walk(statement))
                assert not imported & {n.id for n in inside if isinstance(n, ast.Name)}, path
                checked += 1
    assert checked > 10


def test_nothing_uses_numbas_own_cache_directly():
    files = [
        path for name in ("dae", "render", "retrieval") for path in (ROOT / name).rglob("*.py")
    ]
    assert not [path for path in files if "cache=True" in path.read_text("utf-8")]
