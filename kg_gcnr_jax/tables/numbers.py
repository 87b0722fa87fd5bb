"""Numbers as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.cells import Column, all_match, any_match, encode
from kg_gcnr_jax.tables.hints import Notation

_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_BEYOND_DOUBT = r"^-?\d+(\.\d\d?|\.\d{4,})?$"  # Three decimals could be thousands.
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # Before the decimals, and between thousands.


def numbers(cells: pa.Array | Column, place: str, notation: Notation) -> np.ndarray:
    """NaN for a cell that is no number. One decimal mark serves a whole column.

    >>> numbers(pa.array(["3,5", "1.200", "(2)", "?"]), "prices", {}).tolist()
    [3.5, 1200.0, -2.0, nan]
    """
    if all_match(cells.filter(pc.invert(pc.ascii_is_decimal(cells))), _BEYOND_DOUBT, if_none=True):
        return as_floats(cells)
    distinct, codes = encode(cells)
    bare = _bare(distinct)
    # 4.125 is a plain decimal, unless a comma, 1.200.000 or a bare 950 stands beside it.
    if not notation.get("decimal_mark") and not any_match(bare, r",|\.\d+\.|^\d{3}$"):
        return _with_marks(bare, *_MARKS["point"])[codes]
    readings = {name: _with_marks(bare, *marks) for name, marks in _MARKS.items()}
    return choose_reading(readings, notation, "decimal_mark", distinct, place)[codes]


def as_floats(cells: pa.Array | Column) -> np.ndarray:
    return np.asarray(cells.cast(pa.float64()).fill_null(np.nan))


def choose_reading(
    readings: dict[str, np.ndarray],
    notation: Notation,
    option: str,
    cells: pa.Array | Column,
    place: str,
) -> np.ndarray:
    """Of two readings, the one under which more cells make sense. `notation` breaks a tie."""
    (one, first), (other, second) = readings.items()
    if lead := np.isfinite(first).sum() - np.isfinite(second).sum():
        proven = one if lead > 0 else other
        notation[option] = notation.get(option) or proven
        return readings[proven]
    given = notation.get(option)
    differ = np.flatnonzero(np.isfinite(first) & np.isfinite(second) & (first != second))
    if len(differ) and not given:
        raise InputError(
            f"{place}: {cells[differ[0]].as_py()!r} can be read in two ways.\n"
            f"Say which with --config.data.{option}={one} or {other}."
        )
    return readings[given or one]


def _bare(cells: pa.Array) -> pa.Array:
    """Without currency signs and spaces, and with a plain minus in front."""
    bare = pc.utf8_normalize(cells, "NFKC")
    bare = pc.replace_substring_regex(bare, r"[\p{Sc} %'\x{2019}]", "")
    bare = pc.replace_substring(bare, "\u2212", "-")
    return pc.replace_substring_regex(bare, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")


def _with_marks(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    grouped = rf"^[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?$"
    is_ungrouped = pc.invert(pc.match_substring(cells, thousands))
    fits = pc.or_(pc.match_substring_regex(cells, grouped), is_ungrouped)
    plain = pc.replace_substring(pc.replace_substring(cells, thousands, ""), decimal, ".")
    is_number = pc.and_(fits, pc.match_substring_regex(plain, _PLAIN))
    return as_floats(pc.if_else(is_number, plain, None))
