"""Each training round hides some edges and asks for them, the way validation does."""

import dataclasses
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, linking, pair_keys
from kg_gcnr_jax.dataset.splits import giving_away, start_times

LEAST_COLD = 0.03  # Cold start is always taught a little, whatever validation holds.
CUT_USERS = 0.3  # With timestamps, the share of users whose history a round cuts short.


class Round(NamedTuple):
    visible: np.ndarray  # By training edge. Nothing else may reach the round's inputs.
    questions: AnswerSets


@dataclasses.dataclass(frozen=True)
class Hiding:
    """How rounds hide edges."""

    share: float  # Of the target edges.
    whole_pairs: bool  # Held-out pairs are unlinked, so every edge between a hidden pair goes.
    cold_heads: float  # The share of questions whose head has no history.
    cold_answers: float  # The share of answers that nobody has.
    one_cutoff: bool  # All of validation comes after all of training.
    background: int = 0  # How many facts of other relations are hidden and asked for too.

    @property
    def new_answers(self) -> float:
        """The share of cold answers that the job calls for, beyond those that are always taught."""
        return max(self.cold_answers - LEAST_COLD, 0.0)


def held_out_pairs_are_unlinked(dataset: Dataset) -> bool:
    """Whether validation facts share an edge far less often than a hidden training fact would."""
    if not dataset.task.both_ends or dataset.task.repeats or not len(dataset.valid):
        return False
    _, which, counts = np.unique(pair_keys(dataset.train), return_inverse=True, return_counts=True)
    expected = np.mean(counts[which][dataset.is_target(dataset.train)] > 1)
    return bool(linking(dataset.valid, dataset.train).mean() < expected / 4)


def draw_round(dataset: Dataset, hiding: Hiding, rng: np.random.Generator) -> Round:
    """A round with at least one question."""
    rows = np.flatnonzero(dataset.is_target(dataset.train))
    edges, together = dataset.train[rows], False
    future = np.zeros(len(edges), bool)
    if dataset.task.timed:
        # One cutoff for all is the truer test, but asks only those who were active just then.
        together = hiding.one_cutoff and (rng.random() < 0.75 or dataset.task.repeats)
        future, asked = _hide_the_future(edges, hiding.share, together, rng)
        hidden = future
    else:
        hidden = asked = rng.random(len(edges)) < hiding.share * (1 - hiding.cold_answers)
    if dataset.task.asker == "user":
        hidden, asked = _add_cold_start(edges, hidden, asked, hiding, rng)
    if not asked.any():
        hidden = asked = np.arange(len(edges)) == rng.integers(len(edges))
    if extra := hiding.background:
        can_be_asked = ~dataset.is_target(dataset.train) & dataset.can_be_asked(dataset.train)
        others = rng.choice(np.flatnonzero(can_be_asked), extra, replace=False)
        rows, edges = np.append(rows, others), edges + dataset.train[others]
        hidden = asked = np.pad(hidden, (0, extra), constant_values=True)
        future = np.pad(future, (0, extra))
    visible = np.ones(len(dataset.train), bool)
    visible[rows[hidden]] = False
    if hiding.whole_pairs:
        visible &= ~linking(dataset.train, edges[hidden])
    visible[_telling_events(dataset, edges[future], edges[hidden & ~future], together)] = False
    return Round(visible, AnswerSets.of(edges[asked], dataset))


def _telling_events(dataset: Dataset, future: Edges, plucked: Edges, together: bool) -> np.ndarray:
    """As in the split, other events and dated facts go with a hidden pair, unless earlier."""
    can_tell = dataset.is_event(dataset.train) | np.isfinite(dataset.train.times)
    rows = np.flatnonzero(can_tell & ~dataset.is_target(dataset.train))
    if not len(rows):
        return rows
    events = dataset.train[rows]
    later = events.times >= start_times(events, future, together)
    return rows[later | giving_away(events, future, together) | linking(events, plucked)]


def _hide_the_future(
    edges: Edges, share: float, together: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cuts histories short, all at one moment if `together`, and asks for the next rows."""
    owners = np.zeros_like(edges.heads) if together else edges.heads
    order = np.lexsort((rng.random(len(edges)), np.nan_to_num(edges.times, nan=-np.inf), owners))
    _, starts, sizes = np.unique(owners[order], return_index=True, return_counts=True)
    windows = np.ceil(sizes * share * (0.5 if together else 0.75))
    cuts = np.floor((sizes - windows + 1) * rng.random(len(sizes)) ** (0.25 if together else 0.5))
    if not together:
        cuts = np.where(rng.random(len(sizes)) < CUT_USERS, cuts, sizes)
    past_cut = np.empty(len(edges))
    past_cut[order] = (np.arange(len(edges)) - np.repeat(starts + cuts, sizes)) / np.repeat(
        windows, sizes
    )
    return past_cut >= 0, (past_cut >= 0) & (past_cut < 1)


def _add_cold_start(
    edges: Edges, hidden: np.ndarray, asked: np.ndarray, hiding: Hiding, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Also hides all edges of a few items, and all or nearly all edges of a few users."""
    sizes = np.bincount(edges.heads)
    new = (rng.random(edges.tails.max() + 1) < hiding.share * hiding.cold_answers)[edges.tails]
    # A user who is asked for new items alone would make them count for more than their share.
    may_ask = np.bincount(edges.heads, asked) + (rng.random(len(sizes)) < hiding.cold_answers) > 0
    hidden, asked = hidden | new, asked | (new & ~hidden & may_ask[edges.heads])
    asking = np.count_nonzero(np.bincount(edges.heads[asked])) / np.count_nonzero(sizes)
    wanted = asking * _odds(hiding.cold_heads)
    emptied = min(wanted, hiding.share)
    lots = rng.random(len(sizes))
    rows_left = np.where(lots < emptied, 0, rng.integers(1, 5, len(sizes)))
    stripped = (lots < emptied + asking * LEAST_COLD)[edges.heads]
    gone = stripped & (rng.random(len(edges)) * sizes[edges.heads] >= rows_left[edges.heads])
    # Where validation is mostly new users, fewer of the others are asked.
    still_asked = (rng.random(len(sizes)) * wanted <= emptied)[edges.heads]
    return hidden | gone, asked & still_asked | gone


def _odds(share: float) -> float:
    return share / (1 - share)
