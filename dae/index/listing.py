"""From a collection's files to a catalogue's entries, reading as few of them as possible."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from dae.data.models import label_of
from dae.data.products import Product
from dae.data.upright import guess_axes
from dae.index.catalogue import Entry, Row, Source
from dae.support.parallel import thread_map
from dae.support.progress import track
from render.collection import Collection
from render.formats.read import GLTF_SUFFIXES

UNREAD = "unread"  # in a key, in place of the axis; describing the file will report the cause
GUESSED, STATED = "guessed", "stated"  # a stamp's first word. Format 1 has the axis there


@dataclass(frozen=True)
class Listing:
    """A collection, beside the models and rows that a catalogue had `before`, by name.

    `intact` holds the keys of the contents that are whole.
    """

    collection: Collection
    before: Mapping[str, Entry]
    rows: Mapping[str, Row]
    intact: Set[str]

    def files(self, files: Sequence[str], prefix: str, same_place: bool) -> list[Entry]:
        """An entry for each file, as yet with no class and no axis.

        Unless the collection is in the `same_place` as before, equal times of change prove nothing.
        """
        trusted = same_place or self.collection.is_zip

        def entry_of(file: str) -> Entry:
            name, stamp = prefix + file, self.collection.stamp(file)
            was = self.before.get(name)
            if trusted and was and was.stamp.partition(" ")[2] == stamp and was.key in self.intact:
                return Entry(name, "", stamp, f"? {was.content}")
            try:
                return Entry(name, "", stamp, f"? {self.collection.content_key(file)}")
            except ValueError:
                return Entry(name, "", stamp, f"{UNREAD} {name}")

        return list(track(thread_map(entry_of, files), "checking files", len(files)))

    def completed(
        self, entries: Sequence[Entry], source: Source, products: Mapping[str, Product], anew: bool
    ) -> list[Entry]:
        """The entries of `files` with their classes and axes.

        A file keeps an axis that nobody stated, also under a new name, unless asked `anew`.
        """
        by_file = {entry.name.removeprefix(source.prefix): entry for entry in entries}
        by_content = {entry.content: entry for entry in self.before.values()}
        stated, kept, unknown = {}, {}, []
        for file, entry in by_file.items():
            product, was = products.get(file, Product()), self.before.get(entry.name)
            was = was if was and was.content == entry.content else by_content.get(entry.content)
            if entry.axis == UNREAD:
                continue
            if was and not anew and self._stands(was, product, source):
                kept[file] = was
            elif axis := product.up or source.up:
                stated[file] = axis
            else:
                unknown.append(file)
        axes = stated | {file: was.axis for file, was in kept.items()}
        axes |= guess_axes(self.collection, unknown, products, self.collection.load, list(kept))

        def complete(file: str, entry: Entry) -> Entry:
            how = kept[file].stamp.partition(" ")[0] if file in kept else GUESSED
            stamp = f"{STATED if file in stated else how} {entry.stamp}"
            key = f"{axes[file]} {entry.content}" if file in axes else f"{UNREAD} {entry.name}"
            return Entry(entry.name, label_of(self.collection, file, products), stamp, key)

        return [complete(file, entry) for file, entry in by_file.items()]

    def _stands(self, was: Entry, product: Product, source: Source) -> bool:
        """Whether nothing that an earlier model's axis depended on has changed."""
        how, row = was.stamp.partition(" ")[0], self.rows.get(was.name, Row(Product()))
        if product.up or how == STATED:
            return False
        if source.up:  # in format 1, a source's axis did not apply to glTF
            return how != GUESSED and was.name.lower().endswith(GLTF_SUFFIXES)
        return list(row.product.sides) == list(product.sides)
