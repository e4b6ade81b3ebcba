"""A digest of the code that a module depends on, for caches of what that code produces."""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path

PACKAGES = ("dae", "render", "retrieval")

# Parsing every file would slow each start. Imports are absolute here, which ruff enforces.
IMPORT = re.compile(r"^ *(?:from ([\w.]+) import (\([^)]*|.*)|import ([\w.]+))", re.MULTILINE)


@cache
def source_digest(module: str) -> str:
    """Changes with an imported module's file, and with any file of ours that it leads to."""
    own = Path(str(sys.modules[module].__file__))
    root = own.parents[module.count(".") + (own.stem == "__init__")]
    digests, waiting = {}, [own]
    while waiting:
        if (path := waiting.pop()) not in digests:
            digests[path], imported = _read(path, root)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()[:16]


@cache
def _read(path: Path, root: Path) -> tuple[bytes, list[Path]]:
    """A file's hash, and the files of ours under `root` that it imports."""
    content, modules = path.read_bytes(), set()
    for origin, names, plain in IMPORT.findall(content.decode()):
        if (origin or plain).partition(".")[0] in PACKAGES:
            modules |= {origin or plain, *(f"{origin}.{n}" for n in re.findall(r"\w+", names))}
    stems = [module.replace(".", "/") for module in modules]
    files = (root / f"{stem}{end}" for stem in stems for end in (".py", "/__init__.py"))
    return hashlib.sha256(content).digest(), [file for file in files if file.is_file()]
