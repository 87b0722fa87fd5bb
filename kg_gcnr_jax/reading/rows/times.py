"""The timestamp column of interactions or facts."""

import numpy as np
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.tables import dates
from kg_gcnr_jax.tables.cells import all_match, is_missing
from kg_gcnr_jax.tables.titles import words

_CLOCK_ALONE = r"^(\d\d?:\d\d(:\d\d)?( ?[AaPp][Mm])?)?$"


def with_dated_clock(table: RoleTable) -> RoleTable:
    """Tills write the day and the time of day in two columns."""
    days = [place for place in table.free_places if "date" in words(table.title(place))]
    if "timestamp" not in table or len(days) != 1:
        return table
    if not all_match(table.first_rows(1000)["timestamp"], _CLOCK_ALONE):
        return table
    moments = pc.binary_join_element_wise(table.text(days[0]), table["timestamp"], " ")
    return table.with_roles(day=days[0]).with_cells(timestamp=pc.utf8_trim_whitespace(moments))


def read_times(table: RoleTable, reading: Reading) -> np.ndarray | float:
    """Epoch seconds; NaN where there are none."""
    if "timestamp" not in table:
        return np.nan
    cells, notation = table.values(table.places["timestamp"]), reading.notation("timestamp")
    times = dates.times(cells, table.where("timestamp"), notation, reading.options.time_zone)
    way_out = f"Write it like 2024-12-31 18:30, or set {table.flag('timestamp', 'none')}."
    check_all_read(table, "timestamp", times, f"a time like the others.\n{way_out}")
    if untimed := np.count_nonzero(np.isnan(times)):
        reading.notes.append(f"{table.name}: {untimed:,} row(s) have no time, and were kept.")
    return times


def check_all_read(table: RoleTable, role: str, values: np.ndarray, wanted: str) -> None:
    """Stops at the first filled cell that gave no value."""
    is_unread = ~np.isfinite(values)
    if is_unread.any():
        faulty = np.flatnonzero(is_unread)[~is_missing(table.filter(is_unread)[role])]
        if len(faulty):
            raise InputError(f"{table.cell(role, faulty[0])} is not {wanted}")
