"""Compiled loops that keep the likeliest nodes and edges of a walk, as a subgraph of fixed size."""

import functools
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.caches import CachedLoop
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.neighbour_lists import NeighbourLists
from kg_gcnr_jax.graph.newcomers import Newcomers
from kg_gcnr_jax.ops.inputs import FACT_COLUMNS
from kg_gcnr_jax.sampling.walks import (
    ASKED_AND_RECENT,
    EPSILON,
    IN_OVERLAY,
    START,
    STOP,
    WEIGHTINGS,
    Scratch,
    choose,
    inner,
    locate_edges,
    start_walk,
    walk,
)

EDGES_ON_OFFER = 32  # For each edge kept; bounds the work in a dense neighbourhood.
NOMINEE_ROOM = 8  # Nominees get at most one in this many of a subgraph's nodes.
ANSWERED, ASKED, NEWCOMER_ODDS = range(3)  # The rows of `Scratch.counts`.
SENDER, RECEIVER, RELATION = range(3)  # The rows of `Scratch.found`.

compiled = functools.partial(CachedLoop, nogil=True, fastmath=True, error_model="numpy")


class Cut(NamedTuple):
    """A batch of subgraphs. Node 0 is the head; padding edges join the last node to itself."""

    nodes: np.ndarray  # [query, node]: rows of the graph, -1 for padding.
    answerable: np.ndarray  # [query, node]
    walks: np.ndarray  # [query, node, step * weighting]
    facts: np.ndarray  # [query, node, fact]: as in `SubgraphNodes`.
    senders: np.ndarray  # [query, edge]
    receivers: np.ndarray
    relations: np.ndarray
    sizes: np.ndarray  # [query, 2]: real nodes and edges.


@inner
def _add(work: Scratch, nodes: np.ndarray, size: int) -> int:
    """Gives `nodes` a slot, whether or not the walk reached them."""
    for node in nodes:
        if work.slots[node] < 0:
            work.slots[node], work.reached[size], work.depths[size] = size, node, len(work.mass)
            size += 1
    return size


@inner
def _keep(work: Scratch, nodes: np.ndarray, size: int, kept: int, most: int) -> int:
    for index in range(choose(work, size, most)):
        nodes[kept] = work.reached[work.chosen[index]]
        work.places[nodes[kept]] = kept
        kept += 1
    return kept


@inner
def _keep_pinned(work: Scratch, nodes: np.ndarray, pinned: np.ndarray) -> int:
    for place in range(len(pinned) + 1):
        nodes[place] = pinned[place - 1] if place else work.reached[0]
        work.places[nodes[place]] = place
    return len(pinned) + 1


@inner
def _keep_nominees(
    work: Scratch, nodes: np.ndarray, nominees: np.ndarray, eligible: np.ndarray, kept: int
) -> int:
    full = kept + len(nodes) // NOMINEE_ROOM
    for node in nominees:
        if kept < full and node >= 0 and eligible[node] and work.places[node] < 0:
            nodes[kept], work.places[node] = node, kept
            kept += 1
    return kept


@inner
def _keep_repeats(
    work: Scratch, nodes: np.ndarray, candidates: np.ndarray, size: int, kept: int
) -> int:
    """Gives a third of `nodes` to the head's own items, by how often and how lately it had them."""
    for slot in range(size):
        node = work.reached[slot]
        work.scores[slot] = (
            work.mass[1, slot, ASKED_AND_RECENT] * candidates[node] * (work.places[node] < 0)
        )
        work.costs[slot] = 1
    return _keep(work, nodes, size, kept, len(nodes) // 3)


@inner
def _keep_nodes(
    work: Scratch, nodes: np.ndarray, eligible: np.ndarray, novelty: float, size: int, kept: int
) -> int:
    """Fills half the room with likely new answers, and the rest with the likeliest ways there."""
    for slot in range(size):
        node = work.reached[slot]
        count = work.counts[ANSWERED, node]
        odds = work.counts[NEWCOMER_ODDS, node]
        prior = np.sqrt(np.sqrt(count)) if count > 0 else novelty * np.sqrt(1 + odds)
        wanted = eligible[node] & (work.places[node] < 0)
        work.scores[slot] = (work.likelihood[slot] + 1e-6) * prior * wanted
        work.costs[slot] = 1
    kept = _keep(work, nodes, size, kept, (len(nodes) + 1 - kept) // 2)
    for slot in range(size):
        work.scores[slot] = (work.likelihood[slot] + 1e-12) * (work.places[work.reached[slot]] < 0)
    return _keep(work, nodes, size, kept, len(nodes) - 1 - kept)


@inner
def _keep_edges(
    graph: Graph, work: Scratch, cut: Cut, query: int, kept: int, pinned: int, layers: int
) -> int:
    """Keeps the edges among pinned nodes, then those that bring most of their receiver's inflow."""
    places, found, scores = work.places, work.found, work.scores
    inflow = work.inflow
    for place in range(kept):
        inflow[place] = 0
    spans, count = work.spans, np.int64(0)
    room = spans[0, STOP] - spans[0, START] + EDGES_ON_OFFER * cut.senders.shape[1]
    for turn in range(2 * kept):
        # Answers send last, so that if room runs out, the edges that lead to them are in.
        sender = turn % kept
        if (sender > pinned and cut.answerable[query, sender]) != (turn >= kept):
            continue
        node = cut.nodes[query, sender]
        slot = work.slots[node]
        mass = work.likelihood[slot] + 1e-9 + (sender == 0)
        # A message from this far out has no layer left to be passed on in.
        relayed = 1.0 if work.depths[slot] < layers - 1 else 0.02
        start, stop = spans[slot, START], spans[slot, STOP]
        lists = graph.overlay if spans[slot, IN_OVERLAY] else graph.base
        neighbours, first = lists.neighbours, count
        for edge in range(np.uint64(start), np.uint64(min(stop, start + room - count))):
            found[RELATION, count] = edge  # Until the next loop looks its relation up.
            count += places[np.uint32(neighbours[edge])] > 0
        for index in range(first, count):
            edge = found[RELATION, index]
            receiver = places[neighbours[edge]]
            flow = mass * lists.shares[edge]
            inflow[receiver] += flow
            scores[index] = flow if cut.answerable[query, receiver] else flow * relayed
            found[SENDER, index], found[RECEIVER, index] = sender, receiver
            found[RELATION, index], work.costs[index] = lists.relations[edge], 1
    for index in range(count):
        scores[index] /= np.sqrt(inflow[found[RECEIVER, index]])
        if max(found[SENDER, index], found[RECEIVER, index]) <= pinned:
            scores[index] = 1e6
    taken = choose(work, count, cut.senders.shape[1])
    for edge in range(taken):
        index = work.chosen[edge]
        cut.senders[query, edge], cut.receivers[query, edge] = (
            found[SENDER, index],
            found[RECEIVER, index],
        )
        cut.relations[query, edge] = found[RELATION, index]
    return taken


@inner
def _describe_nodes(work: Scratch, cut: Cut, query: int, kept: int) -> None:
    """Writes each kept node's walk masses, and the facts that do not depend on the head."""
    facts = cut.facts[query]
    for place in range(kept):
        node = cut.nodes[query, place]
        slot = work.slots[node]
        facts[place, FACT_COLUMNS.degree] = work.spans[slot, STOP] - work.spans[slot, START]
        facts[place, FACT_COLUMNS.times_answered] = work.counts[ANSWERED, node]
        facts[place, FACT_COLUMNS.times_asked] = work.counts[ASKED, node]
        facts[place, FACT_COLUMNS.newcomer_odds] = work.counts[NEWCOMER_ODDS, node]
        for step in range(len(work.mass) - 1):
            for weighting in range(WEIGHTINGS):
                mass = work.mass[step + 1, slot, weighting]
                cut.walks[query, place, step * WEIGHTINGS + weighting] = mass


@inner
def _describe_known_answers(
    own: NeighbourLists, start: int, stop: int, work: Scratch, facts: np.ndarray, asked: int
) -> None:
    """Writes the facts that come from the head's own edges, `start` to `stop`."""
    facts[0, FACT_COLUMNS.is_head] = 1
    facts[0, FACT_COLUMNS.times_asked] = 0  # Counted here, since a new user is in no answer list.
    for edge in range(start, stop):
        place = work.places[own.neighbours[edge]]
        facts[0, FACT_COLUMNS.times_asked] += own.relations[edge] == asked
        if place > 0 and own.relations[edge] == asked:
            facts[place, FACT_COLUMNS.is_known_answer] = 1
            facts[place, FACT_COLUMNS.time_weight] = np.exp(-EPSILON * own.ages[edge])
            facts[place, FACT_COLUMNS.lag] = own.lags[edge]
            for column in range(own.repeats.shape[1]):
                facts[place, len(FACT_COLUMNS) + column] = own.repeats[edge, column]


@inner
def _load_counts(graph: Graph, work: Scratch, side: int, relation: int) -> None:
    if work.counted[side] == relation:
        return
    for factor in range(2):  # Clears the last relation's, then writes this one's.
        listed = relation if factor else max(work.counted[side], 0)
        for row in range(
            graph.answer_lists.offsets[listed], graph.answer_lists.offsets[listed + 1]
        ):
            work.counts[side, graph.answer_lists.nodes[row]] = (
                graph.answer_lists.counts[row] * factor
            )
    work.counted[side] = relation


@inner
def _load_newcomer_odds(newcomers: Newcomers, query: int, odds: np.ndarray, factor: float) -> None:
    for place in range(newcomers.nodes.shape[1]):
        odds[newcomers.nodes[query, place]] = newcomers.odds[query, place] * factor


@inner
def _clear(work: Scratch, size: int) -> None:
    for slot in range(size):
        work.slots[work.reached[slot]] = work.places[work.reached[slot]] = -1
        work.likelihood[slot] = 0
    for step in range(len(work.mass)):
        for slot in range(size):
            for weighting in range(WEIGHTINGS):
                work.mass[step, slot, weighting] = 0


@compiled
def cut_batch(
    graph: Graph,
    work: Scratch,
    cut: Cut,
    heads: np.ndarray,
    relations: np.ndarray,
    candidates: np.ndarray,
    novelty: np.ndarray,
    newcomers: Newcomers,
    nominees: np.ndarray,
    pinned: np.ndarray,
    budget: int,
    layers: int,
) -> None:
    """Fills `cut` with each query's subgraph. `candidates` marks the nodes that may answer."""
    eligible, repeats = candidates.copy(), graph.base.repeats.shape[1] > 0
    for query in range(len(heads)):
        head, asked, nodes = np.int64(heads[query]), np.int64(relations[query]), cut.nodes[query]
        inverse = np.int64(graph.inverses[asked])
        for side in range(2):
            _load_counts(graph, work, side, inverse if side else asked)
        start_walk(graph, work, head)
        start, stop = work.spans[0, START], work.spans[0, STOP]
        own = graph.overlay if work.spans[0, IN_OVERLAY] else graph.base
        for edge in range(start, stop):
            eligible[own.neighbours[edge]] &= own.relations[edge] != asked
        walked = walk(graph, work, (asked, inverse), budget)
        popular = graph.answer_lists.nodes[
            graph.answer_lists.offsets[asked] : graph.answer_lists.offsets[asked + 1]
        ]
        size = _add(work, pinned, _add(work, popular[: len(nodes)], walked))
        size = _add(work, newcomers.nodes[query, : len(nodes)], size)
        first = _keep_pinned(work, nodes, pinned)
        kept = _keep_nominees(work, nodes, nominees[query], eligible, first)
        size = _add(work, nodes[first:kept], size)
        locate_edges(graph, work, walked, size)
        _load_newcomer_odds(newcomers, query, work.counts[NEWCOMER_ODDS], 1.0)
        if repeats:
            kept = _keep_repeats(work, nodes, candidates, size, kept)
        kept = _keep_nodes(work, nodes, eligible, novelty[asked], size, kept)
        for place in range(kept):
            cut.answerable[query, place] = (candidates if repeats else eligible)[nodes[place]]
        cut.sizes[query, 0] = kept
        cut.sizes[query, 1] = _keep_edges(graph, work, cut, query, kept, len(pinned), layers)
        _describe_nodes(work, cut, query, kept)
        _describe_known_answers(own, start, stop, work, cut.facts[query], asked)
        _clear(work, size)
        _load_newcomer_odds(newcomers, query, work.counts[NEWCOMER_ODDS], 0.0)
        for edge in range(start, stop):
            eligible[own.neighbours[edge]] = candidates[own.neighbours[edge]]
