"""The one place where outside ids meet row numbers."""

import collections
import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kg_gcnr_jax.errors import did_you_mean

UNKNOWN = -1
_MOST_COMPARED = 200_000
_WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")


class Vocabulary:
    """Text ids, numbered from `start` in the order given."""

    def __init__(self, ids: Iterable[str] = (), start: int = 0) -> None:
        self.ids = list(ids)
        self.start = start
        self._prefixes: dict[int, Vocabulary] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._rows

    @property
    def stop(self) -> int:
        return self.start + len(self.ids)

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        """The row of each id, or `UNKNOWN`."""
        known = self._rows
        return np.fromiter((known.get(id_, UNKNOWN) for id_ in ids), np.int32)

    def id(self, row: int) -> str:
        return self.ids[row - self.start]

    def variants(self, id_: str) -> list[str]:
        """The ids that differ from this one at most in letter case, Unicode form or a `.0`.

        >>> Vocabulary(["51.0", "Ann", "ann", "bo"]).variants("ANN")
        ['ann', 'Ann']
        """
        key = folded(id_)
        return [key] * (key in self) + self._unfolded.get(key, [])

    def spelling(self, id_: str, ignores_case: bool = False) -> str:
        """How the vocabulary spells an id, such as 51 for 51.0. An unknown one stays as it is."""
        if id_ in self:
            return id_
        same = (one for one in self.variants(id_) if ignores_case or standard(one) == standard(id_))
        return next(same, id_)

    def hint(self, unknown: str) -> str:
        """A sentence with the nearest ids, or nothing. Other spellings of the same id go first."""
        alike = self.variants(unknown) or self.variants(unknown.lstrip("0"))
        if alike:
            return f"Did you mean {' or '.join(alike[:3])}?"
        return did_you_mean(unknown, self.ids[:_MOST_COMPARED])

    def extended(self, new_ids: Sequence[str]) -> "Vocabulary":
        if not new_ids:
            return self
        longer = Vocabulary([*self.ids, *new_ids], self.start)
        # Copying the indexes is far quicker than building them, and an update extends each time.
        if "_rows" in vars(self):
            longer._rows = self._rows | {id_: row for row, id_ in enumerate(new_ids, self.stop)}
        if "_unfolded" in vars(self):
            more = _by_folded(new_ids).items()
            longer._unfolded = self._unfolded | {
                key: self._unfolded.get(key, []) + ids for key, ids in more
            }
        return longer

    def first(self, count: int) -> "Vocabulary":
        if count < len(self) and count not in self._prefixes:
            self._prefixes[count] = Vocabulary(self.ids[:count], self.start)
        return self._prefixes.get(count, self)

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return {id_: row for row, id_ in enumerate(self.ids, self.start)}

    @functools.cached_property
    def _unfolded(self) -> dict[str, list[str]]:
        """Only the ids that folding changes; `_rows` finds the others."""
        return _by_folded(self.ids)


def standard(id_: str) -> str:
    """One spelling for the ids that only a program could have told apart.

    >>> standard("51.0"), standard("007"), standard("Zoe\\u0308") == "Zo\\u00eb"
    ('51', '007', True)
    """
    if "." in id_ and (whole := _WHOLE_WITH_POINT.fullmatch(id_)):
        return whole[1]
    return unicodedata.normalize("NFC", id_)


def caseless(text: str) -> str:
    """Equal for texts that differ only in letter case, width or Unicode form."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def folded(id_: str) -> str:
    return standard(caseless(id_))


def _by_folded(ids: Iterable[str]) -> dict[str, list[str]]:
    found = collections.defaultdict(list)
    for id_ in ids:
        if not (id_.isdigit() and id_.isascii()) and (key := folded(id_)) != id_:
            found[key].append(id_)
    return dict(found)
