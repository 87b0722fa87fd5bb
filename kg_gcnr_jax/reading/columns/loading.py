"""From what the user gave for a role to tables with their columns found."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from kg_gcnr_jax.dataset.options import PER_FILE, ReadOptions, names_file
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading.columns.headers import starts_with_header
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.columns.usual import find_columns
from kg_gcnr_jax.tables import sources
from kg_gcnr_jax.tables.formats.arrow import read_frame
from kg_gcnr_jax.tables.hints import Hints
from kg_gcnr_jax.tables.loading import read_file
from kg_gcnr_jax.tables.sources import Source
from kg_gcnr_jax.tables.table import Table, tidied
from kg_gcnr_jax.tables.titles import plain

# Two roles have the options of their namesakes.
_OPTIONS = {"truth": "label_column", "item_name": "name_column"}
# Besides the target's tables, those to which a position applies with no `@`.
_POSITIONS_APPLY = {"kg": FACT, "links": ("entity",), "items": ("name",), "names": ("name",)}


class Wanted(NamedTuple):
    """What a table is read for."""

    label: str  # Its role, such as `items`. It also names a table that has no file.
    roles: Sequence[str]  # Of its columns.
    is_target: bool = False  # Whether it has rows of what is predicted.
    is_first: bool = False  # Whether those are the rows to train on.


@dataclasses.dataclass
class Loader:
    rules: ReadingRules
    notes: list[str]
    aliases: set[str] = dataclasses.field(default_factory=set)  # Of every table so far.

    @property
    def options(self) -> ReadOptions:
        return self.rules.options

    def load(self, source: Source, wanted: Wanted) -> list[RoleTable]:
        """A table for each file or sheet."""
        return [self.find_roles(table, wanted) for table in self.open(source, wanted)]

    def open(self, source: Source, wanted: Wanted) -> list[Table]:
        """The tables, each with its header settled."""
        tables: list[Table] = []
        for table, partition in self._tables(source, wanted):
            if table.may_start_with_header:
                table = self._with_header_settled(table, wanted, tables[-1] if tables else None)
            tables.append(_with_partition(table, partition))
        if not tables:
            name = source if sources.is_path(source) else f"The {wanted.label} table"
            raise InputError(f"{name} is empty. Give a file with rows in it.")
        return [table for table in tables if len(table)] or tables[:1]

    def find_roles(self, table: Table, wanted: Wanted) -> RoleTable:
        aliases = _aliases(table.file, wanted)
        named = self._named(aliases, wanted, bool(table.header))
        positions = {
            role: self._position(table, role, text)
            for role, text in named.items()
            if text.isdecimal() and text not in table.header
        }
        header = ["" if n in positions.values() else title for n, title in enumerate(table.header)]
        others = [role for role in wanted.roles if role not in positions]
        places = find_columns(header, others, named) | positions
        found = RoleTable(
            **vars(table),
            places=places,
            named=named,
            label=wanted.label,
            is_target=wanted.is_target,
            header_was_told=self._option("header", aliases) == "yes",
        )
        self._check(found, wanted)
        if wanted.is_first:
            self._remember_titles(found, positions)
        return found

    def check_scopes(self) -> None:
        """An option for a file that was never read would do nothing, and say nothing."""
        for option in PER_FILE:
            for pattern in filter(None, self.options.by_file(option)):
                if not any(names_file(pattern, alias) for alias in self.aliases):
                    raise InputError(
                        f"data.{option} is for {pattern}, but no such table was read.\n"
                        f"After the @, write one of: {', '.join(sorted(self.aliases)[:20])}."
                    )

    def _tables(self, source: Source, wanted: Wanted) -> Iterator[tuple[Table, dict[str, str]]]:
        self.aliases.add(wanted.label)
        if sources.is_path(source):
            for file, partition in sources.find_files(
                source, self.options.max_gigabytes, self.notes
            ):
                self.aliases.add(file.name)
                if sources.split_name(file)[1] in sources.RDF and "head" not in wanted.roles:
                    raise InputError(f"{file} is read as RDF, which holds facts. Give it as --kg.")
                for table in read_file(file, self._hints(file, wanted), self.notes):
                    yield table, partition
        elif isinstance(source, list | tuple) and not _are_records(source):
            for one in source:
                yield from self._tables(one, wanted)
        else:
            yield read_frame(source, f"the {wanted.label} table"), {}

    def _hints(self, file: sources.File, wanted: Wanted) -> Hints:
        aliases = _aliases(file, wanted)
        titles = self._named_titles(aliases, wanted)
        hints = Hints(
            count_titles=lambda row: len(find_columns(row, wanted.roles, titles)),
            keeps_quotes=lambda header: "node1" in header,  # KGTK's strings keep them.
            one_column=len(wanted.roles) == 1,
            encoding=self._option("encoding", aliases),
            sheet=self._option("sheet", aliases),
            label=wanted.label,
            max_gigabytes=self.options.max_gigabytes,
        )
        if not wanted.is_target or "user" not in wanted.roles or self.options.holds == "facts":
            return hints
        if self.options.holds == "lists":
            return dataclasses.replace(hints, lists="always")
        return dataclasses.replace(hints, lists="if codes" if self.rules.has_lists else "if ragged")

    def _option(self, name: str, aliases: Sequence[str]) -> str:
        return self.options.for_file(name, *aliases) or self.options.for_all_files(name)

    def _with_header_settled(self, table: Table, wanted: Wanted, previous: Table | None) -> Table:
        aliases = _aliases(table.file, wanted)
        if table.preamble and not table.preamble[0].strip().isdecimal():  # OpenKE's count of rows.
            self.notes.append(
                f"{table.name}: skipped {len(table.preamble)} line(s) above the table."
            )
        told, titles = self._option("header", aliases), self._named_titles(aliases, wanted)
        if not len(table):
            return table
        if told == "yes" or (not told and starts_with_header(table, wanted.roles, titles)):
            table = table.with_header()
        elif previous and previous.width == table.width and _is_next_piece(previous, table):
            table = dataclasses.replace(table, header=previous.header)
        named = self._named(aliases, wanted, bool(table.header))
        return tidied(table, self.notes, keeps_positions=any(map(str.isdecimal, named.values())))

    def _named(self, aliases: Sequence[str], wanted: Wanted, has_header: bool) -> dict[str, str]:
        """What the options say of each role in one table."""
        named = {}
        for role in wanted.roles:
            general = self.options.for_all_files(_option_of(role))
            if general.isdecimal():
                general = self._general_position(role, general, wanted, has_header)
            if text := self.options.for_file(_option_of(role), *aliases) or general:
                named[role] = text
        return named

    def _named_titles(self, aliases: Sequence[str], wanted: Wanted) -> dict[str, str]:
        named = self._named(aliases, wanted, has_header=True)
        return {role: text for role, text in named.items() if not text.isdecimal()}

    def _general_position(self, role: str, position: str, wanted: Wanted, has_header: bool) -> str:
        """A position with no `@` is for the tables that are like the first."""
        if has_header and role in self.rules.position_titles and not wanted.is_first:
            return self.rules.position_titles[role]
        is_at_home = role in _POSITIONS_APPLY.get(wanted.label, ())
        return position if is_at_home or (wanted.is_target and role != "item_name") else ""

    def _remember_titles(self, table: RoleTable, positions: Mapping[str, int]) -> None:
        for role, place in positions.items():
            if self.options.for_all_files(_option_of(role)) == str(place + 1):
                self.rules.position_titles[role] = table.header[place] if table.header else ""

    def _position(self, table: Table, role: str, text: str) -> int:
        if not 1 <= int(text) <= table.width:
            raise InputError(
                f"data.{_option_of(role)} is {text}, but {table.name} has {table.width} column(s).\n"
                "Count them from 1. For one file alone, add its name, as in 2@orders.csv."
            )
        return int(text) - 1

    def _check(self, table: RoleTable, wanted: Wanted) -> None:
        titles = list(map(plain, table.header))
        for role, place in table.places.items():
            is_by_position = table.named.get(role, "").isdecimal()
            if (
                titles
                and not is_by_position
                and role in _ID_ROLES
                and titles.count(titles[place]) > 1
            ):
                raise InputError(
                    f"{table.name} has two {role} columns called {table.title(place)}.\n"
                    f"Keep one, or give its position, as in {table.flag(role, place + 1)}."
                )
        for role, text in table.named.items():
            # Later files may use the usual titles, but a title must be in the file that it is for.
            is_for_it = self.options.for_file(_option_of(role), *_aliases(table.file, wanted))
            must_be_there = is_for_it or (wanted.is_first and role != "item_name")
            if must_be_there and not (text == "none" or text.isdecimal() or plain(text) in titles):
                raise InputError(
                    f"{table.name} has no column {text}, which data.{_option_of(role)} names. Its "
                    f"columns are: {', '.join(table.titles) if titles else 'unnamed'}.\n"
                    + (did_you_mean(text, table.titles) or "For another file, write TITLE@FILE.")
                )


_ID_ROLES = ("user", "item", "timestamp", "rating", "label", "event", "quantity", *FACT, "entity")


def _option_of(role: str) -> str:
    return _OPTIONS.get(role, f"{role}_column")


def _aliases(file: sources.File | None, wanted: Wanted) -> list[str]:
    return [wanted.label] if file is None else [file.name, wanted.label]


def _are_records(source: Sequence[object]) -> bool:
    """A list of rows, as against one of files or of dicts of columns."""
    if not (isinstance(source, list) and source and isinstance(first := source[0], Mapping)):
        return False
    return any(isinstance(cell, str | int) for cell in first.values())


def _is_next_piece(previous: Table, table: Table) -> bool:
    """Whether two files are pieces of one, of which only the first has the header."""
    stems = {one.name.split(".")[0].rstrip("0123456789") for one in (previous, table)}
    return len(stems) == 1


def _with_partition(table: Table, partition: Mapping[str, str]) -> Table:
    more = {title: value for title, value in partition.items() if title not in table.header}
    if not (more and table.header):
        return table
    size = len(table.columns[0])
    columns = [pa.chunked_array([pa.repeat(value, size)]) for value in more.values()]
    return dataclasses.replace(
        table, header=[*table.header, *more], columns=table.columns + columns
    )
