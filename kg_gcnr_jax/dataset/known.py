"""Which of a dataset's rows are known when valid is scored, when test is, and when users ask."""

import dataclasses
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, distinct, last_times
from kg_gcnr_jax.dataset.splits import follows, start_times


class KnownRows(NamedTuple):
    trained: Edges  # The part of the graph that the parameters learned from.
    later: Edges  # The rest of the graph.
    closed: Edges  # Outside the graph, yet never given as answers.

    def edges(self) -> Edges:
        return self.trained + self.later if len(self.later) else self.trained


def parts_in_graph(dataset: Dataset, use: str) -> list[str]:
    """For `valid`, `test` or `answers`. Test is scored on what answers, less its own rows."""
    parts = ["train"]
    if use != "valid" and (dataset.valid_was_cut or dataset.task.timed):
        parts += ["valid", "with_valid"]
    if use == "answers":
        parts += ["added"] if dataset.given_split else ["test", "with_test", "added"]
    return parts


def known_rows(dataset: Dataset, use: str) -> KnownRows:
    dislikes = dataset.dislikes if use == "answers" else getattr(dataset, f"dislikes_before_{use}")
    parts = parts_in_graph(dataset, use)
    known = _resolved(dataset, _joined(dataset, parts[1:]), dislikes)
    if use != "valid" and "valid" not in parts:
        return known._replace(closed=known.closed + dataset.valid)
    return known


def settled_rows(dataset: Dataset) -> KnownRows:
    """Those for `answers`, before the recent updates."""
    added = dataset.added[: len(dataset.added) - dataset.num_recent]
    before = dataclasses.replace(dataset, added=added, dislikes=dataset.dislikes_before_recent)
    return known_rows(before, "answers")


def recent_changes(dataset: Dataset) -> Edges:
    """A row for each edge that the recent updates may have added, restated or taken away."""
    now, before = dataset.dislikes, dataset.dislikes_before_recent
    added = dataset.added[len(dataset.added) - dataset.num_recent :]
    return added + now[~among(now, before)] + before[~among(before, now)]


def known_before(dataset: Dataset, held_out: Edges) -> KnownRows:
    """For scoring outside rows: what answers, less the run's own copy of them and what follows."""
    has_copy = among(held_out, dataset.test, dataset.with_test, timed=dataset.task.repeats).any()
    parts = parts_in_graph(dataset, "test" if has_copy else "answers")
    later = _joined(dataset, list(dict.fromkeys([*parts[1:], "added"])))
    dislikes = dataset.dislikes_before_test if has_copy else dataset.dislikes
    one_cutoff = follows(held_out, dataset.train)
    later, dislikes = (
        edges[~(edges.times >= start_times(edges, held_out, one_cutoff))]
        for edges in (later, dislikes)
    )
    known = _resolved(dataset, later, dislikes)
    return known if "valid" in parts else known._replace(closed=known.closed + dataset.valid)


def _joined(dataset: Dataset, parts: list[str]) -> Edges:
    return sum((getattr(dataset, part) for part in parts), Edges.of())


def _resolved(dataset: Dataset, later: Edges, dislikes: Edges) -> KnownRows:
    """Without the likes that have since become dislikes, or that a newer row has restated."""
    trained = dataset.train
    if not dataset.task.timed:  # Ties in a subgraph must not go by the order in which rows came.
        later = distinct(later)
    if len(dislikes):
        trained, later = (edges[~among(edges, dislikes)] for edges in (trained, later))
    if np.isfinite(later.times).any() and not dataset.task.repeats:
        restated = later[dataset.is_target(later)]
        trained, later = (e[~(e.times < last_times(e, restated))] for e in (trained, later))
    return KnownRows(trained, later, dislikes)
