"""The words and the vectors in the tables of items and entities. Those of users are never read."""

import collections
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.content.words import count_words, words_of
from kg_gcnr_jax.dataset.content import NAME, Content, Matrix
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.rules import AttributeRule
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, Vocabulary
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.attributes.facts import AttributeColumn, value_rows
from kg_gcnr_jax.reading.attributes.rules import is_code
from kg_gcnr_jax.reading.attributes.vectors import read_vectors
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import Ids
from kg_gcnr_jax.tables.cells import NULL_WORDS, Column

LONGEST_CELL = 5000  # Characters that are read of one text.
CELLS_AT_ONCE = 5000


class Description(NamedTuple):
    """Items, entities or users with a new row, and the columns whose old values it replaces."""

    ids: Ids
    columns: list[str]


class _WordCounter:
    """Counts the words of columns a part at a time. New words follow the known ones."""

    def __init__(self, words: list[str]) -> None:
        self._places = {word: place for place, word in enumerate(words)}
        self._entries: dict[str, list[tuple[np.ndarray, ...]]] = collections.defaultdict(list)

    def add(self, key: str, rows: np.ndarray, cells: Column | pa.Array) -> None:
        for start in range(0, len(rows), CELLS_AT_ONCE):
            texts = Ids.of("cell", cells[start : start + CELLS_AT_ONCE])
            cut = ["" if text in NULL_WORDS else text[:LONGEST_CELL] for text in texts.distinct]
            words, by_text = count_words(cut)
            places = [self._places.setdefault(word, len(self._places)) for word in words]
            counts = by_text[texts.codes].tocoo()
            entries = rows[start + counts.row], np.array(places, np.int32)[counts.col], counts.data
            self._entries[key].append(tuple(one[entries[0] != UNKNOWN] for one in entries))

    def widened(self, content: Content) -> Content:
        texts = {
            key: Matrix((of.data, of.indices, of.indptr), shape=(of.shape[0], len(self._places)))
            for key, of in content.texts.items()
        }
        return dataclasses.replace(content, words=list(self._places), texts=texts)

    def added_to(self, content: Content, num_rows: int) -> Content:
        texts = dict(content.texts)
        for key in list(self._entries):
            rows, words, counts = map(np.concatenate, zip(*self._entries.pop(key), strict=True))
            new = Matrix((counts, (rows, words)), shape=(num_rows, len(self._places)))
            texts[key] = texts[key] + new if key in texts else new
        return dataclasses.replace(content, texts=texts)


@dataclasses.dataclass
class ContentCells:
    """Gathers the columns while the tables are read, and places them once the nodes have rows."""

    reading: Reading
    _texts: list[tuple[str, AttributeColumn]] = dataclasses.field(default_factory=list)
    _vectors: list[tuple[str, AttributeColumn]] = dataclasses.field(default_factory=list)

    def add(self, column: AttributeColumn, rule: AttributeRule) -> None:
        if column.owners.kind == "user" or self.reading.options.content == "off":
            if not rule.makes_nodes:
                self.reading.notes.append(f"{column.place}: left out as {rule.contents}.")
            return
        key = _key(column.owners.kind, column.title)
        if rule.kind == "vector":
            self._vectors.append((key, column))
        elif rule.kind in ("text", "category") and not is_code(column.title):
            self._texts.append((key, column))
        if rule.kind == "text":
            fate = "left out as codes" if is_code(column.title) else "read as words"
            self.reading.notes.append(f"{column.place}: {fate}.")

    def placed(
        self, dataset: Dataset, old_names: Mapping[int, str], described: Sequence[Description]
    ) -> tuple[Content, Content]:
        """The dataset's content with these columns and its new names; and without them.

        Both have the same list of words. The columns are let go, to free their memory.
        """
        content, renamed = dataset.content, self._renamed(dataset, old_names)
        if not (self._texts or self._vectors or renamed or described):
            return content, content
        replaced = {
            _key(ids.kind, column): ids.rows(dataset)
            for ids, columns in described
            for column in columns
        } | {NAME: np.fromiter(renamed, np.int32)}
        counter = _WordCounter(content.words)
        counter.add(NAME, replaced[NAME], pa.array(renamed.values(), pa.string()))
        while self._texts:
            key, column = self._texts.pop(0)
            counter.add(key, column.owners.rows(dataset), column.cells)
        before = counter.widened(content)
        after = counter.added_to(_cleared(before, replaced), dataset.entities.stop)
        while self._vectors:
            after = self._with_vectors(after, *self._vectors.pop(0), dataset)
        return after, before

    def _renamed(self, dataset: Dataset, old_names: Mapping[int, str]) -> dict[int, str]:
        """The name of an attribute value is left out: its words come with its column."""
        if dataset.names is old_names or self.reading.options.content == "off":
            return {}
        columns = (column for kind in dataset.rules.attributes.values() for column in kind)
        values = set(value_rows(dataset, columns))
        new = (pair for pair in dataset.names.items() if old_names.get(pair[0]) != pair[1])
        return {row: name for row, name in new if row not in values}

    def _with_vectors(
        self, content: Content, key: str, column: AttributeColumn, dataset: Dataset
    ) -> Content:
        lengths, numbers = read_vectors(column.cells, column.place)
        if key not in content.vectors and not (self.reading.is_first and lengths.any()):
            return content
        owners, lengths = column.owners.take(np.flatnonzero(lengths)), lengths[lengths > 0]
        known = content.vectors.get(key)
        width = int(np.bincount(lengths).argmax()) if known is None else known.shape[1]
        if known is None and np.mean(lengths == width) < 0.9:
            self.reading.notes.append(f"{column.place}: left out, as its lists differ in length.")
            return content
        _require(lengths == width, column.place, owners, f"does not have {width:,} numbers")
        given, rows = numbers.reshape(-1, width), owners.rows(dataset)
        _require(np.isfinite(given).all(1), column.place, owners, "has a gap or an infinity")
        shape = (dataset.num_candidates, width)
        vectors = np.zeros(shape, np.float32) if known is None else known.copy()
        usable = (rows != UNKNOWN) & (rows < len(vectors))
        vectors[rows[usable]] = given[usable]
        note = f"{column.place}: {usable.sum():,} vector(s) of {width:,} numbers"
        unused = f"; left out {np.sum(~usable):,} of entities that are never answers"
        self.reading.notes.append(f"{note}{'' if usable.all() else unused}.")
        return dataclasses.replace(content, vectors=content.vectors | {key: vectors})


def _key(kind: str, title: str) -> str:
    """An item and its linked entity share a row, and may each have a column of one title."""
    return f"{kind}:{title}"


def _require(holds: np.ndarray, place: str, owners: Ids, fault: str) -> None:
    if not holds.all():
        raise InputError(
            f"{place}: the vector of {owners.cells()[holds.argmin()]} {fault}.\n"
            "Make all vectors with one model, or leave that cell empty."
        )


def _cleared(content: Content, rows: Mapping[str, np.ndarray]) -> Content:
    texts, vectors = dict(content.texts), dict(content.vectors)
    for key in texts.keys() & rows.keys():
        texts[key] = _without_entries(texts[key], np.isin(texts[key].tocoo().row, rows[key]))
    for key in vectors.keys() & rows.keys():
        vectors[key] = vectors[key] * ~np.isin(np.arange(len(vectors[key])), rows[key])[:, None]
    return dataclasses.replace(content, texts=texts, vectors=vectors)


def _without_entries(counts: Matrix, gone: np.ndarray) -> Matrix:
    counts = counts.copy()
    counts.data[gone] = 0
    counts.eliminate_zeros()
    return counts


def without_phrases(content: Content, phrases: Collection[str]) -> Content:
    """Takes the words of a phrase, such as a user's id, out of each text that has them all.

    An item's name stays whole, as its display name does.
    """
    vocabulary, texts = Vocabulary(content.words), dict(content.texts)
    for columns in (np.unique(vocabulary.rows(words_of(phrase))) for phrase in phrases):
        for key in texts.keys() - {NAME} if len(columns) and UNKNOWN not in columns else ():
            counts = texts[key]
            owners, in_phrase = counts.tocoo().row, np.isin(counts.indices, columns)
            has_all = np.bincount(owners[in_phrase], minlength=counts.shape[0]) == len(columns)
            texts[key] = _without_entries(counts, in_phrase & has_all[owners])
    return dataclasses.replace(content, texts=texts)
