"""Where a table starts in a file, and what separates its cells.

Libraries' sniffers judge by the shape of the lines alone. Knowing the titles to look for also
finds a table below other text, and tells its separator from the commas and bars inside cells.
"""

import collections
import contextlib
import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from kg_gcnr_jax.tables.hints import Hints, Row
from kg_gcnr_jax.tables.limits import MAX_COLUMNS

SAMPLE_ROWS = 200
UNIT_SEPARATOR = "\x1f"  # Stands in for `::`, since parsers take one character.
_SEPARATORS = ("\t", "::", ",", ";", "|", " ")
_MOST_ROWS_ABOVE = 30
_EVEN_SHARE = 0.8  # Of the rows, that must be as wide as the first.


class Dialect(NamedTuple):
    separator: str
    start: int  # The line of the first row.
    first_row: list[str]
    is_even: bool  # Whether nearly all rows are as wide as the first, and it has several cells.
    num_titles: int


def find_dialect(lines: Sequence[str], hints: Hints) -> Dialect:
    separators = ("\t", ",", ";") if hints.one_column else _SEPARATORS
    dialects = (_dialect(lines, separator, hints) for separator in separators)
    return max(dialects, key=lambda one: (one.is_even, one.num_titles, len(one.first_row) > 1))


def find_start(rows: Sequence[Row], hints: Hints) -> int:
    """The first row of the table. A title has fewer cells, so that row is wider than all above."""
    starts, widest = [], 0
    for number, row in enumerate(rows[:_MOST_ROWS_ABOVE]):
        if _num_filled(row) > widest:
            starts.append(number)
            widest = _num_filled(row)

    def merit(start: int) -> tuple[int, bool]:
        return hints.count_titles(rows[start]), _num_filled(rows[start]) > 1

    return max(starts, key=merit, default=0)


def holds_lists(lines: Sequence[str], dialect: Dialect, hints: Hints) -> bool:
    """Whether each line is a key and then any number of values, with no header."""
    if hints.lists == "never" or dialect.num_titles:
        return False
    if hints.lists == "always":
        return True
    rows = [row for line in lines if (row := line.split())]
    if not all(re.fullmatch(r"[^\W\d]*\d\w*", cell) for row in rows for cell in row[:20]):
        return False
    widths = collections.Counter(map(len, rows))
    # Two widths are more likely a table with a faulty row.
    is_ragged = len(widths) > 2 and max(widths.values()) <= _EVEN_SHARE * len(rows)
    has_tabbed_gaps = dialect.is_even and dialect.separator == "\t"
    return hints.lists == "if codes" or (is_ragged and not has_tabbed_gaps)


def _dialect(lines: Sequence[str], separator: str, hints: Hints) -> Dialect:
    rows = [_split(line, separator) for line in lines]
    start = find_start(rows, hints)
    width = len(rows[start])
    fits = [len(row) == width for row in rows[start:] if _num_filled(row) and row[0][:1] != "#"]
    is_even = width > 1 and sum(fits) > _EVEN_SHARE * len(fits)
    return Dialect(separator, start, rows[start], is_even, hints.count_titles(rows[start]))


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        with contextlib.suppress(csv.Error):  # A cell that is too long for that module.
            marked = [line.replace(separator, UNIT_SEPARATOR)]
            return next(csv.reader(marked, delimiter=UNIT_SEPARATOR, skipinitialspace=True))
    return line.split(separator, MAX_COLUMNS)


def _num_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)
