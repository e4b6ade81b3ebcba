"""Find CAD models from a depth scan, with a supervised deep autoencoder."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dae.codes import decode, encode
    from dae.index import Index
    from dae.index.update import update_index

__all__ = ["Index", "decode", "encode", "update_index"]
_MODULES = {
    "Index": "dae.index",
    "decode": "dae.codes",
    "encode": "dae.codes",
    "update_index": "dae.index.update",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `dae --help` needs no NumPy."""
    if name not in _MODULES:
        raise AttributeError(f"module 'dae' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
