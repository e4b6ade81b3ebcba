"""A method's settings: dataclasses whose types say what a user may choose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from dae.support.errors import InputError
from retrieval import METRICS

MAX_SAMPLES = 200_000_000  # steps times batch


class Range(NamedTuple):
    """The least and the most that a setting may be."""

    low: float
    high: float


Steps = Annotated[int, Range(1, 1_000_000)]
Batch = Annotated[int, Range(1, 4096)]
Count = Annotated[int, Range(1, 100_000)]
Amount = Annotated[float, Range(0, 1e38)]
Share = Annotated[float, Range(0, 1)]
PartShare = Annotated[float, Range(0, 0.9999)]


@dataclass(frozen=True)
class Settings:
    """What every method has. `metric` is the distance between descriptors."""

    metric: Annotated[str, METRICS] = "euclidean"


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """What a method has that trains a network."""

    steps: Steps = 1000
    batch: Batch = 100
    stop: Literal["steps", "accuracy", "validation"] = "steps"
    rate: Amount = 1.0
    decay: Amount = 5e-4

    def __post_init__(self) -> None:
        if self.steps * self.batch > MAX_SAMPLES:
            raise ValueError(f"steps times batch may be at most {MAX_SAMPLES:,}")


S = TypeVar("S", bound=Settings)


def overridden(settings: S, overrides: Mapping[str, Any]) -> S:
    """`settings` with a user's `overrides`, each checked against its field's type."""
    hints, changes = get_type_hints(type(settings), include_extras=True), {}
    for name, value in overrides.items():
        if name not in hints:
            raise InputError(f"the method has no setting {name!r}; it has {', '.join(hints)}")
        default = getattr(settings, name)
        if type(value) is not type(default) and (type(default), type(value)) != (float, int):
            raise InputError(f"{name} takes a value like {default!r}, not {value!r}")
        _check(name, value, hints[name])
        changes[name] = type(default)(value)
    return replace(settings, **changes)


def _check(name: str, value: Any, hint: Any) -> None:
    if get_origin(hint) not in (Annotated, Literal):
        return
    allowed = get_args(hint)[1] if get_origin(hint) is Annotated else get_args(hint)
    if isinstance(allowed, Range):
        if not allowed.low <= value <= allowed.high:
            raise InputError(
                f"{name} must be from {allowed.low:,} to {allowed.high:,}, not {value}"
            )
    elif value not in allowed:
        raise InputError(f"{name} is one of {', '.join(allowed)}, not {value!r}")
