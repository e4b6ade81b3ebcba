"""Each retrieval method behind one small interface: fit, describe a scan, describe a model."""

from collections.abc import Mapping
from copy import deepcopy
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dae.methods.base import Method
    from dae.nn import Backend

# The module whose PRESETS has each method's class and default settings.
METHODS = {
    "dae": "default",
    **dict.fromkeys(("sda", "ssda1", "ssda2", "ssdaa", "s3da", "s3daa"), "published"),
    **dict.fromkeys(("pnn", "nt", "cm", "sm", "scm"), "pairwise"),
}
METHOD_FILE, RUN_FILE = "method.safetensors", "run.json"


def make_method(
    name: str, ops: "Backend", overrides: Mapping[str, Any] | None = None, classes: int = 10
) -> "Method":
    """An untrained method with its default settings for that many classes, and `overrides`."""
    from dae.methods.settings import checked

    if name not in METHODS:
        raise ValueError(f"there is no method {name!r}; the methods are {', '.join(METHODS)}")
    module = import_module(f"dae.methods.{METHODS[name]}.method")
    kind, defaults = module.PRESETS[name]
    defaults = defaults | getattr(module, "BY_CLASS_COUNT", {}).get((name, classes), {})
    method = kind(name, deepcopy(defaults | checked(name, overrides or {}, defaults)), ops)
    method.check()
    return method


def save_method(method: "Method", folder: Path) -> None:
    """Write a trained method into a run or an index."""
    from dae.support.storage import save_tensors

    info = {"name": method.name, "settings": method.settings, "classes": method.classes}
    save_tensors(folder / METHOD_FILE, method.tensors, info)


def method_digest(folder: Path) -> str:
    """Tells one saved method from another."""
    from dae.support.storage import stated_checksum

    return stated_checksum(folder / METHOD_FILE)


def load_method(folder: Path, ops: "Backend") -> "Method":
    """Read the method of a run or an index."""
    from dae.support.storage import load_tensors

    path = folder / METHOD_FILE
    if not path.is_file():
        cause = "its training has not finished; go on with `dae train --resume`"
        if not (folder / RUN_FILE).exists():
            cause = "it is not a run or an index" if folder.exists() else "there is no such folder"
        raise ValueError(f"{folder}: {cause}")
    tensors, info = load_tensors(path)
    method = make_method(info["name"], ops)
    method.settings |= info["settings"]
    method.classes, method.tensors = tuple(info["classes"]), tensors
    return method
