"""What a run predicts."""

import dataclasses
from typing import Any, Literal, Self

import numpy as np

Kind = Literal["item", "entity", "user"]
FACT = ("head", "relation", "tail")
BLANK = "?"  # The end of a fact that is asked for.


@dataclasses.dataclass(frozen=True)
class Task:
    """Every question is `(head, relation, ?)`. The task says what can fill each place."""

    asker: Kind
    answer: Kind
    targets: tuple[int, ...] = ()  # The relations that a run trains for, stops on and reports.
    timed: bool = False  # Whether training rows have times.
    repeats: bool = False  # Whether an answer that a head has had can be its answer again.
    symmetric: tuple[int, ...] = ()  # Relations that were declared to have no direction.
    seem_symmetric: tuple[int, ...] = ()  # Undeclared targets whose facts suggest the same.

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in stored.items()}
        return cls(**fields)

    def inverses(self, num_relations: int) -> np.ndarray:
        """By relation, and then by inverse. A symmetric relation is its own.

        >>> Task("entity", "entity", symmetric=(1,)).inverses(3).tolist()
        [3, 1, 5, 0, 4, 2]
        """
        rows, own = np.arange(2 * num_relations, dtype=np.int32), np.array(self.symmetric, int)
        return np.where(np.isin(rows % num_relations, own), rows, np.roll(rows, num_relations))

    @property
    def target(self) -> int:
        """The relation of a question that names none."""
        return self.targets[0]

    @property
    def both_ends(self) -> bool:
        """Whether a row's head is asked for as well as its tail."""
        return self.asker == self.answer

    @property
    def asks_by_moment(self) -> bool:
        """Whether a question has a time, so that its answers at other times are rivals."""
        return self.both_ends and self.repeats

    @property
    def judges_lists(self) -> bool:
        """Whether a question's answers are judged together as a list, or each by its own rank."""
        return self.asker == "user"

    @property
    def row_columns(self) -> tuple[str, ...]:
        """How a user's file spells a target row."""
        return FACT if self.both_ends else (self.asker, self.answer)

    @property
    def question_columns(self) -> tuple[str, ...]:
        """How it spells a question. A fact has `?` at the end that is asked for."""
        return FACT if self.both_ends else (self.asker,)

    @property
    def answer_column(self) -> str:
        return "answer" if self.both_ends else self.answer


RECOMMENDING, COMPLETING = Task("user", "item"), Task("entity", "entity")
