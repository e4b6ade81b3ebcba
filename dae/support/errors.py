"""What the library says about input, in its own terms. Each interface adds its own advice.

`about` names the thing that the user could change, such as "camera" or "depth_scale". The command
line turns that into an option, and the page into one of its controls.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(ValueError):
    """Input that cannot be used."""

    def __init__(self, message: str, about: str = "") -> None:
        super().__init__(message)
        self.about = about


class DeviceError(OSError):
    """The GPU failed in the middle of its work."""

    about = "device_failure"


class InputWarning(UserWarning):
    """Something that was assumed, or left out, or looks unusual."""

    def __init__(self, message: str, about: str = "") -> None:
        super().__init__(message)
        self.about = about


_listener: ContextVar[Callable[[InputWarning], None]] = ContextVar("listener")


def warn(message: str, about: str = "") -> None:
    """Tell whoever is `listening`, or else issue an ordinary Python warning."""
    if listener := _listener.get(None):
        listener(InputWarning(message, about))
    else:
        warnings.warn(InputWarning(message, about), stacklevel=2)


@contextmanager
def listening(listener: Callable[[InputWarning], None]) -> Iterator[None]:
    """Take this thread's warnings. `warnings.catch_warnings` would take those of all threads."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def advised(problem: BaseException, advice: dict[str, str]) -> str:
    """A problem's message, then an interface's advice on what it, or its cause, is about."""
    cause: BaseException | None = problem
    while cause and not getattr(cause, "about", ""):
        cause = cause.__cause__
    return ". ".join(filter(None, [str(problem), advice.get(getattr(cause, "about", ""))]))
