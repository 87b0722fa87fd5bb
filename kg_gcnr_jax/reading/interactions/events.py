"""Events and repeats: which interactions are predicted, which are evidence, and which say no."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kg_gcnr_jax.dataset.edges import Edges, return_gaps
from kg_gcnr_jax.dataset.options import ReadOptions
from kg_gcnr_jax.dataset.rules import INTERACTS, ReadingRules
from kg_gcnr_jax.errors import InputError, did_you_mean
from kg_gcnr_jax.reading.columns.role_table import RoleTable
from kg_gcnr_jax.reading.rows.context import Reading
from kg_gcnr_jax.reading.rows.id_edges import Ids

LEAST_REPEATS = 0.05  # The share of rows that must come back to an item, for items to repeat.
_LISTED = 20
_UNDOES_A_PURCHASE = re.compile("return|refund|cancel|credit|void")


def usable_rows(table: RoleTable, is_return: np.ndarray, reading: Reading) -> RoleTable:
    """The rows of known events, each in one spelling. The first table settles which those are.

    A return with a negative quantity becomes a row of the target, to count against purchases.
    """
    rules, negative = reading.rules, _negative_events(reading.options)
    if "event" in table:
        is_return = is_return[np.asarray(pc.not_equal(table["event"], ""))]
        table = reading.spellings.without_missing(table, event="relation")
    if "event" not in table or not len(table):
        rules.events = rules.events or _without_events(table, reading.options)
        return table.without_roles("event")
    events = _folded_column(table)
    undoing = {*negative, *filter(_UNDOES_A_PURCHASE.search, events.distinct)}
    is_return = is_return & _is_among(events, undoing)
    returns = set(events.distinct) - set(_names_in(events, ~is_return))
    rules.events = rules.events or _settle(events, returns, table, reading.options)
    others = sorted(set(events.distinct) - returns)
    if rules.events == [INTERACTS] and not negative and len(others) == 1:
        reading.notes.append(f"{table.where('event')}: {others[0]} counts as an interaction.")
        return table.without_roles("event")
    reading.notes.append(f"{table.where('event')}: {_tally(events, rules, returns)}.")
    cells = pc.if_else(is_return, rules.events[0], pa.array(events.distinct).take(events.codes))
    return _of_known_events(table.with_cells(event=pa.chunked_array([cells])), reading)


def _of_known_events(table: RoleTable, reading: Reading) -> RoleTable:
    known = pa.array([*reading.rules.events, *_negative_events(reading.options)])
    kept = table.filter(pc.is_in(table["event"], known))
    if unknown := len(table) - len(kept):
        reading.notes.append(
            f"Warning: left out {unknown:,} row(s) of {table.name} whose event training never saw."
        )
    return kept


def is_target(table: RoleTable, rules: ReadingRules) -> np.ndarray:
    """For the rows that `usable_rows` gave."""
    if "event" not in table:
        return np.ones(len(table), bool)
    return np.asarray(pc.equal(table["event"], rules.events[0]))


def read_events(
    table: RoleTable, liked: np.ndarray | bool, rules: ReadingRules
) -> tuple[Ids, np.ndarray]:
    """The relation of each usable row, and which rows are negative events."""
    if "event" not in table or not len(table):
        return Ids.of("relation", rules.events[:1]), np.zeros((), bool)
    is_negative = _is_among(Ids.of("relation", table["event"]), _negative_events(rules.options))
    # A no is a no to the target, whatever its event.
    cells = pc.if_else(liked & ~is_negative, table["event"], rules.events[0])
    return Ids.of("relation", cells), is_negative


def _negative_events(options: ReadOptions) -> list[str]:
    return list(filter(None, map(_folded, options.negative_events.split(","))))


def _folded(event: str) -> str:
    """One spelling of each event, whatever its letter case or Unicode form."""
    return unicodedata.normalize("NFKC", event).strip().lower()


def _folded_column(table: RoleTable) -> Ids:
    events = Ids.of("relation", table["event"])
    return events.respelt(list(map(_folded, events.distinct)))


def _is_among(events: Ids, names: Collection[str]) -> np.ndarray:
    return np.array([name in names for name in events.distinct], bool)[events.codes]


def _names_in(events: Ids, rows: np.ndarray) -> list[str]:
    return [events.distinct[code] for code in np.unique(events.codes[rows])]


def _without_events(table: RoleTable, options: ReadOptions) -> list[str]:
    target, negative = _folded(options.target), _negative_events(options)
    if len(table) and (negative or target not in ("", INTERACTS)):
        raise InputError(
            f"{table.name} has no event column, so no event {target or negative[0]}.\n"
            "Name the column with --config.data.event_column. To predict a relation of the "
            "graph, train on the facts alone."
        )
    return [INTERACTS]


def _settle(events: Ids, returns: set[str], table: RoleTable, options: ReadOptions) -> list[str]:
    """The events of the training table, the target first and without the negative ones."""
    target, negative = _folded(options.target), _negative_events(options)
    found, place = sorted(events.distinct), table.where("event")
    listed = ", ".join(found[:_LISTED])
    for name in filter(None, (target, *negative)):
        if name not in found:
            hint = did_you_mean(name, found, 1)
            raise InputError(
                f"{place} has no event {name}. Its events are: {listed}.\n{hint}".strip()
            )
    positive = [name for name in found if name not in negative and name not in returns]
    if not positive or target in negative:
        raise InputError(f"The event {target or found[0]} cannot be both the target and negative.")
    if not target and len(positive) > 1:
        raise InputError(
            f"{place} has several events: {listed}.\nChoose the one to predict with --target, or "
            "count all alike with --config.data.event_column=none."
        )
    return sorted(positive, key=lambda name: name != target)


def _tally(events: Ids, rules: ReadingRules, returns: set[str]) -> str:
    uses = dict.fromkeys(rules.events, "evidence") | {rules.events[0]: "the target"}
    uses |= dict.fromkeys(_negative_events(rules.options), "negative")
    uses |= dict.fromkeys(returns, "returns")
    counts = sorted(zip(events.distinct, np.bincount(events.codes).tolist(), strict=True))
    return ", ".join(
        f"{count:,} {name} ({uses.get(name, 'unknown')})" for name, count in counts[:_LISTED]
    )


def settle_repeats(likes: Edges, reading: Reading) -> bool:
    """Whether users come back to items, or facts recur. The account says so in any doubt."""
    rules, options = reading.rules, reading.options
    if not np.isfinite(likes.times).any():
        if options.repeats == "on":
            raise InputError(
                "data.repeats=on needs timestamps, which tell a repeat from a row given twice.\n"
                "Name their column with --config.data.timestamp_column."
            )
        return False
    share = len(return_gaps(likes)) / len(likes)
    # Someone who rates an item again has changed their mind, not come back for more.
    stars = any(rule.threshold >= 1 for rule in rules.likes.values())
    repeats = options.repeats == "on" if options.repeats else share >= LEAST_REPEATS and not stars
    if not share and not repeats:
        return False
    again, own = ("come back to an item", "A user's own items")
    if not rules.events:
        again, own = ("state an earlier fact again", "Known facts")
    fate = "are predicted, listed and evaluated too" if repeats else "are not listed again"
    reading.notes.append(
        f"Repeats: {share:.1%} of the rows {again}. {own} {fate} "
        f"(--config.data.repeats={'off' if repeats else 'on'} changes this)."
    )
    return repeats
