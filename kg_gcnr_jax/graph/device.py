"""The graph as a `GraphsTuple`, for the convolution."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Bool

from kg_gcnr_jax import ops
from kg_gcnr_jax.dataset.edges import Edges

LEAST_SPARE = 256
CAPACITY_STEPS = 16  # From one power of two to the next.


def capacity(count: int) -> int:
    """A size with some room above `count`, so that a growing graph seldom needs a new compile.

    >>> [capacity(count) for count in (0, 10_000, 10_200, 10_300)]
    [256, 10752, 10752, 10752]
    """
    wanted = count + LEAST_SPARE
    step = max(2 ** (wanted.bit_length() - 1) // CAPACITY_STEPS, LEAST_SPARE)
    return math.ceil(wanted / step) * step


def graphs_tuple(edges: Edges, num_nodes: int, num_relations: int) -> jraph.GraphsTuple:
    """The edges, then their inverses, over the nodes and a spare one. `edges` holds relations."""
    inverses = (edges.relations + num_relations) % (2 * num_relations)
    return jraph.GraphsTuple(
        nodes=None,
        edges=np.concatenate([edges.relations, inverses]),
        senders=np.concatenate([edges.heads, edges.tails]),
        receivers=np.concatenate([edges.tails, edges.heads]),
        globals=None,
        n_node=np.array([num_nodes + 1], np.int32),
        n_edge=np.array([2 * len(edges)], np.int32),
    )


def padded_graph(edges: Edges, num_nodes: int, num_relations: int) -> jraph.GraphsTuple:
    """Prepared, with each size at its `capacity`. Padding edges are loops on the last node."""
    last, spare = capacity(num_nodes) - 1, capacity(len(edges)) - len(edges)
    graph = graphs_tuple(edges + Edges.of(np.full(spare, last), 0, last), last, num_relations)
    weights = np.tile(np.arange(len(edges) + spare) < len(edges), 2).astype(np.float32)
    return jax.device_put(ops.prepare_graph(weighted(graph, weights), capacity))


def weighted(graph: jraph.GraphsTuple, weights: Any = None) -> jraph.GraphsTuple:
    """With the same fields in `edges` as a prepared graph, which a user's module may read."""
    weights = np.ones(len(graph.senders), np.float32) if weights is None else weights
    return graph._replace(edges=ops.WeightedEdges(graph.edges, weights))


@jax.jit
def only_visible(graph: jraph.GraphsTuple, visible: Bool[Array, " edge"]) -> jraph.GraphsTuple:
    """A prepared graph without some edges and their inverses, in the same shapes.

    They become loops on the spare node, so that even a module that ignores weights misses them.
    """
    shown, spare = jnp.tile(visible, 2), graph.n_node[0] - 1
    graph = ops.weight_edges(graph, shown.astype(jnp.float32))
    return graph._replace(
        senders=jnp.where(shown, graph.senders, spare),
        receivers=jnp.where(shown, graph.receivers, spare),
        edges=graph.edges._replace(features=jnp.where(shown, graph.edges.features, 0)),
    )
