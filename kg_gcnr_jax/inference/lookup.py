"""From the user's ids to row numbers, checked on the host, with a note for each fallback."""

import dataclasses
import functools
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kg_gcnr_jax.content.searching import near_names
from kg_gcnr_jax.dataset.dataset import NO_EDGES, Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.task import BLANK
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN, Vocabulary
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.ranking.lists import Closed

NO_HISTORY = "answered as having no history"


class UnknownId(InputError):
    """The near matches are searched for only if the message is read: a server names no users."""

    def __init__(self, kind: str, id_: str, hint: Callable[[], str]) -> None:
        super().__init__(f"There is no {kind} {id_}.")
        self.kind, self.cause, self._hint = kind, self.args[0], hint

    def __str__(self) -> str:
        return f"{self.cause} {self._hint()}".strip()

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, (str(self),)


@dataclasses.dataclass
class Lookup:
    """The look-ups of one call. An id that no input names gets the spare row after the last."""

    dataset: Dataset
    notes: list[str] = dataclasses.field(default_factory=list)

    def columns(self, source: Any, *names: str) -> list[list[str]]:
        """The named columns of a table, or of a list of rows; for one name, of a list of ids."""
        if _is_table(source):
            from kg_gcnr_jax.reading.queries import read_columns

            return read_columns(source, names, self.dataset.rules.options)
        rows = [row if _is_row(row) or len(names) > 1 else [row] for row in source]
        for row in rows:
            if not _is_row(row) or len(row) != len(names):
                raise InputError(f"{row!r} is not a row of ({', '.join(names)}).")
        return [[str(row[place]) for row in rows] for place in range(len(names))]

    def rows(self, kind: str, ids: Iterable[Any], if_unknown: str | None = None) -> np.ndarray:
        """An unknown id is an error, unless `if_unknown` says for the note what becomes of it."""
        ids = [str(id_) for id_ in ids]
        vocabulary = self._vocabulary(kind)
        ignores_case = self.dataset.rules.options.id_case == "ignore"
        rows = vocabulary.rows(ids)
        missed = np.flatnonzero(rows == UNKNOWN)
        rows[missed] = vocabulary.rows(vocabulary.spelling(ids[n], ignores_case) for n in missed)
        unknown = list(dict.fromkeys(ids[place] for place in np.flatnonzero(rows == UNKNOWN)))
        if unknown and if_unknown is None:
            raise UnknownId(kind, unknown[0], functools.partial(self._hint, kind, unknown[0]))
        if unknown:
            note = f"{len(unknown):,} unknown {kind} id(s), such as {unknown[0]}: {if_unknown}."
            if other_case := next((id_ for id_ in unknown if vocabulary.variants(id_)), None):
                note += f" For {other_case}: {vocabulary.hint(other_case)}"
            self.notes.append(note)
        return np.where(rows == UNKNOWN, self.dataset.num_nodes, rows).astype(np.int32)

    def questions(
        self, columns: list[list[str]], if_unknown: str | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The heads and relations of `Task.question_columns`."""
        task = self.dataset.task
        if not task.both_ends:
            heads = self.rows(task.asker, columns[0], if_unknown)
            return heads, np.full(len(heads), task.target)
        for row in zip(*columns, strict=True):
            if (row[0] == BLANK) == (row[2] == BLANK):
                raise InputError(f"({', '.join(row)}) must have {BLANK} as its head or its tail.")
        backward = np.array([head == BLANK for head in columns[0]], bool)
        given = [tail if head == BLANK else head for head, _, tail in zip(*columns, strict=True)]
        heads = self.rows(task.asker, given, if_unknown)
        relations = self.targets(columns[1])
        return heads, np.where(backward, self.dataset.inverses[relations], relations)

    def edges(self, columns: list[list[str]], if_unknown: str) -> Edges:
        """Those of `Task.row_columns`."""
        task = self.dataset.task
        heads = self.rows(task.asker, columns[0], if_unknown)
        relations = self.targets(columns[1]) if task.both_ends else task.target
        return Edges.of(heads, relations, self.rows(task.answer, columns[-1], if_unknown))

    def history(self, items: Any) -> np.ndarray:
        """The rows of the known ones among some items, in the order given."""
        ids = [items] if isinstance(items, str | numbers.Integral) else list(items)
        rows = self.rows("item", ids, "skipped in the history")
        is_known = rows < self.dataset.num_candidates
        if not is_known.all():
            self.notes[-1] += f" {self._by_name('item', str(ids[is_known.argmin()]))}".rstrip()
        return rows[is_known]

    def among(self, candidates: Any) -> np.ndarray:
        """[candidate]: those that are listed."""
        kind = self.dataset.task.answer
        (ids,) = self.columns(candidates, kind)
        among = self.mask(self.rows(kind, ids, "left out of the candidates"))
        if ids and not among.any():
            raise InputError(f"The model knows none of the candidates, such as {ids[0]}.")
        return among

    def exclusions(self, exclude: Any) -> Closed:
        """From items that nobody may get, or from rows of a user and an item."""
        if_unknown, spare = "nothing to exclude", self.dataset.num_nodes
        exclude = exclude if _is_table(exclude) else list(() if exclude is None else exclude)
        if self._names_users(exclude):
            pairs = self.edges(self.columns(exclude, "user", "item"), if_unknown)
            known = (pairs.heads != spare) & (pairs.tails != spare)
            return Closed(self.mask(pairs.tails[:0]), pairs[known])
        (items,) = self.columns(exclude, "item")
        return Closed(self.mask(self.rows("item", items, if_unknown)), NO_EDGES)

    def mask(self, rows: np.ndarray) -> np.ndarray:
        """[candidate]"""
        mask = np.zeros(self.dataset.num_candidates, bool)
        mask[rows[(rows >= 0) & (rows < len(mask))]] = True
        return mask

    def _names_users(self, exclude: Any) -> bool:
        if not _is_table(exclude):
            return any(map(_is_row, exclude))
        from kg_gcnr_jax.reading.queries import load_table

        table = load_table(exclude, "exclude", ("user", "item"), self.dataset.rules.options, [])
        return "user" in table or (not table.header and table.width > 1)

    def targets(self, relations: Sequence[str]) -> np.ndarray:
        """The rows of relations that the model was trained for, by their ids or display names."""
        ids = {name: id_ for id_, name in self.dataset.rules.relation_names.items()}
        known = self.dataset.relations
        relations = [one if one in known else ids.get(one, one) for one in relations]
        rows = self.rows("relation", relations)
        if not (trained := np.isin(rows, self.dataset.task.targets)).all():
            name = relations[int(np.argmin(trained))]
            if name in self.dataset.rules.attributes["entity"]:
                raise InputError(f"The relation {name} gives attributes, which are never answers.")
            raise InputError(
                f"The relation {name} is background: the model was not trained to complete it.\n"
                "Train again with its facts in train, and with it as the --target."
            )
        return rows

    def _vocabulary(self, kind: str) -> Vocabulary:
        """Attribute values are neither asked about nor answers."""
        is_answer = kind == self.dataset.task.answer
        return self.dataset.candidates if is_answer else self.dataset.vocabulary(kind)

    def _hint(self, kind: str, wrong: str) -> str:
        vocabulary = self._vocabulary(kind)
        by_name = "" if vocabulary.variants(wrong) else self._by_name(kind, wrong)
        return by_name or vocabulary.hint(wrong)

    def _by_name(self, kind: str, wrong: str) -> str:
        """People type names as well as ids."""
        if kind in ("relation", "user"):
            return ""
        vocabulary, names = self._vocabulary(kind), self.dataset.names
        rows = (row for row in names if vocabulary.start <= row < vocabulary.stop)
        containing = [row for row in rows if wrong.casefold() in names[row].casefold()]
        best = sorted(containing, key=lambda row: len(names[row]))[:3]
        best = best or near_names(self.dataset, vocabulary, wrong)
        matches = " or ".join(f"{vocabulary.id(row)} ({names[row]})" for row in best)
        return f"Did you mean {matches}?" if matches else ""


def _is_table(source: Any) -> bool:
    """A path, a data frame or a mapping of columns, as against a list of ids or rows."""
    frame = hasattr(source, "columns") or hasattr(source, "column_names")
    return frame or isinstance(source, str | os.PathLike | Mapping)


def _is_row(entry: Any) -> bool:
    return isinstance(entry, Sequence | np.ndarray) and not isinstance(entry, str | bytes)
