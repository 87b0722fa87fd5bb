"""What the first reading settled, so that later files are read alike."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from kg_gcnr_jax.dataset.options import FOR_LATER_FILES, ReadOptions
from kg_gcnr_jax.errors import InputError
from kg_gcnr_jax.tables.hints import Notation

INTERACTS = "interacts"
LEAST_USERS = 5  # An attribute value that fewer users share could single one out, and is not kept.


class LikeRule(NamedTuple):
    threshold: float  # The lowest value that is a like.
    reason: str
    top: float = 0.0  # Of the scale; 0 for labels and counts, which have none.
    zero_is_unrated: bool = False


@dataclasses.dataclass
class AttributeRule:
    """How the cells of one column become values, and values become nodes."""

    kind: str  # category, number or date; or text or vector, which make no nodes
    separator: str = "|"  # Between the values of one cell; empty if a cell is one value.
    bin_edges: list[float] = dataclasses.field(default_factory=list)  # Between the bins.
    labels: list[str] = dataclasses.field(default_factory=list)  # Of the bins, if there are any.
    notation: Notation = dataclasses.field(default_factory=dict)
    table: int = 0  # Which of the joined tables had it. A new row replaces that table's columns.
    names_kinds: bool = False  # Whether its values are kinds of entities. Those are no nodes.

    @property
    def makes_nodes(self) -> bool:
        return self.kind not in ("text", "vector")

    @property
    def contents(self) -> str:
        """Of a column that makes no nodes, in words."""
        return "free text" if self.kind == "text" else "lists of numbers"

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
    # By role, the title at the position that an option names. Later files may be in another order.
    position_titles: dict[str, str] = dataclasses.field(default_factory=dict)
    has_lists: bool = False  # Whether the first table's lines were a user and then their items.
    # By `item`, `user` or `entity`, and then by column. An entity's may be relations to literals.
    attributes: dict[str, dict[str, AttributeRule]] = dataclasses.field(
        default_factory=lambda: {"item": {}, "user": {}, "entity": {}}
    )
    # By column and exact value, the candidates that have it. The graph has only shared bins.
    holders: dict[str, dict[str, list[str]]] = dataclasses.field(default_factory=dict)
    relation_names: dict[str, str] = dataclasses.field(default_factory=dict)  # For display.
    links: dict[str, str] = dataclasses.field(default_factory=dict)  # From entity to item.
    same_ids: bool | None = None  # Whether an item is the entity of its id; None before any facts.

    def background_relation(self, name: str) -> str:
        """Beside interactions, no other relation may take their names."""
        return f"{name} (fact)" if name == INTERACTS or name in self.events else name

    @property
    def entities_by_kind(self) -> dict[str, list[str]]:
        titles = (title for title, rule in self.attributes["entity"].items() if rule.names_kinds)
        return self.holders.get(next(titles, ""), {})

    def copy(self) -> Self:
        """One for a later reading to change. It shares the lists of holders, which none edits."""
        small = copy.deepcopy(dataclasses.replace(self, holders={}, links={}))
        holders = {column: dict(values) for column, values in self.holders.items()}
        return dataclasses.replace(small, holders=holders, links=dict(self.links))

    def with_options(self, changes: Mapping[str, Any]) -> Self:
        """The rules for later files that are written differently from the first."""
        rules = dataclasses.replace(self.copy(), options=self.options.replace(**changes))
        for name in changes:
            if name not in FOR_LATER_FILES:
                raise InputError(f"data.{name} shaped the model. To change it, train again.")
            rules.position_titles.pop(name.removesuffix("_column"), None)
            for notation in rules.notations.values():
                if name in notation:
                    notation[name] = changes[name]
        if changes.keys() & {"like_threshold", "unrated"}:
            rules.likes = {}
        return rules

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
