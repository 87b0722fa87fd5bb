"""The rows that an evaluation scores, and the graph that they are scored on."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.known import KnownRows, known_before, known_rows
from kg_gcnr_jax.dataset.numbering import node_map
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.ranking.ranker import Ranker

RankerOn = Callable[[KnownRows], Ranker]


class HeldOut(NamedTuple):
    """Ids that the model lacks are numbered after its own, so that they stay apart."""

    part: str
    ranker: Ranker
    true: Edges
    false: Edges  # The zero labels of a test file.
    unknown_ids: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def ids(self, nodes: np.ndarray) -> list[str]:
        dataset = self.ranker.view.dataset
        known = [*dataset.items, *dataset.entities, *dataset.users, *self.unknown_ids]
        return [known[node] for node in nodes.tolist()]


def has_held_out(dataset: Dataset) -> bool:
    return bool(len(dataset.test) or len(dataset.valid))


def own_part(dataset: Dataset, ranker_on: RankerOn, part: str | None = None) -> HeldOut:
    """By default the run's test part, else its valid part."""
    if not has_held_out(dataset):
        raise InputError(
            "This run kept no rows back, so there is nothing to score.\n"
            "Give rows that it did not train on with --test FILE."
        )
    part = part or ("test" if len(dataset.test) else "valid")
    return HeldOut(part, ranker_on(known_rows(dataset, part)), getattr(dataset, part), Edges.of())


def outside_rows(dataset: Dataset, ranker_on: RankerOn, test: Any) -> HeldOut:
    """The rows of a file or a table."""
    from kg_gcnr_jax.reading.updating import read_held_out  # Answering needs no table reader.

    wider, *parts = read_held_out(dataset, test)
    rows = node_map(dataset, wider)
    unknown_ids = tuple(wider.node(row)[1] for row in np.flatnonzero(rows == UNKNOWN).tolist())
    rows[rows == UNKNOWN] = dataset.num_nodes + np.arange(len(unknown_ids))
    true, false = (Edges.of(rows[p.heads], p.relations, rows[p.tails], p.times) for p in parts)
    name = os.fspath(test) if isinstance(test, str | os.PathLike) else "the given table"
    told = wider.account[len(dataset.account) :]
    notes = tuple(note for note in told if note.startswith(("Left out", "Warning")))
    return HeldOut(name, ranker_on(known_before(dataset, true)), true, false, unknown_ids, notes)
