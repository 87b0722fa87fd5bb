"""Compiled loops that walk from a head, and so say which nodes are near it.

A walk weighs the same steps in four ways: any edge, by the sender's degree; any edge, by the root
of its relation's fan-out; and the asked relation alone, by that root and by the fan-out itself.
With timestamps the second and the last favour the head's recent edges.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.neighbour_lists import NeighbourLists
from kg_gcnr_jax.graph.repeats import REPEAT_COLUMNS

WEIGHTINGS = 4
BY_DEGREE, BY_FAN_OUT, ASKED_ONLY, ASKED_AND_RECENT = range(WEIGHTINGS)
START, STOP, IN_OVERLAY = range(3)  # The columns of `Scratch.spans`.
EPSILON = 10.0  # Of Eq. 7. The walk runs on the host, so it cannot use the learned one.
BINS = 4096  # Positive float32 values by their leading bits: 16 bins to a doubling.
BIN_SHIFT = 19  # The bits of a float32 below those.

# These allocate nothing. Counting references to their many arrays would slow compiling.
_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
inner = numba.njit(fastmath=True, error_model="numpy", **_OPTIONS)


class Scratch(NamedTuple):
    """Working memory. A reached node has a slot, so a query touches only what it reaches.

    The first four are left fit for the next batch on the same graph.
    """

    slots: np.ndarray  # By node: its slot, or -1.
    places: np.ndarray  # By node: its place in the subgraph, or -1.
    counts: np.ndarray  # [3, node]: how often it answers and asks the relation; its newcomer odds.
    counted: np.ndarray  # [2]: that relation and its inverse.
    reached: np.ndarray  # By slot: the node.
    spans: np.ndarray  # [slot, 3]: where the node's edges start and stop, and in which lists.
    mass: np.ndarray  # [step, slot, weighting]
    likelihood: np.ndarray  # By slot: the mass of all steps and weightings, each summing to 1.
    depths: np.ndarray  # By slot: the step that first reached it.
    scores: np.ndarray  # What `choose` reads and writes.
    costs: np.ndarray
    chosen: np.ndarray
    bins: np.ndarray
    inflow: np.ndarray  # By place in the subgraph.
    found: np.ndarray  # [3, edge]: sender, receiver and relation of the edges on offer.


@inner
def locate_edges(graph: Graph, work: Scratch, first: int, size: int) -> None:
    """Writes the spans of the slots from `first` to `size`."""
    offsets, spans, reached = graph.base.offsets, work.spans, work.reached
    for slot in range(first, size):
        row = min(reached[slot], len(offsets) - 2)
        spans[slot, START], spans[slot, STOP] = offsets[row], offsets[row + 1]
        spans[slot, IN_OVERLAY] = False
    offsets = graph.overlay.offsets
    for index in range(len(graph.overlay_nodes)):
        slot, row = work.slots[graph.overlay_nodes[index]], graph.overlay_rows[index]
        if slot >= first:
            spans[slot, START], spans[slot, STOP] = offsets[row], offsets[row + 1]
            spans[slot, IN_OVERLAY] = True


@inner
def start_walk(graph: Graph, work: Scratch, head: int) -> None:
    """Gives the head slot 0, and all of the mass."""
    work.slots[head], work.reached[0], work.depths[0], work.chosen[0] = 0, head, 0, 0
    for weighting in range(WEIGHTINGS):
        work.mass[0, 0, weighting] = 1
    locate_edges(graph, work, np.int64(0), np.int64(1))


@inner
def choose(work: Any, count: int, budget: int) -> int:
    """Lists the best positive scores whose costs fit the budget, in linear time.

    `work` has the `scores`, `costs`, `chosen` and `bins` of a `Scratch`.
    """
    bits, costs, bins = work.scores.view(np.int32), work.costs, work.bins
    for index in range(BINS):
        bins[index] = 0
    for index in range(count):
        bins[(bits[index] >> BIN_SHIFT) & (BINS - 1)] += costs[index]
    lowest = BINS - 1  # The first bin from the top that does not fit whole.
    while lowest > 1 and bins[lowest] <= budget:
        budget -= bins[lowest]
        lowest -= 1
    taken = 0
    for index in range(count):
        level = (bits[index] >> BIN_SHIFT) & (BINS - 1)
        if level == lowest and costs[index] <= budget:
            budget -= costs[index]
            level += 1
        work.chosen[taken] = index
        taken += level > lowest
    return taken


@inner
def _push(
    lists: NeighbourLists, work: Scratch, slot: int, step: int, asked: tuple[int, int], size: int
) -> int:
    """Spreads one node's mass over its edges, and returns the number of slots in use."""
    slots, before, after = work.slots, work.mass[step, slot], work.mass[step + 1]
    neighbours, relations, shares = lists.neighbours, lists.relations, lists.shares
    start, stop = work.spans[slot, START], work.spans[slot, STOP]
    by_degree = before[BY_DEGREE] / np.float32(stop - start)
    by_fan_out, asked_only, recent = (
        before[BY_FAN_OUT],
        before[ASKED_ONLY],
        before[ASKED_AND_RECENT],
    )
    for edge in range(np.uint64(start), np.uint64(stop)):
        node = np.uint32(neighbours[edge])
        if slots[node] < 0:
            slots[node], work.reached[size], work.depths[size] = size, node, step + 1
            size += 1
        to, share = np.uint32(slots[node]), shares[edge]
        if_asked = share * np.float32((relations[edge] == asked[0]) | (relations[edge] == asked[1]))
        by_age = by_lag = np.float32(1)
        if step == 0:
            by_age = np.float32(np.exp(-EPSILON * lists.ages[edge]))
            by_lag = np.float32(1 / (1 + lists.lags[edge]))
            if lists.repeats.shape[1]:
                by_lag = lists.repeats[edge, REPEAT_COLUMNS.fading_count]
        after[to, BY_DEGREE] += by_degree
        after[to, BY_FAN_OUT] += by_fan_out * share * by_age
        after[to, ASKED_ONLY] += asked_only * if_asked
        after[to, ASKED_AND_RECENT] += recent * if_asked * share * by_lag
    return size


@inner
def walk(graph: Graph, work: Scratch, asked: tuple[int, int], budget: int) -> int:
    """Walks from slot 0, each later step over at most `budget` edges. Returns the slots used.

    `asked` is the relation and its inverse.
    """
    size: Any = np.int64(1)  # Not a literal, for which Numba would compile each callee twice.
    frontier = size
    for step in range(len(work.mass) - 1):
        located = size
        for index in range(frontier):
            slot: Any = np.int64(work.chosen[index])
            if work.spans[slot, IN_OVERLAY]:
                size = _push(graph.overlay, work, slot, step, asked, size)
            else:
                size = _push(graph.base, work, slot, step, asked, size)
        locate_edges(graph, work, located, size)
        _score_senders(work, work.mass[step + 1], size, budget)
        frontier = choose(work, size, budget)
    return size


@inner
def _score_senders(work: Scratch, mass: np.ndarray, size: int, budget: int) -> None:
    """Adds a step's mass to each slot's likelihood, and scores it by that mass for each edge."""
    by_degree = by_fan_out = asked_only = recent = np.float32(1e-20)
    for weighting in range(WEIGHTINGS):
        mass[0, weighting] = 0  # A walk that comes back to the head says nothing new.
    for slot in range(size):
        by_degree += mass[slot, BY_DEGREE]
        by_fan_out += mass[slot, BY_FAN_OUT]
        asked_only += mass[slot, ASKED_ONLY]
        recent += mass[slot, ASKED_AND_RECENT]
    for slot in range(size):
        here = mass[slot, BY_DEGREE] / by_degree + mass[slot, BY_FAN_OUT] / by_fan_out
        here += mass[slot, ASKED_ONLY] / asked_only + mass[slot, ASKED_AND_RECENT] / recent
        degree = work.spans[slot, STOP] - work.spans[slot, START]
        work.likelihood[slot] += here
        work.costs[slot] = degree
        work.scores[slot] = here / (degree + 1) * (degree <= budget)
