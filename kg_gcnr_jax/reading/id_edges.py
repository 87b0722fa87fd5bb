"""Interactions and facts as rows of ids, before they are numbered."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.dataset import Dataset
from kg_gcnr_jax.dataset.edges import Edges, among, distinct, latest
from kg_gcnr_jax.dataset.numbering import rows_of
from kg_gcnr_jax.dataset.rules import LikeRule, ReadingRules
from kg_gcnr_jax.dataset.task import FACT
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading.events import read_events
from kg_gcnr_jax.tables import values
from kg_gcnr_jax.tables.columns import plain
from kg_gcnr_jax.tables.options import Notation, ReadOptions
from kg_gcnr_jax.tables.table import Source, Table, load_table

INTERACTION = ("user", "item", "timestamp", "rating", "label", "event")
_ABOVE_ZERO = 1e-9
_YES_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclasses.dataclass
class Reading:
    """What one reading of files gathers: the rules it settles and its account."""

    rules: ReadingRules
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def options(self) -> ReadOptions:
        return self.rules.options

    def notation(self, role: str) -> Notation:
        return self.rules.notations.setdefault(role, self.options.notation())

    def table(self, source: Source, label: str, roles: Sequence[str]) -> Table:
        return load_table(source, label, roles, self.options, self.notes)


class Ids(NamedTuple):
    """A column of ids of one kind, each distinct id held once."""

    kind: str
    distinct: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, kind: str, cells: pa.Array | list[str]) -> Self:
        coded = pa.array(cells, pa.string()).dictionary_encode()
        return cls(kind, coded.dictionary.to_pylist(), np.asarray(coded.indices))

    def rows(self, dataset: Dataset) -> np.ndarray:
        return rows_of(dataset, self.kind, self.distinct)[self.codes]


@dataclasses.dataclass(frozen=True)
class IdEdges:
    """Edges in outside ids. A column of length one stands for a whole column."""

    name: str
    heads: Ids
    relations: Ids
    tails: Ids
    times: np.ndarray | float = np.nan
    liked: np.ndarray | bool = True

    def __len__(self) -> int:
        return len(self.heads.codes)

    def edges(self, dataset: Dataset) -> Edges:
        heads, relations, tails = (
            c.rows(dataset) for c in (self.heads, self.relations, self.tails)
        )
        return Edges.of(heads, relations, tails, self.times)

    def verdicts(self, dataset: Dataset, notes: list[str]) -> tuple[Edges, Edges]:
        """The likes, with any other events, and the dislikes. A pair's last row decides."""
        likes, dislikes = self.verdicts_before(np.nan, dataset)
        if merged := len(self) - len(likes) - len(dislikes):
            notes.append(f"{self.name}: merged {merged:,} repeated row(s); the last one counts.")
        return likes, dislikes

    def verdicts_before(self, moment: float, dataset: Dataset) -> tuple[Edges, Edges]:
        """As they stood at a moment; NaN stands for the end. Rows with no time count."""
        edges, liked = self.edges(dataset), np.broadcast_to(self.liked, len(self))
        if (later := edges.times >= moment).any():
            edges, liked = edges[~later], liked[~later]
        last = latest(edges)
        likes, dislikes = edges[last[liked[last]]], edges[last[~liked[last]]]
        # A split or a round may hide the later occurrences of these, and must keep the earlier.
        can_recur = np.where(
            dataset.is_target(edges), dataset.task.repeats, dataset.is_event(edges)
        )
        recurring = liked & can_recur
        if recurring.any():
            likes = distinct(likes + edges[recurring & ~among(edges, dislikes)])
        return likes, dislikes


def ids_by_kind(tables: Iterable[IdEdges], *more: Ids) -> dict[str, list[str]]:
    found: dict[str, list[str]] = collections.defaultdict(list)
    for ids in (*more, *(ids for t in tables for ids in (t.heads, t.relations, t.tails))):
        found[ids.kind] += ids.distinct
    return found


def holds_facts(table: Table) -> bool:
    """Whether a train table has facts rather than interactions."""
    if table.header:
        return sum(role in table for role in FACT) > sum(role in table for role in ("user", "item"))
    if len(table.columns) != 3:
        return False
    _, middle, last = (column[:10_000] for column in table.columns)
    if not pc.all(pc.match_substring_regex(last, r"^[\d.,:/ TZ+-]+$")).as_py():
        return True
    is_time = pc.all(pc.match_substring_regex(last, r"^[1-9]\d{8}|\d[-/]\d")).as_py()
    return not is_time and len(middle.unique()) <= len(last.unique())


def fact_table(table: Table, reading: Reading) -> Table:
    if not table.header and len(table.columns) == 3:
        table = table.in_order(*FACT)
    _note_columns(table, FACT, reading)
    return table.complete(FACT, reading.notes)


def facts(table: Table) -> IdEdges:
    kinds = ("entity", "relation", "entity")
    heads, relations, tails = (Ids.of(k, table[role]) for k, role in zip(kinds, FACT, strict=True))
    return IdEdges(table.name, heads, relations, tails)


def interactions(table: Table, reading: Reading) -> IdEdges:
    if not table.header and len(table.columns) <= 4:
        table = table.in_order("user", "item", *_unnamed_roles(table, reading.options))
    _note_columns(table, INTERACTION, reading)
    table = table.complete(("user", "item"), reading.notes)
    table, events, refuses = read_events(table, reading.rules, reading.notes)
    users, items = Ids.of("user", table["user"]), Ids.of("item", table["item"])
    times = _times(table, reading)
    liked = np.logical_and(_liked(table, reading), np.invert(refuses))
    if "event" in table and len(events) == len(table):  # A no is a no to the target.
        kept = pa.array(np.broadcast_to(liked, len(table)))
        events = pc.if_else(kept, events, reading.rules.events[0])
    return IdEdges(table.name, users, Ids.of("relation", events), items, times, liked)


def check_named_columns(table: Table, roles: Sequence[str], options: ReadOptions) -> None:
    """Later files may use the usual names, but the first must have the columns that were named."""
    titles = [table.title(place) for place in range(len(table.header))]
    for role in roles:
        named = options.column(role)
        if named not in ("", "none") and plain(named) not in map(plain, titles):
            raise InputError(
                f"{table.name} has no column {named}, which data.{role}_column names. Its columns "
                f"are: {', '.join(titles) or 'unnamed'}. {did_you_mean(named, titles)}"
            )


def _unnamed_roles(table: Table, options: ReadOptions) -> list[str]:
    samples = (column[:100] for column in table.columns[2:])
    timed = (
        pc.any(pc.match_substring_regex(s, r"\d{8}|\d[-/.: ]\w+[-/.: ]\d")).as_py() for s in samples
    )
    roles = ["timestamp" if is_time else "rating" for is_time in timed]
    return [role if options.column(role) != "none" else "unread" for role in roles]


def _note_columns(table: Table, roles: Sequence[str], reading: Reading) -> None:
    used = {table.places[role]: role for role in roles if role in table}
    found = ", ".join(table.describe(role) for role in used.values())
    unused = ", ".join(table.title(n) for n in range(len(table.columns)) if n not in used)
    reading.notes.append(
        f"{table.name}: read {len(table):,} rows ({'' if table.header else 'no header; '}{found})."
        + (f" Not used: {unused}." if unused else "")
    )


def _times(table: Table, reading: Reading) -> np.ndarray | float:
    if "timestamp" not in table:
        return np.nan
    cells, place = table["timestamp"], table.where("timestamp")
    times = values.times(cells, place, reading.notation("timestamp"))
    way_out = "Write it like 2024-12-31 18:30, or set --config.data.timestamp_column=none."
    values.check_read(cells, times, place, f"a time like the others.\n{way_out}")
    if untimed := np.isnan(times).sum():
        reading.notes.append(f"{table.name}: {untimed:,} row(s) have no time, and were kept.")
    return times


def _liked(table: Table, reading: Reading) -> np.ndarray | bool:
    role = "label" if "label" in table and not reading.options.rating_column else "rating"
    if role not in table or not len(table):
        return True
    ratings = _ratings(table, role, reading.notation(role))
    given = ratings[np.isfinite(ratings)]
    if unrated := len(ratings) - len(given):
        reading.notes.append(
            f"{table.name}: {unrated:,} row(s) have no {role}, and count as likes."
        )
    if not len(given):
        return True
    settled = reading.rules.likes
    if role not in settled:
        settled[role] = LikeRule(*_rating_rule(given, role, reading.options))
    threshold, reason = settled[role]
    rule = "above 0" if threshold == _ABOVE_ZERO else f"{threshold:g} or more"
    reading.notes.append(
        f"{table.where(role)} {reason}: {rule} is a like, and {(given < threshold).sum():,} "
        "row(s) are not (--config.data.like_threshold changes this)."
    )
    return ~(ratings < threshold)


def _ratings(table: Table, role: str, notation: Notation) -> np.ndarray:
    coded, place = table[role].dictionary_encode(), table.where(role)
    texts = [_YES_NO.get(cell.lower(), cell) for cell in coded.dictionary.to_pylist()]
    ratings = values.numbers(pa.array(texts), place, notation)[coded.indices]
    way_out = "Mend it, or rename the column so that it is not read."
    values.check_read(table[role], ratings, place, f"a number. {way_out}")
    return ratings


def _rating_rule(ratings: np.ndarray, role: str, options: ReadOptions) -> tuple[float, str]:
    """The lowest value that is a like, and why."""
    if options.like_threshold:
        return options.like_threshold, "has a threshold set"
    if role == "label" or ratings.max() <= 1 or ratings.min() < 0:
        return _ABOVE_ZERO, "holds labels"
    # Small counts pile up at one, as stars never do.
    if ratings.max() > 10 or (len(ratings) >= 20 and (ratings == 1).mean() > 0.5):
        return _ABOVE_ZERO, "holds counts, not stars"
    return (3.5, "holds stars out of 5") if ratings.max() <= 5 else (7.0, "holds marks out of 10")
