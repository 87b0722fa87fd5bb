"""Applies an update or another graph to a dataset, and moves the table's rows with their nodes."""

import dataclasses
import inspect
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.dataset import NO_EDGES, PARTS, Dataset
from kg_gcnr_jax.dataset.edges import Edges, linking
from kg_gcnr_jax.dataset.numbering import changed, node_map, renumber, vocabularies
from kg_gcnr_jax.dataset.vocabulary import UNKNOWN
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.reading.updating import update_dataset

LEAST_SHARED = 0.2  # Of another graph's facts between known ids, those whose ends were linked.
_MOMENTS = ("valid", "test", "recent")


def updated(
    old: Dataset, params: Params, learned: np.ndarray, changes: dict[str, Any]
) -> tuple[Dataset, Params, np.ndarray]:
    """The dataset with the changes, and the parameters and learned rows in its numbering."""
    known = list(inspect.signature(update_dataset).parameters)[1:]
    for name in changes.keys() - known:
        raise InputError(f"update takes no {name}. {did_you_mean(name, known, 1)}".strip())
    dataset = _without_new_relations(update_dataset(old, **changes), old)
    return dataset, *_renumbered(old, dataset, params, learned)


def on_other_graph(
    old: Dataset, params: Params, learned: np.ndarray, facts: Any
) -> tuple[Dataset, Params, np.ndarray]:
    """The same, with `facts` in place of the dataset's own.

    An id keeps its vector, name and attributes if the two graphs seem to mean one thing by it.
    """
    attributes = old.train[~old.can_be_asked(old.train)] + old.added[~old.can_be_asked(old.added)]
    withdrawn = old.withdrawn + old.train + old.valid
    kept = {"train": attributes, "withdrawn": withdrawn, "dislikes": old.dislikes, "account": ()}
    dataset = _with_facts(changed(old, dict.fromkeys(PARTS, NO_EDGES) | kept), facts)
    if not _ids_mean_the_same(dataset, old):
        rules = dataclasses.replace(old.rules, holders={})
        bare = Dataset(*vocabularies([], [], []), old.relations, old.task, rules)
        dataset, learned = _with_facts(bare, facts), np.zeros_like(learned)
    named = np.union1d(dataset.added.heads, dataset.added.tails)
    unnamed = {
        dataset.entities.id(row) for row in np.setdiff1d(range(dataset.num_candidates), named)
    }
    parts = {"train": dataset.train + dataset.added, "added": NO_EDGES, "num_recent": 0}
    dataset = renumber(changed(dataset, parts), dataset.rules, {}, {"entity": unnamed})
    dataset = changed(dataset, {f"dislikes_before_{when}": dataset.dislikes for when in _MOMENTS})
    return dataset, *_renumbered(old, dataset, params, learned)


def _with_facts(dataset: Dataset, facts: Any) -> Dataset:
    new = _without_new_relations(update_dataset(dataset, kg=facts), dataset)
    if not len(new.added):
        known = ", ".join(dataset.relations.ids[:5])
        raise InputError(f"The graph has no fact of a relation that training saw, such as {known}.")
    return new


def _ids_mean_the_same(new: Dataset, old: Dataset) -> bool:
    """Two graphs that number their entities share many ids, and hardly any facts."""
    rows, facts = node_map(old, new), new.added
    facts = Edges.of(rows[facts.heads], facts.relations, rows[facts.tails])
    facts = facts[(facts.heads != UNKNOWN) & (facts.tails != UNKNOWN)]
    return not len(facts) or linking(facts, old.train + old.added).mean() >= LEAST_SHARED


def _renumbered(
    old: Dataset, new: Dataset, params: Params, learned: np.ndarray
) -> tuple[Params, np.ndarray]:
    if new.items is old.items and new.entities is old.entities:  # No node has moved.
        return params, np.pad(learned, (0, new.num_nodes - old.num_nodes))
    old_rows = node_map(old, new)
    learned = np.append(learned[old_rows] & (old_rows != UNKNOWN), False)
    if "embedding" in params:
        rows = slice(new.entities.stop)
        table = params["embedding"]["table"][old_rows[rows]] * learned[rows, None]
        params = params | {"embedding": params["embedding"] | {"table": table}}
    return params, learned


def _without_new_relations(dataset: Dataset, old: Dataset) -> Dataset:
    if not (new := dataset.relations.ids[len(old.relations) :]):
        return dataset
    trained = dataset.added.relations < len(old.relations)
    warning = (
        f"Update: Warning: left out {np.sum(~trained):,} fact(s) of relations that training never "
        f"saw ({', '.join(new[:5])}). Train again to use them."
    )
    return dataclasses.replace(
        dataset,
        relations=old.relations,
        added=dataset.added[trained],
        account=(*dataset.account, warning),
    )
