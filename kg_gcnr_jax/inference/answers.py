"""The table that a model answers with."""

import dataclasses
import os
import re
from collections.abc import Iterator
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclasses.dataclass(frozen=True, repr=False)
class Answers:
    """Columns by name, or rows as dicts. `notes` tells of ids that got a fallback.

    >>> answers = Answers({"item": ["Alien", "Up"], "rank": [1, 2]})
    >>> answers["item"], answers[0]
    (['Alien', 'Up'], {'item': 'Alien', 'rank': 1})
    >>> answers
    item   rank
    Alien  1
    Up     2
    """

    columns: dict[str, list[Any]]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, key: str | int) -> Any:
        if isinstance(key, str):
            return self.columns[key]
        return {name: column[key] for name, column in self.columns.items()}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        """Aligned text, without `paths`, which may name other users."""
        shown = {name: column for name, column in self.columns.items() if name != "paths"}
        cells = [[name, *map(printable, column)] for name, column in shown.items()]
        widths = [max(map(len, column)) for column in cells]
        rows = (map(str.ljust, row, widths) for row in zip(*cells, strict=True))
        return "\n".join("  ".join(row).rstrip() for row in rows)

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.columns)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes .csv, .tsv, .jsonl or .parquet. Only .jsonl gets the `paths`."""
        from kg_gcnr_jax.tables.writing import write_table

        write_table(self.columns, path)


def printable(cell: Any) -> str:
    """A name from someone's data must not be able to steer the terminal."""
    return f"{cell:.4f}" if isinstance(cell, float) else _CONTROL.sub(" ", str(cell))
