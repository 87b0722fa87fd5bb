"""The settings for reading, which are also `config.data`."""

import codecs
import dataclasses
import fnmatch
import zoneinfo
from typing import Any, Self

from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.tables.hints import Notation

_NOTATIONS = {"date_order": ("day-first", "month-first"), "decimal_mark": ("point", "comma")}
_CHOICES = _NOTATIONS | {
    "repeats": ("on", "off"),
    "content": ("on", "off"),
    "background": ("dropped", "scrambled"),
    "holds": ("interactions", "lists", "facts"),
    "id_case": ("ignore", "keep"),
    "header": ("yes", "no"),
}


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """An empty text means "find out from the data"."""

    target: str = ""  # The event, or the relations, to predict.
    holds: str = ""  # interactions, lists or facts: what the table to train on has in its rows.
    negative_events: str = ""  # Such as dislikes, with commas between.
    repeats: str = ""  # on or off: whether answers that a head has had are predicted too.
    symmetric: str = ""  # Relations that have no direction, with commas between, or `none`.
    background: str = ""  # dropped or scrambled, to see what it adds.
    content: str = "on"  # off: no words or vectors are read, and there is no content score.

    # A column's title, its position from 1, or `none`. VALUE@FILE is for one file or role.
    user_column: str = ""
    item_column: str = ""
    timestamp_column: str = ""
    rating_column: str = ""
    label_column: str = ""
    quantity_column: str = ""
    event_column: str = ""
    head_column: str = ""
    relation_column: str = ""
    tail_column: str = ""
    entity_column: str = ""
    name_column: str = ""
    # These three take @FILE too.
    header: str = ""  # yes or no: whether the first row holds titles.
    sheet: str = ""
    encoding: str = ""

    kinds: str = ""  # The title of the entities' column that holds their kinds, or `none`.
    ignore_columns: str = ""  # Attribute columns to leave out, with commas between.
    like_threshold: float = 0.0  # The lowest rating that is a like; 0 chooses it from the scale.
    unrated: str = ""  # The values that stand for no rating, with commas between, or `none`.
    id_case: str = ""  # ignore or keep: whether ids that differ only in letter case are one.
    language: str = "en"  # Of the labels and other literals in a graph.
    date_order: str = ""  # day-first or month-first
    decimal_mark: str = ""  # point or comma
    time_zone: str = ""  # Such as Europe/London, for times that name none. Otherwise UTC.
    bins: int = 10
    valid_share: float = -1.0  # A negative share is chosen from the number of rows.
    test_share: float = -1.0
    split_seed: int = 0
    max_gigabytes: float = 2.0  # Of one file, unpacked.

    @classmethod
    def of(cls, **options: Any) -> Self:
        return cls().replace(**options)

    def replace(self, **options: Any) -> Self:
        """A misspelt name gets the nearest right one, and a position may be a number."""
        known = [field.name for field in dataclasses.fields(self)]
        for name, value in options.items():
            if name not in known:
                hint = did_you_mean(name, known, most=1) or f"The options are: {', '.join(known)}."
                raise InputError(f"There is no reading option {name}. {hint}")
            if type(value) is int and name.endswith(("_column", "unrated")):
                options[name] = str(value)
        return dataclasses.replace(self, **options)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            kind = type(field.default)
            fits = isinstance(getattr(self, field.name), (int, float) if kind is float else kind)
            self._require(fits, field.name, f"of type {kind.__name__}")
        for name, choices in _CHOICES.items():
            given = set(self.by_file(name).values())
            self._require(given <= {"", *choices}, name, " or ".join(choices))
        for name in ("valid_share", "test_share"):
            self._require(getattr(self, name) < 0.5, name, "under 0.5")
        self._require(self.bins >= 2, "bins", "2 or more")
        self._require(self.split_seed >= 0, "split_seed", "0 or more")
        self._require_valid("unrated", self.unrated_values, "numbers with commas between, or none")
        self._require_valid("encoding", self._encodings, "an encoding, such as cp1251")
        self._require_valid("time_zone", self._zone, "a time zone, such as Europe/London")

    def notation(self) -> Notation:
        """How to read the numbers and dates that could be read in two ways."""
        return {name: getattr(self, name) for name in _NOTATIONS}

    def unrated_values(self) -> list[float]:
        return [] if self.unrated in ("", "none") else list(map(float, self.unrated.split(",")))

    def by_file(self, name: str) -> dict[str, str]:
        """An option's value for each file that it names, and under "" for all the others.

        >>> ReadOptions(item_column="sku,2@old.csv").by_file("item_column")
        {'': 'sku', 'old.csv': '2'}
        """
        text = getattr(self, name, "")
        if name not in PER_FILE or "@" not in text[1:]:
            return {"": text}
        choices = (choice.strip().rpartition("@") for choice in text.split(","))
        return dict((file, value) if value else ("", at + file) for value, at, file in choices)

    def for_all_files(self, name: str) -> str:
        return self.by_file(name).get("", "")

    def for_file(self, name: str, *aliases: str) -> str:
        """An option's value if it is given for this very file, by its name or by its role."""
        for pattern, value in self.by_file(name).items():
            if any(names_file(pattern, alias) for alias in aliases):
                return value
        return ""

    def _encodings(self) -> list[codecs.CodecInfo]:
        return [codecs.lookup(name) for name in self.by_file("encoding").values() if name]

    def _zone(self) -> zoneinfo.ZoneInfo | None:
        return zoneinfo.ZoneInfo(self.time_zone) if self.time_zone else None

    def _require_valid(self, name: str, parse: Any, wanted: str) -> None:
        try:
            parse()
        except (LookupError, ValueError, OSError):
            self._require(False, name, wanted)

    def _require(self, holds: bool, name: str, wanted: str) -> None:
        if not holds:
            raise InputError(f"data.{name} is {getattr(self, name)!r}, but must be {wanted}.")


_COLUMNS = [
    field.name for field in dataclasses.fields(ReadOptions) if field.name.endswith("_column")
]
PER_FILE = (*_COLUMNS, "header", "sheet", "encoding")
# What may differ for a file that is read later. The others shaped the model.
FOR_LATER_FILES = (
    *PER_FILE,
    *_NOTATIONS,
    *("holds", "like_threshold", "unrated", "id_case", "language", "time_zone", "max_gigabytes"),
)


def names_file(pattern: str, alias: str) -> bool:
    """Whether what follows an `@` names a file or role. It may have a folder, and `*`."""
    pattern = pattern.rpartition("/")[2]
    return bool(pattern) and (pattern == alias or fnmatch.fnmatchcase(alias, pattern))
