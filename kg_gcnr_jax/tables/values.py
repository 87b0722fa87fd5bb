"""Numbers and dates as people write them. Each function gives NaN for a cell it cannot read."""

import datetime
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.formats import sql
from kg_gcnr_jax.tables.options import Notation

_MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "?", "\\n"])
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y")
_DAYS = {
    "day-first": ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"),
    "month-first": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"),
}
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S %z")
_DATES = r"""
    SELECT epoch(CASE WHEN regexp_matches(cell, '^\d{4}[-/]')
        THEN coalesce(
            try_cast(replace(cell, '/', '-') AS TIMESTAMPTZ),
            try_cast(regexp_replace(cell, ' ([+-]\d\d)', '\1') AS TIMESTAMPTZ),
            try_strptime(cell, $1::TEXT[]))
        ELSE try_strptime(replace(cell, ',', ''), $1::TEXT[])
    END) FROM cells
"""


def is_missing(cells: pa.Array) -> np.ndarray:
    return np.asarray(pc.is_in(pc.ascii_lower(cells), _MISSING))


def numbers(cells: pa.Array, place: str, notation: Notation) -> np.ndarray:
    """One decimal mark serves a whole column.

    >>> numbers(pa.array(["3,5", "1.200", "?"]), "prices", {}).tolist()
    [3.5, 1200.0, nan]
    """
    if pc.all(pc.ascii_is_decimal(cells)).as_py():
        return _floats(cells)
    coded = cells.dictionary_encode()
    bare = pc.utf8_normalize(coded.dictionary, "NFKC")
    bare = pc.replace_substring_regex(bare, r"[\p{Sc} %'\x{2019}]", "")
    bare = pc.replace_substring(bare, "\u2212", "-")
    # 4.125 is a plain decimal, unless a comma, 1.200.000 or a bare 950 stands beside it.
    doubt = pc.any(pc.match_substring_regex(bare, r",|\.\d+\.|^\d{3}$")).as_py()
    if not doubt and not notation.get("decimal_mark"):
        return _with_marks(bare, *_MARKS["point"])[coded.indices]
    readings = {name: _with_marks(bare, *marks) for name, marks in _MARKS.items()}
    return _choose(readings, notation, "decimal_mark", coded.dictionary, place)[coded.indices]


def dates(cells: pa.Array, place: str, notation: Notation) -> np.ndarray:
    """Epoch seconds of written dates; one with no time zone is in UTC."""
    coded = cells.dictionary_encode()
    texts, readings = coded.dictionary, {}
    two_ways = pc.any(pc.match_substring_regex(texts, r"^\d\d?[-/]\d")).as_py()
    for name, days in _DAYS.items():
        spelt = (*days, "%d.%m.%y", "%d.%m.%Y", "%Y.%m.%d", "%Y/%m/%d", "%Y-%m-%d", *_NAMED_MONTHS)
        patterns = [day + clock for day, clock in itertools.product(spelt, _CLOCKS)]
        readings[name] = _floats(sql(_DATES, [patterns], cell=texts)[0])
        if not two_ways:
            return readings[name][coded.indices]
    return _choose(readings, notation, "date_order", texts, place)[coded.indices]


def times(cells: pa.Array, place: str, notation: Notation) -> np.ndarray:
    """Epoch seconds of a timestamp column: dates, or seconds down to nanoseconds."""
    sample = cells.filter(~is_missing(cells))[:1000]
    if np.isnan(counts := numbers(sample, place, notation)).any() or not len(sample):
        return dates(cells, place, notation)
    if pc.all(pc.match_substring_regex(sample, r"^(19|20)\d\d(0[1-9]|1[012])[0-3]\d$")).as_py():
        return dates(
            pc.replace_substring_regex(cells, r"^(\d{4})(\d\d)", r"\1-\2-"), place, notation
        )
    values = numbers(cells, place, notation)
    if counts.min() > 25_569 and np.nanmax(values) < 60_000:  # A spreadsheet's days since 1900.
        return np.round((values - 25_569) * 86_400)
    return values / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(values))


def check_read(cells: pa.Array, values: np.ndarray, place: str, wanted: str) -> None:
    """Stops at the first filled cell that gave no value."""
    unread = np.flatnonzero(~np.isfinite(values))
    if len(bad := unread[~is_missing(cells.take(unread))]):
        raise InputError(f"{place}, row {bad[0] + 1}: {cells[bad[0]].as_py()!r} is not {wanted}")


def day(seconds: float) -> str:
    """The date of a moment, as ISO text."""
    return (datetime.date(1970, 1, 1) + datetime.timedelta(seconds=float(seconds))).isoformat()


def _floats(cells: pa.Array) -> np.ndarray:
    return np.asarray(cells.cast(pa.float64()).fill_null(np.nan))


def _with_marks(cells: pa.Array, decimal: str, group: str) -> np.ndarray:
    grouped = rf"^[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{decimal}]\d*)?$"
    fits = pc.or_(
        pc.match_substring_regex(cells, grouped), pc.invert(pc.match_substring(cells, group))
    )
    bare = pc.replace_substring(pc.replace_substring(cells, group, ""), decimal, ".")
    return _floats(pc.if_else(pc.and_(fits, pc.match_substring_regex(bare, _PLAIN)), bare, None))


def _choose(
    readings: dict[str, np.ndarray], notation: Notation, option: str, cells: pa.Array, place: str
) -> np.ndarray:
    """The reading under which more cells make sense; the habit breaks a tie."""
    (one, first), (other, second) = readings.items()
    if lead := np.isfinite(first).sum() - np.isfinite(second).sum():
        proven = one if lead > 0 else other
        notation[option] = notation.get(option) or proven
        return readings[proven]
    given = notation.get(option)
    differ = np.flatnonzero(np.isfinite(first + second) & (first != second))
    if len(differ) and not given:
        raise InputError(
            f"{place}: {cells[differ[0]].as_py()!r} can be read in two ways.\n"
            f"Say which with --config.data.{option}={one} or {other}."
        )
    return readings[given or one]
