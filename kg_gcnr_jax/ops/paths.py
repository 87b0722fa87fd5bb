"""Message passing along typed edges, from which the path score is built."""

import jax.numpy as jnp
from jaxtyping import Array, Float
from jraph import GraphsTuple

from kg_gcnr_jax.ops._arrays import UNCHECKED
from kg_gcnr_jax.ops._shapes import require_shapes


def pass_messages(
    graph: GraphsTuple, relations: Float[Array, "relation dim"]
) -> Float[Array, "node dim"]:
    """Sums what reaches each node: `m_i = sum over edges (j, r, i) of e_j * w_r`.

    `graph.nodes` holds the states `e`, and `graph.edges` each edge's row of `relations`. Applied
    n times to a state at one node, it sums over the paths of n steps from that node, each as the
    product of its relations' vectors. Indices must be in range: they are not checked.

    >>> graph = GraphsTuple(
    ...     nodes=jnp.array([[2.0], [4.0], [0.0]]), edges=jnp.array([0, 1]), globals=None,
    ...     senders=jnp.array([0, 1]), receivers=jnp.array([2, 2]),
    ...     n_node=jnp.array([3]), n_edge=jnp.array([2]))
    >>> pass_messages(graph, jnp.array([[1.0], [10.0]])).tolist()
    [[0.0], [0.0], [42.0]]
    """
    edges = {name: (getattr(graph, name), "edge") for name in ("edges", "senders", "receivers")}
    vectors = {"nodes": (graph.nodes, "node dim"), "relations": (relations, "relation dim")}
    require_shapes("pass_messages", **edges, **vectors)
    states, relations = jnp.asarray(graph.nodes), jnp.asarray(relations)
    sent = states.at[graph.senders].get(**UNCHECKED) * relations.at[graph.edges].get(**UNCHECKED)
    return jnp.zeros(states.shape, sent.dtype).at[graph.receivers].add(sent, **UNCHECKED)


def in_degrees(graph: GraphsTuple) -> Float[Array, " node"]:
    """How many edges reach each node.

    >>> graph = GraphsTuple(
    ...     nodes=jnp.zeros((3, 1)), edges=None, globals=None,
    ...     senders=jnp.array([0, 1]), receivers=jnp.array([2, 2]),
    ...     n_node=jnp.array([3]), n_edge=jnp.array([2]))
    >>> in_degrees(graph).tolist()
    [0.0, 0.0, 2.0]
    """
    require_shapes("in_degrees", receivers=(graph.receivers, "edge"))
    return jnp.zeros(len(graph.nodes), jnp.float32).at[graph.receivers].add(1.0, **UNCHECKED)
