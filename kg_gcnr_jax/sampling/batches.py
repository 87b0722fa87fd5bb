"""Turns questions into the arrays that the networks take."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jraph
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.graph import Graph, build_graph
from kg_gcnr_jax.graph.newcomers import Newcomers, clue_table, likeliest
from kg_gcnr_jax.graph.repeats import HEAT
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.sampling.interests import Queries, sample_queries
from kg_gcnr_jax.sampling.subgraphs import Marks, SubgraphShape, cut_subgraphs


class Batch(NamedTuple):
    """All that scoring needs to know of some questions, besides the node vectors."""

    queries: Queries
    subgraphs: jraph.GraphsTuple | None  # None without the path score.
    counts: Any  # [query, candidate]: how often each candidate answers the relation.
    known: Any  # [query, candidate]: whether the graph holds this answer, so that it is closed.
    owned: Any = None  # [query, candidate]: where items repeat, the head's fading count of each.
    lifts: Any = None  # [query, candidate]: when completing, see `Newcomers`.
    trends: Any = None  # [query, candidate]: with times, see `Graph.trends`.


@dataclasses.dataclass
class _Memory:
    """What takes a pass over all nodes to make. It holds for a guest's or a what-if's graph too."""

    graph: Graph
    num_candidates: int
    statistics: Statistics
    marks: list[Marks] = dataclasses.field(default_factory=list)
    _newcomers: dict[int, Newcomers] = dataclasses.field(default_factory=dict)

    def newcomers(self, relation: int) -> Newcomers:
        if relation not in self._newcomers:
            chances = self._clues @ self.statistics.clue_weights[relation]
            rows = slice(self.num_candidates)
            self._newcomers[relation] = likeliest(chances[rows], self.graph.counts(relation)[rows])
        return self._newcomers[relation]

    @functools.cached_property
    def trends(self) -> np.ndarray:
        return self.graph.trends[: self.num_candidates].copy()

    @functools.cached_property
    def _clues(self) -> Any:
        return clue_table(self.graph, self.statistics.clues)


@dataclasses.dataclass(frozen=True)
class BatchBuilder:
    """Builds batches from one graph, and from nothing else that varies between rounds."""

    graph: Graph
    num_candidates: int
    statistics: Statistics
    config: ConfigDict
    memory: _Memory
    pinned: tuple[int, ...] = ()  # Nodes that every subgraph keeps, with the edges among them.

    @classmethod
    def on(
        cls, edges: Edges, dataset: Dataset, statistics: Statistics, config: ConfigDict
    ) -> "BatchBuilder":
        graph = build_graph(
            edges, dataset.num_nodes, statistics.basis, dataset.task.timed, statistics.period
        )
        about = (graph, dataset.num_candidates, statistics)
        return cls(*about, config, _Memory(*about))

    def __call__(
        self,
        heads: np.ndarray,
        relations: np.ndarray,
        among: np.ndarray | None = None,
        paths: bool = True,
    ) -> Batch:
        """`among` [candidate] marks the candidates that subgraphs should make room for."""
        subgraphs = self.subgraphs(heads, relations, among) if paths else None
        distinct, which = np.unique(relations, return_inverse=True)
        counts = np.stack([self.graph.counts(r)[: self.num_candidates] for r in distinct])
        known = self.known(heads, relations)
        owned = self._owned(heads, relations) if self.repeats else None
        lifts = self._lifts(distinct)[which] if len(self.statistics.clues) else None
        trends = np.tile(self.memory.trends, (len(heads), 1)) if self.timed else None
        queries = self.queries(heads, relations)
        return Batch(queries, subgraphs, counts[which], known, owned, lifts, trends)

    @property
    def timed(self) -> bool:
        return self.graph.profiles.shape[1] > self.statistics.basis.shape[1]

    @property
    def repeats(self) -> bool:
        return bool(self.statistics.period)

    def _owned(self, heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
        owned = np.zeros((len(heads), self.graph.guest + 1), np.float32)
        for row, question in enumerate(zip(heads, relations, strict=True)):
            owned[row, self.graph.answers(*question)] = self.graph.habit(*question, HEAT)
        return owned[:, : self.num_candidates]

    def _lifts(self, relations: np.ndarray) -> np.ndarray:
        lifts = np.zeros((len(relations), self.num_candidates), np.float32)
        np.put_along_axis(lifts, *self._newcomers(relations), axis=1)
        return lifts

    def _newcomers(self, relations: np.ndarray) -> Newcomers:
        """Each field is [query, newcomer]."""
        found = map(self.memory.newcomers, relations.tolist())
        return Newcomers(*map(np.stack, zip(*found, strict=True)))

    def queries(
        self, heads: np.ndarray, relations: np.ndarray, rng: np.random.Generator | None = None
    ) -> Queries:
        config = self.config.embedding
        return sample_queries(self.graph, heads, relations, config.hops, config.triples, rng)

    def subgraphs(
        self, heads: np.ndarray, relations: np.ndarray, among: np.ndarray | None = None
    ) -> jraph.GraphsTuple:
        candidates = np.zeros(self.graph.guest + 1, bool)
        candidates[: self.num_candidates] = True if among is None else among
        newcomers = self._newcomers(relations) if len(self.statistics.clues) else None
        settings = (self.statistics.novelty, self._shape, self.pinned, newcomers, self.memory.marks)
        return cut_subgraphs(self.graph, heads, relations, candidates, *settings)

    def known(
        self, heads: np.ndarray, relations: np.ndarray, nodes: np.ndarray | None = None
    ) -> np.ndarray:
        """[query, node]: whether the graph holds a node as an answer, and so closes it.

        `nodes` are sorted; by default, they are all the candidates.
        """
        nodes = np.arange(self.num_candidates, dtype=np.int32) if nodes is None else nodes
        if self.repeats:
            return np.zeros((len(heads), len(nodes)), bool)
        answers = list(map(self.graph.answers, heads, relations))
        offsets = np.cumsum([0, *map(len, answers)])
        return AnswerSets(heads, relations, offsets, np.concatenate(answers)).labels(nodes)

    @functools.cached_property
    def _shape(self) -> SubgraphShape:
        fields = dataclasses.fields(SubgraphShape)
        return SubgraphShape(**{field.name: self.config.paths[field.name] for field in fields})


def learned_rows(dataset: Dataset, edges: Edges) -> np.ndarray:
    """The nodes whose row of the table `edges` can train: no user, and no item without one."""
    learned = np.zeros(dataset.num_nodes + 1, bool)
    learned[edges.heads] = learned[edges.tails] = True
    learned[: dataset.items.stop] = learned[dataset.users.start :] = False
    learned[edges.tails[dataset.is_event(edges)]] = True
    return learned
