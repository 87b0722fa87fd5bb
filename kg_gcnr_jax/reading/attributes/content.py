"""The words and the vectors in the tables of items and entities. Those of users are never read."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
from kg_gcnr_jax.tables.cells import NULL_WORDS

LONGEST_CELL = 5000  # Characters that are read of one text.


class Description(NamedTuple):
    """Items, entities or users with a new row, and the columns whose old values it replaces."""

    ids: Ids
    columns: list[str]


class _Counted(NamedTuple):
    rows: np.ndarray
    words: list[str]
    counts: Matrix  # [place in `rows`, word]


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

        Both have the same list of words.
        """
        content, renamed = dataset.content, self._renamed(dataset, old_names)
        if not (self._texts or self._vectors or renamed or described):
            return content, content
        counted = [(key, _counted(column, dataset)) for key, column in self._texts]
        if renamed:
            rows = np.fromiter(renamed, np.int32)
            counted.append((NAME, _Counted(rows, *count_words(list(renamed.values())))))
        before = _with_words(content, (word for _, one in counted for word in one.words))
        replaced = {
            _key(one.ids.kind, c): one.ids.rows(dataset) for one in described for c in one[1]
        }
        replaced[NAME] = np.fromiter(renamed, np.int32)
        after = _with_counts(_cleared(before, replaced), counted, dataset.entities.stop)
        for key, column in self._vectors:
            after = self._with_vectors(after, key, column, dataset)
        return after, before

    def _renamed(self, dataset: Dataset, old_names: Mapping[int, str]) -> dict[int, str]:
        """The name of an attribute value is left out: its words come with its column."""
        if dataset.names is old_names or self.reading.options.content == "off":
            return {}
        columns = (column for kind in dataset.rules.attributes.values() for column in kind)
        values = set(value_rows(dataset, columns))
        new = (pair for pair in dataset.names.items() if old_names.get(pair[0]) != pair[1])
        return {row: name[:LONGEST_CELL] for row, name in new if row not in values}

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


def _counted(column: AttributeColumn, dataset: Dataset) -> _Counted:
    cells = pc.if_else(pc.is_in(column.cells, pa.array(NULL_WORDS)), "", column.cells)
    texts = Ids.of("cell", pc.utf8_slice_codeunits(cells, 0, LONGEST_CELL))
    words, counts = count_words(texts.distinct)
    rows = column.owners.rows(dataset)
    return _Counted(rows[rows != UNKNOWN], words, counts[texts.codes[rows != UNKNOWN]])


def _with_words(content: Content, more: Iterable[str]) -> Content:
    words = content.words + sorted(set(more).difference(content.words))
    texts = {
        key: Matrix((one.data, one.indices, one.indptr), shape=(one.shape[0], len(words)))
        for key, one in content.texts.items()
    }
    return dataclasses.replace(content, words=words, texts=texts)


def _with_counts(content: Content, counted: list[tuple[str, _Counted]], num_rows: int) -> Content:
    vocabulary, texts = Vocabulary(content.words), dict(content.texts)
    for key, (rows, words, counts) in counted:
        owners = np.repeat(rows, np.diff(counts.indptr))
        entries = (counts.data, (owners, vocabulary.rows(words)[counts.indices]))
        new = Matrix(entries, shape=(num_rows, len(vocabulary)))
        texts[key] = texts[key] + new if key in texts else new
    return dataclasses.replace(content, texts=texts)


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
    """Takes the words of a phrase, such as a user's id, out of each text that has them all."""
    vocabulary, texts = Vocabulary(content.words), dict(content.texts)
    for columns in (np.unique(vocabulary.rows(words_of(phrase))) for phrase in phrases):
        for key, counts in texts.items() if len(columns) and UNKNOWN not in columns else ():
            owners, in_phrase = counts.tocoo().row, np.isin(counts.indices, columns)
            has_all = np.bincount(owners[in_phrase], minlength=counts.shape[0]) == len(columns)
            texts[key] = _without_entries(counts, in_phrase & has_all[owners])
    return dataclasses.replace(content, texts=texts)
