"""Eq. 1, forward and backward, beside jraph and PyTorch computing the same values."""

import functools
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from peers.environments import ask
from timing import steady_seconds

from kg_gcnr_jax import ops

NODES, PAIRS, WIDTH = 15_000, 270_000, 100  # About the size of FB15k-237.


def skewed_graph(power: float) -> jraph.GraphsTuple:
    """Degrees fall with this power of their rank."""
    popularity = np.arange(1, NODES + 1) ** -power
    rng = np.random.default_rng(0)
    drawn = rng.choice(NODES, (8 * PAIRS, 2), p=popularity / popularity.sum())
    keys = np.sort(drawn) @ [NODES, 1]
    firsts = np.sort(np.unique(keys, return_index=True)[1])  # A sparse matrix merges repeats.
    pairs = rng.permutation(NODES)[drawn[firsts[:PAIRS]].T]
    senders, receivers = (jnp.asarray(ends.ravel(), jnp.int32) for ends in (pairs, pairs[::-1]))
    sizes = {"n_node": jnp.array([NODES]), "n_edge": jnp.array([2 * PAIRS])}
    return jraph.GraphsTuple(None, None, receivers, senders, None, **sizes)


def jraph_convolution(graph, self_weights, neighbour_weights, activation):
    """Eq. 1 from jraph's layer, which supplies the neighbours' term."""
    layer = jraph.GraphConvolution(
        update_node_fn=lambda nodes: nodes @ neighbour_weights,
        aggregate_nodes_fn=jraph.segment_mean,
        symmetric_normalization=False,
    )
    return graph._replace(nodes=activation(graph.nodes @ self_weights + layer(graph).nodes))


@functools.partial(jax.jit, static_argnums=0)
def gradients(convolution, graph, inputs, cotangent):
    """For the nodes and both weight matrices."""

    def forward(nodes, *weights):
        return convolution(graph._replace(nodes=nodes), *weights, jnp.tanh).nodes

    return jax.vjp(forward, *inputs)[1](cotangent)


def compare(power: float) -> tuple[float, dict[str, float]]:
    """Our seconds, and each peer's."""
    graph, rng = skewed_graph(power), np.random.default_rng(0)
    nodes, cotangent = jnp.asarray(rng.normal(size=(2, NODES, WIDTH)), jnp.float32)
    own, others = jnp.asarray(rng.normal(size=(2, WIDTH, WIDTH)) / np.sqrt(WIDTH), jnp.float32)
    given, prepared = ((nodes, own, others), cotangent), ops.prepare_graph(graph)
    ours = functools.partial(gradients, ops.graph_convolution, prepared, *given)
    theirs = functools.partial(gradients, jraph_convolution, graph, *given)
    layers = ((ops.graph_convolution, prepared), (jraph_convolution, graph))
    with jax.default_matmul_precision("highest"):
        values = [f(g._replace(nodes=nodes), own, others, jnp.tanh).nodes for f, g in layers]
        for got, expected in (values, *zip(ours(), theirs(), strict=True)):
            np.testing.assert_allclose(got, expected, atol=1e-4 * np.abs(expected).max())
    with tempfile.TemporaryDirectory() as scratch:
        path, edges = Path(scratch, "inputs.npz"), np.stack([graph.senders, graph.receivers])
        arrays = {"nodes": nodes, "own": own, "others": others, "cotangent": cotangent}
        np.savez(path, edges=edges, gradient=ours()[0], **arrays)
        peers = ask("recbole", "with_torch.py", path)
    return steady_seconds(ours, 15), peers | {"jraph": steady_seconds(theirs)}
