"""Relations that have no direction: those that are declared so, and those that look it."""

import dataclasses

import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.errors import InputError, did_you_mean

LEAST_FACTS, MOST_SAMPLED = 30, 500
# Shares of a relation's facts. Each has its reverse if it is written twice, and none if once.
WRITTEN_TWICE, WRITTEN_ONCE, IN_TRIANGLES = 0.5, 0.01, 0.2
MOST_IMBALANCE = 3.0


def with_declared_symmetry(dataset: Dataset, notes: list[str]) -> Dataset:
    asked = dataset.rules.options.symmetric
    if asked in ("", "none"):
        return dataset
    known = [name for name in dataset.relations if name not in dataset.rules.events]
    names = [asked] if asked in known else [name.strip() for name in asked.split(",")]
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f"The relations are: {', '.join(known[:20])}."
            raise InputError(f"There are no facts of {name}, to make it symmetric.\n{hint}")
    notes.append(f"Symmetric: {', '.join(names)}. A fact and its reverse count as one.")
    rows = tuple(np.unique(dataset.relations.rows(names)).tolist())
    return dataclasses.replace(dataset, task=dataclasses.replace(dataset.task, symmetric=rows))


def with_seeming_symmetry(dataset: Dataset, notes: list[str]) -> Dataset:
    task, facts = dataset.task, dataset.train
    if not task.both_ends or task.repeats or dataset.rules.options.symmetric == "none":
        return dataset
    order = np.argsort(facts.relations, kind="stable")
    rows = np.split(order, np.cumsum(np.bincount(facts.relations, None, len(dataset.relations))))
    undeclared = (one for one in task.targets if one not in task.symmetric)
    found = tuple(one for one in undeclared if seems_symmetric(facts[rows[one]]))
    if found:
        names = [dataset.relations.id(one) for one in found]
        more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
        notes.append(
            f"These relations seem to have no direction: {', '.join(names[:5])}{more}. An answer "
            "whose reverse is known is marked, and may flatter the figures. To count the two as "
            f"one fact, set --config.data.symmetric={','.join(names[:5])}."
        )
    return dataclasses.replace(dataset, task=dataclasses.replace(task, seem_symmetric=found))


def seems_symmetric(facts: Edges) -> bool:
    """For the facts of one relation, which a file may give in both directions or in just one."""
    facts = facts[facts.heads != facts.tails]
    if len(facts) < LEAST_FACTS:
        return False
    nodes, ends = np.unique(facts.columns[::2], return_inverse=True)
    heads, tails = ends.reshape(2, -1)
    links = scipy.sparse.csr_array((np.ones(len(facts)), (heads, tails)), (len(nodes),) * 2)
    with_reverse = (links * links.T).nnz / links.nnz
    if with_reverse > WRITTEN_ONCE:
        return with_reverse >= WRITTEN_TWICE
    if not _points_anyhow(links):
        return False
    undirected, sample = (
        (links + links.T).tocsr(),
        slice(None, None, len(facts) // MOST_SAMPLED + 1),
    )
    shared = undirected[heads[sample]] * undirected[tails[sample]]
    return bool(np.mean(shared.sum(1) > 0) >= IN_TRIANGLES)


def _points_anyhow(links: scipy.sparse.csr_array) -> bool:
    """Whether two facts at a node are about as likely to both leave, both arrive, or pass through.

    In a hierarchy, far more of them arrive than leave.
    """
    leaving, arriving = links.sum(1), links.sum(0)
    pairs = (leaving @ (leaving - 1) / 2, arriving @ (arriving - 1) / 2, leaving @ arriving)
    return bool(max(pairs) <= MOST_IMBALANCE * min(pairs))
