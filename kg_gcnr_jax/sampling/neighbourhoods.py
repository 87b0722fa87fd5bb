"""Samples the neighbours of a step's nodes, so that a step need not convolve the whole graph."""

import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.ops.inputs import Neighbourhood, Queries
from kg_gcnr_jax.sampling.interests import even_spread

NEIGHBOURS = 8  # Drawn for each node.
HISTORY = 32  # Edges for each head, on average. Short histories leave room for the long ones.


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
    nodes = np.pad(nodes, (0, len(numbers) - len(nodes)), constant_values=graph.spare_node)
    drawn, direct, relayed = _draw(graph, learned, nodes, rng)
    direct[heads] = 0
    asking, room = np.unique(heads), HISTORY * len(heads)
    owners, history, shares = _histories(graph, nodes[asking], room, rng)
    rows, places = np.unique(np.append(nodes, history), return_inverse=True)
    rows = np.append(rows, graph.spare_node + 1 + np.arange(len(nodes) + room - len(rows)))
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
    (starts, degrees), slots = graph.spans(nodes[:, None]), np.arange(NEIGHBOURS)[None]
    taken = np.clip(degrees, 1, NEIGHBOURS)
    spread = even_spread(slots, rng.random(starts.shape), degrees, taken)
    weights = ((slots < degrees) / taken).astype(np.float32)
    drawn = graph.of_edges("neighbours", np.where(slots < degrees, starts + spread, 0))
    has_row = learned[drawn]
    starts, degrees = graph.spans(drawn[~has_row])
    onward = starts + (rng.random(len(starts)) * degrees).astype(int)
    drawn[~has_row] = graph.of_edges("neighbours", onward)
    weights *= learned[drawn]
    return drawn, weights * has_row, weights * ~has_row


def _histories(
    graph: Graph, heads: np.ndarray, room: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """At most `room` of the heads' edges: the head's place, the neighbour, and its share."""
    starts, degrees = graph.spans(heads)
    taken = np.minimum(degrees, _longest_that_fits(degrees, room))
    owners = np.repeat(np.arange(len(heads)), taken)
    slots = np.arange(len(owners)) - (np.cumsum(taken) - taken)[owners]
    spread = even_spread(slots, rng.random(len(heads))[owners], degrees[owners], taken[owners])
    neighbours = graph.of_edges("neighbours", starts[owners] + spread)
    return owners, neighbours, 1 / taken[owners].astype(np.float32)


def _longest_that_fits(lengths: np.ndarray, room: int) -> int:
    """The length to cut the longer lists to, so that all fit in `room`.

    >>> _longest_that_fits(np.array([1, 10, 20]), 11)
    5
    """
    ordered = np.sort(lengths)
    shorter_total, longer_count = np.cumsum(ordered) - ordered, np.arange(len(ordered), 0, -1)
    return int(np.max((room - shorter_total) // longer_count))
