"""Turns questions into the arrays that the networks take."""

import dataclasses
import functools
from typing import Any, Self

import jraph
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.graph import Graph, build_graph
from kg_gcnr_jax.graph.newcomers import Newcomers, likeliest, newcomer_features
from kg_gcnr_jax.graph.repeats import REPEAT_COLUMNS
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.ops.inputs import Batch, Queries
from kg_gcnr_jax.sampling.content import ContentIndex, ContentQuestions, Link
from kg_gcnr_jax.sampling.interests import sample_queries
from kg_gcnr_jax.sampling.pruning import NOMINEE_ROOM
from kg_gcnr_jax.sampling.subgraphs import NodeBuffers, SubgraphShape, cut_subgraphs


@dataclasses.dataclass
class _NodeCache:
    """What takes a pass over all nodes to make. A new user's or a what-if's graph shares it."""

    graph: Graph
    dataset: Dataset
    statistics: Statistics
    buffers: list[NodeBuffers] = dataclasses.field(default_factory=list)
    _newcomers: dict[int, Newcomers] = dataclasses.field(default_factory=dict)

    def newcomers(self, relation: int) -> Newcomers:
        if relation not in self._newcomers:
            chances = self._newcomer_features @ self.statistics.newcomer_weights[relation]
            rows = slice(self.dataset.num_candidates)
            self._newcomers[relation] = likeliest(chances[rows], self.graph.counts(relation)[rows])
        return self._newcomers[relation]

    @functools.cached_property
    def trends(self) -> np.ndarray:
        candidates = np.arange(self.dataset.num_candidates)
        return self.graph.of_nodes(lambda lists: lists.trends, candidates)

    @functools.cached_property
    def content(self) -> ContentIndex:
        return ContentIndex.on(self.graph, self.dataset)

    @functools.cached_property
    def _newcomer_features(self) -> Any:
        answered = self.graph.answer_lists.matrix(self.graph.spare_node + 1)
        return newcomer_features(answered, self.statistics.newcomer_relations)


@dataclasses.dataclass(frozen=True)
class BatchBuilder:
    """Builds batches from one graph, and from nothing else that varies between rounds."""

    graph: Graph
    dataset: Dataset  # For its task and its sizes.
    statistics: Statistics
    config: ConfigDict
    cache: _NodeCache
    pinned: tuple[int, ...] = ()  # Nodes that every subgraph keeps, with the edges among them.
    unlike: tuple[Link, ...] = ()  # Pairs of candidates that count as having nothing in common.

    @classmethod
    def on(cls, graph: Graph, dataset: Dataset, statistics: Statistics, config: ConfigDict) -> Self:
        cache = _NodeCache(graph, dataset, statistics)
        return cls(graph, dataset, statistics, config, cache)

    @classmethod
    def from_edges(
        cls, edges: Edges, dataset: Dataset, statistics: Statistics, config: ConfigDict
    ) -> Self:
        about = (statistics.basis, dataset.task, statistics.period)
        graph = build_graph(edges, dataset.num_nodes, *about)
        return cls.on(graph, dataset, statistics, config)

    def __call__(
        self,
        heads: np.ndarray,
        relations: np.ndarray,
        among: np.ndarray | None = None,
        paths: bool = True,
        content: bool = True,
    ) -> Batch:
        """`among` [candidate] marks the candidates that subgraphs should make room for."""
        task, size = self.dataset.task, self.dataset.num_candidates
        distinct, which = np.unique(relations, return_inverse=True)
        of_content = self.content(heads, relations) if content else None
        return Batch(
            queries=self.queries(heads, relations),
            subgraphs=self.subgraphs(heads, relations, among) if paths else None,
            counts=np.stack([self.graph.counts(relation)[:size] for relation in distinct])[which],
            known=self.known(heads, relations),
            owned=self._owned(heads, relations) if task.repeats else None,
            newcomer_odds=self._newcomer_odds(distinct)[which] if task.both_ends else None,
            trends=np.tile(self.cache.trends, (len(heads), 1)) if task.timed else None,
            content=of_content.evidence() if of_content else None,
        )

    def content(self, heads: np.ndarray, relations: np.ndarray) -> ContentQuestions | None:
        if not self.dataset.content.likeness:
            return None
        index = self.cache.content.without(self.unlike) if self.unlike else self.cache.content
        return ContentQuestions(index, self.graph, heads, relations)

    def queries(
        self, heads: np.ndarray, relations: np.ndarray, rng: np.random.Generator | None = None
    ) -> Queries:
        config, size = self.config.embedding, self.dataset.num_candidates
        hops = max(config.hops, int(config.transformer))  # The transformer reads the first.
        return sample_queries(self.graph, heads, relations, hops, config.triples, size, rng)

    def subgraphs(
        self, heads: np.ndarray, relations: np.ndarray, among: np.ndarray | None = None
    ) -> jraph.GraphsTuple:
        candidates = np.zeros(self.graph.spare_node + 1, bool)
        candidates[: self.dataset.num_candidates] = True if among is None else among
        return cut_subgraphs(
            self.graph,
            heads,
            relations,
            candidates,
            self.statistics.novelty,
            self._shape,
            self.pinned,
            self._newcomers(relations) if self.dataset.task.both_ends else None,
            self.cache.buffers,
            self._nominees(heads, relations, among),
        )

    def known(
        self, heads: np.ndarray, relations: np.ndarray, nodes: np.ndarray | None = None
    ) -> np.ndarray:
        """[query, node]: whether the graph holds a node as an answer, and so closes it.

        `nodes` are sorted; by default, they are all the candidates.
        """
        nodes = np.arange(self.dataset.num_candidates, dtype=np.int32) if nodes is None else nodes
        if self.dataset.task.repeats:
            return np.zeros((len(heads), len(nodes)), bool)
        starts, degrees = self.graph.spans(heads)
        offsets = np.append(0, np.cumsum(degrees))
        edges = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], degrees)
        neighbours = AnswerSets(heads, relations, offsets, self.graph.of_edges("neighbours", edges))
        is_asked = self.graph.of_edges("relations", edges) == np.repeat(relations, degrees)
        return neighbours.only(is_asked).labels(nodes)

    def _nominees(
        self, heads: np.ndarray, relations: np.ndarray, among: np.ndarray | None
    ) -> np.ndarray | None:
        """[query, place]: candidates that a subgraph keeps whether or not its walk reaches them."""
        content = self.content(heads, relations)
        return content.nominees(among, self._shape.nodes // NOMINEE_ROOM) if content else None

    def _owned(self, heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
        owned = np.zeros((len(heads), self.graph.spare_node + 1), np.float32)
        for row, question in enumerate(zip(heads, relations, strict=True)):
            counts = self.graph.repeat_feature(*question, REPEAT_COLUMNS.fading_count)
            owned[row, self.graph.answers(*question)] = counts
        return owned[:, : self.dataset.num_candidates]

    def _newcomer_odds(self, relations: np.ndarray) -> np.ndarray:
        odds = np.zeros((len(relations), self.dataset.num_candidates), np.float32)
        np.put_along_axis(odds, *self._newcomers(relations), axis=1)
        return odds

    def _newcomers(self, relations: np.ndarray) -> Newcomers:
        """Each field is [query, newcomer]."""
        found = map(self.cache.newcomers, relations.tolist())
        return Newcomers(*map(np.stack, zip(*found, strict=True)))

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
