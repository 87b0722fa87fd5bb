"""What the host finds out for some questions, before it is laid out with a column per candidate."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jraph
import numpy as np

from kg_gcnr_jax.ops.inputs import Batch, Queries
from kg_gcnr_jax.sampling.spreading import Weighted, in_rows

MOST_LEADERS = 64
SAMPLED = 256


@dataclasses.dataclass(frozen=True)
class Standing:
    """A value for each candidate that no head changes, such as its popularity."""

    values: np.ndarray

    @functools.cached_property
    def leaders(self) -> np.ndarray:
        most = min(MOST_LEADERS, len(self.values))
        return np.argpartition(-self.values, most - 1)[:most]

    def sample(self, offset: float) -> Weighted:
        """One that favours high counts, and how many candidates each stands for.

        Candidates are drawn at even gaps. The `offset`, from 0 to 1, is the place in the first.
        """
        total = self._running_counts[-1]
        drawn = np.searchsorted(
            self._running_counts, (np.arange(SAMPLED) + offset) * total / SAMPLED
        )
        chances = np.minimum(SAMPLED * (self.values[drawn] + 1) / total, 1)
        return Weighted(drawn, (1 / chances).astype(np.float32))

    @functools.cached_property
    def _running_counts(self) -> np.ndarray:
        return np.cumsum(self.values + 1, dtype=float)


class Standings(NamedTuple):
    """One for each query. It has the methods of `Weighted`."""

    rows: list[Standing]

    def at(self, columns: np.ndarray | None, _: int) -> np.ndarray:
        if columns is None:
            return np.stack([row.values for row in self.rows])
        return np.stack([row.values[own] for row, own in zip(self.rows, columns, strict=True)])

    def leaders(self, most: int, _: np.ndarray) -> np.ndarray:
        return np.stack([row.leaders[:most] for row in self.rows])


class Shortlist(NamedTuple):
    """The candidates that each question is scored on. By default, all of them."""

    columns: np.ndarray | None = None  # [query, place]: candidates, in rising order.
    stands_for: np.ndarray | None = None  # How many candidates each represents; 0 for padding.

    def of(self, wide: np.ndarray) -> np.ndarray:
        """Its columns of a [query, candidate] array."""
        return wide if self.columns is None else in_rows(wide, self.columns)

    def places(self, candidates: np.ndarray) -> np.ndarray:
        """Of each of some [query, place] candidates; -1 for one that is not on the list."""
        if self.columns is None:
            return candidates
        places = np.stack([*map(np.searchsorted, self.columns, candidates)])
        places = np.minimum(places, self.columns.shape[1] - 1)
        return np.where(in_rows(self.columns, places) == candidates, places, -1)


EVERY_CANDIDATE = Shortlist()


class Findings(NamedTuple):
    """The fields of a `Batch`. From `counts` on, they are sparse or shared between queries."""

    queries: Queries
    subgraphs: jraph.GraphsTuple | None
    known: np.ndarray  # [query, candidate]
    counts: Standings
    owned: Weighted | None
    newcomer_odds: Weighted | None
    trends: Standings | None
    walk: Weighted | None
    content: dict[str, Weighted | Standings] | None

    def batch(self, shortlist: Shortlist = EVERY_CANDIDATE) -> Batch:
        size = self.known.shape[1]
        return Batch(
            queries=self.queries,
            subgraphs=self.subgraphs and _in_places(self.subgraphs, shortlist),
            known=shortlist.of(self.known),
            stands_for=shortlist.stands_for,
            **{name: _laid_out(getattr(self, name), shortlist, size) for name in _EVIDENCE},
        )

    def evidence(self) -> list[Weighted | Standings]:
        *single, content = (getattr(self, name) for name in _EVIDENCE)
        return [found for found in (*single, *(content or {}).values()) if found is not None]


_EVIDENCE = Findings._fields[Findings._fields.index("counts") :]


def _laid_out(found: Any, shortlist: Shortlist, size: int) -> Any:
    if isinstance(found, dict):
        return {name: _laid_out(part, shortlist, size) for name, part in found.items()}
    return None if found is None else found.at(shortlist.columns, size)


def _in_places(subgraphs: jraph.GraphsTuple, shortlist: Shortlist) -> jraph.GraphsTuple:
    """With each node's row replaced by its place on the shortlist."""
    if shortlist.columns is None:
        return subgraphs
    nodes, places = subgraphs.nodes, shortlist.places(subgraphs.nodes.rows)
    answerable = nodes.answerable & (places >= 0)
    return subgraphs._replace(nodes=nodes._replace(rows=places, answerable=answerable))
