"""The columns of a shop's order lines: quantities, refunded amounts, and names of products."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.interactions import events
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import Ids
from kg_gcnr_jax.reading.rows.times import check_all_read
from kg_gcnr_jax.tables.cells import NULL_WORDS, any_match, encode
from kg_gcnr_jax.tables.numbers import numbers
from kg_gcnr_jax.tables.titles import plain

_AMOUNTS = (
    *("amount", "total", "linetotal", "totalamount", "totalprice", "netamount", "salesvalue"),
    *("sales", "revenue", "price", "unitprice"),
)
_NEGATIVE = r"^\D{0,4}[-\x{2212}(]\D{0,4}[0.,]*[1-9]|[1-9][0.,]*-$"
_LEAST_AGREEING = 0.8  # Of the rows, that must have the usual name of their item.
_SAMPLE = 100_000


def with_amount(table: RoleTable, reading: Reading) -> RoleTable:
    """Where no quantity is negative, a negative amount of money marks a return."""
    is_by_title = "quantity" in table and "quantity" not in table.named
    if is_by_title and not any_match(table.first_rows(_SAMPLE)["quantity"], r"^$|\d"):
        table = table.without_roles("quantity")  # Such as `units` that are kg and m.
    by_title = {plain(table.title(place)): place for place in table.free_places}
    place = next((by_title[title] for title in _AMOUNTS if title in by_title), None)
    if place is None or table.named.get("quantity") == "none":
        return table
    if "quantity" in table and _is_negative(table, "quantity").any():
        return table
    table = table.with_roles(amount=place)
    if not reading.rules.events and len(table) and _is_negative(table, "amount").mean() > 0.5:
        raise InputError(
            f"{table.where('amount')} is negative in most rows, which would make them refunds.\n"
            f"If they are purchases, set {table.flag('quantity', 'none')}."
        )
    return table


def with_quantities(table: RoleTable, reading: Reading) -> RoleTable:
    """With the units of each line as a number, negative for a return. A gap is one unit."""
    if "quantity" not in table and "amount" not in table:
        return table
    units = _units(table, reading) if "quantity" in table else np.ones(len(table), np.float32)
    if "amount" in table:
        units[_is_negative(table, "amount")] *= -1
    return table.with_cells(quantity=pa.chunked_array([units]))


def quantities(table: RoleTable) -> np.ndarray | None:
    """Those that `with_quantities` put there; None if these are no order lines."""
    return np.asarray(table.values(table.places["quantity"])) if "quantity" in table else None


def is_return(table: RoleTable) -> np.ndarray:
    units = quantities(table)
    return np.zeros(len(table), bool) if units is None else units < 0


def without_empty_lines(table: RoleTable, reading: Reading) -> RoleTable:
    """Nothing was bought in a line of no units. A view or a click may well have none."""
    if (units := quantities(table)) is None:
        return table
    is_empty = (units == 0) & events.is_target(table, reading.rules)
    if is_empty.any():
        reading.notes.append(
            f"{table.name}: dropped {is_empty.sum():,} row(s) of quantity 0 "
            f"({table.flag('quantity', 'none')} keeps them)."
        )
    return table.filter(~is_empty)


def without_doubtful_names(table: RoleTable) -> RoleTable:
    """A `title` may be that of a review. An item's name is the same in all its rows."""
    if "item_name" not in table:
        return table
    sample = table.first_rows(_SAMPLE)
    sample = sample.filter(pc.not_equal(sample["item_name"], ""))
    items, names = encode(sample["item"])[1], encode(sample["item_name"])[1]
    repeated = len(items) - len(np.unique(items))
    disagreeing = np.count_nonzero(_commonest(items, names)[items] != names)
    is_doubtful = disagreeing > max(1, (1 - _LEAST_AGREEING) * repeated)
    return table.without_roles("item_name") if is_doubtful else table


def item_names(items: Ids, table: RoleTable) -> dict[str, str]:
    """Each item's commonest name, since tills also write `damaged` or `check` there."""
    names = Ids.of("name", table["item_name"])
    is_name = np.array([bool(name) and name not in NULL_WORDS for name in names.distinct], bool)
    rows = is_name[names.codes]
    commonest = _commonest(items.codes[rows], names.codes[rows]).tolist()
    return {items.distinct[item]: names.distinct[n] for item, n in enumerate(commonest) if n >= 0}


def _commonest(owners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[owner]: its commonest value, the earliest among equals; -1 if it has none."""
    pairs, counts = np.unique(owners.astype(np.int64) << 32 | values, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    present, best = np.unique(pairs >> 32, return_index=True)
    commonest = np.full(owners.max(initial=-1) + 1, -1)
    commonest[present] = pairs[best] & 0xFFFFFFFF
    return commonest


def _is_negative(table: RoleTable, role: str) -> np.ndarray:
    """By the sign alone, so that a price such as `free` stops nothing."""
    return np.asarray(pc.match_substring_regex(table[role], _NEGATIVE))


def _units(table: RoleTable, reading: Reading) -> np.ndarray:
    units = numbers(table["quantity"], table.where("quantity"), reading.notation("quantity"))
    way_out = f"Mend it, or set {table.flag('quantity', 'none')}."
    check_all_read(table, "quantity", units, f"a number.\n{way_out}")
    return np.nan_to_num(units.astype(np.float32), nan=1, copy=False)
