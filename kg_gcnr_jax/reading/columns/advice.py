"""What to say of a table that lacks a column."""

import re
import shlex
from collections.abc import Sequence

from kg_gcnr_jax.dataset.options import PER_FILE
from kg_gcnr_jax.reading.columns.usual import NOUNS
from kg_gcnr_jax.tables.cells import all_match, any_match
from kg_gcnr_jax.tables.table import Table
from kg_gcnr_jax.tables.titles import plain, words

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


def missing_column(table: Table, role: str, free: Sequence[int], scope: str | None) -> str:
    """`free` are the columns with no role. `scope` ends the flag, and is None if there is none."""
    can_be_named = scope is not None and f"{role}_column" in PER_FILE and bool(free)
    flag = f"--config.data.{role}_column="
    if not table.header:
        way_out = "Add a first row that names the columns."
        if can_be_named:
            way_out = f"Give its position, from 1, with {flag}N{scope}."
        return f"{table.name} has no header and {table.width} column(s), so no {role} column.\n{way_out}"
    likely = [table.title(place) for place in _likely_places(table, role, free)]
    if not can_be_named:
        way_out = f"Call one of them {role}." if free else f"Add a column called {role}."
    elif len(likely) == 1:
        way_out = f"Name it with {flag}{shlex.quote(likely[0])}{scope}, if that is the one."
    else:
        way_out = f"Name it with {flag}TITLE{scope}."
        way_out += f" It could be {' or '.join(likely[:5])}." if likely else ""
    if table.may_start_with_header and len(free) == table.width:
        way_out += f" If the first row is no header, set --config.data.header=no{scope or ''}."
    listed = ", ".join(table.titles[:40])
    return f"{table.name} has no {role} column. Its columns are: {listed}.\n{way_out}"


def _likely_places(table: Table, role: str, free: Sequence[int]) -> list[int]:
    """Those whose titles hint at the role, or else all that could hold ids."""
    sample = table.first_rows(_SAMPLE)
    possible = [place for place in free[:100] if _could_hold_ids(sample, place)]
    kin = "|".join(f"{NOUNS.get(role, role)} {_KIN.get(role, '')}".split())
    related = [place for place in possible if re.search(kin, plain(table.title(place)))]
    return related or [place for place in possible if not _is_unrelated(table.title(place))]


def _is_unrelated(title: str) -> bool:
    return any(map(_UNRELATED.fullmatch, words(title)))


def _could_hold_ids(sample: Table, place: int) -> bool:
    cells = sample.text(place)
    return not all_match(cells, "^$") and not any_match(cells, _NO_ID)
