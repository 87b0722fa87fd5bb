"""Neo4j's id spaces, which a column's title names."""

import re

import pyarrow.compute as pc

from kg_gcnr_jax.reading.columns.role_table import RoleTable

_ID_GROUP = re.compile(r":(?:START_|END_)?ID\(([^)\\]+)\)")


def with_id_groups(table: RoleTable, *roles: str) -> RoleTable:
    """Under Neo4j's `:ID(Film)`, an id is unique only among films, and so 7 becomes `Film:7`."""
    for role in roles:
        if role in table and (group := _ID_GROUP.search(table.title_of(role))):
            cells = pc.replace_substring_regex(table[role], "^(.)", rf"{group[1]}:\1")
            table = table.with_cells(**{role: cells})
    return table
