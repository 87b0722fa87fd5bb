"""Samples the neighbours of a step's nodes, so that a step need not convolve the whole graph."""

from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.sampling.interests import Queries

NEIGHBOURS = 8  # Drawn for each node.
HISTORY = 32  # Edges for each head, on average. Short histories leave room for the long ones.


class Neighbourhood(NamedTuple):
    """Some nodes, with estimates of the two means that a convolution takes over their neighbours.

    A neighbour without a learned row stands for the mean of its own neighbours' rows, so one of
    those is drawn in its place. Only the nodes and the heads' histories get a gradient.
    """

    rows: Any  # [row]: the distinct nodes that the step trains, padded with numbers past the last.
    places: Any  # [node]: in `rows`.
    learned: Any  # [node]
    drawn: Any  # [node, neighbour]: rows of the whole table, wherever a weight is above 0.
    direct: Any  # [node, neighbour]: the weight of a neighbour's own row.
    relayed: Any  # [node, neighbour]: the weight of a row that stands in for a neighbour.
    senders: Any  # [edge]: the heads' histories, from places in `rows` to nodes.
    receivers: Any
    shares: Any


def sample_neighbourhood(
    graph: Graph,
    learned: np.ndarray,
    queries: Queries,
    candidates: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Neighbourhood, Queries, np.ndarray]:
    """The neighbourhood of the queries and candidates, and both of those in its node numbers."""
    parts = (queries.heads, queries.set_tails.ravel(), candidates)
    nodes, numbers = np.unique(np.concatenate(parts), return_inverse=True)
    heads, tails, candidates = np.split(numbers, np.cumsum([len(part) for part in parts[:2]]))
    nodes = np.pad(nodes, (0, len(numbers) - len(nodes)), constant_values=graph.guest)
    drawn, direct, relayed = _draw(graph, learned, nodes, rng)
    direct[heads] = 0
    asking, room = np.unique(heads), HISTORY * len(heads)
    owners, history, shares = _histories(graph, nodes[asking], room, rng)
    rows, places = np.unique(np.append(nodes, history), return_inverse=True)
    rows = np.append(rows, graph.guest + 1 + np.arange(len(nodes) + room - len(rows)))
    edges = (places[len(nodes) :], asking[owners], shares * learned[history])
    around = Neighbourhood(
        *(rows, places[: len(nodes)], learned[nodes], drawn, direct, relayed),
        *(np.pad(column, (0, room - len(history))) for column in edges),
    )
    tails = tails.reshape(queries.set_tails.shape)
    return around, queries._replace(heads=heads, set_tails=tails), candidates


def _draw(
    graph: Graph, learned: np.ndarray, nodes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """An even spread of each node's neighbours, which is all of them if they are few."""
    starts, slots = graph.offsets[nodes, None], np.arange(NEIGHBOURS)[None]
    degrees = graph.offsets[nodes + 1, None] - starts
    taken = np.clip(degrees, 1, NEIGHBOURS)
    spread = ((slots + rng.random(starts.shape)) * degrees / taken).astype(int)
    weights = ((slots < degrees) / taken).astype(np.float32)
    drawn = graph.neighbours.take(starts + spread, mode="clip")
    has_row = learned[drawn]
    starts, stops = (graph.offsets[drawn[~has_row] + end] for end in (0, 1))
    onward = starts + (rng.random(len(starts)) * (stops - starts)).astype(int)
    drawn[~has_row] = graph.neighbours[onward]
    weights *= learned[drawn]
    return drawn, weights * has_row, weights * ~has_row


def _histories(
    graph: Graph, heads: np.ndarray, room: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """At most `room` of the heads' edges: the head's place, the neighbour, and its share."""
    degrees = graph.offsets[heads + 1] - graph.offsets[heads]
    ordered = np.sort(degrees)
    longest = np.max((room - np.cumsum(ordered) + ordered) // np.arange(len(heads), 0, -1))
    taken = np.minimum(degrees, longest)
    owners = np.repeat(np.arange(len(heads)), taken)
    slots = np.arange(len(owners)) - (np.cumsum(taken) - taken)[owners]
    spread = (slots + rng.random(len(heads))[owners]) * degrees[owners] / taken[owners]
    neighbours = graph.neighbours[graph.offsets[heads[owners]] + spread.astype(int)]
    return owners, neighbours, 1 / taken[owners].astype(np.float32)
