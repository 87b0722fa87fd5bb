"""Filters and boosts: from `year>=1990` and `genres=Comedy:2` to the candidates that they name."""

import contextlib
import copy
import math
import numbers
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, both_ways
from kg_gcnr_jax.dataset.known import parts_in_graph
from kg_gcnr_jax.dataset.vocabulary import caseless
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.inference.lookup import Lookup
from kg_gcnr_jax.ranking.shaping import Shape

Where = str | Iterable[str] | Mapping[str, Any] | None
Boost = str | Iterable[str] | Mapping[str, float] | None

MOST_BOOST = 1_000_000
_RANGES = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"(.+?)(!=|>=|<=|=|>|<)(.+)", re.DOTALL)


class Condition(NamedTuple):
    column: str
    sign: str
    value: Any

    @classmethod
    def of(cls, text: str, argument: str) -> Self:
        """
        >>> Condition.of("year >= 1990", "where")
        Condition(column='year', sign='>=', value='1990')
        """
        if not (found := _CONDITION.fullmatch(str(text))) or found[3] == "=":
            raise InputError(
                f"{argument} has {text!r}, which is no condition.\n"
                "Write COLUMN=VALUE, or compare with !=, <, <=, > or >=."
            )
        return cls(found[1].strip(), found[2], found[3].strip())


def allowed(lookup: Lookup, candidates: Any, where: Where = None) -> np.ndarray | None:
    """[candidate]: those that are listed and meet every condition; None for all."""
    masks = [] if candidates is None else [lookup.among(candidates)]
    if isinstance(where, Mapping):
        conditions = [Condition(column, "=", value) for column, value in where.items()]
    else:
        conditions = [Condition.of(text, "where") for text in _texts(where)]
    masks += [_meeting(condition, lookup) for condition in conditions]
    return np.logical_and.reduce(masks) if masks else None


def shape_of(lookup: Lookup, boost: Boost, novelty: float, diversity: float) -> Shape:
    pairs = boost.items() if isinstance(boost, Mapping) else map(_with_factor, _texts(boost))
    terms = [
        _log_factor(text, factor) * _meeting(Condition.of(text, "boost"), lookup)
        for text, factor in pairs
    ]
    boosts = np.stack(terms).sum(0).astype(np.float32) if terms else None
    return Shape(boosts, _share("novelty", novelty), _share("diversity", diversity))


def _texts(given: str | Iterable[str] | None) -> Iterable[str]:
    return [given] if isinstance(given, str) and given else given or ()


def _with_factor(text: str) -> tuple[str, str]:
    condition, colon, factor = str(text).rpartition(":")
    return (condition, factor) if colon else (text, "")


def _log_factor(condition: str, factor: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if 1 / MOST_BOOST <= float(factor) <= MOST_BOOST:
            return math.log(float(factor))
    raise InputError(
        f"The boost of {condition} needs a factor from {1 / MOST_BOOST:f} to {MOST_BOOST}.\n"
        f"Write {condition}:2 to double its chance, or {condition}:0.1 to bury it."
    )


def _share(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} is {value!r}, but must be a number from 0 to 1.")
    return float(value)


def _meeting(condition: Condition, lookup: Lookup) -> np.ndarray:
    """[candidate]. One that has no value for the column meets only a `!=`."""
    if condition.sign in _RANGES:
        return lookup.mask(_in_range(condition, lookup.dataset))
    return lookup.mask(_having(condition, lookup)) ^ (condition.sign == "!=")


def _having(condition: Condition, lookup: Lookup) -> np.ndarray:
    dataset, (column, _, value) = lookup.dataset, condition
    kind = dataset.task.answer
    if column in (kind, "id") and column not in dataset.relations:
        ids = [value] if value in dataset.candidates else str(value).split("|")
        return lookup.rows(kind, ids, f"nothing to match {column} with")
    from kg_gcnr_jax.reading.attributes.matching import by_attribute, items_where

    if kind == "item":
        return items_where(dataset, {column: value})
    titles = {caseless(title): title for title in dataset.rules.attributes["entity"]}
    if caseless(column) in titles:
        return by_attribute(dataset, titles[caseless(column)], value)
    return _with_fact(column, str(value), lookup)


def _with_fact(relation: str, value: str, lookup: Lookup) -> np.ndarray:
    """The entities that are the head of a fact with this relation and this tail."""
    dataset, (row,) = lookup.dataset, lookup.rows("relation", [relation])
    (tail,) = lookup.rows("entity", [value])
    parts = [getattr(dataset, part) for part in parts_in_graph(dataset, "answers")]
    facts = sum((part[part.relations == row] for part in parts), Edges.of())
    facts = both_ways(facts, dataset.inverses)
    return facts.heads[(facts.relations == row) & (facts.tails == tail)]


def _in_range(condition: Condition, dataset: Dataset) -> np.ndarray:
    from kg_gcnr_jax.reading.attributes.rules import read_cells

    column = _ordered_column(condition.column, dataset)
    rule = copy.deepcopy(dataset.rules.attributes[dataset.task.answer][column])
    (bound,) = read_cells(rule, [condition.value], column)
    if not bound:
        raise InputError(f"{''.join(condition)} compares with no {rule.kind}. Give one.")
    amount: Any = float if rule.kind == "number" else np.datetime64
    meets, limit = _RANGES[condition.sign], amount(bound[0])
    holders = dataset.rules.holders[column].items()
    return dataset.candidates.rows(
        i for value, ids in holders if meets(amount(value), limit) for i in ids
    )


def _ordered_column(asked: str, dataset: Dataset) -> str:
    rules = dataset.rules.attributes[dataset.task.answer]
    ordered = [name for name, rule in rules.items() if rule.kind in ("number", "date")]
    for name in sorted(ordered, key=lambda name: name != asked):
        if caseless(name) == caseless(asked):
            return name
    hint = did_you_mean(asked, ordered) or f"Those that are: {', '.join(ordered) or 'none'}."
    raise InputError(f"{asked} is no column of numbers or dates, so it has no range. {hint}")
