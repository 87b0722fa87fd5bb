"""Settles what sort of values an attribute column holds, and reads its cells."""

import ast
import collections
import contextlib
import dataclasses
import itertools
import json
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.rules import AttributeRule
from kg_gcnr_jax.reading.attributes.round_bins import round_edges
from kg_gcnr_jax.reading.attributes.vectors import are_written_vectors
from kg_gcnr_jax.tables import dates
from kg_gcnr_jax.tables.cells import NULL_WORDS, Column, is_missing
from kg_gcnr_jax.tables.numbers import numbers

_CODE = re.compile(r"((\b|_)(?i:id|code|no)|[a-z](Id|ID)|(?i:zip|zipcode|postcode))$")
_LONGEST_VALUE = 60
_DECLARED_SEPARATORS = {"token": "", "token_seq": " ", "list": "|"}
_SAMPLE = 20_000


def fit_rule(
    title: str,
    declared: str,
    cells: pa.Array | Column,
    place: str,
    options: ReadOptions,
    personal: bool,
) -> AttributeRule:
    """The rule of a column, from the first table that has it. `personal` is for users' columns."""
    if declared == "float_seq":
        return AttributeRule("vector")
    filled = cells.filter(~is_missing(cells))
    sample = filled[:: max(1, len(filled) // _SAMPLE)].to_pylist()
    if are_written_vectors(sample):
        return AttributeRule("vector")
    binned = _binned_roundly if personal else _binned
    if declared == "float":
        rule = AttributeRule("number", notation={"decimal_mark": options.decimal_mark or "point"})
        amounts = _amounts(rule, filled, place)
        return binned(rule, amounts[np.isfinite(amounts)], options.bins)
    for kind in ("number", "date") if not declared and _could_be_amounts(title, sample) else ():
        rule = AttributeRule(kind, notation=options.notation())
        amounts = _amounts(rule, filled, place)
        # A few values such as 1, 2 and 3+ are categories, and none of them is lost.
        needed = 1 if len(filled.unique()) <= options.bins else 0.9
        if np.isfinite(amounts).mean() >= needed:
            return binned(rule, amounts[np.isfinite(amounts)], options.bins)
    rule = AttributeRule("category", _DECLARED_SEPARATORS.get(declared, _separator(sample)))
    found = [value for cell in sample for value in _split(rule, cell)]
    return AttributeRule("text") if _is_text(found) else rule


def _could_be_amounts(title: str, sample: list[str]) -> bool:
    is_padded = any(re.fullmatch(r"0\d+", cell) for cell in sample)
    with_digits = sum(bool(re.search(r"\d", cell)) for cell in sample)
    return with_digits > 0.9 * len(sample) and not (is_padded or is_code(title))


def is_code(title: str) -> bool:
    """Whether a column's title says that its cells are neither amounts nor words."""
    return bool(_CODE.search(title))


def read_cells(rule: AttributeRule, cells: Sequence[str], place: str) -> list[list[str]]:
    """The exact values in each cell, numbers and dates in one spelling."""
    if rule.kind == "category":
        return [_split(rule, cell) for cell in cells]
    amounts = _amounts(rule, pa.array(cells, pa.string()), place)
    return [[_spell(rule, amount)] if np.isfinite(amount) else [] for amount in amounts]


def _amounts(rule: AttributeRule, cells: pa.Array | Column, place: str) -> np.ndarray:
    if rule.kind == "date":
        return dates.dates(cells, place, rule.notation) // 86_400 * 86_400
    return numbers(cells, place, rule.notation)


def _split(rule: AttributeRule, cell: str) -> list[str]:
    parts = _as_list(cell) if cell.startswith("[") and rule.separator else None
    if parts is None:
        parts = cell.split(rule.separator) if rule.separator else [cell]
    values = dict.fromkeys(map(str.strip, parts))
    return [value for value in values if value and value not in NULL_WORDS]


def _spell(rule: AttributeRule, amount: float) -> str:
    return dates.day(amount) if rule.kind == "date" else f"{amount:.15g}"


def _binned(rule: AttributeRule, amounts: np.ndarray, bins: int) -> AttributeRule:
    starts = known = np.unique(amounts)
    if not len(known):
        return rule
    if len(known) > bins:
        starts = np.unique(np.quantile(amounts, np.arange(bins) / bins, method="lower"))
    ends = known[np.searchsorted(known, [*starts[1:], np.inf]) - 1]
    labels = [
        _spell(rule, start) + (f" to {_spell(rule, end)}" if end != start else "")
        for start, end in zip(starts, ends, strict=True)
    ]
    return dataclasses.replace(rule, bin_edges=starts[1:].tolist(), labels=labels)


def _binned_roundly(rule: AttributeRule, amounts: np.ndarray, bins: int) -> AttributeRule:
    """For users: neither an edge nor a label tells anyone's own number."""
    if len(np.unique(amounts)) <= bins:
        return rule
    if not (edges := round_edges(amounts, bins, are_dates=rule.kind == "date")):
        return rule
    spelt = [_spell(rule, edge) for edge in edges]
    between = [f"{low} to under {high}" for low, high in itertools.pairwise(spelt)]
    labels = [f"under {spelt[0]}", *between, f"{spelt[-1]} and over"]
    return dataclasses.replace(rule, bin_edges=edges, labels=labels)


def _as_list(cell: str) -> list[str] | None:
    """A list as JSON and pandas write one into a cell."""
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return [str(part) for part in parse(cell) if part is not None]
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
