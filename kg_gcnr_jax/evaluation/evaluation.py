"""Scores held-out rows, with baselines on the same graph, exclusions and candidates."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.edges import Edges, latest
from kg_gcnr_jax.dataset.task import BLANK, FACT
from kg_gcnr_jax.evaluation import baselines
from kg_gcnr_jax.evaluation.held_out import HeldOut
from kg_gcnr_jax.evaluation.methods import PREDICTIONS, SCORES, Method, to_compare
from kg_gcnr_jax.evaluation.predictions import read_predictions
from kg_gcnr_jax.evaluation.ranks import ranks_of, rivals_of
from kg_gcnr_jax.evaluation.results import LabelledPairs, Lists, Ranks
from kg_gcnr_jax.evaluation.summary import NO_LIKES, Evaluation
from kg_gcnr_jax.ranking.probabilities import pair_probabilities
from kg_gcnr_jax.ranking.ranker import Ranker, Scored

ALL, REPEAT, NEW = "", "repeat items", "new items"


def evaluate(
    held: HeldOut,
    depth: int,
    methods: Mapping[str, Method] | None = None,
    among: np.ndarray | None = None,
    predictions: Any = None,
) -> Evaluation:
    """Metrics can be taken at any k up to `depth`. By default, `methods` are all there are."""
    job = _Recommending if held.ranker.view.dataset.task.judges_lists else _Completing
    test, notes = job(held, among), list(held.notes)
    theirs, about = {}, dict[str, Any]()
    if predictions is not None:
        dataset = held.ranker.view.dataset
        theirs[PREDICTIONS] = read_predictions(predictions, dataset, test.spelt(), notes)
    if methods is None:
        methods, about = to_compare(held.ranker)
    found = test.run({**theirs, **methods}, depth)
    about = {"part": held.part, "rows": len(held.true)} | found.about | about
    about |= {"scored": PREDICTIONS} if theirs else {}
    about |= {"note": " ".join(notes)} if notes else {}
    return dataclasses.replace(found, about=about, pairs=None if theirs else found.pairs)


def _within_reach(answers: np.ndarray, among: np.ndarray | None, size: int) -> np.ndarray:
    listed = np.ones(size, bool) if among is None else among
    return np.append(listed, False)[np.minimum(answers, size)]


class _Completing:
    """Asks for both ends of each fact."""

    def __init__(self, held: HeldOut, among: np.ndarray | None) -> None:
        self.held, self.among, self.dataset = held, among, held.ranker.view.dataset
        askable = self.dataset.is_target(held.true)
        questions = AnswerSets.of(held.true[askable], self.dataset)
        reached = _within_reach(questions.answers, among, self.dataset.num_candidates)
        backward = questions.relations[questions.owners] >= len(self.dataset.relations)
        self.ends = "both"
        # Candidates such as the drugs answer one direction; the other would be all misses.
        if among is not None and reached[backward].any() != reached[~backward].any():
            self.ends = "heads" if reached[backward].any() else "tails"
            questions = questions.only(backward == (self.ends == "heads"))
        self.questions = questions[np.flatnonzero(questions.sizes)]
        self.unasked = (2 if self.ends == "both" else 1) * int(np.sum(~askable))

    def spelt(self) -> list[tuple[str, ...]]:
        names, questions = self.dataset.relations.ids, self.questions
        return [
            (head, names[row], BLANK)
            if row < len(names)
            else (BLANK, names[row - len(names)], head)
            for head, row in zip(self.held.ids(questions.heads), questions.relations, strict=True)
        ]

    def run(self, methods: Mapping[str, Method], _: int) -> Evaluation:
        dataset, ranker, owners = self.dataset, self.held.ranker, self.questions.owners
        heads = np.minimum(self.questions.heads, dataset.num_nodes)
        reached = _within_reach(self.questions.answers, self.among, dataset.num_candidates)
        questions = dataclasses.replace(self.questions, heads=heads).only(reached)
        parts = (dataset.valid, dataset.with_valid, dataset.test, dataset.with_test)
        true = AnswerSets.no_rivals(sum(parts, dataset.train), dataset)

        def observe(scored: Scored) -> np.ndarray:
            asked = questions[scored.rows]
            rivals = rivals_of(asked, scored, true)
            scores = [method(scored) for method in methods.values()]
            is_of_a_kind_taken = ranker.view.kinds_taken(asked.relations)
            can_be_given = is_of_a_kind_taken[asked.owners, asked.answers]
            ranks = [np.where(can_be_given, _ranks(asked, one, rivals), np.inf) for one in scores]
            has_list = [(one.max(1) > -np.inf)[asked.owners] for one in scores]
            return np.stack([*ranks, *has_list, rivals.sum(1)[asked.owners] + 1])

        batches = ranker.map(observe, heads, questions.relations, self.among)
        # The facts of a relation that cannot be asked come last.
        found = np.zeros((2 * len(methods) + 1, len(reached) + self.unasked))
        found[: len(methods)] = np.inf
        found[:, np.flatnonzero(reached)] = np.hstack([found[:, :0], *batches])
        count = found.shape[1]
        return Evaluation(
            about={"answers": count, "unreachable": count - int(reached.sum()), "ends": self.ends},
            results=dict(zip(methods, map(Ranks, found, found[len(methods) :] > 0), strict=False)),
            histories=np.pad(ranker.view.graph.degrees[heads[owners]], (0, self.unasked)),
            questions=np.append(owners, len(heads) + np.arange(self.unasked)),
            rows=self._rows(candidates=found[-1, : len(owners)].astype(int)),
        )

    def _rows(self, candidates: np.ndarray) -> dict[str, Any]:
        spelt, owners = self.spelt(), self.questions.owners
        asked = {name: [spelt[owner][place] for owner in owners] for place, name in enumerate(FACT)}
        return {**asked, "answer": self.held.ids(self.questions.answers), "candidates": candidates}


def _ranks(asked: AnswerSets, scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    if not len(asked.answers):
        return np.zeros(0)
    listed = scores[asked.owners, asked.answers] != -np.inf
    return np.where(listed, ranks_of(asked, scores, rivals), np.inf)


class _Recommending:
    """Asks for each user's list, and where items repeat, for their own and the new items apart."""

    def __init__(self, held: HeldOut, among: np.ndarray | None) -> None:
        self.held, self.among, self.dataset = held, among, held.ranker.view.dataset
        self.users = np.union1d(held.true.heads, held.false.heads)
        self.true, self.false = self._by_user(held.true), self._by_user(held.false)

    def spelt(self) -> list[tuple[str, ...]]:
        return [(user,) for user in self.held.ids(self.users)]

    def run(self, methods: Mapping[str, Method], depth: int) -> Evaluation:
        dataset, ranker, among, true = self.dataset, self.held.ranker, self.among, self.true
        heads, likes = np.minimum(self.users, dataset.num_nodes), baselines.likes_of(ranker.view)
        catalogue = dataset.num_candidates if among is None else max(int(among.sum()), 1)
        item_likes = np.append(likes.sum(0), 0).astype(int)  # The last is an unknown item's.

        def observe(scored: Scored) -> tuple[LabelledPairs, dict[tuple[str, str], Lists]]:
            lists, sorts = {}, {ALL: (true[scored.rows], scored.allowed)}
            if dataset.task.repeats:
                sorts |= _own_and_new(*sorts[ALL], likes[scored.batch.queries.heads].toarray() > 0)
            is_new = item_likes.take(sorts[ALL][0].answers, mode="clip") == 0
            if is_new.any():
                sorts[NO_LIKES] = (
                    sorts[ALL][0].only(is_new),
                    scored.allowed & (item_likes[:-1] == 0),
                )
            for name, method in methods.items():
                scores = method(scored)
                listed = scores != -np.inf
                for sort in [ALL] if name in SCORES else sorts:
                    asked, allowed = sorts[sort]
                    one = scored._replace(scores=scores, allowed=allowed & listed)
                    lists[sort, name] = Lists.of(one, asked, depth, catalogue)
            return _pairs(ranker, scored, true, self.false if len(self.held.false) else None), lists

        pairs, batches = zip(*ranker.map(observe, heads, true.relations, among), strict=True)
        sorts, liking = _by_sort(batches), np.flatnonzero(true.sizes)
        reached = _within_reach(true.answers, among, dataset.num_candidates)
        return Evaluation(
            about={
                "users": len(liking),
                "unreachable": int(np.sum(~reached)),
                "negatives": "zero labels" if len(self.held.false) else "drawn evenly",
            },
            results=sorts.pop(ALL),
            new_items=sorts.pop(NO_LIKES, {}),
            item_likes=item_likes,
            wanted=true[liking],
            histories=likes.sum(1)[heads[liking]].astype(int),
            questions=np.arange(len(liking)),
            rows={"user": self.held.ids(self.users[liking]), "wanted": true.sizes[liking]},
            pairs=LabelledPairs(*map(np.concatenate, zip(*pairs, strict=True))),
            sorts=sorts,
        )

    def _by_user(self, edges: Edges) -> AnswerSets:
        """One question for each of the users, with or without answers."""
        edges = edges[latest(edges)]
        offsets = np.append(np.searchsorted(edges.heads, self.users), len(edges))
        relations = np.full(len(self.users), self.dataset.task.target)
        return AnswerSets(self.users, relations, offsets, edges.tails)


def _by_sort(batches: Sequence[dict[tuple[str, str], Lists]]) -> dict[str, dict[str, Lists]]:
    """Each method's lists, of the users who want an item of that sort."""
    sorts: dict[str, dict[str, Lists]] = {}
    for sort, name in dict.fromkeys(key for batch in batches for key in batch):
        lists = Lists.joined([batch[sort, name] for batch in batches if (sort, name) in batch])
        if lists.wanted.any():
            sorts.setdefault(sort, {})[name] = lists[np.flatnonzero(lists.wanted)]
    return sorts


def _own_and_new(
    asked: AnswerSets, allowed: np.ndarray, own: np.ndarray
) -> dict[str, tuple[AnswerSets, np.ndarray]]:
    known = asked.answers < own.shape[1]
    again = own[asked.owners, asked.answers * known] & known
    return {REPEAT: (asked.only(again), allowed & own), NEW: (asked.only(~again), allowed & ~own)}


def _pairs(
    ranker: Ranker, scored: Scored, true: AnswerSets, false: AnswerSets | None
) -> LabelledPairs:
    likes = true[scored.rows]
    others = _drawn(scored, likes) if false is None else false[scored.rows]
    owners, items = np.r_[likes.owners, others.owners], np.r_[likes.answers, others.answers]
    probabilities = pair_probabilities(ranker, scored, owners, items)
    return LabelledPairs(probabilities, np.arange(len(items)) < len(likes.answers))


def _drawn(scored: Scored, likes: AnswerSets) -> AnswerSets:
    """For each like, one of the items that the user could be given and is not known to like."""
    free = scored.allowed[: len(likes)] & ~likes.labels(np.arange(scored.allowed.shape[1]))
    sizes, rng = likes.sizes * free.any(1), np.random.default_rng(scored.rows[0])
    items = [rng.choice(np.flatnonzero(row), size) for row, size in zip(free, sizes, strict=True)]
    offsets = np.append(0, np.cumsum(sizes))
    return dataclasses.replace(likes, offsets=offsets, answers=np.concatenate(items))
