"""The graph that questions are answered on, and the answers that are closed there."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Bool
from ml_collections import ConfigDict

from kg_gcnr_jax import ops
from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.known import KnownRows, known_rows
from kg_gcnr_jax.graph.graph import graphs_tuple
from kg_gcnr_jax.graph.kinds import Kinds
from kg_gcnr_jax.graph.statistics import Statistics
from kg_gcnr_jax.sampling.batches import BatchBuilder


@dataclasses.dataclass(frozen=True)
class View:
    dataset: Dataset
    statistics: Statistics
    config: ConfigDict
    known: KnownRows

    @classmethod
    def of(cls, dataset: Dataset, statistics: Statistics, config: ConfigDict, use: str) -> "View":
        """The view for scoring `valid`, for scoring `test`, or for `answers` to users."""
        return cls(dataset, statistics, config, known_rows(dataset, use))

    @functools.cached_property
    def edges(self) -> Edges:
        trained, later, _ = self.known
        return trained + later if len(later) else trained

    @functools.cached_property
    def builder(self) -> BatchBuilder:
        return BatchBuilder.on(self.edges, self.dataset, self.statistics, self.config)

    @functools.cached_property
    def prepared(self) -> jraph.GraphsTuple:
        graph = graphs_tuple(self.edges, self.dataset.num_nodes, len(self.dataset.relations))
        return jax.device_put(ops.prepare_graph(graph))

    @functools.cached_property
    def closed(self) -> AnswerSets:
        return AnswerSets.of(self.known.closed, self.dataset)

    @functools.cached_property
    def kinds(self) -> Kinds:
        return Kinds(self.builder.graph)

    def right_kinds(self, heads: np.ndarray, relations: np.ndarray) -> tuple[np.ndarray, ...]:
        """Whether each [query] head, and each [query, candidate] answer, suits the relation."""
        size = self.dataset.num_candidates
        if not self.dataset.task.both_ends:  # The task itself names the two kinds.
            return np.ones(len(heads), bool), np.ones((len(heads), size), bool)
        answers = [self.kinds.can_answer(relation)[:size] for relation in relations.tolist()]
        return self.kinds.can_ask(heads, relations), np.stack(answers)


@jax.jit
def only_visible(graph: jraph.GraphsTuple, visible: Bool[Array, " edge"]) -> jraph.GraphsTuple:
    """A view's prepared graph without some edges and their inverses, in the same shapes.

    They become loops on the guest, so that a user's module that ignores weights cannot see them.
    """
    shown, guest = jnp.tile(visible, 2), graph.n_node[0] - 1
    graph = ops.weight_edges(graph, shown.astype(jnp.float32))
    return graph._replace(
        senders=jnp.where(shown, graph.senders, guest),
        receivers=jnp.where(shown, graph.receivers, guest),
        edges=graph.edges._replace(features=jnp.where(shown, graph.edges.features, 0)),
    )
