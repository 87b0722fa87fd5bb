"""What reading gives: vocabularies, typed edges, the task and the split."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from kg_gcnr_jax.dataset.content import NO_CONTENT, Content
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.rules import ReadingRules
from kg_gcnr_jax.dataset.task import Kind, Task
from kg_gcnr_jax.dataset.vocabulary import Vocabulary

NO_EDGES = Edges.of()


class OrderLines(NamedTuple):
    """Purchases and returns, with the units of each."""

    edges: Edges = NO_EDGES
    quantities: np.ndarray = np.zeros(0, np.float32)  # Negative for a return.

    def select(self, rows: np.ndarray) -> "OrderLines":
        return OrderLines(self.edges[rows], self.quantities[rows])

    def followed_by(self, more: "OrderLines") -> "OrderLines":
        return OrderLines(self.edges + more.edges, np.append(self.quantities, more.quantities))


NO_ORDER_LINES = OrderLines()


@dataclasses.dataclass(frozen=True)
class Dataset:
    """One graph and its split. `known.py` says which parts make up the graph for each use.

    Nodes are numbered items first, then entities, then users, so the possible answers of any
    task are the first `num_candidates` rows. A linked entity is its item and has no row of its own.
    """

    items: Vocabulary
    entities: Vocabulary
    users: Vocabulary
    relations: Vocabulary
    task: Task
    rules: ReadingRules = dataclasses.field(default_factory=ReadingRules)
    names: dict[int, str] = dataclasses.field(default_factory=dict)  # Display names by node.
    account: tuple[str, ...] = ()  # What was read, merged and dropped, a sentence each.
    num_values: int = 0  # When completing, the last entities are attribute values, and no answers.
    content: Content = NO_CONTENT

    train: Edges = NO_EDGES  # The target edges to learn from, and all the background.
    valid: Edges = NO_EDGES
    test: Edges = NO_EDGES
    given_split: bool = False  # False when reading cut `valid` and `test` from one table.
    valid_was_cut: bool = False  # False when the user gave it.
    # Rows that are not scored, but would give a held-out part away, and so leave the graph with it.
    with_valid: Edges = NO_EDGES
    with_test: Edges = NO_EDGES

    # Rows that an update brought: used for answering, never for scoring the run's own parts.
    added: Edges = NO_EDGES
    num_recent: int = 0  # The last of those, which are few enough to lie in the graph's overlay.
    withdrawn: Edges = NO_EDGES  # Facts that training saw, and that have left the graph since.

    # Pairs whose last row is no like (low stars, a zero label, a return of all that was bought),
    # and denied facts. They are never answers, and stay out of the graph whatever part has them.
    dislikes: Edges = NO_EDGES
    # The same, as they stood at three earlier moments.
    dislikes_before_valid: Edges = NO_EDGES
    dislikes_before_test: Edges = NO_EDGES
    dislikes_before_recent: Edges = NO_EDGES

    # Of the pairs that are more than one purchase of one unit, for a later return to count against.
    order_lines: OrderLines = NO_ORDER_LINES

    @property
    def num_nodes(self) -> int:
        return self.users.stop

    @property
    def candidates(self) -> Vocabulary:
        of_kind = self.vocabulary(self.task.answer)
        return of_kind.first(len(of_kind) - self.num_values)

    @property
    def num_candidates(self) -> int:
        return self.vocabulary(self.task.answer).stop - self.num_values

    @functools.cached_property
    def inverses(self) -> np.ndarray:
        return self.task.inverses(len(self.relations))

    def as_stored(self, edges: Edges) -> Edges:
        """A symmetric fact is held once, from its lower row to its higher."""
        if not self.task.symmetric:
            return edges
        turned = np.isin(edges.relations, self.task.symmetric) & (edges.heads > edges.tails)
        heads, tails = np.where(turned, (edges.tails, edges.heads), (edges.heads, edges.tails))
        return dataclasses.replace(edges, heads=heads, tails=tails)

    def relation_name(self, row: int) -> str:
        return self.rules.relation_names.get(id_ := self.relations.id(row), id_)

    def vocabulary(self, kind: str) -> Vocabulary:
        """Of `item`, `entity`, `user` or `relation`."""
        return self.entities if kind == "entity" else getattr(self, f"{kind}s")

    def is_event(self, edges: Edges) -> np.ndarray:
        """Which edges are interactions, of the target or of any other event."""
        return (edges.heads >= self.users.start) & (edges.tails < self.items.stop)

    def can_be_asked(self, edges: Edges) -> np.ndarray:
        """Which facts join two possible answers, so that either end can be asked for."""
        return np.maximum(edges.heads, edges.tails) < self.num_candidates

    def is_target(self, edges: Edges) -> np.ndarray:
        if len(self.task.targets) == 1:  # `isin` would first copy the column.
            return edges.relations == self.task.target
        return np.isin(edges.relations, self.task.targets)

    def kind_of(self, row: int) -> Kind:
        """A row past the last stands for an asker that no input names."""
        if row >= self.num_nodes:
            return self.task.asker
        if row >= self.users.start:
            return "user"
        return "entity" if row >= self.entities.start else "item"

    def node(self, row: int) -> tuple[str, str]:
        """A node's kind and outside id."""
        kind = self.kind_of(row)
        return kind, self.vocabulary(kind).id(row)

    def describe_size(self) -> str:
        names = ("users", "items", "entities", "relations")
        counts = {name: len(getattr(self, name)) for name in names}
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


PARTS = tuple(field.name for field in dataclasses.fields(Dataset) if field.type is Edges)
