"""The one place where outside ids meet row numbers."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

UNKNOWN = -1


class Vocabulary:
    """Text ids, numbered from `start` in the order given."""

    def __init__(self, ids: Iterable[str] = (), start: int = 0) -> None:
        self.ids = list(ids)
        self.start = start

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __contains__(self, id_: object) -> bool:
        return id_ in self._rows

    @property
    def stop(self) -> int:
        return self.start + len(self.ids)

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return {id_: row for row, id_ in enumerate(self.ids, self.start)}

    def rows(self, ids: Iterable[str]) -> np.ndarray:
        """The row of each id, or `UNKNOWN`."""
        known = self._rows
        return np.fromiter((known.get(id_, UNKNOWN) for id_ in ids), np.int32)

    def extended(self, new_ids: Sequence[str]) -> "Vocabulary":
        return Vocabulary([*self.ids, *new_ids], self.start) if new_ids else self

    def id(self, row: int) -> str:
        return self.ids[row - self.start]
