"""Graph convolution over a jraph GraphsTuple (Eq. 1) and the sum over its layers (Eq. 2)."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Int
from jraph import GraphsTuple

from kg_gcnr_jax.ops import _rows
from kg_gcnr_jax.ops._arrays import as_float, divide_or_zero
from kg_gcnr_jax.ops._shapes import checks_shapes, require_shapes


class Overlay(NamedTuple):
    """Changes to each node's mean, as `overlay_edges` works them out."""

    senders: Int[Array, " change"]
    receivers: Int[Array, " change"]
    shares: Float[Array, " change"]
    kept_shares: Float[Array, " node"]  # The part of the new mean that the graph's own edges have.


class WeightedEdges(NamedTuple):
    """What `prepare_graph` and `weight_edges` put in `graph.edges`.

    Attributes:
        features: What `graph.edges` held before.
        weights: One weight per edge, as given.
        incoming: On a prepared graph, each receiver's senders with their share of its mean.
        outgoing: The transpose of `incoming`.
        overlay: What `overlay_edges` added or took away.
    """

    features: Any
    weights: Float[Array, " edge"]
    incoming: _rows.NeighbourRows | None = None
    outgoing: _rows.NeighbourRows | None = None
    overlay: Overlay | None = None


def prepare_graph(graph: GraphsTuple, capacity: Callable[[int], int] | None = None) -> GraphsTuple:
    """Lists each node's neighbours in fixed-width rows, which makes `neighbour_mean` fast.

    Call it on the host, once per graph, after any batching and padding. The nodes may be None.
    The rows travel in `graph.edges`, and the edge features move to `graph.edges.features`.
    `capacity` rounds up the number of rows, so that graphs of nearly one size get one shape.

    >>> graph = GraphsTuple(
    ...     nodes=jnp.array([[2.0], [4.0], [9.0]]), edges=None, globals=None,
    ...     senders=jnp.array([0, 1]), receivers=jnp.array([2, 2]),
    ...     n_node=jnp.array([3]), n_edge=jnp.array([2]))
    >>> jax.jit(neighbour_mean)(prepare_graph(graph)).tolist()
    [[0.0], [0.0], [3.0]]
    """
    num_nodes = int(np.sum(graph.n_node))
    senders, receivers = (_node_numbers(ids, num_nodes) for ids in _endpoints(graph))
    edges = _weighted_edges(graph)
    weights = np.asarray(edges.weights)
    totals = np.bincount(receivers, weights, num_nodes)[receivers]
    shares = np.divide(weights, totals, out=np.zeros_like(weights), where=totals != 0)
    return graph._replace(
        edges=edges._replace(
            incoming=_rows.build_rows(senders, receivers, shares, num_nodes, capacity),
            outgoing=_rows.build_rows(receivers, senders, shares, num_nodes, capacity),
        )
    )


def weight_edges(graph: GraphsTuple, weights: Float[Array, " edge"]) -> GraphsTuple:
    """Sets each edge's weight in its receiver's mean, in place of any earlier weights.

    Weights are not negative. Zero hides an edge, from the count of neighbours too, and such an
    edge gets no gradient. No shape depends on the weights, so hiding edges recompiles nothing.

    >>> graph = GraphsTuple(
    ...     nodes=jnp.array([[2.0], [4.0], [9.0]]), edges=None, globals=None,
    ...     senders=jnp.array([0, 1]), receivers=jnp.array([2, 2]),
    ...     n_node=jnp.array([3]), n_edge=jnp.array([2]))
    >>> neighbour_mean(weight_edges(graph, jnp.array([0.0, 1.0]))).tolist()
    [[0.0], [0.0], [4.0]]
    """
    senders, receivers = _endpoints(graph)
    weights = as_float(weights)
    if weights.shape != receivers.shape:
        raise ValueError(
            f"The graph has {len(receivers)} edges, but the weights have shape {weights.shape}. "
            "Give one weight per edge, padding included."
        )
    edges = _weighted_edges(graph)._replace(weights=weights)
    if edges.incoming is not None and edges.outgoing is not None:
        shares = _shares(weights, receivers, edges.incoming.num_nodes)
        edges = edges._replace(
            incoming=_rows.reweight(edges.incoming, senders, shares),
            outgoing=_rows.reweight(edges.outgoing, receivers, shares),
        )
    return graph._replace(edges=edges)


@checks_shapes
def overlay_edges(
    graph: GraphsTuple,
    senders: Int[Array, " change"],
    receivers: Int[Array, " change"],
    weights: Float[Array, " change"],
) -> GraphsTuple:
    """Adds a few edges to the means of `neighbour_mean`, and leaves the graph's arrays as they are.

    A weight of -1 takes away an edge of weight 1, and 0 is padding. It replaces any earlier
    overlay, and must follow `weight_edges`. The graph needs its nodes, unless it is prepared.

    >>> graph = GraphsTuple(
    ...     nodes=jnp.array([[2.0], [4.0], [9.0]]), edges=None, globals=None,
    ...     senders=jnp.array([0, 1]), receivers=jnp.array([2, 2]),
    ...     n_node=jnp.array([3]), n_edge=jnp.array([2]))
    >>> changes = jnp.array([2, 0]), jnp.array([0, 2]), jnp.array([1.0, -1.0])
    >>> neighbour_mean(overlay_edges(graph, *changes)).tolist()
    [[9.0], [0.0], [4.0]]
    """
    edges, weights = _weighted_edges(graph), as_float(weights)
    num_nodes = len(graph.nodes) if edges.incoming is None else edges.incoming.num_nodes
    before = jax.ops.segment_sum(edges.weights, _endpoints(graph)[1], num_nodes)
    after = before.at[receivers].add(weights)
    shares = divide_or_zero(weights, after[receivers]), divide_or_zero(before, after)
    return graph._replace(edges=edges._replace(overlay=Overlay(senders, receivers, *shares)))


def split_nodes(graph: GraphsTuple, mesh: Mesh | None) -> GraphsTuple:
    """Marks a prepared graph, so that `neighbour_mean` keeps its nodes split over a mesh.

    Each device then holds all the edges, and only its share of the nodes' values.
    """
    if mesh is None:
        return graph
    edges = _weighted_edges(graph)
    if edges.incoming is None or edges.outgoing is None:
        raise ValueError("Only a prepared graph can be split. Call prepare_graph first.")
    incoming, outgoing = (
        dataclasses.replace(r, mesh=mesh) for r in (edges.incoming, edges.outgoing)
    )
    return graph._replace(edges=edges._replace(incoming=incoming, outgoing=outgoing))


def neighbour_mean(graph: GraphsTuple) -> Float[Array, "node dim"]:
    """Averages the senders at each receiver: `sum_j w_ij e_j / sum_j w_ij`, as in Eq. 1.

    The weights are one unless `weight_edges` set them. A node with no neighbours gets zeros.
    A prepared graph supports reverse-mode differentiation only (`grad`, not `jvp`).

    >>> graph = GraphsTuple(
    ...     nodes=jnp.array([[2.0], [4.0], [9.0]]), edges=None, globals=None,
    ...     senders=jnp.array([0, 1]), receivers=jnp.array([2, 2]),
    ...     n_node=jnp.array([3]), n_edge=jnp.array([2]))
    >>> neighbour_mean(graph).tolist()
    [[0.0], [0.0], [3.0]]
    """
    require_shapes("neighbour_mean", nodes=(graph.nodes, "node dim"))
    nodes, edges = as_float(graph.nodes), _weighted_edges(graph)
    if edges.incoming is None or edges.outgoing is None:
        mean = _segment_mean(nodes, *_endpoints(graph), edges.weights)
    elif len(nodes) == edges.incoming.num_nodes:
        mean = _rows.product(edges.incoming, edges.outgoing, nodes)
    else:
        raise ValueError(
            f"The graph was prepared for {edges.incoming.num_nodes} nodes but has {len(nodes)}. "
            "Call prepare_graph after batching and padding."
        )
    if (overlay := edges.overlay) is not None:
        messages = _weighted(nodes[overlay.senders], overlay.shares)
        mean = _weighted(mean, overlay.kept_shares).at[overlay.receivers].add(messages)
    dtype = jnp.result_type(graph.nodes)
    return mean.astype(dtype) if jnp.issubdtype(dtype, jnp.floating) else mean


def graph_convolution(
    graph: GraphsTuple,
    self_weights: Float[Array, "dim out"],
    neighbour_weights: Float[Array, "dim out"],
    activation: Callable[[Array], Array] = jax.nn.relu,
) -> GraphsTuple:
    """Replaces each node by `activation(e_i W_self + sum_j e_j W / |N_i|)` (Eq. 1).

    >>> graph = GraphsTuple(
    ...     nodes=jnp.array([[2.0], [4.0], [9.0]]), edges=None, globals=None,
    ...     senders=jnp.array([0, 1]), receivers=jnp.array([2, 2]),
    ...     n_node=jnp.array([3]), n_edge=jnp.array([2]))
    >>> graph_convolution(graph, jnp.eye(1), 10 * jnp.eye(1)).nodes.tolist()
    [[2.0], [4.0], [39.0]]
    """
    weights = (self_weights, neighbour_weights)
    nodes = update_nodes(graph.nodes, neighbour_mean(graph), *weights, activation)
    return graph._replace(nodes=nodes)


@checks_shapes
def update_nodes(
    nodes: Float[Array, "node dim"],
    means: Float[Array, "node dim"],
    self_weights: Float[Array, "dim out"],
    neighbour_weights: Float[Array, "dim out"],
    activation: Callable[[Array], Array] = jax.nn.relu,
) -> Float[Array, "node out"]:
    """Eq. 1 for nodes whose neighbours' means are at hand, as from a sample.

    >>> update_nodes(jnp.array([[9.0]]), jnp.array([[3.0]]), jnp.eye(1), 10 * jnp.eye(1)).tolist()
    [[39.0]]
    """
    return activation(jnp.matmul(nodes, self_weights) + jnp.matmul(means, neighbour_weights))


@checks_shapes
def combine_layers(
    layers: Float[Array, "layer node dim"], weights: Float[Array, " layer"]
) -> Float[Array, "node dim"]:
    """Sums each node's embeddings over the layers: `e_i = sum_l w_l e_i^(l)` (Eq. 2).

    >>> combine_layers(jnp.ones((2, 1, 3)), jnp.array([0.5, 0.25])).tolist()
    [[0.75, 0.75, 0.75]]
    """
    # As a matmul this is several times slower, and the layers must be stacked first.
    terms = (weight * layer for weight, layer in zip(weights, layers, strict=True))
    return functools.reduce(jnp.add, terms)


def _endpoints(graph: GraphsTuple) -> tuple[Array, Array]:
    """Senders and receivers; jraph lets a graph without edges leave them None."""
    if graph.senders is None or len(graph.senders) == 0:
        return jnp.zeros(0, jnp.int32), jnp.zeros(0, jnp.int32)
    require_shapes("A graph", senders=(graph.senders, "edge"), receivers=(graph.receivers, "edge"))
    return graph.senders, graph.receivers


def _node_numbers(ids: Array, num_nodes: int) -> np.ndarray:
    """Checks on the host, since the device would read a wrong node without complaint."""
    numbers = np.asarray(ids)
    outside = numbers[(numbers < 0) | (numbers >= num_nodes)]
    if outside.size:
        raise ValueError(f"An edge names node {outside[0]}, but n_node counts {num_nodes} nodes.")
    return numbers.astype(np.int32, copy=False)


def _weighted_edges(graph: GraphsTuple) -> WeightedEdges:
    if isinstance(graph.edges, WeightedEdges):
        return graph.edges
    return WeightedEdges(graph.edges, jnp.ones(len(_endpoints(graph)[0]), jnp.float32))


def _shares(weights: Array, receivers: Array, num_nodes: int) -> Float[Array, " edge"]:
    """Each edge's part of the weight that reaches its receiver."""
    # The same values, but a hidden edge gets no gradient.
    weights = jnp.where(weights == 0, 0, weights)
    return divide_or_zero(weights, jax.ops.segment_sum(weights, receivers, num_nodes)[receivers])


def _segment_mean(nodes: Array, senders: Array, receivers: Array, weights: Array) -> Array:
    messages = _weighted(nodes[senders], _shares(weights, receivers, len(nodes)))
    return jax.ops.segment_sum(messages, receivers, len(nodes))


def _weighted(vectors: Array, shares: Array) -> Array:
    """Multiplying by zero alone would let a NaN cross a hidden edge."""
    shares = shares.astype(vectors.dtype)[:, None]
    return jnp.where(shares == 0, 0, vectors) * shares
