"""An evaluation's results, and the figures that are told of them."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from kg_gcnr_jax.dataset.task import BLANK
from kg_gcnr_jax.evaluation.methods import DEGREE
from kg_gcnr_jax.evaluation.results import Lists, Pairs, Ranks, interval

HISTORIES = {"0": 0, "1-4": 1, "5-19": 5, "20-99": 20, "100+": 100}  # Each group's least length.
LOW, HIGH = "ci_low", "ci_high"

Groups = dict[str, dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A row is a user, or one end of a fact."""

    about: dict[str, Any]  # The part and its counts.
    results: Mapping[str, Lists | Ranks]  # By method. The first is the one being judged.
    histories: np.ndarray  # By row: the user's likes, or the head's facts.
    questions: np.ndarray  # By row: the number of its question.
    rows: dict[str, Any]  # Columns that describe the rows that could be asked.
    pairs: Pairs | None = None
    sorts: Mapping[str, Mapping[str, Lists]] = dataclasses.field(default_factory=dict)

    @property
    def judged(self) -> Lists | Ranks:
        return next(iter(self.results.values()))

    def by_history(self) -> Iterator[tuple[str, np.ndarray]]:
        """The name and rows of each group that has any."""
        groups = np.searchsorted([*HISTORIES.values()], self.histories, "right") - 1
        for group in np.unique(groups):
            yield [*HISTORIES][group], np.flatnonzero(groups == group)

    def metrics(self, k: int) -> dict[str, Any]:
        """One flat mapping. The keys of a group start with its name and a slash."""
        own, (_, *others) = self.judged, self.results
        flat = self.about | own.metrics(k) | (self.pairs.metrics() if self.pairs else {})
        ends = {name: interval(of, self.questions) for name, of in own.values(k).items()}
        groups: Groups = {
            side: {name: both[place] for name, both in ends.items()}
            for place, side in enumerate((LOW, HIGH))
        }
        groups |= {name: self.results[name].metrics(k) for name in others}
        groups |= self._by_sort(k)
        unit = "users" if isinstance(own, Lists) else "answers"
        for name, rows in self.by_history():
            groups[f"history {name}"] = {unit: len(rows), **own[rows].metrics(k)}
        for group, values in (groups | self._by_relation(k)).items():
            flat |= {f"{group}/{name}": value for name, value in values.items()}
        return flat

    def per_query(self, k: int) -> dict[str, Any]:
        own = self.judged
        figures = own.values(k) if isinstance(own, Lists) else {"rank": own.ranks}
        count = len(next(iter(self.rows.values())))
        columns = {"history": self.histories, **figures}
        return self.rows | {name: column[:count] for name, column in columns.items()}

    def _by_sort(self, k: int) -> Groups:
        return {
            f"{sort}, {name}" if place else sort: {"users": len(lists.wanted), **lists.metrics(k)}
            for sort, results in self.sorts.items()
            for place, (name, lists) in enumerate(results.items())
        }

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
            groups[name] |= self.judged[rows].metrics(k)
            if DEGREE in self.results:
                groups[name]["degree mrr"] = self.results[DEGREE][rows].metrics(k)["mrr"]
        return groups
