"""What the steps of one reading share."""

from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.numbering import rows_of
from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.reading.columns.loading import Loader
from kg_gcnr_jax.reading.rows.spellings import Spellings
from kg_gcnr_jax.tables.cells import NULL_WORDS
from kg_gcnr_jax.tables.hints import Notation


class _Names(NamedTuple):
    kind: str  # item, entity, relation, or `id` for any of them
    by_id: dict[str, str]
    is_fallback: bool


class Reading:
    """One reading of files, the first or one on top of `old`: its rules, account and names."""

    def __init__(self, rules: ReadingRules, old: Dataset | None = None) -> None:
        self.rules = rules
        self.is_first = old is None
        self.notes: list[str] = []
        self.loader = Loader(rules, self.notes)
        self.spellings = Spellings(rules, self.notes, old)
        self._names: list[_Names] = []

    @property
    def options(self) -> ReadOptions:
        return self.rules.options

    def notation(self, role: str) -> Notation:
        return self.rules.notations.setdefault(role, self.options.notation())

    def add_names(self, kind: str, by_id: dict[str, str], is_fallback: bool = False) -> None:
        """A later name replaces an earlier one, but a fallback only fills a gap."""
        given = {id_: name for id_, name in by_id.items() if name and name not in NULL_WORDS}
        self._names.append(_Names(kind, given, is_fallback))

    def display_names(self, dataset: Dataset) -> dict[int, str]:
        if not self._names:
            return dataset.names
        names = dict(dataset.names)
        for kind, by_id, is_fallback in self._names:
            by_id = self._without_relations(kind, by_id, dataset)
            rows = rows_of(dataset, "item" if kind == "item" else "entity", list(by_id))
            if kind == "id":
                rows = np.where(rows == UNKNOWN, dataset.items.rows(by_id), rows)
            by_row = dict(zip(rows.tolist(), by_id.values(), strict=True))
            names = by_row | names if is_fallback else names | by_row
            if (unknown := np.count_nonzero(rows == UNKNOWN)) and not is_fallback:
                self.notes.append(f"Left out {unknown:,} name(s) of ids that are in no table.")
        return {row: name for row, name in sorted(names.items()) if row != UNKNOWN}

    def _without_relations(
        self, kind: str, by_id: dict[str, str], dataset: Dataset
    ) -> dict[str, str]:
        """Their names go to the rules. An id that a node has too is the node's, unless told."""
        named = [id_ for id_ in dataset.relations if id_ in by_id and kind in ("relation", "id")]
        if kind == "id":
            named = [
                one for one in named if one not in dataset.entities and one not in dataset.items
            ]
        dataset.rules.relation_names.update({id_: by_id[id_] for id_ in named})
        if kind == "relation":
            return {}
        return {id_: by_id[id_] for id_ in by_id.keys() - named} if named else by_id
