"""From the user's ids to rows, checked on the host, with a note for each fallback."""

import collections
import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset, Edges
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, Vocabulary
from kg_gcnr_jax.errors import InputError, did_you_mean

BLANK = "?"  # The end of a fact that is asked for.
MOST_HINTS = 200_000  # Near matches are looked for among this many ids.


def is_table(source: Any) -> bool:
    """A path, a data frame or a mapping of columns, as against a list of ids or rows."""
    frame = hasattr(source, "columns") or hasattr(source, "column_names")
    return frame or isinstance(source, str | os.PathLike | Mapping)


@dataclasses.dataclass
class Asking:
    """The look-ups of one call."""

    dataset: Dataset
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def guest(self) -> int:
        return self.dataset.num_nodes

    @property
    def answer_kind(self) -> str:
        return "item" if self.dataset.recommends else "entity"

    def vocabulary(self, kind: str) -> Vocabulary:
        return getattr(self.dataset, "entities" if kind == "entity" else f"{kind}s")

    def columns(self, source: Any, *names: str) -> list[list[str]]:
        """The named columns of a table, or of a list of rows; for one name, of a list of ids."""
        if is_table(source):
            from kg_gcnr_jax.tables.table import read_columns

            return read_columns(source, names, self.dataset.options)
        rows = [row if _is_row(row) or len(names) > 1 else [row] for row in source]
        for row in rows:
            if not _is_row(row) or len(row) != len(names):
                raise InputError(f"{row!r} is not a row of ({', '.join(names)}).")
        return [[str(row[place]) for row in rows] for place in range(len(names))]

    def exactly(self, kind: str, ids: Iterable[Any]) -> np.ndarray:
        """Rows; an id that no input names is an error."""
        ids = [str(id_) for id_ in ids]
        rows = self.vocabulary(kind).rows(ids)
        if (rows == UNKNOWN).any():
            wrong = ids[int(np.argmax(rows == UNKNOWN))]
            raise InputError(f"There is no {kind} {wrong}. {self._hint(kind, wrong)}".strip())
        return rows

    def leniently(self, kind: str, ids: Sequence[str], fate: str) -> np.ndarray:
        """Rows, with the guest's for an id that no input names. `fate` goes in the note."""
        rows = self.vocabulary(kind).rows(ids)
        if unknown := list(
            dict.fromkeys(ids[row] for row in np.flatnonzero(rows == UNKNOWN).tolist())
        ):
            self.notes.append(
                f"{len(unknown):,} unknown {kind} id(s), such as {unknown[0]}: {fate}."
            )
        return np.where(rows == UNKNOWN, self.guest, rows).astype(np.int32)

    def heads(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        return self.leniently(kind, ids, "answered as having no history")

    def among(self, candidates: Any, where: Mapping[str, str] | None = None) -> np.ndarray | None:
        """[candidate]: those that are listed and meet the conditions; None for all."""
        if candidates is None and not where:
            return None
        among = np.ones(self.dataset.num_candidates, bool)
        if candidates is not None:
            ids = self._id_column(candidates)
            among &= self._mask(self.leniently(self.answer_kind, ids, "left out of the candidates"))
            if ids and not among.any():
                raise InputError(f"The model knows none of the candidates, such as {ids[0]}.")
        if where:
            from kg_gcnr_jax.reading.attributes.facts import items_where

            among &= self._mask(items_where(self.dataset, where))
        return among

    def exclusions(self, exclude: Any) -> tuple[np.ndarray, Edges]:
        """The items closed to everyone, and those closed to one user, by a (user, item) table."""
        fate = "nothing to exclude"
        exclude = exclude if is_table(exclude) else list(() if exclude is None else exclude)
        if self._names_users(exclude):
            pairs = self.columns(exclude, "user", "item")
            users, items = (
                self.leniently(*ids, fate) for ids in zip(("user", "item"), pairs, strict=True)
            )
            known = (users != self.guest) & (items != self.guest)
            return self._mask(items[:0]), Edges.of(
                users[known], self.dataset.targets[0], items[known]
            )
        return self._mask(self.leniently("item", self._id_column(exclude), fate)), Edges.of()

    def _names_users(self, exclude: Any) -> bool:
        if not is_table(exclude):
            return any(map(_is_row, exclude))
        from kg_gcnr_jax.tables.table import load_table

        table = load_table(exclude, "exclude", ("user", "item"), self.dataset.options, [])
        return "user" in table or (not table.header and len(table.columns) > 1)

    def facts(self, triples: list[list[str]], strict: bool) -> tuple[np.ndarray, np.ndarray]:
        """The heads and relations of (head, relation, tail) columns with one blank in each row."""
        heads, relations, tails = triples
        for row in zip(heads, relations, tails, strict=True):
            if (row[0] == BLANK) == (row[2] == BLANK):
                raise InputError(f"({', '.join(row)}) must have {BLANK} as its head or its tail.")
        backward = np.array([head == BLANK for head in heads], bool)
        given = [tail if head == BLANK else head for head, tail in zip(heads, tails, strict=True)]
        rows = self.exactly("entity", given) if strict else self.heads("entity", given)
        return rows, self.targets(relations) + len(self.dataset.relations) * backward

    def targets(self, relations: Sequence[str]) -> np.ndarray:
        rows = self.exactly("relation", relations)
        if not (trained := np.isin(rows, self.dataset.targets)).all():
            name = relations[int(np.argmin(trained))]
            raise InputError(
                f"The relation {name} is background: the model was not trained to complete it.\n"
                "Train again with its facts in train, and with it as the --target."
            )
        return rows

    def _id_column(self, source: Any) -> list[str]:
        return self.columns(source, self.answer_kind)[0]

    def _mask(self, rows: np.ndarray) -> np.ndarray:
        mask = np.zeros(self.guest + 1, bool)
        mask[rows] = True
        return mask[: self.dataset.num_candidates]

    def _hint(self, kind: str, wrong: str) -> str:
        """People type names as well as ids, so both are searched."""
        vocabulary, names = self.vocabulary(kind), {} if kind == "relation" else self.dataset.names
        named = collections.defaultdict(list)
        for row, name in names.items():
            if vocabulary.start <= row < vocabulary.stop and wrong.casefold() in name.casefold():
                named[len(name)].append(f"{vocabulary.id(row)} ({name})")
        if matches := [match for length in sorted(named) for match in named[length]]:
            return f"Did you mean {' or '.join(matches[:3])}?"
        return did_you_mean(wrong, vocabulary.ids[:MOST_HINTS])


def _is_row(entry: Any) -> bool:
    return isinstance(entry, Sequence | np.ndarray) and not isinstance(entry, str | bytes)
