"""Folds rows that training never saw into the table of node vectors, with no gradient step.

Held-out rows and those of an update go the same way, so both give a node as much. The trained
table is kept, and so an evaluation can leave out the rows that it scores.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from kg_gcnr_jax.content.summaries import content_vectors
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, both_ways
from kg_gcnr_jax.dataset.known import KnownRows
from kg_gcnr_jax.networks.scorer import Params
from kg_gcnr_jax.ops.scoring import complex_halves

POPULARITY_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
RIDGE = 1e-3
MOST_FITTED = 20_000  # Items or facts.
PASSES = 3  # Over the new facts; each carries them one hop further into new nodes.


class FoldIn(NamedTuple):
    """How the trained table follows from the training rows. Zeros stand for "does not apply".

    An item's row is about `sum(tastes of its users) @ matrix / (1 + users) ** power`.
    """

    matrix: np.ndarray = np.zeros((0, 0), np.float32)
    power: float = 0.0
    fact_score: float = 0.0  # What a training fact scores on average.


def fit_fold_in(dataset: Dataset, params: Params, learned: np.ndarray) -> FoldIn:
    if "embedding" not in params:
        return FoldIn()
    table = _trained_rows(params["embedding"], learned)
    if dataset.task.both_ends:
        facts = both_ways(_spread(dataset.train), dataset.inverses)
        asked = _asked(table, params["embedding"]["relations"], facts)
        return FoldIn(fact_score=float((asked * table[facts.tails]).sum(1).mean()))
    likes = _likes(dataset, dataset.train)
    counts = likes.sum(0)
    items = _spread(np.flatnonzero(counts))
    sums = likes[:, items].T @ _tastes(likes, table, learned)
    fits = {
        p: _ridge(sums * (1 + counts[items, None]) ** -p, table[items]) for p in POPULARITY_POWERS
    }
    power = min(fits, key=lambda power: fits[power][1])
    return FoldIn(fits[power][0], power)


def folded(
    dataset: Dataset, known: KnownRows, fold_in: FoldIn, params: Params, learned: np.ndarray
) -> tuple[Params, np.ndarray]:
    """The parameters with `known.later` folded in, and the nodes that now have a row."""
    if "embedding" not in params or not len(known.later):
        return params, learned
    embedding = params["embedding"]
    table = _trained_rows(embedding, learned)
    if dataset.task.both_ends:
        _fold_facts(table, dataset, known, fold_in, embedding["relations"])
    else:
        _fold_likes(table, dataset, known, fold_in, learned)
    learned = learned | np.pad(table.any(1), (0, len(learned) - len(table)))
    return params | {"embedding": embedding | {"table": table}}, learned


def with_content_rows(
    dataset: Dataset, params: Params, learned: np.ndarray
) -> tuple[Params, np.ndarray]:
    """Gives each candidate that has no row the one that its content suggests, as layer 0."""
    size = dataset.num_candidates
    if "embedding" not in params or dataset.content.summaries is None or learned[:size].all():
        return params, learned
    content, table = content_vectors(dataset)[:size], np.array(params["embedding"]["table"])
    described = content.any(1)
    known, new = (np.flatnonzero(described & side) for side in (learned[:size], ~learned[:size]))
    if not len(known):
        return params, learned
    table[new] = content[new] @ _ridge(content[_spread(known)], table[_spread(known)])[0]
    learned = learned.copy()
    learned[new] = True
    return params | {"embedding": params["embedding"] | {"table": table}}, learned


def _fold_likes(
    table: np.ndarray, dataset: Dataset, known: KnownRows, fold_in: FoldIn, learned: np.ndarray
) -> None:
    """Adds the tastes of each item's new users to its row."""
    new = _likes(dataset, known.later[~among(known.later, dataset.train)])
    users, items = np.flatnonzero(new.sum(1)), np.flatnonzero(new.sum(0))
    likes = _likes(dataset, known.edges())
    sums = new[users][:, items].T @ _tastes(likes[users], table, learned)
    now = 1 + likes.sum(0)[items, None]
    before = now - new.sum(0)[items, None]
    whole = table[items] * before**fold_in.power + sums @ fold_in.matrix
    table[items] = whole / now**fold_in.power


def _fold_facts(
    table: np.ndarray, dataset: Dataset, known: KnownRows, fold_in: FoldIn, relations: np.ndarray
) -> None:
    """Moves both ends of each new fact until it scores as a training fact does.

    A fact moves a node by its share of the node's facts, so a well-known node stays nearly put.
    """
    facts, edges = both_ways(known.later, dataset.inverses), known.edges()
    degrees = np.bincount(np.append(edges.heads, edges.tails))[facts.tails]
    entries = (1 / degrees.astype(np.float32), (facts.tails, np.arange(len(facts))))
    shares = scipy.sparse.csr_array(entries, shape=(len(table), len(facts)))
    for _ in range(PASSES):
        asked = _asked(table, relations, facts)
        lacking = np.maximum(fold_in.fact_score - (asked * table[facts.tails]).sum(1), 0)
        lengths = (asked**2).sum(1)
        # Otherwise a very short vector would ask for a very long one.
        lengths += 0.1 * abs(fold_in.fact_score) + 1e-9
        table += shares @ (asked * (lacking / lengths)[:, None])


def _trained_rows(embedding: Params, learned: np.ndarray) -> np.ndarray:
    return embedding["table"] * learned[: len(embedding["table"]), None]


def _asked(table: np.ndarray, relations: np.ndarray, facts: Edges) -> np.ndarray:
    return np.hstack(complex_halves(table[facts.heads], relations[facts.relations]))


def _likes(dataset: Dataset, edges: Edges) -> scipy.sparse.csr_array:
    """[user, item]: 1 for a like, however often it recurs."""
    likes = edges[dataset.is_target(edges)]
    entries = (np.ones(len(likes), np.float32), (likes.heads - dataset.users.start, likes.tails))
    return scipy.sparse.csr_array(entries, (len(dataset.users), len(dataset.items))).minimum(1)


def _tastes(likes: scipy.sparse.csr_array, table: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """[user, dim]: the sum of the user's items' rows, over the root of their number."""
    items = slice(likes.shape[1])
    sizes = likes @ learned[items].astype(np.float32)
    return likes @ table[items] / np.sqrt(np.maximum(sizes, 1))[:, None]


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights of a ridge regression, and its squared error."""
    gram = inputs.T @ inputs
    gram += (RIDGE * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
    weights = np.linalg.solve(gram, inputs.T @ targets).astype(np.float32)
    return weights, float(((inputs @ weights - targets) ** 2).sum())


def _spread(rows: Any) -> Any:
    return rows[:: -(-len(rows) // MOST_FITTED) or 1]
