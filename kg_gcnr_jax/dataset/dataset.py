"""What reading gives: vocabularies, typed edges and their split."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.tables.options import ReadOptions

INTERACTS = "interacts"
LEAST_USERS = 5  # An attribute value that fewer users share could single one out, and is not kept.


@dataclasses.dataclass(frozen=True)
class Edges:
    """(head, relation, tail) rows, each pointing the way its input row does.

    A row recurs, at other times, only if it is an event other than the target, or if items repeat.
    """

    heads: np.ndarray
    relations: np.ndarray
    tails: np.ndarray
    times: np.ndarray  # Epoch seconds; NaN where there is none.

    @classmethod
    def of(
        cls,
        heads: ArrayLike = (),
        relations: ArrayLike = 0,
        tails: ArrayLike = (),
        times: ArrayLike = np.nan,
    ) -> Self:
        """Edges from columns; a single value stands for a whole column."""
        columns = np.broadcast_arrays(heads, relations, tails, times)
        kinds = (np.int32, np.int32, np.int32, np.float64)
        return cls(*(np.array(column, kind) for column, kind in zip(columns, kinds, strict=True)))

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.heads, self.relations, self.tails, self.times

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in self.columns))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(self.columns, other.columns, strict=True)))


@dataclasses.dataclass(frozen=True)
class Dataset:
    """One graph and its split.

    Nodes are numbered items first, then entities, then users, so the possible answers of either
    job are the first `num_candidates` rows. A linked entity is its item and has no row of its own.
    """

    items: Vocabulary
    entities: Vocabulary
    users: Vocabulary
    relations: Vocabulary
    targets: np.ndarray  # The relations that a run trains for, stops on and reports.
    train: Edges  # The target edges to learn from, and all the background.
    valid: Edges
    test: Edges
    given_split: bool  # False when reading cut `valid` and `test` from one file.
    valid_was_cut: bool = False  # From the rows to learn from, which it so belongs to.
    # Pairs whose last row is no like (low stars, a zero label). They are never recommended, and
    # any like of theirs in another part stays out of the graph.
    dislikes: Edges = dataclasses.field(default_factory=Edges.of)
    # The same, as they stood when each held-out part began.
    dislikes_before_valid: Edges = dataclasses.field(default_factory=Edges.of)
    dislikes_before_test: Edges = dataclasses.field(default_factory=Edges.of)
    # Rows that are not scored, but would give a held-out part away, and so leave the graph with it.
    with_valid: Edges = dataclasses.field(default_factory=Edges.of)
    with_test: Edges = dataclasses.field(default_factory=Edges.of)
    # Rows that an update brought: used for answering, never for scoring the run's own parts.
    added: Edges = dataclasses.field(default_factory=Edges.of)
    names: dict[int, str] = dataclasses.field(default_factory=dict)  # Display names by node.
    account: tuple[str, ...] = ()  # What was read, merged and dropped, a sentence each.
    # How the tables were read (columns, rating rule, bins), so later rows are read alike. JSON.
    rules: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def recommends(self) -> bool:
        """True when the job is recommending items, False when it is completing facts."""
        return len(self.users) > 0

    @property
    def num_nodes(self) -> int:
        return self.users.stop

    @property
    def num_candidates(self) -> int:
        return self.items.stop if self.recommends else self.entities.stop

    @property
    def timed(self) -> bool:
        return bool(np.isfinite(self.train.times).any())

    @property
    def repeats(self) -> bool:
        """True when the items that a user has had are predicted too."""
        return self.rules.get("repeats", False)

    @property
    def options(self) -> ReadOptions:
        """Those that it was read with, which hold for every later file."""
        return ReadOptions(**self.rules.get("options", {}))

    def is_event(self, edges: Edges) -> np.ndarray:
        """Which edges are interactions, of the target or of any other event."""
        return (edges.heads >= self.users.start) & (edges.tails < self.items.stop)

    def is_target(self, edges: Edges) -> np.ndarray:
        return np.isin(edges.relations, self.targets)

    def node(self, row: int) -> tuple[str, str]:
        """A node's kind (item, entity or user) and outside id."""
        if row < self.items.stop:
            return "item", self.items.id(row)
        if row < self.entities.stop:
            return "entity", self.entities.id(row)
        return "user", self.users.id(row)
