"""Messages and progress bars. All of it goes to standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from dae.support.tables import printable

T = TypeVar("T")

LOG_SECONDS = 15  # between lines, where standard error is not a terminal

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    """Tell the user something. A name that may hold a line break must be made `printable` first."""
    console.print("\n".join(map(printable, message.split("\n"))))


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Show a bar, and yield a function that takes the amount done and a note."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    logged = monotonic()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=total, note="")

        def update(done: int, note: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, note=note)
            if not console.is_terminal and (done == total or monotonic() > logged + LOG_SECONDS):
                logged = monotonic()
                say(f"{title} {done}/{total} {note}".rstrip())

        yield update


def track(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    """Yield `items` under a bar."""
    with progress(title, total) as update:
        for done, item in enumerate(items, 1):
            update(done, "")
            yield item
