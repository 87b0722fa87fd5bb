"""Compiled loops that walk from a head and keep its likeliest subgraph.

A walk has four lanes, which weigh the same steps differently: any edge, by the sender's degree;
any edge, by the root of its relation's fan-out; and the asked relation alone, by that root and
by the fan-out itself. With timestamps the second and the last favour the head's recent edges.
"""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np

from kg_gcnr_jax.caches import CachedLoop
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.newcomers import Newcomers
from kg_gcnr_jax.graph.repeats import HEAT

LANES = 4
FACTS = 8  # The columns of `Cut.facts`, before those of the head's habits.
EPSILON = 10.0  # Of Eq. 7. The walk runs on the host, so it cannot use the learned one.
BINS = 4096  # Positive float32 values by their leading bits: 16 bins to a doubling.

compiled = functools.partial(CachedLoop, nogil=True, fastmath=True, error_model="numpy")
inner = numba.njit(fastmath=True, error_model="numpy", no_cpython_wrapper=True)  # type: ignore[call-overload]


class Cut(NamedTuple):
    """A batch of subgraphs. Node 0 is the head; padding edges join the last node to itself."""

    nodes: np.ndarray  # [query, node]: rows of the graph, -1 for padding.
    answerable: np.ndarray  # [query, node]
    walks: np.ndarray  # [query, node, step * lane]
    facts: np.ndarray  # [query, node, fact]: see `_describe`.
    senders: np.ndarray  # [query, edge]
    receivers: np.ndarray
    relations: np.ndarray
    sizes: np.ndarray  # [query, 2]: real nodes and edges.


class Scratch(NamedTuple):
    """Working memory. A reached node has a slot, so a query touches only what it reaches.

    The first four are left fit for the next batch on the same graph.
    """

    slots: np.ndarray  # By node: its slot, or -1.
    places: np.ndarray  # By node: its place in the subgraph, or -1.
    counts: np.ndarray  # [3, node]: how often it answers and asks the relation, and its lift.
    counted: np.ndarray  # [2]: that relation and its inverse.
    reached: np.ndarray  # By slot: the node.
    mass: np.ndarray  # [step, slot, lane]
    likelihood: np.ndarray  # By slot: the mass of all steps and lanes, each scaled to sum to 1.
    depths: np.ndarray  # By slot: the step that first reached it.
    scores: np.ndarray  # What `_choose` reads and writes.
    costs: np.ndarray
    chosen: np.ndarray
    bins: np.ndarray
    found: np.ndarray  # [3, edge]: sender, receiver and relation of the edges on offer.


@inner
def _choose(work: Scratch, count: int, budget: int) -> int:
    """Lists the best positive scores whose costs fit the budget, in linear time."""
    bits, costs, bins = work.scores.view(np.int32), work.costs, work.bins
    for index in range(BINS):
        bins[index] = 0
    for index in range(count):
        bins[bits[index] >> 19 & BINS - 1] += costs[index]
    lowest = BINS - 1
    while lowest > 1 and bins[lowest] <= budget:
        budget -= bins[lowest]
        lowest -= 1
    taken = 0
    for index in range(count):
        level = bits[index] >> 19 & BINS - 1
        if level == lowest and costs[index] <= budget:
            budget -= costs[index]
            level += 1
        work.chosen[taken] = index
        taken += level > lowest
    return taken


@inner
def _push(
    graph: Graph, work: Scratch, slot: int, step: int, asked: int, inverse: int, size: int
) -> int:
    """Spreads one node's mass over its edges, and returns the number of slots in use."""
    slots, before, after = work.slots, work.mass[step, slot], work.mass[step + 1]
    neighbours, relations, shares = graph.neighbours, graph.relations, graph.shares
    start, stop = graph.offsets[work.reached[slot]], graph.offsets[work.reached[slot] + 1]
    even, wide, near, sharp = before[0] / np.float32(stop - start), before[1], before[2], before[3]
    for edge in range(np.uint64(start), np.uint64(stop)):
        node = np.uint32(neighbours[edge])
        if slots[node] < 0:
            slots[node], work.reached[size], work.depths[size] = size, node, step + 1
            size += 1
        to, share = np.uint32(slots[node]), shares[edge]
        same = share * np.float32((relations[edge] == asked) | (relations[edge] == inverse))
        fresh = late = np.float32(1)
        if step == 0:
            fresh = np.float32(np.exp(-EPSILON * graph.ages[edge]))
            late = np.float32(1 / (1 + graph.lags[edge]))
            if graph.habits.shape[1]:
                late = graph.habits[edge, HEAT]
        after[to, 0] += even
        after[to, 1] += wide * share * fresh
        after[to, 2] += near * same
        after[to, 3] += sharp * same * share * late
    return size


@inner
def _walk(graph: Graph, work: Scratch, head: int, asked: int, inverse: int, budget: int) -> int:
    """Walks from the head, each later step over at most `budget` edges. Returns the slots used."""
    work.slots[head], work.reached[0], work.depths[0], work.chosen[0] = 0, head, 0, 0
    for lane in range(LANES):
        work.mass[0, 0, lane] = 1
    size: Any = np.int64(1)  # Not a literal, for which numba would compile each callee twice.
    frontier = size
    for step in range(len(work.mass) - 1):
        for index in range(frontier):
            size = _push(graph, work, np.int64(work.chosen[index]), step, asked, inverse, size)
        mass = work.mass[step + 1]
        even = wide = near = sharp = np.float32(1e-20)
        for lane in range(LANES):
            mass[0, lane] = 0  # A walk that comes back to the head says nothing new.
        for slot in range(size):
            even, wide = even + mass[slot, 0], wide + mass[slot, 1]
            near, sharp = near + mass[slot, 2], sharp + mass[slot, 3]
        for slot in range(size):
            here = mass[slot, 0] / even + mass[slot, 1] / wide
            here += mass[slot, 2] / near + mass[slot, 3] / sharp
            degree = graph.offsets[work.reached[slot] + 1] - graph.offsets[work.reached[slot]]
            work.likelihood[slot] += here
            work.costs[slot] = degree
            work.scores[slot] = here / (degree + 1) * (degree <= budget)
        frontier = _choose(work, size, budget)
    return size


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
    for index in range(_choose(work, size, most)):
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
def _keep_habits(
    work: Scratch, nodes: np.ndarray, candidates: np.ndarray, size: int, kept: int
) -> int:
    """Gives a third of `nodes` to the head's own items, by how often and how lately it had them."""
    for slot in range(size):
        node = work.reached[slot]
        work.scores[slot] = work.mass[1, slot, 3] * candidates[node] * (work.places[node] < 0)
        work.costs[slot] = 1
    return _keep(work, nodes, size, kept, len(nodes) // 3)


@inner
def _keep_nodes(
    work: Scratch, nodes: np.ndarray, eligible: np.ndarray, novelty: float, size: int, kept: int
) -> int:
    """Fills half the room with likely new answers, and the rest with the likeliest ways there."""
    for slot in range(size):
        node = work.reached[slot]
        count = work.counts[0, node]
        lift = work.counts[2, node]
        prior = np.sqrt(np.sqrt(count)) if count > 0 else novelty * np.sqrt(1 + lift)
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
    places, found, scores, neighbours = work.places, work.found, work.scores, graph.neighbours
    inflow = np.zeros(kept, np.float32)
    count, room = np.int64(0), found.shape[1]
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
        start = graph.offsets[node]
        stop = min(graph.offsets[node + 1], start + room - count)
        first = count
        for edge in range(np.uint64(start), np.uint64(stop)):
            found[2, count] = edge
            count += places[np.uint32(neighbours[edge])] > 0
        for index in range(first, count):
            edge = found[2, index]
            receiver = places[neighbours[edge]]
            flow = mass * graph.shares[edge]
            inflow[receiver] += flow
            scores[index] = flow if cut.answerable[query, receiver] else flow * relayed
            found[0, index], found[1, index] = sender, receiver
            found[2, index], work.costs[index] = graph.relations[edge], 1
    for index in range(count):
        scores[index] /= np.sqrt(inflow[found[1, index]])
        if max(found[0, index], found[1, index]) <= pinned:
            scores[index] = 1e6
    taken = _choose(work, count, cut.senders.shape[1])
    for edge in range(taken):
        index = work.chosen[edge]
        cut.senders[query, edge], cut.receivers[query, edge] = found[0, index], found[1, index]
        cut.relations[query, edge] = found[2, index]
    return taken


@inner
def _describe(graph: Graph, work: Scratch, cut: Cut, query: int, asked: int, kept: int) -> None:
    """Writes each kept node's walk masses and facts.

    The facts: whether it is the head; its degree; how often it answers and asks the relation;
    whether the head has it already, with that edge's time weight and lag; its lift as a newcomer;
    and the head's habits with it.
    """
    facts, head = cut.facts[query], work.reached[0]
    facts[0, 0] = 1
    for place in range(kept):
        node = cut.nodes[query, place]
        facts[place, 1] = graph.offsets[node + 1] - graph.offsets[node]
        facts[place, 2], facts[place, 3] = work.counts[0, node], work.counts[1, node]
        facts[place, 7] = work.counts[2, node]
        for step in range(len(work.mass) - 1):
            for lane in range(LANES):
                mass = work.mass[step + 1, work.slots[node], lane]
                cut.walks[query, place, step * LANES + lane] = mass
    facts[0, 3] = 0  # Counted from the head's own edges, since a guest is in no answer list.
    for edge in range(graph.offsets[head], graph.offsets[head + 1]):
        place = work.places[graph.neighbours[edge]]
        facts[0, 3] += graph.relations[edge] == asked
        if place > 0 and graph.relations[edge] == asked:
            facts[place, 4], facts[place, 5] = 1, np.exp(-EPSILON * graph.ages[edge])
            facts[place, 6] = graph.lags[edge]
            for habit in range(graph.habits.shape[1]):
                facts[place, FACTS + habit] = graph.habits[edge, habit]


@inner
def _load_counts(graph: Graph, work: Scratch, side: int, relation: int) -> None:
    if work.counted[side] == relation:
        return
    for factor in range(2):  # Clears the last relation's, then writes this one's.
        listed = relation if factor else max(work.counted[side], 0)
        for row in range(graph.answer_offsets[listed], graph.answer_offsets[listed + 1]):
            work.counts[side, graph.answer_nodes[row]] = graph.answer_counts[row] * factor
    work.counted[side] = relation


@inner
def _load_lifts(newcomers: Newcomers, query: int, lifts: np.ndarray, factor: float) -> None:
    for place in range(newcomers.nodes.shape[1]):
        lifts[newcomers.nodes[query, place]] = newcomers.lifts[query, place] * factor


@inner
def _clear(work: Scratch, size: int) -> None:
    for slot in range(size):
        work.slots[work.reached[slot]] = work.places[work.reached[slot]] = -1
        work.likelihood[slot] = 0
    for step in range(len(work.mass)):
        for slot in range(size):
            for lane in range(LANES):
                work.mass[step, slot, lane] = 0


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
    pinned: np.ndarray,
    budget: int,
    layers: int,
) -> None:
    """Fills `cut` with each query's subgraph. `candidates` marks the nodes that may answer."""
    num_relations, eligible = (len(graph.answer_offsets) - 1) // 2, candidates.copy()
    repeats = graph.habits.shape[1] > 0
    for query in range(len(heads)):
        head, asked, nodes = np.int64(heads[query]), np.int64(relations[query]), cut.nodes[query]
        inverse = (asked + num_relations) % (2 * num_relations)
        for side in range(2):
            _load_counts(graph, work, side, inverse if side else asked)
        for edge in range(graph.offsets[head], graph.offsets[head + 1]):
            eligible[graph.neighbours[edge]] &= graph.relations[edge] != asked
        size = _walk(graph, work, head, asked, inverse, budget)
        popular = graph.answer_nodes[graph.answer_offsets[asked] : graph.answer_offsets[asked + 1]]
        size = _add(work, pinned, _add(work, popular[: len(nodes)], size))
        size = _add(work, newcomers.nodes[query, : len(nodes)], size)
        _load_lifts(newcomers, query, work.counts[2], 1.0)
        kept = _keep_pinned(work, nodes, pinned)
        if repeats:
            kept = _keep_habits(work, nodes, candidates, size, kept)
        kept = _keep_nodes(work, nodes, eligible, novelty[asked], size, kept)
        for place in range(kept):
            cut.answerable[query, place] = (candidates if repeats else eligible)[nodes[place]]
        cut.sizes[query, 0] = kept
        cut.sizes[query, 1] = _keep_edges(graph, work, cut, query, kept, len(pinned), layers)
        _describe(graph, work, cut, query, asked, kept)
        _clear(work, size)
        _load_lifts(newcomers, query, work.counts[2], 0.0)
        for edge in range(graph.offsets[head], graph.offsets[head + 1]):
            eligible[graph.neighbours[edge]] = candidates[graph.neighbours[edge]]
