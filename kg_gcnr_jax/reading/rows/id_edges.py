"""Interactions and facts as rows of ids, before they are numbered."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.numbering import rows_of
from kg_gcnr_jax.tables.cells import Column, encode


class Ids(NamedTuple):
    """A column of ids of one kind, each distinct id held once."""

    kind: str
    distinct: list[str]
    codes: np.ndarray  # [row]: a place in `distinct`.

    @classmethod
    def of(cls, kind: str, cells: Column | pa.Array | list[str]) -> Self:
        distinct, codes = encode(pa.array(cells, pa.string()) if isinstance(cells, list) else cells)
        return cls(kind, distinct.to_pylist(), codes)

    def rows(self, dataset: Dataset) -> np.ndarray:
        return rows_of(dataset, self.kind, self.distinct)[self.codes]

    def cells(self) -> list[str]:
        return [self.distinct[code] for code in self.codes.tolist()]

    def respelt(self, spellings: list[str]) -> "Ids":
        """With a new spelling for each distinct id. Those that become equal become one."""
        if spellings == self.distinct:
            return self
        merged = Ids.of(self.kind, spellings)
        return merged._replace(codes=merged.codes[self.codes])

    def take(self, rows: np.ndarray) -> "Ids":
        return self._replace(codes=self.codes[rows])


@dataclasses.dataclass(frozen=True)
class IdEdges:
    """Edges in outside ids. A single value, or a single relation, stands for a whole column."""

    name: str
    heads: Ids
    relations: Ids
    tails: Ids
    times: np.ndarray | float = np.nan
    liked: np.ndarray | bool = True  # False for a dislike, and for a denied fact.
    quantities: np.ndarray | None = None  # Of order lines; negative for a return.

    def __len__(self) -> int:
        return len(self.heads.codes)

    def edges(self, dataset: Dataset) -> Edges:
        heads, relations, tails = (ids.rows(dataset) for ids in self.id_columns)
        return dataset.as_stored(Edges.compact(heads, relations, tails, self.times))

    @property
    def id_columns(self) -> tuple[Ids, Ids, Ids]:
        return self.heads, self.relations, self.tails

    def column(self, values: np.ndarray | float) -> np.ndarray:
        """A value for each row."""
        return np.broadcast_to(values, len(self))

    def with_rows_last(self, last: np.ndarray) -> "IdEdges":
        """Of two rows for one edge, the later counts where no time tells."""
        if not last.any():
            return self
        order = np.argsort(last, kind="stable")
        heads, relations, tails = (
            ids._replace(codes=self.column(ids.codes)[order]) for ids in self.id_columns
        )
        return dataclasses.replace(
            self,
            heads=heads,
            relations=relations,
            tails=tails,
            times=self.column(self.times)[order],
            liked=self.column(self.liked)[order],
            quantities=None if self.quantities is None else self.quantities[order],
        )


def ids_by_kind(tables: Iterable[IdEdges], *more: Ids) -> dict[str, list[str]]:
    found: dict[str, list[str]] = collections.defaultdict(list)
    for ids in (*more, *(ids for table in tables for ids in table.id_columns)):
        found[ids.kind] += ids.distinct
    return found
