"""Turns questions into the arrays that the networks take."""

import dataclasses
import functools
from collections.abc import Callable, Collection
from typing import Any, Self

import jraph
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.graph import Graph, build_graph
from kg_gcnr_jax.graph.newcomers import Newcomers, likeliest, newcomer_features
from kg_gcnr_jax.graph.repeats import REPEAT_COLUMNS
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.ops.inputs import Batch, Queries
from kg_gcnr_jax.sampling.content import ContentIndex, ContentQuestions
from kg_gcnr_jax.sampling.findings import Findings, Standing, Standings
from kg_gcnr_jax.sampling.interests import sample_queries
from kg_gcnr_jax.sampling.peers import PeerWalk
from kg_gcnr_jax.sampling.pruning import NOMINEE_ROOM
from kg_gcnr_jax.sampling.spreading import Weighted, padded_rows
from kg_gcnr_jax.sampling.subgraphs import (
    NodeBuffers,
    SubgraphShape,
    blank_subgraphs,
    cut_subgraphs,
)

SCORES = ("paths", "content", "walk")  # Those that the host works for, and so can leave out.
MOST_KEPT_COUNTS = 2**24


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
    def counts(self) -> Callable[[int], Standing]:
        """By relation."""
        graph, size = self.graph, self.dataset.num_candidates
        keep = functools.lru_cache(1 + MOST_KEPT_COUNTS // size)
        return keep(lambda relation: Standing(graph.counts(relation)[:size]))

    @functools.cached_property
    def trends(self) -> Standing:
        candidates = np.arange(self.dataset.num_candidates)
        return Standing(self.graph.of_nodes(lambda lists: lists.trends, candidates))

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
    held_content: ContentQuestions | None = None  # That a what-if leaves as it was.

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

    def __call__(self, heads: np.ndarray, relations: np.ndarray) -> Batch:
        """With all that the config's model could weigh, and a column for every candidate."""
        scores = [score for score in SCORES if score != "paths" or self.config.paths.enabled]
        return self.findings(heads, relations, scores).batch()

    def findings(
        self,
        heads: np.ndarray,
        relations: np.ndarray,
        scores: Collection[str],
        among: np.ndarray | None = None,
    ) -> Findings:
        """For some of the `SCORES`. Subgraphs make room for the candidates that `among` marks."""
        task, cache, walk = self.dataset.task, self.cache, self.walk(heads, relations)
        content = self.content(walk)
        return Findings(
            queries=self.queries(heads, relations),
            subgraphs=self._subgraphs(walk, content, among) if "paths" in scores else None,
            known=self.known(heads, relations),
            counts=Standings([*map(cache.counts, relations.tolist())]),
            owned=self._owned(heads, relations) if task.repeats else None,
            newcomer_odds=Weighted(*self._newcomers(relations)) if task.both_ends else None,
            trends=Standings([cache.trends] * len(heads)) if task.timed else None,
            walk=walk.evidence() if "walk" in scores and not task.both_ends else None,
            content=content.evidence if content and "content" in scores else None,
        )

    def walk(self, heads: np.ndarray, relations: np.ndarray) -> PeerWalk:
        return PeerWalk(self.graph, heads, relations, self.dataset.task.timed)

    def content(self, walk: PeerWalk) -> ContentQuestions | None:
        if self.held_content or not self.dataset.content.likeness:
            return self.held_content
        return ContentQuestions(self.cache.content, walk)

    def queries(
        self, heads: np.ndarray, relations: np.ndarray, rng: np.random.Generator | None = None
    ) -> Queries:
        config, size = self.config.embedding, self.dataset.num_candidates
        hops = max(config.hops, int(config.transformer))  # The transformer reads the first.
        return sample_queries(self.graph, heads, relations, hops, config.triples, size, rng)

    def subgraphs(
        self, heads: np.ndarray, relations: np.ndarray, among: np.ndarray | None = None
    ) -> jraph.GraphsTuple:
        walk = self.walk(heads, relations)
        return self._subgraphs(walk, self.content(walk), among)

    def blank_subgraphs(self, count: int) -> jraph.GraphsTuple:
        return blank_subgraphs(self.graph, count, self._shape)

    def _subgraphs(
        self, walk: PeerWalk, content: ContentQuestions | None, among: np.ndarray | None
    ) -> jraph.GraphsTuple:
        """They keep the content's nominees, whether or not their own walk reaches those."""
        heads, relations = walk.heads, walk.relations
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
            content.nominees(among, self._shape.nodes // NOMINEE_ROOM) if content else None,
        )

    def known(
        self, heads: np.ndarray, relations: np.ndarray, nodes: np.ndarray | None = None
    ) -> np.ndarray:
        """[query, node]: whether the graph holds a node as an answer, and so closes it.

        `nodes` are sorted; by default, they are all the candidates.
        """
        size = self.dataset.num_candidates if nodes is None else len(nodes)
        known = np.zeros((len(heads), size), bool)
        if self.dataset.task.repeats:
            return known
        owners, edges = self.graph.edges_from(heads)
        answers = self.graph.of_edges("neighbours", edges)
        is_known = self.graph.of_edges("relations", edges) == relations[owners]
        columns = answers if nodes is None else np.searchsorted(nodes, answers)
        is_known &= answers < size if nodes is None else nodes.take(columns, mode="clip") == answers
        known[owners[is_known], columns[is_known]] = True
        return known

    def _owned(self, heads: np.ndarray, relations: np.ndarray) -> Weighted:
        graph, asked = self.graph, [*zip(heads, relations, strict=True)]
        counts = [graph.repeat_feature(*one, REPEAT_COLUMNS.fading_count) for one in asked]
        size, items = self.dataset.num_candidates, [graph.answers(*one) for one in asked]
        owned = Weighted(padded_rows(items, 0), padded_rows(counts, 0))
        return owned.times(owned.nodes < size)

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
