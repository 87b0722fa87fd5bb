"""What to say of a table that lacks a column."""

import re
import shlex

from kg_gcnr_jax.dataset.options import PER_FILE
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.columns.usual import NOUNS
from kg_gcnr_jax.tables.cells import all_match, any_match
from kg_gcnr_jax.tables.titles import plain, untyped, words

_KIN = {
    "user": "cust buyer shopper purchaser email login person patron guest student player",
    "item": "prod part material goods model variant listing title course",
    "relation": "type kind link verb interaction",
}
# Words in the titles of columns that are ids of something else, or no ids at all.
_UNRELATED = re.compile(
    "order|invoice|receipt|basket|transaction|session|row|line|index|store|shop|branch|country|"
    "city|currency|status|price|amount|total|cost|value|discount|tax|quantity|qty|count|date|time|"
    "day|week|month|year|category|brand"
)
_NO_ID = r"^-?\d+[.,]\d*[1-9]|^\d{4}-\d\d-\d\d|^\d\d?[/.]\d\d?[/.]\d\d"
_SAMPLE = 1000


def require(table: RoleTable, *roles: str, settable: bool = True) -> None:
    """`settable` is False where no option could name the column."""
    for role in roles:
        if role not in table:
            can_be_named = settable and f"{role}_column" in PER_FILE and bool(table.free_places)
            describe = _lack_in_header if table.header else _lack_with_no_header
            raise InputError(describe(table, role, can_be_named))


def _lack_with_no_header(table: RoleTable, role: str, can_be_named: bool) -> str:
    way_out = "Add one, and a first row that names the columns."
    if can_be_named:
        way_out = f"Give its position, from 1, with {table.flag(role, 'N')}."
    return (
        f"{table.name} has no header and {table.width} column(s), so no {role} column.\n{way_out}"
    )


def _lack_in_header(table: RoleTable, role: str, can_be_named: bool) -> str:
    likely = [untyped(table.header[n]) or str(n + 1) for n in _likely_places(table, role)]
    if not can_be_named:
        way_out = f"Call one of them {role}." if table.free_places else f"Add one called {role}."
    elif len(likely) == 1:
        way_out = f"Name it with {table.flag(role, shlex.quote(likely[0]))}, if that is the one."
    else:
        way_out = f"Name it with {table.flag(role, 'TITLE')}."
        way_out += f" It could be {' or '.join(likely[:5])}." if likely else ""
    if table.may_start_with_header and not table.places and can_be_named:
        way_out += f" If the first row is no header, set --config.data.header=no@{table.label}."
    listed = ", ".join(table.titles[:40])
    return f"{table.name} has no {role} column. Its columns are: {listed}.\n{way_out}"


def _likely_places(table: RoleTable, role: str) -> list[int]:
    """Those whose titles hint at the role, or else all that could hold ids."""
    sample = table.first_rows(_SAMPLE)
    possible = [place for place in table.free_places[:100] if _could_hold_ids(sample, place)]
    kin = "|".join(f"{NOUNS.get(role, role)} {_KIN.get(role, '')}".split())
    related = [place for place in possible if re.search(kin, plain(table.title(place)))]
    return related or [place for place in possible if not _is_unrelated(table.title(place))]


def _is_unrelated(title: str) -> bool:
    return any(map(_UNRELATED.fullmatch, words(title)))


def _could_hold_ids(sample: RoleTable, place: int) -> bool:
    cells = sample.text(place)
    return not all_match(cells, "^$") and not any_match(cells, _NO_ID)
