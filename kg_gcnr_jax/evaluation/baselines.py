"""Classical recommenders that see the likes and no other edge, tuned on the valid part."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import scipy.linalg
import scipy.sparse

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.evaluation.results import Lists
from kg_gcnr_jax.ranking.ranker import Scored
from kg_gcnr_jax.ranking.view import View
from kg_gcnr_jax.threads import map_ahead

Settings = dict[str, float]
Grid = dict[str, tuple[float, ...]]  # Each setting's values; the search starts at the first.
Scores = Callable[[np.ndarray], np.ndarray]  # From users' rows to [user, item] scores.
Matrix: TypeAlias = scipy.sparse.csr_array

# EASE decomposes a square of the shorter side of the likes, and keeps that many factors per item.
MOST_FACTORS, MOST_CELLS = 5000, 10**8
TUNING_USERS, TUNING_BATCH = 2000, 64
TUNING_DEPTH = 100  # NDCG this deep varies less by chance than at 10, so it picks better.
# With times. 0 turns each off: the fading of a history, per later like, and the weight on trends.
TIME_GRID: Grid = {"fading": (0, 0.01, 0.03, 0.08, 0.15, 0.3, 0.6), "trend": (0, 0.25, 0.5, 1)}
TREND_SHARE = 0.1  # A like's part in a trend fades over this share of all likes.
HALF_LIFE_DAYS = 60  # Of a purchase, in buying again.


class Ease:
    """Steck's item-item ridge regression, from one decomposition that serves every penalty.

    With `H = X' (X X' + penalty)^-1 X`, the weight of item i for item j is `H_ij / (1 - H_jj)`.
    """

    name = "ease"

    def __init__(self, likes: Matrix) -> None:
        likes = likes[np.flatnonzero(likes.sum(1))]
        self.items = np.flatnonzero(likes.sum(0))
        likes = likes[:, self.items]
        by_user = likes.shape[0] < likes.shape[1]
        gram = (likes @ likes.T if by_user else likes.T @ likes).toarray()
        values, vectors = scipy.linalg.eigh(gram, overwrite_a=True, driver="evd")
        self.values = np.maximum(values, 0)
        self.factors = likes.T @ vectors if by_user else vectors * np.sqrt(self.values)
        self.factors = np.ascontiguousarray(self.factors)

    @staticmethod
    def grid() -> Grid:
        penalties = (100, 1, 3, 10, 25, 50, 200, 400, 800, 1600, 4000, 10_000)
        return {"penalty": penalties, "discount": (0, -0.4, -0.2, -0.1, 0.1, 0.2, 0.3, 0.5)}

    def scorer(self, settings: Settings) -> Callable[[Matrix], np.ndarray]:
        shrink = 1 / (self.values + settings["penalty"])
        own = np.einsum("if,if,f->i", self.factors, self.factors, shrink)

        def score(histories: Matrix) -> np.ndarray:
            tastes = histories[:, self.items] @ self.factors * shrink
            scores = np.zeros(histories.shape, np.float32)
            scores[:, self.items] = tastes @ self.factors.T / (1 - own)
            return scores

        return score


class Rp3Beta:
    """Paudel and others' walk of three steps, taken afresh for each user, with no item table."""

    name = "rp3beta"

    def __init__(self, likes: Matrix) -> None:
        self.likes, self.liked_by = likes, likes.T.tocsr()

    @staticmethod
    def grid() -> Grid:
        powers = (0.5, 0, 0.25, 0.75, 1, 1.25)
        discounts = (0.2, -0.6, -0.4, -0.2, 0, 0.1, 0.3, 0.4, 0.5, 0.7)
        return {"discount": discounts, "item_power": powers, "user_power": powers}

    def scorer(self, settings: Settings) -> Callable[[Matrix], np.ndarray]:
        to_users = _damped(self.liked_by, settings["item_power"])
        to_items = _damped(self.likes, settings["user_power"])
        return lambda histories: (histories @ to_users @ to_items).toarray()


def _damped(likes: Matrix, power: float) -> Matrix:
    return scipy.sparse.diags_array(np.maximum(likes.sum(1), 1) ** -power).tocsr() @ likes


Method = type[Ease] | type[Rp3Beta]


@dataclasses.dataclass(frozen=True)
class Classical:
    """One of the methods, fitted to the likes of a view."""

    method: Method
    view: View

    def scorer(self, settings: Settings) -> Scores:
        score = self._fitted.scorer(settings)
        histories = likes_of(self.view, settings.get("fading", 0))
        counts = self._likes.sum(0)
        trend = self._trend(counts) ** settings.get("trend", 0)
        weights = trend * np.maximum(counts, 1) ** -settings["discount"]
        # Popularity orders what the method cannot, such as everything for a user with no likes.
        prior = 1e-9 * trend * counts / max(counts.max(), 1)
        return lambda users: (score(histories[users]) * weights + prior).astype(np.float32)

    @functools.cached_property
    def _fitted(self) -> Ease | Rp3Beta:
        return self.method(self._likes)

    @functools.cached_property
    def _likes(self) -> Matrix:
        return likes_of(self.view)

    def _trend(self, counts: np.ndarray) -> np.ndarray:
        """How much of each item's popularity is recent, against the average item's."""
        edges = self.view.edges
        edges = edges[self.view.dataset.is_target(edges) & np.isfinite(edges.times)]
        later = 1 - np.searchsorted(np.sort(edges.times), edges.times, "right") / (len(edges) or 1)
        recent = np.bincount(edges.tails, np.exp(-later / TREND_SHARE), len(counts))
        return ((recent / TREND_SHARE + 1) / (counts + 1)).astype(np.float32)


def likes_of(view: View, fading: float = 0) -> Matrix:
    """[node, item], with a row for the spare node. The view must have no overlay."""
    graph, dataset, lists = view.graph, view.dataset, view.graph.base
    liked = np.isin(lists.relations, dataset.task.targets)
    users = np.repeat(np.arange(graph.spare_node + 1, dtype=np.int32), graph.degrees)[liked]
    weights = np.exp(-fading * lists.lags[liked], dtype=np.float32)
    shape = (graph.spare_node + 1, dataset.num_candidates)
    return Matrix((weights, (users, lists.neighbours[liked])), shape=shape)


def bought_again(view: View) -> Matrix:
    """[node, item]: how often each user had each item, with older times counting less."""
    dataset = view.dataset
    likes = view.edges[dataset.is_target(view.edges)]
    ages = np.nan_to_num(np.nanmax(likes.times) - likes.times) / (HALF_LIFE_DAYS * 86_400)
    shape = (dataset.num_nodes + 1, dataset.num_candidates)
    return Matrix((np.exp2(-np.minimum(ages, 1000)), (likes.heads, likes.tails)), shape=shape)


def method_for(view: View) -> Method:
    likes = likes_of(view)
    items, users = (np.count_nonzero(likes.sum(axis)) for axis in (0, 1))
    factors = min(items, users)
    return Ease if 0 < factors <= MOST_FACTORS and factors * items <= MOST_CELLS else Rp3Beta


def tuned(view: View) -> tuple[str, Settings, Scores]:
    """The name, settings and scorer of the classical method for `view`."""
    dataset, method = view.dataset, method_for(view)
    for_valid = Classical(method, View.of(dataset, view.statistics, view.config, "valid"))
    grid = method.grid() | (TIME_GRID if dataset.task.timed else {})
    settings = best_settings(for_valid.view, for_valid.scorer, grid)
    same_graph = not len(view.known.later) and len(view.edges) == len(for_valid.view.edges)
    final = for_valid if same_graph else Classical(method, view)
    return method.name, settings, final.scorer(settings)


def best_settings(
    view: View, scorer: Callable[[Settings], Scores], grid: Grid, among: np.ndarray | None = None
) -> Settings:
    """Moves one setting at a time to a neighbouring value, while NDCG on valid users rises."""
    dataset, best = view.dataset, {name: values[0] for name, values in grid.items()}
    questions = AnswerSets.of(dataset.valid, dataset)
    questions = questions[np.random.default_rng(0).permutation(len(questions))[:TUNING_USERS]]

    @functools.cache
    def quality(*values: float) -> float:
        return _ndcg(view, scorer(dict(zip(grid, values, strict=True))), questions, among)

    while len(questions):
        step = max([best, *_neighbours(best, grid)], key=lambda one: quality(*one.values()))
        if step == best:
            break
        best = step
    return best


def _neighbours(settings: Settings, grid: Grid) -> Iterator[Settings]:
    for name, value in settings.items():
        values = sorted(grid[name])
        place = values.index(value)
        yield from (settings | {name: near} for near in values[max(place - 1, 0) : place + 2])


def _ndcg(view: View, score: Scores, questions: AnswerSets, among: np.ndarray | None) -> float:
    def lists(start: int) -> Lists:
        rows = np.arange(start, min(start + TUNING_BATCH, len(questions)))
        asked = questions.heads[rows], questions.relations[rows]
        allowed = ~view.builder.known(*asked) & (True if among is None else among)
        view.closed.mask_answers(allowed, *asked)
        scored = Scored(rows, None, None, score(asked[0]), allowed)  # type: ignore[arg-type]
        return Lists.of(scored, questions[rows], TUNING_DEPTH, view.dataset.num_candidates)

    batches = map_ahead(lists, range(0, len(questions), TUNING_BATCH))
    return float(Lists.joined([*batches]).values(TUNING_DEPTH)[f"ndcg@{TUNING_DEPTH}"].mean())
