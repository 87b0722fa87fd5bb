"""Each question's best answers."""

from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.overlay import with_new_user
from kg_gcnr_jax.ranking.ranker import EditedGraph, Ranker, Request, Scored


class Listed(NamedTuple):
    """One entry for each answer given, by question and then best first."""

    questions: np.ndarray
    answers: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray


def new_user_request(
    ranker: Ranker, relations: np.ndarray, nodes: np.ndarray, among: np.ndarray | None = None
) -> Request:
    """What to recommend to a new user who has these edges."""
    graph = with_new_user(ranker.view.graph, relations, nodes, ranker.view.statistics.basis)
    question = np.array([graph.spare_node]), np.array([ranker.view.dataset.task.target])
    return Request(*question, among, EditedGraph(graph, graph.spare_node))


def top_lists(
    ranker: Ranker, request: Request, k: int, closed: tuple[np.ndarray, Edges] | None = None
) -> Listed:
    """Each question's `k` best answers, or fewer. `closed` is what `Lookup.exclusions` gives."""
    closed_pairs = AnswerSets.of(closed[1], ranker.view.dataset) if closed else None

    def pick(scored: Scored) -> Listed:
        if closed and closed_pairs is not None:
            scored.allowed[:, closed[0]] = False
            closed_pairs.mask_answers(
                scored.allowed, request.heads[scored.rows], request.relations[scored.rows]
            )
        nodes, scores = best(scored, k)
        rows, places = np.nonzero(scores > -np.inf)
        return Listed(scored.rows[rows], nodes[rows, places], places + 1, scores[rows, places])

    nothing = Listed(*np.zeros((3, 0), int), np.zeros(0, np.float32))  # type: ignore[call-arg]
    return Listed(*map(np.concatenate, zip(nothing, *ranker.map(pick, *request), strict=True)))


def best(scored: Scored, k: int) -> tuple[np.ndarray, np.ndarray]:
    """[query, k] candidates and their scores, best first; -inf pads a list that runs out."""
    count = len(scored.rows)
    scores = np.where(scored.allowed[:count], np.fmax(scored.scores[:count], -1e30), -np.inf)
    nodes = np.stack([_first_places(row, min(k, len(row))) for row in scores])
    return nodes, np.take_along_axis(scores, nodes, 1)


def _first_places(scores: np.ndarray, k: int) -> np.ndarray:
    """The first of equals wins, so that a longer list begins with the shorter one."""
    cut = np.partition(scores, -k)[-k]
    nodes = np.append(np.flatnonzero(scores > cut), np.flatnonzero(scores == cut)[:k])[:k]
    return nodes[np.argsort(-scores[nodes], kind="stable")]
