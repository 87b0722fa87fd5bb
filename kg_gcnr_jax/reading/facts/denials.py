"""Facts that a file states to be false."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.tables.cells import Column, all_match, is_missing

_YES = ("1", "1.0", "+1", "true", "t", "yes", "y")
_NO = ("0", "0.0", "-1", "-1.0", "false", "f", "no", "n")
# By role: the words that deny a fact, and those that leave it standing.
_WORDS = {
    "truth": ((*_NO, "negative", "neg", "incorrect"), (*_YES, "positive", "pos", "correct")),
    "negation": ((*_YES, "not", "negated"), _NO),
}


def holds_truth(cells: Column) -> bool:
    """Whether each filled cell says true or false."""
    denying, affirming = _WORDS["truth"]
    filled = cells.filter(~is_missing(cells))
    return bool(len(filled) and _is_among(filled, (*denying, *affirming)).all())


def with_truth_checked(table: RoleTable) -> RoleTable:
    """A `label` or a `qualifier` often holds other words, and then says nothing of truth."""
    for role, (denying, affirming) in _WORDS.items():
        if role not in table:
            continue
        cells = table[role]
        is_clear, is_filled = _is_among(cells, (*denying, *affirming)), ~is_missing(cells)
        is_odd = is_filled & ~is_clear
        if not is_odd.any() or table.title_of(role).lower() == "qualifier":
            continue
        are_numbers = all_match(cells.filter(is_filled), r"^-?[\d.,]+$")
        if role in table.named or are_numbers or is_clear.sum() >= is_odd.sum():
            way_out = table.flag("label", "none") if role == "truth" else "another title"
            raise InputError(
                f"{table.cell(role, int(is_odd.argmax()))} is neither true nor false.\n"
                f"Write 1 or 0, or count every fact as true with {way_out}."
            )
        table = table.without_roles(role)
    return table


def is_denied(table: RoleTable) -> np.ndarray:
    """A fact with an empty label or negation is true."""
    denied = np.zeros(len(table), bool)
    for role, (denying, _) in _WORDS.items():
        if role in table:
            # Gene annotations write `NOT|enables`.
            denied |= _is_among(pc.replace_substring_regex(table[role], r"\|.*", ""), denying)
    return denied


def _is_among(cells: Column, words: tuple[str, ...]) -> np.ndarray:
    return np.asarray(pc.is_in(pc.ascii_lower(cells), pa.array(words)))
