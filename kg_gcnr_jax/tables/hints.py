"""What the caller knows of a file that its bytes do not say."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Literal

Row = Sequence[str]
# When each line of text is a key and then a list of values. Codes are words with a digit in them.
WhenLists = Literal["never", "if ragged", "if codes", "always"]
# A column's `decimal_mark` and `date_order`. What one file proves is written here, and settles
# the later files in which both readings would do.
Notation = dict[str, str]


@dataclasses.dataclass(frozen=True)
class Hints:
    # How many cells of a row are titles that the caller looks for. That tells a header from a
    # title above it, the separator from other punctuation, and the sheet from a page of notes.
    count_titles: Callable[[Row], int] = lambda row: 0
    keeps_quotes: Callable[[Row], bool] = lambda header: False  # Whether they belong to the cells.
    one_column: bool = False  # Spaces and bars then belong to the cells.
    lists: WhenLists = "never"
    encoding: str = ""
    sheet: str = ""
    label: str = ""  # What the table is for; a sheet of that name is the likeliest.
    max_gigabytes: float = 2.0
