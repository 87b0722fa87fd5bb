"""The graph that questions are answered on, and the answers that are closed there."""

import dataclasses
import functools

import jax
import jraph
import numpy as np
from ml_collections import ConfigDict

from kg_gcnr_jax import ops
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, both_ways
from kg_gcnr_jax.dataset.known import KnownRows, known_rows, recent_changes
from kg_gcnr_jax.graph.device import graphs_tuple, padded_graph
from kg_gcnr_jax.graph.gaps import Gaps
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.kinds import Kinds
from kg_gcnr_jax.graph.overlay import with_changed_nodes
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.sampling.batches import BatchBuilder

OVERLAY_EDGES = 4096  # The room for changes to the convolution's graph, inverses included.


@dataclasses.dataclass(frozen=True)
class View:
    """Each form of the graph is built when it is first needed."""

    dataset: Dataset
    statistics: Statistics
    config: ConfigDict
    known: KnownRows
    base: "View | None" = None  # That of the dataset before its recent updates, to lie over.
    built: Graph | None = None  # Its neighbour lists, if they are at hand.

    @classmethod
    def of(cls, dataset: Dataset, statistics: Statistics, config: ConfigDict, use: str) -> "View":
        """The view for scoring `valid`, for scoring `test`, or for `answers` to users."""
        return cls(dataset, statistics, config, known_rows(dataset, use))

    @functools.cached_property
    def edges(self) -> Edges:
        return self.known.edges()

    @functools.cached_property
    def builder(self) -> BatchBuilder:
        about = (self.dataset, self.statistics, self.config)
        if self.built is not None:
            return BatchBuilder.on(self.built, *about)
        if self.base is None:
            return BatchBuilder.from_edges(self.edges, *about)
        recent = recent_changes(self.dataset)
        changes = (np.union1d(recent.heads, recent.tails), self.edges, self.dataset)
        return BatchBuilder.on(
            with_changed_nodes(self.base.graph, *changes, self.statistics), *about
        )

    @property
    def graph(self) -> Graph:
        return self.builder.graph

    @functools.cached_property
    def prepared(self) -> jraph.GraphsTuple:
        """With one edge for each of `edges` and each inverse, for rounds and users' code."""
        graph = graphs_tuple(self.edges, self.dataset.num_nodes, len(self.dataset.relations))
        return jax.device_put(ops.prepare_graph(graph))

    @functools.cached_property
    def padded(self) -> jraph.GraphsTuple:
        """The same, in shapes that an update seldom changes."""
        return padded_graph(self.edges, self.dataset.num_nodes, len(self.dataset.relations))

    def padded_with_overlay(self) -> tuple[jraph.GraphsTuple, tuple[np.ndarray, ...]]:
        """A padded graph, and the arguments of `ops.overlay_edges` that make it this view's."""
        graph_of, added, hidden = self, Edges.of(), Edges.of()
        if self.base is not None:
            recent = recent_changes(self.dataset)
            now, before = (view.edges[among(view.edges, recent)] for view in (self, self.base))
            new, gone = (
                now[~among(now, before, timed=True)],
                before[~among(before, now, timed=True)],
            )
            if 2 * (len(new) + len(gone)) <= OVERLAY_EDGES:
                graph_of, added, hidden = self.base, new, gone
        changes = both_ways(added + hidden)
        weights = np.tile(np.repeat(np.array([1, -1], np.float32), [len(added), len(hidden)]), 2)
        columns = (changes.heads, changes.tails, weights)
        return graph_of.padded, tuple(np.pad(c, (0, OVERLAY_EDGES - len(c))) for c in columns)

    @functools.cached_property
    def closed(self) -> AnswerSets:
        return AnswerSets.of(self.known.closed, self.dataset)

    @functools.cached_property
    def kinds(self) -> Kinds:
        return Kinds(self.graph, self.dataset)

    @functools.cached_property
    def gaps(self) -> Gaps:
        return Gaps(self.graph, self.statistics, self.dataset.num_candidates)

    def kinds_taken(self, relations: np.ndarray) -> np.ndarray:
        """[query, candidate]: all but those whose declared kind the relation does not take."""
        size = self.dataset.num_candidates
        if not self.dataset.rules.entities_by_kind:
            return np.broadcast_to(True, (len(relations), size))
        return np.stack([self.kinds.is_taken(relation)[:size] for relation in relations.tolist()])

    def right_kinds(self, heads: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whether each [query] head, and each [query, candidate] answer, suits the relation."""
        size = self.dataset.num_candidates
        if not self.dataset.task.both_ends:  # The task itself names the two kinds.
            return np.ones(len(heads), bool), np.ones((len(heads), size), bool)
        answers = [self.kinds.can_answer(relation)[:size] for relation in relations.tolist()]
        return self.kinds.can_ask(heads, relations), np.stack(answers)
