"""Each question's best answers."""

from typing import NamedTuple, Self

import numpy as np

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.graph.likeness import Likeness
from kg_gcnr_jax.graph.overlay import with_new_user
from kg_gcnr_jax.graph.sessions import with_session
from kg_gcnr_jax.ranking.ranker import EditedGraph, Ranker, Request, Scored
from kg_gcnr_jax.ranking.shaping import LOWEST, POOL, UNSHAPED, Shape, first_places, shaped_list
from kg_gcnr_jax.ranking.view import View

COMPARED = 3 * POOL  # Beyond the list's length, the nearest items whose likeness is worked out.
LEAST_LIKENESS = 1e-9


class Listed(NamedTuple):
    """One entry for each answer given, by question and then best first."""

    questions: np.ndarray
    answers: np.ndarray
    ranks: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, question: int, answers: np.ndarray, scores: np.ndarray) -> Self:
        return cls(np.full(len(answers), question), answers, np.arange(len(answers)) + 1, scores)


class Closed(NamedTuple):
    """What the asker wants left out, beside what the model leaves out itself."""

    items: np.ndarray  # [candidate]: for every question.
    pairs: Edges  # For one user each.
    own_items: bool = False  # Whether any item that the head has a row with is left out.


def new_user_request(
    ranker: Ranker, relations: np.ndarray, nodes: np.ndarray, among: np.ndarray | None = None
) -> Request:
    """What to recommend to a new user who has these edges."""
    graph = with_new_user(ranker.view.graph, relations, nodes, ranker.view.statistics.basis)
    question = np.array([graph.spare_node]), np.array([ranker.view.dataset.task.target])
    return Request(*question, among, EditedGraph(graph, graph.spare_node))


def after_session(ranker: Ranker, request: Request, items: np.ndarray) -> Request:
    """The request of one user, once they have had these items too, in this order."""
    if not len(items):
        return request
    view, user = ranker.view, int(request.heads[0])
    session = (view.dataset.task.target, items, view.dataset.num_candidates, view.statistics.basis)
    graph = with_session(ranker.builder(request.edit).graph, user, *session)
    return request._replace(edit=EditedGraph(graph, user))


def top_lists(
    ranker: Ranker, request: Request, k: int, closed: Closed | None = None, shape: Shape = UNSHAPED
) -> Listed:
    """Each question's `k` best answers, or fewer."""
    dataset, graph = ranker.view.dataset, ranker.builder(request.edit).graph
    pairs = AnswerSets.of(closed.pairs, dataset) if closed and len(closed.pairs) else None
    likeness = Likeness(ranker.view.graph, dataset)

    def pick(scored: Scored) -> list[Listed]:
        heads, relations = request.heads[scored.rows], request.relations[scored.rows]
        if closed:
            scored.allowed[:, closed.items] = False
        if pairs is not None:
            pairs.mask_answers(scored.allowed, heads, relations)
        if closed and closed.own_items:
            places, edges = graph.edges_from(heads)
            own = graph.of_edges("neighbours", edges)
            is_item = own < dataset.num_candidates
            scored.allowed[places[is_item], own[is_item]] = False
        rows = zip(scored.rows, open_scores(scored), scored.batch.counts, strict=False)
        return [Listed.of(row, *shaped_list(s, n, k, shape, likeness)) for row, s, n in rows]

    nothing = Listed.of(0, np.zeros(0, int), np.zeros(0, np.float32))
    lists = (listed for batch in ranker.map(pick, *request) for listed in batch)
    return Listed(*map(np.concatenate, zip(nothing, *lists, strict=True)))


def similar_list(view: View, item: int, allowed: np.ndarray, k: int, shape: Shape) -> Listed:
    """The `k` of the `allowed` [candidate] that are most like an item. A score is a likeness."""
    likeness = Likeness(view.graph, view.dataset)
    estimates = np.log(likeness.nearness(item) + LEAST_LIKENESS)
    estimates += 0 if shape.boosts is None else shape.boosts
    near = first_places(np.where(allowed, estimates, -np.inf), k + COMPARED)
    near = near[allowed[near]]
    scores = np.full(len(allowed), -np.inf)
    scores[near] = np.log(likeness.between(np.array([item]), near)[0] + LEAST_LIKENESS)
    return likest(view, scores, k, shape)


def likest(view: View, log_likeness: np.ndarray, k: int, shape: Shape) -> Listed:
    counts = view.graph.counts(view.dataset.task.target)[: len(log_likeness)]
    nodes, shaped = shaped_list(log_likeness, counts, k, shape, Likeness(view.graph, view.dataset))
    return Listed.of(0, nodes, np.exp(shaped))


def open_scores(scored: Scored) -> np.ndarray:
    """[query, candidate]: -inf for those that may not be given."""
    count = len(scored.rows)
    return np.where(scored.allowed[:count], np.fmax(scored.scores[:count], LOWEST), -np.inf)


def best(scored: Scored, k: int) -> tuple[np.ndarray, np.ndarray]:
    """[query, k] candidates and their scores, best first; -inf pads a list that runs out."""
    scores = open_scores(scored)
    nodes = np.stack([first_places(row, k) for row in scores])
    return nodes, np.take_along_axis(scores, nodes, 1)
