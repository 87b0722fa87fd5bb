"""The graph on the host: neighbour lists in both directions, and what can be counted from them."""

from typing import NamedTuple

import jraph
import numpy as np
import scipy.sparse

from kg_gcnr_jax.dataset.edges import Edges, both_ways
from kg_gcnr_jax.graph.repeats import COUNT, ONCE_JUST_NOW, merge

TREND_SHARE = 0.1  # An edge's part in a trend fades over this share of all timed rows.


class Graph(NamedTuple):
    """Each node's outgoing edges: the untimed ones first, then the newest first.

    Relation `r + num_relations` is the inverse of `r`. One spare node after the last, the guest,
    stands for a head that no input names.
    """

    offsets: np.ndarray  # A node's edges are offsets[node] : offsets[node + 1].
    neighbours: np.ndarray
    relations: np.ndarray
    shares: np.ndarray  # One over the root of the sender's number of edges of this relation.
    ages: np.ndarray  # The fraction in Eq. 7: 0 for the sender's newest edge, 1 for its first.
    lags: np.ndarray  # How many of the sender's edges came later.
    habits: np.ndarray  # [edge, habit]: see `habits.merge`. No columns unless items repeat.
    answer_offsets: np.ndarray  # By relation: the nodes that answer it, commonest first.
    answer_nodes: np.ndarray
    answer_counts: np.ndarray
    profiles: np.ndarray  # What sort of node each is: its relations, and when it was in use.

    @property
    def guest(self) -> int:
        return len(self.offsets) - 2

    @property
    def num_relations(self) -> int:
        return (len(self.answer_offsets) - 1) // 2

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def trends(self) -> np.ndarray:
        """With times: the log of one plus each node's recent rows."""
        return self.profiles[:, -2 if self.habits.shape[1] else -1]

    def inverse(self, relations: np.ndarray) -> np.ndarray:
        return (relations + self.num_relations) % (2 * self.num_relations)

    def edges_of(self, node: int) -> slice:
        return slice(self.offsets[node], self.offsets[node + 1])

    def answers(self, head: int, relation: int) -> np.ndarray:
        edges = self.edges_of(head)
        return self.neighbours[edges][self.relations[edges] == relation]

    def habit(self, head: int, relation: int, column: int) -> np.ndarray:
        """A column of `habits` for each of the `answers`."""
        edges = self.edges_of(head)
        return self.habits[edges, column][self.relations[edges] == relation]

    def counts(self, relation: int) -> np.ndarray:
        """How often each node answers a relation."""
        rows = slice(self.answer_offsets[relation], self.answer_offsets[relation + 1])
        counts = np.zeros(self.guest + 1, np.float32)
        counts[self.answer_nodes[rows]] = self.answer_counts[rows]
        return counts


def relation_counts(edges: Edges, num_nodes: int, num_relations: int) -> scipy.sparse.csr_array:
    """How many of the directed `edges` of each relation leave each node."""
    ones = np.ones(len(edges), np.float32)
    shape = (num_nodes, 2 * num_relations)
    return scipy.sparse.csr_array((ones, (edges.heads, edges.relations)), shape=shape)


def build_graph(
    edges: Edges, num_nodes: int, basis: np.ndarray, timed: bool, period: float = 0.0
) -> Graph:
    """The graph of `edges` and of nothing else. `basis` and `period` are those of `Statistics`."""
    num_relations, habits = len(basis) // 2, np.zeros((len(edges), 0), np.float32)
    if timed:
        edges, habits = merge(edges, period)
    edges = both_ways(edges, num_relations)
    moments = _moments(edges.times) if timed else np.full(len(edges), np.inf)
    order = np.lexsort((-moments, edges.heads)) if timed else _stable_order(edges.heads)
    edges, moments, habits = edges[order], moments[order], np.vstack([habits, habits])[order]
    offsets = np.searchsorted(edges.heads, np.arange(num_nodes + 2))
    counts = relation_counts(edges, num_nodes + 1, num_relations)
    profiles = counts.log1p() @ basis
    ages = lags = np.zeros(len(edges), np.float32)
    if timed:
        ages, lags, periods = _recency(edges, moments, num_nodes + 1)
        profiles = np.hstack([profiles, periods])
    if period:  # How often people come back to an item, or a user to their items.
        returns = np.bincount(edges.heads, habits[:, COUNT] - 1, num_nodes + 1)
        users = np.bincount(edges.heads, np.isfinite(moments), num_nodes + 1)
        profiles = np.hstack([profiles, 2 * np.log1p(returns / (users + 2))[:, None]])
    fans = counts[edges.heads, edges.relations] if len(edges) else np.ones(0, np.float32)
    return Graph(
        offsets,
        edges.tails,
        edges.relations,
        fans**-0.5,
        ages,
        lags,
        habits,
        *_answer_lists(counts, num_relations),
        profiles.astype(np.float32),
    )


def _stable_order(nodes: np.ndarray) -> np.ndarray:
    # Sorting packed values is several times faster than a stable argsort.
    return np.sort(nodes.astype(np.int64) << 32 | np.arange(len(nodes))) & 0xFFFFFFFF


def _moments(times: np.ndarray) -> np.ndarray:
    """The share of the timed rows that are no later; infinite for an untimed row."""
    dated = np.isfinite(times)
    _, which, counts = np.unique(times[dated], return_inverse=True, return_counts=True)
    moments = np.full(len(times), np.inf)
    moments[dated] = (np.cumsum(counts) / max(dated.sum(), 1))[which]
    return moments


def _recency(edges: Edges, moments: np.ndarray, num_nodes: int) -> tuple[np.ndarray, ...]:
    """Each sorted edge's age and lag, and each node's last, middle and first moment and trend."""
    dated = np.flatnonzero(np.isfinite(moments))
    senders, times, moments = edges.heads[dated], edges.times[dated], moments[dated]
    nodes, newest, which, sizes = np.unique(senders, True, True, True)
    first = newest + sizes - 1
    new_time = np.r_[True, (np.diff(times) != 0) | (np.diff(senders) != 0)][: len(dated)]
    ages, lags = np.zeros((2, len(edges)), np.float32)
    span = np.maximum(times[newest] - times[first], 1e-9)
    ages[dated] = (times[newest][which] - times) / span[which]
    lags[dated] = np.maximum.accumulate(np.arange(len(dated)) * new_time) - newest[which]
    periods = np.zeros((num_nodes, 4))
    periods[nodes, :3] = 2 * (1 - moments[np.stack([newest, (newest + first) // 2, first], 1)])
    periods[:, 3] = np.log1p(np.bincount(senders, np.exp((moments - 1) / TREND_SHARE), num_nodes))
    return ages, lags, periods


def _answer_lists(
    counts: scipy.sparse.csr_array, num_relations: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pairs = counts.tocoo()
    answered = (pairs.col + num_relations) % (2 * num_relations)
    order = np.lexsort((-pairs.data, answered))
    offsets = np.searchsorted(answered[order], np.arange(2 * num_relations + 1))
    return offsets, pairs.row[order].astype(np.int32), pairs.data[order]


def with_guest(graph: Graph, relations: np.ndarray, nodes: np.ndarray, basis: np.ndarray) -> Graph:
    """The graph with edges from the guest, all of them as of now."""
    counts = np.bincount(relations, minlength=len(basis))
    offsets, profiles = graph.offsets.copy(), graph.profiles.copy()
    offsets[-1] += len(nodes)
    profiles[-1, : basis.shape[1]] = np.log1p(counts) @ basis
    now = np.zeros(len(nodes))
    columns = {
        "neighbours": nodes,
        "relations": relations,
        "shares": counts[relations] ** -0.5,
        "ages": now,
        "lags": now,
    }
    longer = {
        name: np.append(getattr(graph, name), column.astype(getattr(graph, name).dtype))
        for name, column in columns.items()
    }
    habits = np.tile(ONCE_JUST_NOW[: graph.habits.shape[1]], (len(nodes), 1))
    longer["habits"] = np.vstack([graph.habits, habits])
    return graph._replace(offsets=offsets, profiles=profiles, **longer)


def without_steps(graph: Graph, head: int, steps: np.ndarray) -> Graph:
    """The graph as `head` would see it without some [sender, relation, receiver] edges.

    They and their inverses are bent back to the head, which no walk re-enters. Degrees stay.
    """
    neighbours = graph.neighbours.copy()
    inverses = np.stack([steps[:, 2], graph.inverse(steps[:, 1]), steps[:, 0]], axis=1)
    for sender, relation, receiver in np.vstack([steps, inverses]):
        edges = graph.edges_of(sender)
        found = (neighbours[edges] == receiver) & (graph.relations[edges] == relation)
        neighbours[edges][found] = head
    return graph._replace(neighbours=neighbours)


def graphs_tuple(edges: Edges, num_nodes: int, num_relations: int) -> jraph.GraphsTuple:
    """The edges, then their inverses, over the nodes and the guest. `edges` holds relations."""
    inverses = (edges.relations + num_relations) % (2 * num_relations)
    return jraph.GraphsTuple(
        nodes=None,
        edges=np.concatenate([edges.relations, inverses]),
        senders=np.concatenate([edges.heads, edges.tails]),
        receivers=np.concatenate([edges.tails, edges.heads]),
        globals=None,
        n_node=np.array([num_nodes + 1], np.int32),
        n_edge=np.array([2 * len(edges)], np.int32),
    )
