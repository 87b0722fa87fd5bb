"""The paths and likenesses behind an answer, kept only if its score falls without them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from kg_gcnr_jax.explaining.paths import KINDS, PathFinder, ways_between
from kg_gcnr_jax.explaining.reasons import by_text
from kg_gcnr_jax.explaining.resemblances import Resemblance, ResemblanceFinder
from kg_gcnr_jax.explaining.wording import KNOWN, PRUNED, Path, describe, spell_out
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.overlay import without_steps
from kg_gcnr_jax.networks.scorer import log_total, open_counts
from kg_gcnr_jax.ranking.ranker import EditedGraph, Ranker, Request, Scored
from kg_gcnr_jax.ranking.shortlists import Shortlisting
from kg_gcnr_jax.sampling.content import ContentQuestions, Link

SHOWN = 3  # Paths for each answer.
LEAST_FALL = 1e-4  # Of an answer's log probability, without a path.
LEAST_LIKENESS_FALL = 0.01  # Nearly every answer is a little like something.

Trial = dict[int, Path]  # By answer's place: paths with one first step, taken out together.


class Explanation(NamedTuple):
    text: str
    paths: list[list[list[str]]]


@dataclasses.dataclass(frozen=True)
class Explainer:
    """Explains the answers to one question."""

    ranker: Ranker
    edit: EditedGraph  # The head, and the graph that it was answered on.
    relation: int
    listed: np.ndarray  # The answers that it will be asked about, for its shortlist.
    among: np.ndarray | None = None
    text: str = ""  # What the answers were asked to match.

    def explain(self, answers: np.ndarray) -> list[Explanation]:
        return self._with_words(answers, list(map(self._worded, self.strongest_paths(answers))))

    def explain_any(self, answers: np.ndarray) -> list[Explanation]:
        """Like `explain`, but also for answers that the graph holds, or that pruning dropped."""
        head, graph, found = int(self.edit.head), self.edit.graph, []
        for answer, paths in zip(answers.tolist(), self.strongest_paths(answers), strict=True):
            if answer < len(self._known) and self._known[answer]:
                found.append(self._worded([((head, int(self.relation), answer),)], KNOWN))
            elif answer == graph.spare_node or self._paths_to(answer):
                found.append(self._worded(paths))
            else:
                pinned = ways_between(graph, head, answer, self._longest)
                wider = dataclasses.replace(self, edit=self.edit._replace(pinned=pinned))
                (paths,) = wider.strongest_paths(np.array([answer]), -np.inf)
                found.append(self._worded(paths, PRUNED))
        return self._with_words(answers, found)

    def _with_words(self, answers: np.ndarray, by_paths: list[Explanation]) -> list[Explanation]:
        """What each answer matches and what it is like go before its paths."""
        found, resemblances = [], self.resemblances(answers)
        for answer, (text, paths), own in zip(answers, by_paths, resemblances, strict=True):
            likes = (self._finder.describe(one, not paths) for one in own if self._finder)
            words = [*filter(None, (self._match(answer), next(filter(None, likes), "")))]
            found.append(Explanation("; ".join(words + [text] * bool(paths or not words)), paths))
        return found

    def _match(self, answer: int) -> str:
        match = by_text(self.ranker.view.dataset, answer, self.text) if self.text else ""
        return match[:1].lower() + match[1:]

    def resemblances(self, answers: np.ndarray) -> list[list[Resemblance]]:
        """For each answer, the likenesses whose removal lowers its score; the history's first."""
        found: list[list[Resemblance]] = [[] for _ in answers]
        is_open = ~np.append(self._known, True).take(answers, mode="clip")
        places = np.flatnonzero(is_open)
        columns = self._columns(answers[places])
        for trial in self._finder.trials(answers[places]) if self._finder else ():
            falls = self._whole - self.scores_unlike([one.link for one in trial.values()])
            # All the answers fall at once, which lifts every rival by the same amount.
            rivals = np.delete(falls, columns[list(trial)])
            falls -= np.median(rivals) if len(rivals) else 0
            for at, resemblance in trial.items():
                if falls[columns[at]] > LEAST_LIKENESS_FALL:
                    found[places[at]].append(resemblance)
        return found

    def _worded(self, paths: list[Path], remark: str = "") -> Explanation:
        dataset = self.ranker.view.dataset
        text = describe(paths, self.edit.graph, dataset)
        text = f"{remark}; {text}" if remark and paths else text
        return Explanation(text, [spell_out(path, dataset) for path in paths])

    def strongest_paths(
        self, answers: np.ndarray, least_fall: float = LEAST_FALL
    ) -> list[list[Path]]:
        """For each answer, the paths whose removal lowers its score, the largest fall first."""
        trials = _trials(list(map(self._paths_to, answers.tolist())))
        whole, removals = self._whole, [sum(trial.values(), ()) for trial in trials]
        without = map(self.scores_without, removals)
        falls: list[dict[Path, float]] = [{} for _ in answers]
        columns = self._columns(answers)
        for trial, scores in zip(trials, without, strict=True):
            for place, path in trial.items():
                if (fall := whole[columns[place]] - scores[columns[place]]) > least_fall:
                    falls[place][path] = fall
        return [sorted(found, key=found.__getitem__, reverse=True)[:SHOWN] for found in falls]

    def scores_without(self, path: Path) -> np.ndarray:
        """Log probabilities among the same rivals, which a removed like does not join.

        The content score stays as it is, since likenesses have trials of their own.
        """
        steps = np.array([*dict.fromkeys(path)], int).reshape(-1, 3)
        graph = without_steps(self.edit.graph, self.edit.head, steps)
        scored = self._score(graph, Shortlisting(fixed=self._first.shortlist))
        return self._among_rivals(scored.scores)

    def scores_unlike(self, links: Sequence[Link]) -> np.ndarray:
        """The same, if these pairs of candidates had nothing in common."""
        assert self._content is not None
        first, scorer, size = self._first, self.ranker.scorer, len(self._known)
        changed = self._content.without(links).evidence.items()
        content = {name: found.at(first.shortlist.columns, size) for name, found in changed}
        batch = first.batch._replace(content=content)
        evidence = first.evidence | scorer.evidence(None, None, batch, np)
        scores: Any = scorer.log_probabilities(self.ranker.params["mix"], evidence, batch, np)
        return self._among_rivals(scores)

    def _score(self, graph: Graph, shortlisting: Shortlisting) -> Scored:
        edit = self.edit._replace(graph=graph, held_content=self._content)
        request = Request(*self._question, self._rivals, edit, shortlisting=shortlisting)
        return next(self.ranker.map(lambda scored: scored, *request))

    def _among_rivals(self, scores: np.ndarray) -> np.ndarray:
        return (scores - log_total(scores, open_counts(self._first.batch, np), np))[0]

    def _columns(self, answers: np.ndarray) -> np.ndarray:
        """Where the scores of these are."""
        return self._first.shortlist.places(answers[None])[0]

    @functools.cached_property
    def _first(self) -> Scored:
        return self._score(self.edit.graph, Shortlisting(self.listed[None]))

    @functools.cached_property
    def _whole(self) -> np.ndarray:
        return self._among_rivals(self._first.scores)

    @functools.cached_property
    def _content(self) -> ContentQuestions | None:
        builder = self.ranker.builder(self.edit)
        return builder.content(builder.walk(*self._question))

    @functools.cached_property
    def _finder(self) -> ResemblanceFinder | None:
        return ResemblanceFinder(self._content) if self._content else None

    @functools.cached_property
    def _paths_to(self) -> Callable[[int], list[Path]]:
        builder = self.ranker.builder(self.edit._replace(held_content=self._content))
        subgraphs = builder.subgraphs(*self._question, self.among)
        finder = PathFinder(jax.tree.map(lambda x: x[0], subgraphs), self._longest)
        return functools.cache(finder.paths_to)

    @property
    def _longest(self) -> int:
        return self.ranker.view.config.paths.layers

    @functools.cached_property
    def _known(self) -> np.ndarray:
        return self.ranker.builder(self.edit).known(*self._question)[0]

    @functools.cached_property
    def _rivals(self) -> np.ndarray:
        return ~self._known if self.among is None else ~self._known & self.among

    @property
    def _question(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array([self.edit.head]), np.array([self.relation])


def _trials(paths: list[list[Path]]) -> list[Trial]:
    """Groups the answers' paths by first step, the likeliest of each answer first.

    With its first step gone, the rest of a path hardly bears on another answer. So one scoring
    serves a group, and each answer after the first adds just one trial to the most there may be.

    >>> to_4, to_5 = ((0, 0, 1), (1, 0, 4)), ((0, 0, 1), (1, 0, 5))
    >>> _trials([[to_4], [to_5]]) == [{0: to_4, 1: to_5}]
    True
    """
    groups: dict[tuple, Trial] = {}
    for likelihood in range(KINDS):
        for place, own in enumerate(paths):
            for path in own[likelihood : likelihood + 1]:
                turn = sum(other[0] == path[0] for other in own[:likelihood])
                groups.setdefault((path[0], turn), {})[place] = path
    return list(groups.values())[: KINDS + len(paths) - 1]


def explanations(
    ranker: Ranker,
    request: Request,
    questions: np.ndarray,
    answers: np.ndarray,
    listed: bool = True,
) -> dict[str, list]:
    """The `explanation` and `paths` columns for answers, each to one of the asked questions.

    Answers that the model has not `listed` itself may be known already, or pruned.
    """
    found: list[Any] = [None] * len(answers)
    order = np.argsort(questions, kind="stable")
    for rows in filter(len, np.split(order, np.flatnonzero(np.diff(questions[order])) + 1)):
        head, relation = request.heads[questions[rows[0]]], request.relations[questions[rows[0]]]
        edit = request.edit or EditedGraph(ranker.view.graph, head)
        text = request.wish.text if request.wish else ""
        explainer = Explainer(ranker, edit, relation, answers[rows], request.among, text)
        explained = (explainer.explain if listed else explainer.explain_any)(answers[rows])
        for row, explanation in zip(rows, explained, strict=True):
            found[row] = explanation
    return {"explanation": [one.text for one in found], "paths": [one.paths for one in found]}
