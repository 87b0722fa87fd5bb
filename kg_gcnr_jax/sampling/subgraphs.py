"""Cuts each query's subgraph, in batches, as fixed-size `GraphsTuple`s."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jraph
import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.newcomers import Newcomers
from kg_gcnr_jax.sampling import walks

EDGES_ON_OFFER = 32  # For each edge kept; bounds the work in a dense neighbourhood.

Marks = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # The first fields of a `Scratch`.


class SubgraphNodes(NamedTuple):
    """The `nodes` of a subgraph. Node 0 is the head."""

    rows: Any  # [node]: rows of the whole graph, -1 for padding.
    answerable: Any  # [node]: a candidate that the head lacks, or any if items repeat.
    walks: Any  # [node, step * lane]: the mass that the walk brought.
    facts: Any  # [node, fact]: degrees, counts and habits.
    profiles: Any  # [node, dim]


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
    spare: list[Marks] | None = None,
) -> jraph.GraphsTuple:
    """One subgraph per query, stacked on a leading axis and padded as jraph pads.

    `edges` holds each edge's relation and `globals` the asked one. `candidates` [node] marks who
    may answer; `novelty` [relation] weighs a node that never answered the relation before,
    and `newcomers`, stacked by query, are the likeliest of those.
    `pinned` are distinct nodes other than the heads, which are kept while there is room.
    `spare` keeps working memory from call to call, for graphs with the same answer lists.
    """
    heads, relations = np.array(heads, np.int32), np.array(relations, np.int32)
    cut = _empty_cut(len(heads), shape, graph.habits.shape[1])
    spare = [] if spare is None else spare
    marks = _take_marks(spare, graph.guest + 1)
    work = _scratch(marks, graph, heads, shape)
    settings = (np.array(pinned[: shape.nodes // 4], np.int32), shape.walk_edges, shape.layers)
    none = (len(heads), 0)
    newcomers = newcomers or Newcomers(np.zeros(none, np.int32), np.zeros(none, np.float32))
    walks.cut_batch(graph, work, cut, heads, relations, candidates, novelty, newcomers, *settings)
    spare.append(marks)
    profiles = graph.profiles.take(np.maximum(cut.nodes, 0), axis=0)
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


def _empty_cut(queries: int, shape: SubgraphShape, habits: int) -> walks.Cut:
    nodes, edges = (queries, shape.nodes), (queries, shape.edges)
    return walks.Cut(
        nodes=np.full(nodes, -1, np.int32),
        answerable=np.zeros(nodes, bool),
        walks=np.zeros((*nodes, shape.walk_steps * walks.LANES), np.float32),
        facts=np.zeros((*nodes, walks.FACTS + habits), np.float32),
        senders=np.full(edges, shape.nodes - 1, np.int32),
        receivers=np.full(edges, shape.nodes - 1, np.int32),
        relations=np.zeros(edges, np.int32),
        sizes=np.zeros((queries, 2), np.int32),
    )


def _take_marks(spare: list[Marks], nodes: int) -> Marks:
    try:
        return spare.pop()
    except IndexError:  # None is made yet, or other threads have them all.
        slots, places = np.full((2, nodes), -1, np.int32)
        return slots, places, np.zeros((3, nodes), np.float32), np.full(2, -1)


def _scratch(marks: Marks, graph: Graph, heads: np.ndarray, shape: SubgraphShape) -> walks.Scratch:
    nodes = graph.guest + 1
    first_step = int((graph.offsets[heads + 1] - graph.offsets[heads]).max(initial=0))
    slots = min(nodes, 1 + first_step + (shape.walk_steps - 1) * shape.walk_edges + 3 * shape.nodes)
    on_offer = first_step + EDGES_ON_OFFER * shape.edges
    longest = max(slots, on_offer) + 1
    return walks.Scratch(
        *marks,
        reached=np.empty(slots, np.int32),
        mass=np.zeros((shape.walk_steps + 1, slots, walks.LANES), np.float32),
        likelihood=np.zeros(slots, np.float32),
        depths=np.empty(slots, np.int32),
        scores=np.empty(longest, np.float32),
        costs=np.empty(longest, np.int32),
        chosen=np.empty(longest, np.int32),
        bins=np.empty(walks.BINS, np.int64),
        found=np.empty((3, on_offer), np.int32),
    )
