"""Check the settings that a user overrides, before any time is spent."""

from collections.abc import Mapping
from typing import Any, get_args

from dae.nn.arch import Reads
from dae.nn.layers import Activation
from dae.nn.network import INITIALISERS
from retrieval import METRICS

CHOICES = {
    "reads": get_args(Reads),
    "activation": get_args(Activation),
    "initial": tuple(INITIALISERS),
    "encoding": ("crop", "frame"),
    "metric": METRICS,
    "stop": ("steps", "accuracy", "validation"),
}
RANGES = {
    "steps": (1, 1_000_000),
    "batch": (1, 4096),
    "width": (4, 640),
    "epsilon": (1e-30, 1),
    **dict.fromkeys(("dropout", "rho"), (0, 0.9999)),
    **dict.fromkeys(("smoothing", "real_share", "balance", "enough"), (0, 1)),
}
MAX_SAMPLES = 200_000_000  # steps times batch


def checked(method: str, overrides: Mapping[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """`overrides`, if each is a known setting with a value of the default's kind and in range."""
    for name, value in overrides.items():
        if name not in defaults:
            raise ValueError(f"{method} has no setting {name!r}; it has {', '.join(defaults)}")
        kind = type(defaults[name])
        if type(value) is not kind and (kind, type(value)) != (float, int):
            raise ValueError(f"{name} takes a value like {defaults[name]!r}, not {value!r}")
        if name in CHOICES and value not in CHOICES[name]:
            raise ValueError(f"{name} is one of {', '.join(CHOICES[name])}, not {value!r}")
        low, high = RANGES.get(name, (1, 100_000) if kind is int else (0, 1e38))
        if kind in (int, float) and not low <= value <= high:
            raise ValueError(f"{name} must be from {low:,} to {high:,}, not {value}")
    merged = defaults | dict(overrides)
    if merged.get("steps", 1) * merged.get("batch", 1) > MAX_SAMPLES:
        raise ValueError(f"steps times batch may be at most {MAX_SAMPLES:,}")
    return {name: type(defaults[name])(value) for name, value in overrides.items()}
