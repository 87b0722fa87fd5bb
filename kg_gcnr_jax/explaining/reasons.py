"""One short reason for each answer, in words that a customer can be shown."""

import dataclasses
import functools
from collections.abc import Iterable

import jax
import numpy as np

from kg_gcnr_jax.content.searching import matched_words, shared_words
from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.explaining.paths import PathFinder
from kg_gcnr_jax.explaining.wording import Path, display_name, relation_name
from kg_gcnr_jax.graph.graph import Graph
from kg_gcnr_jax.graph.likeness import Likeness, amounts
from kg_gcnr_jax.graph.repeats import REPEAT_COLUMNS
from kg_gcnr_jax.ranking.ranker import Ranker, Request

LONGEST_NAME = 60
LATEST, LEAST_LIKENESS = 8, 0.1  # Of a user's items, for one to be named where no path was found.
WORTH_A_LOOK = "Worth a look"


def reasons(
    ranker: Ranker, request: Request, question: int, answers: list[int], tested: list[list[Path]]
) -> list[str]:
    """From an answer's `tested` paths, or else from the weightiest that the model was shown."""
    builder, asked = ranker.builder(request.edit), slice(question, question + 1)

    @functools.cache
    def finder() -> PathFinder:
        subgraphs = builder.subgraphs(request.heads[asked], request.relations[asked], request.among)
        return PathFinder(jax.tree.map(lambda x: x[0], subgraphs), builder.config.paths.layers)

    words = Reasons(builder.graph, builder.dataset)
    found = {
        answer: words.first(paths)
        or words.first(finder().paths_to(answer))
        or (by_text(builder.dataset, answer, request.wish.text) if request.wish else "")
        for answer, paths in zip(answers, tested, strict=True)
    }
    if lacking := [answer for answer in answers if not found[answer]]:
        head, relation = int(request.heads[question]), int(request.relations[question])
        found |= zip(lacking, words.without_paths(head, relation, lacking), strict=True)
    return list(found.values())


def by_text(dataset: Dataset, answer: int, text: str) -> str:
    words = matched_words(dataset, answer, text)
    return f"Matches {', '.join(words)}" if words else "Its name is spelt like the text"


@dataclasses.dataclass(frozen=True)
class Reasons:
    graph: Graph
    dataset: Dataset

    def first(self, paths: Iterable[Path]) -> str:
        """From the first path that a person would accept; empty if there is none."""
        word = self._of_fact if self.dataset.task.both_ends else self._of_item
        telling = (path for path in paths if not any(self._is_amount(step[1]) for step in path))
        return next(map(word, telling), "")

    def without_paths(self, head: int, relation: int, answers: list[int]) -> list[str]:
        """By the likest of the user's latest items, or failing that by popularity."""
        own = self.graph.answers(head, relation)[: 0 if self.dataset.task.both_ends else LATEST]
        counts = self.graph.counts(relation)
        is_common = counts[answers] > counts.sum() / max(np.count_nonzero(counts), 1)
        if self.dataset.task.both_ends:
            return [
                "A common answer" if one else "Resembles the known answers" for one in is_common
            ]
        found = ["A popular choice" if one else WORTH_A_LOOK for one in is_common]
        likeness = Likeness(self.graph, self.dataset).between(np.array(answers), own)
        likeness[np.equal.outer(answers, own)] = 0
        for place in np.flatnonzero(likeness.max(1, initial=0) >= LEAST_LIKENESS):
            found[place] = self.alike(own[likeness[place].argmax()], answers[place], by_users=True)
        return found

    def alike(self, item: int, other: int, by_users: bool = False) -> str:
        """By the rarest thing that both have, or by their users. `by_users` tries those first."""
        ours, theirs = self.graph.list_of(item), self.graph.list_of(other)
        shared, here, there = np.intersect1d(ours.neighbours, theirs.neighbours, False, True)
        is_user = shared >= self.dataset.users.start
        order = np.lexsort((self.graph.spans(shared)[1], is_user != by_users))
        steps = (ours.relations[here], shared, self.graph.inverse(theirs.relations[there]))
        for out, node, back in zip(*(column[order] for column in steps), strict=True):
            if not self._is_amount(out):
                return self._from_item(((item, out, node), (node, back, other)))
        if words := shared_words(self.dataset, item, other):
            return f"Like {self._name(item)} ({', '.join(words)})"
        return WORTH_A_LOOK

    def _of_item(self, path: Path) -> str:
        kind = self.dataset.kind_of(path[0][2])
        if kind == "item":
            return self._from_item(path[1:]) if path[1:] else self._own_item(*path[0])
        return "Known in your circle of friends" if kind == "user" else "Suits people like you"

    def _own_item(self, user: int, relation: int, item: int) -> str:
        if relation != self.dataset.task.target or not self.dataset.task.repeats:
            return "You showed interest in this before"
        counts = self.graph.repeat_feature(user, relation, REPEAT_COLUMNS.occurrences)
        count = int(counts[self.graph.answers(user, relation) == item].sum())
        how_often = {1: "once", 2: "twice"}.get(count, f"{count:,} times")
        return f"You chose this {how_often} before"

    def _from_item(self, path: Path) -> str:
        (item, out, middle), back = path[0], path[-1][1]
        name = self._name(item)
        is_mirrored = len(path) == 2 and abs(out - back) == self.graph.num_relations
        if is_mirrored and self.dataset.kind_of(middle) == "user":
            if back != self.dataset.task.target:
                return f"People who showed interest in {name} did so in this too"
            verb = "liked" if self.dataset.rules.likes else "chose"
            return f"People who {verb} {name} also {verb} this"
        if is_mirrored and any(map(str.isalpha, value := self._name(middle))):  # Not a code.
            return f"Like {name} ({self._relation(out)}: {value})"
        return f"Related to {name}"

    def _of_fact(self, path: Path) -> str:
        head, between = self._name(path[0][0]), [self._name(step[2]) for step in path[:-1]]
        how = f"through {' and '.join(between)}" if between else f"by {self._relation(path[0][1])}"
        return f"Linked to {head} {how}"

    def _is_amount(self, relation: int) -> bool:
        """A shared range of prices or of dates is no reason that a person would give."""
        return relation % len(self.dataset.relations) in amounts(self.dataset)

    def _relation(self, relation: int) -> str:
        """Its last words, as `directed by` of `/film/film/directed_by`."""
        name = relation_name(relation, self.dataset)[0]
        last = name.replace("#", "/").rstrip("/").rpartition("/")[2]
        last = last if " " in last else last.rpartition(".")[2]
        return (last or name).replace("_", " ").strip().lower()

    def _name(self, node: int) -> str:
        name = display_name(node, self.dataset)
        return name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 3] + "..."
