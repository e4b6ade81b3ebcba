"""The SQLite file in which a run or an index keeps its models.

    method     the digest of the method, and the up axis of the first source
    contents   what a method made of one mesh file, under a key that follows the file's content
    parts      the bulky rest of each content: its "mesh", its "shape" for fitting, its "views"
    models     the searchable names, each with the key of its content
    sources    in an index, the folders and zips that it follows
    units      the unit of length of each source that has one
    tables     the path of each source's table, if it has one
    rows       for each model in such a table, its row and its true size, as JSON
    origins    the source of each model that is not from the first

Contents are added a few at a time, and `models` is replaced in one last transaction. A reader
therefore sees the last finished catalogue, and a writer that was cut off finds its work again.
Contents that no model uses any more are deleted only while no reader is there to miss them.
"""

import json
import os
import re
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import NamedTuple

from dae.data.products import Product
from dae.support.errors import InputError
from dae.support.storage import FORMAT, Tensors, check_format, is_intact, pack, unpack

CATALOGUE_FILE = "catalogue.sqlite"
READERS_FILE = ".readers"  # an empty database, for SQLite's shared locks, which work everywhere
WAIT_SECONDS = 60  # for another process's transaction
PARTS = ("mesh", "shape", "views")

SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE method (digest TEXT NOT NULL, up TEXT);
CREATE TABLE contents (key TEXT PRIMARY KEY, summary BLOB NOT NULL);
CREATE TABLE parts (key TEXT, kind TEXT, data BLOB NOT NULL, PRIMARY KEY (key, kind));
CREATE TABLE models (name TEXT PRIMARY KEY, label TEXT, stamp TEXT, key TEXT);
PRAGMA user_version = {FORMAT};
"""
WRITERS_SCHEMA = """
CREATE TABLE IF NOT EXISTS sources (number INTEGER PRIMARY KEY, path BLOB, prefix TEXT, up TEXT);
CREATE TABLE IF NOT EXISTS origins (name TEXT PRIMARY KEY, source INTEGER);
CREATE TABLE IF NOT EXISTS units (source INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE IF NOT EXISTS tables (source INTEGER PRIMARY KEY, path BLOB);
CREATE TABLE IF NOT EXISTS rows (name TEXT PRIMARY KEY, data TEXT);
"""


class Entry(NamedTuple):
    """A searchable model. `stamp` tells cheaply whether its file has changed."""

    name: str
    label: str
    stamp: str
    key: str

    @property
    def axis(self) -> str:
        """In an index, the key is the file's upward axis and then its `content`."""
        return self.key.partition(" ")[0]

    @property
    def content(self) -> str:
        """Equal for equal files."""
        return self.key.partition(" ")[2]


class Content(NamedTuple):
    """The `summary` is read when an index opens, and the `parts` when they are needed."""

    summary: Tensors
    parts: Mapping[str, Tensors]


class Source(NamedTuple):
    """A folder, zip or file of meshes, whose models' names start with `prefix`.

    `path` is None for the first source of an index that has not recorded it.
    """

    number: int
    path: Path | None
    prefix: str
    up: str | None
    units: str | None = None
    table: Path | None = None


class Row(NamedTuple):
    """A model's row in a table, and what follows from it.

    `size` is its true diagonal in metres, or 0. `stretch` scales the axes of its unit mesh to those
    of a unit mesh with the true proportions.
    """

    product: Product
    size: float = 0.0
    stretch: Sequence[float] = (1.0, 1.0, 1.0)


class Catalogue:
    """An open catalogue, safe to share between threads.

    `method` is the digest of the method that describes the models, and must be the file's own.
    """

    def __init__(self, folder: Path, method: str, write: bool = False) -> None:
        self.path, self._lock = folder / CATALOGUE_FILE, threading.Lock()
        self._connections: list[sqlite3.Connection] = []
        self.close = weakref.finalize(self, _close_all, self._connections)
        with self._errors():  # "rw" may undo a killed writer's transaction, yet opens read-only too
            self._db = _connect(self.path, "rwc" if write else "rw")
        self._connections.append(self._db)
        [(version,)] = self._select("PRAGMA user_version")
        if version == 0 and write:
            with self._errors(), self._db:
                self._db.executescript(SCHEMA)
                self._db.execute("INSERT INTO method VALUES (?, NULL)", [method])
        elif version == 0:
            raise ValueError(f"{self.path}: is empty; run the command that made it again")
        else:
            check_format(version, self.path)
        if self._select("SELECT digest FROM method") != [(method,)]:
            raise ValueError(f"{self.path}: was made by another method than the one beside it")
        if write:
            with self._errors():
                self._db.executescript(WRITERS_SCHEMA)

    # Reading

    def hold(self) -> None:
        """Keep writers from deleting any content, until this catalogue is closed."""
        with suppress(sqlite3.Error):  # a folder that cannot be written is not being updated either
            self._connections.append(lock := _connect(self.path.with_name(READERS_FILE), "rwc"))
            lock.execute("BEGIN")
            lock.execute("SELECT * FROM sqlite_master")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let several reads see one state of the file."""
        self._select("BEGIN")
        try:
            yield
        finally:
            self._select("ROLLBACK")

    @property
    def version(self) -> int:
        """Changes whenever someone else has written."""
        return self._select("PRAGMA data_version")[0][0]

    def entries(self) -> list[Entry]:
        """The searchable models, by name."""
        return list(map(Entry._make, self._select("SELECT * FROM models ORDER BY name")))

    def summaries(self) -> list[tuple[Entry, Tensors]]:
        """`entries`, each with its summary."""
        rows = self._select(
            "SELECT models.*, CAST(summary AS BLOB) FROM models LEFT JOIN contents USING (key) "
            "ORDER BY name"
        )
        return [(entry := Entry(*row), self._unpacked(data, entry)) for *row, data in rows]

    def summary(self, entry: Entry) -> Tensors:
        """The summary of a model's content, whether or not that is searchable yet."""
        query = "SELECT CAST(summary AS BLOB) FROM contents WHERE key = ?"
        return self._unpacked(
            rows[0][0] if (rows := self._select(query, entry.key)) else None, entry
        )

    def part(self, entry: Entry, kind: str) -> Tensors:
        """One of the PARTS of a model's content."""
        return self._unpacked(self._blob(entry.key, kind), entry)

    def intact_keys(self) -> set[str]:
        """The keys of the contents, in use or not, that are whole. It reads them all."""
        return {
            key
            for key, summary in self._select("SELECT key, CAST(summary AS BLOB) FROM contents")
            if is_intact(summary) and all(is_intact(self._blob(key, kind)) for kind in PARTS)
        }

    def rows(self) -> dict[str, Row]:
        """By name, the models that have a row in a table."""
        try:
            found = {name: json.loads(data) for name, data in self._all("rows")}
            return {name: Row(Product(**cells), *rest) for name, (cells, *rest) in found.items()}
        except (ValueError, TypeError) as error:
            raise ValueError(f"{self.path}: the file is damaged in its table's rows") from error

    def sources(self) -> dict[Source, list[Entry]]:
        """Each source with its models. There is always a first."""
        found = {0: Source(0, None, "", self._select("SELECT up FROM method")[0][0])}
        units = dict(self._all("units"))
        tables = {number: Path(os.fsdecode(path)) for number, path in self._all("tables")}
        for number, path, prefix, up in self._all("sources"):
            place = Path(os.fsdecode(path))
            found[number] = Source(number, place, prefix, up, units.get(number), tables.get(number))
        origins = dict(self._all("origins"))
        members: dict[Source, list[Entry]] = {source: [] for source in found.values()}
        for entry in self.entries():
            members[found[origins.get(entry.name, 0)]].append(entry)
        return members

    # Writing

    def add(self, contents: Mapping[str, Content]) -> None:
        """Store contents by key, all or none."""
        with self._transaction():
            for key, (summary, parts) in contents.items():
                self._db.execute("REPLACE INTO contents VALUES (?, ?)", (key, pack(summary)))
                rows = [(key, kind, pack(parts[kind])) for kind in PARTS]
                self._db.executemany("REPLACE INTO parts VALUES (?, ?, ?)", rows)

    def remember(self, source: Source) -> None:
        """Record a source before any work on it, so that a rerun needs none of its options."""
        with self._transaction():
            self._put(source)

    def publish(self, members: Mapping[Source, Iterable[Entry]], rows: Mapping[str, Row]) -> None:
        """Make these the sources, and theirs the searchable models, with `rows` by name."""
        with self._transaction():
            for table in "models", "sources", "units", "tables", "rows", "origins":
                self._db.execute(f"DELETE FROM {table}")
            for source, entries in members.items():
                self._put(source)
                for entry in entries:
                    self._db.execute("INSERT INTO models VALUES (?, ?, ?, ?)", entry)
                    if row := rows.get(entry.name):
                        data = json.dumps([asdict(row.product), row.size, row.stretch])
                        self._db.execute("INSERT INTO rows VALUES (?, ?)", (entry.name, data))
                    if source.number:
                        self._db.execute(
                            "INSERT INTO origins VALUES (?, ?)", (entry.name, source.number)
                        )
        if not self._has_readers():  # whoever comes after this finds the new models
            with self._transaction():
                for table in "contents", "parts":
                    self._db.execute(
                        f"DELETE FROM {table} WHERE key NOT IN (SELECT key FROM models)"
                    )

    def _put(self, source: Source) -> None:
        if source.path:
            row = source.number, os.fsencode(source.path), source.prefix, source.up
            self._db.execute("REPLACE INTO sources VALUES (?, ?, ?, ?)", row)
        if source.units:
            self._db.execute("REPLACE INTO units VALUES (?, ?)", (source.number, source.units))
        if source.table:
            table = os.fsencode(source.table)
            self._db.execute("REPLACE INTO tables VALUES (?, ?)", (source.number, table))
        if not source.number:
            self._db.execute("UPDATE method SET up = ?", [source.up])

    def _has_readers(self) -> bool:
        try:
            with closing(_connect(self.path.with_name(READERS_FILE), "rwc", wait=0)) as lock:
                lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            return True
        return False

    def _all(self, table: str) -> Sequence[tuple]:
        """A table that only writers create, so that an older file may lack it."""
        exists = self._select("SELECT * FROM sqlite_master WHERE name = ?", table)
        return self._select(f"SELECT * FROM {table}") if exists else []

    def _blob(self, key: str, kind: str) -> bytes | None:
        query = "SELECT CAST(data AS BLOB) FROM parts WHERE key = ? AND kind = ?"
        return rows[0][0] if (rows := self._select(query, key, kind)) else None

    def _unpacked(self, data: bytes | None, entry: Entry) -> Tensors:
        if data is None or not is_intact(data):
            raise InputError(f"{self.path}: the model {entry.name} is damaged", "damaged_model")
        return unpack(data)

    def _select(self, query: str, *values: str) -> Sequence[tuple]:
        with self._lock, self._errors():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, self._errors(), self._db:
            yield

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # a full disk, a lock, a missing file
            raise OSError(f"{self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self.path}: the file is damaged ({error})") from error


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a URI with a host, so a Windows share's server goes into the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


def _connect(path: Path, mode: str, wait: float = WAIT_SECONDS) -> sqlite3.Connection:
    address = f"{sqlite_uri(path.absolute())}?mode={mode}"
    return sqlite3.connect(address, wait, check_same_thread=False, uri=True)


def _close_all(connections: list[sqlite3.Connection]) -> None:
    for connection in connections:
        connection.close()
