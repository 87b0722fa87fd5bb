"""The rows that an evaluation scores, and the graph that they are scored on."""

import os
from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.known import known_before
from kg_gcnr_jax.dataset.numbering import node_map
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.inference.model import Model
from kg_gcnr_jax.ranking.ranker import Ranker


class HeldOut(NamedTuple):
    """Ids that the model lacks are numbered after its own, so that they stay apart."""

    part: str
    ranker: Ranker
    true: Edges
    false: Edges  # The zero labels of a test file.
    strangers: tuple[str, ...] = ()  # The ids that the model lacks.
    notes: tuple[str, ...] = ()

    def ids(self, nodes: np.ndarray) -> list[str]:
        dataset = self.ranker.view.dataset
        known = [*dataset.items, *dataset.entities, *dataset.users, *self.strangers]
        return [known[node] for node in nodes.tolist()]


def has_held_out(model: Model) -> bool:
    return bool(len(model.dataset.test) or len(model.dataset.valid))


def held_out(model: Model, test: Any = None) -> HeldOut:
    """The rows of `test`, else the run's test part, else its valid part."""
    if test is not None:
        return _from_file(model, test)
    if not has_held_out(model):
        raise InputError(
            "This run kept no rows back, so there is nothing to score.\n"
            "Give rows that it did not train on with --test FILE."
        )
    part = "test" if len(model.dataset.test) else "valid"
    return HeldOut(part, model.ranker(part), getattr(model.dataset, part), Edges.of())


def _from_file(model: Model, test: Any) -> HeldOut:
    from kg_gcnr_jax.reading.updating import read_held_out

    dataset = model.dataset
    wider, *parts = read_held_out(dataset, test)
    rows = node_map(dataset, wider)
    strangers = tuple(wider.node(row)[1] for row in np.flatnonzero(rows == UNKNOWN).tolist())
    rows[rows == UNKNOWN] = dataset.num_nodes + np.arange(len(strangers))
    true, false = (Edges.of(rows[p.heads], p.relations, rows[p.tails], p.times) for p in parts)
    ranker = model.ranker_on(known_before(dataset, true))
    name = os.fspath(test) if isinstance(test, str | os.PathLike) else "the given table"
    told = wider.account[len(dataset.account) :]
    notes = tuple(note for note in told if note.startswith(("Left out", "Warning")))
    return HeldOut(name, ranker, true, false, strangers, notes)
