"""Finds paths from a head to an answer: in its subgraph, or failing that, in the whole graph."""

from collections.abc import Iterator
from typing import Any

import jraph
import numpy as np

from kg_gcnr_jax.explaining.wording import Path
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.ops.inputs import FACT_COLUMNS

BEAM = 256  # Partial paths kept at each length.
KINDS = 6  # Paths that are offered for one answer.
MEETINGS = 6  # Ways to a pruned answer that are put back.


class PathFinder:
    """Finds paths of up to `longest` steps from the head of one subgraph."""

    def __init__(self, subgraph: jraph.GraphsTuple, longest: int) -> None:
        order = np.argsort(subgraph.receivers[: subgraph.n_edge[0]], kind="stable")
        senders, receivers = subgraph.senders[order], subgraph.receivers[order]
        self._rows, self._senders = subgraph.nodes.rows, senders
        self._steps = np.stack(
            [self._rows[senders], subgraph.edges[order], self._rows[receivers]], 1
        )
        self._offsets = np.searchsorted(receivers, np.arange(len(self._rows) + 1))
        self._chances = np.maximum(subgraph.nodes.facts[senders, FACT_COLUMNS.degree], 1) ** -0.75
        # reach[n] is the best chance of coming from the head in at most n steps.
        self._reach = reach = np.zeros((longest, len(self._rows)))
        reach[:, 0] = 1
        for steps in range(1, longest):
            np.maximum.at(reach[steps], receivers, reach[steps - 1, senders] * self._chances)

    def paths_to(self, answer: int) -> list[Path]:
        """One path for each first step and run of relations.

        A path counts for all the walks to the answer that share its edges, since those go with it.
        Each is the weightiest of its kind, and the weightiest come first.
        """
        walks, examples = list(self._walks_to(answer)), dict[Any, tuple[float, np.ndarray]]()
        flows = np.zeros(len(self._steps))
        for edges, chances in walks:
            np.add.at(flows, edges, chances[:, None])
        for edges, _ in walks:
            weights = flows[edges].mean(1)
            order = np.argsort(weights, kind="stable")
            kinds = map(tuple, np.hstack([edges[:, :1], self._steps[edges, 1]])[order].tolist())
            examples |= zip(
                kinds, zip(weights[order].tolist(), edges[order], strict=True), strict=True
            )
        best = sorted(examples.values(), key=lambda example: -example[0])[:KINDS]
        return [tuple(map(tuple, self._steps[walk].tolist())) for _, walk in best]

    def _walks_to(self, answer: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """By length, the edges and chances of simple paths: a beam search back from the answer."""
        senders, chances = self._senders, self._chances
        nodes = np.flatnonzero(self._rows == answer)[:, None]
        edges, weights = np.zeros((len(nodes), 0), int), np.ones(len(nodes))
        for reach in self._reach[::-1]:
            starts = self._offsets[nodes[:, 0]]
            sizes = self._offsets[nodes[:, 0] + 1] - starts
            trail = np.repeat(np.arange(len(nodes)), sizes)
            edge = np.arange(len(trail)) + (starts + sizes - np.cumsum(sizes))[trail]
            trail, edge = (part[reach[senders[edge]] > 0] for part in (trail, edge))
            fresh = ~(nodes[trail] == senders[edge, None]).any(1)
            trail, edge = trail[fresh], edge[fresh]
            best = np.argsort(-weights[trail] * chances[edge] * reach[senders[edge]])[:BEAM]
            trail, edge = trail[best], edge[best]
            nodes = np.hstack([senders[edge, None], nodes[trail]])
            edges = np.hstack([edge[:, None], edges[trail]])
            weights, done = weights[trail] * chances[edge], nodes[:, 0] == 0
            yield edges[done], weights[done]


def ways_between(graph: Graph, head: int, answer: int, longest: int) -> tuple[int, ...]:
    """The answer, then the nodes of the likeliest walks to it, found from both ends at once."""
    near, near_parents = _best_walks(graph, head, answer, (longest + 1) // 2)
    far, far_parents = _best_walks(graph, answer, head, longest // 2)
    chances, nodes = near * far / np.maximum(graph.degrees, 1) ** 0.75, [answer]
    for meeting in np.argsort(-chances, kind="stable")[: min(MEETINGS, np.count_nonzero(chances))]:
        for parents in (near_parents, far_parents):
            node = int(meeting)
            while node >= 0:
                nodes.append(node)
                node = int(parents[node])
    return tuple(node for node in dict.fromkeys(nodes) if node != head)


def _best_walks(graph: Graph, start: int, goal: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """By node: the chance of the likeliest shortest walk to it, and the node before it there."""
    chances, parents = np.zeros(graph.spare_node + 1), np.full(graph.spare_node + 1, -1)
    chances[start], frontier = 1, np.array([start])
    for _ in range(steps):
        reached, degrees = chances > 0, graph.spans(frontier)[1]
        passed = chances[frontier] / np.maximum(degrees, 1) ** 0.75
        for place in np.argsort(passed)[-16 * BEAM :]:  # The likeliest write last.
            ends = graph.list_of(frontier[place]).neighbours
            ends = ends[~reached[ends]]
            chances[ends], parents[ends] = passed[place], frontier[place]
        frontier = np.setdiff1d(np.flatnonzero((chances > 0) & ~reached), [goal])
    return chances, parents
