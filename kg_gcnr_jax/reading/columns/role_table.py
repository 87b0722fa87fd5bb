"""A table with its columns found by role."""

import dataclasses
from collections.abc import Collection, Hashable, Sequence
from typing import Self

from kg_gcnr_jax.tables.cells import Column
from kg_gcnr_jax.tables.table import Table, stacked
from kg_gcnr_jax.tables.titles import plain


@dataclasses.dataclass(frozen=True)
class RoleTable(Table):
    places: dict[str, int] = dataclasses.field(default_factory=dict)  # The column of each role.
    # What options say of each role: a title, a position, or `none`.
    named: dict[str, str] = dataclasses.field(default_factory=dict)
    label: str = ""  # The table's own role, such as `links`.
    is_target: bool = False  # Whether it has rows of what is predicted.
    header_was_told: bool = False  # If so, columns with unknown titles are in the usual order.

    def __contains__(self, role: str) -> bool:
        return role in self.places

    def __getitem__(self, role: str) -> Column:
        return self.text(self.places[role])

    @property
    def free_places(self) -> list[int]:
        return [place for place in range(self.width) if place not in self.places.values()]

    def title_of(self, role: str) -> str:
        return self.title(self.places[role])

    def where(self, role: str) -> str:
        return f"{self.name}, column {self.title_of(role)}"

    def cell(self, role: str, row: int) -> str:
        """A cell's place and text, to start a message with."""
        return f"{self.locate(row, self.places[role])}: {self[role][row].as_py()!r}"

    def flag(self, role: str, value: object) -> str:
        """One that names this table's column. The tables of the target share their options."""
        scope = "" if self.is_target else f"@{self.label}"
        return f"--config.data.{role}_column={value}{scope}"

    def with_roles(self, **places: int) -> Self:
        return dataclasses.replace(self, places=self.places | places)

    def without_roles(self, *roles: str) -> Self:
        places = {role: place for role, place in self.places.items() if role not in roles}
        return dataclasses.replace(self, places=places)

    def without_columns(self, unwanted: Collection[int]) -> Self:
        """The others keep their titles, which with no header tell their positions."""
        if not unwanted:
            return self
        left = [place for place in range(self.width) if place not in unwanted]
        return dataclasses.replace(
            self,
            header=[(self.header or self.titles)[place] for place in left],
            columns=[self.columns[place] for place in left],
            places={role: left.index(n) for role, n in self.places.items() if n in left},
        )

    def in_order(self, *roles: str) -> Self:
        """Gives those of the roles that have no column yet to the first columns that have none."""
        open_roles = (role for role in roles if role not in self)
        return self.with_roles(**dict(zip(open_roles, self.free_places, strict=False)))

    def with_cells(self, **by_role: Column) -> Self:
        """The same rows, with other cells in these roles, or with new columns for them."""
        header, columns, places = list(self.header), list(self.columns), dict(self.places)
        for role, cells in by_role.items():
            if role not in places:
                places[role] = len(columns)
                columns.append(cells)
                header += [role] if header else []
            columns[places[role]] = self.spread(cells)
        return dataclasses.replace(self, header=header, columns=columns, places=places)

    def summary(self, roles: Collection[str]) -> str:
        """The account's line on how many rows there are, and on which columns are read."""
        used = {self.places[role]: role for role in roles if role in self}
        found = ", ".join(self.describe(role) for role in used.values())
        unused = ", ".join(title for place, title in enumerate(self.titles) if place not in used)
        line = (
            f"{self.name}: read {len(self):,} rows ({'' if self.header else 'no header; '}{found})."
        )
        return f"{line} Not used: {unused}." if unused else line

    def describe(self, role: str) -> str:
        title, words = self.title_of(role), role.replace("_", " ")
        return words if title == role else f"{words} from {title}"

    def column_keys(self) -> list[Hashable]:
        """What makes a column the same in another file: its role, or else its title."""
        roles = {place: role for role, place in self.places.items()}
        titles = [plain(title) for title in self.titles]
        return [
            roles.get(place) or (title, titles[:place].count(title))
            for place, title in enumerate(titles)
        ]


def stack(tables: Sequence[RoleTable]) -> RoleTable:
    """The rows of several files as one table, whatever the order of their columns."""
    names = [table.name for table in tables]
    name = " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more"
    keys = [table.column_keys() for table in tables]
    all_keys = dict.fromkeys(key for own in keys for key in own)
    places = {key: place for place, key in enumerate(all_keys) if isinstance(key, str)}
    return dataclasses.replace(stacked(tables, keys, name), places=places)


def stack_alike(tables: Sequence[RoleTable]) -> list[RoleTable]:
    """One table for each set of columns that the files have."""
    groups: dict[Hashable, list[RoleTable]] = {}
    for table in tables:
        titles = frozenset(table.header) or table.width
        groups.setdefault((titles, frozenset(table.column_keys())), []).append(table)
    return [stack(group) for group in groups.values()]
