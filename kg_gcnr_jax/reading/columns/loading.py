"""From what the user gave for a role to tables with their columns found."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from kg_gcnr_jax.dataset.options import PER_FILE, ReadOptions, names_file
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.headers import starts_with_header
from kg_gcnr_jax.reading.columns.naming import FileOptions, Wanted
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.columns.usual import find_columns
from kg_gcnr_jax.tables import sources
from kg_gcnr_jax.tables.formats.arrow import read_frame
from kg_gcnr_jax.tables.hints import Hints, WhenLists
from kg_gcnr_jax.tables.loading import read_file
from kg_gcnr_jax.tables.sources import Source
from kg_gcnr_jax.tables.table import Table, tidied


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
        return FileOptions(self.rules, wanted, table.file).find_roles(table)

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
            found = sources.find_files(source, self.options.max_gigabytes, self.notes)
            for file, partition in found:
                yield from ((table, partition) for table in self._read(file, wanted))
        elif isinstance(source, list | tuple) and not _are_records(source):
            for one in source:
                yield from self._tables(one, wanted)
        else:
            yield read_frame(source, f"the {wanted.label} table"), {}

    def _read(self, file: sources.File, wanted: Wanted) -> list[Table]:
        self.aliases.add(file.name)
        if sources.split_name(file)[1] in sources.RDF and "head" not in wanted.roles:
            raise InputError(f"{file} is read as RDF, which holds facts. Give it as --kg.")
        own = FileOptions(self.rules, wanted, file)
        titles = own.named_titles()
        hints = Hints(
            count_titles=lambda row: len(find_columns(row, wanted.roles, titles)),
            keeps_quotes=lambda header: "node1" in header,  # KGTK's strings keep them.
            one_column=len(wanted.roles) == 1,
            lists=self._when_lists(wanted),
            encoding=own.value("encoding"),
            sheet=own.value("sheet"),
            label=wanted.label,
            max_gigabytes=self.options.max_gigabytes,
        )
        return read_file(file, hints, self.notes)

    def _when_lists(self, wanted: Wanted) -> WhenLists:
        if not wanted.is_target or "user" not in wanted.roles:
            return "never"
        if self.options.holds == "lists":
            return "always"
        return "if codes" if self.rules.has_lists else "if ragged"

    def _with_header_settled(self, table: Table, wanted: Wanted, previous: Table | None) -> Table:
        if above := [line for line in table.preamble if not line.strip().isdecimal()]:
            self.notes.append(f"{table.name}: skipped {len(above)} line(s) above the table.")
        if not len(table):
            return table
        own = FileOptions(self.rules, wanted, table.file)
        told = own.value("header")
        if told == "yes" or (
            not told and starts_with_header(table, wanted.roles, own.named_titles())
        ):
            table = table.with_header()
        elif previous and previous.width == table.width and _is_next_piece(previous, table):
            table = dataclasses.replace(table, header=previous.header)
        has_positions = any(map(str.isdecimal, own.named(bool(table.header)).values()))
        return tidied(table, self.notes, keeps_positions=has_positions)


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
