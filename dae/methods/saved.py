"""A trained method in a file, with a record of how it encodes its input.

Weights are of no use under another encoding, and nothing else would show the mistake.
"""

import json
from contextlib import suppress
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

from dae.methods import METHODS, make_method
from dae.methods.base import Method
from dae.nn import Backend
from dae.support.errors import InputError
from dae.support.storage import load_tensors, save_tensors, stated_checksum

METHOD_FILE, DECODER_FILE, RUN_FILE = "method.safetensors", "decoder.safetensors", "run.json"


def save_method(method: Method, folder: Path) -> None:
    """Write a trained method into a run. Its own file comes last, and so stands for both."""
    if method.decoder:
        save_tensors(folder / DECODER_FILE, method.decoder)
    info = {"name": method.name, "settings": asdict(method.settings), "classes": method.classes}
    how = {"family": type(method).__module__.split(".")[2], "encoding": encoding_of(method)}
    save_tensors(folder / METHOD_FILE, method.tensors, info | how)


def load_method(folder: Path, ops: Backend, renderer: str = "auto") -> Method:
    """Read the method of a run or an index."""
    path = folder / METHOD_FILE
    if not path.is_file():
        if (folder / RUN_FILE).exists():
            raise InputError(f"{folder}: its training has not finished", "unfinished_run")
        cause = "it is not a run or an index" if folder.exists() else "there is no such folder"
        raise ValueError(f"{folder}: {cause}")
    tensors, info = load_tensors(path)
    name = info["name"]
    family = info.get("family") or ("upright" if name == "dae" else METHODS.get(name, ""))
    if family not in ("upright", *METHODS.values()):
        raise ValueError(f"{path}: holds a method that this release lacks; upgrade depth-dae")
    added = {"real_share": 0.0} if family == "published" else {}  # since the first release
    method = make_method(name, ops, added | info["settings"], renderer=renderer, family=family)
    method.classes, method.tensors = tuple(info["classes"]), tensors
    recorded = info.get("encoding") or _first_encodings()[family]
    for constant, value in encoding_of(method).items():
        if recorded.get(constant, value) != value:
            raise ValueError(
                f"{path}: was trained with {constant} = {recorded[constant][:60]}, and this code "
                f"has {value[:60]}; change that back, or train again"
            )
    method.check_kernels(training=False)
    return method


def load_decoder(method: Method, folder: Path) -> None:
    """Give a loaded method the decoder that its run kept, if it kept one."""
    if (folder / DECODER_FILE).exists():
        method.decoder = load_tensors(folder / DECODER_FILE)[0]


def method_digest(folder: Path) -> str:
    """Tells one saved method from another."""
    return stated_checksum(folder / METHOD_FILE)


def encoding_of(method: Method) -> dict[str, str]:
    """The constants of the modules that make a method's input, as JSON, by name."""
    constants = {}
    for module in method.encoded_by:
        for name, value in vars(module).items():
            if name.isupper() and not name.startswith("_"):
                with suppress(TypeError):  # an array or a type, which follows from the others
                    constants[f"{module.__name__.rpartition('.')[2]}.{name}"] = json.dumps(value)
    return constants


def _first_encodings() -> dict[str, dict[str, str]]:
    """Each family's `encoding_of` in the first release, whose files do not record it."""
    return json.loads((files("dae.methods") / "first_encodings.json").read_bytes())
