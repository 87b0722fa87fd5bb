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
        if dataset.task.repeats:
            edges = edges[latest(edges)]
        if dataset.task.both_ends:
            edges = both_ways(edges, len(dataset.relations))
        keys = _keys(edges.heads, edges.relations)
        order = np.argsort(keys, kind="stable")
        _, starts = np.unique(keys[order], return_index=True)
        edges = edges[order]
        offsets = np.append(starts, len(edges))
        return cls(edges.heads[starts], edges.relations[starts], offsets, edges.tails)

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
