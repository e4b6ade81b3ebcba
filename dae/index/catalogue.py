"""The SQLite file in which a run or an index keeps its models.

    method     the digest of the method, and the up axis that was last asked for
    contents   what a method made of one mesh file, under a key that follows the file's content
    parts      the bulky rest of each content: its "mesh", its "shape" for fitting, its "views"
    models     the searchable names, each with the key of its content

Contents are added a few at a time, and `models` is replaced in one last transaction. A reader
therefore sees the last finished catalogue, and a writer that was cut off finds its work again.
"""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dae.support.storage import FORMAT, Tensors, check_format, pack, unpack

CATALOGUE_FILE = "catalogue.sqlite"
WAIT_SECONDS = 60  # for another process's transaction

SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE method (digest TEXT NOT NULL, up TEXT);
CREATE TABLE contents (key TEXT PRIMARY KEY, summary BLOB NOT NULL);
CREATE TABLE parts (key TEXT, kind TEXT, data BLOB NOT NULL, PRIMARY KEY (key, kind));
CREATE TABLE models (name TEXT PRIMARY KEY, label TEXT, stamp TEXT, key TEXT);
PRAGMA user_version = {FORMAT};
"""


class Entry(NamedTuple):
    """A searchable model. `stamp` tells cheaply whether its file has changed."""

    name: str
    label: str
    stamp: str
    key: str


class Content(NamedTuple):
    """The `summary` is read when an index opens, and the `parts` when they are needed."""

    summary: Tensors
    parts: Mapping[str, Tensors]


class Catalogue:
    """An open catalogue, safe to share between threads.

    `method` is the digest of the method that describes the models, and must be the file's own.
    """

    def __init__(self, folder: Path, method: str, create: bool = False) -> None:
        self.path, self._lock = folder / CATALOGUE_FILE, threading.Lock()
        address = f"{self.path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._errors():  # "rw" may undo a killed writer's transaction, yet opens read-only too
            self._db = sqlite3.connect(address, WAIT_SECONDS, check_same_thread=False, uri=True)
        [(version,)] = self._select("PRAGMA user_version")
        if version == 0 and create:
            with self._errors(), self._db:
                self._db.executescript(SCHEMA)
                self._db.execute("INSERT INTO method VALUES (?, NULL)", [method])
        elif version == 0:
            raise ValueError(f"{self.path}: is empty; run the command that made it again")
        else:
            check_format(version, self.path)
        if self._select("SELECT digest FROM method") != [(method,)]:
            raise ValueError(f"{self.path}: was made by another method than the one beside it")

    def close(self) -> None:
        self._db.close()

    @property
    def up(self) -> str | None:
        """The up axis that was given to `publish`."""
        return self._select("SELECT up FROM method")[0][0]

    def entries(self) -> list[Entry]:
        """The searchable models, by name."""
        return list(map(Entry._make, self._select("SELECT * FROM models ORDER BY name")))

    def summaries(self) -> list[tuple[Entry, Tensors]]:
        """`entries`, each with its summary."""
        query = "SELECT models.*, summary FROM models LEFT JOIN contents USING (key) ORDER BY name"
        return [(Entry(*row), unpack(data, self.path)) for *row, data in self._select(query)]

    def part(self, key: str, kind: str) -> Tensors:
        """One part of a content."""
        rows = self._select("SELECT data FROM parts WHERE key = ? AND kind = ?", key, kind)
        if not rows:
            raise ValueError(f"{self.path}: has changed since it was opened; open it again")
        return unpack(rows[0][0], self.path)

    def stored_keys(self) -> set[str]:
        """The keys of all contents, in use or not."""
        return {key for (key,) in self._select("SELECT key FROM contents")}

    def add(self, contents: Mapping[str, Content]) -> None:
        """Store contents by key, all or none."""
        with self._lock, self._errors(), self._db:
            for key, (summary, parts) in contents.items():
                self._db.execute("REPLACE INTO contents VALUES (?, ?)", (key, pack(summary)))
                rows = [(key, kind, pack(part)) for kind, part in parts.items()]
                self._db.executemany("REPLACE INTO parts VALUES (?, ?, ?)", rows)

    def publish(self, entries: Iterable[Entry], up: str | None = None) -> None:
        """Make these the searchable models, and drop the contents that none of them uses."""
        with self._lock, self._errors(), self._db:
            self._db.execute("UPDATE method SET up = ?", [up])
            self._db.execute("DELETE FROM models")
            self._db.executemany("INSERT INTO models VALUES (?, ?, ?, ?)", entries)
            self._db.execute("DELETE FROM contents WHERE key NOT IN (SELECT key FROM models)")
            self._db.execute("DELETE FROM parts WHERE key NOT IN (SELECT key FROM models)")

    def _select(self, query: str, *values: str) -> Sequence[tuple]:
        with self._lock, self._errors():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # a full disk, a lock, a missing file
            raise OSError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.path}: the file is damaged ({error})") from error
