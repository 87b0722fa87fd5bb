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
from kg_gcnr_jax.ranking.shortlists import LONGEST_LIST, TRUSTED_PLACES, Shortlisting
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
    likeness, depth = Likeness(ranker.view.graph, dataset), k + POOL * bool(shape.diversity)

    def still_open(heads: np.ndarray, relations: np.ndarray) -> np.ndarray:
        is_open = np.ones((len(heads), dataset.num_candidates), bool)
        if closed:
            is_open &= ~closed.items
        if pairs is not None:
            pairs.mask_answers(is_open, heads, relations)
        if closed and closed.own_items:
            places, edges = graph.edges_from(heads)
            own = graph.of_edges("neighbours", edges)
            is_item = own < dataset.num_candidates
            is_open[places[is_item], own[is_item]] = False
        return is_open

    def pick(scored: Scored) -> list[Listed | None]:
        """None for a question whose shortlist is not enough."""
        asked, columns = scored.batch.queries, scored.shortlist.columns
        scored.allowed[:] &= scored.shortlist.of(still_open(asked.heads, asked.relations))
        are_enough, lists = _are_deep_enough(scored, depth), []
        for row, scores in enumerate(open_scores(scored)):
            candidates = None if columns is None else columns[row]
            found = shaped_list(scores, scored.batch.counts[row], k, shape, likeness, candidates)
            lists.append(Listed.of(scored.rows[row], *found) if are_enough[row] else None)
        return lists

    def lists_for(request: Request) -> list[Listed | None]:
        return [listed for batch in ranker.map(pick, *request) for listed in batch]

    # A filter, a wish or a boost can bring any candidate to the top.
    is_plain = request.among is None and shape.boosts is None and not shape.novelty
    is_short = is_plain and k <= LONGEST_LIST
    lists = lists_for(request._replace(shortlisting=Shortlisting() if is_short else None))
    again = np.flatnonzero([listed is None for listed in lists])
    exact = request._replace(heads=request.heads[again], relations=request.relations[again])
    for question, listed in zip(
        again.tolist(), lists_for(exact) if len(again) else (), strict=True
    ):
        lists[question] = listed and Listed.of(question, listed.answers, listed.scores)
    nothing = Listed.of(0, np.zeros(0, int), np.zeros(0, np.float32))
    return Listed(*map(np.concatenate, zip(nothing, *filter(None, lists), strict=True)))


def _are_deep_enough(scored: Scored, depth: int) -> np.ndarray:
    """[query]: whether the places that can be trusted hold `depth` answers that may be given."""
    if scored.shortlist.stands_for is None:
        return np.ones(len(scored.scores), bool)
    is_rival = ~scored.batch.known & (scored.shortlist.stands_for > 0)
    scores = np.where(is_rival, scored.scores, -np.inf)
    last = min(TRUSTED_PLACES, scores.shape[1])
    is_trusted = scores >= np.partition(scores, -last)[:, -last, None]
    return (is_trusted & scored.allowed).sum(1) >= depth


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
