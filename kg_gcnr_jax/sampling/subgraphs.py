"""Cuts each query's subgraph, in batches, as fixed-size `GraphsTuple`s."""

import dataclasses
from collections.abc import Sequence

import jraph
import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.newcomers import Newcomers
from kg_gcnr_jax.ops.inputs import FACT_COLUMNS, SubgraphNodes
from kg_gcnr_jax.sampling import walks
from kg_gcnr_jax.sampling.pruning import EDGES_ON_OFFER, Cut, cut_batch

# The first fields of a `Scratch`, which are as long as the graph and so are kept between calls.
NodeBuffers = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclasses.dataclass(frozen=True)
class SubgraphShape:
    nodes: int
    edges: int
    layers: int
    walk_steps: int
    walk_edges: int  # The most edges that one step after the first may cross.


def cut_subgraphs(
    graph: Graph,
    heads: np.ndarray,
    relations: np.ndarray,
    candidates: np.ndarray,
    novelty: np.ndarray,
    shape: SubgraphShape,
    pinned: Sequence[int] = (),
    newcomers: Newcomers | None = None,
    spare: list[NodeBuffers] | None = None,
    nominees: np.ndarray | None = None,
) -> jraph.GraphsTuple:
    """One subgraph per query, stacked on a leading axis and padded as jraph pads.

    `edges` holds each edge's relation and `globals` the asked one. `candidates` [node] marks who
    may answer; `novelty` [relation] weighs a node that never answered the relation before,
    and `newcomers`, stacked by query, are the likeliest of those.
    `pinned` are distinct nodes other than the heads, which are kept while there is room.
    `spare` keeps working memory from call to call, for graphs with the same answer lists.
    `nominees` [query, place] are candidates to keep even if no walk reaches them, with -1 for
    none. The first of them get up to one in `NOMINEE_ROOM` of the nodes.
    """
    heads, relations = np.array(heads, np.int32), np.array(relations, np.int32)
    cut = _empty_cut(len(heads), shape, graph.base.repeats.shape[1])
    spare = [] if spare is None else spare
    buffers = _take_buffers(spare, graph.spare_node + 1)
    work = _scratch(buffers, graph, heads, shape)
    settings = (np.array(pinned[: shape.nodes // 4], np.int32), shape.walk_edges, shape.layers)
    none = (len(heads), 0)
    newcomers = newcomers or Newcomers(np.zeros(none, np.int32), np.zeros(none, np.float32))
    nominees = np.ascontiguousarray(np.zeros(none) if nominees is None else nominees, np.int32)
    chosen = (candidates, novelty, newcomers, nominees)
    cut_batch(graph, work, cut, heads, relations, *chosen, *settings)
    spare.append(buffers)
    return _as_graphs(cut, graph, relations, shape)


def blank_subgraphs(graph: Graph, count: int, shape: SubgraphShape) -> jraph.GraphsTuple:
    """All padding: enough to give a network its shapes, before the walk is compiled."""
    cut = _empty_cut(count, shape, graph.base.repeats.shape[1])
    return _as_graphs(cut, graph, np.zeros(count, np.int32), shape)


def _as_graphs(
    cut: Cut, graph: Graph, relations: np.ndarray, shape: SubgraphShape
) -> jraph.GraphsTuple:
    profiles = graph.of_nodes(lambda lists: lists.profiles, np.maximum(cut.nodes, 0))
    profiles[cut.nodes < 0] = 0
    n_node, n_edge = cut.sizes.T
    return jraph.GraphsTuple(
        nodes=SubgraphNodes(cut.nodes, cut.answerable, cut.walks, cut.facts, profiles),
        edges=cut.relations,
        senders=cut.senders,
        receivers=cut.receivers,
        globals=relations,
        n_node=np.stack([n_node, shape.nodes - n_node], axis=1),
        n_edge=np.stack([n_edge, shape.edges - n_edge], axis=1),
    )


def _empty_cut(queries: int, shape: SubgraphShape, repeat_columns: int) -> Cut:
    nodes, edges = (queries, shape.nodes), (queries, shape.edges)
    return Cut(
        nodes=np.full(nodes, -1, np.int32),
        answerable=np.zeros(nodes, bool),
        walks=np.zeros((*nodes, shape.walk_steps * walks.WEIGHTINGS), np.float32),
        facts=np.zeros((*nodes, len(FACT_COLUMNS) + repeat_columns), np.float32),
        senders=np.full(edges, shape.nodes - 1, np.int32),
        receivers=np.full(edges, shape.nodes - 1, np.int32),
        relations=np.zeros(edges, np.int32),
        sizes=np.zeros((queries, 2), np.int32),
    )


def _take_buffers(spare: list[NodeBuffers], nodes: int) -> NodeBuffers:
    try:
        return spare.pop()
    except IndexError:  # None is made yet, or other threads have them all.
        slots, places = np.full((2, nodes), -1, np.int32)
        return slots, places, np.zeros((3, nodes), np.float32), np.full(2, -1)


def _scratch(
    buffers: NodeBuffers, graph: Graph, heads: np.ndarray, shape: SubgraphShape
) -> walks.Scratch:
    nodes = graph.spare_node + 1
    first_step = int(graph.spans(heads)[1].max(initial=0))
    slots = min(nodes, 1 + first_step + (shape.walk_steps - 1) * shape.walk_edges + 4 * shape.nodes)
    on_offer = first_step + EDGES_ON_OFFER * shape.edges
    longest = max(slots, on_offer) + 1
    return walks.Scratch(
        *buffers,
        reached=np.empty(slots, np.int32),
        spans=np.empty((slots, 3), np.int64),
        mass=np.zeros((shape.walk_steps + 1, slots, walks.WEIGHTINGS), np.float32),
        likelihood=np.zeros(slots, np.float32),
        depths=np.empty(slots, np.int32),
        scores=np.empty(longest, np.float32),
        costs=np.empty(longest, np.int32),
        chosen=np.empty(longest, np.int32),
        bins=np.empty(walks.BINS, np.int64),
        inflow=np.empty(shape.nodes, np.float32),
        found=np.empty((3, on_offer), np.int32),
    )
