"""Which of an index's sources a collection is, and whether following it would lose too much."""

from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from dae.index.catalogue import Entry, Source
from dae.support.errors import InputError

# An update may remove one model, or this share of a source up to that many, without being told to.
LOSS_SHARE, MOST_LOST = 0.25, 100

Members = Mapping[Source, Sequence[Entry]]


def source_at(members: Members, path: Path) -> Source | None:
    """The source that is recorded under a resolved path."""
    return next((source for source in members if source.path == path), None)


def added_source(members: Members, path: Path) -> Source:
    """A further source. Its models are named under its own name, as a folder's would be."""
    if not any(members.values()):
        return Source(0, path, "", None)
    taken = {entry.name.partition("/")[0] for entries in members.values() for entry in entries}
    taken |= {source.prefix.removesuffix("/") for source in members}
    stem = (path.name if path.is_dir() else path.stem).encode(errors="replace").decode()
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    prefix = next(name for name in names if name not in taken)
    return Source(max(source.number for source in members) + 1, path, f"{prefix}/", None)


def moved_source(members: Members, listed: Sequence[Entry]) -> Source | None:
    """The source that files at a new path continue, going by how many of its files they hold."""
    for source, entries in members.items():
        if source.path is None:
            tolerated = len(entries) - 1.0  # `check_loss` comes next
        else:
            tolerated = 0 if source.path.exists() else _tolerated(entries, least=0)
        if entries and len(_absent(entries, listed)) <= tolerated:
            return source
    return None if any(members.values()) else next(iter(members))


def check_loss(path: Path, before: Sequence[Entry], listed: Sequence[Entry]) -> None:
    """Refuse an update of a source in which too many models have vanished, and not been renamed."""
    names = {entry.name for entry in listed}
    lost = [entry.name for entry in _absent(before, listed) if entry.name not in names]
    if len(lost) > _tolerated(before, least=1):
        raise InputError(
            f"{path}: lacks {len(lost):,} of its {len(before):,} indexed models, such as "
            f"{lost[0]}, so nothing was changed",
            "prune",
        )


def _absent(before: Sequence[Entry], listed: Sequence[Entry]) -> list[Entry]:
    """The entries whose file is not among those listed, with any up axis."""
    files = {entry.content for entry in listed}
    return [entry for entry in before if entry.content not in files]


def _tolerated(entries: Sequence[Entry], least: int) -> float:
    return min(max(LOSS_SHARE * len(entries), least), MOST_LOST)
