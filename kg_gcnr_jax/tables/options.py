"""The settings for reading, which are also `config.data`."""

import codecs
import dataclasses
from typing import Any, Self

from kg_gcnr_jax.errors import InputError, did_you_mean

# A column's `decimal_mark` and `date_order`. What one file proves is written here, and settles
# the later files in which both readings would do.
Notation = dict[str, str]

_NOTATIONS = {"date_order": ("day-first", "month-first"), "decimal_mark": ("point", "comma")}
_CHOICES = _NOTATIONS | {"repeats": ("on", "off"), "background": ("dropped", "scrambled")}


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """An empty text means "find out from the data". A column named `none` is not read."""

    target: str = ""  # The event, or the relations, to predict.
    negative_events: str = ""  # Such as returns, with commas between.
    repeats: str = ""  # on or off: whether items that a user has had are predicted too.
    background: str = ""  # dropped or scrambled, to see what it adds.
    user_column: str = ""
    item_column: str = ""
    timestamp_column: str = ""
    rating_column: str = ""
    event_column: str = ""
    head_column: str = ""
    relation_column: str = ""
    tail_column: str = ""
    name_column: str = ""
    ignore_columns: str = ""  # Attribute columns to leave out, with commas between.
    like_threshold: float = 0.0  # The lowest rating that is a like; 0 chooses it from the scale.
    date_order: str = ""  # day-first or month-first
    decimal_mark: str = ""  # point or comma
    encoding: str = ""
    bins: int = 10
    valid_share: float = -1.0  # A negative share is chosen from the number of rows.
    test_share: float = -1.0
    split_seed: int = 0
    max_gigabytes: float = 2.0  # Of one file, unpacked.

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Like the constructor, but a misspelt name gets the nearest right one."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in sorted(options.keys() - known):
            hint = did_you_mean(name, known, most=1) or f"The options are: {', '.join(known)}."
            raise InputError(f"There is no reading option {name}. {hint}")
        return cls(**options)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            kind = type(field.default)
            fits = isinstance(getattr(self, field.name), (int, float) if kind is float else kind)
            self._require(fits, field.name, f"of type {kind.__name__}")
        for name, choices in _CHOICES.items():
            self._require(getattr(self, name) in ("", *choices), name, " or ".join(choices))
        for name in ("valid_share", "test_share"):
            self._require(getattr(self, name) < 0.5, name, "under 0.5")
        self._require(self.bins >= 2, "bins", "2 or more")
        self._require(self.split_seed >= 0, "split_seed", "0 or more")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            self._require(False, "encoding", "an encoding, such as cp1251")

    def _require(self, holds: bool, name: str, wanted: str) -> None:
        if not holds:
            raise InputError(f"data.{name} is {getattr(self, name)!r}, but must be {wanted}.")

    def notation(self) -> Notation:
        """How to read the numbers and dates that could be read in two ways."""
        return {name: getattr(self, name) for name in _NOTATIONS}

    def column(self, role: str) -> str:
        """The column that was named for a role, if any."""
        return getattr(self, f"{role}_column", "")
