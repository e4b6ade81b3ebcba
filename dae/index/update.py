"""Keep an index in step with collections of meshes, and never lose a model by accident."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

from dae.data.lengths import check_units
from dae.data.products import Product, read_products
from dae.index import sources
from dae.index.catalogue import Catalogue, Content, Entry, Row, Source
from dae.index.describe import Job, Outcome, describe_file, row_of, store
from dae.index.listing import UNREAD, Listing
from dae.kernels import choose_backend
from dae.methods.saved import METHOD_FILE, RUN_FILE, load_method, method_digest
from dae.support.errors import InputError, warn
from dae.support.parallel import thread_map
from dae.support.progress import say, track
from dae.support.storage import check_unused, sole_writer, write_atomically
from render.collection import Collection, named_axis
from render.depth import choose_renderer
from render.mesh import Mesh, Model


@dataclass
class Changes:
    """The names that an update added, updated and removed. `skipped` names files with causes."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    unchanged: int = 0

    def __str__(self) -> str:
        return (
            f"{len(self.added)} added, {len(self.updated)} updated, {len(self.removed)} removed, "
            f"{self.unchanged} unchanged, {len(self.skipped)} skipped"
        )


def update_index(
    run: str | PathLike[str],
    meshes: str | PathLike[str],
    out: str | PathLike[str],
    *,
    up: str | None = None,
    units: str | None = None,
    table: str | PathLike[str] | None = None,
    add: bool = False,
    prune: bool = False,
    device: str = "auto",
    renderer: str = "auto",
    scheduler: str | None = None,
) -> Changes:
    """Make `out` an index of `meshes` by the method of `run`, describing only what is new.

    A broken file is reported, and keeps its earlier model. `up` is the files' upward axis,
    which is otherwise, or with "auto", found for each.
    `units` ("m", "cm", "mm" or "in") says that they are at their true size, which their poses then
    keep. `table` is a CSV file with a row for each. All three default to those of their last
    update. With `add`, `meshes` joins the sources that the index has. Only with `prune` may it
    replace them, or lose a large share of its own models.
    `scheduler` is the address of a Dask cluster that does the work.
    """
    run, out, collection = Path(run), Path(out), Collection(meshes)
    named_axis(up)
    check_units(units)
    ops, why = choose_backend("cpu" if scheduler and device != "numpy" else device)
    method = load_method(run, ops, renderer)
    _check_destination(run, out)
    if not scheduler:
        say(f"Device: {why}\nRenderer: {choose_renderer(renderer).describe()}")
    with sole_writer(out):
        _check_destination(run, out)
        if not (out / METHOD_FILE).exists():
            write_atomically(out / METHOD_FILE, (run / METHOD_FILE).read_bytes())
        with closing(Catalogue(out, method_digest(out), write=True)) as catalogue:
            update = _Update(catalogue, collection)
            update.plan(up, units, Path(table).absolute() if table else None, add, prune)
            if scheduler:
                from dae.index.cluster import describe_on_cluster

                how = scheduler, run, device, renderer
                return update.run(partial(describe_on_cluster, *how, collection))
            return update.run(partial(thread_map, partial(describe_file, method, collection)))


def _check_destination(run: Path, out: Path) -> None:
    if (out / RUN_FILE).exists():
        raise InputError(f"{out}: is a run, and an index needs a folder of its own", "out")
    if not (out / METHOD_FILE).exists():
        check_unused(out)
    elif method_digest(out) != method_digest(run):
        raise InputError(f"{out}: was made from another run than {run}", "out")


class _Update:
    """One update of a catalogue from a collection: `plan` it, and then `run` it."""

    source: Source  # the one that the collection is
    listed: list[Entry]  # its files

    def __init__(self, catalogue: Catalogue, collection: Collection) -> None:
        self.catalogue, self.collection = catalogue, collection
        self.members, self.faults = catalogue.sources(), dict[str, str]()
        self.others: sources.Members = {}  # the other sources that stay
        self.before = {entry.name: entry for entries in self.members.values() for entry in entries}
        self.rows, self.products = catalogue.rows(), dict[str, Product]()
        self.intact = catalogue.intact_keys()
        self.listing = Listing(collection, self.before, self.rows, self.intact)

    def plan(
        self, up: str | None, units: str | None, table: Path | None, add: bool, prune: bool
    ) -> None:
        """Find the collection's place in the index, or refuse."""
        members, path = self.members, self.collection.path.resolve()
        first = next(iter(members))
        source = sources.source_at(members, path)
        if source is None and add:
            source = sources.added_source(members, path)
        elif source is None:
            source = sources.moved_source(members, self._list(first))
        if source is None and not prune:
            held = ", ".join(str(each.path or "its first source") for each in members)
            message = f"{path}: is another source than {held}, so nothing was changed"
            raise InputError(message, "source")

        self.others = {s: e for s, e in members.items() if source and s.number != source.number}
        was = source or Source(0, None, "", None)
        self.source = was._replace(
            path=path,
            up=named_axis(up or was.up),
            units=units or was.units,
            table=table or was.table,
        )
        self.products = self._products(remembered=table is None)
        self.listed = self._list(self.source)
        if source and not prune:
            sources.check_loss(path, members.get(source, ()), self.listed + self._unlisted())
        self.listed = self.listing.completed(self.listed, self.source, self.products, bool(up))
        self.faults |= self.collection.unread
        if source:  # one that replaces the others must not pass for them before it has finished
            self.catalogue.remember(self.source)

    def run(self, describe: Callable[[Sequence[Job]], Iterator[Outcome]]) -> Changes:
        """Describe what is new or damaged, and publish the result."""
        intact = self.intact
        new = {entry.key: entry for entry in self.listed if entry.key not in intact}
        causes = self._describe(list(new.values()), describe)
        self.faults |= {e.name: causes[e.key] for e in self.listed if e.key in causes}
        read = [entry for entry in self.listed if entry.key not in causes]
        if not read:
            name, cause = next(iter(self.faults.items()))
            raise ValueError(f"{self.collection.path}: no mesh can be read. {name}: {cause}")

        # What cannot be read now keeps the model that it had.
        broken = [
            self.before[e.name] for e in self.listed if e.key in causes and e.name in self.before
        ]
        kept = [entry for entry in broken + self._unlisted() if entry.key in intact]
        for name in {entry.name for entry in kept} & set(self.faults):
            self.faults[name] += "; its earlier model is kept"
        others = [entry for entries in self.others.values() for entry in entries]
        for entry in others:
            if entry.key not in intact and entry.key not in new:
                self.faults[entry.name] = "it is damaged; index its own source to mend it"
        rows = {e.name: self.rows[e.name] for e in others if e.name in self.rows}
        rows |= self._rows(read + kept)
        self.catalogue.publish({**self.others, self.source: read + kept}, rows)

        changes, staying = Changes(), {entry.name for entry in read + kept + others}
        for entry in read:
            if entry.name not in self.before:
                changes.added.append(entry.name)
            elif entry.key in new or self.before[entry.name].key != entry.key:
                changes.updated.append(entry.name)
            else:
                changes.unchanged += 1
        changes.removed = [name for name in self.before if name not in staying]
        changes.skipped = [f"{name}: {cause}" for name, cause in self.faults.items()]
        return changes

    def _products(self, remembered: bool) -> dict[str, Product]:
        """By file, the rows of the source's table."""
        table, prefix = self.source.table, self.source.prefix
        if table and remembered and not table.exists():
            warn(f"{table}: is gone, so the models keep the rows that they had", "table")
            own = (file for file in self.collection.names if prefix + file in self.rows)
            return {file: self.rows[prefix + file].product for file in own}
        return read_products(table, self.collection, self.source.units) if table else {}

    def _rows(self, entries: Sequence[Entry]) -> dict[str, Row]:
        """By name, the rows of those entries that have one."""
        rows = {}
        for entry in entries:
            if product := self.products.get(entry.name.removeprefix(self.source.prefix)):
                mesh = Mesh(**self.catalogue.part(entry, "mesh"))
                from_file = self.catalogue.summary(entry)["from_file"]
                rows[entry.name] = row_of(product, Model(entry.name, "", mesh, from_file))
        return rows

    def _list(self, source: Source) -> list[Entry]:
        """An entry for each file of the collection, as if it were that source."""
        collection, path = self.collection, self.collection.path.resolve()
        taken = {entry.name for entries in self.others.values() for entry in entries}
        files = []
        for file in collection.names:
            if file != file.encode(errors="replace").decode():
                self.faults[file] = "its name is not valid UTF-8; rename it"
            elif source.prefix + file in taken:
                self.faults[file] = "another source has a model of that name; rename it"
            else:
                files.append(file)
        return self.listing.files(files, source.prefix, bool(sources.source_at(self.members, path)))

    def _unlisted(self) -> list[Entry]:
        """The earlier models under folders that cannot be entered now."""
        folders = tuple(f"{e.name}/" for e in self.listed if e.axis == UNREAD)
        own = (es for s, es in self.members.items() if s.number == self.source.number)
        return [entry for entries in own for entry in entries if entry.name.startswith(folders)]

    def _describe(
        self, new: list[Entry], describe: Callable[[Sequence[Job]], Iterator[Outcome]]
    ) -> dict[str, str]:
        """Store the entries' contents. Returns, by key, why some could not be read."""
        jobs = [Job(entry.name.removeprefix(self.source.prefix), entry.key) for entry in new]
        causes = {}

        def readable() -> Iterator[tuple[str, Content]]:
            for outcome, job in zip(
                track(describe(jobs), "indexing", len(jobs)), jobs, strict=True
            ):
                if isinstance(outcome, str):
                    causes[job.key] = outcome
                else:
                    yield job.key, outcome

        store(self.catalogue, readable())
        return causes
