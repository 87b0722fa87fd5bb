"""Edges regrouped as questions `(head, relation, ?)`, each with all its answers."""

import dataclasses
import functools
from typing import Self

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, both_ways, latest


@dataclasses.dataclass(frozen=True)
class AnswerSets:
    """Questions, each with the set of its true answers."""

    heads: np.ndarray
    relations: np.ndarray
    offsets: np.ndarray  # A question's answers are answers[offsets[row] : offsets[row + 1]].
    answers: np.ndarray

    @classmethod
    def of(cls, edges: Edges, dataset: Dataset) -> Self:
        """What `edges` answer: items for a user, or either end of a fact."""
        task = dataset.task
        if task.repeats and not task.asks_by_moment:
            edges = edges[latest(edges)]
        if task.both_ends:
            edges = both_ways(edges, dataset.inverses)
        keys = _keys(edges.heads, edges.relations)
        if task.asks_by_moment:
            keys = _keys(*(np.unique(by, return_inverse=True)[1] for by in (keys, edges.times)))
        order = np.argsort(keys, kind="stable")
        _, starts = np.unique(keys[order], return_index=True)
        edges = edges[order]
        offsets = np.append(starts, len(edges))
        return cls(edges.heads[starts], edges.relations[starts], offsets, edges.tails)

    @classmethod
    def no_rivals(cls, true: Edges, dataset: Dataset) -> Self:
        """What is filtered out of a ranking, besides the answers of the question's own moment."""
        return cls.of(true[:0] if dataset.task.asks_by_moment else true, dataset)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            np.append(self.heads, other.heads),
            np.append(self.relations, other.relations),
            np.append(self.offsets, self.offsets[-1] + other.offsets[1:]),
            np.append(self.answers, other.answers),
        )

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, rows: np.ndarray) -> Self:
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.append(0, np.cumsum(sizes))
        picked = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], sizes)
        return type(self)(self.heads[rows], self.relations[rows], offsets, self.answers[picked])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """The question of each answer."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def only(self, kept: np.ndarray) -> Self:
        """The same questions, with the `kept` answers alone."""
        offsets = np.append(0, np.cumsum(kept))[self.offsets]
        return dataclasses.replace(self, offsets=offsets, answers=self.answers[kept])

    def labels(self, nodes: np.ndarray) -> np.ndarray:
        """[question, node]: whether each of some sorted nodes answers the question."""
        columns = np.minimum(np.searchsorted(nodes, self.answers), len(nodes) - 1)
        found = nodes[columns] == self.answers
        labels = np.zeros((len(self), len(nodes)), bool)
        labels[self.owners[found], columns[found]] = True
        return labels

    def mask_answers(self, mask: np.ndarray, heads: np.ndarray, relations: np.ndarray) -> None:
        """Sets each question's answers to False in `mask` [question, node].

        The sets must be in the order that `of` gives.
        """
        keys = _keys(heads, relations)
        starts, stops = self.offsets[np.searchsorted(self._sorted_keys, [keys, keys + 1])]
        for row in np.flatnonzero(starts < stops):
            mask[row, self.answers[starts[row] : stops[row]]] = False

    @functools.cached_property
    def _sorted_keys(self) -> np.ndarray:
        return _keys(self.heads, self.relations)


def _keys(heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
    return heads.astype(np.int64) << 32 | relations
