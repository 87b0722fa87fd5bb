"""How the cells of one attribute column become values, and values become nodes."""

import ast
import collections
import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.reading.attributes.round_bins import round_edges
from kg_gcnr_jax.tables import values
from kg_gcnr_jax.tables.columns import untyped
from kg_gcnr_jax.tables.options import ReadOptions

_CODE = re.compile(r"((\b|_)(?i:id|code|no)|[a-z](Id|ID)|(?i:zip|zipcode|postcode))$")
_LONGEST_VALUE = 60


@dataclasses.dataclass
class Rule:
    """Settled on the first table that has the column, and stored as JSON."""

    kind: str  # category, number, date, or text, which is left out
    separator: str = "|"
    bin_edges: list[float] = dataclasses.field(default_factory=list)  # Between the bins.
    labels: list[str] = dataclasses.field(default_factory=list)  # Of the bins, if there are any.
    habits: values.Habits = dataclasses.field(default_factory=dict)

    @classmethod
    def fit(
        cls, title: str, cells: pa.Array, place: str, options: ReadOptions, personal: bool
    ) -> Self:
        filled = cells.filter(~values.is_missing(cells))
        sample = filled[:: max(1, len(filled) // 20_000)].to_pylist()
        padded = any(re.fullmatch(r"0\d+", cell) for cell in sample)
        digits = sum(bool(re.search(r"\d", cell)) for cell in sample)
        if digits > 0.9 * len(sample) and not (padded or _CODE.search(untyped(title))):
            for kind in ("number", "date"):
                rule = cls(kind, habits=options.habits())
                amounts = rule.amounts(filled, place)
                # A few values such as 1, 2 and 3+ are categories, and none of them is lost.
                needed = 1 if len(filled.unique()) <= options.bins else 0.9
                if np.isfinite(amounts).mean() >= needed:
                    binned = rule._binned_roundly if personal else rule._binned
                    return binned(amounts[np.isfinite(amounts)], options.bins)
        rule = cls("category", " " if title.endswith("_seq") else _separator(sample))
        return cls("text") if _is_text([v for cell in sample for v in rule._split(cell)]) else rule

    def amounts(self, cells: pa.Array, place: str) -> np.ndarray:
        if self.kind == "date":
            return values.dates(cells, place, self.habits) // 86_400 * 86_400
        return values.numbers(cells, place, self.habits)

    def read(self, cells: Sequence[str], place: str) -> list[list[str]]:
        """The exact values in each cell, numbers and dates in one spelling."""
        if self.kind == "category":
            return [self._split(cell) for cell in cells]
        amounts = self.amounts(pa.array(cells, pa.string()), place)
        return [[self._spell(amount)] if np.isfinite(amount) else [] for amount in amounts]

    def label(self, value: str) -> str:
        """The node of an exact value: its bin, where there are bins."""
        if not self.labels:
            return value
        amount = np.datetime64(value, "s").astype(float) if self.kind == "date" else float(value)
        return self.labels[int(np.searchsorted(self.bin_edges, amount, "right"))]

    def _split(self, cell: str) -> list[str]:
        parts = _as_list(cell) if cell.startswith("[") else None
        parts = cell.split(self.separator) if parts is None else parts
        return list(dict.fromkeys(filter(None, map(str.strip, parts))))

    def _spell(self, amount: float) -> str:
        return values.day(amount) if self.kind == "date" else f"{amount:.15g}"

    def _binned(self, amounts: np.ndarray, bins: int) -> Self:
        starts = known = np.unique(amounts)
        if len(known) > bins:
            starts = np.unique(np.quantile(amounts, np.arange(bins) / bins, method="lower"))
        ends = known[np.searchsorted(known, [*starts[1:], np.inf]) - 1]
        spans = (dict.fromkeys(map(self._spell, span)) for span in zip(starts, ends, strict=True))
        labels = [" to ".join(span) for span in spans]
        return dataclasses.replace(self, bin_edges=starts[1:].tolist(), labels=labels)

    def _binned_roundly(self, amounts: np.ndarray, bins: int) -> Self:
        """For users: neither an edge nor a label tells anyone's own number."""
        if len(np.unique(amounts)) <= bins:
            return self
        if not (edges := round_edges(amounts, bins, are_dates=self.kind == "date")):
            return self
        spelt = list(map(self._spell, edges))
        between = [f"{low} to under {high}" for low, high in itertools.pairwise(spelt)]
        labels = [f"under {spelt[0]}", *between, f"{spelt[-1]} and over"]
        return dataclasses.replace(self, bin_edges=edges, labels=labels)


def _as_list(cell: str) -> list[str] | None:
    """A list as JSON and pandas write one into a cell."""
    try:
        return [str(part) for part in ast.literal_eval(cell)]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _separator(cells: list[str]) -> str:
    """A comma or semicolon separates values if the parts also stand alone, unlike `Lee, Ann`."""
    whole = set(cells)
    for mark in () if any("|" in cell for cell in whole) else ";,":
        parts = [part.strip() for cell in whole if mark in cell for part in cell.split(mark)]
        if sum(part in whole for part in parts) > 0.3 * len(parts):
            return mark
    return "|"


def _is_text(found: list[str]) -> bool:
    counts = collections.Counter(found)
    unique = len(found) >= 50 and len(counts) > 0.98 * len(found)
    return unique or sum(map(len, found)) > _LONGEST_VALUE * len(found)
