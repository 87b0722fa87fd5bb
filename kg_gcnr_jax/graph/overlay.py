"""A graph with a few edges more or fewer. It shares the base, so the cost is that of the change."""

import dataclasses

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.graph import AnswerLists, Graph
from kg_gcnr_jax.graph.neighbour_lists import (
    NeighbourLists,
    build_lists,
    directed_edges,
    relation_counts,
)
from kg_gcnr_jax.graph.repeats import ONCE_JUST_NOW
from kg_gcnr_jax.graph.statistics import Statistics


def with_new_user(
    graph: Graph, relations: np.ndarray, nodes: np.ndarray, basis: np.ndarray
) -> Graph:
    """The graph with edges from its spare node, all of them as of now. None leads back to it."""
    counts = np.bincount(relations, minlength=len(basis))
    profile = np.zeros((1, graph.base.profiles.shape[1]), np.float32)
    profile[0, : basis.shape[1]] = np.log1p(counts) @ basis
    own = NeighbourLists(
        offsets=np.array([0, len(nodes)]),
        neighbours=nodes.astype(np.int32),
        relations=relations.astype(np.int32),
        shares=(counts[relations] ** -0.5).astype(np.float32),
        ages=np.zeros(len(nodes), np.float32),
        lags=np.zeros(len(nodes), np.float32),
        repeats=np.tile(ONCE_JUST_NOW[: graph.base.repeats.shape[1]], (len(nodes), 1)),
        profiles=profile,
    )
    return with_lists(graph, np.array([graph.spare_node]), [own])


def without_steps(graph: Graph, head: int, steps: np.ndarray) -> Graph:
    """The graph as `head` would see it without some [sender, relation, receiver] edges.

    They and their inverses are bent back to the head, which no walk re-enters. Degrees stay.
    """
    inverses = np.stack([steps[:, 2], graph.inverse(steps[:, 1]), steps[:, 0]], axis=1)
    lists: dict[int, NeighbourLists] = {}
    for sender, relation, receiver in np.vstack([steps, inverses]).tolist():
        own = lists.get(sender) or graph.list_of(sender)
        found = (own.neighbours == receiver) & (own.relations == relation)
        lists[sender] = own._replace(neighbours=np.where(found, np.int32(head), own.neighbours))
    return with_lists(graph, np.array(list(lists), int), list(lists.values()))


def with_changed_nodes(
    graph: Graph, nodes: np.ndarray, edges: Edges, dataset: Dataset, statistics: Statistics
) -> Graph:
    """The graph in which the sorted `nodes` have their edges among `edges`, and no others.

    The `dataset` may have new nodes. A time after the base's last counts as that moment.
    """
    basis, timed, num_nodes = statistics.basis, dataset.task.timed, dataset.num_nodes
    edges = edges[np.isin(edges.heads, nodes) | np.isin(edges.tails, nodes)]
    edges, repeats = directed_edges(edges, graph.inverses, dataset.task, statistics.period)
    own = np.isin(edges.heads, nodes)
    edges = dataclasses.replace(edges[own], heads=np.searchsorted(nodes, edges.heads[own]))
    counts = relation_counts(edges, len(nodes), graph.num_relations)
    lists = build_lists(edges, repeats[own], counts, basis, graph.timeline if timed else None)
    entries, old = counts.tocoo(), graph.answer_lists.matrix(num_nodes + 1).tocoo()
    kept = ~np.isin(old.row, nodes)
    answer_lists = AnswerLists.of(
        np.append(old.row[kept], nodes[entries.row]),
        np.append(old.col[kept], graph.inverse(entries.col)),
        np.append(old.data[kept], entries.data),
        len(basis),
    )
    graph = graph._replace(answer_lists=answer_lists, spare_node=num_nodes)
    return _without_unused_lists(with_lists(graph, nodes, [lists]))


def _without_unused_lists(graph: Graph) -> Graph:
    """Updates that follow one another leave replaced lists behind. They go once they are most."""
    sizes = np.diff(graph.overlay.offsets) + 1
    if 2 * sizes[graph.overlay_rows].sum() >= sizes.sum():
        return graph
    rows = np.arange(len(graph.overlay_rows))
    return graph._replace(overlay=graph.overlay.only(graph.overlay_rows), overlay_rows=rows)


def with_lists(graph: Graph, nodes: np.ndarray, lists: list[NeighbourLists]) -> Graph:
    """`lists` has a row for each of `nodes`, which replaces any that the node had."""
    rows = len(graph.overlay.profiles) + np.arange(len(nodes))
    nodes, firsts = np.unique(np.append(nodes, graph.overlay_nodes), return_index=True)
    return graph._replace(
        overlay=NeighbourLists.joined([graph.overlay, *lists]),
        overlay_nodes=nodes,
        overlay_rows=np.append(rows, graph.overlay_rows)[firsts],
    )
