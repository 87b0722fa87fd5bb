"""What the first reading settled, so that later files are read alike."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from kg_gcnr_jax.tables.options import Notation, ReadOptions

INTERACTS = "interacts"
LEAST_USERS = 5  # An attribute value that fewer users share could single one out, and is not kept.


class LikeRule(NamedTuple):
    threshold: float  # The lowest value that is a like.
    reason: str


@dataclasses.dataclass
class AttributeRule:
    """How the cells of one column become values, and values become nodes."""

    kind: str  # category, number, date, or text, which is left out
    separator: str = "|"
    bin_edges: list[float] = dataclasses.field(default_factory=list)  # Between the bins.
    labels: list[str] = dataclasses.field(default_factory=list)  # Of the bins, if there are any.
    notation: Notation = dataclasses.field(default_factory=dict)

    def label(self, value: str) -> str:
        """The node of an exact value: its bin, where there are bins."""
        if not self.labels:
            return value
        amount = np.datetime64(value, "s").astype(float) if self.kind == "date" else float(value)
        return self.labels[int(np.searchsorted(self.bin_edges, amount, "right"))]


@dataclasses.dataclass
class ReadingRules:
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    events: list[str] = dataclasses.field(default_factory=list)  # As relations, the target first.
    likes: dict[str, LikeRule] = dataclasses.field(default_factory=dict)  # For `rating` or `label`.
    notations: dict[str, Notation] = dataclasses.field(default_factory=dict)  # By column role.
    id_columns: dict[str, str] = dataclasses.field(default_factory=dict)  # Of `item` and `user`.
    # By `item` or `user`, and then by column.
    attributes: dict[str, dict[str, AttributeRule]] = dataclasses.field(
        default_factory=lambda: {"item": {}, "user": {}}
    )
    # By column and exact value, the items that have it. The graph has only bins and shared values.
    holders: dict[str, dict[str, list[str]]] = dataclasses.field(default_factory=dict)
    links: dict[str, str] = dataclasses.field(default_factory=dict)  # From entity to item.
    same_ids: bool | None = None  # Whether an item is the entity of its id; None before any facts.

    def background_relation(self, name: str) -> str:
        """Beside interactions, no other relation may take their names."""
        return f"{name} (fact)" if name == INTERACTS or name in self.events else name

    def to_json(self) -> dict[str, Any]:
        attributes = {
            kind: {column: vars(rule) for column, rule in columns.items()}
            for kind, columns in self.attributes.items()
        }
        return vars(self) | {"options": dataclasses.asdict(self.options), "attributes": attributes}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        typed: dict[str, Any] = {
            "options": ReadOptions(**stored["options"]),
            "likes": {role: LikeRule(*rule) for role, rule in stored["likes"].items()},
            "attributes": {
                kind: {column: AttributeRule(**rule) for column, rule in columns.items()}
                for kind, columns in stored["attributes"].items()
            },
        }
        return cls(**stored | typed)
