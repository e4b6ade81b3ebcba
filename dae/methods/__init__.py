"""Each retrieval method behind one small interface: fit, describe a scan, describe a model."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dae.methods.base import Method
    from dae.nn import Backend

# Each method's family. Its `method.PRESETS` has the method's class and default settings.
METHODS = {
    "dae": "default",
    **dict.fromkeys(("sda", "ssda1", "ssda2", "ssdaa", "s3da", "s3daa"), "published"),
    **dict.fromkeys(("classwise", "twocode", "joint"), "proposed"),
    **dict.fromkeys(("pnn", "nt", "cm", "sm", "scm"), "pairwise"),
}
ON_IMAGES = ("published", "proposed")  # the families whose input is a plain depth image


def make_method(
    name: str,
    ops: "Backend",
    overrides: Mapping[str, Any] | None = None,
    classes: int = 10,
    renderer: str = "auto",
    family: str | None = None,
) -> "Method":
    """An untrained method with its default settings for that many classes, and `overrides`."""
    from dae.methods.settings import overridden

    if name not in METHODS:
        raise ValueError(f"there is no method {name!r}; the methods are {', '.join(METHODS)}")
    module = import_module(f"dae.methods.{family or METHODS[name]}.method")
    kind, defaults = module.PRESETS[name]
    for_classes = getattr(module, "BY_CLASS_COUNT", {}).get((name, classes), {})
    return kind(name, overridden(defaults, {**for_classes, **(overrides or {})}), ops, renderer)
