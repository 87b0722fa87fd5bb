"""Dates and times as people write them, in epoch seconds. A cell that is neither gives NaN."""

import collections
import contextlib
import datetime
import functools
import zoneinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.cells import Column, all_match, any_match, as_text, encode, is_missing
from kg_gcnr_jax.tables.hints import Notation
from kg_gcnr_jax.tables.numbers import as_floats, choose_reading, numbers
from kg_gcnr_jax.tables.sql import sql

_DAY = 86_400
_SPREADSHEET_1970, _SPREADSHEET_2064 = 25_569, 60_000  # In a spreadsheet's days since 1900.
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[012])([0-3]\d)(?:[ T_]?([0-2]\d)([0-5]\d)([0-5]\d)?Z?)?$"
_ORDERED_DAYS = {
    "day-first": ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"),
    "month-first": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"),
}
_OTHER_DAYS = (
    *("%d.%m.%y", "%d.%m.%Y", "%Y.%m.%d", "%Y/%m/%d", "%Y-%m-%d"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y", "%d/%b/%Y"),
)
_CLOCKS = ("", " %H:%M", " %I:%M %p")
_PAST_THE_HOUR = (
    r"^(?P<hour>[^:]*):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?P<rest>[^:]*)$"
)
_THREE_FIELDS = r"^\w+\W+\w+\W+\d"
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
# A zone follows a clock: an offset, an abbreviation, or a name such as Europe/Paris.
_ZONE = r"Z|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|[A-Z]{3,5}|[A-Z]\w+/[\w/+-]+"
_ZONED = rf"^(?P<local>.*:\d\d(?:\.\d+)?(?: [AaPp][Mm])?) ?(?P<zone>{_ZONE})$"
_YEAR_LAST = rf"^(\pL+ +\d+) (\d+:[\d:]+(?: (?:{_ZONE}))?) (\d{{4}})$"  # As `date` prints it.
_PARSE = r"""
    SELECT epoch(coalesce(
        CASE WHEN regexp_matches(cell, '^\d{4}[-/]') THEN try_cast(cell AS TIMESTAMP) END,
        try_strptime(cell, $1::TEXT[])
    )) FROM cells
"""


def times(cells: Column, place: str, notation: Notation, zone: str = "") -> np.ndarray:
    """Of a timestamp column: dates, a spreadsheet's day numbers, or seconds down to nanoseconds."""
    if pa.types.is_timestamp(cells.type):
        return _seconds(cells) if cells.type.tz else _in_zone(_seconds(cells), zone)
    cells = cells if cells.type == pa.string() else as_text(cells)
    sample = _first_filled(cells, 1000)
    if all_match(sample, _COMPACT):
        return dates(_uncompacted(cells), place, notation, zone)
    if not len(sample) or np.isnan(numbers(sample, place, notation)).mean() > 0.5:
        return dates(cells, place, notation, zone)
    values = numbers(cells, place, notation)
    if np.nanmin(values) > _SPREADSHEET_1970 and np.nanmax(values) < _SPREADSHEET_2064:
        return _in_zone(np.round((values - _SPREADSHEET_1970) * _DAY), zone)
    if max(np.nanmax(values), -np.nanmin(values)) <= 1e11:
        return values
    return values / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(values))


def dates(cells: pa.Array | Column, place: str, notation: Notation, zone: str = "") -> np.ndarray:
    """Of written dates. One that names no time zone is in `zone`, or else in UTC."""
    is_empty = pc.equal(cells, "")
    filled = pc.if_else(is_empty, None, cells) if pc.any(is_empty).as_py() else cells
    with contextlib.suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601 with no copy of the text.
        return _in_zone(_seconds(filled.cast(pa.timestamp("us"))), zone)
    with contextlib.suppress(pa.ArrowInvalid):
        return _seconds(filled.cast(pa.timestamp("us", "UTC")))
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    hours, past_the_hour, zones = zip(*map(_taken_apart, chunks), strict=True)
    seconds = _hours(pa.chunked_array(hours), cells, place, notation)
    seconds += np.concatenate(past_the_hour)
    return _in_own_zones(seconds, pa.chunked_array(zones), zone, place)


def day(seconds: float) -> str:
    """The date of a moment, as ISO text."""
    return str(np.datetime64(int(seconds // _DAY), "D"))


def _first_filled(cells: Column, count: int) -> Column:
    first = cells[: 10 * count]
    rows = cells if is_missing(first).all() else first
    return rows.filter(~is_missing(rows))[:count]


def _seconds(moments: pa.Array | Column) -> np.ndarray:
    micros = moments.cast(pa.timestamp("us", moments.type.tz), safe=False).cast(pa.int64())
    return np.asarray(micros.cast(pa.float64(), safe=False).fill_null(np.nan)) / 1e6


def _uncompacted(cells: Column) -> Column:
    spelt = pc.replace_substring_regex(cells, _COMPACT, r"\1-\2-\3 \4:\5:\6")
    return pc.utf8_rtrim(spelt, ": ")


def _taken_apart(cells: pa.Array) -> tuple[pa.Array, np.ndarray, pa.Array]:
    """Each cell's full hour, the seconds past that, and its zone. Few hours and zones differ."""
    distinct, codes = encode(cells)
    local, zones = _split_zones(distinct)
    hours, past = _split_hours(local)
    return hours.dictionary_encode().take(codes), past[codes], zones.dictionary_encode().take(codes)


def _hours(hours: Column, cells: pa.Array | Column, place: str, notation: Notation) -> np.ndarray:
    distinct, codes = encode(hours)
    if not any_match(distinct, r"^\d\d?[-/]\d"):
        return _parsed(distinct, "day-first")[codes]
    readings = {order: _parsed(distinct, order)[codes] for order in _ORDERED_DAYS}
    return choose_reading(readings, notation, "date_order", cells, place)


def _split_zones(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each text without its weekday, commas and zone; and its zone, if it has one."""
    texts = pc.replace_substring(pc.replace_substring_regex(texts, _WEEKDAY, ""), ",", "")
    texts = pc.replace_substring_regex(texts, _YEAR_LAST, r"\1 \3 \2")
    texts = pc.replace_substring(texts, "\u202f", " ")  # Browsers put this space before PM.
    found = pc.extract_regex(texts, _ZONED)
    local = pc.coalesce(pc.struct_field(found, "local"), texts)
    return local, pc.struct_field(found, "zone").fill_null("")


def _split_hours(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each text at its full hour, and the seconds past that."""
    found = pc.extract_regex(texts, _PAST_THE_HOUR)
    hour, minutes, seconds, rest = found.flatten()
    whole_hours = pc.coalesce(pc.binary_join_element_wise(hour, rest, ":00"), texts)
    past = 60 * as_floats(minutes) + as_floats(pc.utf8_lpad(seconds, 1, "0"))
    return whole_hours, np.nan_to_num(past)


def _parsed(texts: pa.Array, order: str) -> np.ndarray:
    if not any_match(texts, _THREE_FIELDS):  # Starting DuckDB takes longer than most columns.
        return np.full(len(texts), np.nan)
    patterns = [day + clock for day in (*_ORDERED_DAYS[order], *_OTHER_DAYS) for clock in _CLOCKS]
    return as_floats(sql(_PARSE, [patterns], cell=texts)[0])


def _in_own_zones(local: np.ndarray, zones: Column, default: str, place: str) -> np.ndarray:
    distinct, codes = encode(zones)
    names, moments = distinct.to_pylist(), np.full(len(local), np.nan)
    for code, name in enumerate(names):
        rows = (codes == code) & np.isfinite(local)
        if not rows.any():
            continue
        if "/" in name or not name:
            with contextlib.suppress(pa.ArrowInvalid):  # No such zone, and so no time.
                moments[rows] = _in_zone(local[rows], name or default)
        else:
            moments[rows] = local[rows] - _offset(name, names, default, place)
    return moments


def _in_zone(local: np.ndarray, zone: str) -> np.ndarray:
    """The moments at which a zone's clocks show these times."""
    if not zone:
        return local
    shown = pa.array(np.floor(local), from_pandas=True).cast(pa.int64()).cast(pa.timestamp("s"))
    moments = pc.assume_timezone(shown, zone, ambiguous="earliest", nonexistent="latest")
    return _seconds(moments) + local % 1


def _offset(name: str, beside: list[str], default: str, place: str) -> float:
    """Seconds ahead of UTC, of a zone that is written as `+05:30` or as `CET`."""
    written = name.removeprefix("UTC").removeprefix("GMT").removeprefix("Z").replace(":", "")
    if not written:
        return 0
    if written[0] in "+-":
        digits = written[1:].zfill(4) if len(written) > 3 else written[1:].zfill(2) + "00"
        return int(f"{written[0]}1") * (3600 * int(digits[:2]) + 60 * int(digits[2:]))
    offsets = _abbreviations()[name]
    # PST beside PDT is not Manila's.
    of_all = set(offsets).intersection(*filter(None, map(_abbreviations().get, beside)))
    zones = [default] if default in offsets else sorted(of_all or offsets)
    examples = {offsets[zone]: zone for zone in zones}
    if len(examples) > 1:
        raise InputError(
            f"{place}: the time zone {name} could be {' or '.join(examples.values())}.\n"
            "Say which with --config.data.time_zone=NAME."
        )
    return next(iter(examples), np.nan)


@functools.cache
def _abbreviations() -> dict[str, dict[str, float]]:
    """For each abbreviation, the zones that use it, and what offset they mean by it."""
    found: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for zone in zoneinfo.available_timezones():
        for month in (1, 7) if "/" in zone else ():
            moment = datetime.datetime(2024, month, 1, tzinfo=zoneinfo.ZoneInfo(zone))
            offset = moment.utcoffset() or datetime.timedelta()
            found[str(moment.tzname())][zone] = offset.total_seconds()
    return found
