"""Each source's features of the candidates. The inner product of two rows is their likeness."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
import scipy.sparse

from kg_gcnr_jax.content.words import count_letter_runs
from kg_gcnr_jax.dataset.content import FACTS, NAME, VECTORS, WORDS, Matrix
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import both_ways

Features: TypeAlias = Matrix | np.ndarray

RUN_LENGTH = 4
RUNS_SHARE = 0.3  # Of the likeness in words, the part that the names' letter runs make up.
BORROWED_WEIGHT = 0.5  # Of a word of an entity that an item has a fact with.
BORROWED_WORDS = 50  # For each item, on average.


def features_of(dataset: Dataset) -> dict[str, Features]:
    """Those of the sources that the dataset has."""
    found: dict[str, Features] = {}
    if dataset.content.words:
        found[WORDS] = TextFeatures.of(dataset).rows
    if dataset.content.vectors:
        found[VECTORS] = _vector_features(list(dataset.content.vectors.values()))
    if (facts := item_facts(dataset)).nnz:
        found[FACTS] = _fact_features(facts)
    return found


class TextFeatures(NamedTuple):
    """TF-IDF of all of a candidate's words, and of the letter runs of its name."""

    rows: Matrix
    word_rarity: np.ndarray
    run_rarity: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        content, words = dataset.content, word_counts(dataset)
        names = content.texts.get(NAME, Matrix(words.shape, dtype=np.float32))[: words.shape[0]]
        runs = count_letter_runs(names, content.words, RUN_LENGTH)
        rarities = rarity(words), rarity(runs)
        return cls(_joined(words, runs, *rarities), *rarities)

    def of_text(self, words: Matrix, runs: Matrix) -> Matrix:
        """The features of other texts, from their counts."""
        return _joined(words, runs, self.word_rarity, self.run_rarity)


def _joined(words: Matrix, runs: Matrix, word_rarity: np.ndarray, run_rarity: np.ndarray) -> Matrix:
    words, runs = tf_idf(words, word_rarity), tf_idf(runs, run_rarity)
    words.data *= (1 - RUNS_SHARE) ** 0.5
    runs.data *= RUNS_SHARE**0.5
    return _scale_rows(scipy.sparse.hstack([words, runs], "csr"))


def word_counts(dataset: Dataset) -> Matrix:
    """[candidate, word]: in all of its columns, and in those of the entities next to it."""
    first, *others = dataset.content.texts.values()
    counts, facts = sum(others, first), item_facts(dataset)
    # An entity with many items and a long text would fill the memory, and tells little of each.
    costs = np.bincount(facts.indices, minlength=counts.shape[0]) * np.diff(counts.indptr)
    costs[: dataset.items.stop] = 0
    order = np.argsort(costs, kind="stable")
    lenders = order[np.cumsum(costs[order]) <= BORROWED_WORDS * len(dataset.items)]
    lenders, own = lenders[costs[lenders] > 0], counts[: dataset.num_candidates]
    return own + BORROWED_WEIGHT * facts[:, lenders] @ counts[lenders] if len(lenders) else own


def item_facts(dataset: Dataset) -> Matrix:
    """[candidate, row]: 1 where a fact or an attribute joins an item to an item or an entity.

    None when completing, where facts are the very thing that is held out and hidden.
    """
    shape = (dataset.num_candidates, dataset.entities.stop)
    parts = (dataset.train, dataset.added)
    first, later = (part[np.maximum(part.heads, part.tails) < shape[1]] for part in parts)
    edges = both_ways(first + later)
    edges = edges[edges.heads < dataset.items.stop]
    facts = Matrix((np.ones(len(edges), np.float32), (edges.heads, edges.tails)), shape=shape)
    facts.data[:] = 1
    return facts


def rarity(counts: Matrix) -> np.ndarray:
    """The inverse document frequency of each column: near 0 for one that every row has."""
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log((np.count_nonzero(np.diff(counts.indptr)) + 1) / holders.clip(1), dtype="f4")


def tf_idf(counts: Matrix, rarities: np.ndarray) -> Matrix:
    """Rows of length 1."""
    weights = np.log1p(counts.data) * rarities[counts.indices]
    return _scale_rows(Matrix((weights, counts.indices, counts.indptr), shape=counts.shape))


def _fact_features(facts: Matrix) -> Matrix:
    """Each item counts as having one rare fact more, so that one common fact makes no twins."""
    rarities = rarity(facts)
    facts.data *= rarities[facts.indices]
    return _scale_rows(facts, spare=np.log(facts.shape[0] / 2 + 1) ** 2)


def _scale_rows(matrix: Matrix, spare: float = 1e-12) -> Matrix:
    """In place, to a length of 1, counting a `spare` square that no other row shares."""
    squares = Matrix((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
    lengths = np.sqrt(squares @ np.ones(matrix.shape[1], np.float32) + np.float32(spare))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def _vector_features(columns: list[np.ndarray]) -> np.ndarray:
    """Centred first: a model's vectors often all lean one way, which makes every pair alike."""
    parts = []
    for vectors in columns:
        given = vectors.any(1, keepdims=True)
        parts.append(unit_rows(vectors - given * (vectors.sum(0) / max(int(given.sum()), 1))))
    return parts[0] if len(parts) == 1 else unit_rows(np.hstack(parts))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("rd,rd->r", vectors, vectors))
    return vectors / np.maximum(lengths, np.float32(1e-20))[:, None]
