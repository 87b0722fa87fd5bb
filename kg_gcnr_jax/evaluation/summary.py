"""An evaluation's results, and the figures that are told of them."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.answer_sets import AnswerSets
from kg_gcnr_jax.dataset.task import BLANK
from kg_gcnr_jax.evaluation.methods import DEGREE
from kg_gcnr_jax.evaluation.results import NO_ITEM, LabelledPairs, Lists, Ranks, interval

HISTORIES = {"0": 0, "1-4": 1, "5-19": 5, "20-99": 20, "100+": 100}  # Each group's least length.
NO_LIKES = "items with no likes"
LOW, HIGH = "ci_low", "ci_high"

Groups = dict[str, dict[str, Any]]


class Summary(NamedTuple):
    """The figures of an evaluation. Each table has a group's name, and then its metrics."""

    about: dict[str, Any]  # The part and its counts.
    methods: Groups  # The first is the one being judged, and the other tables are its own.
    interval: Groups
    sorts: Groups  # Where items repeat: repeat and new items, ranked apart.
    histories: Groups
    relations: Groups
    item_likes: Groups  # The hits in the same lists, by how many likes the wanted item had.
    new_items: Groups  # Those with none, ranked apart.

    def flat(self) -> dict[str, Any]:
        """One mapping. The keys of all but the judged method start with a group and a slash."""
        (_, judged), *others = self.methods.items()
        groups = self.interval | dict(others) | self.sorts | self.histories | self.relations
        groups |= self.item_likes | self.new_items
        return self.about | judged | flattened(groups)


def flattened(groups: Groups) -> dict[str, Any]:
    return {f"{group}/{name}": value for group, of in groups.items() for name, value in of.items()}


def _group_of(counts: np.ndarray) -> np.ndarray:
    return np.searchsorted([*HISTORIES.values()], counts, "right") - 1


def _by_sort(sorts: Mapping[str, Mapping[str, Lists]], k: int) -> Groups:
    return {
        f"{sort}, {name}" if place else sort: {"users": len(lists.wanted), **lists.metrics(k)}
        for sort, results in sorts.items()
        for place, (name, lists) in enumerate(results.items())
    }


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A row is a user, or one end of a fact."""

    about: dict[str, Any]  # The part and its counts.
    results: Mapping[str, Lists | Ranks]  # By method. The first is the one being judged.
    histories: np.ndarray  # By row: the user's likes, or the head's facts.
    questions: np.ndarray  # By row: the number of its question.
    rows: dict[str, Any]  # Columns that describe the rows that could be asked.
    pairs: LabelledPairs | None = None
    sorts: Mapping[str, Mapping[str, Lists]] = dataclasses.field(default_factory=dict)
    # When recommending: the lists of new items alone, the graph's likes of each item and then a 0,
    # and each row's held-out likes.
    new_items: Mapping[str, Lists] = dataclasses.field(default_factory=dict)
    item_likes: np.ndarray | None = None
    wanted: AnswerSets | None = None

    @property
    def judged(self) -> Lists | Ranks:
        return next(iter(self.results.values()))

    def by_history(self) -> Iterator[tuple[str, np.ndarray]]:
        """The name and rows of each group that has any."""
        groups = _group_of(self.histories)
        for group in np.unique(groups):
            yield [*HISTORIES][group], np.flatnonzero(groups == group)

    def summary(self, k: int) -> Summary:
        own, (judged, *others) = self.judged, self.results
        methods = {judged: own.metrics(k) | (self.pairs.metrics() if self.pairs else {})}
        ends = {name: interval(of, self.questions) for name, of in own.values(k).items()}
        unit = "users" if isinstance(own, Lists) else "answers"
        return Summary(
            about=self.about,
            methods=methods | {name: self.results[name].metrics(k) for name in others},
            interval={
                side: {name: both[place] for name, both in ends.items()}
                for place, side in enumerate((LOW, HIGH))
            },
            sorts=_by_sort(self.sorts, k),
            histories={
                f"history {name}": {unit: len(rows), **own.metrics(k, rows)}
                for name, rows in self.by_history()
            },
            relations=self._by_relation(k),
            item_likes=self._by_item_likes(k),
            new_items=_by_sort({NO_LIKES: self.new_items}, k),
        )

    def per_query(self, k: int) -> dict[str, Any]:
        own = self.judged
        figures = own.values(k) if isinstance(own, Lists) else {"rank": own.ranks}
        count = len(next(iter(self.rows.values())))
        columns = {"history": self.histories, **figures}
        return self.rows | {name: column[:count] for name, column in columns.items()}

    def _by_item_likes(self, k: int) -> Groups:
        own, wanted = self.judged, self.wanted
        if self.item_likes is None or wanted is None or not isinstance(own, Lists):
            return {}
        of_items = _group_of(self.item_likes)
        asked, listed = of_items.take(wanted.answers, mode="clip"), of_items[own.items[:, :k]]
        groups: Groups = {}
        for group in np.unique(asked):
            count, is_in = int(np.sum(asked == group)), listed == group
            groups[f"item likes {[*HISTORIES][group]}"] = {
                "rows": count,
                f"found@{k}": float(np.sum(own.hits[:, :k] & is_in) / count),
                f"listed@{k}": float(np.mean(is_in & (own.items[:, :k] != NO_ITEM))),
            }
        return groups

    def _by_relation(self, k: int) -> Groups:
        """Each direction, then each relation's directions, the largest first."""
        places = collections.defaultdict(list)
        asked = zip(self.rows.get("relation", ()), self.rows.get("tail", ()), strict=True)
        for row, (relation, tail) in enumerate(asked):
            end = "tails" if tail == BLANK else "heads"
            places[f"all {end}"].append(row)
            places[f"{end} of {relation}"].append(row)
        groups: Groups = {}
        for name in sorted(
            places, key=lambda name: (not name.startswith("all"), -len(places[name]))
        ):
            rows = np.array(places[name])
            counts = self.rows["candidates"][rows]
            rivals = round(counts.sum() / max(np.count_nonzero(counts), 1))
            groups[name] = {"answers": len(rows), "candidates": rivals}
            groups[name] |= self.judged.metrics(k, rows)
            if DEGREE in self.results:
                groups[name]["degree mrr"] = self.results[DEGREE].metrics(k, rows)["mrr"]
        return groups
