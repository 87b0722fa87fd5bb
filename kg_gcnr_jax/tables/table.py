"""A table of text, whatever it came from, with its columns found by role."""

import dataclasses
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables import formats
from kg_gcnr_jax.tables.columns import find_columns, plain, untyped
from kg_gcnr_jax.tables.options import ReadOptions

Source = Any  # A path, or a pandas, Polars or Arrow table.
_DEFAULTS = ReadOptions()
_DECIMAL_ID = r"^\d+\.0$|^\d\.\d+[eE]\+\d+$"


@dataclasses.dataclass(frozen=True)
class Table:
    """Trimmed text cells; a missing one is empty."""

    name: str
    header: list[str]  # Empty when the file has none.
    columns: list[pa.Array]
    places: dict[str, int]  # The column of each role.

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, role: str) -> bool:
        return role in self.places

    def __getitem__(self, role: str) -> pa.Array:
        return self.columns[self.places[role]]

    def title(self, place: int) -> str:
        return (untyped(self.header[place]) if self.header else "") or f"column{place + 1}"

    def where(self, role: str) -> str:
        return f"{self.name}, column {self.title(self.places[role])}"

    def describe(self, role: str) -> str:
        title = self.title(self.places[role])
        return role if title == role else f"{role} from {title}"

    def filter(self, keep: pa.Array) -> Self:
        if keep.false_count == 0:
            return self
        return dataclasses.replace(self, columns=[column.filter(keep) for column in self.columns])

    def take(self, rows: Any) -> Self:
        return dataclasses.replace(self, columns=[column.take(rows) for column in self.columns])

    def without_header(self) -> Self:
        """The same table, with what was taken for its header as its first row."""
        pairs = zip(self.header, self.columns, strict=True)
        columns = [pa.concat_arrays([pa.array([cell]), column]) for cell, column in pairs]
        return dataclasses.replace(self, header=[], columns=columns, places={})

    def in_order(self, *roles: str) -> Self:
        """The same table, with its first columns in these roles."""
        return dataclasses.replace(
            self, places=dict(zip(roles, range(len(self.columns)), strict=False))
        )

    def require(self, *roles: str, settable: bool = True) -> None:
        for role in roles:
            if role not in self:
                raise InputError(self._lacks(role, settable))

    def _lacks(self, role: str, settable: bool) -> str:
        if not self.header:
            return (
                f"{self.name} has no header and {len(self.columns)} column(s), so no {role} column."
                "\nAdd a first row that names the columns."
            )
        titles = [self.title(place) for place in range(len(self.header))]
        free = [title for place, title in enumerate(titles) if place not in self.places.values()]
        way_out = f"Call one of them {role}."
        if settable and free and hasattr(_DEFAULTS, f"{role}_column"):
            way_out = f"Name it with --config.data.{role}_column={free[0]}, if that is the one."
        return f"{self.name} has no {role} column. Its columns are: {', '.join(titles)}.\n{way_out}"

    def complete(self, roles: Sequence[str], notes: list[str]) -> Self:
        """The rows that have all of these cells."""
        self.require(*roles)
        table = self.filter(functools.reduce(pc.and_, (pc.not_equal(self[r], "") for r in roles)))
        if lost := len(self) - len(table):
            notes.append(f"{self.name}: dropped {lost:,} row(s) with no {' or no '.join(roles)}.")
        for role in roles:
            if pc.any(pc.match_substring_regex(table[role][:1000], _DECIMAL_ID)).as_py():
                notes.append(
                    f"Warning: {self.where(role)} has ids that were saved as decimal numbers. "
                    "Ids are text, so they match only the same spelling in another file."
                )
        return table


def load_table(
    source: Source, label: str, roles: Sequence[str], options: ReadOptions, notes: list[str]
) -> Table:
    """Reads `source`, looking for `roles`. `label` names a table that has no file name."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        name, (header, columns) = path.name, formats.read_file(path, roles, options, notes)
    else:
        name = f"the {label} table"
        header, columns = formats.read_frame(source, name)
    if not columns:
        raise InputError(f"{name} has no columns. Give a table with rows in it.")
    columns = [pc.utf8_trim_whitespace(c.cast(pa.string()).fill_null("")) for c in columns]
    if header is None:
        header, columns = _take_header(columns, roles, options)
    table = _tidy(name, header, columns, notes)
    places = find_columns(table.header, roles, options)
    for role, place in places.items():
        if sum(plain(title) == plain(table.header[place]) for title in table.header) > 1:
            raise InputError(
                f"{name} has two {role} columns called {table.title(place)}. Keep one."
            )
    return dataclasses.replace(table, places=places)


def _take_header(
    columns: list[pa.Array], roles: Sequence[str], options: ReadOptions
) -> tuple[list[str], list[pa.Array]]:
    first, below = [c[0].as_py() for c in columns], [c[1:] for c in columns]
    if len(first) == 1:  # Nothing tells a lone word from an id, unless it is a usual name.
        named = bool(find_columns(first, (*roles, "user", "item", "entity", "id"), options))
    else:
        known = [first[place] for place in find_columns(first, roles, options).values()]
        hinted = any(len(name) > 1 for name in known)
        named = len(known) > 1 or _unlike(first, below, hinted, "id" in roles)
    return (first, below) if named else ([], columns)


def _unlike(first: list[str], below: list[pa.Array], hinted: bool, has_attributes: bool) -> bool:
    """Whether a first row with at most one usual name is unlike the rows below it."""
    if has_attributes:
        return not re.search(r"\d", first[0])
    recurs = (pc.index(c, cell).as_py() >= 0 for c, cell in zip(below, first, strict=True))
    if re.search(r"\d", "".join(first)) or any(recurs):
        return False
    numbered = any(pc.all(pc.match_substring_regex(c[:50], r"\d")).as_py() for c in below)
    repeats = any(len(column[:1000].unique()) * 5 < len(column[:1000]) for column in below)
    return hinted or numbered or repeats


def _tidy(name: str, header: list[str], columns: list[pa.Array], notes: list[str]) -> Table:
    """Leaves out what spreadsheets add: empty rows, nameless empty columns, the header again."""
    filled = [pc.not_equal(column, "") for column in columns]
    used = [n for n, cells in enumerate(filled) if cells.true_count or (header and header[n])] or [
        0
    ]
    table = Table(name, [header[n] for n in used if header], [columns[n] for n in used], {})
    table = table.filter(functools.reduce(pc.or_, filled))
    if len(table.header) > 1:
        pairs = zip(table.columns, table.header, strict=True)
        differs = functools.reduce(pc.or_, (pc.not_equal(*pair) for pair in pairs))
        if differs.false_count:
            notes.append(f"{name}: skipped {differs.false_count:,} repeat(s) of the header.")
        table = table.filter(differs)
    return table


def read_columns(
    source: Source, names: Sequence[str], options: ReadOptions = _DEFAULTS
) -> list[list[str]]:
    """The named columns of a file of queries, pairs or candidates, a list for each name.

    >>> read_columns({"movieId": [7], "userId": ["007"]}, ["user", "item"])
    [['007'], ['7']]
    """
    table = load_table(source, " and ".join(names), names, options, [])
    if len(table.columns) == len(names) and [plain(t) for t in table.header] in ([], ["id"]):
        table = table.in_order(*names)
    table.require(*names, settable=False)
    for name in names:
        if (row := pc.index(table[name], "").as_py()) >= 0:
            raise InputError(f"{table.name}, row {row + 1} has no {name}. Fill it in or remove it.")
    return [table[name].to_pylist() for name in names]
