"""Keeps single people's attribute values out of a dataset, whatever their columns are called."""

import contextlib
import re
from collections.abc import Collection, Iterator

import numpy as np

from kg_gcnr_jax.dataset.dataset import PARTS, Dataset
from kg_gcnr_jax.dataset.numbering import changed, renumber
from kg_gcnr_jax.dataset.rules import LEAST_USERS
from kg_gcnr_jax.dataset.vocabulary import caseless
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.reading.attributes.facts import value_nodes, value_rows


def without_rare_user_values(dataset: Dataset, notes: list[str]) -> Dataset:
    """Drops each value that an update has left with too few users."""
    values = np.array(value_rows(dataset, dataset.rules.attributes["user"]), int)
    if not len(values):
        return dataset
    edges = dataset.train + dataset.added
    of_users = edges.heads >= dataset.users.start
    users = np.bincount(edges.tails[of_users], minlength=dataset.num_nodes)
    rare = values[users[values] < LEAST_USERS]
    unused = rare[~np.isin(rare, [edges.heads, np.where(of_users, -1, edges.tails)])]
    if not (len(unused) or users[rare].any()):
        return dataset
    notes.append(f"Dropped the attribute values that fewer than {LEAST_USERS} users now share.")
    parts = {part: getattr(dataset, part) for part in PARTS}
    for part, edges in parts.items():
        parts[part] = edges[(edges.heads < dataset.users.start) | ~np.isin(edges.tails, rare)]
    gone = {"entity": {dataset.entities.id(row) for row in unused.tolist()}}
    return renumber(changed(dataset, parts), dataset.rules, {}, gone)


def forget_user_ids(dataset: Dataset, users: Collection[str]) -> set[str]:
    """Takes the values that name these users out of the rules, and returns their entities."""
    ids, entities = {caseless(user) for user in users}, set()
    for kind, columns in dataset.rules.attributes.items() if ids else ():
        for column in (name for name, rule in columns.items() if not rule.labels):
            holders = dataset.rules.holders.get(column, {}) if kind == "item" else {}
            values = {*value_nodes(dataset, column), *holders}
            numbers_count = _holds_user_numbers(values, dataset)
            for value in values:
                if any(numbers_count or not id_.isdecimal() for id_ in ids & _phrases(value)):
                    holders.pop(value, None)
                    entities.add(f"{column}={value}")
    return entities


def _holds_user_numbers(values: set[str], dataset: Dataset) -> bool:
    """A 7 is user 7 in a column of users' ids, but not among codes that run from 0 or 1."""
    all_users = all(value in dataset.users for value in values)
    return all_users and any(not v.isdecimal() or int(v) > len(values) for v in values)


def _phrases(value: str) -> set[str]:
    """Each run of whole words, since an id can be part of a value, as in `ann@example.org`.

    >>> sorted(_phrases("Ann-1 b"))
    ['1', '1 b', 'ann', 'ann-1', 'ann-1 b', 'b']
    """
    text = caseless(value)
    words = list(re.finditer(r"\w+", text))[:20]
    runs = ((first, last) for at, first in enumerate(words) for last in words[at:])
    return {text, *(text[first.start() : last.end()] for first, last in runs)}


@contextlib.contextmanager
def quoting_no_cell() -> Iterator[None]:
    """For errors about a table of users, since they end up in logs."""
    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"""(?<=: )(['"]).*\1""", "(not shown)", str(error))) from None
