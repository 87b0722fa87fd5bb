"""The columns that options name, by title or position, for all files or for one."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.columns.usual import INTERACTION, find_columns
from kg_gcnr_jax.tables.sources import File
from kg_gcnr_jax.tables.table import Table
from kg_gcnr_jax.tables.titles import plain

_SHARED_OPTIONS = {"truth": "label_column", "item_name": "name_column"}
# Besides the target's tables, those to which a position applies with no `@`.
_POSITIONS_APPLY = {"kg": FACT, "links": ("entity",), "items": ("name",), "names": ("name",)}
_ONLY_ONCE = (*INTERACTION, *FACT, "entity")


class Wanted(NamedTuple):
    """What a table is read for."""

    label: str  # Its role, such as `items`. It also names a table that has no file.
    roles: Sequence[str]  # Of its columns.
    is_target: bool = False  # Whether it has rows of what is predicted.
    is_first: bool = False  # Whether those are the rows to train on.


@dataclasses.dataclass(frozen=True)
class FileOptions:
    """The options, as they apply to one table."""

    rules: ReadingRules
    wanted: Wanted
    file: File | None

    def value(self, option: str) -> str:
        return self._own_value(option) or self.rules.options.for_all_files(option)

    def named(self, has_header: bool) -> dict[str, str]:
        """A title, a position or `none`, for each role that has one."""
        texts = {role: self._named(role, has_header) for role in self.wanted.roles}
        return {role: text for role, text in texts.items() if text}

    def named_titles(self) -> dict[str, str]:
        named = self.named(has_header=True)
        return {role: text for role, text in named.items() if not text.isdecimal()}

    def find_roles(self, table: Table) -> RoleTable:
        """Positions go first, then the titles that options give, and then the usual ones."""
        named = self.named(bool(table.header))
        positions = {
            role: _position(table, role, text)
            for role, text in named.items()
            if text.isdecimal() and text not in table.header
        }
        header = ["" if n in positions.values() else title for n, title in enumerate(table.header)]
        others = [role for role in self.wanted.roles if role not in positions]
        found = RoleTable(
            **vars(table),
            places=find_columns(header, others, named) | positions,
            named=named,
            label=self.wanted.label,
            is_target=self.wanted.is_target,
            header_was_told=self.value("header") == "yes",
        )
        _check_no_twins(found, [role for role in others if role in _ONLY_ONCE])
        self._check_named_titles(found)
        self._remember_titles(found, positions)
        return found

    def _own_value(self, option: str) -> str:
        names = [self.file.name] if self.file else []
        return self.rules.options.for_file(option, *names, self.wanted.label)

    def _named(self, role: str, has_header: bool) -> str:
        text = self.value(_option_of(role))
        if not text.isdecimal() or self._own_value(_option_of(role)):
            return text
        # A position with no `@` is for the tables that are like the first.
        if has_header and role in self.rules.position_titles and not self.wanted.is_first:
            return self.rules.position_titles[role]
        is_like_first = self.wanted.is_target and role != "item_name"
        return text if is_like_first or role in _POSITIONS_APPLY.get(self.wanted.label, ()) else ""

    def _remember_titles(self, table: RoleTable, positions: dict[str, int]) -> None:
        for role, place in positions.items():
            if self.wanted.is_first and not self._own_value(_option_of(role)):
                self.rules.position_titles[role] = table.header[place] if table.header else ""

    def _check_named_titles(self, table: RoleTable) -> None:
        """Later files may use the usual titles, but a title must be in the file that it is for."""
        titles = set(map(plain, table.header))
        for role, text in table.named.items():
            is_for_it = self._own_value(_option_of(role)) or (
                self.wanted.is_first and role != "item_name"
            )
            if is_for_it and not (text == "none" or text.isdecimal() or plain(text) in titles):
                raise InputError(
                    f"{table.name} has no column {text}, which data.{_option_of(role)} names. Its "
                    f"columns are: {', '.join(table.titles) if titles else 'unnamed'}.\n"
                    + (did_you_mean(text, table.titles) or "For another file, write TITLE@FILE.")
                )


def _option_of(role: str) -> str:
    return _SHARED_OPTIONS.get(role, f"{role}_column")


def _position(table: Table, role: str, text: str) -> int:
    if not 1 <= int(text) <= table.width:
        raise InputError(
            f"data.{_option_of(role)} is {text}, but {table.name} has {table.width} column(s).\n"
            "Count them from 1. For one file alone, add its name, as in 2@orders.csv."
        )
    return int(text) - 1


def _check_no_twins(table: RoleTable, roles: Sequence[str]) -> None:
    titles = list(map(plain, table.header))
    for role in roles:
        if role in table and titles.count(titles[table.places[role]]) > 1:
            raise InputError(
                f"{table.name} has two {role} columns called {table.title_of(role)}.\n"
                f"Keep one, or give its position, as in {table.flag(role, table.places[role] + 1)}."
            )
