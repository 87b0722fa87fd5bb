"""A user's list with the items of a session or a basket after their own rows."""

import numpy as np

from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.neighbour_lists import NeighbourLists
from kg_gcnr_jax.graph.overlay import with_lists
from kg_gcnr_jax.graph.repeats import ONCE_JUST_NOW, REPEAT_COLUMNS

# In steps. A model that never saw a time would all but ignore the first of two items at age 1.
UNTIMED_SPAN = 100


def with_session(
    graph: Graph, user: int, relation: int, items: np.ndarray, num_items: int, basis: np.ndarray
) -> Graph:
    """The graph with edges from `user` to `items`, the last of them newest. None leads back."""
    if not len(items):
        return graph
    own, newest_first = graph.list_of(user), np.array([*dict.fromkeys(items[::-1].tolist())])
    is_event = own.neighbours < num_items
    restated = (own.relations == relation) & np.isin(own.neighbours, newest_first)
    session = _session(own, newest_first, relation, restated)
    is_timed = len(graph.timeline.times) > 0
    events = _one_after_another(session, _edges(own, is_event & ~restated), is_timed)
    joined = NeighbourLists.joined([_edges(own, ~is_event), *events])
    counts = np.bincount(joined.relations, minlength=len(basis))
    merged = joined._replace(
        offsets=joined.offsets[[0, -1]],
        shares=(counts[joined.relations] ** -0.5).astype(np.float32),
        profiles=_profile(own, counts, basis, is_timed),
    )
    return with_lists(graph, np.array([user]), [merged])


def _session(
    own: NeighbourLists, items: np.ndarray, relation: int, restated: np.ndarray
) -> NeighbourLists:
    """Where items repeat, one that the user had before counts once more."""
    repeats = np.tile(ONCE_JUST_NOW[: own.repeats.shape[1]], (len(items), 1))
    if repeats.shape[1]:
        places = np.nonzero(own.neighbours[restated, None] == items)[1]
        repeats[places] += own.repeats[restated]
        repeats[:, REPEAT_COLUMNS.time_since_last] = 0
    zeros = np.zeros(len(items), np.float32)
    ends = (items.astype(np.int32), np.full(len(items), relation, np.int32))
    offsets = np.array([0, len(items)])
    return NeighbourLists(offsets, *ends, zeros, zeros, zeros, repeats, own.profiles)


def _edges(own: NeighbourLists, kept: np.ndarray) -> NeighbourLists:
    by_edge = (column[kept] for column in own[1:-1])
    return NeighbourLists._make([np.array([0, kept.sum()]), *by_edge, own.profiles])


def _one_after_another(
    session: NeighbourLists, earlier: NeighbourLists, is_timed: bool
) -> list[NeighbourLists]:
    """The session's items lie as far apart as the earlier rows do on average, times or none."""
    size = len(session.neighbours)
    steps = np.arange(size, dtype=np.float32)
    earlier_steps = size + earlier.ages * max(len(earlier.neighbours) - 1, 0)
    span = np.float32(max(size + len(earlier.neighbours) - 1, 1 if is_timed else UNTIMED_SPAN))
    return [
        session._replace(ages=steps / span, lags=steps),
        earlier._replace(ages=earlier_steps / span, lags=earlier.lags + size),
    ]


def _profile(
    own: NeighbourLists, counts: np.ndarray, basis: np.ndarray, is_timed: bool
) -> np.ndarray:
    profile, width = own.profiles.copy(), basis.shape[1]
    profile[0, :width] = np.log1p(counts) @ basis
    if is_timed:
        profile[0, width] = 0  # The user's last moment is now.
    return profile
