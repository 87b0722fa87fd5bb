"""A table of text, whatever it came from."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.tables import cells
from kg_gcnr_jax.tables.cells import Column
from kg_gcnr_jax.tables.sources import File
from kg_gcnr_jax.tables.titles import untyped

_TOTAL = r"(?i)^((grand |sub)?totals?|sum):?$"


class Origin(NamedTuple):
    """Where a run of a table's rows came from."""

    name: str
    num_rows: int


@dataclasses.dataclass(frozen=True)
class Table:
    """Text columns are trimmed. A typed column becomes text only if it is read as such."""

    name: str
    header: list[str]  # Empty if there is none.
    columns: list[Column]  # With the rows that `kept` leaves out.
    kept: np.ndarray | None = None  # Leaving rows out copies no column, and keeps the row numbers.
    may_start_with_header: bool = False  # Text and sheets do not say what their first row is.
    preamble: tuple[str, ...] = ()  # The lines above the table.
    file: File | None = None
    origins: tuple[Origin, ...] = ()  # Of a table that was stacked from several.

    @classmethod
    def of(cls, name: str, header: list[str], columns: Sequence[Column], **fields: Any) -> Self:
        tidy = [cells.as_text(one) if one.type == pa.string() else one for one in columns]
        return cls(name, header, tidy, **fields)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.kept is None else int(np.count_nonzero(self.kept))

    @property
    def width(self) -> int:
        return len(self.columns)

    def title(self, place: int) -> str:
        return (untyped(self.header[place]) if self.header else "") or f"column{place + 1}"

    @property
    def titles(self) -> list[str]:
        return [self.title(place) for place in range(self.width)]

    def values(self, place: int) -> Column:
        """A column in the type that its source gave it."""
        return self.columns[place] if self.kept is None else self.columns[place].filter(self.kept)

    def text(self, place: int) -> Column:
        values = self.values(place)
        return values if values.type == pa.string() else cells.as_text(values)

    def filled(self, place: int) -> np.ndarray:
        """Which cells hold anything. To spell out a column of vectors would take long."""
        values = self.values(place)
        if cells.holds_numbers(values):
            return np.asarray(pc.list_value_length(values).fill_null(0)) > 0
        return np.asarray(pc.not_equal(self.text(place), ""))

    def first_rows(self, count: int) -> Self:
        """A sample, to judge a column by."""
        kept = None if self.kept is None else self.kept[:count]
        return dataclasses.replace(self, columns=[one[:count] for one in self.columns], kept=kept)

    def locate(self, row: int, place: int | None = None) -> str:
        """A row, or a cell, as a message names it. Rows count from 1, below the header."""
        row, name = row if self.kept is None else int(np.flatnonzero(self.kept)[row]), self.name
        for origin in self.origins:
            name = origin.name
            if row < origin.num_rows:
                break
            row -= origin.num_rows
        column = "" if place is None else f", column {self.title(place)}"
        return f"{name}{column}, row {row + 1}"

    def filter(self, keep: np.ndarray | Column) -> Self:
        keep = np.asarray(keep, bool)
        if keep.all():
            return self
        kept = self.row_mask()
        kept[kept.copy()] = keep
        return dataclasses.replace(self, kept=kept)

    def row_mask(self) -> np.ndarray:
        return np.ones(len(self.columns[0]), bool) if self.kept is None else self.kept.copy()

    def spread(self, values: Column) -> Column:
        """From a value for each row to one of `columns`, with filler in the rows left out."""
        if self.kept is None:
            return values
        if not len(values):
            return _gap(len(self.kept), values.type)
        return values.take(np.maximum(np.cumsum(self.kept, dtype=np.int32) - 1, 0))

    def with_header(self) -> Self:
        """The same table, with its first row as its header."""
        header = [column[0].as_py() for column in self.columns]
        columns = [column[1:] for column in self.columns]
        return dataclasses.replace(self, header=header, columns=columns)

    def without_header(self) -> Self:
        """The same table, with what was taken for its header as its first row."""
        pairs = zip(self.header, self.columns, strict=True)
        columns = [cells.joined([pa.chunked_array([[cell]]), column]) for cell, column in pairs]
        kept = None if self.kept is None else np.append(True, self.kept)
        return dataclasses.replace(self, header=[], columns=columns, kept=kept)

    def exploded(self, places: Sequence[int]) -> Self:
        """A row for each value of these list columns, whose lists are equally long."""
        owners = pc.list_parent_indices(self.values(places[0]))
        columns = [
            pc.list_flatten(self.values(place))
            if place in places
            else self.text(place).take(owners)
            for place in range(self.width)
        ]
        columns = [cells.as_text(column) for column in columns]
        return dataclasses.replace(self, columns=columns, kept=None, origins=())


def tidied(table: Table, notes: list[str], keeps_positions: bool = False) -> Table:
    """Leaves out what spreadsheets add: empty rows and columns, the header again, and totals."""
    has_text, used = np.zeros(len(table), bool), []
    for place in range(table.width):
        filled = table.filled(place)
        has_text |= filled
        if keeps_positions or filled.any() or (table.header and table.header[place]):
            used.append(place)
    header = [table.header[place] for place in used if table.header]
    columns = [table.columns[place] for place in used or [0]]
    table = dataclasses.replace(table, header=header, columns=columns)
    keep = has_text
    if len(header) > 1:
        keep &= ~_repeats_of_header(table, notes) & ~_totals(table, has_text, notes)
    return table.filter(keep)


def _repeats_of_header(table: Table, notes: list[str]) -> np.ndarray:
    repeats = np.ones(len(table), bool)
    for place, title in enumerate(table.header):
        if repeats.any():
            repeats &= np.asarray(pc.equal(table.text(place), title))
    if repeats.any():
        notes.append(f"{table.name}: skipped {repeats.sum():,} repeat(s) of the header.")
    return repeats


def _totals(table: Table, has_text: np.ndarray, notes: list[str]) -> np.ndarray:
    """The last row, if it is the word Total beside sums and gaps."""
    found = np.zeros(len(table), bool)
    if not has_text.any():
        return found
    last = len(table) - 1 - int(has_text[::-1].argmax())
    ends = (cells.as_text(table.values(place)[last : last + 1]) for place in range(table.width))
    row = pa.array([end[0].as_py() for end in ends])
    is_sums = cells.all_match(row[1:], r"^[^\pL]*$") and cells.any_match(row[1:], "^$")
    if is_sums and cells.all_match(row[:1], _TOTAL):
        found[last] = True
        notes.append(f"{table.name}: skipped a last row of totals.")
    return found


AnyTable = TypeVar("AnyTable", bound=Table)


def stacked(tables: Sequence[AnyTable], keys: Sequence[Sequence[Hashable]], name: str) -> AnyTable:
    """The rows of all the tables. Columns with equal `keys` become one, and gaps stay empty.

    The first table's columns keep their places.
    """
    if len(tables) == 1:
        return tables[0]
    titles: dict[Hashable, str] = {}
    pieces: dict[Hashable, dict[int, Column]] = {}
    for number, (table, own_keys) in enumerate(zip(tables, keys, strict=True)):
        for place, key in enumerate(own_keys):
            titles.setdefault(key, table.header[place] if table.header else "")
            pieces.setdefault(key, {})[number] = table.columns[place]
    origins = tuple(Origin(table.name, len(table.columns[0])) for table in tables)
    is_filtered = any(table.kept is not None for table in tables)
    return dataclasses.replace(
        tables[0],
        name=name,
        header=list(titles.values()) if any(table.header for table in tables) else [],
        columns=[_with_gaps(given, origins) for given in pieces.values()],
        kept=np.concatenate([table.row_mask() for table in tables]) if is_filtered else None,
        origins=tuple(
            one
            for table, own in zip(tables, origins, strict=True)
            for one in table.origins or [own]
        ),
    )


def _with_gaps(given: dict[int, Column], origins: Sequence[Origin]) -> Column:
    kind = next(iter(given.values())).type
    sizes = enumerate(origin.num_rows for origin in origins)
    return cells.joined([given[n] if n in given else _gap(size, kind) for n, size in sizes])


def _gap(size: int, kind: pa.DataType) -> Column:
    return pa.chunked_array([pa.repeat("", size) if kind == pa.string() else pa.nulls(size, kind)])
