"""Convolves a view's graph once, for all the questions that are then asked of it."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse
from jaxtyping import Array

from kg_gcnr_jax import ops
from kg_gcnr_jax.compiling import jit
from kg_gcnr_jax.dataset.edges import Edges, both_ways
from kg_gcnr_jax.graph.device import capacity, graphs_tuple, weighted
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.networks.embedding import resized
from kg_gcnr_jax.networks.scorer import Params, Scorer
from kg_gcnr_jax.ranking.layout import Layout, to_host
from kg_gcnr_jax.ranking.view import View

LEAST_STAR, STAR_GROWTH = 64, 4  # A new user's star has one of few sizes, so few are compiled.

_embed = jit(0, 2)(Scorer.embed)


class NodeVectors(NamedTuple):
    """Padded past the last node."""

    layers: Array | np.ndarray  # [layer, node, dim]: Eq. 1.
    nodes: Array  # [node, dim]: Eq. 2.


def padded_scorer(scorer: Scorer) -> Scorer:
    """The scorer for a table at its `capacity`."""
    if scorer.embedding is None:
        return scorer
    embedding = scorer.embedding.clone(num_rows=capacity(scorer.embedding.num_rows))
    return dataclasses.replace(scorer, embedding=embedding)


def encode(
    scorer: Scorer, params: Params, learned: np.ndarray, view: View, layout: Layout
) -> NodeVectors:
    """`scorer` and the embedding's `params` are padded."""
    assert scorer.embedding is not None
    if not (scorer.embedding.layers or scorer.embedding.layer_weight or layout.split_rows):
        return _unconvolved(params, learned, view)
    # Neither a split table nor a user's module can take changes beside the graph's own edges.
    if layout.split_rows or scorer.embedding.own.convolution is not None:
        graph, overlay = view.padded, None
    else:
        graph, overlay = view.padded_with_overlay()
    learned = np.pad(learned, (0, int(graph.n_node.item()) - len(learned)))
    if not layout.split_rows:
        return NodeVectors(*_encode(scorer, params, graph, overlay, learned))
    layout = dataclasses.replace(layout, split_rows=scorer.embedding.num_rows)
    parts = _encode_split(scorer, layout, *layout.put((params, graph, learned)))
    *layers, nodes = (to_host(part)[: len(learned)] for part in parts)
    return NodeVectors(np.stack(layers), jax.device_put(nodes))


def _unconvolved(params: Params, learned: np.ndarray, view: View) -> NodeVectors:
    """Layer 0 alone. One sparse product takes less time than to lay the graph out for a device."""
    size, edges = capacity(view.dataset.num_nodes), both_ways(view.edges)
    rows = np.zeros((size, params["table"].shape[1]), np.float32)
    kept = np.flatnonzero(learned)
    rows[kept] = params["table"][kept]
    edges = edges[~learned[edges.heads]]
    shares = np.asarray(params["stand_in_weight"]) / np.bincount(edges.heads)[edges.heads]
    entries = (shares.astype(np.float32), (edges.heads, edges.tails))
    rows += scipy.sparse.csr_array(entries, shape=(size, size)) @ rows
    return NodeVectors(rows[None], jax.device_put(rows * np.asarray(params["layer_weights"])[0]))


@jit(0)
def _encode(scorer: Scorer, params: Params, graph: Any, overlay: Any, learned: Array) -> Any:
    return scorer.encode(params, ops.overlay_edges(graph, *overlay) if overlay else graph, learned)


@jit(0, 1)
def _encode_split(scorer: Scorer, layout: Layout, *arguments: Any) -> list[Array]:
    """Each layer and then their sum, padded: only an even split can leave a compiled program."""
    layers, nodes = layout.scorer(scorer).encode(*arguments)
    return [resized(part, layout.padded(len(part)), layout.mesh) for part in (*layers, nodes)]


def vector_from_edges(
    scorer: Scorer,
    params: Params,
    vectors: NodeVectors,
    learned: np.ndarray,
    graph: Graph,
    head: int,
) -> np.ndarray:
    """The vector of a head with no learned row, from its own edges in `graph` alone."""
    own = graph.list_of(head)
    shown = own.neighbours != head  # A what-if bends the edges that it takes out back to the head.
    count, size = np.count_nonzero(shown), LEAST_STAR
    while size <= count:
        size *= STAR_GROWTH
    nodes, relations = np.zeros((2, size), np.int32)
    nodes[1 : count + 1], relations[1 : count + 1] = own.neighbours[shown], own.relations[shown]
    points = np.arange(1, size)
    centres = np.where(points <= count, 0, points)  # Padding points loop on themselves.
    star = graphs_tuple(Edges.of(centres, relations[1:], points), size - 1, graph.num_relations)
    known = (np.asarray(vectors.layers)[:, nodes], learned[nodes] & (np.arange(size) > 0))
    return np.asarray(_embed(scorer, params, "convolve_centre", weighted(star), *known))
